"""Results for the panel's tests that no model has to make. They work in Slicer and in the stand-in."""

import numpy as np
import slicer
from MultiModalSegUI import measuring
from MultiModalSegUI.scene import figures, registration, results, scan_loading
from MultiModalSegUI.scene.result import Result

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.pieces import LeftOut, Piece
from MultiModalSegLib.data.provenance import algorithm_name
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.measures.rows import measure_labels
from MultiModalSegLib.messages import Note
from MultiModalSegLib.workflows.results import SegmentedCase

BRAIN = builtin_task("brain")
GRID = Grid.upright((20, 40, 60), (2, 2, 2))  # 8 microlitres a voxel
MIDLINE = Midline((60.0, 0.0, 0.0), (1.0, 0.0, 0.0), "scan")
LEFT_OUT = Note("A doubtful finding was left out.", code="left-out", level="warning")


def two_tumours():
    """On the left, 32 ml with an enhancing core of 4 ml and a speck; on the right, 1 ml of oedema."""
    labels = np.zeros(GRID.shape_zyx, np.uint8)
    labels[5:15, 10:30, 36:56] = 2
    labels[8:13, 12:22, 40:50] = 3
    labels[10, 26:28, 44:46] = 3
    labels[2:7, 5:10, 5:10] = 2
    return Volume(labels, GRID)


def doubtful_finding():
    """1 ml of oedema, far from the others."""
    labels = np.zeros(GRID.shape_zyx, np.uint8)
    labels[14:19, 30:35, 10:15] = 2
    return LeftOut(LEFT_OUT, Piece.of(Volume(labels, GRID)))


def add_drawn_result(folder, labels, task=BRAIN, scans=None, notes=(), left_out=(), cut_off=()):
    """Returns the node, which has all that a click on Segment gives it."""
    voxels = np.random.default_rng(0).integers(1, 999, labels.grid.shape_zyx, dtype=np.int16)
    first = next(iter(scans or task.input_names))
    scans = scans or {first: scan_loading.add_volume(Volume(voxels, labels.grid), f"p_{first}")}
    file = folder / f"{len(slicer.util.getNodesByClass('vtkMRMLSegmentationNode'))}.seg.nrrd"
    write_labels(labels, file, task, task.structures, algorithm_name(["m"]))
    report = SegmentedCase(
        *("p", None, {first: "'post'"}, first, ("m",), "cpu", 1, (), None),
        notes=(*notes, *(one.note for one in left_out)),
        labels=None,
        left_out=tuple(left_out),
        measures=measure_labels(labels, task, midline=MIDLINE, cut_off=cut_off),
        midline=MIDLINE,
    )
    node = results.add_result(file, "p", task, report)
    results.attach(node, scans[first])
    measuring.take_in(Result(node, task, scans), report, registration.poses_of(scans), figures.pose_of(node))
    return node
