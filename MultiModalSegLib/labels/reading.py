"""Reading the segments of a label map or of a segmentation saved by Slicer."""

from pathlib import Path

from MultiModalSegLib.data.segments import Segment, Segments, segments_of
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.io.formats import UNCERTAINTY, marked_task
from MultiModalSegLib.io.images import read_header, read_labels
from MultiModalSegLib.io.seg_nrrd import is_segmentation, read_segmentation
from MultiModalSegLib.labels.phases import segments_over_phases
from MultiModalSegLib.messages import InputError

_MOST_LABELS = 500


def read_segments(
    path: Path, is_reference: bool = True, scan_grid: Grid | None = None, over_phases: bool = False
) -> Segments:
    """A dataset.json one folder up speaks for references, but not for predictions saved beside them.

    Labels with phases are refused, unless the caller works `over_phases`.
    """
    stored = read_header(path)
    if is_segmentation(header := stored.fields):
        return read_segmentation(path)
    if marked_task(header) == UNCERTAINTY:
        raise InputError(f"{path} is an uncertainty map.", "Give the segmentation.")
    look_above = is_reference or path.absolute().parent.name.lower().startswith("labels")
    described = {} if marked_task(header) else description_near(path.parent, look_above).labels
    listed = [Segment(values, name) for name, values in described.items()]
    if over_phases and stored.volumes > 1:
        found = segments_over_phases(path, listed, header)
    else:
        found = segments_of(path, [read_labels(path)[0]], listed, header)
    if len(found.segments) > _MOST_LABELS:
        raise InputError(f"{path} holds {len(found.segments)} values, like a scan.", "Give its segmentation.")
    return found
