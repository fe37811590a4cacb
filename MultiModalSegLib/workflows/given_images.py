"""The images and results that a Python call takes in place of paths."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from MultiModalSegLib.io.memory import NAMELESS, memory_path
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.storage import as_path
from MultiModalSegLib.workflows.results import SegmentedCase, SegmentResult

Given = Any  # a path, a SimpleITK or nibabel image, or a result; nibabel is not imported just to name it
_PLAIN_ARRAY = (
    "An array does not say where its voxels lie. Wrap it with SimpleITK.GetImageFromArray and "
    "CopyInformation, or with nibabel.Nifti1Image and its affine."
)


def given_scans(given: Given) -> Path | str | dict[str, Path | str]:
    """A folder, a file or an image, or several of them by input name. Names of files stay as they are."""
    if not isinstance(given, Mapping):
        return given if isinstance(given, str) else given_image(given, "scan")
    require(all(isinstance(name, str) for name in given), "Scans are named by their inputs, such as 'flair'.")
    paths: dict[int, Path] = {}  # one 4D image may serve several inputs
    for name, one in given.items():
        if id(one) not in paths:
            paths[id(one)] = given_image(one, name)
    return {name: paths[id(one)] for name, one in given.items()}


def given_image(given: Given, role: str) -> Path:
    if isinstance(given, str | os.PathLike):
        return as_path(given)
    if path := memory_path(given, f"{role} in memory"):
        return path
    kind = type(given)
    is_array = hasattr(kind, "__array__")
    raise InputError(
        f"What was given as {role} is of type {kind.__name__}.",
        _PLAIN_ARRAY if is_array else "Give a path, a SimpleITK image or a nibabel image.",
        code="type",
        subject=role,
    )


def given_labels(given: Given, role: str) -> Path:
    """A result stands for its image. A cohort's, which keeps none, stands for its files."""
    if isinstance(given, SegmentResult):
        require(given.cases, f"The result that was given as {role} has no case.", "Mend its failures.")
        first = given.cases[0]
        return first.output.parent if cases_in(given) and first.output else given_labels(first, role)
    if isinstance(given, SegmentedCase) and not given.kept and given.output:
        return given.output
    image = getattr(given, "image", None)  # of `segment` or `refine`
    name = given.case if isinstance(given, SegmentedCase) else NAMELESS
    return memory_path(image, f"{role} in memory", name) or given_image(given, role)


def cases_in(given: Given) -> list[str] | None:
    """Those of a cohort's result, since its folder may hold others too."""
    if not isinstance(given, SegmentResult) or len(given.cases) + len(given.failures) < 2:
        return None
    return [one.case for one in given.cases] + [one.case for one in given.failures]
