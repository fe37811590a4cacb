"""Reading and writing NIfTI, NRRD and MetaImage."""

import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.archives import DAMAGE, archive_of
from MultiModalSegLib.io.formats import ENDINGS, RECORD, ending_of, is_nifti, marked_task
from MultiModalSegLib.io.memory import ImageReader, itk_image_in
from MultiModalSegLib.io.quiet import quiet_libraries
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.spatial.itk import grid_of, to_image
from MultiModalSegLib.storage import rename, whole_or_nothing

MAX_VOXELS = 2**30  # 512x512x4096
_READERS = {".nii": "NiftiImageIO", ".nii.gz": "NiftiImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
_HEADER_BYTES = 2**20

os.environ["ITK_NIFTI_SFORM_PERMISSIVE"] = "1"  # ITK's only switch for slightly sheared headers


@dataclass(frozen=True)
class Header:
    volumes: int
    fields: dict[str, str]
    grid: Grid | None  # None for a single slice
    may_be_colours: bool  # three or four bytes in each voxel
    pixel_id: int  # ITK's code for the number type


def read_header(path: Path) -> Header:
    with _reader(path) as reader:
        grid = grid_of(reader) if reader.GetDimension() >= 3 else None
        bytewise = reader.GetPixelID() == sitk.sitkVectorUInt8 and reader.GetNumberOfComponents() in (3, 4)
        fields = _fields(reader)
        if marked_task(fields) and is_for_nibabel(path):
            from MultiModalSegLib.io.nifti import comments

            fields[RECORD] = next((text for text in comments(path) if text.startswith(RECORD)), "")
        return Header(_volume_count(reader), fields, grid, bytewise, reader.GetPixelID())


def require_within_limit(voxels: int, source: object) -> None:
    if voxels > MAX_VOXELS:
        raise InputError(f"{source} has {voxels:,} voxels; the limit is {MAX_VOXELS:,}.", "Crop it first.")


def read_volumes(path: Path) -> list[Volume]:
    """Read one volume for each step along a fourth axis, or each value in a voxel."""
    with _reader(path) as reader:
        require_within_limit(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path)
        require(reader.GetDimension() >= 3, f"{path} is a single slice.", "Give the whole 3D scan.")
    if not is_for_nibabel(path):
        with _reader(path, with_voxels=True) as reader:
            return _volumes_of(reader.Execute())
    from MultiModalSegLib.io import nifti

    nifti.require_little_shear(path, _fields(reader))
    grid = grid_of(reader)
    return [Volume(voxels, grid) for voxels in nifti.read_voxels(path, grid.shape_zyx, _volume_count(reader))]


def placement_note(path: Path, grid: Grid) -> Note | None:
    """Say what is odd about the way a file's header places it on `grid`."""
    if not is_for_nibabel(path):
        return None
    from MultiModalSegLib.io import nifti

    return nifti.placement_note(path, grid)


def is_for_nibabel(path: Path) -> bool:
    """The panels show scans before any package is installed, and ITK alone does for that."""
    return is_nifti(path) and find_spec("nibabel") is not None


def read_volume(path: Path) -> Volume:
    volumes = read_volumes(path)
    if len(volumes) > 1:
        raise several_volumes(path, len(volumes))
    return volumes[0]


def several_volumes(path: Path, count: int) -> InputError:
    return InputError(
        f"{path} holds {count} volumes (phases, echoes or channels).",
        "Only one can be taken here, so save the one that you want in a file of its own.",
    )


def read_labels(path: Path) -> tuple[Volume, dict[str, str]]:
    """A label map of whole numbers, and its header fields."""
    return as_labels(read_volume(path), path), read_header(path).fields


def as_labels(volume: Volume, path: Path) -> Volume:
    voxels = volume.voxels_zyx
    if voxels.dtype.kind == "f":
        voxels = np.rint(np.nan_to_num(voxels, copy=False))
        if not np.allclose(voxels, volume.voxels_zyx, atol=1e-3) and not _are_rescaled(volume.voxels_zyx):
            raise InputError(f"{path} holds fractions, so it is not a label map.", "Give the segmentation.")
    low, high = voxels.min(), voxels.max()
    if low < 0 or high > 65535:
        raise InputError(
            f"{path} holds values outside 0 to 65535, so it is not a label map.", "Check the file."
        )
    labels = voxels.astype(np.min_scalar_type(int(high)), copy=False)
    return Volume(labels, volume.grid)


def _are_rescaled(voxels: np.ndarray) -> bool:
    """Whether these are labels that a writer spread over all 8 or 16 bits, so that 1 reads back as 1.004."""
    stored = np.unique(voxels)
    whole = np.rint(stored)
    step = whole[-1] / (255 if whole[-1] <= 255 else 2**15 - 1)
    return len(np.unique(whole)) == len(stored) and bool(np.abs(stored - whole).max() <= 0.51 * step)


def _fields(reader: sitk.ImageFileReader) -> dict[str, str]:
    return {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}


def write_volume(
    volume: Volume, path: Path, header: Mapping[str, str] | None = None, scan: Path | None = None
) -> None:
    """`scan` is a file on the same grid. NIfTI copies its placement, so that any viewer aligns them."""
    require(_itk_can_name(path), f"Cannot write {path}: its path is not UTF-8.", "Choose another place.")
    placed_like, comment = scan if scan and is_nifti(scan) else None, (header or {}).get(RECORD, "")
    with whole_or_nothing(path) as draft:
        if (placed_like or comment) and is_for_nibabel(path):
            from MultiModalSegLib.io.nifti import save_voxels

            corner = volume.cropped(tuple(slice(0, min(size, 2)) for size in volume.grid.shape_zyx))
            _write_by_itk(corner, plain := draft.with_name(".corner.nii"), header)
            save_voxels(volume.voxels_zyx, draft, plain, placed_like, comment)
        else:  # ITK knows only lower-case endings
            _write_by_itk(volume, plain := draft.with_name(f".volume{ending_of(path.name)}"), header)
            rename(plain, draft)


def _write_by_itk(volume: Volume, path: Path, header: Mapping[str, str] | None) -> None:
    try:
        with quiet_libraries():
            sitk.WriteImage(image_of(volume, header or {}), str(path), useCompression=True)
    except RuntimeError as error:
        raise OSError(str(error).strip().splitlines()[-1]) from error
    _verify(path, volume)


def image_of(labels: Volume | LabelPhases, header: Mapping[str, str]) -> sitk.Image:
    image = to_image(labels) if isinstance(labels, Volume) else sitk.JoinSeries(list(map(to_image, labels)))
    for key, value in header.items():
        image.SetMetaData(key, value)
    return image


def _verify(path: Path, volume: Volume) -> None:
    """ITK reports nothing when a full disk cuts a file short, so it is read back."""
    try:
        written = read_volume(path).voxels_zyx
        planes = zip(written, volume.voxels_zyx, strict=True)
        whole = all(np.array_equal(one, other) or not np.isfinite(other).all() for one, other in planes)
    except ValueError:
        whole = False
    if not whole:
        raise OSError("it did not reach the disk whole")


@contextmanager
def _reader(path: Path, with_voxels: bool = False) -> Iterator[sitk.ImageFileReader]:
    """Give a reader that has read the header. Whatever ITK fails at inside becomes one message."""
    if (image := itk_image_in(path)) is not None:
        yield ImageReader(image)
        return
    ending = ending_of(path.name)
    if not path.is_file():
        raise InputError(f"{path} is not a file.", "Check the path.")
    if ending is None:
        raise InputError(f"{path} is not in a format that can be read.", f"Use one of: {', '.join(ENDINGS)}.")
    try:
        with quiet_libraries(), ExitStack() as cleanup:
            reader = sitk.ImageFileReader()
            reader.SetImageIO(_READERS.get(ending, "NrrdImageIO"))
            if archive_of(path) or not _itk_can_name(path) or not _has_read_header(reader, path):
                copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), f"copy{ending}")
                _copy_for_itk(path, copy, with_voxels)
                reader.SetFileName(str(copy))
                reader.ReadImageInformation()
            yield reader
    except InputError:
        raise
    except (RuntimeError, *DAMAGE) as error:
        raise _unreadable(path) from error


