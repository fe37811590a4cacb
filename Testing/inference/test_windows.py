import pytest
import torch
from torch import nn

from MultiModalSegLib import InputError
from MultiModalSegLib.inference import devices, windows
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.reporting import SILENT, Reporter

IMAGES = torch.rand(1, 70, 90, 100, generator=torch.Generator().manual_seed(0))
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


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
    assert "smaller windows" in notices[0]


def test_a_full_gpu_hands_over_to_the_cpu():
    notices = Notices()
    logits, device = windows.run_network(Doubler(), IMAGES, 0, torch.device("meta"), notices)
    assert device == devices.CPU
    assert torch.allclose(logits, IMAGES * 2, atol=0.01)
    assert "smaller windows" in notices[0]
    assert "CPU is used" in notices[-1]


def test_no_memory_at_all_is_a_plain_error():
    with pytest.raises(InputError, match="out of memory"):
        windows.run_network(Doubler(most_voxels=0), IMAGES, 0, devices.CPU, SILENT)


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(InputError, match=name):
        devices.choose_device(name, SILENT)


@needs_cuda
def test_cuda_agrees_with_the_cpu(synthetic_files):
    from MultiModalSegLib import segment
    from MultiModalSegLib.evaluation.overlap import dice

    on_gpu, on_cpu = (segment(synthetic_files, device=device) for device in ("cuda", "cpu"))
    assert on_gpu.cases[0].device == "cuda"
    assert dice(on_gpu.labels > 0, on_cpu.labels > 0) > 0.99
