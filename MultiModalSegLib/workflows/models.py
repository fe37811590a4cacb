"""Add models to the user's catalogue, and remove them."""

import os
import re
import shutil
from pathlib import Path

from MultiModalSegLib.models.catalogue import BUNDLED, model_folders, user_models_folder
from MultiModalSegLib.models.folder import SPEC_FILE, Model, open_model, write_description
from MultiModalSegLib.schema import require
from MultiModalSegLib.storage import whole_or_nothing


def add_model(source: str | os.PathLike[str], name: str | None = None) -> Model:
    """Copy a model folder into the catalogue, once its weights are seen to load."""
    from MultiModalSegLib.inference.predictor import predictor_for

    model = open_model(Path(source))
    name = name or model.name
    require(
        re.fullmatch(r"\w[\w .+-]*", name), f"{name!r} cannot name a model. Give a plain name with --name."
    )
    taken = {other.casefold() for other in model_folders()}
    require(name.casefold() not in taken, f"There is a model {name} already. Remove it, or give --name.")
    predictor_for(model)
    target = user_models_folder() / name
    with whole_or_nothing(target) as draft:
        draft.mkdir()
        for weights in model.weights_files:
            shutil.copyfile(weights, draft / weights.name)
        write_description(draft, model.spec)
    return open_model(target)


def remove_model(name: str) -> Path:
    """Delete the catalogue's copy of a model; returns where it was."""
    folder = {other.casefold(): path for other, path in model_folders().items()}.get(name.casefold())
    require(folder, f"There is no model {name} in the catalogue. `multimodalseg models` lists them.")
    assert folder
    require(folder.parent != BUNDLED, f"{name} is bundled, so it cannot be removed.")
    if folder.is_symlink():
        folder.unlink()
    else:
        (folder / SPEC_FILE).unlink()  # first, so that no half-deleted model is ever listed
        shutil.rmtree(folder)
    return folder
