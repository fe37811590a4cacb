"""The files below a folder that can be scans."""

import os
from pathlib import Path

from MultiModalSegLib.io.formats import ending_of, is_dicom
from MultiModalSegLib.messages import InputError


def image_files(folder: Path) -> list[Path]:
    return [path for path in _visible_files(folder) if ending_of(path.name)]


def dicom_files(folder: Path, deep: bool = True) -> list[Path]:
    return [path for path in _visible_files(folder, deep) if is_dicom(path)]


def _visible_files(folder: Path, deep: bool = True) -> list[Path]:
    """Passes over hidden files and what archivers leave."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.", "Check the path.")
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if deep and not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(found, key=lambda path: path.parts)  # as on Linux; Windows orders paths without case
