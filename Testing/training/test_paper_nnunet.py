"""Training through the real nnunetv2 planner and trainer."""

import json
import os

import numpy as np
import pytest
from small_cases import nnunet_labels, write_brain, write_heart

from MultiModalSegLib import segment, train
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.progress import Reporter

pytest.importorskip("nnunetv2")
pytestmark = [pytest.mark.platform, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

STEPS = 80
SMALL = {"width": 8, "patch": 16, "spacing": 1, "steps": STEPS, "learning_rate": 0.03}


class Interrupter(Reporter):
    def progress(self, stage, fraction):
        if stage.startswith("Fold 1"):
            raise KeyboardInterrupt


def test_an_interrupted_run_resumes_learns_and_answers_as_nnunet(tmp_path):
    cases = [write_brain(tmp_path / "data", f"patient{seed}", seed, (18, 20, 22)) for seed in range(3)]
    arguments = {
        "recipe": "nnunet",
        "folds": 2,
        "validation": ["patient2"],
        "settings": SMALL,
        "device": "cpu",
    }
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "data", tmp_path / "Müller 患者", reporter=Interrupter(), **arguments)
    run = tmp_path / "Müller 患者.run"
    first_log = (run / "fold0/log.jsonl").read_text()
    model = train(tmp_path / "data", tmp_path / "Müller 患者", **arguments)

    assert (run / "fold0/log.jsonl").read_text() == first_log
    assert f"2 network(s), {2 * STEPS} steps in all, on 2 labelled cases" in model.spec.card.training
    assert model.spec.nnunet.patch == (16, 16, 16)
    assert model.spec.network.arguments["layout"]["features_per_stage"][0] == 8
    assert not [name for name in os.environ if name.startswith("nnUNet_")]
    assert "patient" not in (model.folder / "model.json").read_text()
    assert {score.cases_from.split(",")[0] for score in model.spec.card.scores} == {
        "Validation",
        "Out-of-fold",
    }
    (splits,) = run.glob("nnunet/preprocessed/*/splits_final.json")
    assert sorted(fold["train"] for fold in json.loads(splits.read_text())) == [["case00000"], ["case00001"]]

    files, truth = cases[2]
    assert read_volume(files["t1"]).fingerprint() not in model.spec.training_fingerprints
    assert read_volume(cases[0][0]["t1"]).fingerprint() in model.spec.training_fingerprints
    labels = segment(files, model=model.folder, device="cpu").labels
    assert dice(labels > 0, truth > 0) > 0.8
    (results,) = run.glob("nnunet/results/*/*")
    ordered = [files[name] for name in ("t1ce", "t1", "t2", "flair")]
    np.testing.assert_array_equal(labels, nnunet_labels(results, ordered, tmp_path))


def test_ct_and_mr_together_are_refused(tmp_path):
    for modality in ("ct", "mr"):
        write_heart(tmp_path / "data", modality)
    with pytest.raises(InputError, match="same scans in every case"):
        train(tmp_path / "data", tmp_path / "model", recipe="nnunet", folds=1)
