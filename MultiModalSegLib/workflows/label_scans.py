"""The scans that a label file was drawn on, as the user names them: a file, a case or a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.content import settle_case
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.layouts import volumes_in
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.labels.conventions import PLAIN
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.storage import as_path
from MultiModalSegLib.workflows.inputs import Inputs, task_and_cases

UNNAMED = "scan"  # the input of a scan that says nothing of its kind


@dataclass
class LabelScans:
    """Finds the scans once for each task, since only the labels tell which task it is."""

    given: Inputs
    for_cohort: bool
    _found: dict[str, list[Case]] = field(default_factory=dict)

    def of(self, name: str, task: Task) -> Case:
        if task.name not in self._found:
            self._found[task.name] = self._find(task)
        cases = self._found[task.name]
        if self.for_cohort or len(cases) > 1:
            cases = [case for case in cases if case_key(case.name) == case_key(name)]
        if not cases:
            raise InputError(
                f"{self.given} holds no scans that are named for {name}.",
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
            names = [name.lower() for name in self.given]
            if task.name != PLAIN and set(names) <= {name.lower() for name in task.input_names}:
                return task_and_cases(self.given, task, None, settle=False)[1]
            require(task.name == PLAIN, f"The labels are of the {task.name} task, which has no {names[0]}.")
            return [_unnamed(as_path(next(iter(self.given.values()))), task)]
        path = as_path(self.given)
        require(path.exists(), f"There is no {path}.", "Check the path.")
        if ending_of(path.name) and not _is_stack(path, task):
            name = recognise_input(path.name, task)
            return [case_of_scans({name: path}, task, Hints()) if name else _unnamed(path, task)]
        # Measures need no modality, so a task's single scans need not be named for one.
        for modality in (None, *(() if task.paired else task.input_names[-1:])):
            try:
                cases = task_and_cases(path, task, modality, settle=False)[1]
            except InputError as error:
                cases = [Case(path.name, {}, problem=error.notes)]
            if any(case.settle or not case.problem for case in cases):
                return cases
        try:
            return [_unnamed(path, task)]
        except InputError:
            raise InputError.of(cases[0].problem) from None


def _is_stack(path: Path, task: Task) -> bool:
    return task.paired and len(task.inputs) > 1 and volumes_in(path) > 1


def _unnamed(path: Path, task: Task) -> Case:
    first = task.input_names[0]
    case = settle_case(case_of_scans({first: path}, task, Hints()))
    series = {UNNAMED: case.series[first]} if case.series else {}
    return replace(case, scans={UNNAMED: case.scans[first]}, series=series, notes=())
