import pytest
import torch
from torch import nn

from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.compact import CompactUNet


@pytest.mark.parametrize("sharing", ["all", "dv4"])
@torch.no_grad()
def test_folding_keeps_each_streams_answer(sharing):
    torch.manual_seed(0)
    network = CompactUNet(Ports(1, 3, streams=2), width=8, sharing=sharing).eval()
    for norm in (module for module in network.modules() if isinstance(module, nn.BatchNorm3d)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.uniform_(0.3, 1.2)
    images = torch.randn(1, 1, 16, 16, 16)
    before = [network(images, stream) for stream in range(2)]
    network.fold_norms()
    assert not torch.allclose(*before, atol=0.1)
    for stream, expected in enumerate(before):
        assert torch.allclose(network(images, stream), expected, atol=1e-4)
