"""Clicking Compare, with a real worker. The labels are boxes, so that the right figures are known."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import slicer
import vtk
from MultiModalSegUI.scene import geometry, layouts
from MultiModalSegUI.scene.compare import plots
from MultiModalSegUI.scene.compare.comparison import SceneComparison
from PyQt5 import QtCore
from small_cases import write_brain

from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.progress import SILENT
from slicer_module.driver import HEADLESS, run_in_new_slicer
from slicer_module.scenes import (
    add_label_map,
    add_scan,
    add_segmentation,
    add_user_model,
    labels_on,
    load_scans,
    put_under,
    rigid,
    save_and_reopen,
    stored_voxels,
    warp,
)

BRAIN = builtin_tasks()["brain"]
SHAPE = (30, 40, 50)
STRAY_KJI = (25, 35, 45)


def box(*corners):
    mask = np.zeros(SHAPE, np.uint8)
    mask[tuple(slice(*ends) for ends in corners)] = 1
    return mask


CORE, RIM = box((5, 15), (5, 15), (5, 10)), box((5, 15), (5, 15), (10, 15))
OEDEMA, HALF_OEDEMA = box((5, 15), (15, 25), (5, 15)), box((5, 15), (15, 20), (5, 15))
STRAY = box(*((at, at + 1) for at in STRAY_KJI))


@pytest.fixture
def scan():
    voxels = np.random.default_rng(0).integers(1, 999, SHAPE, dtype=np.int16)
    return add_scan("p1_t1ce", voxels, rigid(0, (10, -20, 30)) @ np.diag([-1.0, 1, 2, 1]))


@pytest.fixture
def nodes(scan):
    return {
        "truth": add_segmentation("truth", scan, {"NCR": CORE, "ED": OEDEMA, "ET": RIM}),
        "good": add_segmentation("good", scan, {"NCR": CORE, "ED": OEDEMA, "ET": RIM | STRAY}),
        "poor": add_segmentation("poor", scan, {"NCR": CORE | RIM, "ED": HALF_OEDEMA}),
    }


@pytest.fixture
def ready(nodes, panel):
    panel.open_tab("Compare")
    for name in ("good", "poor"):
        panel.tick(name, among="segmentationList")
    panel.select("referenceBox", "truth")
    return panel


@pytest.fixture
def cohort(open_panel, tmp_path):
    """The panel, after two models were compared on two cases."""
    from untrained import write_model

    for seed, (case, model) in enumerate((("a", "one"), ("b", "two"))):
        write_brain(tmp_path / "cohort", case, seed)
        write_model(tmp_path / "home" / "models" / model, seed, members=seed + 1)
    panel = open_panel()
    panel.compare_models(["one", "two"])
    panel.choose_cohort(tmp_path / "cohort", tmp_path / "results")
    panel.compare()
    return panel


def layout():
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def cell(panel, structure, model, column="Dice"):
    (row,) = (row for row in panel.scores() if (row["Structure"], row["Model"]) == (structure, model))
    return row[column]


def drawn_in(view):
    displays = slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode")
    return {d.GetDisplayableNode().GetName() for d in displays if d.GetVisibility(view.GetID())}


def display_state():
    displays = slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode")[:3]
    red = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
    own = [(d.GetVisibility(), d.GetNumberOfViewNodeIDs(), d.GetVisibility2DFill()) for d in displays]
    return layout().GetViewArrangement(), own, red.GetSliceOffset(), red.GetFieldOfView()[1]


def centre_of(view):
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]


def drawn_chart(view):
    return slicer.app.layoutManager().viewWidget(view).plotView().chart()


def ticks(view):
    axis = drawn_chart(view).GetAxis(vtk.vtkAxis.BOTTOM)
    places, labels = axis.GetTickPositions(), axis.GetTickLabels()
    return {places.GetValue(index): labels.GetValue(index) for index in range(labels.GetNumberOfValues())}


def views_in_a_plain_slicer():
    """The views of the scene's layout, as a Slicer reads it that knows only its own layouts."""
    scene = slicer.mrmlScene
    scene.SetSaveToXMLString(True)
    assert scene.Commit()  # Like every way of saving, it sends no event.
    scene.SetSaveToXMLString(False)
    saved = ElementTree.fromstring(scene.GetSceneXMLString())
    assert not [view for view in saved.iter("TableView") if "MultiModalSeg" in view.get("id")]
    plain, logic = slicer.vtkMRMLScene(), slicer.vtkMRMLLayoutLogic()
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(plain)
    logic.SetMRMLScene(plain)
    logic.GetLayoutNode().SetViewArrangement(int(saved.find("Layout").get("currentViewArrangement")))
    return {view.GetLayoutName() for view in logic.GetViewNodes()}


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_model_has_its_scores_its_view_and_its_errors(ready, scan):
    comparison = ready.compare()
    assert cell(ready, "ED", "good") == "\u2605 1.000" and cell(ready, "ED", "poor") == "0.667"
    assert cell(ready, "TC", "poor", "HD (mm)") == "\u2605 0.0"
    assert cell(ready, "ET", "poor", "HD (mm)") == "-"

    good, poor = ready.views()
    assert (good.GetLayoutLabel(), poor.GetLayoutLabel()) == ("good", "poor")
    assert drawn_in(good) == {"p1 good, as scored", "p1 reference, as scored"}
    assert drawn_in(poor) == {"p1 poor, as scored", "p1 reference, as scored"}
    assert not comparison.node("Labels", "reference").GetDisplayNode().GetVisibility2DFill()
    logics = [slicer.app.applicationLogic().GetSliceLogic(view) for view in (good, poor)]
    assert {logic.GetSliceCompositeNode().GetBackgroundVolumeID() for logic in logics} == {scan.GetID()}

    red = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
    middle = (geometry.ijk_to_local(scan) @ (9.5, 14.5, 10, 1))[:3]
    assert np.allclose([centre_of(good), centre_of(poor)], middle)
    assert good.GetFieldOfView() == poor.GetFieldOfView() and min(good.GetFieldOfView()[:2]) == 80
    users_offset = red.GetSliceOffset()
    logics[0].StartSliceNodeInteraction(good.SliceToRASFlag | good.FieldOfViewFlag)
    logics[0].SetSliceOffset(71)
    good.SetFieldOfView(33, 33, 1)
    logics[0].EndSliceNodeInteraction()
    assert (poor.GetSliceOffset(), poor.GetFieldOfView()[0], red.GetSliceOffset()) == (71, 33, users_offset)

    ready.click("errorsBox")
    assert drawn_in(poor) == {"p1 errors of poor"}
    errors = comparison.node("Errors", "poor")
    for name, expected in (("missed", OEDEMA - HALF_OEDEMA), ("wrong", RIM)):
        assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(errors, name, scan), expected)


