"""Dice and ejection fraction of `heart-cine` on its validation patients, and on a Sunnybrook series.

PYTHONPATH=Testing python -m benchmarks.cine ACDC_CASES [TEST_DATA]

TEST_DATA is the folder of real scans that the tests take, which holds that series and its contours.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cine_series
import numpy as np
from scipy import ndimage

from benchmarks.made_scans import read_upright
from benchmarks.robustness import RECIPES, run
from MultiModalSegLib import segment
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice

VALUES = {"LV": (3, 3), "MYO": (1, 2), "RV": (5, 1)}  # ours and ACDC's


def variants(scan: Volume, truth: np.ndarray, degrees: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    def turned(voxels: np.ndarray, order: int) -> np.ndarray:
        planes = voxels.astype(np.float32)
        return np.stack([ndimage.rotate(plane, degrees, order=order) for plane in planes])

    pair = scan.voxels_zyx, truth
    shares = [turned(truth == value, 1) for value in range(4)]
    return {
        "as they are": pair,
        "flipped, slices reversed": tuple(one[::-1, :, ::-1] for one in pair),
        "turned by 90 degrees": tuple(np.rot90(one, axes=(1, 2)) for one in pair),
        "turned by any angle": (turned(pair[0], 3), np.argmax(shares, axis=0)),
    }


def acdc(folder: Path, patients: list[str]) -> None:
    figures, rng = defaultdict(list), np.random.default_rng(0)
    for patient in patients:
        voxels, degrees = defaultdict(list), rng.uniform(0, 360)
        for case in (folder / f"{patient}_{phase}" for phase in ("ED", "ES")):
            scan, truth = read_upright(case, "image"), read_upright(case, "label").voxels_zyx
            for kind, (given, wanted) in variants(scan, truth, degrees).items():
                grid = Grid.upright(given.shape, scan.grid.spacing_zyx_mm)
                found = run({"mr": Volume(np.ascontiguousarray(given), grid)}).voxels_zyx
                for name, (ours, theirs) in VALUES.items():
                    figures[kind, f"Dice {name}"].append(dice(found == ours, wanted == theirs))
                    voxels[kind, name].append([(found == ours).sum(), (wanted == theirs).sum()])
        for (kind, name), (diastole, systole) in voxels.items():
            ours, theirs = 100 * (1 - np.divide(systole, diastole))
            if name != "MYO":
                figures[kind, f"{name} EF, points off"].append(abs(ours - theirs))
    for (kind, title), values in figures.items():
        print(f"{kind:26}{title:20} mean {np.mean(values):.3f}, {min(values):.3f} to {max(values):.3f}")


def sunnybrook(shared_data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        series = cine_series.unpack(shared_data, Path(folder))
        (case,), experts_ml = segment(series).cases, cine_series.expert_volumes_ml(series)
    curve_ml = case.function.curves_ml["LV"]
    for who, own in (("experts", experts_ml), ("heart-cine", curve_ml)):
        edv, esv = max(own), min(own)
        print(f"{who:11} EDV {edv:.1f} ml, ESV {esv:.1f} ml, EF {100 * (1 - esv / edv):.1f}%")
    print("LV in each phase, ml:", *(f"{ml:.0f}" for ml in curve_ml))
    print(f"Roughness: {cine_series.roughness(curve_ml):.3f}")
    print(*(note.cause for note in case.notes), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    names = (RECIPES / "heart-cine-validation.txt").read_text().split()
    acdc(Path(sys.argv[1]), [name for name in names if name.startswith("patient")])
    if sys.argv[2:]:
        sunnybrook(Path(sys.argv[2]))
