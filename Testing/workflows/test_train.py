import json

import numpy as np
import pytest
from toy_data import QUICK, write_brains, write_hearts

from MultiModalSegLib import InputError, segment, train
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.runs import checkpoints

pytestmark = pytest.mark.platform

NAMES = ["alice_s1", "alice_s2", "bruno", "chloé", "dana"]
MM_WHS = (205, 420, 500, 550, 600, 820, 850)


@pytest.fixture(scope="module")
def brains(tmp_path_factory):
    return write_brains(tmp_path_factory.mktemp("brains"), NAMES)


class StopAt(Reporter):
    def __init__(self, stage):
        self.stage = stage

    def progress(self, stage, fraction):
        if self.stage in stage:
            raise KeyboardInterrupt


def test_it_learns_and_the_model_names_no_case(brains, tmp_path):
    (tmp_path / "list.txt").write_text("\ufeffALICE_s1\r\n", encoding="utf-8")
    model = train(brains, tmp_path / "m", validation=tmp_path / "list.txt", settings=QUICK | {"steps": 120})
    whole = next(score for score in model.spec.card.scores if score.structure == "WT")
    assert whole.cases == 2  # the patient's other visit is held out too
    assert whole.dice > 0.8
    fingerprints = {name: read_volume(brains / name / f"{name}_t1.nii.gz").fingerprint() for name in NAMES}
    assert [name for name in NAMES if fingerprints[name] in model.spec.training_fingerprints] == NAMES[2:]
    for path in model.folder.iterdir():
        assert not any(word.encode() in path.read_bytes() for word in ("alice", "bruno", str(brains)))
    with pytest.raises(InputError, match="exists already"):
        train(brains, tmp_path / "m", settings=QUICK)


def test_folds_test_every_patient_once(brains, tmp_path):
    model = train(brains, tmp_path / "m", folds=2, settings=QUICK)
    folds = json.loads((tmp_path / "m.run" / "run.json").read_text())["folds"]
    assert sorted(folds[0]["test"] + folds[1]["test"]) == ["alice", "bruno", "chloé", "dana"]
    assert all(not set(fold["test"]) & set(fold["training"]) for fold in folds)
    assert len(model.weights_files) == 2
    assert model.spec.card.scores[0].cases == len(NAMES)


def test_a_resumed_run_equals_an_unbroken_one(brains, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    unbroken = train(brains, tmp_path / "a", settings=QUICK)
    with pytest.raises(KeyboardInterrupt):
        train(brains, tmp_path / "b", settings=QUICK, reporter=StopAt("Step 4"))
    assert not (tmp_path / "b").exists()
    with pytest.raises(InputError, match="other settings"):
        train(brains, tmp_path / "b", settings=QUICK | {"batch": 1})
    resumed = train(brains, tmp_path / "b", settings=QUICK, reporter=StopAt("Step 2"))
    assert resumed.weights_files[0].read_bytes() == unbroken.weights_files[0].read_bytes()


def test_all_problems_are_listed_before_training(tmp_path):
    data = write_brains(tmp_path / "data", ["a", "b", "c"])
    (data / "a" / "a_seg.nii.gz").unlink()
    (data / "c" / "c_seg.nii.gz").write_text("broken")
    with pytest.raises(InputError, match=r"(?s)a needs one label file.*c_seg"):
        train(data, tmp_path / "m", settings=QUICK)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"validation": "bruno,nobody"}, "nobody"),
        ({"settings": {"sampling.pach": 3}}, "sampling.pach"),
        ({"settings": {"patch": 30}}, "multiple of 8"),
        ({"settings": {"optimiser.clip_norm": float("inf")}}, "clip_norm must be finite"),
        ({"settings": QUICK | {"width": float("inf")}}, "arguments of network"),
        ({"folds": 9}, "too few"),
        ({"recipe": "unheard-of"}, "no recipe"),
        ({"settings": QUICK | {"learning_rate": 1e30}}, "diverged"),
    ],
)
def test_bad_requests_are_named(brains, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(brains, tmp_path / "m", **options)


def test_mr_structures_without_labels_are_learnt_from_ct(tmp_path):
    """The MR scans mark only the left atrium; the rest must not be trained as background."""
    ct = write_hearts(tmp_path / "ct", ["a", "b"], MM_WHS)
    mr = write_hearts(tmp_path / "mr", ["la_001", "la_002"], (0, 1, 0, 0, 0, 0, 0))
    levels = {name: [n / 7, n / 7] for n, name in enumerate(["MYO", "LA", "LV", "RA", "RV", "AA", "PA"], 1)}
    steady = {
        "sampling.rotation_probability": 0,
        "sampling.scale_probability": 0,
        "sampling.out_of_place": 0.05,
    }
    changes = {"steps": 320, "patch": 32, "synthesis.brightness": levels, "self_training_at": [0.7]}
    settings = QUICK | steady | changes | {"learning_rate": 0.015, "split.test_share": 0}
    model = train([ct, mr], tmp_path / "m", recipe="heart", settings=settings)
    labels = segment(mr / "la_001", model=model.folder, force=True).labels
    truth = np.searchsorted((0, *MM_WHS), read_volume(ct / "a" / "a_label.nii.gz").voxels_zyx)
    assert np.mean(labels[truth > 0] == truth[truth > 0]) > 0.8  # the left atrium alone is 0.14
    assert list((tmp_path / "m.run" / "fold0" / "model-labelled1").iterdir())
