"""Waits in the panel, on the Slicer stand-in. It starts once in a process, so each function needs its own.

A click is timed until the overlay and its surfaces are in the scene. The stand-in draws no views meanwhile.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer
from slicer_standin import application

from benchmarks.processes import ROOT
from benchmarks.results import Sample


def module_load() -> tuple[Sample, Sample]:
    """Loading, which every start of Slicer pays for, and opening the panel."""
    with tempfile.TemporaryDirectory() as folder:
        session = application.start(Path(folder))
        started = time.perf_counter()
        module, _ = application.load_module(ROOT / "MultiModalSeg" / "MultiModalSeg.py")
        session.application.startupCompleted.emit()
        loaded = time.perf_counter()
        widget = application.open_widget(module)
        session.process_events()
        opened = time.perf_counter()
        widget.cleanup()
    return Sample(loaded - started), Sample(opened - loaded)


def cold_click(task: str, files: Sequence[Path]) -> Sample:
    """As after a cancelled job, or once an idle worker has left."""
    with _opened_module() as panel:
        _choose(panel, task, files)
        panel.module_widget.logic.worker.stop()
        return _click(panel)


def clicks(task: str, files: Sequence[Path], pause_seconds: float, second_model: str | None) -> list[Sample]:
    """The first after the time that a user takes to choose, the second, and one with another model."""
    with _opened_module() as panel:
        ready = time.monotonic() + pause_seconds
        _choose(panel, task, files)
        panel.session.wait_until(lambda: time.monotonic() > ready)
        samples = [_click(panel)]
        _change_scans()
        samples.append(_click(panel))
        if second_model:
            (first_model,) = panel.ticked()
            panel.tick(second_model)
            panel.tick(first_model, False)
            assert panel.ticked() == [second_model], panel.ticked()
            samples.append(_click(panel))
        return samples


def _change_scans() -> None:
    """One voxel of each, so that the worker can reuse nothing of the last exam."""
    for node in slicer.mrmlScene.GetNodesByClass("vtkMRMLScalarVolumeNode"):
        image = node.GetImageData()
        middle = *(side // 2 for side in image.GetDimensions()), 0
        image.SetScalarComponentFromDouble(*middle, image.GetScalarComponentAsDouble(*middle) + 1)
        image.Modified()


def _opened_module() -> Any:
    from slicer_module.driver import opened_module  # imports part of what `module_load` times

    return opened_module()


def _choose(panel: Any, task: str, files: Sequence[Path]) -> None:
    from MultiModalSegLib.data.declaration import builtin_tasks

    for file in files:
        slicer.modules.volumes.logic().AddArchetypeVolume(str(file), file.name.split(".")[0])
    panel.select("taskBox", builtin_tasks()[task].title)
    panel.select("deviceBox", "CPU")
    assert len(panel.inputs()) == len(files), f"The panel took only {list(panel.inputs())}."


def _click(panel: Any) -> Sample:
    started = time.perf_counter()
    segmentation = panel.segment()
    overlaid = time.perf_counter()
    if not panel["show3DButton"].isChecked():
        panel.click("show3DButton")
    ended = time.perf_counter()
    assert segmentation.GetSegmentation().ContainsRepresentation("Closed surface"), "No surfaces were made."
    return Sample(ended - started, note=f"{ended - overlaid:.2f} s of it for the surfaces")
