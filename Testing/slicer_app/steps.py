"""What a user does in the Segment and Train tabs, for the checks and the pictures alike."""

import json
import time

import qt
import slicer
import vtk
from MultiModalSegUI.measurer import shared_measurer
from MultiModalSegUI.scene.geometry import FLIP_LPS_RAS
from slicer_module.scenes import labels_on
from toy_data import QUICK, write_brains

from MultiModalSegLib.data.volume import Grid, Volume


def choose_file(dialog, path):
    """The path is pasted, since the dialog's completer would meddle with one that is typed."""
    if dialog.inherits("QFileDialog"):
        slicer.util.findChild(dialog, "fileNameEdit").text = str(path)
        dialog.accept()


def choosing(app, path):
    """Answers a file dialog."""
    qt.QCoreApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
    return app.answering(lambda dialog: choose_file(dialog, path))


def load_folder(app, folder):
    with choosing(app, folder):
        app.click("folderButton")
    assert not app.text("errorLabel"), app.text("errorLabel")


def measured(app):
    """Waits until the figures are those of the result as it is."""
    app.wait_until(lambda: not shared_measurer().busy)
    assert not app.text("measureErrorLabel"), app.text("measureErrorLabel")


def inputs(app):
    """The names that the Segment tab's selectors show."""
    selectors = app.module.segment_panel.scans.selectors.selectors
    return {slot: box.currentNode().GetName() for slot, box in selectors.items() if box.currentNode()}


def labels_of(app):
    """The result on show, as Slicer lays it on its scan, in the task's values."""
    result = app.module.segment_panel.result.get()
    voxels = labels_on(result.node, result.scan, result.task)
    ijk_to_ras = vtk.vtkMatrix4x4()
    result.scan.GetIJKToRASMatrix(ijk_to_ras)
    zyx_to_lps = FLIP_LPS_RAS @ slicer.util.arrayFromVTKMatrix(ijk_to_ras)[:, [2, 1, 0, 3]]
    return Volume(voxels, Grid(voxels.shape, zyx_to_lps))


def correct_at(app, *places_lps_mm):
    """Clicks in the red view, or drags through several places. Returns the seconds until it is redrawn."""
    widget, part = slicer.app.layoutManager().sliceWidget("Red"), app.module.segment_panel.correct
    view, points = widget.sliceView(), [(-x, -y, z) for x, y, z in places_lps_mm]
    widget.mrmlSliceNode().JumpSliceByOffsetting(*points[0])
    app.settle()
    canvas, left, none = view.VTKWidget(), qt.Qt.LeftButton, qt.Qt.NoButton
    pixels = [
        qt.QPointF(round(x), canvas.height - 1 - round(y)) for x, y, _ in map(view.convertRASToXYZ, points)
    ]
    events = [(qt.QEvent.MouseButtonPress, pixels[0], left, left)]
    events += [(qt.QEvent.MouseMove, pixel, none, left) for pixel in pixels[1:]]
    for event in events:
        qt.QApplication.sendEvent(canvas, qt.QMouseEvent(*event, qt.Qt.NoModifier))
    node, times = app.module.segment_panel.result.get().node, {}
    changed = node.AddObserver(
        slicer.vtkSegmentation.RepresentationModified, lambda *_: times.setdefault("changed")
    )
    drawn = view.renderWindow().AddObserver(
        "EndEvent", lambda *_: times and times.setdefault("drawn", time.perf_counter())
    )
    started = time.perf_counter()
    release = qt.QMouseEvent(qt.QEvent.MouseButtonRelease, pixels[-1], left, none, qt.Qt.NoModifier)
    qt.QApplication.sendEvent(canvas, release)
    while part.busy or (times and "drawn" not in times):
        app.settle(0.01)
    node.RemoveObserver(changed)
    view.renderWindow().RemoveObserver(drawn)
    assert not app.text("correctError"), app.text("correctError")
    return times.get("drawn", started) - started


def start_training(app, name, steps):
    recipe = QUICK | {"steps": steps}
    settings = " ".join(f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in recipe.items())
    data = write_brains(app.folder / "toys", [f"case{number}" for number in range(6)])
    app.open_tab("Train")
    app["formArea"].collapsed = False
    app.type("dataPath", data)
    app.type("nameEdit", name)
    app["minutesBox"].value, app["settingsEdit"].text = 0, settings
    app.run("startButton")


def stop_training(app):
    """A run would outlive Slicer."""
    if app["stopButton"].visible and app["stopButton"].enabled:
        app.click("stopButton")
    app.wait_until(lambda: not app["stopButton"].visible)
