"""What make_pictures.py does inside Slicer. Each function saves its screenshots in the `output` folder."""

from itertools import count
from pathlib import Path

import numpy as np
import qt
import slicer
from MultiModalSegUI.measurer import shared_measurer

from MultiModalSegLib.correction.simulated_user import next_click
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.training.runs.status import read_curves
from slicer_app.looking import click_cell
from slicer_app.steps import correct_at, load_folder, start_training, stop_training


def segment(app, case, output):
    app.open_tab("Segment")
    load_folder(app, case)
    app.run("segmentButton")
    app.click("show3DButton")
    click_cell(app, "volumesTable", 2)
    click_cell(app, "lesionsTable", 0)
    app.picture(app.tabs, Path(output, "panel.png"))
    app.picture(app.window, Path(output, "result.png"))
    app["advancedArea"].collapsed = False
    app.click("uncertaintyBox")
    app.run("segmentButton")
    layouts = slicer.app.layoutManager()
    layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
    app.picture(layouts.sliceWidget("Red"), Path(output, "uncertainty.png"))


def correct(app, case, output):
    """The frames of an animation, in which a tumour is drawn from nothing."""
    app.open_tab("Segment")
    load_folder(app, case)
    (file,) = Path(case).glob("*_seg.nii*")
    reference, task = read_label_map(file), builtin_task("brain")
    grid, truth = reference.volume.grid, reference.volume.voxels_zyx
    level = (truth == 1).sum(axis=(1, 2)).argmax()
    write_labels(
        Volume(np.zeros_like(truth), grid), app.folder / "Result.seg.nrrd", task, task.structures, ""
    )
    node = slicer.util.loadSegmentation(str(app.folder / "Result.seg.nrrd"))
    node.GetDisplayNode().SetOpacity2DFill(0.35)
    app.module.segment_panel.result.choose(node)
    layouts = slicer.app.layoutManager()
    layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
    app.window.resize(900, 700)
    slicer.util.setSliceViewerLayers(
        background=app.module.segment_panel.scans.chosen.inputs()["t1ce"], fit=True
    )
    app.run("correctButton")
    view, frames = layouts.sliceWidget("Red").sliceView(), count()
    plane = grid.cropped((slice(level, level + 1), *grid.whole[1:]))
    titles = {one.name: one.title for one in task.regions} | {one.name: one.title for one in task.structures}
    for name in ("WT", "WT", "TC", "ET", "ET"):
        found = slicer.util.arrayFromSegmentBinaryLabelmap
        scan = app.module.segment_panel.result.get().scan
        labels = sum(found(node, s.name, scan)[level][None].astype(bool) * s.value for s in task.structures)
        wanted = {name: np.isin(truth[level][None], task.values(name))}
        click = next_click(
            Volume(labels, Grid(plane.shape_zyx, plane.zyx_to_lps * (99, 1, 1, 1))), wanted, task
        )
        app.select("targetBox", titles[name])
        app.click("addClickButton" if click.adds else "removeClickButton")
        x, y, z = click.places_lps_mm[0]
        view.mrmlSliceNode().JumpSliceByOffsetting(-x, -y, z)
        app.settle()
        column, row, _ = view.convertRASToXYZ((-x, -y, z))
        at = view.mapTo(app.window, qt.QPoint(round(column), view.height - 1 - round(row)))
        app.picture(app.window, Path(output, f"frame-{next(frames):02}-{at.x()}-{at.y()}.png"))
        correct_at(app, (x, y, z))
        app.wait_until(lambda: not shared_measurer().busy)
        app.picture(app.window, Path(output, f"frame-{next(frames):02}-{at.x()}-{at.y()}.png"))


def compare(app, case, output):
    app.open_tab("Segment")
    load_folder(app, case)
    (file,) = Path(case).glob("*_seg.nii*")
    reference = slicer.util.loadLabelVolume(str(file), {"show": False})
    app.open_tab("Compare")
    for model in ("brain", "brain-scalenet"):
        app.tick("modelList", model)
    app.select("referenceBox", reference.GetName())
    app.run("compareButton")
    app.picture(app.tabs, Path(output, "compare-panel.png"))
    app.picture(app.window, Path(output, "side-by-side.png"))


def train(app, case, output):
    start_training(app, "my-model", steps=2000)
    try:
        folder = app.module.train_panel.run_view.run("my-model").folder
        app.wait_until(lambda: len(read_curves(folder).get("validation_dice", ())) >= 3)
        app.settle(2)
        app.picture(app.tabs, Path(output, "train-panel.png"))
    finally:
        stop_training(app)
