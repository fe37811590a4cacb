"""MONAI's bundle, built here with random weights, against MONAI's own reading of its config."""

import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from monai.networks.nets import SegResNet
from small_cases import write_brain

from MultiModalSegLib import segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference import devices
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import model_folders
from MultiModalSegLib.workflows.models import add_model

pytestmark = pytest.mark.platform

NAME = "brats_mri_segmentation"
NETWORK = {
    "init_filters": 8,
    "blocks_down": [1, 2, 1],
    "blocks_up": [1, 1],
    "in_channels": 4,
    "out_channels": 3,
}
SEQUENCES = {"t1ce": "T1c", "t1": "T1", "t2": "T2", "flair": "FLAIR"}


@pytest.fixture(autouse=True)
def empty_catalogue(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path / "home"))


def write_bundle(folder, window_xyz=(24, 24, 16), order=tuple(SEQUENCES), **changes):
    config = {
        "imports": ["$import pathlib"],
        "window": window_xyz,
        "network_def": {"_target_": "SegResNet", **NETWORK, "dropout_prob": 0.2},
        "preprocessing": {
            "_target_": "Compose",
            "transforms": [
                {"_target_": "LoadImaged", "keys": "image"},
                {"_target_": "NormalizeIntensityd", "keys": "image", "nonzero": True, "channel_wise": True},
            ],
        },
        "inferer": {"_target_": "SlidingWindowInferer", "roi_size": "@window", "overlap": 0.5},
        **changes,
    }
    ports = {
        "inputs": {"image": {"channel_def": dict(enumerate(SEQUENCES[name] for name in order))}},
        "outputs": {
            "pred": {"channel_def": dict(enumerate(["Tumor core", "Whole tumor", "Enhancing tumor"]))}
        },
    }
    for part in ("configs", "models"):
        (folder / part).mkdir(parents=True)
    (folder / "configs/inference.json").write_text(json.dumps(config))
    (folder / "configs/metadata.json").write_text(json.dumps({"network_data_format": ports}))
    torch.manual_seed(0)
    state = SegResNet(**NETWORK).state_dict()
    state["conv_final.2.conv.weight"] -= state["conv_final.2.conv.weight"].mean(1, keepdim=True)
    state["conv_final.2.conv.bias"].zero_()  # with the line above, each region covers about half the scan
    torch.save(state, folder / "models/model.pt")
    return folder


def monai_labels(bundle, files):
    """In our values, indexed z, y, x."""
    parser = ConfigParser()
    parser.read_config(bundle / "configs/inference.json")
    network = parser.get_parsed_content("network_def").eval()
    network.load_state_dict(torch.load(bundle / "models/model.pt", weights_only=True))
    images = parser.get_parsed_content("preprocessing")({"image": files})["image"]
    with torch.no_grad():
        core, whole, enhancing = (parser.get_parsed_content("inferer")(images[None], network)[0] > 0).numpy()
    return np.select([enhancing, core, whole], [3, 1, 2]).T


@pytest.mark.parametrize(
    ("window_xyz", "order"),
    [((32, 24, 24), ("t1ce", "t1", "t2", "flair")), ((16, 24, 12), ("flair", "t1ce", "t1", "t2"))],
    ids=["one padded window", "sliding windows and another order"],
)
def test_labels_are_those_of_monai(tmp_path, monkeypatch, window_xyz, order):
    bundle = write_bundle(tmp_path / NAME, window_xyz, order)
    files, _ = write_brain(tmp_path, shape_zyx=(19, 22, 27))
    expected = monai_labels(bundle, [files[name] for name in order])
    assert np.bincount(expected.ravel(), minlength=4).min() > 100
    add_model(bundle)
    assert (segment(files, model=NAME, device="cpu").labels == expected).mean() > 0.95  # perhaps in bfloat16
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.float32)
    np.testing.assert_array_equal(segment(files, model=NAME, device="cpu").labels, expected)


def test_a_scan_stored_another_way_is_turned_to_that_of_brats(tmp_path):

    add_model(write_bundle(tmp_path / NAME))
    files, _ = write_brain(tmp_path, shape_zyx=(16, 18, 20))
    usual = segment(files, model=NAME).labels
    for path in files.values():
        scan = read_volume(path)
        ras = Grid(scan.grid.shape_zyx, scan.grid.zyx_to_lps * (1, -1, -1, 1))
        write_volume(Volume(scan.voxels_zyx[:, ::-1, ::-1], ras), path)
    np.testing.assert_array_equal(segment(files, model=NAME).labels[:, ::-1, ::-1], usual)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a bundle on this machine, and the paths asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = write_bundle(tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", asked
        running.shutdown()


def test_the_name_downloads_the_bundle_and_a_folder_does_not(tmp_path, server, monkeypatch):
    url, asked = server
    monkeypatch.setattr("MultiModalSegLib.workflows.models.BUNDLE_URL", url)
    local = add_model(tmp_path / "served")
    assert not asked
    assert main(["models", "add", NAME]) == 0
    fetched = model_folders()[NAME]
    assert (fetched / "fold0.safetensors").read_bytes() == local.weights_files[0].read_bytes()
    assert str(tmp_path) not in (fetched / "model.json").read_text()


def test_a_failed_download_leaves_nothing(tmp_path, server, capsys):
    (tmp_path / "served/models/model.pt").unlink()
    assert main(["models", "add", NAME, "--url", server[0]]) == 2
    assert "models/model.pt" in capsys.readouterr().err
    assert not list((tmp_path / "home/models").iterdir())


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_in_a_bundle_is_run(tmp_path):
    mark = tmp_path / "ran"
    expression = f"$pathlib.Path({str(mark)!r}).touch()"
    bundle = write_bundle(tmp_path / NAME, initialize=[expression], device=expression)
    add_model(bundle)
    torch.save({"model": Touch(mark)}, bundle / "models/model.pt")
    with pytest.raises(InputError, match="holds code"):
        add_model(bundle, "other")
    assert not mark.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network_def": {"_target_": "UNet"}}, "UNet"),
        ({"network_def": {"_target_": "SegResNet", **NETWORK, "act": "gelu"}}, "act"),
        ({"network_def": {"_target_": "SegResNet", **NETWORK, "init_filters": 16}}, "do not fit"),
        ({"preprocessing": {"transforms": [{"_target_": "ScaleIntensityd"}]}}, "ScaleIntensityd"),
        ({"inferer": {}}, "not laid out"),
        ({"order": ("t1", "t2")}, "from T1, T2"),
    ],
)
def test_a_bundle_that_would_answer_differently_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        add_model(write_bundle(tmp_path / NAME, **changes))
    assert NAME not in model_folders()


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"PK\x03\x04 cut short"])
def test_damaged_weights_are_named(tmp_path, content):
    bundle = write_bundle(tmp_path / NAME)
    (bundle / "models/model.pt").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.pt is damaged"):
        add_model(bundle)
    shutil.rmtree(bundle / "models")
    with pytest.raises(InputError, match=r"model\.pt is missing"):
        add_model(bundle)
