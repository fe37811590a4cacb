"""Whether the heart's checks refuse scans with a mistake in them, and pass the sound ones.

PYTHONPATH=Testing python -m benchmarks.heart_sweep UNPACKED_SETS [--full]

Each CT and adult MR is mirrored along each axis, turned, tilted, given twice its spacing and (CT) robbed of
its contrast. A result that passes is wrong if its mean Dice against the sound result is under 0.8, or if it
has the wrong spacing. Without --full, each case is first cropped to 25 mm around its heart, and gets three
of the nine quarter and half turns and one of the three tilts, in rotation.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import heart_faults as faults
import numpy as np

from benchmarks.made_scans import read_upright
from benchmarks.robustness import RECIPES
from MultiModalSegLib import InputError
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.resampling import labels_on

SETS = {"heart_ct": "ct", "heart_mr_adult": "mr", "heart_mr_child": "mr"}
VALIDATION = [*(RECIPES / "heart-validation.txt").read_text().split(), "la_005"]  # a copy of la_026
TURNS = list(product((90, 180, 270), "xyz"))
TILTS_DEGREES = (30, 45, 60)
MARGIN_MM = 25
LEAST_DICE = 0.8


def outcome(name: str, scan: Volume) -> np.ndarray | str:
    """The labels, or the code of the refusal."""
    exam = Exam({name: scan.upright()}, scan.grid, {name: "scan"})
    try:
        return segment_exam(OpenExam(exam), [find_model("heart")], CPU, SILENT).labels.voxels_zyx
    except InputError as error:
        return error.notes[0].code


def variants(name: str, scan: Volume, seed: int, full: bool) -> Iterator[tuple[str, Volume, Grid]]:
    """Each mistake's kind, the scan with it, and where that scan's voxels truly lie."""
    for axis in "xyz":
        yield "mirrored", faults.mirrored(scan, axis), scan.grid
    for degrees, axis in TURNS if full else [TURNS[3 * n + (seed + n) % 3] for n in range(3)]:
        yield "turned", faults.turned(scan, axis, degrees), scan.grid
    for degrees in TILTS_DEGREES if full else [TILTS_DEGREES[seed % 3]]:
        grid = faults.tilted_grid(scan.grid, np.random.default_rng([seed, degrees]).normal(size=3), degrees)
        yield "tilted", faults.tilted(scan, grid), grid
    yield "doubled spacing", faults.scaled(scan, 2), scan.grid
    if name == "ct":
        yield "no contrast", faults.without_contrast(scan), scan.grid


def verdicts(case: Path, seed: int, full: bool) -> Iterator[tuple[str, str]]:
    name, scan = SETS[case.parent.name], read_upright(case, "image")
    sound = outcome(name, scan)
    yield "sound", sound if isinstance(sound, str) else "passed"
    if isinstance(sound, str) or case.parent.name == "heart_mr_child":
        return
    box = None if full else bounding_box(sound, round(MARGIN_MM / scan.grid.spacing_zyx_mm.mean()))
    for kind, faulty, grid in variants(name, scan.cropped(box), seed, full):
        labels = outcome(name, faulty)
        if isinstance(labels, str):
            yield kind, labels
        else:
            wanted = labels_on(Volume(sound, scan.grid), grid)
            score = np.mean([dice(labels == value, wanted == value) for value in np.unique(wanted)[1:]])
            is_right = score >= LEAST_DICE and kind != "doubled spacing"
            yield kind, "passed" if is_right else f"PASSED WRONG ({case.name}, Dice {score:.2f})"


def main(data: Path, full: bool) -> None:
    counts = defaultdict(Counter)
    for folder in SETS:
        for seed, case in enumerate(sorted((data / folder).iterdir())):
            for kind, verdict in verdicts(case, seed, full):
                counts["validation" if case.name in VALIDATION else "training", folder, kind][verdict] += 1
    for key, own in sorted(counts.items()):
        print(f"{' '.join(key):45}", ", ".join(f"{count} {verdict}" for verdict, count in own.most_common()))


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--full"]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), "--full" in sys.argv)
