"""One job from scene to scene: export its nodes, send a request to the worker, load what that wrote."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib.cli.requests import Request
from MultiModalSegLib.messages import InputError

from . import timers
from .runtime.scratch import make_scratch_folder, remove_scratch_folder
from .runtime.worker import CANCELLED, Job, Outcome, Worker
from .scene import export
from .scene.label_export import LabelExport

_EXPORT_SHARE = 0.05


@dataclass(frozen=True)
class Plan:
    request: Request
    load: Callable[[Outcome], Any]  # brings the worker's result into the scene
    scans: Sequence[export.Export] = ()
    labels: Sequence[LabelExport] = ()

    def write(self) -> Generator[float, None, None]:
        for labels in self.labels:
            for _ in labels.write():
                yield 0.0
        yield from export.write_exports(self.scans)


Planner = Callable[[Path], Plan]  # given a folder that lasts as long as the job


@dataclass(frozen=True)
class _Run:
    plan: Plan
    folder: Path
    writing: Generator[float, None, None]
    on_end: Callable[[Outcome], None]
    on_progress: Callable[[str, float], None]


class Runner:
    """A run ends with one call of `on_end`, whose outcome's value is what the plan loaded."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._run: _Run | None = None
        self._close_observer = 0
        self._export_timer = timers.repeating(self._export_step)
        slicer.app.connect("aboutToQuit()", self.cancel)

    @property
    def busy(self) -> bool:
        return self._run is not None

    def start(
        self,
        planner: Planner,
        on_end: Callable[[Outcome], None],
        on_progress: Callable[[str, float], None] = lambda stage, fraction: None,
    ) -> None:
        if self.busy or self.worker.busy:
            raise InputError("MultiModalSeg is still working. Wait for it to finish, or cancel it.")
        folder = make_scratch_folder()
        try:
            plan = planner(folder)
        except BaseException:
            remove_scratch_folder(folder)
            raise
        self._run = _Run(plan, folder, plan.write(), on_end, on_progress)
        scene = slicer.mrmlScene
        self._close_observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        self.worker.warm_up()
        self._export_timer.start()

    def wait(self) -> None:
        while self.busy:
            slicer.app.processEvents()
            if not self._export_timer.active:
                time.sleep(0.02)

    def cancel(self) -> None:
        if self.busy:
            self.worker.stop()
            self._end(CANCELLED)

    def _export_step(self) -> None:
        run = self._run
        if run is None:
            return
        try:
            fraction = next(run.writing, None)
            if fraction is None:
                self._export_timer.stop()
                self._submit(run)
            else:
                run.on_progress("Preparing the scans", fraction * _EXPORT_SHARE)
        except Exception as error:
            self._end(_failure(error))

    def _submit(self, run: _Run) -> None:
        def on_progress(stage: str, fraction: float) -> None:
            run.on_progress(stage, _EXPORT_SHARE + (1 - _EXPORT_SHARE) * fraction)

        self.worker.submit(Job(run.plan.request, lambda outcome: self._finish(run, outcome), on_progress))

    def _finish(self, run: _Run, outcome: Outcome) -> None:
        try:
            if not outcome.errors:
                outcome = Outcome(run.plan.load(outcome))
        except Exception as error:
            outcome = _failure(error)
        self._end(outcome)

    def _end(self, outcome: Outcome) -> None:
        run, self._run = self._run, None
        if run:
            self._export_timer.stop()
            slicer.mrmlScene.RemoveObserver(self._close_observer)
            try:
                run.writing.close()
            finally:
                remove_scratch_folder(run.folder)
                run.on_end(outcome)


def _failure(error: Exception) -> Outcome:
    if isinstance(error, InputError):
        return Outcome(errors=error.notes)
    logging.error("MultiModalSeg failed.", exc_info=error)
    if isinstance(error, OSError):
        remedy = "Check the free space in Slicer's temporary folder."
        return Outcome.of_fault(f"The scans could not be passed to or from the worker ({error}).", remedy)
    return Outcome.of_fault(f"MultiModalSeg failed: {error!r}.", "The Python console has the details.")
