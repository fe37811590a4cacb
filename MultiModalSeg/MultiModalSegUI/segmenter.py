"""One segmentation from scene to scene: export the scans, run the worker's `segment`, load the result."""

import logging
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import qt
import slicer

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.naming import parse_name
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.models.folder import Model

from .runtime.scratch import make_scratch_folder, remove_scratch_folder
from .runtime.worker import CANCELLED, Job, Outcome, Worker
from .scene import export, results, studies

_EXPORT_SHARE = 0.05
_RESULT_FILE = "result.seg.nrrd"


@dataclass(frozen=True)
class Request:
    inputs: Mapping[str, Any]  # volume nodes by input name
    models: Sequence[Model]
    device: str = "auto"

    @property
    def task(self) -> Task:
        return self.models[0].spec.task


@dataclass(frozen=True)
class _Run:
    request: Request
    folder: Path
    exports: list[export.Export]
    writing: Generator[float, None, None]
    on_end: Callable[[Outcome], None]
    on_progress: Callable[[str, float], None]


class Segmenter:
    """A run ends with one call of `on_end`, whose outcome holds the segmentation node as its value."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._run: _Run | None = None
        self._close_observer = 0
        self._export_timer = qt.QTimer()
        self._export_timer.connect("timeout()", self._export_step)
        slicer.app.connect("aboutToQuit()", self.cancel)

    @property
    def busy(self) -> bool:
        return self._run is not None

    def start(
        self,
        request: Request,
        on_end: Callable[[Outcome], None],
        on_progress: Callable[[str, float], None] = lambda stage, fraction: None,
    ) -> None:
        if self.busy or self._worker.busy:
            raise InputError("MultiModalSeg is still working. Wait for it to finish, or cancel it.")
        inputs = _checked_inputs(request)
        folder = make_scratch_folder()
        try:
            exports = export.plan_exports(inputs, folder)
        except BaseException:
            remove_scratch_folder(folder)
            raise
        self._run = _Run(request, folder, exports, export.write_exports(exports), on_end, on_progress)
        scene = slicer.mrmlScene
        self._close_observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        self._worker.warm_up()
        self._export_timer.start()

    def wait(self) -> None:
        while self.busy:
            slicer.app.processEvents()
            if not self._export_timer.active:
                time.sleep(0.02)

    def cancel(self) -> None:
        if self.busy:
            self._worker.stop()
            self._end(Outcome(CANCELLED, "Cancelled.", failed=True))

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
        arguments = ["segment", "--device", run.request.device, "-o", str(run.folder / _RESULT_FILE)]
        arguments += [f"--input={item.input_name}={item.path}" for item in run.exports]
        arguments += [f"--model={model.folder.resolve()}" for model in run.request.models]

        def on_progress(stage: str, fraction: float) -> None:
            run.on_progress(stage, _EXPORT_SHARE + (1 - _EXPORT_SHARE) * fraction)

        self._worker.submit(Job(arguments, lambda outcome: self._finish(run, outcome), on_progress))

    def _finish(self, run: _Run, outcome: Outcome) -> None:
        try:
            if outcome.exit_code == 0:
                outcome = Outcome(0, "", _load(run, outcome))
            else:
                outcome = Outcome(
                    outcome.exit_code, export.name_volumes(outcome.text, run.exports), failed=True
                )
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


def _checked_inputs(request: Request) -> dict[str, Any]:
    """In the task's order, which decides whose grid the result lies on."""
    task = request.task
    given = {name: volume for name, volume in request.inputs.items() if volume is not None}
    if not given or not set(given) <= set(task.input_names):
        raise InputError(f"Give one or more of the {task.name} task's inputs: {', '.join(task.input_names)}.")
    studies.require_one_patient(given.values())
    return {name: given[name] for name in task.input_names if name in given}


def _load(run: _Run, outcome: Outcome) -> Any:
    (report,) = outcome.value["cases"]
    source = next(item for item in run.exports if item.input_name == report["grid_input"])
    volume = source.volume if slicer.mrmlScene.IsNodePresent(source.volume) else None
    notes = [*outcome.notices, *report["notes"], *export.caveats(run.exports)]
    report = {**report, "notes": [export.name_volumes(note, run.exports) for note in notes]}
    task, scan_name = run.request.task, source.volume.GetName()
    # A DICOM series is named "5: T1 post", which holds no case name to extract.
    case = parse_name(scan_name, task).case if task.paired and ":" not in scan_name else scan_name
    segmentation = results.add_result(run.folder / _RESULT_FILE, f"{case} {task.title}".strip(), report)
    if volume is not None:
        on_own_grid = source.resampling is None and not source.is_stale
        if on_own_grid:
            results.follow_volume(segmentation, source)
        results.attach(segmentation, volume, edit_on_its_grid=on_own_grid)
    results.show_result(segmentation, volume, report["centre_lps_mm"])
    return segmentation


def _failure(error: Exception) -> Outcome:
    if isinstance(error, InputError):
        return Outcome(2, str(error), failed=True)
    logging.error("MultiModalSeg failed.", exc_info=error)
    if isinstance(error, OSError):
        remedy = "Check the free space in Slicer's temporary folder."
        return Outcome(
            1, f"The scans could not be passed to or from the worker ({error}). {remedy}", failed=True
        )
    return Outcome(1, f"MultiModalSeg failed: {error!r}. The Python console has the details.", failed=True)
