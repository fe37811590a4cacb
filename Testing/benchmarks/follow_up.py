"""How right a follow-up is, on later exams that are made from the validation cases with a known change.

PYTHONPATH=Testing python -m benchmarks.follow_up UNPACKED_SETS [CASE ...]
"""

import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from exam_changes import saved
from later_exams import deepest_lps_mm, far_from, grafted, growth, scanned_again, warped

from benchmarks.bench import file_of
from benchmarks.made_scans import read_upright
from benchmarks.robustness import validation
from MultiModalSegLib import InputError
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.change import Change, changes_between
from MultiModalSegLib.measures.timepoint import carried
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.workflows.follow_exams import GivenExam
from MultiModalSegLib.workflows.follow_visit import FollowSettings, Visit, visit

GROWTH = 1.4
FOUND_WITHIN_MM = 8


def visited(scans: Mapping[str, Volume], earlier: list[Visit]) -> Visit:
    """One step of `follow`, so that a case's first exam is segmented only once."""
    with tempfile.TemporaryDirectory() as folder:
        given = GivenExam(len(earlier) + 1, Case("exam", saved(scans, Path(folder))))
        settings = FollowSettings([find_model("brain")], list(scans), torch.device("cpu"))
        return visit(given, None, earlier, settings, SILENT)


def percent(changes: tuple[Change, ...], name: str) -> float:
    change = next(
        (one.change_percent for one in changes if (one.structure, one.lesion) == (name, None)), None
    )
    return np.nan if change is None else change


def figures(case: Path) -> Iterator[str]:
    scans = {
        name: read_upright(case, name)
        for name in ("t1ce", "t1", "t2", "flair")
        if file_of(case, name).exists()
    }
    labels, first = read_upright(case, "seg"), visited(scans, [])
    tumour = Volume(labels.voxels_zyx > 0, labels.grid)

    def against_first(later: Mapping[str, Volume], offset: int) -> tuple[tuple[Change, ...], Visit]:
        own = visited(scanned_again(later, zlib.crc32(case.name.encode()) + offset), [first])
        return changes_between(first.point, own.point), own

    changes, _ = against_first(scans, 0)
    odd = [f"{one.structure} {one.status}" for one in changes if one.status in ("new", "gone")]
    yield f"{first.point.row('WT').volume_ml:5.1f} ml"
    yield f"again: WT {percent(changes, 'WT'):+5.1f}%, ET {percent(changes, 'ET'):+5.1f}%"
    yield ", ".join(odd) or "none new or gone"

    warp = growth(tumour, GROWTH)
    true = 100 * (resampled(tumour, tumour.grid, warp).voxels_zyx.sum() / tumour.voxels_zyx.sum() - 1)
    found = percent(against_first(warped(scans, warp), 1)[0], "WT")
    yield f"grown by {true:.1f}%: {found:+5.1f}%, off by {found - true:+5.1f}"

    core = np.isin(labels.voxels_zyx, (1, 4))  # the whole tumour, where its parts are not labelled
    target = far_from(tumour, first.point.seen)
    changes, own = against_first(grafted(scans, deepest_lps_mm(core, labels.grid), target), 2)
    place = carried(target, first.point.into(own.point))
    near = [
        f"{one.status} {one.remark or ''} {one.later_ml:.2f} ml"
        for one in changes
        if one.structure == "WT"
        and one.lesion
        and np.linalg.norm(one.centre_lps_mm - place) < FOUND_WITHIN_MM
    ]
    yield f"graft: {', '.join(near) or 'missed'}"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1])
    cases = [next(data.glob(f"*/{name}")) for name in sys.argv[2:]]
    cases = cases or [*validation("brain", data / "brain"), *validation("brain-lgg", data / "brain_lgg")]
    for folder in cases:
        try:
            print(f"{folder.name:22}", " | ".join(figures(folder)), flush=True)
        except InputError as error:
            print(f"{folder.name:22} refused: {error}", flush=True)
