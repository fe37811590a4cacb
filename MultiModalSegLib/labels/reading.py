"""Reading the segments of a label map, a Slicer segmentation, a SEG, an RTSTRUCT or a folder of masks."""

from pathlib import Path

from MultiModalSegLib.data.segments import Segment, Segments, segments_of
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.io.formats import MAPS, is_dicom, marked_task
from MultiModalSegLib.io.images import read_header, read_labels
from MultiModalSegLib.io.seg_nrrd import is_segmentation, read_segmentation
from MultiModalSegLib.labels.mask_folders import read_mask_folder
from MultiModalSegLib.labels.phases import segments_over_phases
from MultiModalSegLib.messages import InputError

_MOST_LABELS = 500


def read_segments(
    path: Path, is_reference: bool = True, scan_grid: Grid | None = None, over_phases: bool = False
) -> Segments:
    """A dataset.json one folder up speaks for references, but not for predictions saved beside them.

    Labels with phases are refused, unless the caller works `over_phases`. Contours are filled on `scan_grid`
    if they lie in its slices.
    """
    if path.is_dir():
        return read_mask_folder(path)
    if is_dicom(path):
        return _read_dicom(path, scan_grid)
    stored = read_header(path)
    if is_segmentation(header := stored.fields):
        return read_segmentation(path)
    if kind := MAPS.get(marked_task(header) or ""):
        raise InputError(f"{path} is {kind}.", "Give the segmentation.")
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


def read_pair(prediction: Path, reference: Path) -> tuple[Segments, Segments]:
    """Contours are filled on the other file's voxels."""
    if _holds_contours(reference):
        found = read_segments(prediction, is_reference=False)
        return found, read_segments(reference, scan_grid=found.own_grid)
    wanted = read_segments(reference)
    return read_segments(prediction, is_reference=False, scan_grid=wanted.own_grid), wanted


def _holds_contours(path: Path) -> bool:
    if not is_dicom(path):
        return False
    from MultiModalSegLib.io.dicom.derived import RTSTRUCT, kind_of

    return kind_of(path) == RTSTRUCT


def _read_dicom(path: Path, scan_grid: Grid | None) -> Segments:
    from MultiModalSegLib.io.dicom import derived, rtstruct_reading, seg_reading

    if kind := derived.kind_of(path):
        return (
            seg_reading.read_seg(path)
            if kind == derived.SEG
            else rtstruct_reading.read_rtstruct(path, scan_grid)
        )
    raise InputError(f"{path} is neither a DICOM SEG nor an RT Structure Set.", "Give the segmentation.")
