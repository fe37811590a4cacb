"""Learn the statistics by which a heart's labels are judged, and try them on each heart left out in turn.

    python recipes/fit_heart_anatomy.py HEART_CT HEART_MR_CHILD

The folders hold MM-WHS's CTs and HVSMR-2.0, as <case>/<case>_label.nii.gz. Validation cases are left out.
Only labels are read, and only means and spreads over a whole set are stored.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.tasks.heart.anatomy import STATISTICS_FILE, VALUES, Heart, Population, measured

VALIDATION = Path(__file__).with_name("heart-validation.txt").read_text().split()
MM_WHS = {"MYO": 205, "LA": 420, "LV": 500, "RA": 550, "RV": 600, "AA": 820, "PA": 850}
HVSMR = {"LV": 1, "RV": 2, "LA": 3, "RA": 4, "AA": 5, "PA": 6}
CUT_SHARES = (0.15, 0.35)  # of the heart's voxels
# A dozen hearts understate how hearts and labellers vary, so this is added to each spread in quadrature.
EXTRA_SPREAD = {"ratio": 0.2, "surface": 0.04, "contact": 0.08, "z": 0.06, "y": 0.06, "x": 0.06}


def label_maps(folder: Path, values: Mapping[str, int]) -> Iterator[Volume]:
    for case in sorted(folder.iterdir()):
        if case.name not in VALIDATION:
            given = read_volume(case / f"{case.name}_label.nii.gz").upright()
            ours = np.select([given.voxels_zyx == v for v in values.values()], [VALUES[n] for n in values])
            yield Volume(ours.astype(np.uint8), given.grid)


def cut_off(labels: Volume) -> Iterator[Volume]:
    places = np.argwhere(labels.voxels_zyx)
    for axis, share in product(range(3), CUT_SHARES):
        low, high = np.quantile(places[:, axis], (share, 1 - share)).astype(int)
        for part in (slice(low, labels.grid.shape_zyx[axis]), slice(0, high)):
            yield labels.cropped((*labels.grid.whole[:axis], part, *labels.grid.whole[axis + 1 :]))


def fitted(patients: Sequence[Sequence[Heart]]) -> Population:
    hearts, values = [heart for own in patients for heart in own], defaultdict(list)
    for heart in hearts:
        for name, value in heart.features.items():
            values[name].append(value)
    features = {
        name: (
            round(np.mean(own), 2),
            round(np.hypot(np.std(own, ddof=1), EXTRA_SPREAD[name.split()[-1]]), 2),
        )
        for name, own in values.items()
    }
    ml = {name: round(np.mean([heart.ml[name] for heart in hearts])) for name in hearts[0].ml}
    return Population(len(patients), ml, features)


def main(adults: Path, children: Path) -> None:
    usual = list(label_maps(adults, MM_WHS))
    sets = {
        "usual": [[measured(labels, MM_WHS)] for labels in usual],
        "cut": [[measured(part, MM_WHS) for part in cut_off(labels)] for labels in usual],
        "congenital": [[measured(labels, HVSMR)] for labels in label_maps(children, HVSMR)],
    }
    for name, patients in sets.items():
        others = [fitted(patients[:index] + patients[index + 1 :]) for index in range(len(patients))]
        misfits = [rest.misfit(heart) for rest, own in zip(others, patients, strict=True) for heart in own]
        print(f"{name}: {len(patients)} hearts, misfit {min(misfits):.2f} to {max(misfits):.2f}")
    write_json(STATISTICS_FILE, {name: asdict(fitted(patients)) for name, patients in sets.items()})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
