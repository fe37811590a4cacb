"""The DICOM files that a volume node came from."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.messages import InputError, Note, require

from . import geometry, sequences

if TYPE_CHECKING:
    from MultiModalSegLib.measures.body import Body

_INSTANCES = "DICOM.instanceUIDs"  # Slicer's DICOM module sets it
_SOURCE = "MultiModalSeg.Dicom"  # for scans that the library read, which are in no database
_SAME_PLACE_VOXELS = 0.1
NOT_DICOM = Note(
    "DICOM formats refer to the series that was segmented, and this scan did not come from DICOM.",
    "Load the series and segment it, or choose another format.",
    level="error",
)


def record(volume: Any, files: Sequence[Path]) -> None:
    source = {
        "files": [str(file.absolute()) for file in files],
        "ijk_to_ras": geometry.ijk_to_local(volume).tolist(),
    }
    volume.SetAttribute(_SOURCE, json.dumps(source))


def is_dicom(volume: Any) -> bool:
    return volume is not None and bool(volume.GetAttribute(_SOURCE) or volume.GetAttribute(_INSTANCES))


def files_of(volume: Any) -> list[Path]:
    """Empty unless all of them are there."""
    if not is_dicom(volume):
        return []
    if source := volume.GetAttribute(_SOURCE):
        names = json.loads(source)["files"]
    else:
        database = getattr(slicer, "dicomDatabase", None)
        listed = " ".join(one.GetAttribute(_INSTANCES) or "" for one in sequences.items(volume) or [volume])
        if not database or not database.isOpen:
            return []
        names = [database.fileForInstance(uid) for uid in listed.split()]
    files = list(map(Path, dict.fromkeys(names)))
    return files if all(file.is_file() for file in files) else []


def checked_files(volume: Any) -> list[Path]:
    """For an export that refers to the series, and must lie on it."""
    if not is_dicom(volume):
        raise InputError.of([NOT_DICOM])
    files, name = files_of(volume), f"'{volume.GetName()}'"
    require(
        files,
        f"The DICOM files of {name} are not where they were.",
        "Put them back." if volume.GetAttribute(_SOURCE) else "Import them in the DICOM module.",
    )
    require(
        _lies_as_loaded(volume, files),
        f"{name} has been moved or resampled since it was read, so the result would not lie on its series.",
        "Load it again with 'Load a case folder', and segment that.",
    )
    return files


def series_of(volume: Any) -> Series | None:
    """What the first file of its DICOM series says. None without one, or if that is damaged."""
    for file in files_of(volume)[:1]:
        from MultiModalSegLib.io.dicom.headers import slices_in  # pydicom would slow Slicer's start

        with suppress(InputError):
            for acquisition, first in slices_in(file)[:1]:
                return Series(acquisition, (first,))
    return None


def body_of(volume: Any) -> "Body | None":
    """The height and weight that its files give."""
    from MultiModalSegLib.measures import body

    with suppress(InputError):  # the boxes then stay empty
        if series := series_of(volume):
            return body.body_of(series)
    return None


def copy_files(files: Sequence[Path], folder: Path) -> Iterator[float]:
    """Into a folder of their own, since other series may lie beside them."""
    folder.mkdir()
    for number, file in enumerate(files):
        shutil.copyfile(file, folder / f"{number}.dcm")
        if number % 20 == 0:
            yield number / len(files)


def _lies_as_loaded(volume: Any, files: Sequence[Path]) -> bool:
    """Under a linear transform its own coordinates count, since labels are exported in those."""
    from MultiModalSegLib.io.dicom.headers import slices_in  # pydicom would slow Slicer's start

    is_bent = geometry.local_to_world(volume) is None  # as when Slicer corrects a tilted gantry
    to_ras = geometry.ijk_to_local(volume)
    if source := volume.GetAttribute(_SOURCE):
        return not is_bent and np.allclose(to_ras, json.loads(source)["ijk_to_ras"], atol=1e-3)
    last = np.subtract(volume.GetImageData().GetDimensions(), 1)
    for _, one in slices_in(files[0])[:1] + slices_in(files[-1])[-1:]:
        point = list(geometry.flipped(one.position_lps_mm))
        if is_bent:
            volume.TransformPointFromWorld(tuple(point), point)
        index = np.linalg.solve(to_ras, (*point, 1))[:3]
        if np.minimum(abs(index), abs(index - last)).max() > _SAME_PLACE_VOXELS:  # it must be a corner
            return False
    return True
