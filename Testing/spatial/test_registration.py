"""Registration against known transforms, on the synthetic head."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from MultiModalSegLib import InputError
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.intake import register_rigidly
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.alignment import are_aligned
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.tasks.brain.phantom import synthetic_head


@pytest.fixture(scope="module")
def scans():
    return synthetic_head()[0]


def motion(seed, degrees, shift_mm, centre):
    axis, direction = (
        vector / np.linalg.norm(vector) for vector in np.random.default_rng(seed).normal(size=(2, 3))
    )
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix()
    matrix[:3, 3] = centre - matrix[:3, :3] @ centre + direction * shift_mm
    return matrix


def exam_of(first, second):
    return Exam({"a": first, "b": second}, first.grid, {"a": "a.nii", "b": "b.nii"})


@pytest.mark.parametrize(("seed", "degrees", "shift_mm"), [(0, 3, 4), (1, 8, 12), (2, 12, 90)])
def test_a_known_motion_is_found_to_half_a_millimetre(scans, seed, degrees, shift_mm):
    fixed, other = scans["t1"], scans["t2"]
    points = fixed.grid.to_lps_mm(np.argwhere(fixed.voxels_zyx)[::997])
    known = motion(seed, degrees, shift_mm, points.mean(axis=0))
    moved = Volume(other.voxels_zyx, Grid(other.grid.shape_zyx, known @ other.grid.zyx_to_lps))
    assert not are_aligned({"a": MaskedScan.of_foreground(fixed), "b": MaskedScan.of_foreground(moved)})
    ready = register_rigidly(exam_of(fixed, moved), CPU, SILENT)
    error = (ready.transforms["b"] - known)[:3]
    assert np.linalg.norm(points @ error[:, :3].T + error[:, 3], axis=1).mean() < 0.5
    assert ready.on_one_grid
    assert np.corrcoef(ready.scans["b"].voxels_zyx.ravel(), other.voxels_zyx.ravel())[0, 1] > 0.99


def test_scans_that_are_in_place_are_seen_to_be(scans):
    assert are_aligned({name: MaskedScan.of_foreground(scan) for name, scan in scans.items()})


def test_scans_of_different_things_are_refused(scans):
    fixed = scans["t1"]
    noise = np.random.default_rng(0).uniform(100, 900, fixed.grid.shape_zyx) * (fixed.voxels_zyx > 0)
    with pytest.raises(InputError, match="cannot be registered") as refusal:
        register_rigidly(exam_of(fixed, Volume(noise.astype(np.float32), fixed.grid)), CPU, SILENT)
    assert (refusal.value.notes[0].code, refusal.value.notes[0].subject) == ("unregistered", "b.nii")
