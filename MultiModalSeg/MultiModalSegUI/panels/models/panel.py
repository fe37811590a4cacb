"""The Models panel: the public models and the user's own, to add, use and remove."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

from MultiModalSegLib.cli.requests import AddModelRequest, DownloadTermsRequest, RemoveModelRequest, Request
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.folder import Model

from ...runner import Plan, Runner
from .. import wording
from ..fields import load_panel
from ..figure_table import FigureTable, Row
from ..launcher import Launcher
from ..run_status import set_message
from ..styling import HINT_STYLE
from .entries import Entry, own_entries, public_entries

_CONTROLS: wording.Controls = {"file": "select the model, and click 'From file'"}


class ModelsPanel:
    """`use` hands a model to the Segment tab."""

    def __init__(self, runner: Runner, use: Callable[[Model], None]) -> None:
        self.widget, self.ui = load_panel("ModelsPanel")
        ui, self._use = self.ui, use
        self._entries: list[Entry] = []
        self._selected = ""  # by name, since rows come and go
        self._terms = ""  # of the selected model's download, while they wait for an answer
        self._table = FigureTable(ui.modelsTable, most_rows=9)
        self._launcher = Launcher(ui, runner, self.refresh, _CONTROLS)
        ui.termsLabel.styleSheet = HINT_STYLE
        ui.modelsTable.connect("itemSelectionChanged()", self._on_row)
        ui.downloadButton.connect("clicked()", self._on_download)
        ui.agreeButton.connect("clicked()", lambda: self._add(AddModelRequest(self._selected, agree=True)))
        ui.declineButton.connect("clicked()", lambda: self._show_terms(""))
        ui.fileButton.connect("clicked()", self._on_file)
        ui.folderButton.connect("clicked()", self._on_folder)
        ui.useButton.connect("clicked()", self._on_use)
        ui.removeButton.connect("clicked()", self._on_remove)

    def enter(self) -> None:
        self.refresh()

    def exit(self) -> None:
        self._terms = ""

    def refresh(self) -> None:
        ui, self._entries = self.ui, own_entries()
        try:
            self._entries = public_entries(self._entries)
        except InputError as error:  # in the user's own list of public models
            self._launcher.status.show_error(wording.error_text(error, _CONTROLS))
        names = [entry.name for entry in self._entries]
        row = names.index(self._selected) if self._selected in names else 0
        entry, idle = self._entries[row], not self._launcher.busy
        self._selected = entry.name
        ui.modelsTable.blockSignals(True)
        rows = [Row([one.name, one.title, one.state]) for one in self._entries]
        self._table.show(["Model", "For", "Here"], rows, text_columns=2)
        ui.modelsTable.selectRow(row)
        ui.modelsTable.blockSignals(False)
        ui.cardLabel.text = entry.description
        set_message(ui.termsLabel, self._terms)
        ui.answerArea.visible, ui.actionsArea.visible = bool(self._terms), not self._terms
        ui.downloadButton.visible = ui.fileButton.visible = entry.state == "no"
        ui.useButton.visible = entry.model is not None
        ui.removeButton.visible = entry.state in ("added", "damaged")
        ui.modelsTable.enabled = ui.actionsArea.enabled = idle

    def _on_row(self) -> None:
        self._selected = self._entries[self.ui.modelsTable.currentRow()].name
        self._launcher.status.show_idle()
        self._show_terms("")

    def _show_terms(self, terms: str) -> None:
        self._terms = terms
        self.refresh()

    def _on_download(self) -> None:
        self._start(DownloadTermsRequest(self._selected), self._show_terms)

    def _on_file(self) -> None:
        if file := qt.QFileDialog.getOpenFileName(self.widget, f"The ZIP archive of {self._selected}", ""):
            self._add(AddModelRequest(self._selected, file=Path(file)))

    def _on_folder(self) -> None:
        caption = "A model's folder: MultiModalSeg's, nnU-Net's or MONAI's"
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, caption, ""):
            self._add(AddModelRequest(folder))

    def _add(self, request: AddModelRequest) -> None:
        def on_added(name: str) -> None:
            self._selected = name
            self._launcher.status.show_idle(f"Added {name}.")

        self._start(request, on_added)

    def _on_use(self) -> None:
        if model := next(entry.model for entry in self._entries if entry.name == self._selected):
            self._use(model)

    def _on_remove(self) -> None:
        name = self._selected
        question = f"Delete the model {name} from this computer, with any training run beside it?"
        if slicer.util.confirmOkCancelDisplay(question):
            self._start(
                RemoveModelRequest(name), lambda _: self._launcher.status.show_idle(f"Removed {name}.")
            )

    def _start(self, request: Request, on_result: Callable[[Any], None]) -> None:
        self._terms = ""
        self._launcher.start(lambda folder: Plan(request, lambda outcome: outcome.value), on_result)
