"""What make_pictures.py does inside Slicer. Each function saves its screenshots in the `output` folder."""

from pathlib import Path

import slicer

from MultiModalSegLib.training.runs.status import read_curves
from slicer_app.looking import click_cell
from slicer_app.steps import load_folder, start_training, stop_training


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
