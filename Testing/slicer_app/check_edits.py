"""A result is edited with the mouse, and the edit reaches the tables, the report and every export."""

import time

import numpy as np
import pydicom
import qt
import slicer
from dicom_samples import FLAIR, T1, write_series
from DICOMLib import DICOMUtils
from drawn_results import add_drawn_result, doubtful_finding, two_tumours
from MultiModalSegUI.scene import figures, geometry
from vtk import vtkMassProperties, vtkSTLReader

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH, THEMES, WINDOW_SIZE
from slicer_app.check_segment import slice_picture
from slicer_app.looking import click_cell, pictured, rows_of
from slicer_app.reading import provenance_and_oedema
from slicer_app.steps import choosing, load_folder, measured

LINES = (76, 230, 255)


def in_window(app, name):
    return slicer.util.findChild(app.window, name)


def oedema_ml(table):
    return float(next(row["ml"] for row in rows_of(table) if row["Structure"] == "Oedema"))


def stroke(app, effect):
    """One dab in the middle of the axial view. Returns the seconds from its end until the table changes."""
    table, editor = in_window(app, "volumesTable"), slicer.util.getModuleWidget("SegmentEditor").editor
    before = rows_of(table)
    app.click(slicer.util.findChild(editor, effect))
    editor.activeEffect().setCommonParameter("BrushRelativeDiameter", 5)
    editor.activeEffect().setCommonParameter("BrushSphere", 1)
    view = slicer.app.layoutManager().sliceWidget("Red").sliceView()
    point, left, none = qt.QPointF(view.width / 2, view.height / 2), qt.Qt.LeftButton, qt.Qt.NoButton
    for kind, button, held in (
        (qt.QEvent.MouseMove, none, none),
        (qt.QEvent.MouseButtonPress, left, left),
        (qt.QEvent.MouseButtonRelease, left, none),
    ):
        app.settle(0.1)
        qt.QApplication.sendEvent(
            view.VTKWidget(), qt.QMouseEvent(kind, point, button, held, qt.Qt.NoModifier)
        )
    started = time.monotonic()
    while rows_of(table) == before:
        assert time.monotonic() - started < 60, "The table never changed."
        app.settle(0.01)
    return time.monotonic() - started


def load_from_dicom_module(app, scans):
    write_series(scans["t1ce"], app.folder / "dicom", 5, "T1 post", ContrastBolusAgent="Gd", **T1)
    write_series(scans["flair"], app.folder / "dicom", 6, "FLAIR", **FLAIR)
    DICOMUtils.openTemporaryDatabase(str(app.folder / "database"))
    DICOMUtils.importDicom(str(app.folder / "dicom"))
    DICOMUtils.loadPatientByUID(slicer.dicomDatabase.patients()[0])


def export(app, title):
    folder = app.folder / title
    folder.mkdir()
    app.select("formatBox", title)
    with choosing(app, folder):
        app.run("exportButton")
    return sorted(folder.iterdir())


def check_a_stroke_in_segment_editor_reaches_the_tables_the_report_and_each_export(app):
    load_from_dicom_module(app, synthetic_head()[0])
    app.open_tab("Segment")
    app.module.segment_panel._output_view._on_format("")  # the panel remembers an earlier check's choice
    app.run("segmentButton")
    result, table = app.module.segment_panel.result.get(), app["volumesTable"]
    before = oedema_ml(table)
    assert list(result.scans) == ["t1ce", "flair"] and not app.text("editedLabel")
    click_cell(app, table, 1)
    app.click("editButton")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    assert editor.sourceVolumeNode() is result.scans["flair"] and editor.currentSegmentID() == "ED"
    assert app.is_in_sight(table)
    stroke(app, "Paint")
    assert result.scan is result.scans["t1ce"]
    after = oedema_ml(table)
    pictured(app, "editing")
    assert app.window.width == WINDOW_SIZE[0] and app.window.height == WINDOW_SIZE[1]
    labels = {
        key: slicer.util.arrayFromSegmentBinaryLabelmap(result.node, key, result.scan) > 0
        for key in ("ED", "ET")
    }
    assert (
        after > before + 1
        and abs(after - labels["ED"].sum() * np.prod(result.scan.GetSpacing()) / 1000) < 0.01
    )
    assert float(figures.table_of(result.node).GetCellText(1, 1)) == after

    app.click(in_window(app, "backButton"))
    assert app.text("editedLabel") == "Edited" and app.is_in_sight("volumesTable")
    assert app["formatBox"].currentText == "DICOM SEG"
    for title in ("DICOM SEG", "RTSTRUCT", "NIfTI", ".seg.nrrd"):
        (file,) = export(app, title)
        provenance, oedema = provenance_and_oedema(file, synthetic_head()[1].grid)
        assert abs(oedema.voxels_zyx.sum() * oedema.grid.voxel_ml / after - 1) < 0.01, title
        assert provenance.state == "edited", title
    seg = pydicom.dcmread(next((app.folder / "DICOM SEG").iterdir()))
    assert {one.SegmentAlgorithmType for one in seg.SegmentSequence} == {"SEMIAUTOMATIC"}
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == "1.2.3.5"
    loaded = slicer.util.loadSegmentation(str(next((app.folder / ".seg.nrrd").iterdir())))
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(loaded, "ED", result.scan) > 0, labels["ED"]
    )
    reader, mass = vtkSTLReader(), vtkMassProperties()
    reader.SetFileName(str(next(file for file in export(app, "STL") if file.stem.endswith("ED"))))
    mass.SetInputConnection(reader.GetOutputPort())
    assert abs(mass.GetVolume() / 1000 / after - 1) < 0.03
    assert b"edited" in export(app, "GLB")[0].read_bytes().lower()
    for name, is_named in (("plain.html", False), ("named.html", True)):
        app["identifiersBox"].checked = is_named
        with choosing(app, app.folder / name):
            app.run("reportButton")
        page = (app.folder / name).read_text(encoding="utf-8")
        assert "Edited" in page and f"{after:.1f}" in page and ("Körper" in page) == is_named
    pictured(app, "exported")


