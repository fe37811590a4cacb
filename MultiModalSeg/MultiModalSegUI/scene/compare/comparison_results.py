"""Brings the result of the worker's `compare` into the scene, always as new nodes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.evaluation.metrics import HD95_DEFINITION, SURFACE_DICE_DEFINITION
from MultiModalSegLib.evaluation.significance import tests_text
from MultiModalSegLib.evaluation.statistics import grouped
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.messages import Note, to_look_at

from .. import results
from ..export import Export
from ..geometry import FLIP_LPS_RAS
from ..label_export import LabelExport
from ..meanings import segment_names
from ..stored_notes import as_stored
from ..tables import add_table, file_together
from . import plots, score_tables
from .comparison import SceneComparison, mark_for_display

if TYPE_CHECKING:  # they import SimpleITK, which would slow Slicer's start
    from MultiModalSegLib.evaluation.comparison import Comparison, Entry
    from MultiModalSegLib.labels.labelling import Match


def add_case(
    value: "Comparison",
    case: str,
    task: Task,
    scan: Export | None,
    sources: Mapping[str, LabelExport],
    notes: Sequence[Note],
) -> SceneComparison:
    """`sources` are the scene's nodes that took part. The views show copies of them, as they were scored."""
    (compared,) = value.cases
    rows = [{**row, "case": case} for row in value.rows or value.agreement]
    shown = score_tables.by_structure(rows)
    table = add_table(f"{case} comparison".strip(), score_tables.score_columns(shown, with_case=False))
    lps_to_local = (results.world_to_local(scan) if scan else np.eye(4)) @ FLIP_LPS_RAS
    points = [row["worst_lps_mm"] for row in shown]
    readings = {reading.source: reading.matches for reading in compared.readings}
    comparison = SceneComparison.record(
        table,
        rows=rows,
        notes=as_stored(notes),
        details=_details(value),
        subject=case,
        looks=_looks(task),
        contenders=[entry.model for entry in compared.entries],
        worst_local_ras=[point and (lps_to_local @ (*point, 1))[:3].tolist() for point in points],
        matches={name: _by_key(readings[name], sources[name].node) for name in sources if name in readings},
    )
    added = [table]

    def add(labels: Any, name: str, *key: str, is_result: bool = False) -> Any:
        """`labels` is a file, or a node that is in no scene."""
        title = f"{case} {name}".strip()
        if isinstance(labels, str | Path):
            segmentation = results.load_segmentation(Path(labels), title)
        else:
            segmentation = results.add_segmentation(labels, title)
        segmentation.SetDisplayVisibility(False)
        if scan:
            results.place(segmentation, scan)
        if not is_result:
            mark_for_display(segmentation)
        comparison.set_node(*key, to=segmentation)
        added.append(segmentation)
        return segmentation

    for name, source in sources.items():
        if name in readings:
            # Slicer's reader can crash on a file without labels, so a label map that has none is not read.
            labels = source.copy or (source.path if readings[name] else slicer.vtkMRMLSegmentationNode())
            copy = add(labels, f"{name}, as scored", "Labels", name)
            _colour_as_matched(copy, readings[name], task)
            if name == REFERENCE:
                results.draw_as_outline(copy)
            comparison.set_node("Source", name, to=source.node if source.node.GetScene() else None)
    for entry in compared.entries:
        name = entry.model
        if name not in sources:
            add(entry.file, name, "Labels", name, is_result=True)
        if entry.error_map:
            _draw_solid(add(entry.error_map, f"errors of {name}", "Errors", name))
    if compared.disagreement_map:
        _draw_solid(add(compared.disagreement_map, "disagreement", "Disagreement"))
    if REFERENCE in sources:
        for name in comparison.models:  # so that every line in a view is the reference's
            comparison.node("Labels", name).GetDisplayNode().SetVisibility2DOutline(False)
            comparison.node("Labels", name).GetDisplayNode().SetOpacity2DFill(0.45)
    comparison.set_node("Scan", to=scan.node_in_scene if scan else None)
    file_together(added, beside=comparison.node("Scan"))
    return comparison


def add_cohort(value: "Comparison", name: str, task: Task, notes: Sequence[Note]) -> SceneComparison:
    """Cases without a reference have their agreement in a table of its own, unless all are such."""
    rows = value.rows or value.agreement
    summary = score_tables.by_structure(value.summary or value.agreement_summary)
    table = add_table(f"{name} summary", score_tables.summary_columns(summary, value.tests))
    structures = [row["structure"] for row in summary]
    comparison = SceneComparison.record(
        table,
        rows=rows,
        notes=as_stored(notes),
        details=[*_details(value), *_written(value)],
        looks=_looks(task),
        subject=name,
        structures=structures,
    )
    added = [table]
    for title, found in (("scores", value.rows), ("agreement", value.agreement)):
        if found:
            columns = score_tables.score_columns(score_tables.by_structure(found), with_case=True)
            added.append(add_table(f"{name} {title}", score_tables.lined_up(columns)))
    comparison.set_node("Cases", to=added[1])
    if value.tests:
        added.append(add_table(f"{name} tests", score_tables.significance_columns(value.tests)))
    nodes = plots.add_chart(f"{name} mean Dice", summary, "structure", "dice_mean", bars=True)
    comparison.set_node("Chart", to=nodes[0])
    added += nodes
    for (structure,), group in grouped(rows, "structure").items():
        nodes = plots.add_chart(f"{name} {structure} Dice", group, "case", "dice", bars=False)
        comparison.set_node("Chart", structure, to=nodes[0])
        added += nodes
    file_together(added, beside=None)
    return comparison


