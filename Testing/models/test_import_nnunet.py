"""nnU-Net folders, built here with random weights, against nnunetv2's own predictor."""

import json

import numpy as np
import pytest
import torch
from exam_changes import in_drawn_skull, saved
from small_cases import nnunet_labels, write_brain

from MultiModalSegLib import segment
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.workflows.models import add_model

building = pytest.importorskip("nnunetv2.utilities.get_network_from_plans")
pytestmark = [pytest.mark.platform, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

CHANNELS = {"flair": "FLAIR", "t1": "T1w", "t1ce": "t1gd", "t2": "T2w"}
CLASSES = {"labels": {"background": 0, "edema": 1, "non-enhancing tumor": 2, "enhancing tumour": 3}}
REGIONS = {
    "labels": {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": [3]},
    "regions_class_order": [1, 2, 3],
}
OURS = np.array([0, 2, 1, 3])
SHAPE_ZYX = (15, 18, 21)
# Stored as coronal slices, two axes reversed, with three different spacings.
TURNED = Grid(SHAPE_ZYX, np.array([[0, 0, -0.9, 5], [1.6, 0, 0, -7], [0, -1.1, 0, 3], [0, 0, 0, 1]]))


@pytest.fixture(autouse=True)
def empty_catalogue(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path / "home"))


@pytest.fixture
def files(tmp_path):
    scans, _ = write_brain(tmp_path, shape_zyx=SHAPE_ZYX, grid=TURNED)
    return {name: scans[name] for name in CHANNELS}


def labels_of(files, model):
    """Forced, since the brain's intake would not take so small a box for a brain."""
    return segment(files, model=model, device="cpu", force=True).labels


def write_trained(folder, labels, dims=3, folds=1, reader="SimpleITKIO", residual=False, **changes):
    layout = {
        "n_stages": 2,
        "features_per_stage": [6, 8],
        "conv_op": f"torch.nn.modules.conv.Conv{dims}d",
        "kernel_sizes": [[3] * dims] * 2,
        "strides": [[1] * dims, [2] * dims],
        "n_blocks_per_stage" if residual else "n_conv_per_stage": [1, 1],
        "n_conv_per_stage_decoder": [1],
        "conv_bias": True,
        "norm_op": f"torch.nn.modules.instancenorm.InstanceNorm{dims}d",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    }
    kind = "dynamic_network_architectures.architectures.unet." + (
        "ResidualEncoderUNet" if residual else "PlainConvUNet"
    )
    imported = ["conv_op", "norm_op", "nonlin"]
    configuration = {
        "architecture": {"network_class_name": kind, "arch_kwargs": layout, "_kw_requires_import": imported},
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [12, 16, 12][-dims:],
        "spacing": [1.2, 1.0, 1.4][-dims:],
        "normalization_schemes": ["ZScoreNormalization"] * 3 + ["CTNormalization"],
        "use_mask_for_norm": [True, True, False, False],
    }
    for part, order in (("data", 3), ("seg", 1), ("probabilities", 1)):
        configuration[f"resampling_fn_{part}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{part}_kwargs"] = {"is_seg": part == "seg", "order": order}
    statistics = {"mean": 600.0, "std": 300.0, "percentile_00_5": 50.0, "percentile_99_5": 1500.0}
    plans = {
        "dataset_name": "Dataset007_Clinic",
        "image_reader_writer": reader,
        "transpose_forward": [1, 2, 0],
        "transpose_backward": [2, 0, 1],
        "foreground_intensity_properties_per_channel": dict.fromkeys("0123", statistics),
        "configurations": {"parent": configuration, "trained": {"inherits_from": "parent", **changes}},
    }
    dataset = {
        "channel_names": dict(enumerate(CHANNELS.values())),
        "file_ending": ".nii.gz",
        "dataset": {"patient7": {"images": ["/clinic/patient7_0000.nii.gz"]}},
        **labels,
    }
    outputs = len(labels["labels"]) - ("regions_class_order" in labels)
    for fold in range(folds):
        torch.manual_seed(fold)
        network = building.get_network_from_plans(kind, layout, imported, 4, outputs, deep_supervision=True)
        head = network.decoder.seg_layers[-1].weight.data
        head -= head.mean(1, keepdim=True)  # so that every label occurs
        checkpoint = {
            "network_weights": network.state_dict(),
            "logging": {"losses": [np.float32(0.5), np.float64(0.4)], "dice": [np.ones(3)]},
            "init_args": {"configuration": "trained", "plans": plans, "dataset_json": dataset},
            "trainer_name": "nnUNetTrainer",
            "inference_allowed_mirroring_axes": tuple(range(dims)) if folds == 1 else None,
        }
        (folder / f"fold_{fold}").mkdir(parents=True)
        torch.save(checkpoint, folder / f"fold_{fold}/checkpoint_final.pth")
    (folder / "plans.json").write_text(json.dumps(plans))
    (folder / "dataset.json").write_text(json.dumps(dataset))
    return folder


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (CLASSES, {}),
        (CLASSES, {"folds": 3, "residual": True}),
        (CLASSES, {"dims": 2}),
        (REGIONS, {"folds": 2}),
        (CLASSES, {"reader": "NibabelIOWithReorient"}),
    ],
    ids=["mirrored", "three residual folds", "2d", "regions", "reorienting reader"],
)
def test_voxels_are_those_of_nnunet(tmp_path, files, labels, options, capfd):
    trained = write_trained(tmp_path / "trained", labels, **options)
    expected = nnunet_labels(trained, files.values(), tmp_path)
    assert np.bincount(expected.ravel(), minlength=4).min() > 10
    capfd.readouterr()
    assert add_model(trained).spec.task.name == "brain"
    np.testing.assert_array_equal(labels_of(files, "trained"), OURS[expected])
    assert not capfd.readouterr().out


