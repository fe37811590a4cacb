"""How a label file records what made it, and how a later edit shows.

The record holds a checksum of the labels, so an edit shows whichever program made it. Slicer keeps only a
segment's tags when it saves, and may crop and reorder the voxels. So the record goes into the tags too, and
its checksum depends on neither.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import cast, get_args

import numpy as np

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance, State
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.io.formats import RECORD, WITHOUT, marked_checksum, marked_task

ALGORITHM_NAME = "DICOM.SegmentAlgorithmName"  # tags of a segment in Slicer
ALGORITHM_TYPE = "DICOM.SegmentAlgorithmType"
INTACT = "Intact"  # a header's "yes" or "no", from a reader that has tested the file's own checksum
_RECORD = re.compile(rf"{RECORD}:({'|'.join(get_args(State))}) ([0-9a-f]{{12}}) ?([^|\r\n]*)")
_TOUCHED_IN_SLICER = "Segmentation.Status:inprogress"


def checksum_of(labels_zyx: np.ndarray) -> str:
    """Return a checksum that does not depend on the number type that holds the labels."""
    box = bounding_box(labels_zyx) or (slice(0, 0),) * 3
    digest = hashlib.sha256(ascii((labels_zyx.shape, [part.start for part in box])).encode())
    for plane in labels_zyx[box]:
        digest.update(np.ascontiguousarray(plane, "<u2").data)
    return digest.hexdigest()[:12]


def labels_checksum(labels: Volume | LabelPhases) -> str:
    own = [checksum_of(one.voxels_zyx) for one in ([labels] if isinstance(labels, Volume) else labels)]
    return own[0] if len(own) == 1 else hashlib.sha256("".join(own).encode()).hexdigest()[:12]


def _shape_checksum(labels: Volume) -> str:
    box = bounding_box(labels.voxels_zyx) or (slice(0, 1),) * 3
    return checksum_of(labels.cropped(box).upright().voxels_zyx)


def record_of(labels: Volume, provenance: Provenance) -> str:
    """One line for a header, which is also a tag of a segment."""
    algorithm = " ".join(provenance.algorithm.replace("|", "/").split())
    return f"{RECORD}:{provenance.state} {_shape_checksum(labels)} {algorithm}"


def algorithm_type(state: State) -> str:
    """DICOM's word for it. Labels of unknown history are not passed off as automatic, nor as drawn."""
    return {"automatic": "AUTOMATIC", "manual": "MANUAL"}.get(state, "SEMIAUTOMATIC")


def recorded(header: Mapping[str, str]) -> Provenance:
    """What a file says of itself, unchecked."""
    if record := _record(header):
        return Provenance(record[3].strip(), cast(State, record[1]))
    names, kinds = _tagged(header, ALGORITHM_NAME), set(_tagged(header, ALGORITHM_TYPE))
    algorithm = names[0].partition(WITHOUT)[0] if names else "MultiModalSeg" if marked_task(header) else ""
    if kinds == {"MANUAL"}:
        return Provenance(algorithm, "manual")
    is_touched = algorithm and any(_TOUCHED_IN_SLICER in text for text in header.values())
    # Programs carry AUTOMATIC over into what a person has edited, so it proves nothing.
    return Provenance(
        algorithm, "edited" if "SEMIAUTOMATIC" in kinds or "MANUAL" in kinds or is_touched else "unknown"
    )


def provenance_of(header: Mapping[str, str], labels: Volume | LabelPhases) -> Provenance:
    """`labels` are the file's, in their task's values and on the file's own grid."""
    stated, record, checksum = recorded(header), _record(header), marked_checksum(header)
    if INTACT in header:
        is_changed = header[INTACT] != "yes"
    elif checksum:  # the header's own, which also sees a shape that was only moved among the voxels
        is_changed = checksum != labels_checksum(labels)
    elif isinstance(labels, LabelPhases):  # the record's is of one phase
        return Provenance(stated.algorithm, "unknown" if stated.state == "automatic" else stated.state)
    else:
        is_changed = bool(record and record[2] != _shape_checksum(labels))
    if is_changed and stated.state != "manual" and stated.algorithm:
        return Provenance(stated.algorithm, "edited")
    return stated


def is_of_same_labels(header: Mapping[str, str], record: str) -> bool:
    theirs, ours = _record(header), _RECORD.match(record)
    return bool(theirs and ours and ours[2] == theirs[2])


def _record(header: Mapping[str, str]) -> re.Match[str] | None:
    return next(filter(None, map(_RECORD.search, header.values())), None)


def _tagged(header: Mapping[str, str], tag: str) -> list[str]:
    return [value for text in header.values() for value in re.findall(rf"{re.escape(tag)}:([^|]+)", text)]
