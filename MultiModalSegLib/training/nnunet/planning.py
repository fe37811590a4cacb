"""nnU-Net's fingerprint, plan and preprocessing, with a recipe's overrides."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nnunetv2.experiment_planning.dataset_fingerprint.fingerprint_extractor import DatasetFingerprintExtractor
from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner
from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor

from MultiModalSegLib.storage import read_json
from MultiModalSegLib.training.nnunet.job import CONFIGURATION, DATASET, PLANS, NnunetJob

_MOST_PROCESSES = 4  # each holds a whole case in floating point
_MOST_SAMPLES_PER_CASE = 500_000  # nnU-Net would draw 100 million, however few the cases


def plan_and_preprocess(job: NnunetJob) -> tuple[dict[str, Any], dict[str, Any]]:
    """The plans and the data set's description. Work done by an earlier start of this run is kept."""
    folder = Path(os.environ["nnUNet_preprocessed"], DATASET)  # noqa: SIM112 (nnU-Net's spelling)
    finished = folder / "finished"
    if not finished.exists():
        processes = min(torch.get_num_threads(), _MOST_PROCESSES)
        extractor = DatasetFingerprintExtractor(DATASET, processes)
        extractor.num_foreground_voxels_for_intensitystats = min(
            extractor.num_foreground_voxels_for_intensitystats,
            _MOST_SAMPLES_PER_CASE * len(extractor.dataset),
        )
        extractor.run(overwrite_existing=True)
        _plan(job)
        DefaultPreprocessor(verbose=False).run(DATASET, CONFIGURATION, PLANS, processes)
        finished.touch()
    return read_json(folder / f"{PLANS}.json"), read_json(folder / "dataset.json")


def _plan(job: NnunetJob) -> None:
    planner = ExperimentPlanner(DATASET, plans_name=PLANS, overwrite_target_spacing=job.spacing_mm)
    if width := job.overrides.width:
        planner.UNet_max_features_3d = planner.UNet_max_features_3d * width // planner.UNet_base_num_features
        planner.UNet_base_num_features = width
    plans = planner.plan_experiment()
    planned = plans["configurations"][CONFIGURATION]
    if job.overrides.patch:  # the planner fits its network to a scan of this size
        patch = np.array(job.overrides.patch)[plans["transpose_forward"]]
        smaller = planner.get_plans_for_configuration(
            planned["spacing"], patch, planned["data_identifier"], 0, {}
        )
        planned.update({key: smaller[key] for key in ("patch_size", "architecture")})
    planned["batch_size"] = job.overrides.batch or planned["batch_size"]
    planner.save_plans(plans)
