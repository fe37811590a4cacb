"""The networks against the figures that the papers give."""

from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.nn import functional

from MultiModalSegLib.inference import devices
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.models.spec import Window
from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.grouped import BranchConv
from MultiModalSegLib.networks.layers import Conv3d, ConvTranspose3d
from MultiModalSegLib.networks.scalenet import ScalableLayer
from MultiModalSegLib.networks.table import network_class
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.training.recipe import load_recipe

BRATS_2015 = Ports(inputs=4, outputs=6)


def build(recipe, ports, **changes):
    torch.manual_seed(0)
    network = load_recipe(recipe).network
    return network_class(network.name)(ports, **{**network.arguments, **changes})


def kernel_weights(recipe, ports, **changes):
    with torch.device("meta"):
        return sum(p.numel() for p in build(recipe, ports, **changes).parameters() if p.dim() > 1)


@pytest.mark.parametrize(
    ("recipe", "table_1_millions", "weights"),
    [
        ("sn31ave1", 0.83, 831_136),
        ("sn31ave2", 0.85, 853_152),
        ("sn31ave3", 0.88, 875_168),
        ("sn31max2", 0.85, 853_152),
        ("sn33ave2", 0.92, 919_712),
        ("hemis-like", 0.89, 892_064),
        ("classic-cnn", 1.15, 1_147_104),
    ],
)
def test_scalenets_have_the_sizes_of_table_1(recipe, table_1_millions, weights):
    assert kernel_weights(recipe, BRATS_2015) == weights
    assert round(weights / 1e6, 2) == table_1_millions


@pytest.mark.parametrize(
    ("recipe", "ports", "millions"),
    [
        ("single-stream", Ports(1, 8, 2), 40.8),
        ("dv1", Ports(1, 8, 2), 51.7),
        ("dv2", Ports(1, 8, 2), 40.9),
        ("dv3", Ports(1, 8, 2), 70.8),
        ("dv4", Ports(1, 8, 2), 65.3),
        ("brain-unet", Ports(4, 4), 19.3),
        ("deepmedic", Ports(4, 4), 5.1),
    ],
)
def test_sizes_of_the_thesis_networks(recipe, ports, millions):
    assert round(kernel_weights(recipe, ports) / 1e6, 1) == millions


def reach(network, shape, voxel):
    """The positions along the last axis that one output voxel depends on."""
    for module in network.double().eval().modules():
        if isinstance(module, nn.Conv3d):  # with all signs positive, no ReLU hides a path
            module.weight.data.abs_()
    images = torch.rand(1, 4, *shape, dtype=torch.float64).add(1).requires_grad_()
    network(images)[0, 0, *voxel].backward()
    return images.grad.sum((0, 1, 2, 3)).nonzero().flatten().tolist()