def test_the_panel_opens_on_dice_and_one_more_figure(ready):
    comparison = ready.compare()
    table = ready["scoresTable"]

    def texts(row):
        return [table.item(row, column).text() for column in range(table.columnCount())]

    assert ready["choicesFold"].collapsed and not table.item(3, 0).icon().isNull()
    assert texts(3) == [BRAIN.structures[1].title, "poor", "0.667", cell(ready, "ED", "poor", "HD95 (mm)")]
    ready.select("metricBox", "Dice and Difference (ml)")
    assert texts(3)[3] == "-1.00"

    ready.click_row("ET", "good")
    ready.compare()
    assert not table.selectedItems()

    record = json.loads(comparison.table.GetAttribute("MultiModalSeg.Comparison"))
    del record["looks"], record["details"]
    comparison.table.RenameColumn(1, "Contender")  # all as 0.3.0 stored it
    ready.shown.scans.choices.set_reference(
        "Comparison", to=SceneComparison.record(comparison.table, **record).table
    )
    ready.shown.refresh()
    assert texts(3)[:3] == ["ED", "poor", "0.667"] and table.horizontalHeaderItem(1).text() == "Model"


def test_a_segmentation_loaded_meanwhile_is_kept_out_and_no_other_display_is_touched(ready, scan):
    ready.compare()
    displays = slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode")
    modified = [display.GetMTime() for display in displays]
    add_segmentation("late", scan, {"ED": OEDEMA})
    assert "late" not in drawn_in(ready.views()[0])
    assert [display.GetMTime() for display in displays] == modified


