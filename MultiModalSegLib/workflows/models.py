"""Add models to the user's catalogue, and remove them."""

import shutil
import tempfile
from pathlib import Path

from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.catalogue import BUNDLED, model_folders, user_models_folder
from MultiModalSegLib.models.folder import SPEC_FILE, Model, open_model, with_checksums, write_description
from MultiModalSegLib.models.importers.layouts import (
    BUNDLE_FILES,
    BUNDLE_NAME,
    BUNDLE_URL,
    is_bundle,
    nnunet_folders,
)
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, require_plain_name, whole_or_nothing
from MultiModalSegLib.training.runs.status import run_folder_of


def add_model(
    source: PathLike,
    name: str | None = None,
    *,
    url: str | None = None,
    reporter: Reporter = SILENT,
) -> Model:
    """Put a model in the catalogue, once its weights are seen to load.

    `source` is a folder: one of ours, a trained nnU-Net's, or MONAI's brats_mri_segmentation bundle. That
    bundle's name downloads it, from `url` if given, unless a folder of that name is at hand.
    """
    folder = Path(source).expanduser()
    remote = source == BUNDLE_NAME and (bool(url) or not folder.exists())
    require(remote or not url, f"Only {BUNDLE_NAME} is downloaded.", "Leave the address out.", option="url")
    require(
        remote or folder.is_dir(), f"{source} is not a folder.", f"Give a model's folder, or {BUNDLE_NAME}."
    )
    name = name or folder.resolve().name
    require_plain_name(name, "a model")
    taken = {other.casefold() for other in model_folders()}
    require(
        name.casefold() not in taken,
        f"There is a model {name} already.",
        "Remove it, or give another name.",
        option="name",
        example="NAME",
    )
    target = user_models_folder() / name
    with whole_or_nothing(target) as draft, tempfile.TemporaryDirectory() as scratch:
        if remote:
            from MultiModalSegLib.io.download import download

            folder = Path(scratch, BUNDLE_NAME)
            download(url or BUNDLE_URL, BUNDLE_FILES, folder, reporter)
        _convert(folder, draft, reporter)
    return open_model(target)


def _convert(folder: Path, draft: Path, reporter: Reporter) -> None:
    from MultiModalSegLib.models.importers.monai_bundle import import_bundle
    from MultiModalSegLib.models.importers.nnunet import import_nnunet
    from MultiModalSegLib.models.weights import load_member

    if (folder / SPEC_FILE).is_file():
        model = open_model(folder)
        draft.mkdir()
        for weights in model.weights_files:
            load_member(model.spec, weights)
            shutil.copyfile(weights, draft / weights.name)
        write_description(draft, with_checksums(model.spec, draft))
    elif is_bundle(folder):
        import_bundle(folder).save(draft)
    elif trained := nnunet_folders(folder):
        names = ", ".join(path.name for path in trained)
        require(len(trained) == 1, f"{folder} holds several nnU-Net models.", f"Give one of them: {names}.")
        import_nnunet(trained[0], reporter).save(draft)
    else:
        raise InputError(
            f"{folder} is not a model folder: it has no {SPEC_FILE}, no plans.json (nnU-Net) and no "
            f"{BUNDLE_FILES[0]} (MONAI).",
            "Check the path.",
        )


def remove_model(name: str) -> Path:
    """Delete the catalogue's copy of a model, and any run folder beside it; returns where it was."""
    folder = {other.casefold(): path for other, path in model_folders().items()}.get(name.casefold())
    require(folder, f"There is no model {name}.", f"Use one of: {', '.join(model_folders())}.")
    assert folder
    require(folder.parent != BUNDLED, f"{name} is bundled, so it cannot be removed.")
    if folder.is_symlink():
        folder.unlink()
    else:
        (folder / SPEC_FILE).unlink()  # first, so that no half-deleted model is ever listed
        shutil.rmtree(folder)
    if run_folder_of(folder).is_dir():  # of a model that the panel trained here; it holds patients' voxels
        shutil.rmtree(run_folder_of(folder))
    return folder
