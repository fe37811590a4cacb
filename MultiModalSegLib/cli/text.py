"""What a command gives back, and its tables as text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from MultiModalSegLib.evaluation.metrics import METRICS, Row
from MultiModalSegLib.messages import FAULT, Note

if TYPE_CHECKING:
    from MultiModalSegLib.labels.labelling import Interpretation
    from MultiModalSegLib.measures.body import Body
    from MultiModalSegLib.measures.function import Function

BAD_INPUT = 2
_CASE_COLUMNS = ("dice", "hd_mm", "hd95_mm", "surface_dice", "lesion_dice", "lesion_recall", "difference_ml")
_FLAGS = {"start_from": "from", "settings": "set", "roi_lps_mm": "roi", "file_format": "format"}
_FLAGS |= {"inputs": "input", "scans": "input", "models": "model", "segmentations": "segmentation"}
_FLAGS |= {"height_cm": "height", "weight_kg": "weight"}
_SUMMARY_COLUMNS = ("dice", "hd95_mm", "lesion_dice", "lesion_recall")


@dataclass(frozen=True)
class CommandResult:
    text: str  # for a person
    value: Any = None  # the public call's result, for the headless script
    exit_code: int = 0


def as_flag(option: str, example: str) -> str:
    """The wording of an option on the command line."""
    return f"--{_FLAGS.get(option, option).replace('_', '-')} {example}".strip()


def exit_code_for(errors: Sequence[Note]) -> int:
    return 1 if any(note.code == FAULT for note in errors) else BAD_INPUT


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def function_text(function: "Function | None", warned: Collection[str], body: "Body | None") -> list[str]:
    """The lines that follow the volumes of a scan with phases."""
    if function is None:
        return []
    from MultiModalSegLib.reports.function_tables import function_table, phase_text

    cells = function_table(function, warned, body.surface_m2 if body else None)
    mass = f" The muscle's mass is {function.mass_g:.1f} g." if function.mass_g else ""
    return [f"These are the volumes in {phase_text(function)}.{mass}", "", table(cells).replace("²", "2"), ""]


def cases_to_look_at(notes: Mapping[str, Sequence[Note]]) -> str:
    lines = [f"  {case}: {note.text(as_flag)}" for case, own in notes.items() for note in own]
    return "\n".join([f"{len(notes)} case(s) to look at:", *lines]) if notes else ""


def notes_beside_inputs(notes: Sequence[Note]) -> list[Note]:
    """Without those that repeat `inputs_text`, and with the warnings last."""
    return sorted((note for note in notes if note.code != "inputs"), key=lambda note: note.is_warning)


def inputs_text(inputs: Mapping[str, str]) -> list[str]:
    return [f"  {name} is {source}" for name, source in inputs.items()]


def case_table(rows: Sequence[Row], *keys: str) -> str:
    metrics = [METRICS[key] for key in _CASE_COLUMNS if key in rows[0]]
    lines = [[*(row[key] for key in keys), *(m.cell(row) for m in metrics)] for row in rows]
    return table([[*map(str.capitalize, keys), *(metric.title for metric in metrics)], *lines])


def summary_table(summary: Sequence[Row], *keys: str) -> str:
    from MultiModalSegLib.evaluation.statistics import interval_text, mean_and_sd

    metrics = [METRICS[key] for key in _SUMMARY_COLUMNS if f"{key}_mean" in summary[0]]
    lines = [
        [
            *map(str.capitalize, keys),
            "Cases",
            *(m.title for m in metrics),
            "Dice, 95% CI",
            "Dice if present",
            "If absent",
        ]
    ]
    for row in summary:
        false = (
            f"{row['false_positives']} of {row['absent']} found, mean {row['false_positive_ml'] or 0:.2f} ml"
        )
        lines.append(
            [
                *(row[key] for key in keys),
                str(row["cases"]),
                *(mean_and_sd(row, metric, "+/-") for metric in metrics),
                interval_text(row, METRICS["dice"]),
                METRICS["dice"].text(row["dice_where_present"]),
                false if row["absent"] else "-",
            ]
        )
    return table(lines)


def readings_text(readings: Mapping[str, Sequence["Interpretation"]]) -> str:
    from MultiModalSegLib.labels.labelling import digest

    lines = []
    for entry in digest(readings):
        cases = f" ({entry.cases} cases)" if len(readings) > 1 else ""
        lines += [f"{entry.source}{cases}: {entry.convention}"]
        notes = [note.text(as_flag) for note in entry.notes]
        lines += [f"  {text}" for text in (", ".join(entry.matches), *notes) if text]
    return "\n".join(lines)
