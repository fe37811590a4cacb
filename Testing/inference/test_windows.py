import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from MultiModalSegLib import InputError
from MultiModalSegLib.inference import devices, windows
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import SILENT, Reporter

IMAGES = torch.rand(1, 70, 90, 100, generator=torch.Generator().manual_seed(0))


class Doubler(Network):
    """Runs out of memory above a number of voxels; a meta device stands for a GPU with none to spare."""

    size_multiple, features_per_voxel = 16, 4

    def __init__(self, most_voxels=float("inf")):
        super().__init__()
        self.most_voxels, self.identity = most_voxels, nn.Identity()

    def forward(self, images, stream):
        assert all(size % 16 == 0 for size in images.shape[2:])
        if images.is_meta or images.numel() > self.most_voxels:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return images * 2


class Notices(Reporter, list):
    notice = list.append


def test_odd_sizes_are_padded_and_cut_back():
    logits, _ = windows.run_network(Doubler(), IMAGES, 0, devices.CPU, SILENT)
    assert torch.allclose(logits, IMAGES * 2, atol=0.01)


def test_too_little_memory_gives_smaller_windows_and_says_so():
    notices = Notices()
    logits, _ = windows.run_network(Doubler(most_voxels=500_000), IMAGES, 0, devices.CPU, notices)
    assert torch.allclose(logits, IMAGES * 2, atol=0.01)
    assert "smaller windows" in notices[0].cause


def test_a_full_gpu_hands_over_to_the_cpu():
    notices = Notices()
    logits, device = windows.run_network(Doubler(), IMAGES, 0, torch.device("meta"), notices)
    assert device == devices.CPU
    assert torch.allclose(logits, IMAGES * 2, atol=0.01)
    assert "smaller windows" in notices[0].cause
    assert "CPU is used" in notices[-1].cause


def test_no_memory_at_all_is_a_plain_error():
    with pytest.raises(InputError, match="out of memory"):
        windows.run_network(Doubler(most_voxels=0), IMAGES, 0, devices.CPU, SILENT)


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(InputError, match=name):
        devices.choose_device(name, SILENT)


@given(st.tuples(*[st.integers(40, 300)] * 3), st.floats(0.3, 0.99))
def test_windows_fit_and_do_little_work_twice(shape, share):
    most_voxels = max(share * math.prod(shape), windows._SMALLEST_WINDOW_VOXELS)  # as run_network asks
    window = windows._window(torch.Size(shape), most_voxels, 4)
    steps = [int(side * (1 - window.overlap)) for side in window.size_zyx]
    counts = 1 + np.ceil((np.array(shape) - window.size_zyx) / steps)
    assert math.prod(window.size_zyx) <= most_voxels
    assert counts.prod() * math.prod(window.size_zyx) < 2 * math.prod(shape)