@pytest.mark.parametrize(
    "labels",
    [
        {"labels": {"background": 0, "cyst": 2, "kidney": 1, "mass": 3}},
        {
            "labels": {"background": 0, "organ": [1, 2, 3], "masses": [2, 3], "mass": 2},
            "regions_class_order": [1, 3, 2],
        },
    ],
)
def test_other_labels_keep_their_values(tmp_path, files, labels):
    trained = write_trained(tmp_path / "trained", labels)
    task = add_model(trained).spec.task
    assert task.values("mass") == (labels["labels"]["mass"],)
    inputs = dict(zip(("flair", "t1w", "t1gd", "t2w"), files.values(), strict=True))
    result = segment(inputs, model="trained", device="cpu")
    np.testing.assert_array_equal(result.labels, nnunet_labels(trained, files.values(), tmp_path))


def test_a_brain_model_gets_the_brain_s_intake(tmp_path, synthetic_files):
    trained = write_trained(tmp_path / "trained", CLASSES, spacing=[8, 8, 8])
    scans = {name: read_volume(path) for name, path in synthetic_files.items()}
    heads = saved({name: in_drawn_skull(scan) for name, scan in scans.items()}, tmp_path)
    result = segment(heads, model=add_model(trained).folder, device="cpu", force=True)
    notes = " ".join(map(str, result.cases[0].notes))
    assert "skull was removed" in notes and "were registered" in notes


def test_the_model_folder_names_no_case_and_joins_an_ensemble(tmp_path, files):
    write_trained(tmp_path / "Dataset007/nnUNetTrainer__nnUNetPlans__3d_fullres", CLASSES)
    classes = add_model(tmp_path / "Dataset007", "classes")
    for path in classes.folder.iterdir():
        assert b"patient7" not in path.read_bytes()
        assert b"linic" not in path.read_bytes()
    add_model(classes.folder, "copy")
    add_model(write_trained(tmp_path / "regions", REGIONS, folds=2))
    one, other = (labels_of(files, name) for name in ("classes", "regions"))
    np.testing.assert_array_equal(labels_of(files, ["classes", "copy"]), one)
    mixed = labels_of(files, ["classes", "regions"])
    assert (mixed != one).any() and (mixed != other).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"previous_stage": "3d_lowres"}, "cascade"),
        ({"preprocessor_name": "Mine"}, "preprocessor"),
        ({"resampling_fn_data": "load_pickle"}, "load_pickle"),
        ({"architecture": {"network_class_name": "builtins.dict", "arch_kwargs": {}}}, r"builtins\.dict"),
        ({"patch_size": None}, "patch"),
    ],
)
def test_plans_that_cannot_be_followed_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        add_model(write_trained(tmp_path / "trained", CLASSES, **changes))


def test_missing_parts_are_named(tmp_path, monkeypatch):
    trained = write_trained(tmp_path / "trained", CLASSES)
    (trained / "fold_0/checkpoint_final.pth").unlink()
    with pytest.raises(InputError, match="checkpoint_final"):
        add_model(trained)
    monkeypatch.setattr("MultiModalSegLib.models.nnunet_pipeline.find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        add_model(trained)
