"""One case's labels in a task's own values, from any file that holds labels. Nothing here needs torch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.segments import Segment, Segments
from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume, from_upright
from MultiModalSegLib.io.formats import WITHOUT_SCAN
from MultiModalSegLib.io.provenance import provenance_of, recorded
from MultiModalSegLib.io.remarks import Remarks, remarks_in
from MultiModalSegLib.labels import assignment
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import PLAIN, Convention
from MultiModalSegLib.labels.labelling import Formula, Labelling, labelling_from, unmarked_structures
from MultiModalSegLib.labels.mask_folders import NO_MASKS
from MultiModalSegLib.labels.matching import no_match
from MultiModalSegLib.labels.own_tasks import plain_labelling, task_from_labels
from MultiModalSegLib.labels.phases import in_phase
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.labels.task_choice import task_of
from MultiModalSegLib.labels.vocabulary import in_their_words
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

    @property
    def remarks(self) -> Remarks:
        return remarks_in(self.labelling.segments.header, self.labelling.segments.grid)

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
        return Volume(self._mask_of(name), self.grid)

    @cached_property
    def grid(self) -> Grid:
        """That of the masks."""
        segments = self.labelling.segments
        box = box_around([layer.grid for layer in segments.layers], segments.grid)
        sizes = segments.grid.shape_zyx
        return segments.grid.cropped(
            tuple(slice(max(part.start, 0), min(part.stop, n)) for part, n in zip(box, sizes, strict=True))
        )

    @cached_property
    def _mask_of(self) -> Callable[[str], np.ndarray]:
        return self.labelling.masks_on(self.grid)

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
        segments = self.labelling.segments
        return from_upright(labels_on(Volume(self._merged, self.grid), segments.grid), segments.own_grid)

    @property
    def fit_one_volume(self) -> bool:
        """Whether `volume` says all that the masks do."""
        is_half_divided = len(self._parts) > 1 and any(one.name != name for one, name in self._parts)
        return not is_half_divided and all(
            np.array_equal(self._mask_of(name), np.isin(self._merged, self.task.values(name)))
            for name in self.names
        )

    def with_unmatched(self) -> "LabelMap":
        """The same, with a structure of its own for each segment that matches none of the task's."""
        labelling, task = self.labelling, self.task
        if not (others := _unmatched(labelling)):
            return self
        first = max(structure.value for structure in task.written_structures) + 1
        names = [one.label for one in others] + [BACKGROUND, HEALTHY, *task.scored_names]
        named = [
            replace(
                one,
                values=(value,),
                name=one.label if names.count(one.label) == 1 else f"{one.label} ({value})",
            )
            for value, one in enumerate(others, first)
        ]
        added = _coloured(task_from_labels(task.input_names, named, {}).structures, others)
        formulas = {structure.name: Formula((one,)) for structure, one in zip(added, others, strict=True)}
        task = replace(task, structures=task.structures + added)
        labelling = replace(labelling, task=task, formulas=labelling.formulas | formulas)
        return LabelMap(labelling.with_notes(note for note in self.notes if note.code != "match"))

    @cached_property
    def _merged(self) -> np.ndarray:
        highest = max(structure.value for structure in self.task.written_structures)
        voxels = np.zeros(self.grid.shape_zyx, np.min_scalar_type(highest))
        sizes = {name: np.count_nonzero(self._mask_of(name)) for _, name in self._parts}
        for structure, name in sorted(
            self._parts, key=lambda part: (-sizes[part[1]], part[0].name == part[1])
        ):
            voxels[self._mask_of(name)] = structure.value
        return voxels


def read_label_map(
    path: PathLike,
    *,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    task: Task | None = None,
    scan_grid: Grid | None = None,
    settled: Collection[Convention] = (),
    over_phases: bool = False,
) -> LabelMap:
    """Read any labels that `evaluate` takes, with its `convention`, `match` and `absent`.

    Contours are drawn on `scan_grid` where they lie in its slices. `settled` are a cohort's conventions.
    """
    choices = LabelChoices.parse(convention, match, absent, ())
    segments = read_segments(as_path(path), scan_grid=scan_grid, over_phases=over_phases)
    choices.require_used(choices.used_by({REFERENCE: segments}))
    return label_map_of(segments, choices, task, settled)


def label_map_of(
    segments: Segments, choices: LabelChoices, task: Task | None = None, settled: Collection[Convention] = ()
) -> LabelMap:
    task = task or task_of(segments, REFERENCE, choices, (), settled)
    if task is None:
        plain = _with_own_values(plain_labelling(segments, REFERENCE, (), choices))
        return LabelMap(plain.with_notes(_source_notes(segments)))
    assigned, found = assignment.interpret(segments, task, choices, settled)
    absent = {assignment.require_structure(name, task) for name in choices.absent}
    unmatched = [segment.label for segment in segments.filled if segment not in assigned]
    stated = recorded(segments.header)
    task = in_their_words(task, [segment.name for segment in segments.segments], stated.models)
    if stated.is_ours and stated.state != "unknown" and not unmatched:  # a segment that was deleted is empty
        absent |= unmarked_structures(segments, task, assigned)
    labelling = labelling_from(segments, REFERENCE, task, assigned, found, absent)
    if not labelling.formulas:
        raise no_match(segments, REFERENCE, task)
    notes = _source_notes(segments)
    if unmatched:
        cause = f"Left out, since they match no structure of the task: {', '.join(unmatched)}."
        remedy = f"Match them, or name the convention {PLAIN} to take every segment as it is."
        example = f"{unmatched[0]}=STRUCTURE"
        notes.append(Note(cause, remedy, "match", option="match", example=example, level="warning"))
    return LabelMap(labelling.with_notes(notes))


def _source_notes(segments: Segments) -> list[Note]:
    notes = []
    if strays := segments.header.get(NO_MASKS):
        notes.append(Note(f"Not used, as they are no masks: {strays}."))
    if WITHOUT_SCAN in segments.header:
        cause = "The contours were filled on a fine grid of their own."
        notes.append(
            Note(
                cause,
                "To count a scan's voxels, give the one that they were drawn on.",
                option="scan",
                example="SCAN",
            )
        )
    return notes


def _unmatched(labelling: Labelling) -> list[Segment]:
    matches = zip(labelling.segments.segments, labelling.reading.matches, strict=True)
    return [
        segment for segment, match in matches if match.by is None and segment in labelling.segments.filled
    ]


def _with_own_values(labelling: Labelling) -> Labelling:
    """Plain labels keep the colours that their file gives them, and the values too, unless those repeat."""
    task, formulas = labelling.task, labelling.formulas
    firsts = [one for name in task.structure_names if name in formulas for one in formulas[name].included[:1]]
    if len(firsts) != len(task.structures):
        return labelling
    structures = _coloured(task.structures, firsts)
    values = [one.stated_value or one.values[0] for one in firsts]
    if len(set(values)) == len(values):
        structures = tuple(replace(one, value=value) for one, value in zip(structures, values, strict=True))
    return replace(labelling, task=replace(task, structures=structures))


def _coloured(structures: Sequence[Structure], segments: Sequence[Segment]) -> tuple[Structure, ...]:
    return tuple(
        replace(one, colour=(own[0], own[1], own[2])) if len(own := segment.colour) == 3 else one
        for one, segment in zip(structures, segments, strict=True)
    )
