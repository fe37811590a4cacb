"""A model with its weights loaded."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import combinations
from pathlib import Path
from typing import Protocol

import torch

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.inference.focus import box_in_stack, focused
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.preprocessing import Prepared, preprocess
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.folder import SPEC_FILE, Model, open_model
from MultiModalSegLib.models.nnunet_pipeline import require_nnunet
from MultiModalSegLib.models.weights import load_member
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter


@dataclass(frozen=True)
class Work:
    """Where a prediction is computed, how far it reaches, and what it may reuse."""

    opened: OpenExam
    device: torch.device
    reporter: Reporter
    region: Grid | None = None  # the part of the scan that the user asked for
    mirror: bool = False  # the answers for the scan's mirror images count too


class Predictor(Protocol):
    members: list[Network]

    def predict(
        self, exam: Exam, work: Work, each: list[Probabilities] | None = None
    ) -> tuple[Probabilities, torch.device]:
        """The members' mean probabilities, and the device that the last of them ran on.

        The single answers are added to `each`, if that is given.
        """


class NetworkPredictor:
    def __init__(self, model: Model) -> None:
        self.spec = model.spec
        self.members = [load_member(model.spec, path) for path in model.weights_files]
        for network in self.members:
            network.fold_norms()

    @torch.inference_mode()
    def predict(
        self, exam: Exam, work: Work, each: list[Probabilities] | None = None
    ) -> tuple[Probabilities, torch.device]:
        spec, device, prepared = self.spec, work.device, self.prepared(exam, work)
        axes = ["zyx".index(axis) - 3 for axis in spec.mirror_axes]
        mirrors = [own for count in range(len(axes) + 1) for own in combinations(axes, count)]
        averaged = [(network, own) for network in self.members for own in (mirrors if work.mirror else [()])]
        # One network has only its answers for mirror images to disagree with. They leave the result alone.
        lone = each is not None and len(averaged) == 1
        passes = averaged + [(self.members[0], (axis,)) for axis in axes if lone]
        total = None
        for index, (network, flipped) in enumerate(passes):
            share = work.reporter.part(0.3, 1).part(index / len(passes), (index + 1) / len(passes))
            share.progress("Segmenting", 0)
            images = prepared.images.flip(flipped) if flipped else prepared.images
            logits, device = self.logits(network, images, prepared.stream, device, share)
            logits = logits.flip(flipped) if flipped else logits
            for name, offset in spec.postprocessing.logit_offsets.items():
                logits[spec.outputs.names(spec.task).index(name)] += offset
            probabilities = Probabilities.from_logits(logits, prepared.grid, spec.task, spec.outputs)
            if spec.preprocessing.in_plane_mm:
                probabilities = probabilities.in_axis_order_of(exam.first.grid)
            if each is not None:
                each.append(replace(probabilities, values=probabilities.values.clone()))
            if index < len(averaged):
                values = probabilities.values
                total = values if total is None else total.to(values).add_(values)
        assert total is not None
        return replace(probabilities, values=total.div_(len(averaged)), way_back=prepared.way_back), device

    def prepared(self, exam: Exam, work: Work) -> Prepared:
        spec, device = self.spec, work.device
        key = id(exam.scans), repr((spec.task.streams, spec.preprocessing, device))
        prepared = work.opened.once(key, partial(preprocess, exam, spec.task, spec.preprocessing, device))
        network, reporter = self.members[0], work.reporter.part(0, 0.3)
        prepared = focused(prepared, exam, work.region, spec, network, device, reporter)
        if not (spec.preprocessing.in_plane_mm and spec.postprocessing.one_piece_each):
            return prepared
        look = partial(box_in_stack, prepared, spec, network, device, reporter)
        field = prepared.grid.shape_zyx, prepared.grid.zyx_to_lps.tobytes()
        return prepared.cropped(work.opened.once_for_all_phases(("box", network), look, field))

    def logits(
        self, network: Network, images: torch.Tensor, stream: int, device: torch.device, reporter: Reporter
    ) -> tuple[torch.Tensor, torch.device]:
        return run_network(network, images, stream, device, reporter, self.spec.window)


def predictor_for(model: Model) -> Predictor:
    """Loaded once in a process, unless the model's files change."""
    files = [model.folder / SPEC_FILE, *model.weights_files]
    return _load(model.folder.resolve(), model.spec.members, tuple(path.stat().st_mtime_ns for path in files))


@lru_cache(maxsize=8)  # an ensemble of five, each member alone, and the brain mask
@torch.inference_mode(False)  # weights made in inference mode cannot move to another device
def _load(folder: Path, members: tuple[str, ...], changed_ns: tuple[int, ...]) -> Predictor:
    model = open_model(folder)
    require(
        not model.spec.corrects,
        f"The model {model.name} corrects labels by clicks, and cannot segment.",
        "Choose another model.",
        option="model",
    )
    model = replace(model, spec=replace(model.spec, members=members))
    if model.spec.monai:
        from MultiModalSegLib.inference.monai_steps import MonaiPredictor

        return MonaiPredictor(model)
    if model.spec.nnunet is None:
        return NetworkPredictor(model)
    require_nnunet()
    from MultiModalSegLib.inference.nnunet import NnunetPredictor

    return NnunetPredictor(model)
