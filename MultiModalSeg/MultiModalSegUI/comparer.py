"""The jobs that compare models and segmentations: on the case in the scene, or on a cohort folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from MultiModalSegLib.cli.requests import CompareRequest
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.models.folder import Model

from .runner import Plan
from .runtime.worker import Outcome
from .scene import export, label_export, studies
from .scene.compare import comparison_results
from .scene.compare.comparison import SceneComparison
from .scene.meanings import NodeMeaning, meaning_of
from .segmenter import checked_inputs, folders_of


@dataclass(frozen=True)
class CaseJob:
    task: Task
    inputs: Mapping[str, Any]  # volume nodes by input name; without models, only a backdrop
    models: Sequence[Model]
    segmentations: Sequence[Any]
    reference: Any
    output: Path  # where the models' results wait, so that a changed match does not run them again
    ensemble: bool = False
    device: str = "auto"

    def plan(self, folder: Path) -> Plan:
        """The plan loads a `SceneComparison`."""
        nodes = self._sources()
        if self.models or self.inputs:
            scans = export.plan_exports(checked_inputs(self.task, self.inputs, [*nodes.values()]), folder)
        else:
            studies.require_one_patient(nodes.values())
            scans = []
        sources = {
            name: label_export.plan_labels(node, folder / f"labels-{number}")
            for number, (name, node) in enumerate(nodes.items(), start=1)
        }
        used = scans if self.models else []
        match: dict[str, str] = {}
        for name, source in sources.items():
            match |= meaning_of(source.node, self.task).matches_as(name, source.node)
        meaning = meaning_of(self.reference, self.task) if self.reference else NodeMeaning()
        request = CompareRequest(
            self.output,
            folders_of(self.models),
            scans={scan.input_name: scan.path for scan in used},
            segmentations={name: source.path for name, source in sources.items() if name != REFERENCE},
            reference=sources[REFERENCE].path if self.reference else None,
            ensemble=self.ensemble,
            convention=meaning.convention or None,
            match=match,
            absent=tuple(meaning.absent),
            device=self.device,
        )

        def load(outcome: Outcome) -> SceneComparison:
            notes = [*outcome.notices, *export.caveats(used), *comparison_results.notes_on(outcome.value)]
            _require_figures(outcome, notes)
            scan = scans[0] if scans else None
            case = studies.case_name(scan.node if scan else next(iter(nodes.values())), self.task)
            return comparison_results.add_case(outcome.value, case, self.task, scan, sources, notes)

        return Plan(request, load, used, list(sources.values()))

    def _sources(self) -> dict[str, Any]:
        """By names that differ from each other and from the models'."""
        nodes = {REFERENCE: self.reference} if self.reference else {}
        taken = {REFERENCE, *(model.name for model in self.models)}
        for node in self.segmentations:
            own = node.GetName() or "Segmentation"
            names = (f"{own} ({number})" if number > 1 else own for number in count(1))
            nodes[next(name for name in names if name not in taken and name not in nodes)] = node
        return nodes


@dataclass(frozen=True)
class CohortJob:
    folder: Path
    output: Path
    models: Sequence[Model]
    cases: str = ""  # a file, or names with commas
    convention: str = ""
    modality: str = ""
    ensemble: bool = False
    members: bool = False
    baseline: str = ""
    test_members: bool = False
    device: str = "auto"

    def plan(self, scratch: Path) -> Plan:
        """The plan loads a `SceneComparison`."""
        if not (self.folder.is_absolute() and self.output.is_absolute()):
            raise InputError("Give the whole path of the cohort folder and of the results folder.")
        request = CompareRequest(
            self.output,
            folders_of(self.models),
            cohort=self.folder,
            ensemble=self.ensemble,
            members=self.members,
            baseline=self.baseline or None,
            test_members=self.test_members,
            convention=self.convention or None,
            cases=self.cases or None,
            modality=self.modality or None,
            device=self.device,
        )

        def load(outcome: Outcome) -> SceneComparison:
            notes = [*outcome.notices, *comparison_results.notes_on(outcome.value)]
            _require_figures(outcome, notes)
            return comparison_results.add_cohort(
                outcome.value, self.folder.name, self.models[0].spec.task, notes
            )

        return Plan(request, load)


def _require_figures(outcome: Outcome, notes: Sequence[Note]) -> None:
    if not (outcome.value.rows or outcome.value.agreement):
        raise InputError.of([Note("There was nothing to compare.", level="error"), *notes])
