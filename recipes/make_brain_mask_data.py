"""Build the data set of the bundled brain-mask model.

    python recipes/make_brain_mask_data.py HEADS BRAINS PATIENTS OUT

HEADS holds whole heads with a mask for each sequence, and BRAINS skull-stripped BraTS cases. Each head's scan
becomes a case. None of those heads has a tumour or a contrast T1, so three sequences of each tumour brain are
placed inside real heads, and the fourth inside a painted skull. Validation heads are kept as they are;
nothing is pasted from or into a validation case.

PATIENTS holds real heads with a tumour label, but no mask. Their masks are model-labelled: what the installed
brain-mask model finds in most of the sequences, and the tumour.
"""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import linalg, ndimage

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.spatial.resampling import coarsened, resampled
from MultiModalSegLib.tasks.brain.extraction import found_by_model

SPACING_MM = 2.0
LISTS = ("brain-validation.txt", "brain-lgg-validation.txt")
VALIDATION = {name for file in LISTS for name in Path(__file__).with_name(file).read_text().split()}


def coarse(path: Path) -> Volume:
    return coarsened(read_volume(path).upright(), SPACING_MM)


def moments(mask: np.ndarray, scan: Volume) -> tuple[np.ndarray, np.ndarray]:
    points = scan.grid.to_lps_mm(np.argwhere(mask))
    return points.mean(axis=0), linalg.sqrtm(np.cov(points.T))


def placed_in_head(brain: Volume, head: Volume, mask: np.ndarray) -> np.ndarray:
    """The head with the brain stretched over its own, a little large so that tumours reach the surface."""
    brain_centre, brain_spread = moments(brain.voxels_zyx > 0, brain)
    head_centre, head_spread = moments(mask, head)
    matrix = brain_spread @ np.linalg.inv(head_spread) / 1.02
    fit = sitk.AffineTransform(matrix.ravel().tolist(), (brain_centre - matrix @ head_centre).tolist())
    moved = resampled(brain, head.grid, fit).voxels_zyx
    inside = mask & ndimage.binary_erosion(moved > 0)
    gain = np.median(head.voxels_zyx[inside]) / np.median(moved[inside])
    return np.where(inside, moved * gain, head.voxels_zyx)


def in_painted_skull(brain: Volume, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Fluid, bone, marrow, bone, fat and skin of random thickness and brightness; and the brain's mask."""
    voxels = np.pad(brain.voxels_zyx, ((6, 8), (0, 0), (0, 0)))
    typical = np.median(voxels[voxels > 0])
    mask = ndimage.binary_fill_holes(voxels > 0.2 * typical)
    vault = mask | (ndimage.gaussian_filter(mask.astype(float), rng.uniform(0.5, 4)) > 0.45)
    bumps = ndimage.gaussian_filter(rng.standard_normal(mask.shape), 5)
    outside_mm = ndimage.distance_transform_edt(~vault, SPACING_MM) * np.exp(0.15 * bumps / bumps.std())
    edges_mm = np.cumsum(rng.uniform((0, 1, 0, 1, 2, 1), (3, 4, 4, 3, 7, 4)))
    levels = rng.uniform((0.1, 0.02, 0.1, 0.02, 0.6, 0.4, 0), (1.6, 0.3, 1.3, 0.3, 2.5, 1.6, 0)) * typical
    shell = ndimage.gaussian_filter(levels[np.digitize(outside_mm, edges_mm)], rng.uniform(0.2, 0.6))
    shell = np.abs(shell + rng.normal(0, rng.uniform(0, 0.06) * typical, mask.shape))
    return np.where(mask, voxels, shell), mask


def model_labelled(heads: list[Volume], tumour: np.ndarray) -> np.ndarray:
    shares = [found_by_model(head, CPU).share for head in heads]
    share = np.maximum(np.median(shares, axis=0), ndimage.binary_closing(tumour, iterations=2))
    return ndimage.binary_fill_holes((ndimage.gaussian_filter(share, 0.7) > 0.5) | tumour)


def main(heads_folder: Path, brains_folder: Path, patients_folder: Path, out: Path) -> None:
    task, rng = builtin_tasks()["brain"], np.random.default_rng(0)

    def save(name: str, voxels: np.ndarray, mask: np.ndarray, like: Volume) -> None:
        grid = Grid(voxels.shape, like.grid.zyx_to_lps)
        write_volume(Volume(voxels.astype(np.float32), grid), out / name / f"{name}_image.nii")
        write_volume(Volume(mask.astype(np.uint8), grid), out / name / f"{name}_label.nii")

    hosts: dict[str, list[tuple[Volume, np.ndarray]]] = {"t1": [], "t2": [], "flair": []}
    for case in find_cases(heads_folder, task):
        for sequence, path in case.scans.items():
            head, mask = coarse(path), coarse(case.masks[sequence]).voxels_zyx > 0.5
            save(f"{case.name}_{sequence}", head.voxels_zyx, mask, head)
            if case.name not in VALIDATION:
                hosts[sequence].append((head, mask))
    for case in find_cases(brains_folder, task):
        if case.name in VALIDATION:
            continue
        *sequences, painted = rng.permutation(list(case.scans))
        for sequence in sequences:
            alike = hosts[sequence.removesuffix("ce")]
            head, mask = alike[rng.integers(len(alike))]
            save(
                f"{case.name}_{sequence}",
                placed_in_head(coarse(case.scans[sequence]), head, mask),
                mask,
                head,
            )
        brain = coarse(case.scans[painted])
        save(f"{case.name}_{painted}", *in_painted_skull(brain, rng), brain)
    for case in find_cases(patients_folder, task):
        if case.name in VALIDATION or not case.labels:
            continue
        heads = {sequence: coarse(path) for sequence, path in case.scans.items()}
        mask = model_labelled(list(heads.values()), coarse(case.labels).voxels_zyx > 0.5)
        for sequence, head in heads.items():
            save(f"{case.name}_{sequence}", head.voxels_zyx, mask, head)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
