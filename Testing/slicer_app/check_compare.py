"""The Compare tab on one case: its scores, its views, and a scene saved with them."""

from functools import cache

import numpy as np
import qt
import slicer
from slicer_module.scenes import add_label_map, add_segmentation

from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH, THEMES
from slicer_app.looking import click_row, coloured_share, grey_share, pictured, rows_of, views_on_show

LONG_NAME = "A second reader's corrected segmentation of the follow-up exam, final version"


@cache
def drawn_labels():
    return synthetic_head()[1].voxels_zyx


def load_head(app):
    """Opens Compare on the synthetic head, whose labels are the reference. Returns a scan and the labels."""
    app.open_tab("Segment")
    app.click("sampleButton")
    scan, labels = slicer.util.getNode("SyntheticHead*_t1ce"), drawn_labels()
    add_label_map("truth", scan, np.where(labels == 3, 4, labels))  # as BraTS 2021 has them
    app.open_tab("Compare")
    app.select("referenceBox", "truth")
    return scan, labels


def compare_drawings(app, names=("first", "second")):
    """Each is the reference, moved further than the one before."""
    scan, labels = load_head(app)
    for number, name in enumerate(names, start=1):
        moved = np.roll(labels, 3 * number, axis=2)
        add_segmentation(name, scan, {"NCR": moved == 1, "ED": moved == 2, "ET": moved == 3})
        app.settle()
        app.tick("segmentationList", name)
    app.run("compareButton")


def assert_each_view_shows_the_tumour(app, names):
    views = views_on_show()
    assert [node.GetLayoutLabel() for node in views] == list(names)
    for widget in views.values():
        picture = app.picture(widget.sliceView())
        assert coloured_share(picture) > 0.05 and grey_share(picture) > 0.2
    scales = [node.GetFieldOfView()[0] / widget.sliceView().width for node, widget in views.items()]
    assert np.ptp(scales) < 0.001
    return scales[0]


def check_two_models_show_their_tumours_on_the_first_try(app):
    load_head(app)
    for model in ("brain", "brain-scalenet"):
        app.tick("modelList", model)
    assert app.is_in_sight("compareButton")
    app.run("compareButton")
    first_scale = assert_each_view_shows_the_tumour(app, ["brain", "brain-scalenet"])
    whole = [row for row in rows_of(app["scoresTable"]) if row["Structure"] == "Whole tumour"]
    assert [float(row["Dice"].split()[-1]) > 0.5 for row in whole] == [True, True]

    app.click("viewsButton")
    assert len(views_on_show()) == 4
    app.click("viewsButton")
    assert abs(assert_each_view_shows_the_tumour(app, ["brain", "brain-scalenet"]) - first_scale) < 0.001


def check_more_views_than_before_show_the_tumour_too(app):
    names = [f"reader {number}" for number in range(5)]
    compare_drawings(app, names)
    assert_each_view_shows_the_tumour(app, names)


def check_the_scores_are_in_sight_in_a_narrow_dock_in_both_themes(app):
    compare_drawings(app, ["first", LONG_NAME])
    table = app["scoresTable"]
    for theme in THEMES:
        app.set_theme(theme)
        assert app.dock.width <= DOCK_WIDTH + 4
        for name in ("scoresTable", "metricBox", "viewsButton", "exportButton", "researchLabel"):
            assert app.is_in_sight(name), name
        assert table.verticalScrollBar().maximum == table.horizontalScrollBar().maximum == 0
        oedema = app.picture(table)[:, :30]
        assert np.all(oedema == (80, 190, 120), axis=-1).sum() > 100
    assert list(rows_of(table)[0]) == ["Structure", "Model", "Dice", "HD95 (mm)"]
    assert table.item(0, 2).textAlignment() & qt.Qt.AlignRight


def check_a_row_leads_to_its_error_and_a_new_table_starts_afresh(app):
    compare_drawings(app)
    table = app["scoresTable"]
    widths = [table.columnWidth(column) for column in range(table.columnCount)]
    app.click("viewsButton")
    click_row(app, "Oedema", "second")
    app.click("errorsBox")
    for widget in views_on_show().values():
        assert coloured_share(app.picture(widget.sliceView())) > 0.001
    picture = app.picture(list(views_on_show().values())[1].sliceView())
    row, column = picture.shape[0] // 2, picture.shape[1] // 2
    assert coloured_share(picture[row - 2 : row + 2, column - 2 : column + 2]) > 0.5

    app["choicesFold"].collapsed = False
    app.run("compareButton")
    assert not table.selectedItems()
    app.wait_until(lambda: [table.columnWidth(at) for at in range(table.columnCount)] == widths, limit_s=10)


def check_a_layout_of_the_users_own_ends_side_by_side(app):
    compare_drawings(app)
    assert app["viewsButton"].checked
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    app.settle()
    assert not app["viewsButton"].checked and len(views_on_show()) == 4
    app.click("viewsButton")
    assert_each_view_shows_the_tumour(app, ["first", "second"])


def check_an_export_gets_its_ending(app):
    from slicer_app.steps import choosing  # it needs the extension, and one check here runs without

    compare_drawings(app)
    with choosing(app, app.folder / "my scores"):
        app.click("exportButton")
    assert len((app.folder / "my scores.csv").read_text(encoding="utf-8").splitlines()) == 11


def check_a_scene_saved_side_by_side_opens_with_and_without_the_extension(app):
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
    compare_drawings(app)
    scores, file = rows_of(app["scoresTable"]), app.folder / "scene.mrb"
    assert_each_view_shows_the_tumour(app, ["first", "second"])
    height = next(iter(views_on_show())).GetSliceOffset()
    red = slicer.app.layoutManager().sliceWidget("Red").sliceLogic()
    red.SetSliceOffset(height)
    app.settle()
    assert abs(red.GetSliceOffset() - height) < 1 < height
    assert slicer.util.saveScene(str(file))
    app.in_another_slicer(open_without_the_extension, file, extension=False)

    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(file))
    app.settle()
    assert [node.GetLayoutName() for node in views_on_show()] == ["Red"]
    assert rows_of(app["scoresTable"]) == scores and app.is_in_sight("scoresTable")
    app.click("viewsButton")
    assert_each_view_shows_the_tumour(app, ["first", "second"])


def open_without_the_extension(app, file):
    assert not hasattr(slicer.modules, "multimodalseg")
    slicer.util.loadScene(file)
    app.settle()
    views = {node.GetLayoutName(): widget for node, widget in views_on_show().items()}
    assert {"Red", "Green", "Yellow"} <= set(views)
    pictured(app, "without-the-extension")
    picture = app.picture(views["Red"].sliceView())
    assert grey_share(picture) > 0.1 and coloured_share(picture) > 0.01
