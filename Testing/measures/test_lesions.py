"""Shapes whose diameters, volumes and sides are known from their equations."""

import numpy as np
import pytest
from geometry import axis_orders, restored, seeds
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.measures.lesions import number_lesions
from MultiModalSegLib.measures.midline import midline_of_field, midline_of_scan
from MultiModalSegLib.measures.rows import MOST_LESIONS, measure_labels
from MultiModalSegLib.spatial.itk import transform_of
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

BRAIN = builtin_task("brain")
ET = 3
quick = settings(max_examples=20)


def grid_around_origin(rng, oblique, reach_mm=27):
    """Anisotropic, with slices that may be axial, coronal or sagittal."""
    spacing_mm = rng.permutation([*rng.uniform(0.8, 1.3, 2), rng.uniform(1, 3)])
    shape = tuple(np.ceil(2 * reach_mm / spacing_mm).astype(int).tolist())
    matrix = Grid.upright(shape, spacing_mm).zyx_to_lps
    if oblique:
        matrix[:3, :3] = Rotation.random(random_state=rng).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = -matrix[:3, :3] @ (np.array(shape) / 2 + rng.uniform(-0.5, 0.5, 3))
    return Grid(shape, matrix)


def places(grid):
    return grid.to_lps_mm(np.moveaxis(np.indices(grid.shape_zyx), 0, -1))


def ellipsoid(grid, diameters_mm, degrees=0, centre=(0, 0, 0)):
    """Its diameters run left, back and up, before it is turned within the axial plane."""
    turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    return np.square((places(grid) - centre) @ turn / np.divide(diameters_mm, 2)).sum(axis=-1) <= 1


def lesions(labels, grid, name="ET", **options):
    rows = measure_labels(Volume(labels.astype(np.uint8), grid), BRAIN, **options)
    return [row for row in rows if row.structure == name and row.lesion]


@pytest.mark.parametrize("oblique", [False, True])
@quick
@given(seeds)
def test_an_ellipsoid_is_right_to_a_voxel(oblique, seed):
    rng = np.random.default_rng(seed)
    grid, long_mm = grid_around_origin(rng, oblique), rng.uniform(20, 40)
    diameters_mm = long_mm, long_mm * rng.uniform(0.45, 0.9), rng.uniform(20, 48)  # often longest upwards
    (row,) = lesions(ET * ellipsoid(grid, diameters_mm, rng.uniform(0, 180)), grid)
    voxel_mm = grid.spacing_zyx_mm.max()
    assert (row.longest_mm, row.perpendicular_mm) == pytest.approx(diameters_mm[:2], abs=voxel_mm)
    slack_mm = grid.spacing_zyx_mm.min() / 2  # on each diameter
    least_ml, most_ml = (np.pi / 6000 * np.prod(np.add(diameters_mm, mm)) for mm in (-slack_mm, slack_mm))
    assert least_ml < row.volume_ml < most_ml
    assert row.centre_lps_mm == pytest.approx((0, 0, 0), abs=voxel_mm / 2)
    ends = np.array([row.longest_ends_lps_mm, row.perpendicular_ends_lps_mm])
    along, across = ends[:, 1] - ends[:, 0]
    assert np.ptp(ends[..., 2]) < 1e-6 and abs(along @ across) < 1e-3
    assert np.linalg.norm(along) * np.linalg.norm(across) == pytest.approx(row.product_mm2)


@quick
@given(seeds, axis_orders)
def test_the_axis_order_changes_no_figure(seed, order):
    rng = np.random.default_rng(seed)
    grid = grid_around_origin(rng, seed % 2, 12)
    blobs = ellipsoid(grid, (15, 9, 8), 30) | ellipsoid(grid, (6, 6, 6), centre=rng.uniform(-8, 8, 3))
    other = restored(Volume(ET * blobs, grid), *order)
    for one, same in zip(lesions(ET * blobs, grid), lesions(other.voxels_zyx, other.grid), strict=True):
        assert (one.volume_ml, one.longest_mm, one.perpendicular_mm, *one.centre_lps_mm) == pytest.approx(
            (same.volume_ml, same.longest_mm, same.perpendicular_mm, *same.centre_lps_mm), abs=1e-3
        )


@quick
@given(seeds)
def test_every_speck_has_diameters_of_about_a_voxel(seed):
    grid = grid_around_origin(np.random.default_rng(seed), True, 4)
    labels = np.zeros(grid.shape_zyx)
    labels[1, 1, 1] = ET
    (row,) = lesions(labels, grid)
    assert 0 < row.perpendicular_mm <= row.longest_mm + 1e-3 < np.linalg.norm(grid.spacing_zyx_mm)


