"""Reading and writing a 4D file one phase at a time, so that memory holds only one of them."""

import gzip
import math
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from itertools import chain, takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.volume import Grid, Shape, Volume
from MultiModalSegLib.io.archives import DAMAGE
from MultiModalSegLib.io.formats import PHASE_ENDINGS, ending_of, is_nifti
from MultiModalSegLib.io.images import (
    as_labels,
    is_for_nibabel,
    read_header,
    read_volumes,
    require_within_limit,
    write_volume,
)
from MultiModalSegLib.io.nrrd_header import nrrd_header
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.storage import whole_or_nothing

MOST_PHASES = 1000
_SPATIAL_KINDS = ("domain", "space")
_ELSEWHERE = {"data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip"}


def read_phases(path: Path) -> Generator[Volume, None, None]:
    """Give each volume along the fourth axis, as it is stored. A 3D file has one."""
    header = read_header(path)
    if header.grid is None:
        raise InputError(f"{path} is a single slice.", "Give the whole 3D scan.")
    grid, count = header.grid, header.volumes
    require(count <= MOST_PHASES, f"{path} has {count:,} phases; the limit is {MOST_PHASES:,}.", "Crop it.")
    require_within_limit(math.prod(grid.shape_zyx), path)
    if is_for_nibabel(path):
        from MultiModalSegLib.io import nifti

        nifti.require_little_shear(path, header.fields)
        yield from (Volume(voxels, grid) for voxels in nifti.read_voxels(path, grid.shape_zyx, count))
    elif count > 1 and (ending_of(path.name) or "").endswith(".nrrd"):
        try:
            yield from _nrrd_phases(path, grid, count, header.pixel_id)
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{path} is cut short or damaged.", "Copy or export it again.") from error
    else:
        yield from read_volumes(path)


def _nrrd_phases(path: Path, grid: Grid, count: int, pixel_id: int) -> Iterator[Volume]:
    """ITK reads NRRD only whole, so it gets the rare layouts alone. Slicer has no other reader."""
    with path.open("rb") as file:
        lines = [line.decode("latin-1").lower().partition(": ") for line in takewhile(bytes.strip, file)]
        fields = {key: text.strip() for key, _, text in lines}
        sizes, kinds = list(map(int, fields["sizes"].split())), fields.get("kinds", "domain").split()
        is_interleaved = sizes == [count, *grid.shape_zyx[::-1]] and kinds[0] not in _SPATIAL_KINDS
        is_plain = fields["encoding"] in ("raw", "gzip", "gz") and not _ELSEWHERE & set(fields)
        if not is_plain or not (is_interleaved or sizes == [*grid.shape_zyx[::-1], count]):
            yield from read_volumes(path)
            return
        kind = sitk.GetArrayFromImage(sitk.Image(1, 1, pixel_id)).dtype
        kind = kind.newbyteorder(fields.get("endian", "little"))
        stream: Any = file if fields["encoding"] == "raw" else gzip.GzipFile(fileobj=file)
        phases = (_untangled if is_interleaved else _in_turn)(stream, kind, grid.shape_zyx, count)
        yield from (Volume(voxels, grid) for voxels in phases)
        stream.read(1)  # gzip tests its checksum on reaching the end


def _in_turn(stream: IO[bytes], kind: np.dtype, shape_zyx: Shape, count: int) -> Iterator[np.ndarray]:
    for _ in range(count):
        voxels = np.empty(shape_zyx, kind.newbyteorder("="))
        for plane in voxels:
            plane[:] = np.frombuffer(stream.read(plane.nbytes), kind).reshape(plane.shape)
        yield voxels


def _untangled(stream: IO[bytes], kind: np.dtype, shape_zyx: Shape, count: int) -> Iterator[np.ndarray]:
    """Each voxel lists all its phases, as in older Slicers' sequences. They are sorted on the disk."""
    depth, plane_bytes = shape_zyx[0], math.prod(shape_zyx[1:]) * kind.itemsize
    with tempfile.TemporaryFile() as sorted_file:
        for z in range(depth):
            planes = np.frombuffer(stream.read(plane_bytes * count), kind).reshape(*shape_zyx[1:], count)
            for phase in range(count):
                sorted_file.seek((phase * depth + z) * plane_bytes)
                sorted_file.write(planes[..., phase].tobytes())
        sorted_file.seek(0)
        yield from _in_turn(sorted_file, kind, shape_zyx, count)


def read_label_phases(path: Path) -> LabelPhases:
    with closing(read_phases(path)) as phases:
        first = as_labels(next(phases), path)
        rest = (as_labels(one, path).voxels_zyx for one in phases)
        return LabelPhases(first.grid, chain([first.voxels_zyx], rest))


def require_holds_phases(path: Path, scan: object) -> None:
    require(
        ending_of(path.name) in PHASE_ENDINGS,
        f"{scan} has several phases, which {path} cannot hold.",
        f"Write one of {', '.join(PHASE_ENDINGS)}.",
        code="phases",
    )


def write_phases(labels: LabelPhases, path: Path, header: Mapping[str, str], scan: Path | None) -> None:
    """`scan` is a file with the same grid and phases, whose placement and times are copied."""
    with whole_or_nothing(path) as draft:
        if is_nifti(path):
            from MultiModalSegLib.io.nifti import save_phases

            write_volume(labels[0], first := draft.with_name(".first.nii"), header, scan)
            save_phases(first, draft, labels, scan if scan and is_nifti(scan) else None)
            return
        fields = {**header, **_sequence_fields(scan, len(labels))}
        with draft.open("wb") as file:
            file.write(nrrd_header(labels.grid, labels.number_type, len(labels), "gzip", fields))
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                for one in labels:
                    packed.write(one.voxels_zyx.data)


def _sequence_fields(scan: Path | None, count: int) -> dict[str, str]:
    """Slicer plays two sequences together if their items have the same index values."""
    fields = {"axis 3 index type": "numeric", "axis 3 index values": " ".join(map(str, range(count)))}
    theirs = read_header(scan).fields if scan and not is_nifti(scan) else {}
    for key in fields:
        fields[key] = theirs.get(key) or theirs.get(key.replace("3", "0")) or fields[key]
    return {"DataNodeClassName": "vtkMRMLLabelMapVolumeNode", **fields}
