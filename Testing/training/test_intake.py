"""A user's own task asks for registration or skull stripping, and gets it in training and in segmenting."""

import numpy as np
import pytest
from exam_changes import in_drawn_skull, padded
from toy_data import QUICK

from MultiModalSegLib import segment, train
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from MultiModalSegLib.training.data.examples import load_example

TINY = QUICK | {"width": 4, "steps": 1, "spacing": 4, "split.test_share": 0}


@pytest.fixture(scope="module")
def head():
    return synthetic_head()


def trained(folder, scans, labels, settings):
    """The images and codes that the network was given, and the notes of segmenting the same case."""
    files = {name: folder / "data" / f"p1_{name}.nii" for name in scans}
    for name, scan in scans.items():
        write_volume(scan, files[name])
    write_volume(Volume((labels.voxels_zyx > 0) * np.uint8(9), labels.grid), folder / "data" / "p1_seg.nii")
    model = train(folder / "data", folder / "m", settings=TINY | settings)
    assert model.spec.task.name.startswith("own-")
    (example,) = map(load_example, (folder / "m.run" / "cache").iterdir())
    notes = " ".join(map(str, segment(files, model=model.folder, device="cpu").cases[0].notes))
    return np.asarray(example.images, np.float32), np.asarray(example.codes), notes


@pytest.mark.parametrize("asked", [True, False])
def test_an_own_task_can_ask_for_registration(head, tmp_path, asked):
    scans, labels = head
    matrix = labels.grid.zyx_to_lps.copy()
    matrix[:3, 3] += (14, -9, 6)
    astray = Volume(scans["flair"].voxels_zyx, Grid(labels.grid.shape_zyx, matrix))
    settings = {"preprocessing.registered": asked}
    images, _, notes = trained(tmp_path, {"early": scans["t1"], "late": astray}, labels, settings)
    early, late = images > 0.15
    assert ((early & late).sum() > 0.93 * (early | late).sum()) == asked
    assert ("were registered to early" in notes) == asked


def test_an_own_task_can_ask_for_skull_stripping(head, tmp_path):
    scans, labels = head
    whole, settings = in_drawn_skull(scans["t1"]), {"preprocessing.skull_stripped": True}
    images, codes, notes = trained(tmp_path, {"scan": whole}, padded(labels, 12, 12), settings)
    brain, tumour, skull = (np.count_nonzero(v.voxels_zyx) / 4**3 for v in (scans["t1"], labels, whole))
    assert skull > 1.5 * brain
    assert np.count_nonzero(images > 0.2) == pytest.approx(brain, rel=0.2)
    assert np.count_nonzero(codes) == pytest.approx(tumour, rel=0.1)
    assert "skull was removed" in notes