def test_lines_cross_enclosed_necrosis_but_not_the_gap_between_two_arms():
    grid = grid_around_origin(np.random.default_rng(0), False)
    ring = np.where(ellipsoid(grid, (30, 18, 18)), 1, ET * ellipsoid(grid, (38, 26, 26)))
    (row,) = lesions(ring, grid)
    assert (row.longest_mm, row.perpendicular_mm) == pytest.approx((38, 26), abs=grid.spacing_zyx_mm.max())
    arch = np.zeros((30, 12, 50))
    arch[:20, 2:10, 2:10] = arch[:20, 2:10, 40:48] = ET
    for step in range(19):  # the arms lean together and meet at the top
        arch[20 + step // 2, 2:10, 2 + step : 10 + step] = arch[
            20 + step // 2, 2:10, 40 - step : 48 - step
        ] = ET
    (row,) = lesions(arch, Grid.upright(arch.shape))
    assert row.longest_mm < 25


@pytest.mark.parametrize(
    ("diameters_mm", "slice_mm", "expected"),
    [((13, 11, 12), 1, True), ((30, 8, 30), 1, False), ((30, 13, 40), 8, False), ((30, 20, 4), 4, False)],
)
def test_the_size_rule(diameters_mm, slice_mm, expected):
    grid = Grid.upright((48 // slice_mm, 40, 40), (slice_mm, 1, 1))
    labels = ET * ellipsoid(grid, diameters_mm, centre=(20, 20, 24))
    assert lesions(labels, grid)[0].measurable is expected
    assert lesions(labels, grid, "WT")[0].measurable is None


def test_lesions_are_numbered_by_size_in_the_rows_and_the_map():
    labels = np.zeros((12, 40, 40), np.uint8)
    labels[1:3, 1:3, 1:3], labels[4:9, 10:20, 10:20], labels[4:9, 20:30, 10:20] = ET, ET, 2
    labels[3, 3, 3] = ET  # a corner joins it
    stored = restored(Volume(labels, Grid.upright(labels.shape)), (2, 0, 1), (True, False, True))
    assert [row.volume_ml for row in lesions(stored.voxels_zyx, stored.grid)] == pytest.approx([0.5, 0.009])
    numbers = number_lesions(labels > 0)
    assert np.bincount(numbers.ravel())[1:].tolist() == [1000, 9]
    assert np.array_equal(numbers > 0, labels > 0)


def test_a_lesion_inside_the_field_is_not_the_one_that_is_cut_off():
    labels = np.zeros((30, 30, 30))
    labels[:8], labels[12:15, 12:15, 12:15], labels[25, 15, 15] = 2, ET, 1
    rows = lesions(labels, Grid.upright(labels.shape), "WT", cut_off=["ED"])
    assert [row.at_least for row in rows[:2]] == [True, False]


def test_countless_specks_are_counted_but_not_all_listed():
    labels = np.zeros((2, 40, 40), np.uint8)
    labels[0, ::2, ::2] = 2
    whole, *rows = [
        r for r in measure_labels(Volume(labels, Grid.upright(labels.shape)), BRAIN) if r.structure == "WT"
    ]
    assert (whole.lesions, len(rows)) == (400, MOST_LESIONS)


@pytest.fixture(scope="module")
def head():
    return synthetic_head()[0]["t1ce"].sampled(2)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (10, -20, 35), (-15, 25, -50)])
def test_the_midline_follows_a_head_that_is_turned_and_off_centre(head, degrees):

    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    middle = head.grid.to_lps_mm((np.array(head.grid.shape_zyx) - 1) / 2)
    pose[:3, 3] = (150, 110, 100) - pose[:3, :3] @ middle
    field = Grid.upright((100, 110, 120), (2, 2, 2))
    midline = midline_of_scan(resampled(head, field, transform_of(np.linalg.inv(pose))))
    for offset_mm, side in (((7, 50, 0), "left"), ((-7, -50, 20), "right"), ((-7, 50, 0), "right")):
        assert midline.side_of(np.array([pose[:3, :3] @ (middle + offset_mm) + pose[:3, 3]])) == side


def test_half_a_head_or_mere_noise_has_no_midline(head):
    assert midline_of_scan(head.cropped((*head.grid.whole[:2], slice(0, 42)))) is None
    noise = np.random.default_rng(0).random((40, 40, 40))
    assert midline_of_scan(Volume(noise, Grid.upright(noise.shape, (4, 4, 4)))) is None


def test_without_a_scan_a_doubtful_side_is_unknown():
    def side(midline, start_mm, stop_mm):
        return midline.side_of(np.linspace((start_mm, 0, 0), (stop_mm, 0, 0), 50))

    field, known = midline_of_field(Grid.upright((5, 5, 201))), Midline((100, 0, 0), (1, 0, 0), "scan")
    spans = (120, 140), (60, 80), (80, 125), (102, 110)
    assert [side(field, *span) for span in spans] == ["left", "right", "both", None]
    assert side(known, 102, 110) == "left"
    assert midline_of_field(Grid.upright((50, 50, 60))) is None
