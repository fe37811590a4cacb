"""The models that can be asked for by name: the bundled ones and those that the user added."""

import os
from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.folder import SPEC_FILE, Model, open_model
from MultiModalSegLib.models.home import home_folder
from MultiModalSegLib.models.public import public_model

BUNDLED = Path(__file__).with_name("bundled")


def user_models_folder() -> Path:
    return home_folder() / "models"


def model_folders() -> dict[str, Path]:
    """Every model's folder by name, damaged ones too; the bundled ones come first and keep their names."""
    folders: dict[str, Path] = {}
    for root in (BUNDLED, user_models_folder()):
        for folder in sorted(path.parent for path in root.glob(f"[!.]*/{SPEC_FILE}")):
            folders.setdefault(folder.name.casefold(), folder)
    return {folder.name: folder for folder in folders.values()}


def list_models() -> list[Model]:
    """The models that open. A damaged one must not hide the rest; asked for by name, it tells its fault."""
    models = []
    for folder in model_folders().values():
        with suppress(InputError):
            models.append(open_model(folder))
    return models


def find_model(name_or_folder: str | os.PathLike[str]) -> Model:
    """Text is a name in the catalogue if there is one, so that a data folder called brain hides nothing."""
    by_name = {name.casefold(): folder for name, folder in model_folders().items()}
    if isinstance(name_or_folder, str) and name_or_folder.casefold() in by_name:
        return open_model(by_name[name_or_folder.casefold()])
    path = Path(name_or_folder).expanduser()
    if not path.exists():
        require(
            not public_model(str(name_or_folder)),
            f"The public model {name_or_folder} is not on this computer.",
            "Add it to your models first.",
            code="not-added",
        )
        raise InputError(
            f"There is no model {name_or_folder}.", f"Give a folder or one of: {', '.join(by_name)}."
        )
    return open_model(path.parent if path.name == SPEC_FILE else path)


def default_model(task: Task) -> Model:
    name = declaration_of(task).model
    require(
        name, f"No model is bundled for the {task.name} task.", "Name one.", option="model", example="NAME"
    )
    return find_model(name)
