"""The jobs that compare models and segmentations: on the case in the scene, or on a cohort folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.folder import Model

from .runner import Plan
from .runtime.worker import Outcome
from .scene import comparison_results, export, label_export, studies
from .scene.comparison import Comparison
from .scene.meanings import meaning_of
from .segmenter import checked_inputs, model_arguments


@dataclass(frozen=True)
class CaseRequest:
    task: Task
    inputs: Mapping[str, Any]  # volume nodes by input name; without models, only a backdrop
    models: Sequence[Model]
    segmentations: Sequence[Any]
    reference: Any
    output: Path  # where the models' results wait, so that a changed match does not run them again
    ensemble: bool = False
    device: str = "auto"

    def plan(self, folder: Path) -> Plan:
        """The plan loads a `Comparison`."""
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
        arguments = ["compare", "--no-report", f"--output={self.output}", *["--ensemble"] * self.ensemble]
        arguments += model_arguments(self.models, self.device, used)
        for name, source in sources.items():
            meaning = meaning_of(source.node, self.task)
            arguments += meaning.arguments(source.node, name)
            if name == REFERENCE:
                arguments += [f"--reference={source.path}", *(f"--absent={one}" for one in meaning.absent)]
                arguments += [f"--convention={meaning.convention}"] * bool(meaning.convention)
            else:
                arguments.append(f"--segmentation={name}={source.path}")

        def load(outcome: Outcome) -> Comparison:
            files: list[export.NodeFile] = [*scans, *sources.values()]
            notes = [*outcome.notices, *export.caveats(used), *comparison_results.notes_on(outcome.value)]
            notes = [export.name_nodes(note, files) for note in dict.fromkeys(notes)]
            _require_figures(outcome, notes)
            scan = scans[0] if scans else None
            case = studies.case_name(files[0].node, self.task)
            return comparison_results.add_case(outcome.value, case, self.task, scan, sources, notes)

        return Plan(arguments, load, used, list(sources.values()))

    def _sources(self) -> dict[str, Any]:
        """By names that differ, and that the command line can tell from the file after them."""
        nodes = {REFERENCE: self.reference} if self.reference else {}
        taken = {REFERENCE, *(model.name for model in self.models)}
        for node in self.segmentations:
            own = node.GetName() or "Segmentation"
            own = own[0] + own[1:].replace("=", "\uff1d")
            names = (f"{own} ({number})" if number > 1 else own for number in count(1))
            nodes[next(name for name in names if name not in taken and name not in nodes)] = node
        return nodes


@dataclass(frozen=True)
class CohortRequest:
    folder: Path
    output: Path
    models: Sequence[Model]
    cases: str = ""  # a file, or names with commas
    convention: str = ""
    modality: str = ""
    ensemble: bool = False
    device: str = "auto"

    def plan(self, scratch: Path) -> Plan:
        """The plan loads a `Comparison`."""
        if not (self.folder.is_absolute() and self.output.is_absolute()):
            raise InputError("Give the whole path of the cohort folder and of the results folder.")
        options = {"cases": self.cases, "convention": self.convention, "modality": self.modality}
        arguments = ["compare", str(self.folder), f"--output={self.output}", *["--ensemble"] * self.ensemble]
        arguments += [f"--{option}={value}" for option, value in options.items() if value]

        def load(outcome: Outcome) -> Comparison:
            notes = [*dict.fromkeys([*outcome.notices, *comparison_results.notes_on(outcome.value)])]
            _require_figures(outcome, notes)
            return comparison_results.add_cohort(
                outcome.value, self.folder.name, self.models[0].spec.task, notes
            )

        return Plan([*arguments, *model_arguments(self.models, self.device)], load)


def _require_figures(outcome: Outcome, notes: Sequence[str]) -> None:
    if not (outcome.value["rows"] or outcome.value["agreement"]):
        raise InputError("\n".join(["There was nothing to compare.", *notes]))
