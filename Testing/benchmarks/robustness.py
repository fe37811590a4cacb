"""Dice of the bundled models on the validation cases, as they are and as a clinic would have them.

PYTHONPATH=Testing python -m benchmarks.robustness brain|heads|heart UNPACKED_SETS ORIGINALS
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from exam_changes import in_longer_field, in_real_head, moved, padded, saved, thick_sliced

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.evaluation.overlap import dice
from MultiModalSegLib.imaging.files import grid_of, read_volume
from MultiModalSegLib.imaging.resampling import resampled
from MultiModalSegLib.imaging.volume import Volume

RECIPES = Path(__file__).parents[2] / "recipes"
SEQUENCES = ("t1ce", "t1", "t2", "flair")
REGIONS = {"WT": ((1, 2, 3), (1, 2, 4)), "TC": ((1, 3), (1, 4)), "ET": ((3,), (4,))}
MM_WHS = (205, 420, 500, 550, 600, 820, 850)


def validation(model, folder):
    names = (RECIPES / f"{model}-validation.txt").read_text().split()
    return [folder / name for name in names if (folder / name).is_dir()]


def read(case, name):
    return read_volume(case / f"{case.name}_{name}.nii.gz").upright()


def run(scans, **options):
    with tempfile.TemporaryDirectory() as folder:
        return segment(saved(scans, Path(folder)), **options).cases[0].labels


def on_grid(labels, values, grid):
    return resampled(Volume(np.isin(labels.voxels_zyx, values), labels.grid), grid).voxels_zyx > 0.5


def refused(scans):
    try:
        run(scans)
    except InputError as error:
        return "looks like" in str(error)
    return False


def brain(data, originals):
    host = data / "heads" / "ljub12_s1"
    for seed, case in enumerate(validation("brain", data / "brain")):
        rng = np.random.default_rng(seed)
        scans, truth = {name: read(case, name) for name in SEQUENCES}, read(case, "seg")
        roomy = {name: padded(scan, (16, 0, 0), (16, 0, 0)) for name, scan in scans.items()}
        outline = np.any([scan.voxels_zyx > 0 for scan in roomy.values()], axis=0)
        heads = {
            name: in_real_head(scan, outline, read(host, own), read(host, f"mask-{own}"))
            for name, scan in roomy.items()
            for own in [name.removesuffix("ce")]
        }
        for kind, given in {
            "as they are": scans,
            "T2 and FLAIR moved, 3 mm": roomy
            | {n: thick_sliced(moved(roomy[n], rng), 3) for n in SEQUENCES[2:]},
            "in a skull": heads,
            "in a skull, all 5.5 mm": {name: thick_sliced(scan, 5.5) for name, scan in heads.items()},
        }.items():
            labels = run(given)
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


def heads(data, originals):
    for case in validation("brain", data / "heads"):
        scans = {
            name: read(case, name) for name in SEQUENCES if (case / f"{case.name}_{name}.nii.gz").exists()
        }
        for name, scan in scans.items():
            mask = run({"head": scan}, model="brain-mask").voxels_zyx
            yield f"brain mask, {name}", dice(mask > 0, read(case, f"mask-{name}").voxels_zyx > 0)
        labels = run(scans)
        yield f"ml of tumour, {case.name[:3]}", np.count_nonzero(labels.voxels_zyx) * labels.grid.voxel_ml


def heart(data, originals):
    def mean_dice(scan, truth):
        labels = run({"ct": scan})
        return np.mean(
            [dice(on_grid(labels, n, truth.grid), truth.voxels_zyx == v) for n, v in enumerate(MM_WHS, 1)]
        )

    def with_air(scan):
        return Volume(np.where(scan.voxels_zyx > 0, scan.voxels_zyx, np.float32(-1000)), scan.grid)

    series = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(originals / "dicom" / "abdomen_ct"))
    abdomen = Volume(sitk.GetArrayFromImage(series), grid_of(series)).upright()
    for case in validation("heart", data / "heart_ct"):
        scan, truth = read(case, "image"), read(case, "label")
        yield "CT as it is", mean_dice(scan, truth)
        yield "CT with air at -1000 HU", mean_dice(with_air(scan), truth)
        longer = in_longer_field(scan, abdomen, len(scan.voxels_zyx) * 4 // 5)
        yield "CT off centre in a field twice as long", mean_dice(longer, truth)
    scan, truth = (
        read_volume(originals / "heart_ct" / f"ct_train_1004_{k}.nii.gz") for k in ("image", "label")
    )
    yield "CT at full size", mean_dice(scan, truth)
    yield "CT at full size with air at -1000 HU", mean_dice(with_air(scan), truth)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    figures = defaultdict(list)
    for title, value in {"brain": brain, "heads": heads, "heart": heart}[sys.argv[1]](
        *map(Path, sys.argv[2:])
    ):
        figures[title].append(float(value))
    for title, values in figures.items():
        spread = f"{min(values):.3f} to {max(values):.3f}"
        print(f"{title:42} mean {np.mean(values):.3f}, {spread}, n = {len(values)}")
