"""Lack of memory gives one plain message, in whichever words the platform's libraries report it."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.inference.devices import CPU, full_device

pytestmark = pytest.mark.platform

GPU = torch.device("mps")
TOO_MUCH = {
    "torch": lambda *_, **__: torch.empty(2**58, dtype=torch.uint8),
    "numpy": lambda *_, **__: np.empty(2**58, np.uint8),
    "itk": lambda *_, **__: sitk.Image([2**19] * 3, sitk.sitkUInt8),
}


@pytest.mark.parametrize("library", TOO_MUCH)
def test_in_the_network(library, synthetic_files, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn.Conv3d, "forward", TOO_MUCH[library])
    with pytest.raises(InputError, match="computer ran out of memory"):
        segment({"t2": synthetic_files["t2"]}, tmp_path / "a.nii", device="cpu")


def test_a_file_too_large_to_read_is_not_called_damaged(synthetic_files, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sitk.ImageFileReader, "ReadImageInformation", TOO_MUCH["itk"])
    assert main(["segment", "--t2", str(synthetic_files["t2"]), "-o", str(tmp_path / "a.nii")]) == 2
    assert "computer ran out of memory" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("message", "full"),
    [
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 4096 bytes.", CPU),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes.", CPU),
        ("Invalid buffer size: 14.06 GB", GPU),
        ("MPS backend out of memory (MPS allocated: 8.00 GB)", GPU),
        ("Expected 5-dimensional input", None),
    ],
)
def test_the_memory_that_ran_out_is_told_from_the_error(message, full):
    assert full_device(RuntimeError(message), GPU) == full
