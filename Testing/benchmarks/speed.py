"""Whole processes, files to files, taken in turn on an idle machine.

python Testing/benchmarks/speed.py BRATS_CASE_FOLDER HEART_CT
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from MultiModalSegLib.imaging.files import read_volume, write_volume
from MultiModalSegLib.imaging.volume import Grid, Volume

ROUNDS = 3
OURS = [sys.executable, "-m", "MultiModalSegLib"]
PEER = "The same through MONAI's steps"


def measured(command):
    """Seconds, and peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def write_long_ct(source, slices, target):
    """The CT at the end of a stack of its own first slice."""
    scan = read_volume(Path(source))
    extra = int(slices) - len(scan.voxels_zyx)
    voxels = np.pad(scan.voxels_zyx.astype(np.int16), ((extra, 0), (0, 0), (0, 0)), mode="edge")
    write_volume(Volume(voxels, Grid(voxels.shape, scan.grid.zyx_to_lps)), Path(target))


def main(case, ct):
    with tempfile.TemporaryDirectory() as scratch:
        sequences = [next(Path(case).glob(f"*_{name}.nii.gz")) for name in ("t1ce", "t1", "t2", "flair")]
        output = ["-o", Path(scratch, "out.nii.gz")]
        commands = {
            "One BraTS case": [*OURS, "segment", case, *output],
            PEER: [sys.executable, Path(__file__).with_name("monai_steps.py"), *sequences, scratch],
            "The heart CT": [*OURS, "segment", "--ct", ct, *output],
        }
        for slices in (1000, 2000):  # in a process of its own, since a child starts with its parent's peak
            long = Path(scratch, f"ct{slices}.nii")
            measured([sys.executable, __file__, ct, slices, long])
            commands[f"The same in {slices} slices"] = [*OURS, "segment", "--ct", long, *output]
        figures = defaultdict(list)
        for _ in range(ROUNDS):
            for title, command in commands.items():
                figures[title].append(measured(command))
    for title, runs in figures.items():
        seconds, peaks = zip(*runs, strict=True)
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"{title:32} {statistics.median(seconds):5.1f} s ({spread}), {max(peaks):.1f} GB")
    ratios = [peer[0] / ours[0] for ours, peer in zip(figures["One BraTS case"], figures[PEER], strict=True)]
    print(f"MONAI's time over ours: {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    {3: main, 4: write_long_ct}.get(len(sys.argv), lambda *_: sys.exit(__doc__))(*sys.argv[1:])
