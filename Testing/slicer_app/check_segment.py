"""The Segment tab."""

import numpy as np
import qt
import slicer

from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH, THEMES
from slicer_app.looking import coloured_share, grey_share, rows_of
from slicer_app.steps import inputs, load_folder

OEDEMA = (80, 190, 120)


def write_case(app, case="p1"):
    scans, labels = synthetic_head()
    for name, volume in {**scans, "seg": labels}.items():
        write_volume(volume, app.folder / "case" / f"{case}_{name}.nii.gz")
    return app.folder / "case"


def segment_sample(app):
    app.open_tab("Segment")
    app.click("sampleButton")
    app.run("segmentButton")


def slice_picture(app, name):
    return app.picture(slicer.app.layoutManager().sliceWidget(name).sliceView())


def assert_the_tumour_is_in_the_middle_of_each_view(app):
    for name in ("Red", "Green", "Yellow"):
        picture = slice_picture(app, name)
        row, column = picture.shape[0] // 2, picture.shape[1] // 2
        assert grey_share(picture) > 0.1
        assert coloured_share(picture[row - 3 : row + 3, column - 3 : column + 3]) > 0.9


def check_a_case_with_a_long_name_is_segmented_within_a_narrow_dock_in_both_themes(app):
    case = "Müller_" + "follow_up_" * 6 + "exam"
    app.open_tab("Segment")
    slicer.util.selectModule("Data")  # The dock lays a module out differently on its second visit.
    app.open_tab("Segment")
    load_folder(app, write_case(app, case))
    assert inputs(app) == {name: f"{case}_{name}" for name in ("t1ce", "t1", "t2", "flair")}
    app.run("segmentButton")
    assert_the_tumour_is_in_the_middle_of_each_view(app)
    table = app["volumesTable"]
    assert float(rows_of(table)[3]["ml"]) > 1
    for theme in THEMES:
        app.set_theme(theme)
        assert app.dock.width <= DOCK_WIDTH + 4
        for name in ("folderButton", "segmentButton", "show3DButton", "volumesTable", "researchLabel"):
            assert app.is_in_sight(name), name
        assert table.verticalScrollBar().maximum == table.horizontalScrollBar().maximum == 0
        assert np.all(app.picture(table)[:, :30] == OEDEMA, axis=-1).sum() > 100
    boxes = [app["taskBox"], *app.module.segment_panel.scans.selectors.selectors.values()]
    assert len({(box.mapToGlobal(qt.QPoint()).x(), box.width) for box in boxes}) == 1


def check_an_unticked_box_can_be_seen_in_the_dark(app):
    app.open_tab("Segment")
    app["advancedArea"].collapsed = False
    app.set_theme(THEMES[1])
    models = app["modelList"]
    (unticked,) = models.findItems("brain-scalenet", qt.Qt.MatchExactly)
    row = models.visualItemRect(unticked)
    for box in (
        app.picture(models.viewport())[row.top() : row.bottom(), :18],
        app.picture("forceBox")[:, :15],
    ):
        assert np.sum(box.min(axis=-1) > 100) > 30


def check_an_emptied_other_python_is_forgotten(app):
    app.open_tab("Segment")
    app["advancedArea"].collapsed = False
    for text in ("/no/such/python", ""):
        app.type("pythonPath", text)
        assert qt.QSettings().value("MultiModalSeg/OtherPython") == text


def check_what_add_data_leaves_out_is_offered_and_its_labels_make_way(app):
    folder = write_case(app)
    # What Add Data makes of the folder, in which it takes `_t1` and `_t2` for one series.
    for name in ("t1", "t1ce", "flair"):
        slicer.util.loadVolume(str(folder / f"p1_{name}.nii.gz"), {"singleFile": name != "t1"})
    slicer.util.loadLabelVolume(str(folder / "p1_seg.nii.gz"))
    slicer.util.loadSegmentation(str(folder / "p1_seg.nii.gz"))
    app.open_tab("Segment")
    assert "t2" not in inputs(app) and "not loaded: T2" in app.text("hintLabel")
    app.click("missingButton")
    assert list(inputs(app).values()) == ["p1_t1ce", "p1_t1", "p1_t2", "p1_flair"]
    for name, scan in synthetic_head()[0].items():
        assert np.array_equal(slicer.util.arrayFromVolume(slicer.util.getNode(f"p1_{name}")), scan.voxels_zyx)
    app.run("segmentButton")
    slicer.util.getNode("p1 Brain tumour").SetDisplayVisibility(False)
    assert coloured_share(slice_picture(app, "Red")) == 0


def check_show_3d_centres_on_the_tumour_and_shows_its_core(app):
    segment_sample(app)
    app.click("show3DButton")
    red, green, blue = np.moveaxis(
        app.picture(slicer.app.layoutManager().threeDWidget(0).threeDView()), -1, 0
    )
    core = (red > blue + 60) & (green > blue + 60)
    tumour = core | (green > red + 15)  # The background is blue, with as much red as green.
    assert tumour.mean() > 0.1 and core.sum() > 0.1 * tumour.sum()
    assert np.allclose(np.argwhere(tumour).mean(axis=0) / tumour.shape, 0.5, atol=0.07)


def check_segment_editor_opens_on_the_newest_result(app):
    segment_sample(app)
    app.run("segmentButton")
    newest = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[-1]
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    assert editor.segmentationNode() is newest and newest.GetDisplayVisibility()
    assert editor.sourceVolumeNode().GetName().endswith("_t1ce")

    editor.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    app.open_tab("Segment")
    app.click("editButton")
    assert slicer.util.selectedModule() == "SegmentEditor" and editor.segmentationNode() is newest


def check_a_new_region_is_drawn_and_limits_the_result(app):
    app.open_tab("Segment")
    app.click("sampleButton")
    assert coloured_share(slice_picture(app, "Red")) == 0
    app["advancedArea"].collapsed = False
    region = app["regionSelector"].addNode()
    assert coloured_share(slice_picture(app, "Red")) > 0.005
    app.run("segmentButton")
    assert f"Only the box around '{region.GetName()}'" in app.text("resultLabel")
