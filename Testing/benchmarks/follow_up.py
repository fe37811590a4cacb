"""How right a follow-up is, on later exams that are made from the validation cases with a known change.

PYTHONPATH=Testing python -m benchmarks.follow_up UNPACKED_SETS [CASE ...]
"""

import sys
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from exam_changes import saved
from later_exams import brightest_lps_mm, deepest_lps_mm, far_from, grafted, growth, scanned_again, warped

from benchmarks.bench import SEQUENCES, file_of
from benchmarks.made_scans import read_upright
from benchmarks.robustness import validation
from MultiModalSegLib import InputError
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.change import Change, changes_between
from MultiModalSegLib.measures.timepoint import carried
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.longitudinal import align_exams
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.workflows.follow_exams import GivenExam
from MultiModalSegLib.workflows.follow_visit import FollowSettings, Visit, visit

GROWTH = 1.4
FOUND_WITHIN_MM = 8


@dataclass(frozen=True)
class Figures:
    """Changes are those of the whole tumour, in percent."""

    again: float
    again_unsteadied: float  # of the networks' own answers
    again_enhancing: float | None  # of the enhancing tumour, if there is a millilitre of it
    new_again: int  # lesions of any structure
    growth_error: float
    bright_graft_found: bool
    middle_graft_found: bool
    taken_for_other: bool | None  # for the case before it in its set


def visited(scans: Mapping[str, Volume], earlier: list[Visit]) -> Visit:
    """One step of `follow`, so that a case's first exam is segmented only once."""
    with tempfile.TemporaryDirectory() as folder:
        given = GivenExam(len(earlier) + 1, Case("exam", saved(scans, Path(folder))))
        settings = FollowSettings([find_model("brain")], list(scans), torch.device("cpu"))
        return visit(given, None, earlier, settings, SILENT)


def figures(case: Path, other: Visit | None) -> tuple[Figures, Visit]:
    scans = {name: read_upright(case, name) for name in SEQUENCES if file_of(case, name).exists()}
    labels, first, seed = read_upright(case, "seg"), visited(scans, []), zlib.crc32(case.name.encode())
    again = visited(scanned_again(scans, seed), [first])

    # One exam holds both the growth and the grafts, which saves a quarter of the time.
    tumour = Volume(labels.voxels_zyx > 0, labels.grid)
    warp = growth(tumour, GROWTH)
    grown, changed = resampled(tumour, tumour.grid, warp), warped(scans, warp)
    core = np.isin(labels.voxels_zyx, (1, 4))  # the whole tumour, where its parts are not labelled
    sources = brightest_lps_mm(scans["flair"], tumour), deepest_lps_mm(core, labels.grid)
    targets: list[np.ndarray] = []
    for source in sources:
        targets.append(far_from(grown, first.point.seen, targets))
        changed = grafted(changed, source, targets[-1], donor=scans)
    later = visited(scanned_again(changed, seed + 1), [first])
    lesions = [c for c in changes_between(first.point, later.point) if c.structure == "WT" and c.lesion]
    grafts = [_new_at(lesions, carried(target, first.point.into(later.point))) for target in targets]
    grown_ml = _whole_ml(later) - sum(one.later_ml for found in grafts for one in found)

    enhancing_ml = [row.volume_ml for exam in (first, again) if (row := exam.point.row("ET"))]
    true_growth = _percent(tumour.voxels_zyx.sum(), grown.voxels_zyx.sum())
    found = Figures(
        again=_percent(_whole_ml(first), _whole_ml(again)),
        again_unsteadied=_percent(_unsteadied_ml(first), _unsteadied_ml(again)),
        again_enhancing=_percent(*enhancing_ml) if enhancing_ml and enhancing_ml[0] >= 1 else None,
        new_again=sum(one.status == "new" for one in changes_between(first.point, again.point)),
        growth_error=round(_percent(_whole_ml(first), grown_ml) - true_growth, 1),
        bright_graft_found=bool(grafts[0]),
        middle_graft_found=bool(grafts[1]),
        taken_for_other=other and align_exams(other.coarse, first.coarse).is_one_anatomy,
    )
    return found, first


def _new_at(lesions: Sequence[Change], place_lps_mm: np.ndarray) -> list[Change]:
    new = (one for one in lesions if one.status == "new")
    return [one for one in new if np.linalg.norm(one.centre_lps_mm - place_lps_mm) < FOUND_WITHIN_MM]


def _whole_ml(exam: Visit) -> float:
    return exam.point.row("WT").volume_ml


def _unsteadied_ml(exam: Visit) -> float:
    own = exam.point.probabilities["WT"]
    return np.count_nonzero(own.voxels_zyx > 0.5) * own.grid.voxel_ml


def _percent(earlier: float, later: float) -> float:
    return round(float(100 * (later / earlier - 1)), 1) if earlier else np.nan


def summary(found: Sequence[Figures]) -> dict[str, str]:
    def within(values: list[float | None], limit: float) -> str:
        sizes = np.abs([value for value in values if value is not None])
        if not sizes.size:
            return "no case"
        return f"{count(list(sizes < limit))}; median {np.nanmedian(sizes):.1f}, worst {np.nanmax(sizes):.1f}"

    def count(flags: list[bool]) -> str:
        return f"{sum(flags)} of {len(flags)}"

    return {
        "Scanned again: change under 5%": within([one.again for one in found], 5),
        "The same without steadying": within([one.again_unsteadied for one in found], 5),
        "The same for enhancing tumour": within([o.again_enhancing for o in found], 5),
        "Scanned again: no new lesion": count([not one.new_again for one in found]),
        "Grown: right within 10 points": within([one.growth_error for one in found], 10),
        "Graft of the brightest part found as new": count([one.bright_graft_found for one in found]),
        "Graft of the middle found as new": count([one.middle_graft_found for one in found]),
        "Another patient refused": count([not one.taken_for_other for one in found[1:]]),
    }


def main(data: Path, names: Sequence[str]) -> None:
    for folder, listed in (("brain", "brain"), ("brain_lgg", "brain-lgg")):
        named = [data / folder / name for name in names if (data / folder / name).is_dir()]
        cases, found, other = named if names else validation(listed, data / folder), [], None
        for case in cases:
            try:
                own, other = figures(case, other)
            except InputError as error:
                print(f"{case.name}: refused: {error}", flush=True)
            else:
                found.append(own)
                print(f"{case.name}: {_whole_ml(other):.1f} ml, {own}", flush=True)
        if found:
            print(f"\n{folder}, {len(cases) - len(found)} of {len(cases)} refused")
            print(*(f"| {title} | {text} |" for title, text in summary(found).items()), "", sep="\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
