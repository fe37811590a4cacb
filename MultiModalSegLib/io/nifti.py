"""NIfTI's voxels and placement fields, through nibabel. ITK, and so Slicer, decides where a scan lies."""

import gzip
import io
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.volume import Grid, Shape
from MultiModalSegLib.io.archives import DAMAGE
from MultiModalSegLib.io.images import require_within_limit
from MultiModalSegLib.io.spacing import sides
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.process import import_without

# nibabel loads pydicom for an extension that is not read here, which takes three times as long as the rest.
nibabel = import_without("nibabel", "pydicom")

_SFORM = ("sform_code", "srow_x", "srow_y", "srow_z")
_QFORM = ("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z")
_LONGEST_SIDE = np.iinfo(np.int16).max  # of NIfTI-1
_MOST_DOUBLES = 2**27  # 1 GB
_SPACE_UNITS, _TIME_UNITS = 0o7, 0o70  # their bits in xyzt_units
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_MOST_SHEAR_DEGREES = 2.0
_SAME_SIZE = 1.03  # as a ratio of lengths
_TEMPLATE_SIZE = 1.4  # how far registration to a template may scale a head
_COMMENT = 6  # the code of an extension that holds text
_SCANNER = 1  # the code of a form that gives the scanner's coordinates


def read_voxels(path: Path, shape_zyx: Shape, count: int) -> Iterator[np.ndarray]:
    """Read `count` volumes in turn, plane by plane, scaled, with 0 for what is not finite.

    ITK would read a file that is cut short or damaged without a word, and hold over twice the voxels.
    """
    header = _header(path)
    kind = header.get_data_dtype()
    require(kind.kind in "iuf", f"{path} holds colours or complex numbers.", "Export the scan's own values.")
    slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]]).astype(float)
    scaled = slope != 0 and (slope, intercept) != (1, 0)
    narrowed = kind.kind == "f" and count * math.prod(shape_zyx) > _MOST_DOUBLES
    doubles = np.empty(shape_zyx[1:])

    def volume_from(file: Any) -> np.ndarray:
        voxels = np.empty(shape_zyx, np.float32 if scaled or narrowed else kind.newbyteorder("="))
        for target in voxels:
            stored = np.frombuffer(file.read(target.size * kind.itemsize), kind).reshape(target.shape)
            if scaled:
                stored = np.add(np.multiply(stored, slope, out=doubles), intercept, out=doubles)
            target[:] = stored
            if voxels.dtype.kind == "f":
                target[~np.isfinite(target)] = 0
        return voxels

    try:
        with _unpacked(path) as file:
            file.seek(max(header.get_data_offset(), header.single_vox_offset))
            yield from (volume_from(file) for _ in range(count))
            file.seek(0, os.SEEK_END)  # gzip tests its checksum on reaching the end
    except DAMAGE as error:
        raise InputError(f"{path} is cut short or damaged.", "Copy or export it again.") from error


def require_little_shear(path: Path, itk_fields: Mapping[str, str]) -> None:
    """ITK squares up the axes however far they lean, which would move the anatomy."""
    if itk_fields.get("ITK_sform_corrected") != "YES":
        return
    axes = _header(path).get_sform()[:3, :3]
    axes /= np.linalg.norm(axes, axis=0)
    degrees = np.degrees(np.arcsin(min(np.abs(axes.T @ axes - np.eye(3)).max(), 1)))
    if degrees > _MOST_SHEAR_DEGREES:
        raise InputError(
            f"The axes of {path} are sheared by {degrees:.0f} degrees, as by gantry tilt.",
            "Give the DICOM series, or resample the scan to a square grid.",
        )


