"""From a series' slices to a volume on a square, evenly spaced grid."""

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import iter_pixels
from scipy import ndimage

from MultiModalSegLib.data.series import FEWEST_SLICES, Series, Slice
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.dicom.headers import reading
from MultiModalSegLib.io.images import require_within_limit
from MultiModalSegLib.io.quiet import quiet_libraries
from MultiModalSegLib.io.spacing import require_possible_spacing
from MultiModalSegLib.messages import InputError, Note, require

_OFF_STEP = 0.15  # of the slice spacing: positions are stored rounded
_WIDEST_GAP_MM = 6.0
_MOST_MISSING = 0.05
_OFF_AXIS_PIXELS = 0.25
_STEEPEST_TILT_DEGREES = 35  # gantries tilt by up to 30
_COMPRESSIONS = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.RLELossless,
)
_PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_PIXEL_TAGS = ("Rows", "Columns", "SamplesPerPixel", "NumberOfFrames", "PixelData", "PixelRepresentation")


@dataclass(frozen=True, eq=False)
class _Stack:
    grid: Grid
    planes: list[int]  # where each slice lies along the grid's first axis
    shifts_yx: np.ndarray | None  # of each slice within its plane, in pixels, if the gantry was tilted
    notes: tuple[Note, ...]


def read_series(series: Series, of_patient: bool = True) -> tuple[Volume, tuple[Note, ...]]:
    """The volume, and notes on what had to be mended."""
    stack = _stack(series, of_patient)
    require_within_limit(math.prod(stack.grid.shape_zyx), f"The {series}")
    voxels = np.empty(stack.grid.shape_zyx, np.int16)
    for index, values in _values(series):
        if voxels.dtype == np.int16 and not np.array_equal(values, values.clip(-(2**15), 2**15 - 1).round()):
            voxels = voxels.astype(np.float32)
        if stack.shifts_yx is not None:
            moved = (values, np.ones(2), -stack.shifts_yx[index], voxels.shape[1:])
            values = ndimage.affine_transform(*moved, order=1, mode="grid-constant", cval=values.min())
        voxels[stack.planes[index]] = values.round() if voxels.dtype == np.int16 else values
    for below, above in pairwise(stack.planes):
        for plane in range(below + 1, above):
            share = (plane - below) / (above - below)
            voxels[plane] = (1 - share) * voxels[below] + share * voxels[above]
    return Volume(voxels, stack.grid), stack.notes


def grid_of_series(series: Series) -> Grid:
    """From the headers alone."""
    return _stack(series, of_patient=False).grid


def _stack(series: Series, of_patient: bool) -> _Stack:
    first, count = series.slices[0], len(series.slices)
    require(
        count >= FEWEST_SLICES, f"The {series} is only {count} slice(s) thick.", "Give the whole 3D scan."
    )
    require(
        np.allclose([one.spacing_yx_mm for one in series.slices], first.spacing_yx_mm, rtol=1e-3),
        f"The slices of the {series} differ in pixel size.",
        "Export one reconstruction.",
    )
    shape_zyx = (count, *series.acquisition.shape_yx)
    require_within_limit(math.prod(shape_zyx), f"The {series}")
    # A spacing in metres would make the slices seem to lie at one place, so it is checked before that.
    length_mm = math.dist(first.position_lps_mm, series.slices[-1].position_lps_mm)
    spacing_mm = (length_mm / (count - 1) or first.spacing_yx_mm[0], *first.spacing_yx_mm)
    require_possible_spacing(spacing_mm, shape_zyx, f"the {series}", of_patient)
    along, down = np.reshape(first.cosines, (2, 3))
    axes = np.array([np.cross(along, down), down, along])
    require(
        np.allclose(axes @ axes.T, np.eye(3), atol=0.01),
        f"The {series} has no valid orientation.",
        "Export it again.",
    )
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    offsets_mm = (np.array([one.position_lps_mm for one in series.slices]) - first.position_lps_mm) @ axes.T
    planes, step_mm = _planes(series, offsets_mm[:, 0])
    notes = []
    if missing := planes[-1] + 1 - count:
        notes.append(f"Series {series.key} lacks {missing} slice(s), which were interpolated.")
    shifts = offsets_mm[:, 1:] / first.spacing_yx_mm
    start_yx = stop_yx = np.zeros(2)
    if tilted := np.abs(shifts).max() > _OFF_AXIS_PIXELS:
        sideways_mm = np.linalg.norm(offsets_mm[:, 1:], axis=1).max()
        degrees = math.degrees(math.atan2(sideways_mm, offsets_mm[-1, 0]))
        require(
            degrees < _STEEPEST_TILT_DEGREES,
            f"The slices of the {series} do not lie above one another.",
            "Export one stack of slices.",
        )
        notes.append(f"Series {series.key} has a gantry tilt of {degrees:.1f} degrees, which was undone.")
        start_yx, stop_yx = np.floor(shifts.min(axis=0) + 0.01), np.ceil(shifts.max(axis=0) - 0.01)
    matrix = np.eye(4)
    matrix[:3, :3] = axes.T * (step_mm, *first.spacing_yx_mm)
    matrix[:3, 3] = first.position_lps_mm + matrix[:3, 1:3] @ start_yx
    height, width = (series.acquisition.shape_yx + stop_yx - start_yx).astype(int).tolist()
    grid = Grid((planes[-1] + 1, height, width), matrix)
    return _Stack(grid, planes, shifts - start_yx if tilted else None, tuple(map(Note, notes)))


