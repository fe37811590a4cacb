"""Reading a case's scans as they are stored: in 3D files, in a 4D file or as DICOM series."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging import nifti
from MultiModalSegLib.imaging.case import Case, Order
from MultiModalSegLib.imaging.channels import SKIPPED, order_remedy
from MultiModalSegLib.imaging.dicom.series import FEWEST_SLICES, Series
from MultiModalSegLib.imaging.files import read_header, read_volumes, several_volumes
from MultiModalSegLib.imaging.naming import ending_of
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.imaging.volume import Volume
from MultiModalSegLib.schema import require


@dataclass(frozen=True)
class StoredScan:
    volume: Volume
    source: str  # what to call it in a message
    notes: tuple[str, ...]


def read_scans(case: Case, task: Task, names: Sequence[str]) -> dict[str, StoredScan]:
    """A file that serves several inputs is read once."""
    places = {name: case.source_of(name) for name in names}

    def read(place: Series | Path) -> dict[str, StoredScan]:
        wanted = [name for name in names if places[name] == place]
        if isinstance(place, Path):
            return _from_file(place, wanted, case.order, task)
        from MultiModalSegLib.imaging.dicom.volumes import read_series

        volume, notes = read_series(place)
        return dict.fromkeys(wanted, StoredScan(_usable(volume, str(place)), str(place), notes))

    # pydicom holds the interpreter's lock, and silencing its warnings is not safe in several threads.
    with ThreadPoolExecutor(1 if case.series else None) as pool:
        found = {
            k: scan for part in pool.map(read, dict.fromkeys(places.values())) for k, scan in part.items()
        }
    return {name: found[name] for name in names}


def _from_file(path: Path, names: Sequence[str], order: Order, task: Task) -> dict[str, StoredScan]:
    count = read_header(path).volumes
    if count > 1 and len(task.streams[0]) == 1 and len(order) < 2:
        raise several_volumes(path, count)
    volumes = read_volumes(path)
    is_nifti = ending_of(path.name) in nifti.NIFTI_ENDINGS
    placement = nifti.placement_note(path, volumes[0].grid) if is_nifti else None
    notes: tuple[str, ...] = (placement,) if placement else ()
    if count == 1:
        return dict.fromkeys(names, StoredScan(_usable(volumes[0], str(path)), str(path), notes))
    sources = [f"volume {index + 1} of {path}" for index in range(count)]
    how = ""
    if not order:
        from MultiModalSegLib.imaging.volume_order import order_by_contrast

        order = order_by_contrast(list(map(_usable, volumes, sources)))
        how = ", going by their tissue contrasts"
    require(
        len(order) == count and set(names) <= set(order),
        f"{path} holds {count} volumes, and it is not sure which of them is {', '.join(names)}. "
        f"{order_remedy(task)} If they are phases, save one in a file of its own.",
    )
    notes += (f"The volumes of {path.name} were taken as {', '.join(n or SKIPPED for n in order)}{how}.",)
    indices = {name: order.index(name) for name in names}
    return {
        name: StoredScan(_usable(volumes[i], sources[i]), sources[i], notes) for name, i in indices.items()
    }


def _usable(volume: Volume, source: str) -> Volume:
    voxels = volume.voxels_zyx
    if min(voxels.shape) < FEWEST_SLICES:
        raise InputError(f"{source} is only {min(voxels.shape)} slice(s) thick. Give the whole 3D scan.")
    require(voxels.dtype.kind != "c", f"{source} holds complex numbers. Give the magnitude image.")
    for plane in voxels if voxels.dtype.kind == "f" else ():  # the whole at once needs three masks its size
        plane[~np.isfinite(plane)] = 0
    if voxels.min() == voxels.max():
        raise InputError(f"{source} is blank: all its voxels are equal. Export the scan again.")
    return volume
