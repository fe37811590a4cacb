"""A cine from the DICOM browser to a segmentation that plays, its curves and its report."""

import os
from pathlib import Path

import cine_series
import numpy as np
import slicer
from dicom_samples import save, slices_of
from DICOMLib import DICOMUtils
from drawn_cine import beating_labels, cine_of
from MultiModalSegUI.measurer import shared_measurer
from MultiModalSegUI.scene import figures, segment_voxels, sequences, studies

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.io.results import write_labels
from slicer_app.application import DOCK_WIDTH
from slicer_app.looking import PICTURES, coloured_share, grey_share, pictured, rows_of
from slicer_app.steps import choosing

HEART = builtin_task("heart")


def drawn_series(folder, series_for_each_slice=False):
    for phase, labels in enumerate(beating_labels()):
        images = slices_of(cine_of(labels), 5, "cine", TriggerTime=90 * phase)
        for index, image in enumerate(images):
            image.InstanceNumber = 1 + 10 * index + phase
            if series_for_each_slice:
                image.SeriesNumber, image.SeriesInstanceUID = 5 + index, f"1.2.3.{5 + index}"
        save(images, folder)
    return folder


def load_from_the_browser(app, folder):
    """Imports the folder, selects its study in the DICOM browser, and clicks Load."""
    slicer.util.selectModule("DICOM")
    DICOMUtils.openTemporaryDatabase(str(app.folder / "database"))
    DICOMUtils.importDicom(str(folder))
    browser = slicer.util.getModuleWidget("DICOM").browserWidget
    app.settle()
    tables = browser.dicomBrowser.dicomTableManager()
    for table in (tables.patientsTable(), tables.studiesTable()):
        table.selectFirst()
        app.settle()
    tables.seriesTable().selectAll()
    app.click(browser.loadButton)
    app.wait_until(lambda: slicer.util.getNodesByClass("vtkMRMLVolumeNode"), 60)


def segment(app):
    app.open_tab("Segment")
    app.run("segmentButton")
    return app.module.segment_panel.result.get(), app.module.segment_panel.function_view


def ejection_fraction(app, view):
    app.wait_until(lambda: not shared_measurer().busy)
    return float(rows_of(view.table)[0][next(key for key in rows_of(view.table)[0] if key.startswith("LV"))])


def check_a_cine_goes_from_the_dicom_browser_to_a_playing_result_a_curve_and_a_report(app):
    """On the real series if the test scans are there, and else on a drawn one."""
    if data := os.environ.get("MULTIMODALSEG_TEST_DATA"):
        folder = cine_series.unpack(Path(data), app.folder)
        edv_ml, esv_ml = cine_series.expert_volumes_ml(folder)
        phases, expected = 20, 100 * (1 - esv_ml / edv_ml)
    else:
        folder, phases, expected = drawn_series(app.folder / "cine"), 10, 55
    load_from_the_browser(app, folder)
    result, view = segment(app)
    assert len(sequences.items(result.node)) == len(sequences.items(result.scan)) == phases
    seen = set()
    app.wait_until(lambda: seen.add(sequences.phase_on_show(result.node)) or len(seen) > 2, 60)
    assert sequences.is_playing(result.node) and not shared_measurer().busy

    app.click(view.diastole)
    before = ejection_fraction(app, view)
    assert abs(before - expected) < 5
    pictured(app, "cine-diastole")
    assert app.is_in_sight(view.table) and app.is_in_sight(view.plot) and app.dock.width <= DOCK_WIDTH + 4
    assert coloured_share(app.picture(view.plot)) > 0.01
    ventricle = figures.stored(result.node).function.ventricles[0]
    assert abs(ml_on_show(result, "LV") - ventricle.edv_ml) < 0.1
    app.click(view.systole)
    assert abs(ml_on_show(result, "LV") - ventricle.esv_ml) < 0.1
    assert sequences.phase_on_show(result.scan) == ventricle.es_phase
    for name in ("Red", "Green", "Yellow"):
        picture = app.picture(slicer.app.layoutManager().sliceWidget(name).sliceView())
        assert grey_share(picture) > 0.02 and coloured_share(picture) > 0.005, name
    app.click("show3DButton")
    pictured(app, "cine-systole")

    cavity = segment_voxels.masks_of(result.node)["LV"]
    cavity.voxels_zyx[len(cavity.voxels_zyx) // 2] = False
    segment_voxels.replace_masks(result.node, {"LV": cavity})
    edited = 100 * (1 - ml_on_show(result, "LV") / ventricle.edv_ml)
    assert edited > before + 2 and abs(ejection_fraction(app, view) - edited) < 0.1

    report = Path(os.environ.get(PICTURES) or app.folder, "cine.html")
    report.unlink(missing_ok=True)
    with choosing(app, report):
        app.run("reportButton")
    page = report.read_text(encoding="utf-8")
    assert f">{ejection_fraction(app, view):.1f}<" in page and "Volume curves" in page and ">Edited<" in page

    assert slicer.util.saveScene(str(app.folder / "cine.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(app.folder / "cine.mrb"))
    app.open_tab("Segment")
    assert abs(ejection_fraction(app, view) - edited) < 0.1
    app.click(view.diastole)
    assert abs(ml_on_show(app.module.segment_panel.result.get(), "LV") - ventricle.edv_ml) < 0.1


def ml_on_show(result, structure):
    mask = segment_voxels.masks_of(result.node)[structure]
    return np.count_nonzero(mask.voxels_zyx) * mask.grid.voxel_ml


def check_one_series_of_a_slice_brings_the_others(app):
    load_from_the_browser(app, drawn_series(app.folder / "cine", series_for_each_slice=True))
    app.open_tab("Segment")
    app.module.segment_panel.scans.chosen.pick("scan", (studies.multivolumes() or studies.scans())[3])
    app.module.segment_panel.refresh()
    result, view = segment(app)
    app.wait_until(lambda: app.is_in_sight(view.play), 30)
    assert sequences.is_playing(result.node) and view.play.checked
    app.click(view.play)
    assert not sequences.is_playing(result.node)
    assert result.scan.GetImageData().GetDimensions()[2] == 14 and len(sequences.items(result.node)) == 10


def check_slicer_opens_a_4d_result_as_a_sequence_of_label_maps(app):
    beat = beating_labels(4)
    for name in ("a.seq.nrrd", "b.nrrd"):
        labels = LabelPhases(beat[0].grid, (one.voxels_zyx for one in beat))
        write_labels(labels, app.folder / name, HEART, HEART.structures, "drawn")
        assert slicer.app.coreIOManager().fileType(str(app.folder / name)) == "SequenceFile"
        sequence = slicer.util.loadSequence(str(app.folder / name))
        for index, expected in enumerate(beat):
            item = sequence.GetNthDataNode(index)
            assert item.IsA("vtkMRMLLabelMapVolumeNode")
            assert np.array_equal(slicer.util.arrayFromVolume(item), expected.voxels_zyx)
        assert np.allclose(item.GetSpacing(), (2, 2, 8))
