"""Harder inputs, made from the real scans."""

from pathlib import Path

import numpy as np
from exam_changes import in_real_head, moved, padded, thick_sliced

from benchmarks.bench import SEQUENCES, file_of
from MultiModalSegLib.imaging.files import read_volume, write_volume
from MultiModalSegLib.imaging.volume import Grid, Volume


def long_ct(source: Path, slices: int, folder: Path) -> Path:
    """The CT at the end of a stack of its own first slice."""
    scan, target = read_volume(source), folder / "long_ct.nii"
    extra = slices - len(scan.voxels_zyx)
    voxels = np.pad(scan.voxels_zyx.astype(np.int16), ((extra, 0), (0, 0), (0, 0)), mode="edge")
    write_volume(Volume(voxels, Grid(voxels.shape, scan.grid.zyx_to_lps)), target)
    return target


def raw_exam(case: Path, host: Path, folder: Path) -> Path:
    """The case inside the host's head, with T2 and FLAIR each moved and cut into 3 mm slices."""

    def read(source: Path, name: str) -> Volume:
        return read_volume(file_of(source, name)).upright()

    rng, exam = np.random.default_rng(0), folder / "raw"
    scans = {name: padded(read(case, name), (16, 0, 0), (16, 0, 0)) for name in SEQUENCES}
    outline = np.any([scan.voxels_zyx > 0 for scan in scans.values()], axis=0)
    for name, scan in scans.items():
        own = name.removesuffix("ce")
        head = in_real_head(scan, outline, read(host, own), read(host, f"mask-{own}"))
        if name in ("t2", "flair"):
            head = thick_sliced(moved(head, rng), 3)
        whole_numbers = head.voxels_zyx.clip(0, np.iinfo(np.int16).max).astype(np.int16)
        write_volume(Volume(whole_numbers, head.grid), file_of(exam, name))
    return exam
