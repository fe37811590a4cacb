"""The Compare panel's choices for the case in the scene: segmentations, reference, and what they mean."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib.models.folder import Model

from ...comparer import CaseJob
from ...runtime.scratch import make_scratch_folder, remove_scratch_folder
from ...scene.compare.comparison import SceneComparison, label_nodes
from ...scene.meanings import NodeMeaning, meaning_of, set_meaning
from ..fields import KeyedBox, chosen_device, convention_titles
from ..input_selectors import input_hint
from ..scan_chooser import ScanChooser
from ..tick_list import TickList
from .match_editor import MatchEditor


class CaseForm:
    def __init__(self, ui: Any, scans: ScanChooser, on_change: Callable[[], None]) -> None:
        self._ui, self._scans, self._on_change = ui, scans, on_change
        self._output: Path | None = None
        self._close_observer = 0
        self._segmentations = TickList(ui.segmentationList, self._on_segmentations)
        self._reference = KeyedBox(ui.referenceBox, self._on_reference)
        self._convention = KeyedBox(ui.conventionBox, lambda name: self._describe(convention=name))
        self._absent = TickList(ui.absentList, lambda names: self._describe(absent=names))
        self._matches = MatchEditor(ui.matchArea, on_change)
        slicer.app.connect("aboutToQuit()", self.remove_output)

    def refresh(self, last: SceneComparison | None) -> None:
        ui, task = self._ui, self._scans.task
        if self._scans.chosen.moved_to_another_exam("Compare"):
            # Scans in one atlas space would give plausible scores against another patient's labels.
            self._scans.choices.set_reference("Reference", to=None)
            self._scans.choices.set_references("Contenders", to=[])
        reference, ticked = self._chosen_nodes()
        titles = {node: node.GetName() for node in label_nodes()}
        self._reference.show({None: "None: show agreement", **titles}, reference)
        others = {node: titles[node] for node in titles if node is not reference}
        self._segmentations.show(others, ticked)
        ui.segmentationsLabel.visible = ui.segmentationList.visible = bool(others)
        meaning = meaning_of(reference, task) if reference else NodeMeaning()
        self._convention.show(convention_titles(task), meaning.convention)
        self._absent.show({name: name for name in task.structure_names}, meaning.absent)
        self._matches.show([reference, *ticked] if reference else ticked, task, last)
        ui.meaningArea.visible = bool(reference or ticked)
        ui.referenceMeaningArea.visible = reference is not None

    def obstacle(self, models: Sequence[Model]) -> str:
        reference, ticked = self._chosen_nodes()
        if models and not self._scans.chosen.inputs():
            return input_hint(self._scans.chosen)
        if len(models) + len(ticked) < (1 if reference else 2):
            return "Tick two or more models or segmentations, or one and a reference."
        return ""

    def request(self, models: Sequence[Model], ensemble: bool) -> CaseJob:
        if self._output is None:
            self._output = make_scratch_folder()
            scene = slicer.mrmlScene
            self._close_observer = scene.AddObserver(scene.EndCloseEvent, lambda *_: self.remove_output())
        scans, (reference, ticked) = self._scans, self._chosen_nodes()
        inputs, device = scans.chosen.inputs(), chosen_device(scans.choices)
        return CaseJob(scans.task, inputs, models, ticked, reference, self._output, ensemble, device)

    def remove_output(self) -> None:
        if self._output is not None:
            slicer.mrmlScene.RemoveObserver(self._close_observer)
            remove_scratch_folder(self._output)
            self._output = None

    def _chosen_nodes(self) -> tuple[Any, list[Any]]:
        choices = self._scans.choices
        reference = choices.reference("Reference")
        return reference, [node for node in choices.references("Contenders") if node is not reference]

    def _on_segmentations(self, nodes: list[Any]) -> None:
        self._scans.choices.set_references("Contenders", to=nodes)
        self._on_change()

    def _on_reference(self, node: Any) -> None:
        self._scans.choices.set_reference("Reference", to=node)
        self._on_change()

    def _describe(self, **changes: Any) -> None:
        (reference, _), task = self._chosen_nodes(), self._scans.task
        set_meaning(reference, task, replace(meaning_of(reference, task), **changes))
        self._on_change()
