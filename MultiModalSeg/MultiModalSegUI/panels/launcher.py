"""What a panel's main button does: install what is missing, run a job, and show how that goes."""

import logging
from collections.abc import Callable
from typing import Any

from MultiModalSegLib.messages import InputError

from ..runner import Planner, Runner
from ..runtime import packages
from ..runtime.worker import CANCELLED, Outcome
from .run_status import RunStatus
from .wording import Controls, error_text, worded


class Launcher:
    """`controls` are the panel's own words for the options that an error may name."""

    def __init__(self, ui: Any, runner: Runner, refresh: Callable[[], None], controls: Controls) -> None:
        self._runner, self._refresh, self._controls = runner, refresh, controls
        self.status = RunStatus(ui)
        self.busy = False
        ui.cancelButton.connect("clicked()", runner.cancel)

    def start(self, planner: Planner, on_result: Callable[[Any], None]) -> None:
        # The installers run the event loop, so a second click could otherwise start a second pip.
        self.busy = True
        try:
            if self._runner.worker.needs_packages():
                self.status.show_idle("Installing packages. This can take several minutes.")
                self._refresh()
                packages.ensure_packages()
            self._runner.start(planner, lambda end: self._on_end(end, on_result), self.status.show_progress)
            self.status.show_progress("Starting", 0)
        except (InputError, OSError) as error:
            self.busy = False
            self.status.show_error(error_text(error, self._controls))
        except Exception as error:
            self.busy = False
            logging.exception("MultiModalSeg could not start.")
            self.status.show_error(f"Could not start: {error!r}. The Python console has the details.")
        self._refresh()

    def _on_end(self, outcome: Outcome, on_result: Callable[[Any], None]) -> None:
        self.busy = False
        if outcome is CANCELLED:
            self.status.show_idle(worded(outcome.errors, self._controls))
        elif outcome.errors:
            self.status.show_error(worded(outcome.errors, self._controls))
        else:
            self.status.show_idle()
            on_result(outcome.value)
        self._refresh()
