"""MONAI's brats_mri_segmentation bundle, and bundles retrained from it."""

from pathlib import Path
from typing import Any

from torch import Tensor

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.labels.vocabulary import by_name
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.importers.checkpoints import named_tensors, read_checkpoint
from MultiModalSegLib.models.importers.layouts import BUNDLE_FILES, BUNDLE_NAME
from MultiModalSegLib.models.spec import (
    FORMAT_VERSION,
    RESEARCH_ONLY,
    Card,
    ModelSpec,
    NetworkSpec,
    Outputs,
    Preprocessing,
    Window,
)
from MultiModalSegLib.models.weights import UnsavedModel, build_network, fitted_state, member_names
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json

_REGIONS = ("WT", "TC", "ET")
_ARGUMENTS = {
    "init_filters": "width",
    "blocks_down": "blocks_down",
    "blocks_up": "blocks_up",
    "dropout_prob": "dropout",
}
_LOADING = {"LoadImaged", "EnsureChannelFirstd", "EnsureTyped", "ToTensord"}  # these change no voxel
_FIRST_KERNEL, _LAST_LAYER = "inner.convInit.conv.weight", "inner.conv_final.2.conv."


def import_bundle(folder: Path) -> UnsavedModel:
    metadata_file, config_file, weights_file = (folder / name for name in BUNDLE_FILES)
    metadata, config = read_json(metadata_file), read_json(config_file)
    task = next(task for task in builtin_tasks().values() if set(_REGIONS) <= set(task.scored_names))
    try:
        inputs, regions = _channels(metadata, task, metadata_file)
        _check_preprocessing(config, config_file)
        spec = ModelSpec(
            FORMAT_VERSION,
            task,
            _network(config, config_file),
            member_names(1),
            Preprocessing(spacing_mm=(1.0, 1.0, 1.0), skull_stripped=True),
            Outputs("sigmoid", _REGIONS),
            card=_card(metadata),
            window=_window(config, config_file),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The configs in {folder} are not laid out like those of {BUNDLE_NAME} ({error!r}).",
            "Only that bundle, retrained or not, can be added.",
        ) from error
    checkpoint = read_checkpoint(weights_file)
    stored = named_tensors(checkpoint.get("model", checkpoint), weights_file)
    state = fitted_state(build_network(spec.network, task, spec.outputs), stored, weights_file)
    input_order = [inputs.index(name) for name in task.input_names]
    state = _reordered(state, input_order, [regions.index(name) for name in _REGIONS])
    return UnsavedModel(spec, [state], exact=True)


def _reordered(state: dict[str, Tensor], inputs: list[int], outputs: list[int]) -> dict[str, Tensor]:
    """Weights for our orders. MONAI indexes BraTS' files x, y, z; we index the same directions z, y, x."""
    state = {name: value.transpose(2, 4) if value.dim() == 5 else value for name, value in state.items()}
    state[_FIRST_KERNEL] = state[_FIRST_KERNEL][:, inputs]
    for name in (_LAST_LAYER + "weight", _LAST_LAYER + "bias"):
        state[name] = state[name][outputs]
    return state


def _channels(metadata: Any, task: Task, path: Path) -> tuple[list[str | None], list[str | None]]:
    ports = metadata["network_data_format"]
    given, found = ports["inputs"]["image"]["channel_def"], ports["outputs"]["pred"]["channel_def"]
    inputs = [recognise_input(given[str(index)], task) for index in range(len(given))]
    regions = [by_name(found[str(index)], task) for index in range(len(found))]
    require(
        sorted(map(str, inputs)) == sorted(task.input_names)
        and sorted(map(str, regions)) == sorted(_REGIONS),
        f"{path} describes a model from {', '.join(given.values())} to {', '.join(found.values())}.",
        f"Only {BUNDLE_NAME}, retrained or not, can be added.",
    )
    return inputs, regions


def _check_preprocessing(config: Any, path: Path) -> None:
    transforms = _section(config, "preprocessing")["transforms"]
    steps = [
        (
            _class_name(step),
            step.get("nonzero"),
            step.get("channel_wise"),
            step.get("subtrahend"),
            step.get("divisor"),
        )
        for step in transforms
        if _class_name(step) not in _LOADING
    ]
    require(
        steps == [("NormalizeIntensityd", True, True, None, None)],
        f"{path} prepares scans otherwise than by a z-score of each sequence's non-zero voxels "
        f"({', '.join(map(_class_name, transforms))}), which cannot be followed here.",
        "Run it with MONAI.",
    )


def _network(config: Any, path: Path) -> NetworkSpec:
    given = _section(config, "network_def")
    unknown = set(given) - {*_ARGUMENTS, "_target_", "in_channels", "out_channels", "spatial_dims"}
    require(
        _class_name(given) == "SegResNet" and not unknown,
        f"{path} has a network that cannot be built here "
        f"({', '.join([_class_name(given), *sorted(unknown)])}).",
        "Run it with MONAI.",
    )
    arguments = {ours: given[theirs] for theirs, ours in _ARGUMENTS.items() if theirs in given}
    return NetworkSpec("segresnet", {"width": 8, **arguments})  # MONAI's default width


def _window(config: Any, path: Path) -> Window:
    inferer = _section(config, "inferer")
    fields = {
        "size_zyx": inferer["roi_size"][::-1],
        "overlap": inferer.get("overlap", 0.25),
        "blending": inferer.get("mode", "constant"),
    }
    return parse(Window, fields, path)


def _card(metadata: Any) -> Card:
    reported = ", ".join(f"{name} {value}" for name, value in metadata.get("eval_metrics", {}).items())
    return Card(
        summary=f"MONAI bundle {metadata.get('version', '')}: {metadata.get('description', BUNDLE_NAME)}",
        terms=f"{RESEARCH_ONLY} The bundle's own licence and the terms of its data apply.",
        training=f"Trained by {metadata.get('authors', 'its authors')}. Its cases are not listed, "
        "so scores on public BraTS cases may be scores on its training data."
        + (f" Reported by its authors, not measured here: {reported}." if reported else ""),
    )


def _section(config: Any, key: str) -> Any:
    """A top-level entry with its references to others filled in. Expressions ($...) stay text."""
    return {
        name: config[value[1:]] if isinstance(value, str) and value.startswith("@") else value
        for name, value in config[key].items()
    }


def _class_name(component: Any) -> str:
    return component["_target_"].rpartition(".")[2]