def test_a_row_leads_to_its_worst_error_wherever_the_scan_has_moved(ready, scan, nodes):
    transform = put_under(rigid(20, (5, 60, -8)), scan, *nodes.values())
    ready.compare()
    assert cell(ready, "ED", "poor") == "0.667"
    moved = rigid(-35, (40, 0, 9))
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(moved))
    ready.click_row("ET", "good")
    expected = (moved @ geometry.ijk_to_local(scan) @ (*STRAY_KJI[::-1], 1))[:3]
    for view in ready.views():
        assert centre_of(view) == pytest.approx(expected, abs=0.01)
    ready.click_row("ED", "good")
    assert "no error" in ready.text("legendLabel")


@pytest.mark.parametrize("kind", ["segmentation", "label map"])
@pytest.mark.parametrize("bent", [False, True], ids=["linear", "non-linear"])
def test_labels_are_scored_where_their_transform_puts_them(kind, bent, scan, panel):
    labels = CORE + 2 * OEDEMA + 3 * RIM
    add_segmentation("truth", scan, {"NCR": CORE, "ED": OEDEMA, "ET": RIM})
    shifted = np.roll(labels, 12, axis=1)
    masks = {structure.name: shifted == structure.value for structure in BRAIN.structures}
    own = add_label_map("own", scan, shifted) if kind == "label map" else add_segmentation("own", scan, masks)
    put_under(warp((0, 12, 0), 0.2) if bent else rigid(0, (0, -12, 0)), own)
    panel.open_tab("Compare")
    panel.tick("own", among="segmentationList")
    panel.select("referenceBox", "truth")
    assert min(row["dice"] for row in panel.compare().rows) > 0.9
    assert own.GetParentTransformNode() is not None


