"""The Segment panel's buttons that load scans: a case, a sequence that is missing, or the sample."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
import slicer

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.messages import InputError

from ...scene import results, sample, scan_loading, sequences, studies, views
from ...scene.choices import SCAN
from ..run_status import RunStatus
from ..scan_chooser import ScanChooser
from ..styling import plain_tip
from ..wording import error_text

_TITLE = "MultiModalSeg"
_MOST_FILES = 20_000  # Slicer stands still while a folder is searched
_NO_SERIES = "None of these"


class _Cancelled(Exception):
    pass


class CaseLoader:
    """The library is imported on a click, since SimpleITK would slow Slicer's start."""

    def __init__(self, ui: Any, scans: ScanChooser, status: RunStatus, refresh: Callable[[], None]) -> None:
        self._ui, self._scans, self._status, self._refresh = ui, scans, status, refresh
        self._last_folder = ""
        ui.folderButton.connect("clicked()", self._on_folder)
        ui.fileButton.connect("clicked()", self._on_file)
        ui.sampleButton.connect("clicked()", lambda: self._attempt(self._load_sample))
        ui.missingButton.connect("clicked()", lambda: self._attempt(self._load_missing))

    def refresh(self) -> str:
        """Returns the offer to load what the scene lacks of this case, if there is anything."""
        task, missing = self._scans.task, self._scans.chosen.files_to_load()
        self._ui.sampleButton.visible = task.name == sample.TASK
        self._ui.missingButton.visible = bool(missing)
        self._ui.missingButton.text = "Load them" if len(missing) > 1 else "Load it"
        titles = ", ".join(item.title for item in task.inputs if item.name in missing)
        return f"In this case's folder, but not loaded: {titles}." if missing else ""

    def _on_folder(self) -> None:
        title = "Load a case folder"
        self._open(qt.QFileDialog.getExistingDirectory(self._ui.folderButton, title, self._last_folder))

    def _on_file(self) -> None:
        self._open(qt.QFileDialog.getOpenFileName(self._ui.fileButton, "Scan or table", self._last_folder))

    def _open(self, name: str) -> None:
        if name:
            self._last_folder = str(Path(name).parent)
            self._attempt(lambda: self._load(Path(name)))

    def _attempt(self, load: Callable[[], Sequence[str]]) -> None:
        try:
            self._status.show_idle("\n".join(load()))
        except _Cancelled:
            self._status.show_idle()
        except (InputError, OSError) as error:
            self._status.show_error(error_text(error, {}))
        self._refresh()

    def _load_sample(self) -> list[str]:
        self._start_on(self._scans.task, sample.add_synthetic_head())
        return []

    def _load_missing(self) -> list[str]:
        chosen = self._scans.chosen
        with slicer.util.WaitCursor():
            for path in chosen.files_to_load().values():
                scan_loading.add_file(path)
        return []

    def _load(self, source: Path) -> list[str]:
        from MultiModalSegLib.io.images import read_header

        _require_searchable(source)
        task = self._task_for(source)
        if source.is_file() and ending_of(source.name) and read_header(source).volumes == 1:
            volume = scan_loading.add_file(source)
            name = studies.input_of(volume, task)
            self._start_on(task if name else self._scans.task, {name: volume})
            return []
        hints, case = Hints(), None
        while True:
            try:
                case = self._choose(_cases_in(source, task, hints), case)
                with slicer.util.WaitCursor():
                    volumes, notes = scan_loading.add_case(case, task)
                break
            except InputError as error:
                hints = self._settle(error, task, hints)
        if hints.modality:  # It only made the library go on. The panel's own box asks.
            (volume,) = volumes.values()
            volume.RemoveAttribute(studies.INPUT)
            sequences.share_attributes(volume)
            self._start_on(task, {None: volume})
        else:
            self._start_on(task, dict(volumes.items()))
        return notes

    def _task_for(self, source: Path) -> Task:
        """As `segment` guesses it, unless there is nothing to go by or the task on show is a user's own."""
        from MultiModalSegLib.datasets.finding import guess_task
        from MultiModalSegLib.datasets.folders import dicom_files, image_files

        shown = self._scans.task
        with slicer.util.WaitCursor():
            holds_scans = source.is_file() or image_files(source) or dicom_files(source)
            return guess_task(source) if holds_scans and shown.name in builtin_tasks() else shown

    def _choose(self, cases: Sequence[Case], before: Case | None) -> Case:
        by_name = {case.name: case for case in cases}
        if len(cases) == 1:
            return cases[0]
        if before and before.name in by_name:
            return by_name[before.name]
        return by_name[self._ask(f"There are {len(cases)} cases. Load this one:", list(by_name))]

    def _settle(self, error: InputError, task: Task, hints: Hints) -> Hints:
        """Asks what the command line would want an option for. Any other error is raised again."""
        note, titles = error.notes[0], {item.name: item.title for item in task.inputs}
        if note.option == "modality" and not hints.modality:
            return replace(hints, modality=task.input_names[0])
        if note.option == "order" and not hints.order:
            question = f"The volumes are not named. Give their order, from {', '.join(titles)} and none:"
            return replace(hints, order=tuple(self._ask(question).replace(",", " ").split()))
        if note.code == "choose-series" and note.subject not in hints.series:
            answer = self._ask(f"Which series is the {titles[note.subject]}?", [*note.choices, _NO_SERIES])
            key = "none" if answer == _NO_SERIES else answer.split()[1]
            return replace(hints, series={**hints.series, note.subject: key})
        raise error

    def _ask(self, question: str, answers: Sequence[str] = ()) -> str:
        dialog = qt.QInputDialog(self._ui.folderButton)
        dialog.windowTitle = _TITLE
        dialog.setLabelText(plain_tip(question))
        if answers:
            dialog.setComboBoxItems(list(answers))
        answer = dialog.textValue() if dialog.exec_() else ""
        dialog.deleteLater()
        if not answer.strip(" ,"):
            raise _Cancelled
        return str(answer)

    def _start_on(self, task: Task, volumes: dict[Any, Any]) -> None:
        """`volumes` are by input name, or under None if nothing says which input a single scan is."""
        choices = self._scans.choices
        choices.set_text("Task", to=task.name)
        if None not in volumes:
            self._scans.chosen.use(volumes)
        elif task.paired:
            self._scans.chosen.use({})
        else:
            self._scans.chosen.pick(SCAN, volumes[None])
        choices.set_reference("Result", to=None)
        results.show_only(None)
        views.show_volume(next(iter(volumes.values())))


def _require_searchable(source: Path) -> None:
    count = 0
    for _, folders, files in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith(".")]
        count += len(folders) + len(files)
        if count > _MOST_FILES:
            raise InputError(f"{source} holds over {_MOST_FILES:,} files.", "Choose one case's folder.")


def _cases_in(source: Path, task: Task, hints: Hints) -> list[Case]:
    from MultiModalSegLib.datasets.finding import find_cases

    with slicer.util.WaitCursor():
        return find_cases(source, task, hints.modality, order=hints.order, series=hints.series, settle=False)
