"""A tumour is drawn and mended by real clicks, with the bundled click model."""

import numpy as np
import qt
import slicer
from drawn_results import BRAIN, add_drawn_result
from MultiModalSegUI.scene import scan_loading

from MultiModalSegLib.correction.simulated_user import next_click
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH
from slicer_app.check_edits import export
from slicer_app.check_segment import slice_picture
from slicer_app.looking import coloured_share, pictured, rows_of
from slicer_app.reading import provenance_and_oedema
from slicer_app.steps import correct_at, labels_of, measured


def press(app, key, modifiers=qt.Qt.NoModifier):
    """As a key reaches Slicer after a click in a slice view."""
    qt.QApplication.setActiveWindow(app.window)
    canvas = slicer.app.layoutManager().sliceWidget("Red").sliceView().VTKWidget()
    canvas.setFocus()
    qt.QApplication.sendEvent(canvas, qt.QKeyEvent(qt.QEvent.KeyPress, key, modifiers))
    app.wait_until(lambda: not app.module.segment_panel.correct.busy)


def check_clicks_draw_a_missed_tumour_in_the_slices_in_3d_and_in_the_table(app):
    scans, truth = synthetic_head()
    empty, whole = Volume(np.zeros_like(truth.voxels_zyx), truth.grid), truth.voxels_zyx > 0
    app.open_tab("Segment")
    volumes = {name: scan_loading.add_volume(scan, f"p_{name}") for name, scan in scans.items()}
    node = add_drawn_result(app.folder, empty, scans=volumes)
    app["resultSelector"].nodeActivated(node)
    measured(app)
    app.click("show3DButton")
    app.run("correctButton")
    app.select("targetBox", "Whole tumour")
    (middle,) = next_click(empty, {"WT": whole}, BRAIN).places_lps_mm
    correct_at(app, middle)
    measured(app)
    pictured(app, "corrected")
    first = labels_of(app).voxels_zyx
    assert dice(first > 0, whole) > 0.7
    assert coloured_share(slice_picture(app, "Red")) > 0.005
    assert node.GetClosedSurfaceInternalRepresentation("ED").GetNumberOfPoints() > 100
    shown_ml = next(row["ml"] for row in rows_of(app["volumesTable"]) if row["Structure"] == "Whole tumour")
    assert abs(float(shown_ml) - np.count_nonzero(first) * truth.grid.voxel_ml) < 0.1
    assert app.dock.width <= DOCK_WIDTH + 4 and app.is_in_sight("undoButton")

    press(app, qt.Qt.Key_Z, qt.Qt.ControlModifier)
    assert not labels_of(app).voxels_zyx.any()
    assert node.GetClosedSurfaceInternalRepresentation("ED").GetNumberOfPoints() == 0
    press(app, qt.Qt.Key_Y, qt.Qt.ControlModifier)
    assert np.array_equal(labels_of(app).voxels_zyx, first)

    app.click("removeClickButton")
    correct_at(app, middle, np.add(middle, (12, 0, 0)))
    last = labels_of(app).voxels_zyx
    assert np.count_nonzero(last) < np.count_nonzero(first)
    press(app, qt.Qt.Key_Escape)
    assert not app["correctButton"].checked
    correct_at(app, np.add(middle, (0, 20, 0)))
    measured(app)
    (file,) = export(app, "NIfTI")
    assert provenance_and_oedema(file)[0].state == "corrected"
    assert np.array_equal(read_label_map(file).volume.voxels_zyx, last)
