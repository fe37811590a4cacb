"""A folder trained by nnU-Net v2: plans.json, dataset.json and a checkpoint for each fold."""

import warnings
from pathlib import Path
from typing import Any

from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.importers.checkpoints import named_tensors, read_checkpoint
from MultiModalSegLib.models.importers.nnunet_task import OWN_TASK, Meaning, meaning_of
from MultiModalSegLib.models.nnunet_pipeline import NNUNET, RESAMPLED, NnunetPipeline, require_nnunet
from MultiModalSegLib.models.spec import FORMAT_VERSION, RESEARCH_ONLY, Card, ModelSpec, NetworkSpec
from MultiModalSegLib.models.weights import UnsavedModel, build_network, fitted_state, member_names
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json

FINAL_CHECKPOINT = "checkpoint_final.pth"
_BEST_CHECKPOINT = "checkpoint_best.pth"
_ORIENTATION_OF_READER = {
    "SimpleITKIO": "stored",
    "NibabelIO": "stored",
    "SimpleITKIOWithReorient": "ras",
    "NibabelIOWithReorient": "ras",
}
_HEADER = ("trainer_name", "init_args", "inference_allowed_mirroring_axes")


def import_nnunet(folder: Path, reporter: Reporter, meaning: Meaning | None = None) -> UnsavedModel:
    """`meaning` is for a caller that knows the task; otherwise it is read from the names in dataset.json."""
    require_nnunet()
    files = _checkpoint_files(folder, reporter)
    stored = []
    for path in files:
        checkpoint = read_checkpoint(path)
        stored.append(named_tensors(checkpoint.get("network_weights"), path))
        header = {key: checkpoint.get(key) for key in _HEADER}
    plans = read_json(folder / "plans.json")
    try:
        meaning = meaning or meaning_of(folder / "dataset.json")
        spec = _spec(plans, header, meaning, len(files), folder / "plans.json")
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The plans.json, dataset.json and checkpoints in {folder} are not as nnU-Net v2 writes them "
            f"({error!r}).",
            "Copy the trained folder again.",
        ) from error
    if spec.task.name == OWN_TASK:
        cause = f"The labels in {folder} are not those of a built-in task, so the model keeps its own."
        remedy, inputs = f"Give its scans as {', '.join(spec.task.input_names)}.", spec.task.input_names
        reporter.notice(Note(cause, remedy, option="inputs", example=f"{inputs[0]}=FILE"))
    if header["trainer_name"] != "nnUNetTrainer":
        reporter.notice(
            Note(f"The trainer {header['trainer_name']} is taken to have used the planned network.")
        )
    network = build_network(spec.network, spec.task, spec.outputs)
    states = [fitted_state(network, state, path) for state, path in zip(stored, files, strict=True)]
    return UnsavedModel(spec, states, exact=True)


def _checkpoint_files(folder: Path, reporter: Reporter) -> list[Path]:
    """As nnU-Net picks them: the finished folds, with fold_all only where it stands alone."""
    for name in (FINAL_CHECKPOINT, _BEST_CHECKPOINT):
        numbered = sorted(folder.glob(f"fold_[0-9]*/{name}"), key=lambda path: (len(str(path)), path))
        if files := numbered or list(folder.glob(f"fold_all/{name}")):
            if name == _BEST_CHECKPOINT:
                reporter.notice(
                    Note(f"No fold in {folder} has finished, so the best checkpoints so far are used.")
                )
            return files
    raise InputError(f"{folder} has no fold_*/{FINAL_CHECKPOINT}.", "Train a fold, or copy the whole folder.")


def _spec(plans: Any, header: dict[str, Any], meaning: Meaning, members: int, path: Path) -> ModelSpec:
    from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    name = header["init_args"]["configuration"]
    manager = PlansManager(dict(plans))
    with warnings.catch_warnings(action="ignore"):  # about older plans, which it brings up to date
        configuration = manager.get_configuration(name).configuration
    require(
        not configuration.get("previous_stage"),
        f"{name} in {path} is the second stage of a cascade.",
        "Add a 2d, 3d_fullres or 3d_lowres one.",
    )
    require(
        configuration["preprocessor_name"] == "DefaultPreprocessor"
        and plans.get("label_manager", "LabelManager") == "LabelManager"
        and plans["image_reader_writer"] in _ORIENTATION_OF_READER,
        f"{path} names a preprocessor, label manager or image reader that cannot be followed here.",
        "Run the model with nnU-Net itself.",
    )
    intensities = manager.foreground_intensity_properties_per_channel
    schemes = zip(
        meaning.inputs,
        configuration["normalization_schemes"],
        configuration["use_mask_for_norm"],
        strict=True,
    )
    pipeline = {
        "channels": [
            {"input": item, "scheme": scheme, "masked": masked, "intensities": intensities[str(index)]}
            for index, (item, scheme, masked) in enumerate(schemes)
        ],
        "orientation": _ORIENTATION_OF_READER[plans["image_reader_writer"]],
        "transpose": plans["transpose_forward"],
        "spacing_mm": configuration["spacing"],
        "patch": configuration["patch_size"],
        "resamplers": {
            part: {
                "function": configuration[f"resampling_fn_{part}"],
                "arguments": configuration[f"resampling_fn_{part}_kwargs"],
            }
            for part in RESAMPLED
        },
        "mirror_axes": header["inference_allowed_mirroring_axes"] or (),
    }
    architecture = configuration["architecture"]
    layout = dict(architecture["arch_kwargs"])
    if header["trainer_name"] == "nnUNetTrainerBN":
        layout["norm_op"] = f"BatchNorm{len(configuration['patch_size'])}d"
    arguments = {"kind": architecture["network_class_name"], "inputs": len(meaning.inputs), "layout": layout}
    return ModelSpec(
        FORMAT_VERSION,
        meaning.task,
        NetworkSpec(NNUNET, arguments),
        member_names(members),
        outputs=meaning.outputs,
        trained_inputs=meaning.inputs,
        card=Card(
            summary=f"nnU-Net {name}, {members} fold(s).",
            terms=f"{RESEARCH_ONLY} The terms of its authors and of its data apply.",
            training="Imported. Its cases are not listed, so scores may be scores on its training data.",
        ),
        nnunet=parse(NnunetPipeline, pipeline, path),
    )
