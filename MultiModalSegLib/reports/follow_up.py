"""The report of a follow-up: a page with the change at a glance, and one with its course and lesions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.measures.change import Change
from MultiModalSegLib.measures.course import Course
from MultiModalSegLib.measures.growth import GROWN, SHRUNK
from MultiModalSegLib.measures.timepoint import Timepoint, carried
from MultiModalSegLib.messages import unworded
from MultiModalSegLib.reports import change_tables
from MultiModalSegLib.reports.case_pictures import picture_frame
from MultiModalSegLib.reports.page import Block, Colour, Curve, Page, Picture, Pictures, Plot, Plots, Table
from MultiModalSegLib.reports.slices import Outline, View, slice_picture

_MOST_LESIONS = 4  # of each structure
_MOST_NEW_PICTURED = 2
_OUTLINE: Colour = (250, 215, 60)
_STATUSES = (
    "A lesion that only one exam has is new or gone, unless the model nearly found it in the other (faint) "
    "or the other does not reach there (not scanned). A model's speck is too small to judge. Of merged or "
    "split lesions, the diameters are the largest one's."
)
_STEADYING = (
    "The exams were registered rigidly. Where an exam's scans look as they did before, its automatic labels "
    "follow the earlier ones, so a change of a few percent may show as less."
)


@dataclass(frozen=True, eq=False)
class Pictured:
    """An exam's labels and its scans, which lie where the labels do."""

    point: Timepoint
    scans: Mapping[str, Volume]


def follow_up_pages(
    course: Course,
    exams: Sequence[Pictured],
    growth: Mapping[str, Volume],
    facts: Sequence[tuple[str, str]],
) -> list[Page]:
    """`growth` has the maps from the first exam to the last."""
    task, notes = exams[0].point.masks.task, course.all_notes
    declared, camera = declaration_of(task).measures, _Camera(course, exams, growth)
    volumes = change_tables.course_table(course)
    is_warned = any(row[0].endswith(WARNED) for row in volumes)
    summary: list[Block] = [
        camera.pictures(list(_largest_lesions(task, course))),
        Table("Volumes", tuple(volumes), f"{WARNED} See the warnings." if is_warned else ""),
    ]
    if thresholds := change_tables.threshold_table(course):
        summary.append(Table(f"{declared.size_rule} thresholds", tuple(thresholds), declared.thresholds))
    plots = course_plots(course, task)
    details: list[Block] = [plots] if plots.plots[0].curves else []
    for heading, changes in change_tables.comparisons(course).items():
        cells, others = change_tables.lesion_table(changes, _MOST_LESIONS)
        details += [Table(heading, tuple(cells), others, text_columns=2)] if cells else []
    if new := _new_lesions(course):
        details.append(camera.pictures(new))
    details.append(Table("Exams", tuple(_exam_table(course, task)), text_columns=3))
    said = " ".join(note.cause for note in notes if not note.is_warning and note.code != "inputs")
    warnings = (*(note.text(unworded) for note in notes if note.is_warning), *course.caveats(task))
    small_print = tuple(filter(None, (_STATUSES, _STEADYING, declared.method, said)))
    return [
        Page(f"{task.title}: follow-up report", tuple(facts), warnings, tuple(summary)),
        Page(f"{task.title}: course and lesions", tuple(facts), (), tuple(details), small_print),
    ]


def course_plots(course: Course, task: Task) -> Plots:
    across, times = course.time_axis
    ticks = tuple((time, f"{time:.0f}") for time in times) if course.exams[0].day is None else ()
    curves = tuple(
        Curve(name, colour, times, ml) for name, (colour, ml) in course.volume_curves(task).items()
    )
    return Plots((Plot("Volume over time", across, "ml", curves, ticks),))


def _exam_table(course: Course, task: Task) -> Iterator[tuple[str, ...]]:
    yield "Exam", "Scans", "Labels", "Slices (mm)", "Pose against exam 1"
    for exam in course.exams:
        scans = ", ".join(item.title for item in task.inputs if item.name in exam.inputs)
        moved = exam.movement
        pose = f"{moved.shift_mm:.0f} mm, {moved.turn_degrees:.0f} degrees" if exam.number > 1 else ""
        yield exam.title, scans, exam.provenance.state_text, f"{exam.slice_mm:.1f}", pose


