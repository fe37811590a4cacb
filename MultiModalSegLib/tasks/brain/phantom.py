"""A synthetic, skull-stripped head with a tumour. It shows that the software runs, not how well it does."""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume

TASK = builtin_task("brain")
_SHAPE_ZYX = (128, 168, 140)
_SEQUENCES = ("t1", "t1ce", "t2", "flair")
_INTENSITIES = {
    "outside": (0, 0, 0, 0),
    "fluid": (190, 200, 1150, 190),
    "grey": (430, 460, 620, 480),
    "white": (580, 590, 430, 400),
    "oedema": (440, 450, 900, 820),
    "enhancing": (400, 1100, 760, 680),
    "necrosis": (290, 300, 1080, 600),
}
_LABEL_OF = {"necrosis": 1, "oedema": 2, "enhancing": 3}


def synthetic_head() -> tuple[dict[str, Volume], Volume]:
    """The four sequences by input name, at 1 mm, and the tumour's labels."""
    rng = np.random.default_rng(0)
    tissues = _tissues(rng)
    grid = Grid.upright(_SHAPE_ZYX)
    scans = {}
    for name, intensities in zip(
        _SEQUENCES, np.array(list(_INTENSITIES.values()), np.float32).T, strict=True
    ):
        voxels = ndimage.gaussian_filter(intensities[tissues], 0.8)
        voxels += 14 * rng.standard_normal(_SHAPE_ZYX, np.float32)
        scans[name] = Volume((voxels.clip(1) * (tissues > 0)).astype(np.int16), grid)
    labels = np.array([_LABEL_OF.get(tissue, 0) for tissue in _INTENSITIES], np.uint8)[tissues]
    return scans, Volume(labels, grid)


def _tissues(rng: np.random.Generator) -> np.ndarray:
    """Each voxel's row of the intensity table."""
    z, y, x = (
        axis.astype(np.float32) for axis in np.ogrid[tuple(slice(-n // 2, n // 2) for n in _SHAPE_ZYX)]
    )

    def radius(centre: tuple[int, int, int], semi_axes: tuple[int, int, int]) -> np.ndarray:
        return np.sqrt(sum(((a - c) / s) ** 2 for a, c, s in zip((z, y, x), centre, semi_axes, strict=True)))

    def waves(sigma_mm: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal(_SHAPE_ZYX, np.float32), sigma_mm, mode="wrap")
        return field / field.std()

    brain, folds, lumps = radius((0, 0, 0), (58, 78, 64)), np.abs(waves(4)), waves(5)
    tumour = radius((10, -18, 30), (24, 29, 23)) + 0.07 * lumps
    ventricles = np.minimum(radius((4, 4, -9), (9, 28, 6)), radius((4, 6, 8), (8, 25, 5)))
    layers = {
        "grey": brain < 1,
        "white": (brain < 0.68) | ((brain < 0.94) & (folds > 0.55)),
        "fluid": (brain > 0.76) & (folds < 0.1) | (ventricles < 1) | (np.abs(x) < 1) & (brain > 0.5),
        "oedema": tumour < 1,
        "enhancing": tumour < 0.66,
        "necrosis": tumour < 0.42,
    }
    tissues = np.zeros(_SHAPE_ZYX, np.uint8)
    for name, where in layers.items():
        tissues[where & (brain < 1)] = list(_INTENSITIES).index(name)
    return tissues
