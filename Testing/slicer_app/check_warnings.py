"""Warnings and refusals in the Segment tab, on a small screen."""

import numpy as np
import slicer
from drawn_results import add_drawn_result

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.limits import cut_off_warnings
from slicer_app.application import DOCK_WIDTH
from slicer_app.looking import rows_of


def check_a_warning_is_in_sight_with_its_figure(app):
    task = builtin_task("heart")
    app.open_tab("Segment")
    app.select("taskBox", task.title)
    slabs = (np.indices((8, 8, 8))[0]).astype(np.uint8)  # each structure runs off the scan
    labels = Volume(slabs, Grid.upright(slabs.shape, (13, 13, 13)))
    notes = tuple(cut_off_warnings(labels, task, task.structures, None))
    node = add_drawn_result(app.folder, labels, task, notes=notes, cut_off=[note.subject for note in notes])
    app.module.segment_panel.result.choose(node)
    app.settle()
    assert rows_of(app["volumesTable"])[2]["ml"] == "(!) at least 140.61"
    assert app.is_in_sight("volumesTable") and app.is_in_sight("warningLabel")
    assert "Likewise for LA, LV, RA, RV." in app.text("warningLabel") and app.dock.width == DOCK_WIDTH


def check_a_refusal_names_the_node_and_the_control(app):
    app.open_tab("Segment")
    voxels = np.random.default_rng(0).integers(0, 4, (20, 20, 20)).astype(np.int16)
    slicer.util.addVolumeFromArray(voxels, name="A patient with a long name_flair")
    app.settle()
    app.click("segmentButton")
    app.wait_until(lambda: not app["cancelButton"].visible)
    assert "'A patient with a long name_flair'" in app.text("errorLabel")
    assert "Skip the content checks" in app.text("errorLabel")
    assert app.is_in_sight("errorLabel") and app.dock.width == DOCK_WIDTH
