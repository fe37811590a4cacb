"""MONAI's bundle, built here with random weights, against MONAI's own reading of its config."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from published import BUNDLE_NETWORK, write_brats_bundle, zipped
from small_cases import write_brain
from torch.nn import functional

from MultiModalSegLib import segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference import devices
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import model_folders
from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.segresnet import SegResNet
from MultiModalSegLib.workflows.models import add_model

pytestmark = [pytest.mark.platform, pytest.mark.usefixtures("publisher")]

NAME = "brats_mri_segmentation"
NETWORK = {**BUNDLE_NETWORK, "in_channels": 4, "out_channels": 3}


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
    bundle = write_brats_bundle(tmp_path / NAME, window_xyz, order)
    files, _ = write_brain(tmp_path, shape_zyx=(19, 22, 27))
    expected = monai_labels(bundle, [files[name] for name in order])
    assert np.bincount(expected.ravel(), minlength=4).min() > 100
    add_model(bundle)
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.bfloat16)  # which it must not use
    np.testing.assert_array_equal(segment(files, model=NAME, device="cpu").labels, expected)


@torch.no_grad()
def test_group_norm_is_exact_over_a_large_and_mostly_empty_window():
    torch.manual_seed(0)
    norm = SegResNet(Ports(4, 3), width=8).inner.conv_final[0]
    features = functional.pad(torch.randn(1, 8, 20, 20, 20), [40] * 6, value=0.3)
    expected = functional.group_norm(features, 8)
    torch.testing.assert_close(
        norm(features.to(memory_format=torch.channels_last_3d)), expected, atol=1e-3, rtol=0
    )


def test_a_scan_stored_another_way_is_turned_to_that_of_brats(tmp_path):
    add_model(write_brats_bundle(tmp_path / NAME))
    files, _ = write_brain(tmp_path, shape_zyx=(16, 18, 20))
    usual = segment(files, model=NAME).labels
    for path in files.values():
        scan = read_volume(path)
        ras = Grid(scan.grid.shape_zyx, scan.grid.zyx_to_lps * (1, -1, -1, 1))
        write_volume(Volume(scan.voxels_zyx[:, ::-1, ::-1], ras), path)
    np.testing.assert_array_equal(segment(files, model=NAME).labels[:, ::-1, ::-1], usual)


def test_the_name_downloads_the_bundle_and_its_folder_does_not(tmp_path, publisher, monkeypatch):
    publisher.publish(NAME, zipped(write_brats_bundle(tmp_path / NAME)).read_bytes(), checksum=True)
    monkeypatch.chdir(tmp_path)
    local = add_model(NAME, "local")
    assert not publisher.asked
    shutil.rmtree(NAME)
    Path(NAME).mkdir()  # as a folder of scans might be called
    assert main(["models", "add", NAME, "--agree"]) == 0
    fetched = model_folders()[NAME]
    assert (fetched / "fold0.safetensors").read_bytes() == local.weights_files[0].read_bytes()
    assert str(tmp_path) not in (fetched / "model.json").read_text()


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_in_a_bundle_is_run(tmp_path):
    mark = tmp_path / "ran"
    expression = f"$pathlib.Path({str(mark)!r}).touch()"
    bundle = write_brats_bundle(tmp_path / NAME, initialize=[expression], device=expression)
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
        ({"inferer": {"roi_size": [8, 8, 8], "sigma_scale": 1}}, "sigma_scale"),
        ({"order": ("t1", "t2")}, "from T1, T2"),
    ],
)
def test_a_bundle_that_would_answer_differently_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        add_model(write_brats_bundle(tmp_path / NAME, **changes))
    assert NAME not in model_folders()


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"PK\x03\x04 cut short"])
def test_damaged_weights_are_named(tmp_path, content):
    bundle = write_brats_bundle(tmp_path / NAME)
    (bundle / "models/model.pt").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.pt is damaged"):
        add_model(bundle)
    shutil.rmtree(bundle / "models")
    with pytest.raises(InputError, match=r"model\.pt is missing"):
        add_model(bundle)
