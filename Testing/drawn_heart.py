"""A drawn heart with the sizes and places of an adult's, and scans painted from it."""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume

TASK = builtin_task("heart")
VALUES = {structure.name: structure.value for structure in TASK.structures}
# Each part is a rod with round ends: two points in LPS mm, and a radius. Later parts cover earlier ones.
_PARTS = [
    ("RV", (-8, -28, -16), (22, -42, -22), 27),
    ("RV", (0, -32, -5), (8, -28, 22), 15),
    ("RA", (-38, -2, -12), (-36, -4, 6), 22),
    ("MYO", (20, 2, -4), (44, -18, -24), 31),
    ("LA", (-10, 30, 20), (14, 28, 18), 21),
    ("LV", (16, 6, 0), (42, -16, -22), 22),
    ("PA", (8, -28, 34), (18, 2, 56), 13),
    ("PA", (18, 6, 56), (-18, 22, 52), 10),
    ("AA", (0, -2, 16), (-16, -12, 62), 15),
]
HOUNSFIELD = {"MYO": 100, "LA": 400, "LV": 400, "RA": 220, "RV": 220, "AA": 400, "PA": 260}


def heart_labels(spacing_mm=3.0):
    shape = (round(192 / spacing_mm),) * 3
    grid = Grid.upright(shape, (spacing_mm,) * 3)
    points = grid.to_lps_mm(np.moveaxis(np.indices(shape), 0, -1)) - (86, 100, 84)
    labels = np.zeros(shape, np.uint8)
    for name, start, stop, radius in _PARTS:
        along = np.subtract(stop, start)
        share = ((points - start) @ along / (along @ along)).clip(0, 1)
        labels[np.linalg.norm(points - start - share[..., None] * along, axis=-1) < radius] = VALUES[name]
    return Volume(labels, grid)


def heart_ct(labels, hounsfield=HOUNSFIELD):
    """The heart in layers of fat, muscle and lung, before a spine."""
    away_mm = ndimage.distance_transform_edt(labels.voxels_zyx == 0, labels.grid.spacing_zyx_mm)
    voxels = np.select(
        [away_mm < 8, away_mm < 18, away_mm < 27, away_mm < 38, away_mm < 47], [-90, 45, -850, 45, -90], 45
    ).astype(np.float32)
    side = len(voxels) // 8
    voxels[:, -side:, 3 * side : 4 * side] = 700
    for name, value in hounsfield.items():
        voxels[labels.voxels_zyx == VALUES[name]] = value
    voxels += np.random.default_rng(0).normal(0, 20, voxels.shape)
    return Volume(voxels.astype(np.int16), labels.grid)


def heart_mr(labels):
    """Bright blood, dark lungs, and the noise of a magnitude image."""
    tissue = np.interp(
        heart_ct(labels).voxels_zyx, (-800, -90, 45, 220, 400, 700), (0, 300, 200, 700, 800, 100)
    )
    noise = np.random.default_rng(1).normal(0, 20, (2, *tissue.shape))
    return Volume(np.hypot(tissue + noise[0], noise[1]).astype(np.int16), labels.grid)
