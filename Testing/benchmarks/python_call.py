"""The Python call, in a process that has imported nothing of the library yet."""

import time
from pathlib import Path

from benchmarks.results import Sample


def twice(case: Path, output: Path, device: str) -> list[Sample]:
    samples = []
    for name in ("first", "second"):
        started = time.perf_counter()
        from MultiModalSegLib import segment

        segment(case, output / f"{name}.nii.gz", device=device)
        samples.append(Sample(time.perf_counter() - started))
    return samples