def placement_note(path: Path, grid: Grid) -> Note | None:
    """`grid` is the one that ITK takes from the header. The note is an error if a result would be a guess."""
    header = _header(path)
    if _has_blank_sform(header):
        return None
    if conflict := _conflict(header, grid):
        remedy = "Convert the scan again, or mend the field that is wrong. Or take Slicer's placement."
        cause = f"The header of {path} contradicts itself: {conflict}."
        return Note(cause, remedy, code="header-conflict", subject=str(path), option="force", level="error")
    if not header["sform_code"] and not header["qform_code"]:
        cause = f"{path} does not state its orientation. Its axes were taken as left, posterior, superior."
        return Note(cause, code="no-orientation", subject=str(path))
    corners_zyx = np.vstack([np.zeros(3), np.diag(grid.shape_zyx)])
    sform = header.get_sform()[:3] * [[-1], [-1], [1]] * _mm_per_unit(header)
    apart_mm = np.abs(corners_zyx[:, ::-1] @ sform[:, :3].T + sform[:, 3] - grid.to_lps_mm(corners_zyx)).max()
    if header["sform_code"] and apart_mm > grid.spacing_zyx_mm.max():
        return Note(
            f"The sform of {path} is up to {apart_mm:.1f} mm from where Slicer places the scan. Slicer's "
            "placement was used; a NIfTI result keeps both, so it fits the scan in any viewer."
        )
    return None


def _has_blank_sform(header: Any) -> bool:
    """As in ACDC's files: the sform is ITK's default, which says nothing, and the spacing is in pixdim."""
    return (
        bool(header["sform_code"])
        and np.array_equal(header.get_sform(), np.diag([-1, -1, 1, 1]))
        and header["pixdim"][3] > 2 * header["pixdim"][1:3].max() > 0
    )


def _conflict(header: Any, grid: Grid) -> str:
    """Programs disagree on which field counts, so a mirrored or scaled one leaves the anatomy in doubt."""
    pixdim = np.abs(header["pixdim"][1:4].astype(float)) * _mm_per_unit(header)
    if not header["sform_code"]:
        return "" if pixdim.min() > 0 else f"its pixdim gives a spacing of {sides(pixdim)} mm"
    axes = header.get_sform()[:3, :3] * _mm_per_unit(header)
    lengths, used = np.linalg.norm(axes, axis=0), grid.spacing_zyx_mm[::-1]
    registered = header["qform_code"] == _SCANNER and header["sform_code"] > _SCANNER
    most = _TEMPLATE_SIZE if registered else _SAME_SIZE
    if not np.all((lengths < used * most) & (used < lengths * most)):
        return f"its sform gives a spacing of {sides(lengths)} mm, its pixdim and qform {sides(pixdim)} mm"
    if header["qform_code"] and (np.linalg.det(axes) < 0) != (header["pixdim"][0] < 0):
        return "its sform and its qform give orientations that are mirror images of each other"
    return ""


def header_for_itk(path: Path) -> bytes:
    """A file's header in NIfTI-1, which is the only version that ITK reads."""
    theirs, ours = _header(path), nibabel.Nifti1Header()
    if theirs["sizeof_hdr"] == ours.sizeof_hdr:
        return theirs.binaryblock + bytes(4)
    if theirs["dim"].max() > _LONGEST_SIDE:
        raise InputError(f"{path} has {theirs['dim'].max():,} voxels along one axis.", "Crop it first.")
    for name in set(ours) & set(theirs) - {"sizeof_hdr", "magic", "vox_offset"}:
        ours[name] = theirs[name]
    return ours.binaryblock + bytes(4)


def save_voxels(voxels_zyx: np.ndarray, target: Path, corner: Path, scan: Path | None, comment: str) -> None:
    """Save them under the header that ITK gave their `corner`, with a comment, and placed like a scan."""
    header, longest = _header(corner), max(voxels_zyx.shape)
    require(longest <= _LONGEST_SIDE, f"NIfTI cannot hold {longest:,} voxels along one axis.", "Use .nrrd.")
    header["dim"][1:4] = voxels_zyx.shape[::-1]
    if scan:
        _copy_placement(_header(scan), header)
    if comment:
        header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", comment.encode(errors="replace")))
    header["vox_offset"] = 0  # nibabel makes room for the comment
    with _created(target) as file:
        header.write_to(file)
        for plane in voxels_zyx:
            file.write(np.ascontiguousarray(plane, header.get_data_dtype()).data)


