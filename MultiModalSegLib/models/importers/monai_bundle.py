"""MONAI's brats_mri_segmentation and wholeBody_ct_segmentation bundles, and bundles retrained from them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import BACKGROUND
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.labels.vocabulary import by_name
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.importers.checkpoints import for_our_arrays, named_tensors, read_checkpoint
from MultiModalSegLib.models.importers.layouts import BUNDLE_FILES
from MultiModalSegLib.models.public import PublicModel
from MultiModalSegLib.models.spec import (
    FORMAT_VERSION,
    RESEARCH_ONLY,
    Card,
    ModelSpec,
    MonaiSteps,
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
_FIRST_KERNEL, _LAST_LAYER = "inner.convInit.conv.weight", "inner.conv_final.2.conv."
_ONLY_THESE = "Only brats_mri_segmentation and wholeBody_ct_segmentation, retrained or not, can be added."

_LOADING = {"LoadImaged", "EnsureChannelFirstd", "EnsureTyped", "ToTensord"}  # these change no voxel
_BRATS_STEPS = [{"_target_": "NormalizeIntensityd", "nonzero": True, "channel_wise": True}]
_CT_STEPS: list[dict[str, Any]] = [
    {"_target_": "Orientationd", "axcodes": "RAS"},
    {
        "_target_": "Spacingd",
        "pixdim": "$[1.5, 1.5, 1.5] if @displayable_configs#highres else [3.0, 3.0, 3.0]",
        "mode": "bilinear",
    },
    {"_target_": "NormalizeIntensityd", "nonzero": True},
    {"_target_": "ScaleIntensityd", "minv": -1.0, "maxv": 1.0},
]
_INFERER_KEYS = {
    "_target_",
    "roi_size",
    "overlap",
    "mode",
    "sw_batch_size",
    "device",
    "sw_device",
    "progress",
}


def import_bundle(folder: Path, public: PublicModel | None = None) -> UnsavedModel:
    metadata = read_json(folder / BUNDLE_FILES[0])
    config = read_json(folder / BUNDLE_FILES[1])
    try:
        is_ct = metadata["network_data_format"]["inputs"]["image"].get("modality") == "CT"
        model = (_ct_model if is_ct else _brats_model)(folder, metadata, config)
        card = public.card if public else _card(metadata)
        reported = ", ".join(f"{name} {value}" for name, value in metadata.get("eval_metrics", {}).items())
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The configs in {folder} are not laid out as expected ({error!r}).", _ONLY_THESE
        ) from error
    if reported:
        card = replace(
            card, training=f"{card.training} Reported by its authors, not measured here: {reported}."
        )
    task = model.spec.task
    if public:
        require(task.name == public.task, f"{folder} is a {task.name} model, which {public.name} is not.")
    spec = replace(model.spec, card=card, task=public.named_task if public else task)
    if public and not is_ct:  # as its train.json has it; a retrained one may differ
        spec = replace(spec, mirror_axes=("z", "y", "x"))
    return replace(model, spec=spec)


def _brats_model(folder: Path, metadata: Any, config: Any) -> UnsavedModel:
    metadata_file, config_file, weights_file = (folder / name for name in BUNDLE_FILES)
    task = next(task for task in builtin_tasks().values() if set(_REGIONS) <= set(task.scored_names))
    given, found = _channel_names(metadata)
    inputs, regions = [recognise_input(name, task) for name in given], [by_name(name, task) for name in found]
    require(
        sorted(map(str, inputs)) == sorted(task.input_names)
        and sorted(map(str, regions)) == sorted(_REGIONS),
        f"{metadata_file} describes a model from {', '.join(given)} to {', '.join(found)}.",
        _ONLY_THESE,
    )
    _require_steps(config, _BRATS_STEPS, config_file)
    spec = ModelSpec(
        FORMAT_VERSION,
        task,
        _network(config, config_file),
        member_names(1),
        Preprocessing(spacing_mm=(1.0, 1.0, 1.0), skull_stripped=True),
        Outputs("sigmoid", _REGIONS),
        window=_window(config, "constant", config_file),
    )
    model = _with_weights(spec, weights_file)
    (state,) = model.states
    state[_FIRST_KERNEL] = state[_FIRST_KERNEL][:, [inputs.index(name) for name in task.input_names]]
    for name in (_LAST_LAYER + "weight", _LAST_LAYER + "bias"):
        state[name] = state[name][[regions.index(name) for name in _REGIONS]]
    return model


def _ct_model(folder: Path, metadata: Any, config: Any) -> UnsavedModel:
    """Of its many classes, those that a built-in task has are kept, and the others count as background."""
    metadata_file, config_file, weights_file = (folder / name for name in BUNDLE_FILES)
    task = next(task for task in builtin_tasks().values() if "ct" in task.input_names)
    _, found = _channel_names(metadata)
    channels = tuple(by_name(name, task) or BACKGROUND for name in found)
    require(
        set(channels) > {BACKGROUND},
        f"{metadata_file} names none of the {task.name} task's structures.",
        _ONLY_THESE,
    )
    _require_steps(config, _CT_STEPS, config_file)
    is_fine = config["displayable_configs"]["highres"]  # the switch in its expressions, which are not run
    spacing_mm = 1.5 if is_fine else 3.0
    spec = ModelSpec(
        FORMAT_VERSION,
        task,
        _network(config, config_file, classes=len(channels)),
        member_names(1),
        Preprocessing(spacing_mm=(spacing_mm, spacing_mm, spacing_mm)),
        Outputs("softmax", tuple(name for name in Outputs().names(task) if name in channels)),
        trained_inputs=("ct",),
        window=_window(config, "replicate", config_file),
        monai=MonaiSteps(channels, "ras", scale_to=(-1.0, 1.0), padding="replicate"),
    )
    return _with_weights(spec, weights_file if is_fine else weights_file.with_name("model_lowres.pt"))


def _with_weights(spec: ModelSpec, path: Path) -> UnsavedModel:
    checkpoint = read_checkpoint(path)
    foreign = for_our_arrays(named_tensors(checkpoint.get("model", checkpoint), path))
    state = fitted_state(build_network(spec.network, spec.task, spec.outputs), foreign, path)
    return UnsavedModel(spec, [state], exact=True)


def _channel_names(metadata: Any) -> tuple[list[str], list[str]]:
    ports = metadata["network_data_format"]
    given, found = ports["inputs"]["image"]["channel_def"], ports["outputs"]["pred"]["channel_def"]
    return [given[str(n)] for n in range(len(given))], [found[str(n)] for n in range(len(found))]


def _require_steps(config: Any, expected: list[dict[str, Any]], path: Path) -> None:
    transforms = [step for step in config["preprocessing"]["transforms"] if _class_name(step) not in _LOADING]
    steps = [
        {key: value for key, value in _filled(step, config).items() if key != "keys" and value is not None}
        | {"_target_": _class_name(step)}
        for step in transforms
    ]
    odd = [step for step in steps if step not in expected] or steps
    require(
        steps == expected,
        f"{path} prepares scans by steps that cannot be followed here: {odd}.",
        "Run it with MONAI.",
    )


def _network(config: Any, path: Path, **more: int) -> NetworkSpec:
    given = _filled(config["network_def"], config)
    unknown = set(given) - {*_ARGUMENTS, "_target_", "in_channels", "out_channels", "spatial_dims"}
    require(
        _class_name(given) == "SegResNet" and not unknown,
        f"{path} has a network that cannot be built here "
        f"({', '.join([_class_name(given), *sorted(unknown)])}).",
        "Run it with MONAI.",
    )
    arguments = {ours: given[theirs] for theirs, ours in _ARGUMENTS.items() if theirs in given}
    return NetworkSpec("segresnet", {"width": 8, **arguments, **more})  # MONAI's default width


def _window(config: Any, padding: str, path: Path) -> Window:
    inferer = {"overlap": 0.25, "mode": "constant", "padding_mode": "constant"} | _filled(
        config["inferer"], config
    )
    fields = {
        "size_zyx": inferer["roi_size"][::-1],
        "overlap": inferer["overlap"],
        "blending": inferer["mode"],
    }
    odd = [
        key
        for key, value in inferer.items()
        if key not in _INFERER_KEYS and (key, value) != ("padding_mode", padding)
    ]
    require(
        not odd,
        f"{path} sets its windows in a way that cannot be followed here ({', '.join(odd)}).",
        "Run it with MONAI.",
    )
    return parse(Window, fields | {"exact": True}, path)


def _card(metadata: Any) -> Card:
    return Card(
        summary=f"MONAI bundle {metadata.get('version', '')}: {metadata.get('description', 'undescribed')}",
        terms=f"{RESEARCH_ONLY} The bundle's own licence and the terms of its data apply.",
        training=f"Trained by {metadata.get('authors', 'its authors')}. Its cases are not listed, "
        "so scores on public cases may be scores on its training data.",
    )


def _filled(component: Any, config: Any) -> Any:
    """A component with its references, such as @options#overlap, filled in. Expressions ($...) stay text."""
    filled = dict(component)
    for name, value in component.items():
        if isinstance(value, str) and value.startswith("@"):
            filled[name] = config
            for key in value[1:].replace("::", "#").split("#"):
                filled[name] = filled[name][key]
    return filled


def _class_name(component: Any) -> str:
    return component["_target_"].rpartition(".")[2]
