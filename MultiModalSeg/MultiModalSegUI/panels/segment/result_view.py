"""The Segment panel's result: which one it is, its figures and notes, and the buttons that act on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import slicer

from MultiModalSegLib.messages import InputError, Note

from ... import measuring
from ...measurer import Status, shared_measurer
from ...scene import label_import, registration, results, sequences, surfaces, views
from ...scene.current_result import CurrentResult
from ...scene.label_export import LABEL_CLASSES
from ...scene.meanings import meaning_of, set_meaning
from ...scene.result import Result
from ..fields import KeyedBox, convention_titles, set_up_selector
from ..launcher import Launcher
from ..run_status import set_message
from ..styling import ERROR_STYLE, HINT_STYLE
from ..wording import MEASURE, SEGMENT, error_text, worded
from .editing_dock import EditingDock
from .lesions_view import LesionsView
from .registration_view import RegistrationView
from .volumes_view import VolumesView


class ResultPart(Protocol):
    """A widget below the result's tables. It hides itself for a result that it has nothing to offer."""

    widget: Any

    def show(self, result: Result | None) -> None: ...


class ResultView:
    def __init__(self, ui: Any, current: CurrentResult, launcher: Launcher) -> None:
        self._ui, self._current, self._launcher = ui, current, launcher
        self._measurer = shared_measurer()
        self._shown: Any = None
        self._structure = ""  # the one that the user clicked last
        self._volumes = VolumesView(ui, self._on_structure, current.announce)
        self._lesions = LesionsView(ui, launcher.status, current.announce)
        self._registration = RegistrationView(ui)
        self._convention = KeyedBox(ui.conventionBox, self._on_convention)
        self._dock = EditingDock(ui.tablesArea, ui.tablesHome.layout(), self._node)
        ui.warningLabel.styleSheet = HINT_STYLE
        ui.measureErrorLabel.styleSheet = ERROR_STYLE
        set_up_selector(ui.resultSelector, LABEL_CLASSES, self._on_pick)
        ui.resultSelector.noneDisplay = "Choose a segmentation to measure"
        ui.show3DButton.connect("clicked(bool)", self._on_show_3d)
        ui.editButton.connect("clicked()", self._on_edit)
        ui.measureButton.connect("clicked()", self._on_measure)
        current.on_change(self._show)
        self._measurer.on_change(current.announce)

    def add(self, part: ResultPart) -> None:
        self._ui.partsArea.layout().addWidget(part.widget)
        self._current.on_change(part.show)

    def close(self) -> None:
        self._measurer.remove_listener(self._current.announce)
        self._dock.close()

    def _node(self) -> Any:
        result = self._current.get()
        return result and result.node

    def _show(self, result: Result | None) -> None:
        ui, status = self._ui, self._measurer.status(result) if result else None
        ui.pickArea.visible = any(slicer.util.getNodesByClass(kind) for kind in LABEL_CLASSES)
        ui.resultSelector.setCurrentNode(result and result.node)
        for widget in (ui.resultArea, ui.tablesArea, ui.resultLabel, ui.editButton, ui.show3DButton):
            widget.visible = result is not None
        self._lesions.show(result, status)
        if result is None or status is None:
            return
        if result.node is not self._shown:
            self._shown, self._structure = result.node, ""
            self._measurer.warm_up()
        self._volumes.show(result, status)
        self._registration.show(result)
        self._show_notes(result, status)
        ui.show3DButton.checked = surfaces.is_shown_in_3d(result.node)
        ui.conventionArea.visible = not result.knows_task
        self._convention.show(convention_titles(result.task), meaning_of(result.node, result.task).convention)

    def _show_notes(self, result: Result, status: Status) -> None:
        ui, measured = self._ui, status.figures
        notes = measuring.notes_on(result, measured)
        if measured and not result.knows_task:
            notes.append(Note(f"Read as: {measured.convention}."))
        set_message(ui.warningLabel, worded(_condensed([note for note in notes if note.is_warning]), MEASURE))
        set_message(ui.resultLabel, worded([note for note in notes if not note.is_warning], MEASURE, " "))
        ui.measureErrorLabel.text = worded(status.errors, MEASURE)
        ui.measureErrorArea.visible = bool(status.errors)
        ui.editedLabel.text = (
            measured.provenance.state_text if measured and measured.provenance.edited else ""
        )

    def _on_pick(self, node: Any) -> None:
        self._launcher.status.show_idle()
        try:
            node = node and label_import.as_segmentation(node)
        except InputError as error:
            self._launcher.status.show_error(error_text(error, SEGMENT))
            node = None
        self._current.choose(node)
        if result := self._current.get():
            measuring.fill_body_from_dicom(result)
            registration.show_registered(node, result.scans)
            results.show_result(node, result.scan, None)
            views.centre_on_labels(node)
            self._current.announce()

    def _on_structure(self, structure: str) -> None:
        self._structure = structure
        self._lesions.list_lesions_of(structure)

    def _on_convention(self, name: str) -> None:
        if result := self._current.get():
            set_meaning(
                result.node, result.task, replace(meaning_of(result.node, result.task), convention=name)
            )
            self._current.announce()

    def _on_measure(self) -> None:
        """Through the launcher, which offers to install what is missing."""
        if (result := self._current.get()) and not self._launcher.busy:
            self._launcher.start(partial(measuring.measure_plan, result), lambda _: self._current.announce())

    def _on_show_3d(self, shown: bool) -> None:
        with slicer.util.WaitCursor():
            surfaces.show_in_3d(self._node(), shown)

    def _on_edit(self) -> None:
        """The scan on show stays if it is one of the result's, since that is where the user saw the fault."""
        result = self._current.get()
        assert result
        scan = next((one for one in result.scans.values() if views.is_on_show(one)), result.scan)
        scan = scan or views.volume_on_show()  # without any, the editor's tools are off
        measured = self._measurer.status(result).figures
        segments = measured.segments_of(self._structure, result.task) if measured else []
        sequences.play(result.node, False)
        results.open_editor(result.node, scan, segments[0] if len(segments) == 1 else "")


def _condensed(warnings: Sequence[Note]) -> list[Note]:
    """One warning of each kind, so that they fit a small screen. The table's tool tips have them all."""
    kinds: dict[object, list[Note]] = {}
    for note in warnings:
        kinds.setdefault(note.code if note.code and note.subject else note, []).append(note)
    condensed = []
    for first, *others in kinds.values():
        cause = f"{first.cause} Likewise for {', '.join(note.subject for note in others)}."
        condensed.append(replace(first, cause=cause, place_lps_mm=None) if others else first)
    return condensed
