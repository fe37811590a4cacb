"""SlicerMONAIAuto3DSeg's BraTS models: model.pt, which holds the weights and their config, and labels.csv."""

import csv
from pathlib import Path
from typing import Any

from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.importers.checkpoints import for_our_arrays, named_tensors, read_checkpoint
from MultiModalSegLib.models.importers.layouts import AUTO3DSEG_FILES
from MultiModalSegLib.models.public import PublicModel
from MultiModalSegLib.models.spec import (
    FORMAT_VERSION,
    ModelSpec,
    MonaiSteps,
    NetworkSpec,
    Outputs,
    Preprocessing,
    Window,
)
from MultiModalSegLib.models.weights import UnsavedModel, build_network, fitted_state, member_names
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_text

# The tool's inference script fixes these for every BraTS model.
_REGIONS = ("WT", "TC", "ET")
_CROP_MARGIN, _SPACING_SLACK, _OVERLAP = 10, 0.25, 0.625

_ARGUMENTS = {
    "init_filters": "width",
    "blocks_down": "blocks_down",
    "blocks_up": "blocks_up",
    "dsdepth": "heads",
}
_USUAL = {"spatial_dims": 3, "upsample_mode": "deconv", "preprocess": None, "resolution": None}
_NORMS = {"instance": "instance", "instance_nvfuser": "instance", "batch": "batch"}
_REMEDY = "Run it with SlicerMONAIAuto3DSeg."


def import_auto3dseg(folder: Path, public: PublicModel) -> UnsavedModel:
    """The order of the inputs is in no file, so it comes from the catalogue."""
    labels_file, weights_file = (folder / name for name in AUTO3DSEG_FILES)
    values = sorted(
        str(row.get("LabelValue")).strip() for row in csv.DictReader(read_text(labels_file).splitlines())
    )
    require(
        [value for value in values if value != "0"] == ["1", "2", "3"],
        f"{labels_file} does not list BraTS' labels 1, 2 and 3, as that of {public.name} does.",
        _REMEDY,
    )
    checkpoint = read_checkpoint(weights_file)
    try:
        spec = _spec(checkpoint["config"], public, weights_file)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{weights_file} does not hold the config that Auto3DSeg writes ({error!r}).", _REMEDY
        ) from error
    foreign = named_tensors(checkpoint.get("state_dict"), weights_file)
    order = [public.inputs.index(name) for name in spec.task.input_names]
    state = fitted_state(
        build_network(spec.network, spec.task, spec.outputs), for_our_arrays(foreign), weights_file
    )
    state["inner.encoder.conv_init.weight"] = state["inner.encoder.conv_init.weight"][:, order]
    return UnsavedModel(spec, [state], exact=True)


def _spec(config: Any, public: PublicModel, path: Path) -> ModelSpec:
    require(
        config["normalize_mode"] in ("meanstd", "mri"),
        f"{path} scales intensities by {config['normalize_mode']!r}, where a z-score is expected.",
        _REMEDY,
    )
    regions = [set(values) for values in config.get("class_index") or ([1, 2, 3], [1, 3], [3])]
    require(
        config.get("sigmoid") is True and len(regions) == 3 and regions[0] > regions[1] > regions[2],
        f"{path} does not predict the whole tumour, its core and its enhancing part, in that order.",
        _REMEDY,
    )
    spacing_xyz = config.get("resample_resolution") or (1, 1, 1)
    window = {
        "size_zyx": config["roi_size"][::-1],
        "overlap": _OVERLAP,
        "blending": "gaussian",
        "exact": True,
    }
    return ModelSpec(
        FORMAT_VERSION,
        public.named_task,
        _network(config["network"], len(public.inputs), path),
        member_names(1),
        parse(Preprocessing, {"spacing_mm": spacing_xyz[::-1], "skull_stripped": True}, path),
        Outputs("sigmoid", _REGIONS),
        card=public.card,
        window=parse(Window, window, path),
        mirror_axes=("z", "y", "x"),  # Auto3DSeg always trains so
        monai=MonaiSteps(
            _REGIONS,
            "ras" if config.get("orientation_ras") else "lps",  # or else as BraTS stores its scans
            crop_margin=_CROP_MARGIN if config.get("crop_foreground", True) else None,
            spacing_slack=_SPACING_SLACK,
            precision="float32",
        ),
    )


def _network(given: Any, inputs: int, path: Path) -> NetworkSpec:
    kind, norm = given["_target_"].rpartition(".")[2], str(given.get("norm", "batch")).lower()
    usual = _USUAL | {"in_channels": inputs, "out_channels": len(_REGIONS)}
    known = {*_ARGUMENTS, "_target_", "norm"}
    odd = [kind] if kind != "SegResNetDS" else []
    odd += [f"norm {norm}"] if norm not in _NORMS else []
    odd += [
        f"{key} {value}"
        for key, value in given.items()
        if key not in known and not _is_usual(key, value, usual)
    ]
    require(not odd, f"{path} has a network that cannot be built here ({', '.join(odd)}).", _REMEDY)
    arguments = {ours: given[theirs] for theirs, ours in _ARGUMENTS.items() if theirs in given}
    return NetworkSpec("segresnet-ds", {**arguments, "norm": _NORMS[norm]})


def _is_usual(key: str, value: Any, usual: dict[str, Any]) -> bool:
    if key == "act":  # training may add whether it works in place
        return str(value).lower() in ("relu", "['relu', {'inplace': false}]")
    return key in usual and value == usual[key]