@pytest.mark.parametrize("how", ["button", "tab", "module", "reopen"])
def test_leaving_restores_the_layout_and_the_displays(how, ready, nodes, tmp_path, session):
    session.application.startupCompleted.emit()
    layout().SetViewArrangement(layout().SlicerLayoutOneUpRedSliceView)
    nodes["poor"].SetDisplayVisibility(False)
    before = display_state()
    ready.compare()
    ready.click_row("ET", "good")
    assert display_state() != before
    {
        "button": lambda: ready.click("viewsButton"),
        "tab": lambda: ready.open_tab("Segment"),
        "module": ready.module_widget.exit,
        "reopen": lambda: save_and_reopen(tmp_path),
    }[how]()
    assert display_state() == before
    assert drawn_in(slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")) == {"truth", "good"}


def test_a_layout_chosen_meanwhile_stays_and_a_saved_comparison_reopens(ready, tmp_path):
    ready.compare()
    scores = ready.scores()
    layout().SetViewArrangement(layout().SlicerLayoutOneUpGreenSliceView)
    assert not ready["viewsButton"].isChecked()
    assert drawn_in(ready.views()[0]) == {"truth", "good", "poor"}
    ready.open_tab("Segment")
    assert layout().GetViewArrangement() == layout().SlicerLayoutOneUpGreenSliceView
    save_and_reopen(tmp_path)
    ready.open_tab("Compare")
    assert ready.scores() == scores and ready["referenceBox"].currentText() == "truth"
    ready.click_row("ET", "good")
    assert drawn_in(ready.views()[1]) == {"p1 poor, as scored", "p1 reference, as scored"}


def test_new_views_stay_on_the_labels_once_their_sliders_have_spoken(ready, scan):
    """No other test has six views, so some are new. The middle of the labels' box is empty."""
    add_segmentation("apart", scan, {"ED": OEDEMA | STRAY})
    for number in range(4):
        add_segmentation(f"more {number}", scan, {"ED": OEDEMA})
        ready.tick(f"more {number}", among="segmentationList")
    ready.select("referenceBox", "apart")
    ready.compare()
    height = (geometry.ijk_to_local(scan) @ (0, 0, 10, 1))[2]
    assert [view.GetSliceOffset() for view in ready.views()] == [height] * 6


def test_a_scene_saved_side_by_side_has_views_without_the_extension(ready):
    ready.compare()
    assert views_in_a_plain_slicer() == {"Red", "Green", "Yellow", "1"}


def test_a_scene_that_0_3_0_saved_side_by_side_opens_in_the_users_layout(session, tmp_path):
    session.application.startupCompleted.emit()
    view = slicer.vtkMRMLTableViewNode()
    view.SetLayoutName("MultiModalSegTableView2")
    view.SetAttribute("MultiModalSeg.Before", json.dumps([layout().SlicerLayoutOneUpRedSliceView, []]))
    slicer.mrmlScene.AddNode(view)
    layout().SetViewArrangement(80417)
    save_and_reopen(tmp_path)
    assert layout().GetViewArrangement() == layout().SlicerLayoutOneUpRedSliceView
    assert view.GetScene() is None


def test_a_cohorts_plots_name_their_places_and_its_views_go_with_it(cohort):
    plot, _ = cohort.views()
    assert ticks(plot) == dict(enumerate(["NCR", "ED", "ET", "WT", "TC"]))
    assert plot.GetPlotChartNode().GetXAxisRange() == (-0.5, 4.5)
    cohort.click_row("WT", "two")
    assert ticks(plot) == {1: "a", 2: "b"} and not drawn_chart(plot).GetLegend().GetInline()
    assert views_in_a_plain_slicer() == {"Red", "Green", "Yellow", "1"}

    layout().SetViewArrangement(layout().SlicerLayoutFourUpPlotTableView)
    on_show = cohort.views()
    for kind in ("vtkMRMLTableViewNode", "vtkMRMLPlotViewNode"):
        assert slicer.mrmlScene.GetFirstNodeByClass(kind) in on_show  # the one that the Data module uses


def test_a_cohorts_folds_are_scored_alone_and_tested_against_a_baseline_on_request(cohort):
    assert {row["Model"] for row in cohort.scores()} == {"one", "two"}
    cohort.shown.ui.choicesFold.collapsed = False
    cohort.click("membersBox")
    cohort.compare()
    assert {row["Model"] for row in cohort.scores()} == {"one", "two", "two/fold0", "two/fold1"}

    def p_values():
        columns = cohort.shown.comparison.columns()
        rows = zip(columns["Structure"], columns["Model"], columns["Dice, p (Holm)"], strict=True)
        return {model: p for structure, model, p in rows if structure == "WT"}

    assert (p_values()["one"], p_values()["two/fold0"]) == ("baseline", "-")
    cohort.shown.ui.choicesFold.collapsed = False
    cohort.select("baselineBox", "two")
    cohort.click("testMembersBox")
    cohort.compare()
    assert p_values()["two"] == "baseline" and 0 < float(p_values()["two/fold0"]) <= 1
    assert "tested against two" in cohort.shown.ui.detailsLabel.text


def test_many_long_names_are_shortened_and_thinned_out():
    rows = [{"case": f"BraTS2021_{number:05}", "model": "one", "dice": 1.0} for number in range(100)]
    (plot,) = layouts.borrow([["vtkMRMLPlotViewNode"]])
    for count, expected in (
        (2, {1: "BraTS2021_00000", 2: "BraTS2021_00001"}),
        (100, {1: "00000", 4: "00003"}),
    ):
        plots.show_chart(plot, plots.add_chart("WT", rows[:count], "case", "dice", bars=False)[0])
        assert dict(list(ticks(plot).items())[:2]) == expected
    layouts.give_back()


def test_an_export_gets_its_ending_and_asks_before_it_replaces(ready, tmp_path, session):
    ready.compare()
    ready.export_csv(tmp_path / "case 1.2")
    assert len(read_csv(tmp_path / "case 1.2.csv")) == len(ready.scores())
    (tmp_path / "mine.csv").write_text("kept")
    session.accepts_questions = False
    ready.export_csv(tmp_path / "mine")
    assert (tmp_path / "mine.csv").read_text() == "kept" and "mine.csv" in session.questions[0]


def test_without_a_reference_the_models_agreement_is_shown(ready, scan):
    ready.select("referenceBox", "None: show agreement")
    comparison = ready.compare()
    assert (cell(ready, "ED", "good"), cell(ready, "ED", "good", "Against")) == ("0.667", "poor")
    assert "not which is right" in ready.text("resultLabel")
    ready.click("errorsBox")
    assert [drawn_in(view) for view in ready.views()] == [{"p1 disagreement"}] * 2
    differing = slicer.util.arrayFromSegmentBinaryLabelmap(comparison.node("Disagreement"), "label", scan)
    assert np.array_equal(differing, RIM)


def test_segments_that_match_nothing_can_be_named_and_names_stay_text(ready, scan, nodes, tmp_path):
    add_segmentation("<b>odd</b>", scan, {"<script>, \u00e9": OEDEMA, "Blob": CORE | RIM})
    nodes["good"].SetName("=1+1")
    nodes["poor"].SetName("<i>a=b</i>")
    ready.select("referenceBox", "<b>odd</b>")
    ready.click("compareButton")
    ready.wait()
    assert "'<b>odd</b>'" in ready.text("errorLabel") and ".nrrd" not in ready.text("errorLabel")

    ready.match("<b>odd</b>: <script>, \u00e9", "ED")
    ready.match("<b>odd</b>: Blob", "TC")
    ready.compare()
    assert cell(ready, "ED", "=1+1") == "\u2605 1.000"
    assert ready.match_boxes()["=1+1: ED"].currentText() == "Automatic: ED, by name"
    assert not QtCore.Qt.mightBeRichText(ready.views()[1].GetLayoutLabel())
    assert ready["resultLabel"].textFormat() == QtCore.Qt.PlainText
    ready.export_csv(tmp_path / "scores.csv")
    assert {(row["case"], row["model"]) for row in read_csv(tmp_path / "scores.csv")} >= {("p1", "'=1+1")}


def test_a_label_map_that_fits_two_conventions_is_named_and_its_remedy_unfolds(ready, scan):
    add_label_map("drawn", scan, CORE + 2 * OEDEMA + 3 * RIM)
    ready.select("referenceBox", "drawn")
    assert ready["meaningArea"].collapsed
    ready.click("compareButton")
    ready.wait()
    assert "'drawn'" in ready.text("errorLabel") and ".nrrd" not in ready.text("errorLabel")
    assert not ready["meaningArea"].collapsed


def test_changing_one_value_of_a_label_map_keeps_the_others(ready, scan):
    add_label_map("p1_seg", scan, CORE + 2 * OEDEMA + 4 * RIM)
    ready.select("referenceBox", "p1_seg")
    ready.compare()
    assert ready.match_boxes()["p1_seg: 4"].currentText() == "Automatic: ET, by value"
    ready.match("p1_seg: 4", "NCR")
    assert "earlier choices" in ready.text("statusLabel")
    ready.tick("ET", among="absentList")
    ready.compare()
    assert (
        cell(ready, "NCR", "poor") == cell(ready, "ET", "poor") == cell(ready, "ED", "good") == "\u2605 1.000"
    )


def test_labels_without_voxels_are_scored_and_shown(ready, scan):
    add_label_map("blank", scan, np.zeros(SHAPE, np.uint8))
    add_segmentation("undrawn", scan, {"ED": np.zeros(SHAPE, bool)})
    add_segmentation("flawless", scan, {"NCR": CORE, "ED": OEDEMA, "ET": RIM})  # Its error map is empty.
    for name in ("blank", "undrawn", "flawless"):
        ready.tick(name, among="segmentationList")
    ready.compare()
    assert cell(ready, "ED", "blank") == cell(ready, "ED", "undrawn") == "0.000"
    labels = [view.GetLayoutLabel() for view in ready.views()]
    assert labels == ["good", "poor", "undrawn", "flawless", "blank"]


def test_another_patients_scans_do_not_inherit_the_reference(ready):
    ready.pick("t1ce", add_scan("p2_t1ce"))
    assert ready["referenceBox"].currentIndex() == 0
    assert not ready["compareButton"].isEnabled()


def test_a_second_comparison_keeps_edits_and_runs_no_model_again(panel, session):
    add_user_model("mine", BRAIN)
    panel.click("sampleButton")
    panel.open_tab("Compare")
    for name in ("brain", "mine"):
        panel.tick(name)
    first = panel.compare().node("Labels", "brain")
    scan, (output,) = panel.inputs()["t1ce"], session.temporary_folder.glob("MultiModalSeg-*")
    written = {path: path.stat().st_mtime_ns for path in output.glob("segmentations/*/*.nrrd")}
    stored_voxels(first, "ED")[:] = 0
    panel.select("referenceBox", first.GetName())
    stored_voxels(first, "ED")[:3] = 2
    edited = labels_on(first, scan, BRAIN)
    panel.compare()
    assert np.array_equal(labels_on(first, scan, BRAIN), edited)
    assert len(written) == 2 and written == {path: path.stat().st_mtime_ns for path in written}
    assert float(cell(panel, "WT", "mine", "Run time (s)")) >= 0
    slicer.mrmlScene.Clear()
    assert not output.exists()


def test_panel_script_and_command_line_give_equal_figures(open_panel, tmp_path):
    from untrained import write_model

    cohort, models = tmp_path / "cohort", tmp_path / "home" / "models"
    for seed, name in enumerate(("a", "b", "unlisted")):
        write_brain(cohort, name, seed)
    (cohort / "bad").mkdir()
    (cohort / "bad" / "bad_t1.nii.gz").write_text("not an image")
    (tmp_path / "cases.txt").write_text("a\nb\nbad\n")
    for seed, name in enumerate(("one", "two")):
        write_model(models / name, seed)
    command = ["compare", str(cohort), "--model=one", "--model=two", f"--cases={tmp_path / 'cases.txt'}"]
    run_command([*command, "--no-report", "-o", str(tmp_path / "line")], SILENT)
    done = run_in_new_slicer(tmp_path, HEADLESS, *command, "--no-report", "-o", "script")
    assert done.returncode == 2, done.stderr

    def figures(rows):
        return [{key: row[key] for key in row if key not in ("seconds", "best")} for row in rows]

    expected = figures(json.loads((tmp_path / "line" / "scores.json").read_text()))
    assert len({row["dice"] for row in expected}) > 5
    assert figures(json.loads((tmp_path / "script" / "scores.json").read_text())) == expected

    panel = open_panel()
    panel.open_tab("Compare")
    for name in ("one", "two"):
        panel.tick(name)
    panel.choose_cohort(cohort, tmp_path / "panel", tmp_path / "cases.txt")
    comparison = panel.compare()
    panel.export_csv(tmp_path / "export.csv")
    assert figures(read_csv(tmp_path / "export.csv")) == figures(read_csv(tmp_path / "line" / "scores.csv"))
    assert "bad_t1.nii.gz" in panel.text("resultLabel")

    whole = [row["dice"] for row in expected if (row["model"], row["structure"]) == ("two", "WT")]
    assert cell(panel, "WT", "two").lstrip("\u2605 ").startswith(f"{np.mean(whole):.3f} ")
    panel.click_row("WT", "two")
    plot, table = panel.views()
    series = plot.GetPlotChartNode().GetNthPlotSeriesNode(1)
    plotted = slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName())
    assert (series.GetName(), list(plotted)) == ("two", whole)
    assert table.GetTableNode().GetNumberOfRows() == len(comparison.rows)

    *_, labels, _, _, _ = scans = load_scans(cohort / "a")
    add_label_map("a_seg", scans[0], slicer.util.arrayFromVolume(labels))
    panel.select("subjectBox", "The case in the scene")
    panel.select("referenceBox", "a_seg")
    assert figures(panel.compare().rows) == [row for row in expected if row["case"] == "a"]
