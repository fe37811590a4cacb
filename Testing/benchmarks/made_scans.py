"""Harder inputs, made from the real scans."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from exam_changes import in_real_head, moved, padded, thick_sliced

from benchmarks.bench import SEQUENCES, file_of
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import read_volume, write_volume


def long_ct(source: Path, slices: int, folder: Path) -> Path:
    """The CT at the end of a stack of its own first slice."""
    scan, target = read_volume(source), folder / "long_ct.nii"
    extra = slices - len(scan.voxels_zyx)
    voxels = np.pad(scan.voxels_zyx.astype(np.int16), ((extra, 0), (0, 0), (0, 0)), mode="edge")
    write_volume(Volume(voxels, Grid(voxels.shape, scan.grid.zyx_to_lps)), target)
    return target


def read_upright(case: Path, name: str) -> Volume:
    return read_volume(file_of(case, name)).upright()


def with_room(scan: Volume) -> Volume:
    """Above and below, for a skull or a movement."""
    return padded(scan, (16, 0, 0), (16, 0, 0))


def in_head_of(host: Path, scans: Mapping[str, Volume]) -> dict[str, Volume]:
    outline = np.any([scan.voxels_zyx > 0 for scan in scans.values()], axis=0)
    heads = {}
    for name, scan in scans.items():
        own = name.removesuffix("ce")
        heads[name] = in_real_head(scan, outline, read_upright(host, own), read_upright(host, f"mask-{own}"))
    return heads


def raw_exam(case: Path, host: Path, folder: Path) -> Path:
    """The case inside the host's head, with T2 and FLAIR each moved and cut into 3 mm slices."""
    rng, exam = np.random.default_rng(0), folder / "raw"
    scans = {name: with_room(read_upright(case, name)) for name in SEQUENCES}
    for name, head in in_head_of(host, scans).items():
        if name in ("t2", "flair"):
            head = thick_sliced(moved(head, rng), 3)
        whole_numbers = head.voxels_zyx.clip(0, np.iinfo(np.int16).max).astype(np.int16)
        write_volume(Volume(whole_numbers, head.grid), file_of(exam, name))
    return exam
