"""Running an nnU-Net model through nnunetv2's own preprocessing, windows and mirroring."""

import io
import warnings
from contextlib import redirect_stdout
from itertools import count
from typing import Any

import numpy as np
import torch
from nnunetv2.inference.export_prediction import convert_predicted_logits_to_segmentation_with_correct_shape
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.inference.sliding_window_prediction import compute_steps_for_sliding_window
from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from torch import Tensor

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume, from_upright
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.predictor import Work
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import all_finite, not_a_number
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.nnunet_pipeline import NnunetPipeline
from MultiModalSegLib.models.spec import ModelSpec, Outputs
from MultiModalSegLib.models.weights import load_member
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter

_WINDOW_STEP = 0.5
_TIE_BREAK = 1e-6


class NnunetPredictor:
    def __init__(self, model: Model) -> None:
        assert model.spec.nnunet
        self.spec, self.pipeline = model.spec, model.spec.nnunet
        self.members = [load_member(model.spec, path) for path in model.weights_files]
        self.plans = PlansManager(_plans(self.pipeline))
        self.configuration = self.plans.get_configuration("only")
        self.dataset = _dataset(model.spec)

    def predict(
        self, exam: Exam, work: Work, each: list[Probabilities] | None = None
    ) -> tuple[Probabilities, torch.device]:
        device, reporter = work.device, work.reporter
        reporter.progress("Preparing", 0)
        grid = _grid_for(exam, self.pipeline)
        scans = [
            from_upright(exam.scans[c.input].voxels_zyx, grid).voxels_zyx for c in self.pipeline.channels
        ]
        # nnunetv2 talks on standard output, which carries the worker's events.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            images, _, properties = DefaultPreprocessor(verbose=False).run_case_npy(
                np.stack(scans),
                None,
                {"spacing": grid.spacing_zyx_mm.tolist()},
                self.plans,
                self.configuration,
                self.dataset,
            )
            total, members = None, len(self.members)
            for index, network in enumerate(self.members):
                share = reporter.part(index / members, (index + 1) / members)
                logits = self._logits(network, torch.from_numpy(images).contiguous(), device, share)
                total = logits if total is None else total + logits
                if each is not None:
                    each.append(self._probabilities(logits, properties, grid, exam.first.grid))
            assert total is not None
            return self._probabilities(total / members, properties, grid, exam.first.grid), device

    def _logits(self, network: Network, images: Tensor, device: torch.device, reporter: Reporter) -> Tensor:
        runner = nnUNetPredictor(_WINDOW_STEP, device=device, allow_tqdm=False)
        runner.manual_initialization(
            network.to(device),
            self.plans,
            self.configuration,
            None,
            self.dataset,
            "",
            self.pipeline.mirror_axes or None,
        )
        passes, done = self._passes(images.shape[1:]), count()
        with network.register_forward_pre_hook(
            lambda *_: reporter.progress("Segmenting", next(done) / passes)
        ):
            logits = runner.predict_sliding_window_return_logits(images).cpu()
        if all_finite(logits):
            return logits
        if device == CPU:
            raise not_a_number()
        reporter.notice(
            Note("The network gave no numbers in 16 bits, so it runs on the CPU.", code="float32")
        )
        return self._logits(network, images, CPU, reporter)  # on a GPU, nnU-Net always takes 16 bits

    def _passes(self, shape: torch.Size) -> int:
        patch = self.pipeline.patch
        padded = np.maximum(shape[-len(patch) :], patch)
        windows = [len(starts) for starts in compute_steps_for_sliding_window(padded, patch, _WINDOW_STEP)]
        return int(np.prod([*shape[: -len(patch)], *windows])) * 2 ** len(self.pipeline.mirror_axes)

    def _probabilities(
        self, logits: Tensor, properties: dict[str, Any], grid: Grid, scan: Grid
    ) -> Probabilities:
        labels, values = convert_predicted_logits_to_segmentation_with_correct_shape(
            logits,
            self.plans,
            self.configuration,
            self.plans.get_label_manager(self.dataset),
            properties,
            return_probabilities=True,
            num_threads_torch=torch.get_num_threads(),
        )
        outputs = self.spec.outputs
        if outputs.activation == "softmax":
            # Its half-precision logits often tie, and a tie must fall nnU-Net's way in our order of classes.
            for channel, own in enumerate(values):
                own[labels == channel] += _TIE_BREAK
        upright = torch.from_numpy(np.stack([Volume(own, grid).upright().voxels_zyx for own in values]))
        probabilities = Probabilities(upright, scan, self.spec.task, outputs)
        return probabilities.as_outputs(Outputs()) if outputs.activation == "softmax" else probabilities


def _grid_for(exam: Exam, pipeline: NnunetPipeline) -> Grid:
    """A grid with the order and directions of axes that the model's reader gave it."""
    upright = exam.first.grid
    if pipeline.orientation == "ras":
        return Grid(upright.shape_zyx, upright.zyx_to_lps * (1, -1, -1, 1))
    return exam.grid if pipeline.orientation == "stored" else upright


def _plans(pipeline: NnunetPipeline) -> dict[str, Any]:
    configuration: dict[str, Any] = {
        "architecture": {},  # the networks are built already
        "spacing": list(pipeline.spacing_mm),
        "patch_size": list(pipeline.patch),
        "normalization_schemes": [channel.scheme for channel in pipeline.channels],
        "use_mask_for_norm": [channel.masked for channel in pipeline.channels],
    }
    for part, resampler in pipeline.resamplers.items():
        configuration[f"resampling_fn_{part}"] = resampler.function
        configuration[f"resampling_fn_{part}_kwargs"] = resampler.arguments
    return {
        "configurations": {"only": configuration},
        "label_manager": "LabelManager",
        "transpose_forward": list(pipeline.transpose),
        "transpose_backward": np.argsort(pipeline.transpose).tolist(),
        "foreground_intensity_properties_per_channel": {
            str(index): channel.intensities for index, channel in enumerate(pipeline.channels)
        },
    }


def _dataset(spec: ModelSpec) -> dict[str, Any]:
    """Labels that tell nnunetv2 the number of outputs and their activation; their values are not used."""
    channels = len(spec.outputs.names(spec.task))
    if spec.outputs.activation == "softmax":
        return {"labels": {"background": 0, **{str(value): value for value in range(1, channels)}}}
    values = range(1, channels + 1)
    regions = {str(value): (value, channels + 1) for value in values}
    return {"labels": {"background": 0, **regions}, "regions_class_order": list(values)}