@pytest.mark.parametrize(
    ("recipe", "side"),
    [
        ("highres3dnet", 87),
        ("sn31ave1", 87),
        ("sn31ave2", 87),
        ("sn31ave3", 87),
        ("sn31max2", 87),
        ("hemis-like", 87),
        ("classic-cnn", 87),
        ("sn33ave2", 95),
    ],
)
def test_receptive_field(recipe, side):
    seen = reach(build(recipe, BRATS_2015, width=2), (4, 4, 104), (1, 1, 51))
    assert seen == list(range(51 - side // 2, 52 + side // 2))


def test_subgrids_give_what_dilated_convolutions_give():
    network = build("highres3dnet", BRATS_2015, width=2).double()
    images = torch.randn(2, 4, 12, 8, 16, dtype=torch.float64)
    fast = network(images)
    for stage, dilation in ((network.dilated_by_2, 2), (network.dilated_by_4, 4)):
        for module in stage.modules():
            if isinstance(module, nn.Conv3d):
                module.dilation = module.padding = (dilation,) * 3
    plain = nn.Sequential(*network.children())(images)
    torch.testing.assert_close(fast, plain)


@pytest.mark.parametrize(("inputs", "outputs", "branches"), [(4, 4, 16), (1, 16, 4), (3, 3, 10), (16, 16, 3)])
def test_packed_branches_give_what_a_grouped_convolution_gives(inputs, outputs, branches):
    torch.manual_seed(0)
    layer, features = BranchConv(inputs, outputs, 3, branches), torch.randn(2, inputs * branches, 3, 4, 5)
    expected = functional.conv3d(features, layer.weight, padding=1, groups=branches)
    torch.testing.assert_close(layer(features), expected)


def channels_moved_by(layer, channel):
    features = torch.randn(1, 12, 4, 4, 4)
    changed = features.clone()
    changed[0, channel] += 3
    return (layer.eval()(changed) - layer(features)).abs().amax((0, 2, 3, 4)).nonzero().flatten().tolist()


def test_a_scalable_layer_mixes_features_and_modalities_apart():
    torch.manual_seed(0)
    assert channels_moved_by(ScalableLayer(3, 4, (3, 1), across_modalities=False), 5) == [4, 5, 6, 7]
    layer = ScalableLayer(3, 4, (3, 1), across_modalities=True)
    layer.across_features = nn.Identity()
    assert channels_moved_by(layer, 5) == [1, 5, 9]


@pytest.mark.parametrize("merge", ["mean", "max", "concatenate"])
@pytest.mark.parametrize("modalities", [1, 3, 6])
def test_any_number_of_modalities_shares_one_frontend(merge, modalities):
    network, usual = (build("sn31ave1", Ports(n, 5), width=2, merge=merge) for n in (modalities, 4))
    assert network(torch.randn(1, modalities, 8, 8, 8)).shape == (1, 5, 8, 8, 8)
    frontends = [
        {name: p.shape for name, p in each.named_parameters() if not name.startswith("backend")}
        for each in (network, usual)
    ]
    assert frontends[0] == frontends[1]


def test_deepmedic_pathways_are_centred_on_their_voxel():
    network = build("deepmedic", Ports(4, 4), width=1)
    context = network.context
    for pathway, scale in zip(network.pathways, (1, 3, 5), strict=True):
        pathway.forward = lambda images, own=pathway.forward: own(images, context)
        seen = reach(pathway, (2 * context + 1, 2 * context + 1, 2 * context + 15), (0, 0, 7))
        assert len(seen) == 17
        assert {b - a for a, b in pairwise(seen)} == {scale}
        assert seen[8] == context + 7


def test_tiles_of_an_unpadded_network_see_their_real_surroundings(monkeypatch):
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.float32)
    network, images = build("deepmedic", Ports(4, 4), width=1).eval(), torch.randn(4, 5, 6, 28)
    whole, _ = run_network(network, images, 0, devices.CPU, SILENT)
    tiled, _ = run_network(network, images, 0, devices.CPU, SILENT, Window((5, 6, 15)))
    off_the_seam = [*range(14), *range(16, 28)]  # the head's one padded layer cannot see across it
    torch.testing.assert_close(tiled[..., off_the_seam], whole[..., off_the_seam], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("make", "side"),
    [
        (lambda: Conv3d(16, 16, 5, padding=2), 4),
        (lambda: ConvTranspose3d(16, 16, 5, 2, 2, output_padding=1), 2),
        (lambda: BranchConv(4, 4, 3, branches=4), 2),
    ],
)
def test_kernels_larger_than_their_input_get_right_gradients_in_bfloat16(make, side):
    torch.manual_seed(0)
    layer = make().to(memory_format=torch.channels_last_3d)
    features = torch.randn(2, 16, side, side, side).contiguous(memory_format=torch.channels_last_3d)
    (expected,) = torch.autograd.grad(layer(features).square().sum(), layer.weight)
    with torch.autocast("cpu", torch.bfloat16):
        result = layer(features)
    (gradient,) = torch.autograd.grad(result.float().square().sum(), layer.weight)
    assert (gradient - expected).abs().max() < 0.03 * expected.abs().max()
