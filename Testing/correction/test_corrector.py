"""What a click promises, whatever the network answers."""

import numpy as np
import pytest
from click_samples import TINY, two_balls, write_click_model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from untrained import write_model

from MultiModalSegLib.correction import proposal
from MultiModalSegLib.correction.corrector import Corrector
from MultiModalSegLib.correction.reach import distances_mm, touched_voxels
from MultiModalSegLib.correction.scans import ClickScans
from MultiModalSegLib.correction.simulated_user import next_click
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.models.folder import open_model

GRID = Grid.upright((20, 60, 90), (4, 1.3, 1.1))
PLACES = st.tuples(st.floats(0, 97), st.floats(0, 76), st.floats(0, 76))
CLICKS = st.builds(
    Click,
    st.sampled_from(["add", "remove"]),
    st.sampled_from(["NCR", "ED", "ET", "TC", "WT"]),
    st.lists(PLACES, min_size=1, max_size=1).map(tuple),
)


def smooth_noise(shape, seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 4)
    return (field / field.std()).astype(np.float32)


def blobs():
    return Volume(np.digitize(smooth_noise(GRID.shape_zyx, 1), (0, 0.5, 1)).astype(np.uint8), GRID)


@pytest.fixture(scope="module")
def wild(tmp_path_factory):
    """A network that changes much, and at random."""

    def at_random(state):
        for name, values in state.items():
            if name.endswith(".head.weight"):
                values.normal_(0, 5)

    folder = write_model(tmp_path_factory.mktemp("wild") / "model", network=TINY, change=at_random)
    grid = GRID.rescaled(2)
    images = np.stack([smooth_noise(grid.shape_zyx, seed) for seed in range(4)])
    return Corrector(open_model(folder), ClickScans(images, grid, 0))


@pytest.fixture(scope="module")
def by_likeness(tmp_path_factory):
    scan, _ = two_balls()
    model = open_model(write_click_model(tmp_path_factory.mktemp("like") / "model", "heart"))
    return Corrector(model, ClickScans(scan.voxels_zyx[None].astype(np.float32), scan.grid, 0))


@settings(max_examples=12)
@given(CLICKS)
def test_a_click_takes_effect_in_one_direction_nearby_and_spares_what_is_painted(wild, click):
    labels, before = blobs(), blobs().voxels_zyx
    painted = smooth_noise(GRID.shape_zyx, 2) > 1
    count = wild.apply(labels, click, painted=painted)
    (voxel,) = touched_voxels(click, GRID)
    values, changed = wild.task.values(click.structure), labels.voxels_zyx != before
    assert (labels.voxels_zyx[*voxel] in values) == click.adds
    assert count == changed.sum()
    assert (np.isin(before[changed], values) != click.adds).all()
    assert (np.isin(labels.voxels_zyx[changed], values) == click.adds).all()
    assert (distances_mm(GRID, GRID.to_lps_mm(voxel))[changed] < 46).all()
    changed[*voxel] = False
    assert not changed[painted].any()


@settings(max_examples=5)
@given(CLICKS, st.permutations(range(3)))
def test_the_order_and_direction_of_the_labels_axes_do_not_matter(wild, click, order):
    def turned(volume):
        matrix = volume.grid.zyx_to_lps[:, [*order, 3]].copy()
        voxels = volume.voxels_zyx.transpose(order)[::-1].copy()
        matrix[:, 3] += matrix[:, 0] * (len(voxels) - 1)
        matrix[:, 0] *= -1
        return Volume(voxels, Grid(voxels.shape, matrix))

    plain, other = blobs(), turned(blobs())
    wild.apply(plain, click)
    wild.apply(other, click)
    assert np.array_equal(turned(plain).voxels_zyx, other.voxels_zyx)


def test_a_click_starts_a_finding_and_a_later_one_does_not_undo_it(by_likeness):
    scan, (ball, _) = two_balls()
    labels = Volume(np.zeros(ball.shape, np.uint8), scan.grid)
    first, second = Click.of(("add", "LV", (15, 30, 30))), Click.of(("remove", "LV", (25.5, 30, 30)))
    by_likeness.apply(labels, first)
    assert dice(labels.voxels_zyx == 3, ball) > 0.95
    by_likeness.apply(labels, second, [first])
    assert (labels.voxels_zyx[20, 20, 10], labels.voxels_zyx[20, 20, 17]) == (3, 0)
    assert (labels.voxels_zyx == 3).sum() < 0.1 * ball.sum()


def test_a_scribble_takes_its_whole_path_and_all_that_it_crosses(by_likeness):
    scan, balls = two_balls()
    labels = Volume(np.zeros(scan.grid.shape_zyx, np.uint8), scan.grid)
    by_likeness.apply(labels, Click.of(("add", "LV", (20, 30, 30), (129, 30, 30), (400, 30, 30))))
    assert (labels.voxels_zyx[20, 20, 13:] == 3).all()
    assert all((labels.voxels_zyx[ball] == 3).mean() > 0.9 for ball in balls)


def test_the_simulated_user_clicks_in_the_middle_of_the_largest_error(by_likeness):
    scan, (one, other) = two_balls()
    labels = Volume(one * np.uint8(3), scan.grid)
    assert next_click(labels, {"LV": one}, by_likeness.task) is None
    labels.voxels_zyx[:3, :3, :3] = 3
    click = next_click(labels, {"LV": one, "RV": other}, by_likeness.task)
    assert click == Click("add", "RV", ((129, 30, 30),))


def test_a_click_deep_in_an_error_takes_what_the_network_doubts(by_likeness, monkeypatch):
    scans = ClickScans(np.ones((1, 48, 48, 48), np.float32), Grid.upright((48, 48, 48), (2, 2, 2)), 0)
    monkeypatch.setattr(proposal, "_logits", lambda *_: np.full((9, 48, 48, 48), -1, np.float32))

    def changed(mm_from_outline, earlier=()):
        labels = Volume(np.zeros(scans.grid.shape_zyx, np.uint16), scans.grid)
        labels.voxels_zyx[:20] = by_likeness.task.values("LV")[0]
        click = Click.of(("add", "LV", (48, 48, 38 + mm_from_outline)))
        return Corrector(by_likeness.model, scans).apply(labels, click, earlier)

    assert changed(2) == changed(30) == 1  # at the outline, and where a new finding would start
    assert 1000 < changed(10) < 8000  # the whole reach holds over 20,000
    assert changed(10, [Click.of(("remove", "LV", (48, 70, 48)))]) == 1
