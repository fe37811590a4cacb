"""A 3d_fullres model folder with random weights, as nnU-Net's own planner lays it out for our data."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from MultiModalSegLib.data.volume import bounding_box
from MultiModalSegLib.io.images import read_volume

_DATASET, _CONFIGURATION = "Dataset001_Benchmark", "3d_fullres"
_SCANS = {"brain": "brain/*/*_t1ce.nii.gz", "heart": "heart_ct/*/*_image.nii.gz"}
_SPACING_MM = {"brain": None, "heart": [1.5] * 3}
_DESCRIPTIONS: dict[str, dict[str, Any]] = {
    "brain": {
        "channel_names": {"0": "T1ce", "1": "T1", "2": "T2", "3": "FLAIR"},
        "labels": {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": [3]},
        "regions_class_order": [1, 2, 3],
    },
    "heart": {
        "channel_names": {"0": "CT"},
        "labels": {"background": 0, **{f"structure {value}": value for value in range(1, 8)}},
    },
}


def write(task: str, data: Path, folder: Path) -> str:
    """Returns the plan in a few words."""
    scans = sorted(data.glob(_SCANS[task]))
    description = {**_DESCRIPTIONS[task], "file_ending": ".nii.gz", "numTraining": len(scans)}
    description["dataset"] = {"case": {"images": [str(scans[0])], "label": str(scans[0])}}  # for its format
    plans = _plan(description, _fingerprint(scans), _SPACING_MM[task], folder)
    (folder / "plans.json").write_text(json.dumps(plans))
    (folder / "dataset.json").write_text(json.dumps(description))
    checkpoint = {
        "network_weights": _weights(plans, description),
        "init_args": {"configuration": _CONFIGURATION},
        "trainer_name": "nnUNetTrainer",
    }
    (folder / "fold_0").mkdir()
    torch.save(checkpoint, folder / "fold_0" / "checkpoint_final.pth")
    planned = plans["configurations"][_CONFIGURATION]
    features = planned["architecture"]["arch_kwargs"]["features_per_stage"]
    return f"patch {'x'.join(map(str, planned['patch_size']))}, {features[0]} to {features[-1]} features"


def _fingerprint(scans: list[Path]) -> dict[str, Any]:
    """The shapes are real. The intensities are made up, as they have no bearing on time."""
    shapes, spacings, shares = [], [], []
    for scan in map(read_volume, scans):
        cropped = scan.voxels_zyx[bounding_box(scan.voxels_zyx != 0)]
        shapes.append(cropped.shape)
        spacings.append(scan.grid.spacing_zyx_mm.tolist())
        shares.append(cropped.size / scan.voxels_zyx.size)
    intensities = {"mean": 100.0, "std": 100.0, "percentile_00_5": -200.0, "percentile_99_5": 800.0}
    return {
        "shapes_after_crop": shapes,
        "spacings": spacings,
        "median_relative_size_after_cropping": float(np.median(shares)),
        "foreground_intensity_properties_per_channel": dict.fromkeys("0123", intensities),
    }


def _plan(
    description: dict[str, Any], fingerprint: dict[str, Any], spacing_mm: list[float] | None, folder: Path
) -> dict[str, Any]:
    for variable, name, content in (
        ("nnUNet_raw", "dataset.json", description),
        ("nnUNet_preprocessed", "dataset_fingerprint.json", fingerprint),
    ):
        os.environ[variable] = str(folder / variable)
        (folder / variable / _DATASET).mkdir(parents=True)
        (folder / variable / _DATASET / name).write_text(json.dumps(content))
    from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner

    return ExperimentPlanner(_DATASET, overwrite_target_spacing=spacing_mm).plan_experiment()


def _weights(plans: dict[str, Any], description: dict[str, Any]) -> dict[str, torch.Tensor]:
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    layout = plans["configurations"][_CONFIGURATION]["architecture"]
    regions = "regions_class_order" in description
    network = get_network_from_plans(
        layout["network_class_name"],
        layout["arch_kwargs"],
        layout["_kw_requires_import"],
        len(description["channel_names"]),
        len(description["labels"]) - regions,
    )
    # The background wins everywhere, since noise would be slow to compress.
    network.decoder.seg_layers[-1].bias.data[0 if regions else 1 :] = -100
    return network.state_dict()
