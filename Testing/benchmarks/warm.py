"""One case from files to files, after another has paid for imports, loading and the device's start."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.clock import mean_seconds
from benchmarks.monai_steps import steps_for
from benchmarks.results import Sample
from MultiModalSegLib import segment


def ours(other: Path, case: Path, output: Path, device: str) -> Sample:
    return _after(other, case, lambda folder: segment(folder, output, device=device), device)


def peer(other: Path, case: Path, output: Path, device: str, window_xyz: tuple[int, ...]) -> Sample:
    return _after(other, case, steps_for(output, device, window_xyz), device)


def _after(other: Path, case: Path, work: Callable[[Path], object], device: str) -> Sample:
    work(other)
    return Sample(mean_seconds(lambda: work(case), device))
