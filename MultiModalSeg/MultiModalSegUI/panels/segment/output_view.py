"""The Report and Export controls."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import qt

from MultiModalSegLib.messages import Note
from MultiModalSegLib.storage import safe_file_name

from ... import outputs
from ...scene import dicom_source
from ...scene.result import Result
from ..fields import KeyedBox, ask_file_name
from ..launcher import Launcher
from ..wording import MEASURE, worded

_FORMATS = {
    "dcm": "DICOM SEG",
    "rtstruct": "RTSTRUCT",
    "nii.gz": "NIfTI",
    "seg.nrrd": ".seg.nrrd",
    "stl": "STL",
    "glb": "GLB",
    "csv": "Measures, CSV",
}


class OutputView:
    def __init__(self, ui: Any, launcher: Launcher) -> None:
        self._ui, self._launcher = ui, launcher
        self._result: Result | None = None
        self._format, self._folder = "", ""
        self._box = KeyedBox(ui.formatBox, self._on_format)
        ui.reportButton.connect("clicked()", self._on_report)
        ui.exportButton.connect("clicked()", self._on_export)

    def show(self, result: Result | None) -> None:
        ui = self._ui
        if (result and result.node) is not (self._result and self._result.node):
            ui.identifiersBox.checked = False
        self._result = result
        ui.identifiersBox.visible = bool(result and dicom_source.is_dicom(result.scan))
        self._box.show(_FORMATS, self._chosen_format())
        ui.reportButton.enabled = ui.exportButton.enabled = not self._launcher.busy

    def _chosen_format(self) -> str:
        return self._format or (
            "dcm" if self._result and dicom_source.is_dicom(self._result.scan) else "nii.gz"
        )

    def _on_format(self, kind: str) -> None:
        self._format = kind

    def _on_report(self) -> None:
        self._write_measures("Report", {".pdf": "PDF", ".html": "HTML"})

    def _on_export(self) -> None:
        result, kind = self._result, self._chosen_format()
        assert result
        if kind == "csv":
            self._write_measures("Export", {".csv": "CSV"})
        elif kind in outputs.DICOM_FORMATS and not dicom_source.is_dicom(result.scan):
            # The export would say so too, but only after asking for a folder.
            self._launcher.status.show_error(worded([dicom_source.NOT_DICOM], MEASURE))
        elif name := qt.QFileDialog.getExistingDirectory(self._ui.exportButton, "Export into", self._folder):
            self._folder = name
            self._launcher.start(partial(outputs.export_plan, result, kind, Path(name)), self._tell)

    def _write_measures(self, title: str, kinds: dict[str, str]) -> None:
        result = self._result
        assert result
        start = Path(self._folder) / f"{safe_file_name(result.node.GetName())}{next(iter(kinds))}"
        if target := ask_file_name(self._ui.reportButton, title, start, kinds):
            self._folder = str(target.parent)
            identifiers = bool(self._ui.identifiersBox.checked)
            self._launcher.start(partial(outputs.report_plan, result, target, identifiers), self._tell)

    def _tell(self, notes: Sequence[Note]) -> None:
        self._launcher.status.show_idle(worded(notes, MEASURE))
