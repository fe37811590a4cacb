"""A scan with phases in the Segment tab."""

import sys

import nibabel
import numpy as np
import pytest
import slicer
from dicom_samples import write_series
from drawn_cine import beating_labels, cine_of
from MultiModalSegUI.measurer import shared_measurer
from MultiModalSegUI.scene import figures, segment_voxels, sequences
from slicer_standin.pythonqt import unwrap
from slicer_standin.qt_module import QFileDialog

from MultiModalSegLib import measure
from slicer_module.scenes import put_under, rigid, save_and_reopen

BEAT = beating_labels(4)


def ml_of(node, structure="LV"):
    mask = segment_voxels.masks_of(node)[structure]
    return np.count_nonzero(mask.voxels_zyx) * mask.grid.voxel_ml


def shown_ef(panel):
    panel.wait()
    return float(unwrap(panel.shown.function_view.table).item(0, 1).text())


def export_as(panel, title, folder):
    panel.select("formatBox", title)
    QFileDialog.names.append(str(folder))
    panel.click("exportButton")
    panel.wait()
    assert not panel.text("errorLabel"), panel.text("errorLabel")
    (file,) = (path for path in folder.iterdir() if not path.name.startswith("."))
    return file


def test_a_cine_gives_a_sequence_whose_function_and_outputs_follow_an_edit(panel, tmp_path, monkeypatch):
    for phase, labels in enumerate(BEAT):
        write_series(cine_of(labels), tmp_path / "cine", 5, TriggerTime=200 * phase)
    for package in ("nrrd", "slicerio", "slicerio.segmentation"):  # Slicer has none with an Other Python
        monkeypatch.setitem(sys.modules, package, None)
    panel.load(tmp_path / "cine")
    scan = panel.inputs()["scan"]
    put_under(rigid(20, (5, -9, 3)), scan)
    node = panel.segment()
    assert sequences.is_playing(node) and sequences.browser_of(node) is sequences.browser_of(scan)
    curve = figures.stored(node).function.curves_ml["LV"]
    for phase in (3, 1, 2, 4, 3):
        sequences.show_phase(node, phase)
        assert ml_of(node) == pytest.approx(curve[phase - 1])
        assert shared_measurer().status(panel.shown.result.get()).is_current
        assert np.array_equal(slicer.util.arrayFromVolume(scan), cine_of(BEAT[phase - 1]).voxels_zyx)
    assert shown_ef(panel) == pytest.approx(55, abs=6) and not panel.text("editedLabel")

    cavity = segment_voxels.masks_of(node)["LV"]
    cavity.voxels_zyx[2] = False
    segment_voxels.replace_masks(node, {"LV": cavity})
    edited = 100 * (1 - ml_of(node) / curve[0])
    sequences.show_phase(node, 2)
    assert edited > 100 * (1 - curve[2] / curve[0]) + 2
    assert shown_ef(panel) == pytest.approx(edited, abs=0.06) and panel.text("editedLabel") == "Edited"

    nifti = export_as(panel, "NIfTI", tmp_path / "all")
    (case,) = measure(nifti, scan=tmp_path / "cine").cases
    assert nibabel.load(nifti).shape == (*BEAT[0].grid.shape_zyx[::-1], 4)
    assert (case.function.ventricles[0].ef_percent, case.provenance.state) == (
        pytest.approx(edited),
        "edited",
    )
    (one,) = measure(export_as(panel, "DICOM SEG", tmp_path / "one")).cases
    assert {row.structure: row.volume_ml for row in one.measures}["LV"] == pytest.approx(curve[1], rel=1e-3)
    QFileDialog.names.append(str(tmp_path / "a.html"))
    panel.click("reportButton")
    panel.wait()
    assert f">{edited:.1f}<" in (tmp_path / "a.html").read_text(encoding="utf-8")

    save_and_reopen(tmp_path)
    assert shown_ef(panel) == pytest.approx(edited, abs=0.06)
    sequences.show_phase(node := panel.shown.result.get().node, 1)
    assert ml_of(node) == pytest.approx(curve[0]) and shown_ef(panel) == pytest.approx(edited, abs=0.06)
