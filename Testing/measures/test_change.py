"""Matching lesions between exams, the map of growth, and RANO's thresholds, on drawn balls."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.measures.change import changes_between
from MultiModalSegLib.measures.growth import GROWN, KEPT, SHRUNK, growth_map
from MultiModalSegLib.measures.masks import LabelMasks
from MultiModalSegLib.measures.rows import measure_masks
from MultiModalSegLib.measures.timepoint import Timepoint, carried
from MultiModalSegLib.tasks.brain.response import rano_thresholds

TASK = builtin_task("brain")
A, B, C = (20, 20, 24), (52, 50, 24), (20, 56, 24)
GRID = Grid.upright((32, 50, 50), (1.5, 1.5, 1.5))


def balls(radii, grid, to_first):
    """`radii` are by centre, in the first exam's LPS mm."""
    places = carried(grid.to_lps_mm(np.moveaxis(np.indices(grid.shape_zyx), 0, -1)), to_first)
    inside = [np.linalg.norm(places - centre, axis=-1) < radius for centre, radius in radii.items()]
    return np.logical_or.reduce([np.zeros(grid.shape_zyx, bool), *inside])


def exam(radii, grid=GRID, to_first=None, faint=None, seen=None, value=3):
    to_first = np.eye(4) if to_first is None else to_first
    masks = LabelMasks(Volume(balls(radii, grid, to_first) * np.uint8(value), grid), TASK)
    likely = {"WT": Volume(np.float32(0.3) * balls(faint, grid, to_first), grid)} if faint else {}
    field = Volume(np.ones(grid.shape_zyx, bool) if seen is None else seen, grid)
    return Timepoint(masks, measure_masks(masks), to_first, field, likely)


def lesions(earlier, later):
    return [one for one in changes_between(earlier, later) if one.structure == "WT" and one.lesion]


def crossed(*exams):
    course = [changes_between(exams[0], later) for later in exams[1:]]
    return {one.key for one in rano_thresholds(course, changes_between(*exams[-2:])) if one.crossed}


