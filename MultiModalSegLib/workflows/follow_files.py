"""The output folder of `follow`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.provenance import algorithm_name
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.own_folder import OwnFolder
from MultiModalSegLib.io.remarks import Remarks
from MultiModalSegLib.io.results import OUTPUT_ENDINGS, write_labels
from MultiModalSegLib.io.tables import write_csv
from MultiModalSegLib.io.transforms import write_transform
from MultiModalSegLib.measures.course import Course
from MultiModalSegLib.measures.growth import GROWTH, growth_map
from MultiModalSegLib.messages import require
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.workflows.follow_exams import GivenExam
from MultiModalSegLib.workflows.follow_report import PLOT, REPORTS, write_reports
from MultiModalSegLib.workflows.follow_results import FollowResult

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.follow_visit import Visit

_LIST = ".follow.json"
_FIXED = ("change.json", "steps.json", "thresholds.json", "measures.csv", PLOT, *REPORTS)


@dataclass(frozen=True)
class FollowFolder:
    folder: OwnFolder
    task: Task
    ending: str

    @staticmethod
    def checked(path: Path, exams: Sequence[GivenExam], task: Task, file_format: str) -> "FollowFolder":
        """Refuse now what could not be written later."""
        ending = f".{file_format.lstrip('.').lower()}"
        require(
            ending in OUTPUT_ENDINGS,
            f"A follow-up cannot be written as {file_format}.",
            f"Use one of {', '.join(OUTPUT_ENDINGS)}, and export the labels afterwards.",
            option="file_format",
        )
        inputs = [file for exam in exams for file in (*exam.case.files, *filter(None, [exam.labels]))]
        own = FollowFolder(OwnFolder(path, _LIST, inputs), task, ending)
        names = [*_FIXED, *map(own._growth, declaration_of(task).lesion_wise)]
        names += [own._labels(number) for number, exam in enumerate(exams, 1) if not exam.labels]
        own.folder.require_free([*names, *map(_transform, range(2, len(exams) + 1))])
        return own

    def write(self, course: Course, visits: Sequence["Visit"], identifiers: bool) -> FollowResult:
        first, last, path = visits[0], visits[-1], self.folder.path
        lesion_wise = declaration_of(self.task).lesion_wise
        names = [one.structure for one in course.changes if not one.lesion and one.structure in lesion_wise]
        maps = {name: growth_map(first.point, last.point, name, last.exam.grid) for name in names}
        with self.folder.replaced() as draft:
            write_json(draft / "change.json", course.rows)
            write_json(draft / "steps.json", course.step_rows)
            write_json(draft / "thresholds.json", course.threshold_rows)
            write_csv(draft / "measures.csv", course.sheet)
            for number, one in enumerate(visits, 1):
                self._write_labels(one, draft / self._labels(number))
                if number > 1:
                    write_transform(one.summary.movement, draft / _transform(number))
            for name, values in maps.items():
                target, scan = draft / self._growth(name), last.given.case.grid_source(self.task)
                write_labels(values, target, GROWTH, GROWTH.structures, algorithm_name(["follow-up"]), scan)
            write_reports(draft, course, visits, maps, identifiers)
        labels = tuple(one.given.labels or path / self._labels(one.summary.number) for one in visits)
        segmented = (
            one.segmented and replace(one.segmented, output=file)
            for one, file in zip(visits, labels, strict=True)
        )
        growth = {name: path / self._growth(name) for name in names}
        return FollowResult(course, labels, growth, path / REPORTS[0], tuple(segmented))

    def _write_labels(self, visit: "Visit", target: Path) -> None:
        """As `segment` would, with the warnings that a later report of this exam must show."""
        if visit.result and visit.segmented:
            result, scan = visit.result, visit.given.case.grid_source(self.task)
            remarks = Remarks(tuple(n for n in result.notes if n.is_warning), visit.segmented.midline)
            algorithm = visit.summary.provenance.algorithm
            write_labels(
                result.labels, target, self.task, result.structures, algorithm, scan, remarks=remarks
            )

    def _labels(self, number: int) -> str:
        return f"labels/exam{number}{self.ending}"

    def _growth(self, name: str) -> str:
        return f"growth/{name}{self.ending}"


def _transform(number: int) -> str:
    return f"transforms/exam{number}.tfm"