def check_a_lesion_is_drawn_removed_and_restored_within_a_small_screen(app):
    app.open_tab("Segment")
    node = add_drawn_result(app.folder, two_tumours(), left_out=[doubtful_finding()])
    app.settle()
    app.module.segment_panel.result.choose(node)
    measured(app)
    click_cell(app, "lesionsTable", 0)
    for number, theme in enumerate(THEMES):
        app.set_theme(theme)
        pictured(app, f"lesion-{number}")
        assert app.dock.width <= DOCK_WIDTH + 4
        for name in (
            "folderButton",
            "editButton",
            "lesionsTable",
            "warningLabel",
            "exportButton",
            "researchLabel",
        ):
            assert app.is_in_sight(name), name
    assert np.sum(app.picture("warningLabel").min(axis=-1) > 180) > 50, "its text must be light"
    drawn = np.abs(slice_picture(app, "Red") - LINES).sum(axis=-1) < 90
    assert drawn.sum() > 100 and np.allclose(np.argwhere(drawn).mean(axis=0) / drawn.shape, 0.5, atol=0.05)
    app.click("removeButton")
    measured(app)
    assert oedema_ml(app["volumesTable"]) == 1 and not slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")

    assert slicer.util.saveScene(str(app.folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(app.folder / "scene.mrb"))
    for expected in (2, 29.97):
        measured(app)
        click_cell(app, "lesionsTable", app["lesionsTable"].rowCount - (2 if expected == 2 else 1))
        app.click("restoreButton")
        measured(app)
        assert oedema_ml(app["volumesTable"]) == expected
    assert not app.text("warningLabel") and app.text("editedLabel") == "Edited"


def check_a_sequence_that_lay_off_is_shown_under_its_labels(app):
    scans = synthetic_head()[0]
    matrix = scans["flair"].grid.zyx_to_lps.copy()
    matrix[1, 3] += 28
    off = Volume(scans["flair"].voxels_zyx, Grid(scans["flair"].grid.shape_zyx, matrix))
    write_series(scans["t1ce"], app.folder / "exam", 5, "T1 post", ContrastBolusAgent="Gd", **T1)
    write_series(off, app.folder / "exam", 6, "FLAIR", **FLAIR)
    app.open_tab("Segment")
    load_folder(app, app.folder / "exam")
    for _ in range(2):
        app.run("segmentButton")
        result = app.module.segment_panel.result.get()
        assert abs(geometry.local_to_world(result.scans["flair"])[1, 3] - 28) < 2
    assert "FLAIR 28 mm" in app.text("registeredLabel") and app.is_in_sight("registeredBox")
    click_cell(app, "volumesTable", 1)
    pictured(app, "registered")
    assert pydicom.dcmread(export(app, "DICOM SEG")[0]).SegmentSequence[0].SegmentAlgorithmType == "AUTOMATIC"
    app.click("registeredBox")
    assert result.scans["flair"].GetParentTransformNode() is None


def check_a_hearts_height_and_weight_come_from_dicom_and_can_be_typed(app):
    labels = Volume(two_tumours().voxels_zyx // 2, two_tumours().grid)
    write_series(labels, app.folder / "ct", 1, "heart", Modality="CT", PatientSize=1.8, PatientWeight=80)
    DICOMUtils.openTemporaryDatabase(str(app.folder / "database"))
    DICOMUtils.importDicom(str(app.folder / "ct"))
    scan = slicer.mrmlScene.GetNodeByID(DICOMUtils.loadPatientByUID(slicer.dicomDatabase.patients()[0])[0])
    app.open_tab("Segment")
    app.select("taskBox", "Whole heart")
    app.module.segment_panel.result.choose(
        add_drawn_result(app.folder, labels, builtin_task("heart"), {"ct": scan})
    )
    measured(app)
    assert rows_of(app["volumesTable"])[0]["ml/m²"] == "16.5"
    app.type("weightBox", "45")
    qt.QApplication.sendEvent(
        app["weightBox"], qt.QKeyEvent(qt.QEvent.KeyPress, qt.Qt.Key_Return, qt.Qt.NoModifier)
    )
    measured(app)
    pictured(app, "heart")
    assert rows_of(app["volumesTable"])[0]["ml/m²"] == "22.0"
    assert app.is_in_sight("exportButton") and app.dock.width <= DOCK_WIDTH + 4


def check_labels_without_a_scan_of_their_own_are_edited_on_the_volume_on_show(app):
    voxels = np.zeros((20, 30, 30), np.uint8)
    voxels[5:15, 8:22, 8:22] = 1
    scan = slicer.util.addVolumeFromArray(voxels * np.int16(100), name="unnamed")
    slicer.util.setSliceViewerLayers(background=scan)
    labels = slicer.util.addVolumeFromArray(voxels, name="drawn", nodeClassName="vtkMRMLLabelMapVolumeNode")
    app.open_tab("Segment")
    app["resultSelector"].nodeActivated(labels)
    assert app.module.segment_panel.result.get().scan is None
    app.click("editButton")
    assert slicer.util.getModuleWidget("SegmentEditor").editor.sourceVolumeNode() is scan
