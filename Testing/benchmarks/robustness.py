"""Dice of the bundled models on the validation cases, as they are and as a clinic would have them.

PYTHONPATH=Testing python -m benchmarks.robustness brain|low-grade|heads|heart UNPACKED_SETS ORIGINALS
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from exam_changes import in_longer_field, moved, saved, thick_sliced

from benchmarks.bench import SEQUENCES, file_of
from benchmarks.made_scans import in_head_of, read_upright, with_room
from MultiModalSegLib import InputError, segment
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.spatial.itk import grid_of
from MultiModalSegLib.spatial.resampling import resampled

RECIPES = Path(__file__).parents[2] / "recipes"
REGIONS = {"WT": ((1, 2, 3), (1, 2, 4)), "TC": ((1, 3), (1, 4)), "ET": ((3,), (4,))}
MM_WHS = (205, 420, 500, 550, 600, 820, 850)

Figures = Iterator[tuple[str, float]]


def validation(model: str, folder: Path) -> list[Path]:
    names = (RECIPES / f"{model}-validation.txt").read_text().split()
    return [folder / name for name in names if (folder / name).is_dir()]


def run(scans: Mapping[str, Volume], **options: Any) -> Volume:
    with tempfile.TemporaryDirectory() as folder:
        return segment(saved(scans, Path(folder)), **options).cases[0].labels


def on_grid(labels: Volume, values: int | tuple[int, ...], grid: Grid) -> np.ndarray:
    return resampled(Volume(np.isin(labels.voxels_zyx, values), labels.grid), grid).voxels_zyx > 0.5


def refused(scans: Mapping[str, Volume]) -> bool:
    try:
        run(scans)
    except InputError as error:
        return "looks like" in str(error)
    return False


def brain(data: Path, originals: Path) -> Figures:
    host = data / "heads" / "ljub12_s1"
    for seed, case in enumerate(validation("brain", data / "brain")):
        rng = np.random.default_rng(seed)
        scans, truth = {name: read_upright(case, name) for name in SEQUENCES}, read_upright(case, "seg")
        roomy = {name: with_room(scan) for name, scan in scans.items()}
        in_skull = in_head_of(host, roomy)
        for kind, given in {
            "as they are": scans,
            "T2 and FLAIR moved, 3 mm": roomy
            | {n: thick_sliced(moved(roomy[n], rng), 3) for n in SEQUENCES[2:]},
            "in a skull": in_skull,
            "in a skull, all 5.5 mm": {name: thick_sliced(scan, 5.5) for name, scan in in_skull.items()},
        }.items():
            labels = run(given)
            if given is scans:
                yield from _under_bias_field(scans, labels, rng)
            for region, (ours, theirs) in REGIONS.items():
                yield (
                    f"{kind}: {region}",
                    dice(on_grid(labels, ours, truth.grid), np.isin(truth.voxels_zyx, theirs)),
                )
        for one, other in (SEQUENCES[:2], SEQUENCES[2:]):
            yield (
                f"{one} and {other} swapped: refused",
                refused(scans | {one: scans[other], other: scans[one]}),
            )


def _under_bias_field(scans: Mapping[str, Volume], clean: Volume, rng: np.random.Generator) -> Figures:
    """The gain halves across the brain with the distance from a coil 12 cm from its centre, on a random side.

    That shape is not among those that `brain` fits, which it would take out exactly.
    """
    first, direction = next(iter(scans.values())), rng.normal(size=3)
    places, brain = np.moveaxis(np.indices(first.grid.shape_zyx, np.float32), 0, -1), first.voxels_zyx > 0
    coil = places[brain].mean(axis=0) + 120 * direction / np.linalg.norm(direction)
    nearness = 1 / np.hypot(np.linalg.norm(places - coil, axis=-1), 50)
    gain = 1 + (nearness - nearness[brain].min()) / np.ptp(nearness[brain])
    shaded = run(
        {name: Volume(np.float32(scan.voxels_zyx * gain), scan.grid) for name, scan in scans.items()}
    )
    for region, (values, _) in REGIONS.items():
        masks = (np.isin(labels.voxels_zyx, values) for labels in (clean, shaded))
        yield f"agreement under a bias field: {region}", dice(*masks)


def low_grade(data: Path, originals: Path) -> Figures:
    for case in validation("brain-lgg", data / "brain_lgg"):
        truth = read_volume(file_of(case, "seg")).voxels_zyx > 0
        try:
            yield "WT", dice(segment(case).labels > 0, truth)
            yield "refused", False
        except InputError:
            yield "refused", True


def heads(data: Path, originals: Path) -> Figures:
    for case in validation("brain", data / "heads"):
        scans = {name: read_upright(case, name) for name in SEQUENCES if file_of(case, name).exists()}
        for name, scan in scans.items():
            mask = run({"head": scan}, model="brain-mask").voxels_zyx
            yield f"brain mask, {name}", dice(mask > 0, read_upright(case, f"mask-{name}").voxels_zyx > 0)
        yield f"ml of tumour, {case.name[:3]}", _found_ml(scans)
    yield "ml of tumour, lying prone", _found_ml({"t1": read_volume(originals / "healthy_prone_t1.nii.gz")})


def _found_ml(scans: Mapping[str, Volume]) -> float:
    labels = run(scans, force=True)  # some heads have a T1 alone
    return np.count_nonzero(labels.voxels_zyx) * labels.grid.voxel_ml


def heart(data: Path, originals: Path) -> Figures:
    def mean_dice(scan: Volume, truth: Volume) -> float:
        labels = run({"ct": scan})
        return np.mean(
            [dice(on_grid(labels, n, truth.grid), truth.voxels_zyx == v) for n, v in enumerate(MM_WHS, 1)]
        )

    def with_air(scan: Volume) -> Volume:
        return Volume(np.where(scan.voxels_zyx > 0, scan.voxels_zyx, np.float32(-1000)), scan.grid)

    series = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(originals / "dicom" / "abdomen_ct"))
    abdomen = Volume(sitk.GetArrayFromImage(series), grid_of(series)).upright()
    for case in validation("heart", data / "heart_ct"):
        scan, truth = read_upright(case, "image"), read_upright(case, "label")
        yield "CT as it is", mean_dice(scan, truth)
        yield "CT with air at -1000 HU", mean_dice(with_air(scan), truth)
        longer = in_longer_field(scan, abdomen, len(scan.voxels_zyx) * 4 // 5)
        yield "CT off centre in a field twice as long", mean_dice(longer, truth)
    for case in validation("heart", data / "heart_mr_adult"):
        scan = read_upright(case, "image")
        labels = run({"mr": scan}).voxels_zyx
        bright = scan.voxels_zyx > np.percentile(scan.voxels_zyx[labels == 3], 25)
        yield "adult MR: ml of wall as bright as blood", (bright & (labels == 1)).sum() * scan.grid.voxel_ml
    scan, truth = (
        read_volume(originals / "heart_ct" / f"ct_train_1004_{k}.nii.gz") for k in ("image", "label")
    )
    yield "CT at full size", mean_dice(scan, truth)
    yield "CT at full size with air at -1000 HU", mean_dice(with_air(scan), truth)


if __name__ == "__main__":
    sets = {"brain": brain, "low-grade": low_grade, "heads": heads, "heart": heart}
    if len(sys.argv) != 4 or sys.argv[1] not in sets:
        sys.exit(__doc__)
    figures = defaultdict(list)
    for title, value in sets[sys.argv[1]](*map(Path, sys.argv[2:])):
        figures[title].append(float(value))
    for title, values in figures.items():
        spread = f"{min(values):.3f} to {max(values):.3f}"
        print(f"{title:42} mean {np.mean(values):.3f}, {spread}, n = {len(values)}")
