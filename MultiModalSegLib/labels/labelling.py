"""Segments whose meaning is known, and the masks that they give for a task's structures and regions."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from MultiModalSegLib.data.segments import Segment, Segments
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.formats import not_sought
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.messages import Note
from MultiModalSegLib.spatial.resampling import labels_on

Basis = Literal["choice", "term", "name", "value"]
Assignment = dict[Segment, tuple[str | None, Basis]]  # the structure or region that each marks, and why


@dataclass(frozen=True)
class Match:
    segment: str
    key: str  # the key of `match` that would change this
    structure: str | None  # None for a segment that is left out
    by: Basis | None


@dataclass(frozen=True)
class Interpretation:
    """How one file's labels were understood, for showing to the user."""

    source: str
    file: str
    convention: str
    matches: tuple[Match, ...]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Formula:
    included: tuple[Segment, ...]
    excluded: tuple[Segment, ...] = ()


@dataclass(frozen=True, eq=False)
class Labelling:
    segments: Segments
    task: Task
    formulas: dict[str, Formula]  # for each structure and region that the segments settle
    reading: Interpretation
    convention: Convention | None

    @property
    def evident_convention(self) -> Convention | None:
        """What the cohort's other cases may borrow. An empty file fits every convention, so it shows none."""
        return self.convention if self.segments.filled else None

    def with_notes(self, notes: Iterable[Note]) -> "Labelling":
        return replace(self, reading=replace(self.reading, notes=tuple(notes)))

    def masks_on(self, grid: Grid) -> Callable[[str], np.ndarray]:
        """Return a function that makes one mask at a time, since they might not all fit in memory."""
        layers = [labels_on(layer, grid) for layer in self.segments.layers]

        def union(segments: Collection[Segment]) -> np.ndarray:
            voxels = np.zeros(grid.shape_zyx, bool)
            for segment in set(self.segments.filled).intersection(segments):
                for value in segment.values:
                    voxels |= layers[segment.layer] == value
            return voxels

        def mask(name: str) -> np.ndarray:
            formula = self.formulas[name]
            included = union(formula.included)
            return included & ~union(formula.excluded) if formula.excluded else included

        return mask


def labelling_from(
    segments: Segments,
    source: str,
    task: Task,
    assigned: Assignment,
    convention: Convention | None,
    absent: Collection[str] = (),
) -> Labelling:
    """A structure that the convention labels, or that is in `absent`, is empty if no segment marks it."""
    empty, inexact = set(absent), set()
    if convention:
        chosen = {str(segment.values[0]) for segment, (_, by) in assigned.items() if by == "choice"}
        kept = {int(value): name for value, name in convention.values.items() if value not in chosen}
        inexact = {name for value, name in kept.items() if value in convention.wider}
        withdrawn = {convention.values.get(value) for value in chosen}
        empty |= (
            set(kept.values()).intersection(task.structure_names) - withdrawn - not_sought(segments.header)
        )
    marked: dict[str, list[Segment]] = {}
    for segment, (name, _) in assigned.items():
        vague = name not in task.scored_names
        if name and not (vague and segments.filled and segment not in segments.filled):
            marked.setdefault(name, []).append(segment)
    in_regions = {part for region in task.regions if region.name in marked for part in region.structures}
    marked = {name: [] for name in empty if name not in in_regions or name in absent} | marked
    formulas = _formulas(task, {name: found for name, found in marked.items() if name not in inexact})
    title = convention.title if convention else "Matched segments"
    reading = Interpretation(source, str(segments.path), title, _matches(segments, source, assigned), ())
    return Labelling(segments, task, formulas, reading, convention)


def unmarked_structures(segments: Segments, task: Task, assigned: Assignment) -> set[str]:
    """Those that were looked for, and that no segment marks, alone or within a region."""
    marked = _spanned(task, [name for name, _ in assigned.values() if name])
    return set(task.structure_names) - marked - not_sought(segments.header)


def _matches(segments: Segments, source: str, assigned: Assignment) -> tuple[Match, ...]:
    labels = [segment.label for segment in segments.segments]
    return tuple(
        Match(
            segment.label,
            f"{source}:{segment.label if labels.count(segment.label) == 1 else segment.identifier}",
            *assigned.get(segment, (None, None)),
        )
        for segment in segments.segments
    )


def _formulas(task: Task, marked: Mapping[str, Collection[Segment]]) -> dict[str, Formula]:
    """Derive each structure and region from the `marked` ones. One without segments is known to be absent."""
    if task.undivided and task.undivided.structure.name in marked:
        whole = task.undivided.region
        names = [task.undivided.structure.name, *_within(task, marked, set(task.parts(whole)))]
        others = {name: segments for name, segments in marked.items() if name not in names}
        return _formulas(task, others) | {whole: Formula(_joined(marked, names))}
    formulas = {}
    for name in task.scored_names:
        parts = set(task.parts(name))
        if _spanned(task, inner := _within(task, marked, parts)) == parts:
            formulas[name] = Formula(_joined(marked, inner))
            continue
        for region in task.regions:  # nested segments, as whole tumour less core is oedema
            rest = set(region.structures) - parts
            inner = _within(task, marked, rest)
            if region.name in marked and parts < set(region.structures) and _spanned(task, inner) == rest:
                formulas[name] = Formula(tuple(marked[region.name]), _joined(marked, inner))
    return formulas


def _within(task: Task, names: Collection[str], parts: set[str]) -> list[str]:
    return [name for name in names if set(task.parts(name)) <= parts]


def _spanned(task: Task, names: Collection[str]) -> set[str]:
    return {part for name in names for part in task.parts(name)}


def _joined(marked: Mapping[str, Collection[Segment]], names: Collection[str]) -> tuple[Segment, ...]:
    return tuple(segment for name in names for segment in marked[name])


@dataclass(frozen=True)
class Digest:
    """What the readings of one source have in common over the cases that share a convention."""

    source: str
    convention: str
    cases: int
    matches: tuple[str, ...]
    notes: tuple[Note, ...]


def digest(readings: Mapping[str, Collection[Interpretation]]) -> list[Digest]:
    """`readings` are by case. A note that holds for only some of the cases names them."""
    groups: dict[tuple[str, str], dict[str, Interpretation]] = {}
    for case, own in readings.items():
        for reading in own:
            groups.setdefault((reading.source, reading.convention), {})[case] = reading
    digests = []
    for (source, convention), group in groups.items():
        matches = dict.fromkeys(
            f"{match.segment} = {match.structure or 'left out'}" + (f" (by {match.by})" if match.by else "")
            for reading in group.values()
            for match in reading.matches
        )
        notes = []
        for note in dict.fromkeys(note for reading in group.values() for note in reading.notes):
            cases = [case for case, reading in group.items() if note in reading.notes]
            notes.append(note if len(cases) == len(group) else note.prefixed(f"{', '.join(cases)}: "))
        digests.append(Digest(source, convention, len(group), tuple(matches), tuple(notes)))
    return digests