def _planes(series: Series, heights_mm: np.ndarray) -> tuple[list[int], float]:
    gaps_mm = np.diff(heights_mm)
    images = Counter(one.place for one in series.slices).values()
    fewest, most = min(images), max(images)
    require(
        fewest == most,
        f"The {series} has from {fewest} to {most} images at one place, so its slices do not all have the "
        "same phases.",
        "Copy or export the whole series, without repeated slices.",
    )
    require(
        gaps_mm.min() > 0.01,
        f"The {series} has several slices at one place: it holds several phases that no tag tells apart.",
        "Export a single phase.",
    )
    usual_mm = np.quantile(gaps_mm, 0.5, method="lower")
    planes = np.concatenate([[0], np.cumsum(np.rint(gaps_mm / usual_mm).clip(1))]).astype(int)
    step_mm = float(heights_mm[-1] / planes[-1])
    require(
        np.abs(heights_mm / step_mm - planes).max() < _OFF_STEP,
        f"The slices of the {series} are unevenly spaced, from {gaps_mm.min():.3g} to {gaps_mm.max():.3g} "
        "mm apart.",
        "Export all the slices of one reconstruction.",
    )
    missing = planes[-1] + 1 - len(planes)
    require(
        not missing or (missing <= max(_MOST_MISSING * len(planes), 1) and gaps_mm.max() <= _WIDEST_GAP_MM),
        f"The {series} is missing {missing} slice(s), with a gap of {gaps_mm.max():.3g} mm.",
        "Copy or export the whole series.",
    )
    return planes.tolist(), step_mm


def _values(series: Series) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's index and its values in the modality's units."""
    by_file = defaultdict(list)
    for index, one in enumerate(series.slices):
        by_file[one.path].append((index, one))
    for path, slices in by_file.items():
        with reading(path):
            planes = _stored([one for _, one in slices]).reshape(len(slices), *series.acquisition.shape_yx)
        for (index, one), plane in zip(slices, planes, strict=True):
            yield index, plane.astype(np.float32) * np.float32(one.slope) + np.float32(one.intercept)


def _stored(slices: Sequence[Slice]) -> np.ndarray:
    """The frames of one file, in the order given. Those of its other phases are not decoded."""
    first, wanted = slices[0], [one.frame for one in slices]
    with first.path.open("rb") as file:
        if len(wanted) < first.frames and _is_plain(file):
            return np.stack(list(iter_pixels(file, indices=wanted)))
        dataset = pydicom.dcmread(file, force=True)
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if len(wanted) < first.frames and syntax in _COMPRESSIONS:
        frames = [get_frame(dataset.PixelData, index, number_of_frames=first.frames) for index in wanted]
        dataset.PixelData, dataset.NumberOfFrames = encapsulate(frames), len(wanted)
        dataset.pop("ExtendedOffsetTable", None)
        return _decoded(dataset, first.path)
    return _decoded(dataset, first.path).reshape(first.frames, -1)[wanted]


def _is_plain(file: BinaryIO) -> bool:
    """Whether a frame can be read from its place in the file."""
    start = pydicom.filereader.read_partial(file, lambda *_: True, force=True)
    file.seek(0)
    return bool(start.preamble) and start.file_meta.get("TransferSyntaxUID") in _PLAIN


def _decoded(dataset: pydicom.Dataset, path: Path) -> np.ndarray:
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if not syntax:  # a file without a preamble
        syntax = dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    if syntax in (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K):
        dataset.file_meta.TransferSyntaxUID = uid.JPEG2000  # Pillow decodes both, but pydicom does not know
    elif syntax not in (*uid.UncompressedTransferSyntaxes, *_COMPRESSIONS):
        raise InputError(
            f"{path} is stored as {syntax.name}, which cannot be read.", "Export it uncompressed."
        )
    return _decoded_by_gdcm(dataset) if syntax in uid.JPEGTransferSyntaxes else dataset.pixel_array


def _decoded_by_gdcm(dataset: pydicom.Dataset) -> np.ndarray:
    """pydicom needs a GPL plug-in for lossless JPEG, while SimpleITK's GDCM decodes it.

    GDCM gets the pixels alone, or it would rescale every frame of a file as it does the first.
    """
    bare = pydicom.Dataset()
    for name in (*_PIXEL_TAGS, "BitsAllocated", "BitsStored", "HighBit"):
        if name in dataset:
            bare[name] = dataset[name]
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = (
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
        uid.generate_uid(),
    )
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder, quiet_libraries():
        bare.save_as(file := Path(folder, "pixels.dcm"), enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(file), imageIO="GDCMImageIO"))
