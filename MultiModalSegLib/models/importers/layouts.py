"""Telling other programs' model folders by their files."""

from collections.abc import Iterable
from pathlib import Path

from MultiModalSegLib.io.archives import member_sizes
from MultiModalSegLib.messages import require

BUNDLE_FILES = ("configs/metadata.json", "configs/inference.json", "models/model.pt")
AUTO3DSEG_FILES = ("labels.csv", "model.pt")


def bundle_folder(source: Path) -> Path | None:
    return _folder_with(BUNDLE_FILES[0], source)


def auto3dseg_folder(source: Path) -> Path | None:
    return _folder_with(AUTO3DSEG_FILES[0], source)


def _folder_with(file: str, source: Path) -> Path | None:
    """The folder that has this file: anywhere in an archive, or at most one level down in a folder."""
    parts = Path(file).parts
    files: Iterable[Path] = (
        member_sizes(source) if source.is_file() else [*source.glob(file)] or source.glob(f"*/{file}")
    )
    folders = [path.parents[len(parts) - 1] for path in files if path.parts[-len(parts) :] == parts]
    names = ", ".join(sorted(folder.name for folder in folders))
    require(len(folders) < 2, f"{source} holds several models.", f"Give one of their folders: {names}.")
    return folders[0] if folders else None


def nnunet_folders(folder: Path) -> list[Path]:
    """The trained configuration that `folder` is, or else those of the data set that it is."""
    if (folder / "plans.json").is_file():
        return [folder]
    return sorted(path.parent for path in folder.glob("*/plans.json"))
