"""The GPU's path: on a stand-in everywhere, and on a real GPU where there is one (pytest -m cuda)."""

import numpy as np
import pytest
import torch
from pretend_gpu import GPU, PretendGpu
from small_cases import write_brain, write_heart
from untrained import write_model

from MultiModalSegLib import segment, train
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.inference import devices
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.progress import SILENT


def on_cuda(test):
    return pytest.mark.cuda(pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")(test))


def exam_of(files, spacing_mm):
    scans = {name: read_volume(path).voxels_zyx for name, path in files.items()}
    grid = Grid.upright(next(iter(scans.values())).shape, (spacing_mm,) * 3)
    return OpenExam(
        Exam(
            {name: Volume(v, grid) for name, v in scans.items()}, grid, dict.fromkeys(scans, ""), trusted=True
        )
    )


def test_the_pretend_gpu_is_strict():
    with PretendGpu():
        there = torch.ones(3).to(GPU)
        with pytest.raises(AssertionError, match="mixes"):
            there + torch.ones(3)
        with pytest.raises(AssertionError, match="array"):
            (there * 2).numpy()
        assert there.cpu().numpy().sum() == 3


@pytest.mark.parametrize("task", ["brain", "heart"])
def test_only_labels_and_masks_leave_the_card(task, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.float32)
    files = write_brain(tmp_path)[0] if task == "brain" else write_heart(tmp_path, "ct")[0]
    models = [find_model(task), find_model(write_model(tmp_path / "own", members=2, task=task))]
    expected = segment_exam(exam_of(files, 2), models, devices.CPU, SILENT, uncertain=True)
    with PretendGpu() as gpu:
        found = segment_exam(exam_of(files, 2), models, GPU, SILENT, uncertain=True)
    assert np.array_equal(found.labels.voxels_zyx, expected.labels.voxels_zyx)
    assert np.array_equal(found.uncertainty.voxels_zyx, expected.uncertainty.voxels_zyx)
    assert gpu.calls["conv3d"] and gpu.calls["matmul"] and gpu.brought_back
    assert not any(kind.is_floating_point for kind in gpu.brought_back)


@pytest.mark.parametrize("step", ["zeros", "softmax", "conv3d"])
def test_the_cpu_takes_over_wherever_the_card_is_full(step, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.float32)
    exam, models = exam_of(write_heart(tmp_path, "ct")[0], 2), [find_model("heart")]
    with PretendGpu(full_at=step):
        assert segment_exam(exam, models, GPU, SILENT).device == "cpu"


@on_cuda
@pytest.mark.parametrize("models", [["brain"], ["brain", "brain-scalenet"]])
def test_cuda_agrees_with_the_cpu(synthetic_files, models, tmp_path):
    on_gpu, on_cpu = (
        segment(synthetic_files, model=models, device=name, save_uncertainty=tmp_path / f"{name}.nii")
        for name in ("cuda", "cpu")
    )
    assert on_gpu.cases[0].device == "cuda"
    assert dice(on_gpu.labels > 0, on_cpu.labels > 0) > 0.99
    one, other = (read_volume(tmp_path / f"{name}.nii").voxels_zyx.astype(int) for name in ("cuda", "cpu"))
    assert np.abs(one - other).mean() < 0.1


@on_cuda
def test_cuda_trains(tmp_path):
    for seed in range(5):
        write_brain(tmp_path / "data", f"case{seed}", seed)
    settings = {"patch": 16, "steps": 150, "width": 16, "preprocessing.skull_stripped": False}
    model = train(tmp_path / "data", tmp_path / "model", recipe="brain", settings=settings, device="cuda")
    assert next(score.dice for score in model.spec.card.scores if score.structure == "WT") > 0.8