@settings(max_examples=8)
@given(st.tuples(*[st.floats(-40, 40)] * 3), st.floats(1, 3), st.floats(7, 12))
def test_lesions_are_followed_through_any_pose_and_spacing(degrees, slice_mm, radius):
    grid, to_first = Grid.upright((round(84 / slice_mm), 56, 56), (slice_mm, 1.5, 1.5)), np.eye(4)
    to_first[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    to_first[:3, 3] = np.array([34, 38, 24]) - to_first[:3, :3] @ [42, 42, 42]
    earlier, later = exam({A: 10, B: 6}), exam({A: radius, C: 4.5}, grid, to_first)
    by_status = {one.status: one for one in lesions(earlier, later)}
    assert [one.lesion for one in by_status.values()] == [1, 2, 3]
    assert by_status["matched"].change_percent == pytest.approx(100 * (radius / 10) ** 3 - 100, abs=7)
    assert (by_status["gone"].change_percent, by_status["new"].change_percent) == (-100, None)
    for status, centre in {"matched": A, "gone": B, "new": C}.items():
        assert carried(np.array(by_status[status].centre_lps_mm), to_first) == pytest.approx(centre, abs=1)

    values = growth_map(earlier, later, "WT", grid).voxels_zyx
    kept, grown, shrunk = ((values == one.value).sum() * grid.voxel_ml for one in (KEPT, GROWN, SHRUNK))
    assert kept + grown == pytest.approx(later.row("WT").volume_ml)
    assert kept + shrunk == pytest.approx(earlier.row("WT").volume_ml, rel=0.06)


def test_lesions_that_merge_or_split_are_one_row():
    two, one = exam({(24, 30, 24): 7, (44, 30, 24): 6}), exam({(24, 30, 24): 11, (44, 30, 24): 11})
    (merged,), (split,) = lesions(two, one), lesions(one, two)
    assert (merged.status, merged.remark, split.remark) == ("matched", "merged", "split")
    assert merged.earlier_ml == split.later_ml == pytest.approx(two.row("WT").volume_ml)
    assert (merged.as_row()["earlier_lesions"], merged.as_row()["later_lesions"]) == ([1, 2], [1])


def test_close_neighbours_stay_apart_and_a_pushed_lesion_is_not_new():
    neighbours = exam({(24, 30, 24): 8, (41, 30, 24): 6})
    assert [one.change_percent for one in lesions(neighbours, neighbours)] == [0, 0]
    assert [one.status for one in lesions(exam({A: 3}), exam({(29, 20, 24): 3}))] == ["matched"]


def test_what_the_other_exam_nearly_held_is_neither_new_nor_gone():
    without, with_it = exam({A: 9}, faint={B: 4}), exam({A: 9, B: 5})
    for change in (lesions(without, with_it)[1], lesions(with_it, without)[1]):
        assert (change.status, change.remark, change.change_percent) == ("matched", "faint", None)
    assert lesions(exam({A: 12}, faint={B: 2}), exam({A: 12, B: 10}))[1].status == "new"


def test_a_lesion_is_new_only_if_its_odds_have_risen_far():
    def with_probability(point, value):
        return replace(point, probabilities={"WT": Volume(np.full(GRID.shape_zyx, value, np.float32), GRID)})

    without, with_it = exam({A: 9}), exam({A: 9, B: 5})
    for before, after, remark in ((0.06, 0.7, "faint"), (0.06, 0.99, None), (0.001, 0.7, None)):
        found = lesions(with_probability(without, before), with_probability(with_it, after))[1]
        assert found.remark == remark
    speck = exam({A: 9, B: 1.6})
    assert lesions(without, with_probability(speck, 0.9))[1].remark == "speck"
    assert lesions(without, speck)[1].status == "new", "a person drew it"


def test_what_the_other_exam_does_not_reach_has_not_changed():
    slab = exam({A: 9}, seen=balls({A: 20}, GRID, np.eye(4)))
    whole = exam({A: 9, B: 5})
    assert lesions(slab, whole)[1].remark == lesions(whole, slab)[1].remark == "unseen"
    assert growth_map(slab, whole, "WT", GRID).voxels_zyx.max() == KEPT.value


def test_no_tumour_in_either_exam_is_no_change():
    empty = exam({})
    assert {one.change_percent for one in changes_between(empty, empty)} == {0}
    assert not growth_map(empty, empty, "WT", GRID).voxels_zyx.any()
    assert not crossed(empty, empty)


def test_growth_counts_from_the_smallest_exam_and_shrinkage_from_the_first():
    large, small, regrown = exam({A: 16}), exam({A: 8}), exam({A: 10})
    down = {"enhancing-products-down-50", "enhancing-volume-down-65"}
    assert crossed(large, large) == set()
    assert crossed(large, small) == down
    assert crossed(large, small, regrown) == down | {"enhancing-products-up-25", "enhancing-volume-up-40"}
    assert crossed(large, exam({})) == down | {"enhancement-gone"}


def test_a_target_that_shrinks_below_the_size_rule_still_counts():
    assert "enhancing-products-down-50" not in crossed(exam({A: 5.6}), exam({A: 4.5}))


def test_new_and_newly_measurable_lesions():
    assert crossed(exam({A: 16}), exam({A: 16, B: 3})) == {"new-ET", "new-WT"}
    assert crossed(exam({A: 16, B: 3}), exam({A: 16, B: 6.5})) == {"newly-measurable"}


def test_without_enhancement_the_whole_tumour_is_judged():
    first = exam({A: 14}, value=2)
    assert crossed(first, exam({A: 17}, value=2)) == {"whole-tumour-products-up-25"}
    assert crossed(first, exam({A: 11}, value=2)) == {"whole-tumour-products-down-25"}
