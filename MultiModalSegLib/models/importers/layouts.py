"""Telling other programs' model folders by their files."""

from pathlib import Path

BUNDLE_NAME = "brats_mri_segmentation"
BUNDLE_URL = f"https://huggingface.co/MONAI/{BUNDLE_NAME}/resolve/main"  # where MONAI's own download looks
BUNDLE_FILES = ("configs/metadata.json", "configs/inference.json", "models/model.pt")


def is_bundle(folder: Path) -> bool:
    return (folder / BUNDLE_FILES[0]).is_file()


def nnunet_folders(folder: Path) -> list[Path]:
    """The trained configuration that `folder` is, or else those of the data set that it is."""
    if (folder / "plans.json").is_file():
        return [folder]
    return sorted(path.parent for path in folder.glob("*/plans.json"))
