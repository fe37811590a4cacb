"""Reading the segments of a label map or of a segmentation saved by Slicer."""

import re
from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.segments import Segment, Segments, segments_of
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.io.formats import UNCERTAINTY, marked_task
from MultiModalSegLib.io.images import header_of, read_image, read_labels
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.spatial.itk import grid_of

_HEADER_BYTES = 2**16
_MOST_LABELS = 500
_DEFAULT_TERM = "SCT^85756007"  # "Tissue", which Slicer gives to every new segment


def read_segments(path: Path, is_reference: bool = True) -> Segments:
    """A dataset.json one folder up speaks for references, but not for predictions saved beside them."""
    if _lists_segments(path):
        return _read_segmentation(path)
    labels, header = read_labels(path)
    if marked_task(header) == UNCERTAINTY:
        raise InputError(f"{path} is an uncertainty map.", "Give the segmentation.")
    look_above = is_reference or path.absolute().parent.name.lower().startswith("labels")
    described = {} if marked_task(header) else description_near(path.parent, look_above).labels
    found = segments_of(path, [labels], [Segment(values, name) for name, values in described.items()], header)
    if len(found.segments) > _MOST_LABELS:
        raise InputError(f"{path} holds {len(found.segments)} values, like a scan.", "Give its segmentation.")
    return found


def _lists_segments(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(_HEADER_BYTES)
    except OSError:
        return False  # reading it as a label map gives the message
    return start.startswith(b"NRRD") and bool(re.search(rb"\nSegment0_\w+:=", start))


def _read_segmentation(path: Path) -> Segments:
    image = read_image(path)
    header, grid = header_of(image), grid_of(image)
    voxels = sitk.GetArrayViewFromImage(image).reshape(*grid.shape_zyx, -1)
    if voxels.dtype.kind == "f" or voxels.min() < 0:
        raise InputError(f"{path} is a fractional segmentation.", "Save it as a binary labelmap.")
    prefixes = takewhile(
        lambda prefix: any(key.startswith(prefix) for key in header), map("Segment{}_".format, count())
    )
    try:
        segments = [_segment(header, prefix, index, voxels.shape[3]) for index, prefix in enumerate(prefixes)]
    except ValueError as error:
        raise InputError(f"The list of segments in {path} is damaged ({error}).", "Save it again.") from error
    layers = [Volume(layer, grid) for layer in np.moveaxis(voxels, 3, 0)]
    return segments_of(path, layers, segments, header, from_slicer=True)


def _segment(header: Mapping[str, str], prefix: str, index: int, layers: int) -> Segment:
    def text(key: str) -> str:
        return header.get(prefix + key, "").encode(errors="surrogateescape").decode(errors="replace")

    # Before Slicer 4.11 each segment had a layer of its own, and no value.
    layer = int(text("Layer") or (index if layers > 1 else 0))
    if not 0 <= layer < layers:
        raise ValueError(f"there is no layer {layer}")
    value = int(text("LabelValue") or 1)
    return Segment((value,), text("Name").strip(), layer, _term(text("Tags")), text("ID") or prefix[:-1])


def _term(tags: str) -> str:
    entry = re.search(r"TerminologyEntry:[^~|]*~[^~|]*~(\w+\^[^^|]+)\^[^~|]*(?:~\w*\^([^^|]*))?", tags)
    if not entry or entry[1] == _DEFAULT_TERM:
        return ""
    return "+".join(filter(None, entry.groups()))
