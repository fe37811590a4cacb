"""One case's labels in a task's own values, from any file that holds labels. Nothing here needs torch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume, from_upright
from MultiModalSegLib.io.formats import not_sought
from MultiModalSegLib.io.provenance import provenance_of, recorded
from MultiModalSegLib.labels import assignment
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import PLAIN, Convention
from MultiModalSegLib.labels.labelling import Labelling, labelling_from
from MultiModalSegLib.labels.matching import no_match
from MultiModalSegLib.labels.own_tasks import plain_labelling
from MultiModalSegLib.labels.phases import in_phase
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.labels.task_choice import task_of
from MultiModalSegLib.messages import Note
from MultiModalSegLib.spatial.grids import box_around
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.storage import PathLike, as_path


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Labels whose meaning is known. Those of no built-in task get a task of their own, named "plain"."""

    labelling: Labelling

    @property
    def task(self) -> Task:
        return self.labelling.task

    @property
    def names(self) -> tuple[str, ...]:
        """The structures and regions that the labels settle, found or not. Of the others they say nothing."""
        return tuple(name for name in self.task.scored_names if name in self.labelling.formulas)

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.labelling.reading.notes

    @property
    def structures(self) -> tuple[Structure, ...]:
        """Those that `volume` can hold."""
        return tuple(structure for structure, _ in self._parts)

    @cached_property
    def provenance(self) -> Provenance:
        return provenance_of(self.labelling.segments.header, self.phases or self.volume)

    @cached_property
    def phases(self) -> LabelPhases | None:
        """For labels with phases, the `volume` of each."""
        segments = self.labelling.segments
        if segments.phases is None:
            return None
        each = (self.in_phase(index).volume.voxels_zyx for index in range(len(segments.phases)))
        return LabelPhases(segments.own_grid, each)

    def in_phase(self, index: int) -> "LabelMap":
        return LabelMap(replace(self.labelling, segments=in_phase(self.labelling.segments, index)))

    def mask(self, name: str) -> Volume:
        """One of `names`, whole even where segments overlap; upright, and cut down to the labelled part."""
        return Volume(self._mask_of(name), self._small_grid)

    @cached_property
    def _small_grid(self) -> Grid:
        segments = self.labelling.segments
        box = box_around([layer.grid for layer in segments.layers], segments.grid)
        sizes = segments.grid.shape_zyx
        return segments.grid.cropped(
            tuple(slice(max(part.start, 0), min(part.stop, n)) for part, n in zip(box, sizes, strict=True))
        )

    @cached_property
    def _mask_of(self) -> Callable[[str], np.ndarray]:
        return self.labelling.masks_on(self._small_grid)

    @cached_property
    def _parts(self) -> list[tuple[Structure, str]]:
        """Each structure with the name of its mask. A region that is not split up is written as one."""
        parts = [(one, one.name) for one in self.task.structures if one.name in self.names]
        whole = self.task.undivided
        if whole and whole.region in self.names:
            rest = self._mask_of(whole.region)
            for _, name in parts:
                rest &= ~self._mask_of(name)
            if rest.any() or not set(self.task.parts(whole.region)) & set(self.names):
                parts.append((whole.structure, whole.region))
        return parts

    @cached_property
    def volume(self) -> Volume:
        """In the task's values, on the file's own grid. Where segments overlap, the smaller one wins."""
        segments, small = self.labelling.segments, self._small_grid
        voxels = np.zeros(
            small.shape_zyx, np.min_scalar_type(max(s.value for s in self.task.written_structures))
        )
        sizes = {name: np.count_nonzero(self._mask_of(name)) for _, name in self._parts}
        for structure, name in sorted(
            self._parts, key=lambda part: (-sizes[part[1]], part[0].name == part[1])
        ):
            voxels[self._mask_of(name)] = structure.value
        return from_upright(labels_on(Volume(voxels, small), segments.grid), segments.own_grid)


def read_label_map(
    path: PathLike,
    *,
    convention: str | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    task: Task | None = None,
    scan_grid: Grid | None = None,
    settled: Collection[Convention] = (),
) -> LabelMap:
    """Read any labels that `evaluate` takes, with its `convention`, `match` and `absent`.

    Contours are drawn on `scan_grid` where they lie in its slices. `settled` are a cohort's conventions.
    """
    choices = LabelChoices.parse(convention, match, absent, ())
    segments = read_segments(as_path(path), scan_grid=scan_grid)
    choices.require_used(choices.used_by({REFERENCE: segments}))
    return label_map_of(segments, choices, task, settled)


def label_map_of(
    segments: Segments, choices: LabelChoices, task: Task | None = None, settled: Collection[Convention] = ()
) -> LabelMap:
    task = task or task_of(segments, REFERENCE, choices, (), settled)
    if task is None:
        return LabelMap(_with_own_values(plain_labelling(segments, REFERENCE, (), choices)))
    assigned, found = assignment.interpret(segments, task, choices, settled)
    absent = {assignment.require_structure(name, task) for name in choices.absent}
    unmatched = [segment.label for segment in segments.filled if segment not in assigned]
    if recorded(segments.header).is_ours and not unmatched:  # a segment that was deleted is empty
        spoken_for = {part for name, _ in assigned.values() if name for part in task.parts(name)}
        absent |= set(task.structure_names) - spoken_for - not_sought(segments.header)
    labelling = labelling_from(segments, REFERENCE, task, assigned, found, absent)
    if not labelling.formulas:
        raise no_match(segments, REFERENCE, task)
    notes = []
    if unmatched:
        cause = f"Left out, since they match no structure of the task: {', '.join(unmatched)}."
        remedy = f"Match them, or name the convention {PLAIN} to take every segment as it is."
        example = f"{unmatched[0]}=STRUCTURE"
        notes.append(Note(cause, remedy, "match", option="match", example=example, level="warning"))
    return LabelMap(replace(labelling, reading=replace(labelling.reading, notes=tuple(notes))))


def _with_own_values(labelling: Labelling) -> Labelling:
    """Plain labels keep the values that their file gives them, unless those repeat."""
    task = labelling.task
    firsts = [
        labelling.formulas[name].included[:1] for name in task.structure_names if name in labelling.formulas
    ]
    values = [segment.stated_value or segment.values[0] for first in firsts for segment in first]
    if len(set(values)) != len(task.structures):
        return labelling
    structures = tuple(replace(one, value=value) for one, value in zip(task.structures, values, strict=True))
    return replace(labelling, task=replace(task, structures=structures))
