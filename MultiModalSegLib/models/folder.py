"""A model on disk: model.json and one weights file for each member."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.spec import FORMAT_VERSION, Card, ModelSpec, Score
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import file_checksum, read_json, write_json

SPEC_FILE = "model.json"
CARD_FILE = "README.md"


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    spec: ModelSpec

    @property
    def weights_files(self) -> list[Path]:
        return [self.folder / member for member in self.spec.members]

    def members_alone(self) -> dict[str, "Model"]:
        """Each member as a model of its own, by name."""
        specs = {Path(file).stem: replace(self.spec, members=(file,)) for file in self.spec.members}
        return {name: replace(self, spec=spec) for name, spec in specs.items()}


def open_model(folder: Path) -> Model:
    path = folder / SPEC_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a model folder: it has no {SPEC_FILE}.", "Check the path.")
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} was made by a newer MultiModalSeg (format {version}).", "Upgrade to use it."
        )
    model = Model(folder.resolve().name, folder, parse(ModelSpec, content, path))
    for weights in model.weights_files:
        if not weights.is_file():
            raise InputError(f"The model {folder} lacks {weights.name}.", "Copy the whole folder again.")
    return model


def write_description(folder: Path, spec: ModelSpec) -> None:
    """Write model.json, and the card for people to read."""
    write_json(folder / SPEC_FILE, asdict(spec))
    (folder / CARD_FILE).write_text(card_text(spec), encoding="utf-8")


def with_checksums(spec: ModelSpec, folder: Path) -> ModelSpec:
    checksums = {member: file_checksum(folder / member) for member in spec.members}
    return replace(spec, format_version=FORMAT_VERSION, checksums=checksums)


def score_table(scores: Sequence[Score]) -> list[list[str]]:
    """The heading and the rows, with only the columns that any score has."""

    def hd95(score: Score) -> str:
        mean = "" if score.hd95_mm is None else f"{score.hd95_mm:.1f}"
        return f"{mean} ({score.hd95_undefined} undefined)".strip() if score.hd95_undefined else mean

    columns = {
        "Cases": [s.cases_from for s in scores],
        "Number": [str(s.cases) for s in scores],
        "Structure": [s.structure for s in scores],
        "Mean Dice": [f"{s.dice:.3f}" for s in scores],
        "Parent's Dice": ["" if s.parent_dice is None else f"{s.parent_dice:.3f}" for s in scores],
        "Mean HD95 (mm)": [hd95(s) for s in scores],
    }
    shown = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    return [list(row) for row in zip(*shown, strict=True)]


def card_text(spec: ModelSpec) -> str:
    return titled_card_text(spec.task.title, spec.card)


def titled_card_text(title: str, card: Card) -> str:
    lines = [f"# {title}: model card", "", card.summary, "", f"**{card.terms}**"]
    lines += ["", "## Not validated on", "", card.not_validated_on]
    if card.scores:
        heading, *rows = score_table(card.scores)
        lines += ["", "## Scores", "", f"| {' | '.join(heading)} |", "|---" * len(heading) + "|"]
        lines += [f"| {' | '.join(row)} |" for row in rows]
    if card.training or card.data:
        lines += ["", "## Training", "", card.training, ""]
        for data in card.data:
            sentences = (data.name, data.credit, f"Terms: {data.terms}")
            lines.append("- " + " ".join(text.removesuffix(".") + "." for text in sentences))
    return "\n".join(lines).rstrip() + "\n"
