"""A result with phases: a sequence of segmentations, made from a 4D label map and turned back into one."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.io.formats import RECORD
from MultiModalSegLib.io.provenance import provenance_of, record_of
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.storage import as_path

from . import geometry, segment_voxels, sequences
from .label_export import LabelExport
from .segment_voxels import LABEL_MAP

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.results import SegmentedCase

_MARGIN_VOXELS = 8  # so that the labels touch no edge of a cropped file but the scan's own
_MOST_DIGESTS = 2000
_MOST_TOUCHED_FIRST = ("edited", "manual", "corrected", "unknown", "automatic")
_digests: dict[object, str] = {}


def as_segmentation_file(report: "SegmentedCase", task: Task, folder: Path) -> Path:
    """A result, or its first phase, as a .seg.nrrd: only that brings names, colours and terms along."""
    from MultiModalSegLib.io.phases import read_label_phases  # SimpleITK would slow Slicer's start
    from MultiModalSegLib.io.results import write_labels

    looked_for = {row.structure for row in report.volumes}
    structures = [structure for structure in task.written_structures if structure.name in looked_for]
    file = folder / "result.seg.nrrd"
    assert report.output
    write_labels(read_label_phases(report.output)[0], file, task, structures, algorithm_name(report.models))
    return file


def add_phases(node: Any, report: "SegmentedCase", to_local: geometry.Matrix, scan: Any) -> None:
    """Make a result's node the proxy of all its phases, which play with those of `scan` if there is one.

    `to_local` leads from the world that the result's file lies in to the node's own coordinates.
    """
    from MultiModalSegLib.io.phases import read_label_phases

    segments, made = node.GetSegmentation(), Provenance(algorithm_name(report.models), "automatic")

    def show(phase: Volume) -> None:
        small = phase.cropped(bounding_box(phase.voxels_zyx) or (slice(0, 1),) * 3)
        small = Volume(small.voxels_zyx, _moved(small.grid, to_local))
        image, record = segment_voxels.image_of(small), record_of(small, made).removeprefix(f"{RECORD}:")
        for segment in map(segments.GetSegment, segments.GetSegmentIDs()):
            segment.AddRepresentation(LABEL_MAP, image)
            segment.SetTag(RECORD, record)

    assert report.output
    with slicer.util.NodeModify(node):
        sequences.make_proxy(node, map(show, read_label_phases(report.output)), scan)


def fingerprint(node: Any) -> str:
    """As `segment_voxels.fingerprint`, but of all the phases, so that it stays the same while they play."""
    if len(_digests) > _MOST_DIGESTS:
        _digests.clear()
    own = []
    for item in sequences.items(node):
        segments = item.GetSegmentation()
        each = map(segments.GetSegment, segments.GetSegmentIDs())
        version = tuple(
            (one.GetName(), (image := one.GetRepresentation(LABEL_MAP)) and image.GetMTime()) for one in each
        )
        if version not in _digests:
            _digests[version] = segment_voxels.fingerprint(item)
        own.append(_digests[version])
    to_world = geometry.local_to_world(node)
    pose = None if to_world is None else (to_world.round(3) + 0).tolist()
    return hashlib.sha256(ascii((own, pose)).encode()).hexdigest()[:16]


def plan_phases(node: Any, task: Task, folder: Path, as_stored: bool = False) -> LabelExport:
    """All the phases as they are now, edits included, as a 4D label map in the task's values.

    It is cropped and lies in the world, unless it is wanted `as_stored`: whole, and without transforms.
    """
    from MultiModalSegLib.io.results import write_labels  # SimpleITK and SciPy would slow Slicer's start
    from MultiModalSegLib.spatial.grids import box_around
    from MultiModalSegLib.spatial.resampling import labels_on

    items, grid = sequences.items(node), segment_voxels.reference_field(node)
    to_world = np.eye(4) if as_stored else geometry.local_to_world(node)
    if grid is None or to_world is None or not geometry.is_rectangular(_moved(grid, to_world).zyx_to_lps):
        raise InputError(f"The phases of '{node.GetName()}' lie on no square grid.", "Remove its transform.")
    known, masks = [meanings(item, task) for item in items], list(map(segment_voxels.masks_of, items))
    if not as_stored and (filled := [mask.grid for own in masks for mask in own.values()]):
        sides = zip(box_around(filled, grid), grid.shape_zyx, strict=True)
        grid = grid.cropped(
            tuple(slice(max(p.start - _MARGIN_VOXELS, 0), min(p.stop + _MARGIN_VOXELS, n)) for p, n in sides)
        )
    labels, made = LabelPhases(_moved(grid, to_world)), []
    for item, meaning, own in zip(items, known, masks, strict=True):
        voxels = np.zeros(
            grid.shape_zyx, np.min_scalar_type(max(one.value for one in task.written_structures))
        )
        for key in sorted(own.keys() & meaning, key=lambda key: -np.count_nonzero(own[key].voxels_zyx)):
            voxels[labels_on(own[key], grid).astype(bool)] = meaning[key].value  # the smaller one wins
        labels.append(voxels)
        made.append(provenance_of(_records(item), Volume(voxels, grid)))
    structures = [one for one in task.written_structures if any(one in own.values() for own in known)]
    provenance = min(made, key=lambda one: _MOST_TOUCHED_FIRST.index(one.state))
    folder.mkdir()
    path = as_path(folder / "labels.seq.nrrd", node.GetName())

    def write() -> Iterator[float]:
        write_labels(labels, path, task, structures, provenance.algorithm, state=provenance.state)
        yield 1.0

    return LabelExport(node, path, write)


def unmeasured(node: Any, task: Task) -> list[Note]:
    """Names the segments that `plan_phases` leaves out."""
    names = {
        item.GetSegmentation().GetSegment(key).GetName(): None
        for item in sequences.items(node)
        for key in item.GetSegmentation().GetSegmentIDs()
        if key not in meanings(item, task)
    }
    cause = f"Not measured, since they are named for no structure of the task: {', '.join(names)}."
    return [Note(cause, code="match", level="warning")] if names else []


def _moved(grid: Grid, ras_to_ras: geometry.Matrix) -> Grid:
    return Grid(grid.shape_zyx, geometry.flipped_transform(ras_to_ras) @ grid.zyx_to_lps)


def meanings(item: Any, task: Task) -> dict[str, Structure]:
    """By segment ID. A segment that the user has added counts if it bears a structure's name."""
    known = {text.casefold(): one for one in task.written_structures for text in (one.name, one.title)}
    segments = item.GetSegmentation()
    found = {
        key: known.get(key.casefold()) or known.get(segments.GetSegment(key).GetName().strip().casefold())
        for key in segments.GetSegmentIDs()
    }
    return {key: structure for key, structure in found.items() if structure}


def _records(item: Any) -> dict[str, str]:
    """What the segments' tags would put into a file's header."""
    segments = item.GetSegmentation()
    tags = {key: segment_voxels.tag_of(segments.GetSegment(key), RECORD) for key in segments.GetSegmentIDs()}
    return {key: f"{RECORD}:{text}" for key, text in tags.items() if text}
