"""The Compare tab on a cohort: its plots and tables."""

import numpy as np
import slicer
import vtk

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH, THEMES
from slicer_app.looking import click_row, rows_of, views_on_show

CASES = ["anna", "bert", "carl"]
MODELS = ["brain", "brain-scalenet"]


def write_cohort(folder):
    """The synthetic head each time, with a reference that lies further off from case to case."""
    scans, labels = synthetic_head()
    values = np.array([0, 1, 2, 4], np.uint8)[labels.voxels_zyx]  # as BraTS 2021 has them
    for number, case in enumerate(CASES):
        reference = Volume(np.roll(values, 3 * number, axis=2), labels.grid)
        for name, volume in {**scans, "seg": reference}.items():
            write_volume(volume, folder / case / f"{case}_{name}.nii")


def compare_cohort(app):
    """The checks share their folders, so that the second resumes and runs no model."""
    shared = app.folder.parent
    if not (shared / "cohort").exists():
        write_cohort(shared / "cohort")
    app.open_tab("Compare")
    app.select("subjectBox", "A cohort folder")
    for model in MODELS:
        app.tick("modelList", model)
    app.type("cohortPath", shared / "cohort")
    app.type("outputPath", shared / "results")
    app.select("baselineBox", MODELS[1])
    assert app.is_in_sight("baselineBox") and app.is_in_sight("compareButton")
    app.run("compareButton")


def assert_plot_can_be_read(app, names):
    """Each name stands on the axis, under a mark of each model's colour, and the legend hides none."""
    (node, widget), _ = views_on_show().items()
    picture, chart = app.picture(widget.plotView()), widget.plotView().chart()
    axis = chart.GetAxis(vtk.vtkAxis.BOTTOM)
    labels, places = axis.GetTickLabels(), axis.GetTickScenePositions()
    assert [labels.GetValue(index) for index in range(labels.GetNumberOfValues())] == names
    left, right = axis.GetPoint1()[0], axis.GetPoint2()[0]
    assert chart.GetLegend().GetPoint()[0] >= right
    reach = (right - left) / len(names) / 2
    for number in range(len(MODELS)):
        colour = np.multiply(node.GetPlotChartNode().GetNthPlotSeriesNode(number).GetColor(), 255)
        marked = (np.abs(picture - colour).max(axis=-1) < 10).any(axis=0)
        for index, name in enumerate(names):
            place = places.GetValue(index)
            assert left < place < right and marked[round(place - reach) : round(place + reach)].any(), name
    return picture


def check_a_cohorts_plots_can_be_read_in_both_themes(app):
    compare_cohort(app)
    assert app.is_in_sight("scoresTable") and app.dock.width <= DOCK_WIDTH + 4
    assert_plot_can_be_read(app, ["NCR", "ED", "ET", "WT", "TC"])
    click_row(app, "Whole tumour", "brain")
    light = assert_plot_can_be_read(app, CASES)
    app.set_theme(THEMES[1])
    dark = assert_plot_can_be_read(app, CASES)
    assert np.median(dark) < 100 < np.median(light)
    _, cases = views_on_show().values()
    assert {row["Case"] for row in rows_of(cases.tableView())} == set(CASES)


def check_a_cohort_gives_tests_and_tables_for_a_paper(app):
    compare_cohort(app)
    for title, expected in (("Dice, 95% CI", [" to ", " to "]), ("Dice, p (Holm)", [".", "baseline"])):
        app.select("metricBox", title)
        cells = [list(row.values())[-1] for row in rows_of(app["scoresTable"])[:2]]
        assert all(part in cell for part, cell in zip(expected, cells, strict=True)), cells
        assert app.dock.width <= DOCK_WIDTH + 4
    results = app.folder.parent / "results"
    assert f"tested against {MODELS[1]}" in (results / "summary.tex").read_text()
    assert (results / "figures" / "volumes.pdf").is_file()


def check_the_data_module_shows_tables_after_a_cohort(app):
    compare_cohort(app)
    slicer.util.selectModule("Data")
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = tree.GetItemByDataNode(slicer.util.getNode("cohort*tests*"))
    plugins = slicer.qSlicerSubjectHierarchyPluginHandler.instance()
    plugins.getOwnerPluginForSubjectHierarchyItem(item).setDisplayVisibility(item, 1)  # a click on its eye
    app.settle()
    (table,) = (widget for node, widget in views_on_show().items() if node.IsA("vtkMRMLTableViewNode"))
    assert "p (Holm)" in rows_of(table.tableView())[0]
