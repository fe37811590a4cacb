"""The job that follows up exams in the scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from MultiModalSegLib.cli.requests import FollowRequest
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.folder import Model

from .runner import Plan
from .runtime.worker import Outcome
from .scene import dicom_source, export, label_export, registration, studies
from .scene.follow.exams import SceneExam
from .scene.follow.follow_up import SceneFollowUp, add_follow_up
from .scene.meanings import NodeMeaning, meaning_of
from .segmenter import checked_inputs, folders_of, load_result


@dataclass(frozen=True)
class FollowJob:
    task: Task
    exams: Sequence[SceneExam]
    models: Sequence[Model]
    device: str = "auto"
    force: bool = False

    def plan(self, folder: Path) -> Plan:
        """The plan loads a `SceneFollowUp`."""
        require(self.models, "A chosen model is gone.", "Choose one in the Segment tab, under Advanced.")
        scans, poses, labels = [], [], []
        for number, exam in enumerate(self.exams, 1):
            (own := folder / f"exam-{number}").mkdir()
            inputs = checked_inputs(self.task, exam.scans, [exam.labels])
            scans.append(export.plan_exports(inputs, own))
            poses.append(registration.poses_of(inputs))
            labels.append(exam.labels and label_export.plan_labels(exam.labels, own / "labels"))
        meaning = _common_meaning([one.node for one in labels if one], self.task)
        names, doubts = self._identities()
        request = FollowRequest(
            tuple({scan.input_name: scan.path for scan in own} for own in scans),
            folder / "result",
            dates=tuple(exam.known_date() or None for exam in self.exams),
            labels=tuple(one.path if one else None for one in labels),
            names=names,
            notes=doubts,
            model=folders_of(self.models),
            device=self.device,
            convention=meaning.convention or None,
            match=dict(meaning.matches),
            absent=tuple(meaning.absent),
            file_format="seg.nrrd",
            force=self.force,
        )
        exports = [scan for own in scans for scan in own]

        def load(outcome: Outcome) -> SceneFollowUp:
            result, nodes = outcome.value, []
            for exam, report in zip(result.course.exams, result.segmented, strict=True):
                index = exam.position - 1
                if report:
                    name = f"{exam.case} {self.task.title}".strip()
                    node = load_result(report.output, name, self.task, report, scans[index], poses[index])
                else:
                    node = self.exams[index].labels
                    registration.record(node, exam.moved, poses[index])
                    registration.show_registered(node, self.exams[index].scans)
                nodes.append(node if node.GetScene() else None)
            course = replace(
                result.course, notes=(*outcome.notices, *result.course.notes, *export.caveats(exports))
            )
            in_order = [scans[exam.position - 1] for exam in course.exams]
            return add_follow_up(replace(result, course=course), self.task, in_order, nodes)

        return Plan(request, load, exports, list(filter(None, labels)))

    def _identities(self) -> tuple[tuple[str, ...], tuple[Note, ...]]:
        """What to call each exam, and any warning about its patient. The worker's files have no tags."""
        from MultiModalSegLib.io.dicom.patient import patient_of  # pydicom would slow Slicer's start
        from MultiModalSegLib.workflows.follow_exams import GivenExam, check_patient

        if not self.force:
            studies.require_one_patient([exam.first for exam in self.exams])
        given = []
        for number, exam in enumerate(self.exams, 1):
            name, series = studies.case_name(exam.first, self.task), dicom_source.series_of(exam.first)
            name = f"Exam {number}" if not name or (series and patient_of(series).is_named_by(name)) else name
            given.append(GivenExam(number, Case(name, {}, series={"": series} if series else {})))
        return tuple(one.case.name for one in given), tuple(check_patient(given, self.force))


def _common_meaning(nodes: Sequence[Any], task: Task) -> NodeMeaning:
    """The worker reads the labels of all exams in one way. The matches are keyed as it takes them."""
    meanings = {node: meaning_of(node, task) for node in nodes}
    matches = {node: meaning.matches_as(REFERENCE, node) for node, meaning in meanings.items()}
    for one, other in combinations(meanings, 2):
        conventions = {meanings[one].convention, meanings[other].convention} - {""}
        agree = all(matches[other].get(key, name) == name for key, name in matches[one].items())
        require(
            agree and len(conventions) < 2,
            f"The labels of '{one.GetName()}' and '{other.GetName()}' are said to mean different things.",
            "Name their segments for the structures, or give both the same meaning.",
            option="match",
        )
    return NodeMeaning(
        {key: name for own in matches.values() for key, name in own.items()},
        next((meaning.convention for meaning in meanings.values() if meaning.convention), ""),
        [name for meaning in meanings.values() for name in meaning.absent],
    )


def labels_in(follow_up: SceneFollowUp, exam: SceneExam) -> Any:
    """The labels that a follow-up used for this exam, if it was one of its exams."""
    for one in follow_up.course.exams:
        if exam.first is not None and follow_up.node("Scan", one.number, one.grid_input) is exam.first:
            return follow_up.node("Labels", one.number)
    return None
