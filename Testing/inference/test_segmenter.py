"""Ensembles, and networks that give no numbers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from small_cases import write_brain
from untrained import write_model

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.inference import devices
from MultiModalSegLib.models.folder import open_model, write_description
from MultiModalSegLib.models.spec import Postprocessing
from MultiModalSegLib.networks.compact import CompactUNet


def test_the_order_of_an_ensemble_does_not_matter(tmp_path):
    files = write_brain(tmp_path)[0]
    models = [write_model(tmp_path / name, seed) for seed, name in enumerate("abc")]
    raw = segment(files, model=models).labels
    write_description(
        models[2], replace(open_model(models[2]).spec, postprocessing=Postprocessing(one_piece_each=True))
    )
    one, other = (segment(files, model=order).labels for order in (models, models[::-1]))
    assert np.array_equal(one, other) and not np.array_equal(one, raw)


def test_an_overflow_in_16_bits_is_tried_again_in_32(tmp_path, monkeypatch):
    files, model, forward = write_brain(tmp_path)[0], write_model(tmp_path / "model"), CompactUNet.forward
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.float32)
    expected = segment(files, model=model, device="cpu").labels

    def overflowing(network, images, stream):
        logits = forward(network, images, stream)
        return logits if images.dtype == torch.float32 else logits * torch.nan

    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.bfloat16)
    monkeypatch.setattr(CompactUNet, "forward", overflowing)
    assert expected.any() and np.array_equal(segment(files, model=model, device="cpu").labels, expected)


def test_a_network_that_never_gives_numbers_is_an_error_and_no_empty_result(tmp_path):
    def spoil(state):
        next(value for value in state.values() if value.dim() == 5).view(-1)[0] = torch.nan

    with pytest.raises(InputError, match="not numbers"):
        segment(
            write_brain(tmp_path)[0],
            tmp_path / "out.nii",
            model=write_model(tmp_path / "model", change=spoil),
        )
    assert not (tmp_path / "out.nii").exists()
