"""What ITK leaves unsaid about a NIfTI file: whether it is whole, and that it has two placements."""

import gzip
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import numpy as np

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.volume import Grid

NIFTI_ENDINGS = (".nii", ".nii.gz")

_HEADER_BYTES = 348
_FIELDS = {
    "sizeof_hdr": ("i4", 0),
    "pixdim": ("4f4", 76),
    "xyzt_units": ("u1", 123),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "qform": ("6f4", 256),
    "sform": ("(3,4)f4", 280),
}
_PLACEMENT = np.dtype(_FIELDS)  # type: ignore[call-overload]
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_MOST_SHEAR_DEGREES = 2.0


def require_whole(path: Path, needed_bytes: int) -> None:
    """ITK fills what a NIfTI file lacks with zeros, and says nothing."""
    if not _is_packed(path):
        whole = path.stat().st_size >= needed_bytes
    else:
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)  # a whole gzip stream ends with its unpacked size
            whole = int.from_bytes(file.read(), "little") == needed_bytes % 2**32
        if not whole:  # it may still be whole, with bytes to spare or in several streams
            with suppress(EOFError, OSError, zlib.error), gzip.open(path) as stream:
                whole = stream.seek(needed_bytes) == needed_bytes
    if not whole:
        raise InputError(f"{path} is cut short. Copy or export it again.")


def require_little_shear(path: Path) -> None:
    """ITK squares up the axes however far they lean, which would move the anatomy."""
    axes = _placement(path)["sform"][:, :3].astype(float)
    axes /= np.linalg.norm(axes, axis=0)
    degrees = np.degrees(np.arcsin(min(np.abs(axes.T @ axes - np.eye(3)).max(), 1)))
    if degrees > _MOST_SHEAR_DEGREES:
        raise InputError(
            f"The axes of {path} are sheared by {degrees:.0f} degrees, as by gantry tilt. "
            "Give the DICOM series, or resample the scan to a square grid."
        )


def placement_note(path: Path, grid: Grid) -> str | None:
    """`grid` is the one that ITK, and so Slicer, takes from the header."""
    header = _placement(path)
    if not header["sform_code"] and not header["qform_code"]:
        return f"{path} does not state its orientation. Its axes were taken as left, posterior, superior."
    corners_zyx = np.vstack([np.zeros(3), np.diag(grid.shape_zyx)])
    sform = header["sform"] * [[-1], [-1], [1]] * _MM_PER_UNIT.get(header["xyzt_units"] & 7, 1)
    apart_mm = np.abs(corners_zyx[:, ::-1] @ sform[:, :3].T + sform[:, 3] - grid.to_lps_mm(corners_zyx)).max()
    if header["sform_code"] and apart_mm > grid.spacing_zyx_mm.max():
        return (
            f"The sform of {path} is up to {apart_mm:.1f} mm from where Slicer places the scan. Slicer's "
            "placement was used; a NIfTI result keeps both, so it fits the scan in any viewer."
        )
    return None


def copy_placement(scan: Path, plain: Path, target: Path) -> None:
    """Save the unpacked file `plain` as `target`, with the qform and sform of a scan on the same grid."""
    theirs = _placement(scan)
    with plain.open("rb") as source, _open(target, "wb", target.suffix.lower() == ".gz") as file:
        header = bytearray(source.read(_HEADER_BYTES))
        ours = np.frombuffer(header, _PLACEMENT, 1)
        fields = list(_FIELDS)
        if theirs["sform_code"] and not theirs["qform_code"] and theirs["xyzt_units"] & 7 not in _MM_PER_UNIT:
            fields = ["sform_code", "sform"]  # our qform stays, for readers that refuse a sheared sform
        for name in fields:
            ours[name] = theirs[name]
        file.write(header)
        shutil.copyfileobj(source, file)


def _placement(path: Path) -> np.void:
    with _open(path, "rb", _is_packed(path)) as file:
        start = file.read(_HEADER_BYTES)
    header = np.frombuffer(start, _PLACEMENT, 1)[0]
    swapped = header["sizeof_hdr"] != _HEADER_BYTES
    return np.frombuffer(start, _PLACEMENT.newbyteorder(), 1)[0] if swapped else header


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open(path: Path, mode: str, packed: bool) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(path, mode, compresslevel=3)) if packed else path.open(mode)
