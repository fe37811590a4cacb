"""The progress bar, Cancel button and message labels of a panel that runs jobs."""

from typing import Any

from .styling import ERROR_STYLE


class RunStatus:
    def __init__(self, ui: Any) -> None:
        self._ui = ui
        ui.errorLabel.styleSheet = ERROR_STYLE
        self.show_idle()

    def show_progress(self, stage: str, fraction: float) -> None:
        self._show(running=True, status=stage)
        self._ui.progressBar.value = round(100 * fraction)

    def show_idle(self, status: str = "") -> None:
        self._show(status=status)

    def show_error(self, message: str) -> None:
        self._show(error=message)

    def _show(self, running: bool = False, status: str = "", error: str = "") -> None:
        self._ui.progressBar.visible = running
        self._ui.cancelButton.visible = running
        set_message(self._ui.statusLabel, status)
        set_message(self._ui.errorLabel, error)


def set_message(label: Any, text: str) -> None:
    label.text = text
    label.visible = bool(text)
