"""A drawn heart that beats, in short-axis slices, with volumes that are known exactly."""

import numpy as np
from drawn_heart import VALUES
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume

EDV_ML = 2 / 3 * np.pi * 28**2 * 84 / 1000  # of half an ellipsoid
WALL_ML = 2 / 3 * np.pi * 36**2 * 92 / 1000 - EDV_ML


def beating_labels(phases=10, ef_percent=55, spacing_zyx_mm=(8, 2, 2), first=0):
    """From the atria to past the apex. End-diastole is phase `first`, and end-systole half a beat on."""
    shape = tuple(round(mm / step) for mm, step in zip((112, 144, 160), spacing_zyx_mm, strict=True))
    matrix = Grid.upright(shape, spacing_zyx_mm).zyx_to_lps.copy()
    turn = Rotation.align_vectors([(0.63, -0.66, -0.41), (0.72, 0.69, 0)], [(0, 0, 1), (1, 0, 0)])[0]
    matrix[:3, :3] = turn.as_matrix() @ matrix[:3, :3]
    z, y, x = ((np.indices(shape).T + 0.5) * spacing_zyx_mm - (0, 72, 96)).T

    def cup(radius, length, base, left=0):
        return (z >= base) & (((x - left) ** 2 + y**2) / radius**2 + ((z - base) / length) ** 2 < 1)

    volumes = []
    for phase in range(phases):
        squeeze = np.sin(np.pi * (phase - first) / phases) ** 2
        ml, base = EDV_ML * (1 - squeeze * ef_percent / 100), 8 + 8 * (squeeze > 0.5)
        length = 92 - base
        radius, outer = (np.sqrt(1500 * v / np.pi / n) for v, n in ((ml, length), (ml + WALL_ML, length + 8)))
        labels = np.zeros(shape, np.uint8)
        labels[cup(radius + 10, length - 8, base, left=-28)] = VALUES["RV"]
        labels[cup(outer, length + 8, base)] = VALUES["MYO"]
        labels[cup(radius, length, base)] = VALUES["LV"]
        volumes.append(Volume(labels, Grid(shape, matrix)))
    return volumes


def cine_of(labels):
    """Bright blood and dark muscle in grey tissue."""
    shades = np.zeros(8)
    shades[[0, VALUES["MYO"], VALUES["LV"], VALUES["RV"]]] = 260, 130, 800, 750
    noise = np.random.default_rng(0).normal(0, 15, labels.voxels_zyx.shape)
    return Volume((shades[labels.voxels_zyx] + noise).astype(np.int16), labels.grid)
