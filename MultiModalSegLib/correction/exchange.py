"""The labels around a click, as a file that a panel and the worker pass to and fro."""

from pathlib import Path

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume


def save_surroundings(path: Path, labels: Volume, painted: np.ndarray) -> None:
    np.savez(path, labels=labels.voxels_zyx, zyx_to_lps=labels.grid.zyx_to_lps, painted=np.packbits(painted))


def load_surroundings(path: Path) -> tuple[Volume, np.ndarray]:
    """The labels, and which of them the user painted."""
    with np.load(path) as stored:
        voxels = stored["labels"]
        painted = np.unpackbits(stored["painted"], count=voxels.size).view(bool).reshape(voxels.shape)
        return Volume(voxels, Grid(voxels.shape, stored["zyx_to_lps"])), painted