def save_phases(first: Path, target: Path, labels: LabelPhases, scan: Path | None) -> None:
    """Save all the phases under the header of the unpacked file `first`, with the time step of a scan."""
    with first.open("rb") as file:
        header = nibabel.Nifti1Header.from_fileobj(file, check=False)
    header["dim"][[0, 4]] = 4, len(labels)
    header["pixdim"][4], header["xyzt_units"] = 1, header["xyzt_units"] & _SPACE_UNITS
    if scan and (theirs := _header(scan))["pixdim"][4] > 0:
        header["pixdim"][4], header["toffset"] = theirs["pixdim"][4], theirs["toffset"]
        header["xyzt_units"] |= int(theirs["xyzt_units"]) & _TIME_UNITS
    with _created(target) as file:
        header.write_to(file)
        for one in labels:
            file.write(one.voxels_zyx.data)


def frame_as_file(path: Path, index: int) -> bytes:
    """One volume of a 4D file, as the bytes of an unpacked 3D one."""
    header = _header(path)
    start = max(header.get_data_offset(), header.single_vox_offset)
    size = math.prod(header["dim"][1:4].tolist()) * header.get_data_dtype().itemsize
    count = math.prod(header["dim"][4 : header["dim"][0] + 1].tolist())
    require(
        0 <= index < count, f"{path} has {count} frames, and so no frame {index + 1}.", "Check the files."
    )
    header["dim"][0], header["dim"][4:] = 3, 1
    with _unpacked(path) as file:
        extensions = file.read(start)[len(header.binaryblock) :]
        file.seek(start + index * size)
        return header.binaryblock + extensions + file.read(size)


def image_as_file(image: Any, title: str) -> bytes:
    """A nibabel image as the bytes of an unpacked file. nibabel's own writer would scale the voxels anew."""
    require_within_limit(math.prod(image.shape), f"<{title}>")
    stored = image.dataobj
    is_on_disk = type(stored) is nibabel.arrayproxy.ArrayProxy
    try:
        voxels = np.asarray(stored.get_unscaled() if is_on_disk else stored)
    except DAMAGE as error:
        cause = f"The voxels of <{title}> cannot be read from {image.get_filename()}."
        raise InputError(cause, "Copy or export it again.", code="damaged") from error
    voxels = voxels.astype({"?": np.uint8, "e": np.float32}.get(voxels.dtype.char, voxels.dtype), copy=False)
    kind = nibabel.Nifti2Image if isinstance(image.header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    own_header = image.header if isinstance(image, nibabel.Nifti1Pair) else None
    header = kind(voxels, image.affine, own_header, dtype=voxels.dtype).header
    header.set_slope_inter(*((stored.slope, stored.inter) if is_on_disk else (1, 0)))
    header.write_to(file := io.BytesIO())
    nibabel.volumeutils.array_to_file(voxels, file, header.get_data_dtype(), header.get_data_offset())
    return file.getvalue()


def comments(path: Path) -> list[str]:
    with _unpacked(path) as file, suppress(nibabel.spatialimages.HeaderDataError):
        extensions = type(_header(path)).from_fileobj(file, check=False).extensions
        return [
            one.get_content().decode(errors="replace") for one in extensions if one.get_code() == _COMMENT
        ]
    return []


def _copy_placement(theirs: Any, ours: Any) -> None:
    for name in _SFORM:
        ours[name] = theirs[name]
    # Where the scan has only an sform, our qform stays, for readers that refuse a sheared sform.
    if theirs["qform_code"] or not theirs["sform_code"] or _mm_per_unit(theirs) != 1:
        for name in (*_QFORM, "xyzt_units"):
            ours[name] = theirs[name]
        ours["pixdim"][:4] = theirs["pixdim"][:4]


def _mm_per_unit(header: Any) -> float:
    return _MM_PER_UNIT.get(int(header["xyzt_units"]) & _SPACE_UNITS, 1)


def _header(path: Path) -> Any:
    with _unpacked(path) as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = nibabel.Nifti2Header if nibabel.Nifti2Header.may_contain_header(start) else nibabel.Nifti1Header
    if len(start) < kind.sizeof_hdr:
        raise EOFError
    return kind(start[: kind.sizeof_hdr], check=False)


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    """The content decides, since browsers unpack files and leave their names."""
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield gzip.GzipFile(fileobj=file) if is_packed else file


def _created(path: Path) -> Any:
    return gzip.GzipFile(path, "wb", compresslevel=3) if path.suffix.lower() == ".gz" else path.open("wb")