def notes_on(value: "Comparison") -> Iterator[Note]:
    """All that a reader must know before trusting the figures."""
    from MultiModalSegLib.evaluation.comparison import EDIT_KEPT

    cases = value.cases
    if not value.rows:
        yield Note("There is no reference: the figures say how far the models agree, not which is right.")
    elif unscored := sum(not case.reference for case in cases):
        yield Note(f"{unscored} case(s) have no reference, and are only in the agreement table.")
    if len({*(case.case for case in cases), *value.to_look_at}) == 1:
        yield from (note for own in to_look_at({}, value.failures).values() for note in own)
        yield from sorted(cases[0].notes, key=lambda note: not note.is_warning)
    else:
        yield from (note.prefixed(f"{case}: ") for case, own in value.to_look_at.items() for note in own)
        yield from (note for case in cases for note in case.notes if note.code == EDIT_KEPT)
    for name, own in _entries_by_model(value).items():
        if seen := sum(bool(entry.trained_on) for entry in own):
            which = f"{seen} of these cases" if len(cases) > 1 else "this case"
            yield Note(f"{name} was trained on {which}, which flatters it.")
    for reading in (reading for case in cases for reading in case.readings):
        yield from (note.prefixed(f"{reading.source}: ") for note in reading.notes)


def _entries_by_model(value: "Comparison") -> dict[str, list["Entry"]]:
    by_model: dict[str, list[Entry]] = {}
    for case in value.cases:
        for entry in case.entries:
            by_model.setdefault(entry.model, []).append(entry)
    return by_model


def _details(value: "Comparison") -> list[str]:
    cases, lines = value.cases, []
    if len(cases) == 1 and cases[0].inputs:
        lines.append(f"Used {', '.join(f'{scan} as {name}' for name, scan in cases[0].inputs.items())}.")
    for name, own in _entries_by_model(value).items():
        if seconds := [entry.seconds for entry in own if entry.seconds is not None]:
            mean = sum(seconds) / len(seconds)
            lines.append(f"{name}: {mean:.1f} s{' a case' if len(own) > 1 else ''} on {own[0].device}.")
    for reading in (reading for case in cases for reading in case.readings):
        if reading.source == REFERENCE:
            matches = [f"{one.segment} = {one.structure or 'left out'}" for one in reading.matches]
            detail = f" ({', '.join(matches)})" if len(cases) == 1 else ""
            lines.append(f"Reference read as: {reading.convention}{detail}.")
    if value.tests:
        lines.append(tests_text(value.tests))
    return [*dict.fromkeys(lines), HD95_DEFINITION, SURFACE_DICE_DEFINITION]


def _written(value: "Comparison") -> Iterator[str]:
    yield f"The report is {value.files['report.html']}"
    if tables := [value.files[name].name for name in ("summary.tex", "summary.md") if name in value.files]:
        yield f"Beside it lie {' and '.join(tables)} for a paper, and its figures as SVG and PDF."


def _looks(task: Task) -> dict[str, tuple[str, list[list[float]]]]:
    colours = {one.name: [part / 255 for part in one.colour] for one in task.written_structures}
    titles = {one.name: one.title for one in task.written_structures} | {
        one.name: one.title for one in task.regions
    }
    return {name: (title, [colours[part] for part in task.parts(name)]) for name, title in titles.items()}


def _by_key(matches: Sequence["Match"], node: Any) -> dict[str, tuple[str | None, str | None]]:
    """The worker lists a file's segments in the node's order, by name or value."""
    names = segment_names(node)
    if len(names) != len(matches):
        return {}  # The node was edited during the run.
    pairs = zip(names, matches, strict=True)
    return {key: (one.structure, one.by) for key, one in pairs if names[key].strip() == one.segment}


def _colour_as_matched(copy: Any, matches: Sequence["Match"], task: Task) -> None:
    """A structure has one colour in every view, and what was not scored is not shown."""
    segments = copy.GetSegmentation()
    colours = {structure.name: structure.colour for structure in task.written_structures}
    if segments.GetNumberOfSegments() == len(matches):
        for key, match in zip(segments.GetSegmentIDs(), matches, strict=True):
            copy.GetDisplayNode().SetSegmentVisibility(key, match.structure is not None)
            if colour := colours.get(match.structure or ""):
                segments.GetSegment(key).SetColor(*np.divide(colour, 255))


def _draw_solid(segmentation: Any) -> None:
    segmentation.GetDisplayNode().SetOpacity2DFill(0.8)
    segmentation.GetDisplayNode().SetVisibility2DOutline(False)
