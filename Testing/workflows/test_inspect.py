import json
from argparse import ArgumentParser

import pytest
import torch
from small_cases import write_brain, write_heart
from torch import nn
from untrained import TINY, write_model

from MultiModalSegLib import InputError, inspect_model
from MultiModalSegLib.cli.commands import inspection
from MultiModalSegLib.inspection.kernels import kernel_similarities
from MultiModalSegLib.inspection.receptive_field import receptive_field
from MultiModalSegLib.inspection.tracing import Trace
from MultiModalSegLib.models.spec import NetworkSpec
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import SILENT


class Chain(Network):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, images, stream=0):
        return self.layers(images)


@pytest.mark.parametrize(
    ("activation", "dead"), [(nn.ReLU(inplace=True), 2), (nn.ELU(inplace=True), 1), (nn.PReLU(init=-0.5), 2)]
)
def test_a_channel_is_dead_if_it_is_so_in_every_window(activation, dead):
    network, trace = Chain(activation), Trace()
    with torch.no_grad(), trace.watching(network):
        for levels in ([-20.0, -1, 1, -20], [-20.0, -1, -20, 1]):
            network(torch.tensor(levels).view(1, 4, 1, 1, 1).repeat(1, 1, 2, 2, 2))
    assert [(layer.channels, layer.dead) for layer in trace.activations] == [(4, dead)]


def test_operations_are_counted():
    network, trace = Chain(nn.Conv3d(2, 4, 2, stride=2), nn.ConvTranspose3d(4, 3, 2, stride=2)), Trace()
    with trace.watching(network):
        network(torch.zeros(1, 2, 4, 4, 4))
    assert trace.multiply_adds == 8 * (2 * 4 * 8) + 8 * (4 * 3 * 8)


def test_the_receptive_field_of_each_axis():
    wide = nn.Conv3d(2, 2, (1, 3, 5), padding=(0, 1, 100), dilation=(1, 1, 50))
    field = receptive_field(Chain(nn.Conv3d(1, 2, 3, padding=1), nn.GroupNorm(1, 2), nn.ReLU(), wide), 1, 0)
    assert field.voxels_zyx == (3, 5, 203)
    assert field.normalises_over_window


def test_kernel_similarity_ignores_the_order_of_filters():
    torch.manual_seed(0)
    one, shuffled, other = (nn.Conv3d(8, 16, 3) for _ in range(3))
    shuffled.weight.data = one.weight.data.flip(0) * 2
    same, unlike = kernel_similarities({"a": one, "b": one}, {"a": shuffled, "b": other})
    assert (same.matched, same.spatial) == pytest.approx((1, 1))
    assert unlike.matched == pytest.approx(unlike.by_chance, abs=0.03)
    assert abs(unlike.spatial) < 0.2


def test_a_refused_scan_can_be_forced(tmp_path):
    files, _ = write_brain(tmp_path)
    model, scans = write_model(tmp_path / "m"), files | {"t2": next(tmp_path.rglob("*_seg.nii.gz"))}
    with pytest.raises(InputError, match="force=True"):
        inspect_model(model, scans)
    assert inspect_model(model, scans, force=True).dead


def test_the_command_finds_channels_that_were_killed(tmp_path):
    def kill(state):
        first = next(name for name in state if name.endswith("norm.0.bias"))
        state[first][:3] = -1000

    files, _ = write_brain(tmp_path)
    model, plot = write_model(tmp_path / "m", change=kill), tmp_path / "plot.png"
    inspection.add_arguments(parser := ArgumentParser())
    arguments = [model, files["t1"].parent, "--against", write_model(tmp_path / "other"), "--plot", plot]
    arguments += ["--json", tmp_path / "found.json"]
    outcome = inspection.run(parser.parse_args(list(map(str, arguments))), SILENT)
    found = json.loads((tmp_path / "found.json").read_text())
    first = found["dead"][0]["layers"][0]
    assert (first["kind"], first["channels"], first["dead"]) == ("relu", 4, 3)
    assert first["layer"] in outcome.text
    assert [layer["matched"] for layer in found["kernels"][0]["layers"]] == pytest.approx([1] * 7)
    assert plot.read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="replace an input"):
        inspect_model(model, json=model / "model.json")


def test_streams_are_compared_where_they_are_not_shared(tmp_path):
    network = NetworkSpec(TINY.name, {**TINY.arguments, "sharing": "dv3"})
    scans = write_heart(tmp_path, "ct")[0] | write_heart(tmp_path, "mr")[0]
    found = inspect_model(write_model(tmp_path / "m", task="heart", network=network), scans)
    (streams,) = found.kernels
    assert [layer.shared for layer in streams.layers] == [True] * 4 + [False] * 3
    assert [run.layers[-1].layer.split(".")[:3] for run in found.dead] == [["decoders", "0", n] for n in "01"]


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "field"),
    [
        ("thesis-unet", {"width": 2, "kernels": [3, 3]}, "elu", None),
        ("highres3dnet", {"width": 2}, "relu", 87),  # 3 + 12 x (1 + 2 + 4)
        ("scalenet", {"width": 2, "merge": "max"}, "relu", 87),
        ("deepmedic", {"width": 2, "scales": [1]}, "prelu", 19),  # eight 3x3x3 layers and the fusion
        ("segresnet", {"width": 8, "blocks_down": [1, 1], "blocks_up": [1]}, "relu", None),
    ],
)
def test_every_kind_of_network(tmp_path, name, arguments, kind, field):
    found = inspect_model(
        write_model(tmp_path / "m", network=NetworkSpec(name, arguments)), write_brain(tmp_path)[0]
    )
    assert {layer.kind for layer in found.dead[0].layers} == {kind}
    assert found.multiply_adds_per_voxel > 0
    assert found.receptive_field_zyx == (field,) * 3 if field else 9 < min(found.receptive_field_zyx) < 60
    assert found.normalises_over_window == (name == "segresnet")
