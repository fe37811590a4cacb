"""Warnings and refusals in the Segment tab, on a small screen."""

import numpy as np
import slicer
from MultiModalSegUI.scene import results

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.measures.volumes import StructureVolume
from MultiModalSegLib.messages import Note
from MultiModalSegLib.workflows.results import SegmentedCase
from slicer_app.application import DOCK_WIDTH
from slicer_app.looking import rows_of


def check_a_warning_is_in_sight_with_its_figure(app):
    task, cut = builtin_task("heart"), ("MYO", "LA", "LV", "RA", "RV")
    app.open_tab("Segment")
    app.select("taskBox", task.title)
    file, labels = app.folder / "a.seg.nrrd", np.arange(512, dtype=np.uint16).reshape(8, 8, 8) // 64
    write_labels(
        Volume(labels.astype(np.uint8), Grid.upright(labels.shape)), file, task, task.structures, "a"
    )
    volumes = tuple(StructureVolume(s.name, s.title, 153.0, s.name in cut) for s in task.structures)
    notes = tuple(
        Note(
            f"The scan's edge cuts off {name}, so its volume is a lower bound.",
            "",
            "cut-off",
            name,
            level="warning",
        )
        for name in cut
    )
    case = SegmentedCase("p", None, {"ct": "'chest'"}, "ct", ("heart",), "cpu", 1, volumes, None, notes, None)
    app.module.segment_panel.scans.choices.set_reference(
        "Result", to=results.add_result(file, "p", task, case)
    )
    app.settle()
    assert rows_of(app["volumesTable"])[2]["ml, before edits"] == "(!) at least 153.00"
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
