"""Reading and writing NIfTI, NRRD and MetaImage."""

import gzip
import math
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.naming import ENDINGS, ending_of
from MultiModalSegLib.imaging.volume import Grid, Volume
from MultiModalSegLib.storage import whole_or_nothing

MAX_VOXELS = 2**30  # 512x512x4096

_READERS = {".nii": "NiftiImageIO", ".nii.gz": "NiftiImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}


def read_image(path: Path) -> sitk.Image:
    """The image with its header fields, after the checks that every file must pass."""
    ending = ending_of(path.name)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if ending is None:
        raise InputError(f"{path} is not in a format that can be read. Use one of: {', '.join(ENDINGS)}.")
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_READERS.get(ending, "NrrdImageIO"))
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        voxels = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
        if voxels > MAX_VOXELS:
            raise InputError(f"{path} has {voxels:,} voxels; the limit is {MAX_VOXELS:,}. Crop it first.")
        if ending in (".nii", ".nii.gz"):
            _require_whole_nifti(path, reader, voxels)
        image = reader.Execute()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].split("): ")[-1].rstrip(".")
        raise InputError(f"{path} cannot be read as an image ({cause}). Export it again.") from error
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    if image.GetDimension() != 3:
        raise InputError(f"{path} is a {image.GetDimension()}D image. Give one 3D volume in each file.")
    return image


def read_volume(path: Path) -> Volume:
    return _to_volume(read_image(path), path)


def read_labels(path: Path) -> tuple[Volume, dict[str, str]]:
    """A label map of whole numbers, and its header fields."""
    image = read_image(path)
    volume = _to_volume(image, path)
    voxels = volume.voxels_zyx
    if voxels.dtype.kind == "f":
        voxels = np.rint(voxels)
        if not np.allclose(voxels, volume.voxels_zyx, atol=1e-3):
            raise InputError(f"{path} holds fractions, so it is not a label map. Give the segmentation.")
    low, high = voxels.min(), voxels.max()
    if low < 0 or high > 65535:
        raise InputError(f"{path} holds values outside 0 to 65535, so it is not a label map. Check the file.")
    labels = voxels.astype(np.min_scalar_type(int(high)), copy=False)
    return Volume(labels, volume.grid), header_of(image)


def header_of(image: sitk.Image) -> dict[str, str]:
    return {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}


def grid_of(image: sitk.Image) -> Grid:
    matrix = np.eye(4)
    matrix[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    matrix[:3, 3] = image.GetOrigin()
    return Grid(image.GetSize()[::-1], matrix)


def to_image(volume: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(volume.voxels_zyx)
    spacing_zyx_mm = volume.grid.spacing_zyx_mm
    image.SetSpacing(spacing_zyx_mm[::-1].tolist())
    image.SetDirection((volume.grid.zyx_to_lps[:3, :3] / spacing_zyx_mm)[:, ::-1].ravel().tolist())
    image.SetOrigin(volume.grid.zyx_to_lps[:3, 3].tolist())
    return image


def write_volume(volume: Volume, path: Path, header: Mapping[str, str] | None = None) -> None:
    image = to_image(volume)
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    with whole_or_nothing(path) as draft:
        plain = draft.with_name(f"volume{ending_of(path.name)}")  # ITK knows only lower-case endings
        try:
            sitk.WriteImage(image, str(plain), useCompression=True)
        except RuntimeError as error:
            raise OSError(str(error).strip().splitlines()[-1]) from error
        plain.rename(draft)


def _require_whole_nifti(path: Path, header: sitk.ImageFileReader, voxels: int) -> None:
    """ITK fills what a NIfTI file lacks with zeros, and says nothing."""
    needed = int(float(header.GetMetaData("vox_offset"))) + voxels * int(header.GetMetaData("bitpix")) // 8
    if ending_of(path.name) == ".nii":
        whole = path.stat().st_size >= needed
    else:
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)  # a whole gzip stream ends with its unpacked size
            whole = int.from_bytes(file.read(), "little") == needed % 2**32
        if not whole:  # it may still be whole, with bytes to spare or in several streams
            with suppress(EOFError, OSError, zlib.error), gzip.open(path) as stream:
                whole = stream.seek(needed) == needed
    if not whole:
        raise InputError(f"{path} is cut short. Copy or export it again.")


def _to_volume(image: sitk.Image, path: Path) -> Volume:
    if image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(
            f"{path} holds {image.GetNumberOfComponentsPerPixel()} values in each voxel. "
            "Give one 3D volume in each file."
        )
    return Volume(sitk.GetArrayFromImage(image), grid_of(image))
