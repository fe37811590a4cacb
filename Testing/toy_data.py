"""Small labelled data sets that a narrow network learns in seconds."""

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume

SIDE = 32
QUICK = {
    "width": 16,
    "network.arguments.growth": [1, 1],
    "network.arguments.depths": [1, 1],
    "patch": 16,
    "batch": 2,
    "steps": 6,
    "learning_rate": 0.01,
}


def distance_from(centre):
    return np.linalg.norm(np.moveaxis(np.indices((SIDE,) * 3), 0, -1) - centre, axis=-1)


def write_case(folder, volumes, spacing_mm=1):
    for name, voxels in volumes.items():
        volume = Volume(voxels.astype(np.int16), Grid.upright(voxels.shape, (spacing_mm,) * 3))
        write_volume(volume, folder / f"{folder.name}_{name}.nii.gz")


def write_brains(folder, names):
    """A ball with a layered tumour, labelled 1, 2 and 4 as in BraTS 2021."""
    for seed, name in enumerate(names):
        rng = np.random.default_rng(seed)
        layer = np.digitize(distance_from(rng.uniform(13, 19, 3)), (3, 5.5, 8))
        brain = distance_from(15.5) < 15
        contrasts = {
            "t1": (300, 400, 450, 600),
            "t1ce": (300, 1100, 450, 600),
            "t2": (1100, 700, 900, 400),
            "flair": (600, 700, 900, 400),
        }
        scans = {
            k: (np.array(v)[layer] + rng.normal(0, 20, layer.shape)) * brain for k, v in contrasts.items()
        }
        write_case(folder / name, {**scans, "seg": np.array([1, 4, 2, 0])[layer]})
    return folder


def write_hearts(folder, names, values):
    """Seven slabs of rising brightness in a ball, labelled with `values` (MYO, LA, LV, RA, RV, AA, PA)."""
    for seed, name in enumerate(names):
        rng = np.random.default_rng(seed)
        slabs = (np.indices((SIDE,) * 3)[0] // 4).clip(1, 7) * (distance_from(15.5) < 15)
        image = slabs * 100 + rng.uniform(0, 20, slabs.shape)
        write_case(folder / name, {"image": image, "label": np.array([0, *values])[slabs]}, spacing_mm=1.5)
    return folder


def organs(seed, values=(7, 300)):
    """Two scans and their labels: two balls, each of which shows in only one of the scans."""
    rng = np.random.default_rng(seed)
    balls = [distance_from(rng.uniform(-2, 2, 3) + centre) < 6 for centre in ((16, 16, 8), (16, 16, 24))]
    scans = [(200 + 400 * ball + rng.normal(0, 30, ball.shape)).astype(np.int16) for ball in balls]
    labels = np.select(balls, values).astype(np.int16)
    return [Volume(voxels, Grid.upright(voxels.shape)) for voxels in (*scans, labels)]


def write_organs(folder, count):
    """A task that is none of ours: inputs pet and adc, labels 7 and 300."""
    for seed in range(count):
        for name, volume in zip(("pet", "adc", "seg"), organs(seed), strict=True):
            write_volume(volume, folder / f"case{seed}_{name}.nii.gz")
    return folder