def _largest_lesions(task: Task, course: Course) -> Iterator[Change]:
    """One for each scan that the task wants shown."""
    declared, shown = declaration_of(task), set()
    for name in dict.fromkeys([*declared.measures.pictured_on, *declared.lesion_wise]):
        scans = declared.measures.pictured_on.get(name, ())
        largest = next((one for one in course.changes if (one.structure, one.lesion) == (name, 1)), None)
        if largest and scans not in shown:
            shown.add(scans)
            yield largest


def _new_lesions(course: Course) -> list[Change]:
    """A lesion of one structure may lie within that of another. It is pictured once."""
    pictured: list[Change] = []
    new = [one for one in change_tables.listed_lesions(course.changes, 0) if one.status == "new"]
    for one in sorted(new, key=lambda one: -one.later_ml):
        apart_mm = (
            np.linalg.norm(np.subtract(one.centre_lps_mm or 0, o.centre_lps_mm or 0)) for o in pictured
        )
        if all(mm > (o.later[0].longest_mm or 0) for mm, o in zip(apart_mm, pictured, strict=True)):
            pictured.append(one)
    return pictured[:_MOST_NEW_PICTURED]


@dataclass(frozen=True, eq=False)
class _Camera:
    """Takes one plane of the patient through the exams. It is a slice of the last one."""

    course: Course
    exams: Sequence[Pictured]
    growth: Mapping[str, Volume]

    def pictures(self, lesions: Sequence[Change]) -> Pictures:
        """For each lesion a row: the first exam, the one before the last, the last, and the growth."""
        indices = sorted({0, len(self.exams) - 2, len(self.exams) - 1})
        tiles = []
        for lesion in lesions or self.course.changes[:1]:
            view = self._view(lesion)
            tiles += [self._of_exam(index, lesion, view) for index in indices]
            tiles += [self._of_growth(lesion, view)] if lesion.lesion else []
        legend = (
            ("Outline", _OUTLINE),
            *((f"{one.title} since exam 1", one.colour) for one in (GROWN, SHRUNK)),
        )
        return Pictures(tuple(tiles), len(indices) + 1, legend if lesions else ())

    def _view(self, lesion: Change) -> View:
        first, last = self.exams[0].point, self.exams[-1].point
        middle, side_mm = picture_frame(last.masks.task, [], next(iter(self.exams[-1].scans.values())))
        point = middle
        if lesion.lesion and lesion.later_ml >= lesion.earlier_ml / 2:
            point = np.mean(lesion.later[0].longest_ends_lps_mm or (), axis=0)
        elif lesion.lesion:
            point = carried(np.mean(lesion.earlier[0].longest_ends_lps_mm or (), axis=0), first.into(last))
        _, down, right = last.masks.mask(lesion.structure).grid.zyx_to_lps[:3, :3].T
        return View.through(point, [axis / np.linalg.norm(axis) for axis in (down, right)], middle, side_mm)

    def _scan(self, index: int, name: str) -> tuple[str, Volume]:
        task, scans = self.exams[index].point.masks.task, self.exams[index].scans
        best = declaration_of(task).measures.pictured_on.get(name, ())
        shown = next(one for one in (*best, *scans) if one in scans)
        return next(item.title for item in task.inputs if item.name == shown), scans[shown]

    def _of_exam(self, index: int, lesion: Change, view: View) -> Picture:
        point, name = self.exams[index].point, lesion.structure
        matrix = self.exams[-1].point.into(point)
        own = replace(
            view, centre_lps_mm=carried(view.centre_lps_mm, matrix), axes=view.axes @ matrix[:3, :3].T
        )
        title, scan = self._scan(index, name)
        outlines = [Outline(point.masks.mask(name), _OUTLINE, 0)] if name in point.masks.names else []
        return Picture(slice_picture(scan, own, outlines), f"{self.course.exams[index].title}: {title}")

    def _of_growth(self, lesion: Change, view: View) -> Picture:
        values = self.growth[lesion.structure]
        outlines = [
            Outline(Volume(values.voxels_zyx == kind.value, values.grid), kind.colour, 0.7)
            for kind in (GROWN, SHRUNK)
        ]
        caption = f"{lesion.title} {lesion.lesion}: {change_tables.summary_text(lesion)}"
        return Picture(slice_picture(self._scan(-1, lesion.structure)[1], view, outlines), caption)
