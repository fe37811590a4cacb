"""The Train panel's view of one run: progress, plots, overlay, Stop and Resume."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import qt

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.folder import open_model
from MultiModalSegLib.training.runs.status import OVERLAY_FILE, Status, read_curves

from ... import timers
from ...runtime.training_run import TrainingRun, run_names
from ..fields import KeyedBox
from ..plots import text_colour
from ..run_status import set_message
from ..styling import ERROR_STYLE
from .line_plot import draw_plot

_POLL_MS = 1000
_TALLEST_OVERLAY = 195


class RunView:
    """It reads the run's folder afresh each second, so it does not matter which Slicer started the run."""

    def __init__(self, ui: Any, on_finish: Callable[[], None], on_error: Callable[[str], None]) -> None:
        self._ui, self._on_finish, self._on_error = ui, on_finish, on_error
        self._runs: dict[str, TrainingRun] = {}
        self._name = ""
        self._drawn: object = None
        self._state = ""
        self._box = KeyedBox(ui.runBox, self.show)
        self._timer = timers.repeating(self.refresh, _POLL_MS)
        ui.runErrorLabel.styleSheet = ERROR_STYLE
        ui.stopButton.connect("clicked()", lambda: self._act(TrainingRun.stop))
        ui.resumeButton.connect("clicked()", lambda: self._act(TrainingRun.resume))
        ui.folderButton.connect("clicked()", self._on_folder)

    @property
    def is_running(self) -> bool:
        return self._state == "running"

    def run(self, name: str) -> TrainingRun:
        return self._runs.setdefault(name, TrainingRun(name))

    def follow(self, on: bool) -> None:
        if on:
            self._timer.start()
            self.refresh()
        else:
            self._timer.stop()

    def show(self, name: str) -> None:
        self._name = name
        self.refresh()

    def refresh(self) -> None:
        ui, names = self._ui, run_names()
        ui.runArea.visible = bool(names)
        if not names:
            return
        self._name = self._name if self._name in names else names[0]
        self._box.show({name: name for name in names}, self._name)
        run = self.run(self._name)
        status = run.status()
        running = status.state == "running"
        ui.stopButton.visible, ui.stopButton.enabled = running, not run.stopping
        ui.resumeButton.visible = status.state in ("stopped", "failed")
        ui.runProgress.visible = status.state != "finished"
        ui.runProgress.value = round(100 * status.fraction)
        ui.runLabel.text = _describe(run, status)
        set_message(ui.runErrorLabel, status.message if status.state == "failed" else "")
        ui.noticesLabel.text = "\n".join(status.notices)
        ui.noticesArea.visible = bool(status.notices)
        theme = text_colour(ui.lossPlot).name()
        if (drawn := (run.name, status.updated, status.state, ui.lossPlot.width, theme)) != self._drawn:
            self._drawn = drawn
            self._draw(run)
        before, self._state = self._state, status.state
        if status.state == "finished" and before != "finished":
            self._on_finish()

    def _draw(self, run: TrainingRun) -> None:
        ui, curves = self._ui, read_curves(run.folder)
        draw_plot(ui.lossPlot, "Loss", curves.get("loss", ()))
        draw_plot(
            ui.dicePlot, "Validation Dice", curves.get("validation_dice") or curves.get("tuning_dice", ()), 1
        )
        overlay = qt.QImage(str(run.folder / OVERLAY_FILE))  # QPixmap would serve an old one from its cache
        ui.overlayPicture.visible = not overlay.isNull()
        if not overlay.isNull():
            width = ui.dicePlot.x + ui.dicePlot.width - ui.lossPlot.x
            scaled = overlay.scaled(
                max(width, 200), _TALLEST_OVERLAY, qt.Qt.KeepAspectRatio, qt.Qt.SmoothTransformation
            )
            ui.overlayPicture.setPixmap(qt.QPixmap.fromImage(scaled))
            ui.overlayPicture.setFixedHeight(scaled.height())

    def _act(self, action: Callable[[TrainingRun], None]) -> None:
        try:
            action(self.run(self._name))
        except (InputError, OSError) as error:
            self._on_error(str(error))
        self.refresh()

    def _on_folder(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self.run(self._name).folder)))


def _describe(run: TrainingRun, status: Status) -> str:
    if status.state == "finished":
        return f"Finished. '{run.name}' is now offered in Segment and Compare. {_scores(run)}".strip()
    if status.state != "running":
        return f"Stopped after {_duration(status.seconds)}. Resume goes on from the last checkpoint."
    if run.stopping:
        return "Saving, then stopping."
    left = "" if status.seconds_left is None else f" About {_duration(status.seconds_left)} left."
    return f"{status.stage}.{left}\nTraining goes on if you close Slicer."


def _scores(run: TrainingRun) -> str:
    try:
        scores = open_model(run.model_folder).spec.card.scores
    except InputError as error:
        return str(error)
    return f"Mean Dice on held-out cases: {fmean(score.dice for score in scores):.3f}." if scores else ""


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return (
        f"{round(seconds)} s" if seconds < 90 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
    )
