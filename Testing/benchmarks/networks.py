"""From scans in memory to probabilities: our predictor, and the same weights as a plain torch module.

Each side times its first call, as a user meets it. Reading the scans and loading the weights are left out.
"""

from dataclasses import replace
from pathlib import Path

import torch
from torch.nn import functional

from benchmarks.clock import mean_seconds
from benchmarks.results import Sample
from MultiModalSegLib.data.exam import Exam, foreground
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.inference.devices import CPU, fast_dtype
from MultiModalSegLib.inference.normalisation import landmarks_of, standard_landmarks
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.predictor import Work, predictor_for
from MultiModalSegLib.inference.preprocessing import preprocess
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.spec import FORMAT_VERSION, ModelSpec
from MultiModalSegLib.models.weights import UnsavedModel, build_network, load_member, member_names
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.training.recipe import load_recipe


def random_model(recipe_name: str, case: Path, folder: Path) -> Path:
    """One member, at the recipe's full width."""
    recipe = load_recipe(recipe_name)
    normalisation = {}
    for name, scan in _read(case, recipe.task).scans.items():
        normalisation[name] = settings = recipe.preprocessing.normalisation_of(name)
        if settings.method == "nyul":
            own = landmarks_of(scan.voxels_zyx[foreground(scan.voxels_zyx)])
            normalisation[name] = replace(settings, landmarks=standard_landmarks([own]))
    preprocessing = replace(recipe.preprocessing, normalisation=normalisation)
    spec = ModelSpec(
        FORMAT_VERSION, recipe.task, recipe.network, member_names(1), preprocessing, recipe.outputs
    )
    torch.manual_seed(0)
    state = build_network(spec.network, spec.task, spec.outputs).state_dict()
    UnsavedModel(spec, [state]).save(folder / recipe_name)
    return folder / recipe_name


def ours(name_or_folder: str | Path, case: Path) -> Sample:
    model = find_model(name_or_folder)
    exam, predictor = _read(case, model.spec.task), predictor_for(model)
    seconds = mean_seconds(lambda: predictor.predict(exam, Work(OpenExam(exam), CPU, SILENT)))
    return Sample(seconds, note=f"ours in {str(fast_dtype(CPU)).removeprefix('torch.')}")


def plain(name_or_folder: str | Path, case: Path) -> Sample:
    model = find_model(name_or_folder)
    spec, exam = model.spec, _read(case, model.spec.task)
    networks = [load_member(spec, weights) for weights in model.weights_files]

    @torch.inference_mode()
    def predict() -> torch.Tensor:
        prepared = preprocess(exam, spec.task, replace(spec.preprocessing, crop_to_foreground=True))
        sizes = reversed(prepared.images.shape[1:])
        padding = [side for size in sizes for side in (0, -size % networks[0].size_multiple)]
        images = functional.pad(prepared.images.float(), padding)[None].contiguous()
        logits = torch.cat([network(images, prepared.stream) for network in networks])
        return (logits.sigmoid() if spec.outputs.activation == "sigmoid" else logits.softmax(1)).mean(0)

    return Sample(mean_seconds(predict))


def _read(folder: Path, task: Task) -> Exam:
    (case,) = find_cases(folder, task, None)
    return read_exam(case, task)
