"""The exams that are chosen for a follow-up. Until the user changes them, they are those in the scene."""

from dataclasses import dataclass, replace
from typing import Any

from MultiModalSegLib.data.task import Task

from .. import dicom_source, studies
from ..choices import Choices, InputChoices

_FEWEST = 2


@dataclass(frozen=True)
class SceneExam:
    scans: dict[str, Any]  # volume nodes by input name, in the task's order
    date: str = ""  # as typed; otherwise DICOM's counts
    labels: Any = None  # a node that stands in for the segmentation

    @property
    def first(self) -> Any:
        return next(iter(self.scans.values()), None)

    def known_date(self) -> str:
        series = None if self.date else dicom_source.series_of(self.first)
        return self.date or str((series and series.acquisition.date) or "")


@dataclass(frozen=True)
class ExamChoices:
    choices: Choices
    task: Task

    @property
    def exams(self) -> list[SceneExam]:
        count = self.choices.text("FollowExams")
        exams = [self._stored(index) for index in range(int(count or 0))]
        if not any(exam.scans for exam in exams):
            exams = [SceneExam(scans) for scans in self._in_scene()] or exams
        return exams + [SceneExam({})] * (_FEWEST - len(exams))

    def pick(self, index: int, slot: str, volume: Any) -> None:
        """A scan of another exam brings that exam's other scans, and drops the date and the labels."""
        exam = self.exams[index]
        others = (studies.companions(volume, self.task) or {}) if volume else {}
        if others.get(slot) is volume and volume and not set(others.values()) & set(exam.scans.values()):
            self.change(index, SceneExam(others))
        else:
            self.change(index, replace(exam, scans=exam.scans | {slot: volume}))

    def change(self, index: int, exam: SceneExam) -> None:
        exams = self.exams
        self._store([*exams[:index], exam, *exams[index + 1 :]])

    def add(self) -> None:
        exams = self.exams
        taken = {scan for exam in exams for scan in exam.scans.values()}
        free = (scans for scans in self._in_scene() if taken.isdisjoint(scans.values()))
        self._store([*exams, SceneExam(next(free, {}))])

    def remove(self, index: int) -> None:
        self._store([exam for place, exam in enumerate(self.exams) if place != index])

    def move_up(self, index: int) -> None:
        exams = self.exams
        exams.insert(index - 1, exams.pop(index))
        self._store(exams)

    def _in_scene(self) -> list[dict[str, Any]]:
        """In the order in which they were loaded; of the patient who was loaded last."""
        scans = [scan for scan in studies.scans() if studies.input_of(scan, self.task)]
        found = {studies.origin_of(scan, self.task): scan for scan in scans}
        patient = next(reversed(found)).patient_item if found else 0
        exams = [
            studies.companions(s, self.task) for origin, s in found.items() if origin.patient_item == patient
        ]
        return [{name: own[name] for name in self.task.input_names if name in own} for own in exams if own]

    def _own(self, index: int) -> Choices:
        return replace(self.choices, scope=("FollowExam", str(index)))

    def _stored(self, index: int) -> SceneExam:
        own = self._own(index)
        return SceneExam(InputChoices(own, self.task).inputs(), own.text("Date"), own.reference("Labels"))

    def _store(self, exams: list[SceneExam]) -> None:
        self.choices.set_text("FollowExams", to=str(len(exams)))
        for index, exam in enumerate(exams):
            own = self._own(index)
            InputChoices(own, self.task).use(exam.scans)
            own.set_text("Date", to=exam.date)
            own.set_reference("Labels", to=exam.labels)
