"""Where ITK falls short with NIfTI: noticing damage, sparing memory, and keeping both placements."""

import gzip
import math
import os
import shutil
import zlib
from pathlib import Path
from typing import IO, Literal, cast

import numpy as np

from MultiModalSegLib.data.volume import Grid, Shape
from MultiModalSegLib.messages import InputError

NIFTI_ENDINGS = (".nii", ".nii.gz")

_HEADER_BYTES = 348
_STORAGE = {"datatype": ("i2", 70), "vox_offset": ("f4", 108), "scale": ("2f4", 112)}
_PLACEMENT = {
    "pixdim": ("4f4", 76),
    "xyzt_units": ("u1", 123),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "qform": ("6f4", 256),
    "sform": ("(3,4)f4", 280),
}
_HEADER = np.dtype(_STORAGE | _PLACEMENT)  # type: ignore[call-overload]
_NUMBER_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}
_NUMBER_TYPES |= {1024: "i8", 1280: "u8"}
_MOST_DOUBLES = 2**27  # 1 GB
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_MOST_SHEAR_DEGREES = 2.0


def read_voxels(path: Path, shape_zyx: Shape, count: int) -> np.ndarray:
    """`count` volumes, scaled, with 0 for what is not finite.

    ITK would read a file that is cut short or damaged without a word, and hold over twice the voxels.
    """
    header, order = _header(path)
    if header["datatype"] not in _NUMBER_TYPES:
        raise InputError(f"{path} holds colours or complex numbers.", "Export the scan with its own values.")
    kind = np.dtype(order + _NUMBER_TYPES[header["datatype"]])
    slope, intercept = np.nan_to_num(header["scale"]).astype(float)
    scaled = slope != 0 and (slope, intercept) != (1, 0)
    narrowed = kind.kind == "f" and count * math.prod(shape_zyx) > _MOST_DOUBLES
    voxels = np.empty((count, *shape_zyx), np.float32 if scaled or narrowed else kind.newbyteorder("="))
    try:
        with _open(path, "rb", _is_packed(path)) as file:
            file.seek(max(int(header["vox_offset"]), _HEADER_BYTES + 4))
            for target in voxels.reshape(-1, *shape_zyx[1:]):
                stored = np.frombuffer(file.read(target.size * kind.itemsize), kind).reshape(target.shape)
                target[:] = stored * slope + intercept if scaled else stored
                if voxels.dtype.kind == "f":
                    target[~np.isfinite(target)] = 0
            file.seek(0, os.SEEK_END)  # gzip tests its checksum on reaching the end
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is cut short or damaged.", "Copy or export it again.") from error
    return voxels


def require_little_shear(path: Path) -> None:
    """ITK squares up the axes however far they lean, which would move the anatomy."""
    axes = _header(path)[0]["sform"][:, :3].astype(float)
    axes /= np.linalg.norm(axes, axis=0)
    degrees = np.degrees(np.arcsin(min(np.abs(axes.T @ axes - np.eye(3)).max(), 1)))
    if degrees > _MOST_SHEAR_DEGREES:
        raise InputError(
            f"The axes of {path} are sheared by {degrees:.0f} degrees, as by gantry tilt.",
            "Give the DICOM series, or resample the scan to a square grid.",
        )


def placement_note(path: Path, grid: Grid) -> str | None:
    """`grid` is the one that ITK, and so Slicer, takes from the header."""
    header = _header(path)[0]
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
    theirs = _header(scan)[0]
    with plain.open("rb") as source, _open(target, "wb", target.suffix.lower() == ".gz") as file:
        header = bytearray(source.read(_HEADER_BYTES))
        ours = np.frombuffer(header, _HEADER, 1)
        fields = list(_PLACEMENT)
        if theirs["sform_code"] and not theirs["qform_code"] and theirs["xyzt_units"] & 7 not in _MM_PER_UNIT:
            fields = ["sform_code", "sform"]  # our qform stays, for readers that refuse a sheared sform
        for name in fields:
            ours[name] = theirs[name]
        file.write(header)
        shutil.copyfileobj(source, file)


def _header(path: Path) -> tuple[np.void, str]:
    """The fields, and the file's byte order."""
    with _open(path, "rb", _is_packed(path)) as file:
        start = file.read(_HEADER_BYTES)
    order: Literal["<", ">"] = "<" if int.from_bytes(start[:4], "little") == _HEADER_BYTES else ">"
    return np.frombuffer(start, _HEADER.newbyteorder(order), 1)[0], order


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open(path: Path, mode: str, packed: bool) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(path, mode, compresslevel=3)) if packed else path.open(mode)