def _has_read_header(reader: sitk.ImageFileReader, path: Path) -> bool:
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        if is_for_nibabel(path):  # it may be NIfTI-2
            return False
        raise
    return True


def _itk_can_name(path: Path) -> bool:
    """ITK ends the whole process when it is given a path that is not valid Unicode."""
    return not re.search("[\ud800-\udfff]", str(path))


def _copy_for_itk(path: Path, copy: Path, with_voxels: bool) -> None:
    """Copy no more than ITK needs of a file that it cannot open. The copy lasts for one read."""
    if is_for_nibabel(path):
        from MultiModalSegLib.io.nifti import header_for_itk

        copy.write_bytes(header_for_itk(path))
        return
    require(
        ending_of(path.name) not in (".nhdr", ".mhd"),
        f"{path} keeps its voxels in another file, and lies in an archive or has a name that is not UTF-8.",
        "Unpack or rename it.",
    )
    with path.open("rb") as source, copy.open("wb") as target:
        target.write(source.read(_HEADER_BYTES))
        if with_voxels:
            shutil.copyfileobj(source, target)


def _unreadable(path: Path) -> InputError:
    start = b""
    with suppress(*DAMAGE), path.open("rb") as file:
        start = file.read(_HEADER_BYTES).split(b"\n\n")[0]
    if start.startswith(b"NRRD") and re.search(rb"(?im)^encoding: *bz", start):
        return InputError(f"{path} is packed with bzip2, which cannot be read here.", "Save it with gzip.")
    cause = f"{path} is cut short, damaged or not a {ending_of(path.name)} image."
    return InputError(cause, "Copy or export it again.", code="damaged", subject=str(path))


def _volume_count(reader: sitk.ImageFileReader) -> int:
    return math.prod(reader.GetSize()[3:]) * reader.GetNumberOfComponents()


class _Voxels:
    """Lends an image's memory to NumPy and keeps the image alive: a copy would double a long CT."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def _volumes_of(image: sitk.Image) -> list[Volume]:
    grid, values = grid_of(image), image.GetNumberOfComponentsPerPixel()
    steps = np.asarray(_Voxels(image)).reshape(-1, *grid.shape_zyx, values)
    return [Volume(np.ascontiguousarray(step[..., index]), grid) for step in steps for index in range(values)]
