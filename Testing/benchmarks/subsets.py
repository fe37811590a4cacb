"""Whole-tumour Dice through `compare`, for the 12 subsets of the four sequences that hold T2 or FLAIR.

PYTHONPATH=Testing python -m benchmarks.subsets DATA_SET CASE_LIST MODEL
"""

import sys
import tempfile
from itertools import combinations
from pathlib import Path
from statistics import fmean

from benchmarks.bench import SEQUENCES, file_of
from MultiModalSegLib import compare


def whole_tumour_dice(cases: list[Path], sequences: tuple[str, ...], model: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        cohort = Path(folder, "cohort")
        for case in cases:
            (cohort / case.name).mkdir(parents=True)
            for name in (*sequences, "seg"):
                file_of(cohort / case.name, name).symlink_to(file_of(case, name).resolve())
        result = compare(
            cohort, Path(folder, "report"), models=model, members=False, report=False, force=True
        )
    if result.failures:
        raise SystemExit(result.failures[0].text())
    return fmean(row["dice"] for row in result.rows if row["structure"] == "WT")


def main(data: str, case_list: str, model: str) -> None:
    cases = [case for name in Path(case_list).read_text().split() if (case := Path(data, name)).is_dir()]
    scores = []
    for sequences in (subset for count in range(1, 5) for subset in combinations(SEQUENCES, count)):
        if not {"t2", "flair"} & set(sequences):
            continue
        scores.append(whole_tumour_dice(cases, sequences, model))
        print(f"{' + '.join(sequences):24} {scores[-1]:.3f}", flush=True)
    print(f"{'Mean':24} {fmean(scores):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
