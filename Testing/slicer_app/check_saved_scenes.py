"""A scene with a result opens whole."""

import slicer

from slicer_app.check_segment import assert_the_tumour_is_in_the_middle_of_each_view, segment_sample
from slicer_app.launch import ROOT
from slicer_app.looking import rows_of
from slicer_app.steps import inputs, measured


def shown(app):
    measured(app)
    name = app["resultSelector"].currentNode().GetName()
    return inputs(app), rows_of(app["volumesTable"]), name, app.text("resultLabel")


def check_a_saved_scene_shows_its_result_again(app):
    segment_sample(app)
    before, file = shown(app), str(app.folder / "scene.mrb")
    assert slicer.util.saveScene(file)
    slicer.mrmlScene.Clear()
    app.settle()
    assert not app["resultArea"].visible and not inputs(app)
    slicer.util.loadScene(file)
    app.settle()
    assert shown(app) == before
    assert_the_tumour_is_in_the_middle_of_each_view(app)


def check_a_scene_of_release_0_3_shows_its_result(app):
    slicer.util.loadScene(str(ROOT / "Testing" / "released" / "0.3.0" / "scene.mrb"))
    app.open_tab("Segment")
    chosen, rows, name, notes = shown(app)
    assert chosen == {slot: f"SyntheticHead_{slot}" for slot in ("t1ce", "t1", "t2", "flair")}
    assert name == "SyntheticHead Brain tumour" and "Model: brain; device: cpu." in notes
    stored = slicer.util.getNode("*volumes")
    assert [float(row["ml"]) for row in rows] == [float(stored.GetCellText(n, 1)) for n in range(5)]
    assert app["deviceBox"].currentText == "CPU"
    assert_the_tumour_is_in_the_middle_of_each_view(app)
