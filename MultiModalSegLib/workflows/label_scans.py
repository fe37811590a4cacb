"""The scans that a label file was drawn on, as the user names them: a file, a case or a cohort."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.content import settle_case
from MultiModalSegLib.datasets.finding import holds_dicom
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.layouts import volumes_in
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.archives import through_archives
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.labels.conventions import PLAIN
from MultiModalSegLib.labels.label_maps import LabelMap
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.storage import PathLike, as_path
from MultiModalSegLib.workflows.inputs import Inputs, task_and_cases

UNNAMED = "scan"  # the input of a scan that says nothing of its kind


@dataclass
class LabelScans:
    """Finds the scans once for each task, since only the labels tell which task it is."""

    given: Inputs
    for_cohort: bool
    series: Mapping[str, str | int] | None = None
    _found: dict[str, list[Case]] = field(default_factory=dict)

    def of(self, name: str, labels: LabelMap) -> Case:
        """Among DICOM series, the labels tell which is theirs, unless the task takes several at once."""
        is_several = len(labels.task.streams[0]) > 1
        if not is_several and (labelled := self._labelled_series(labels)):
            return labelled
        try:
            return self._by_name(name, labels.task)
        except InputError:
            if is_several and (labelled := self._labelled_series(labels)):
                return labelled
            raise

    def _labelled_series(self, labels: LabelMap) -> Case | None:
        if isinstance(self.given, Mapping) or self.for_cohort or self.series or labels.phases:
            return None
        path, segments = _existing(self.given), labels.labelling.segments
        if holds_dicom(path):
            from MultiModalSegLib.datasets.dicom.labelled_series import candidate_series, series_under
            from MultiModalSegLib.datasets.dicom.series_choice import input_of

            with suppress(InputError):  # the search by name tells the user what to do
                series = series_under(
                    segments, labels.task, candidate_series(path, None, segments.path, None)
                )
                name = input_of(series, labels.task) or UNNAMED
                return Case("", {name: series.place}, series={name: series})
        return None

    def _by_name(self, name: str, task: Task) -> Case:
        if task.name not in self._found:
            self._found[task.name] = self._find(task)
        cases = self._found[task.name]
        if self.for_cohort or len(cases) > 1:
            cases = [case for case in cases if case_key(case.name) == case_key(name)]
        require(
            cases,
            f"No scans that were given are named for {name}.",
            "Name the labels after their case, or give that case's own scans.",
            option="scan",
            example="SCAN",
        )
        case = settle_case(replace(cases[0], labels=None))
        if case.problem:
            raise InputError.of(case.problem)
        return case

    def _find(self, task: Task) -> list[Case]:
        if isinstance(self.given, Mapping):
            if task.name == PLAIN:
                return [_unnamed(_existing(next(iter(self.given.values()))), task)]
            unknown = {name.lower() for name in self.given} - {name.lower() for name in task.input_names}
            require(
                not unknown, f"The labels are of the {task.name} task, which takes no {', '.join(unknown)}."
            )
            return task_and_cases(self.given, task, None, series=self.series, settle=False)[1]
        path = _existing(self.given)
        if ending_of(path.name) and not (len(task.streams[0]) > 1 and volumes_in(path) > 1):
            name = recognise_input(path.name, task)
            return [case_of_scans({name: path}, task, Hints()) if name else _unnamed(path, task)]
        cases = task_and_cases(path, task, None, series=self.series, settle=False)[1]
        if not task.paired and all(case.problem for case in cases) and not holds_dicom(path):
            # Measures need no modality, so single scans need not be named for one.
            found = task_and_cases(path, task, task.input_names[0], settle=False)[1]
            return [
                replace(case, scans=dict(zip([UNNAMED], case.scans.values(), strict=False))) for case in found
            ]
        return cases


def _existing(name: PathLike) -> Path:
    path = through_archives(as_path(name))
    require(path.exists(), f"There is no {path}.", "Check the path.")
    return path


def _unnamed(path: Path, task: Task) -> Case:
    first = task.input_names[0]
    case = settle_case(case_of_scans({first: path}, task, Hints()))
    series = {UNNAMED: case.series[first]} if case.series else {}
    return replace(case, scans={UNNAMED: case.scans[first]}, series=series, notes=())
