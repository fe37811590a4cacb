"""The Segment panel's options for one exam: region of interest, brain mask, uncertainty, checks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from MultiModalSegLib.models.suitability import has_uncertainty

from ...scene import views
from ...scene.label_export import LABEL_CLASSES
from ...segmenter import SegmentJob
from ..fields import set_up_selector
from ..scan_chooser import ScanChooser


class ExamOptions:
    def __init__(self, ui: Any, scans: ScanChooser, on_change: Callable[[], None]) -> None:
        self._ui, self._scans, self._on_change = ui, scans, on_change
        self._trusted: dict[str, Any] | None = None  # the inputs that the user vouched for; never saved
        set_up_selector(ui.regionSelector, ["vtkMRMLMarkupsROINode"], lambda node: self._pick("Region", node))
        ui.regionSelector.addEnabled = True
        ui.regionSelector.baseName = "Region"
        ui.regionSelector.connect("nodeAddedByUser(vtkMRMLNode*)", self._on_new_region)
        set_up_selector(ui.maskSelector, LABEL_CLASSES, lambda node: self._pick("Mask", node))
        ui.showMaskBox.connect("clicked(bool)", lambda on: scans.choices.set_flag("ShowMask", to=on))
        ui.uncertaintyBox.connect("clicked(bool)", lambda on: scans.choices.set_flag("Uncertainty", to=on))
        ui.forceBox.connect("clicked(bool)", self._on_force)

    def applied_to(self, request: SegmentJob) -> SegmentJob:
        choices, masked = self._scans.choices, _takes_a_mask(request)
        return replace(
            request,
            region=choices.reference("Region"),
            mask=choices.reference("Mask") if masked else None,
            show_mask=masked and choices.flag("ShowMask"),
            show_uncertainty=has_uncertainty(request.models) and choices.flag("Uncertainty"),
            force=self._trusted == request.inputs,
        )

    def refresh(self, request: SegmentJob) -> None:
        ui, choices = self._ui, self._scans.choices
        if self._scans.chosen.moved_to_another_exam("Segment"):
            choices.set_reference("Region", to=None)
            choices.set_reference("Mask", to=None)
        if self._trusted != request.inputs:
            self._trusted = None
        request = self.applied_to(request)
        ui.regionSelector.setCurrentNode(request.region)
        ui.maskSelector.setCurrentNode(request.mask)
        ui.showMaskBox.checked = request.show_mask
        ui.uncertaintyBox.checked = request.show_uncertainty
        ui.uncertaintyBox.enabled = has_uncertainty(request.models)
        ui.forceBox.checked = request.force
        ui.maskLabel.visible = ui.maskSelector.visible = ui.showMaskBox.visible = _takes_a_mask(request)

    def _pick(self, key: str, node: Any) -> None:
        self._scans.choices.set_reference(key, to=node)
        self._on_change()

    def _on_new_region(self, region: Any) -> None:
        if scan := next(iter(self._scans.chosen.inputs().values()), None):
            views.show_new_region(region, scan)
        self._pick("Region", region)

    def _on_force(self, ticked: bool) -> None:
        self._trusted = self._scans.chosen.inputs() if ticked else None


def _takes_a_mask(request: SegmentJob) -> bool:
    return any(model.spec.preprocessing.skull_stripped for model in request.models)
