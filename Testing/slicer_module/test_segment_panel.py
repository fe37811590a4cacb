"""Clicking Segment, with a real worker and the bundled model."""

import numpy as np
import pytest
import slicer
from drawn_results import add_drawn_result, two_tumours
from MultiModalSegUI.scene import geometry
from PyQt5 import QtCore, QtWidgets

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Input, Structure, Task
from MultiModalSegLib.messages import Note
from slicer_module.scenes import (
    add_exam,
    add_label_map,
    add_scan,
    add_segmentation,
    add_user_model,
    dice,
    labels_on,
    put_under,
    rigid,
    save_and_reopen,
    stored_voxels,
    warp,
)

BRAIN = builtin_tasks()["brain"]
KIDNEY = Task(
    "my kidney: v2",
    "Kidney",
    (Input("pet", "<b>PET</b>"), Input("late", "Late phase")),
    (Structure(7, "cyst", "Kyste r\u00e9nal", (255, 0, 0)),),
)


def centre_ras(mask, volume):
    world = [0.0] * 3
    index = np.argwhere(mask).mean(axis=0)[::-1]
    volume.TransformPointToWorld((geometry.ijk_to_local(volume) @ (*index, 1))[:3], world)
    return world


def test_the_result_is_named_coded_measured_and_shown(panel, head, session):
    assert list(head) == list(BRAIN.input_names)
    segmentation = panel.segment()
    labels = labels_on(segmentation, head["t1ce"], BRAIN)
    assert labels.any()
    voxel_ml = np.prod(head["t1ce"].GetSpacing()) / 1000
    for structure in BRAIN.structures:
        segment = segmentation.GetSegmentation().GetSegment(structure.name)
        assert segment.GetName() == structure.title
        assert np.multiply(segment.GetColor(), 255) == pytest.approx(structure.colour, abs=0.01)
        assert f"^{structure.term.type.value}^" in segment.GetTerminology()
        assert segment.HasTag("DICOM.SegmentAlgorithmType")
        assert panel.table()[structure.title] == pytest.approx(
            np.sum(labels == structure.value) * voxel_ml, abs=0.01
        )

    for row, structure in enumerate(BRAIN.structures):
        swatch = panel["volumesTable"].item(row, 0).icon().pixmap(12).toImage()
        assert swatch.pixelColor(6, 6).getRgb()[:3] == structure.colour
        assert panel["volumesTable"].item(row, 1).textAlignment() & QtCore.Qt.AlignRight

    assert segmentation.GetDisplayVisibility() and segmentation.GetModifiedSinceRead()
    for logic in map(session.core.application_logic.GetSliceLogicByLayoutName, ("Red", "Green", "Yellow")):
        assert logic.GetSliceCompositeNode().GetBackgroundVolumeID() == head["t1ce"].GetID()
        view_centre = slicer.util.arrayFromVTKMatrix(logic.GetSliceNode().GetSliceToRAS())[:, 3]
        i, j, k, _ = np.rint(np.linalg.inv(geometry.ijk_to_local(head["t1ce"])) @ view_centre).astype(int)
        assert labels[k, j, i], "the views must be centred on the tumour"
    assert list(session.temporary_folder.glob("MultiModalSeg-*")) == []

    assert not segmentation.GetSegmentation().ContainsRepresentation("Closed surface")
    panel.click("show3DButton")
    assert segmentation.GetClosedSurfaceInternalRepresentation("ED").GetNumberOfPoints() > 0
    panel.click("show3DButton")
    assert not segmentation.GetDisplayNode().GetVisibility3D()


def test_show_3d_frames_the_tumour_and_lets_its_core_be_seen(panel, head):
    camera = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode")
    segmentation = panel.segment()
    panel.click("show3DButton")
    voxels_ijk = np.argwhere(labels_on(segmentation, head["t1ce"], BRAIN))[:, ::-1]
    middle = geometry.ijk_to_local(head["t1ce"]) @ (*(voxels_ijk.min(0) + voxels_ijk.max(0)) / 2, 1)
    assert camera.GetFocalPoint() == pytest.approx(middle[:3], abs=1)
    opacity = segmentation.GetDisplayNode().GetSegmentOpacity3D
    assert opacity("ED") < 0.5 and opacity("ET") == opacity("NCR") == 1


def test_a_label_map_on_show_makes_way_for_the_result(panel, head):
    labels = add_label_map("p1_seg", head["t1"], (slicer.util.arrayFromVolume(head["t1"]) > 0).astype("u1"))
    view = slicer.util.getNode("vtkMRMLSliceCompositeNodeRed")
    view.SetLabelVolumeID(labels.GetID())
    loaded, drawn = (add_segmentation(name, head["t1"], {}) for name in ("p1_seg", "mine"))
    loaded.AddDefaultStorageNode("p1_seg.seg.nrrd")
    panel.pick("t2", None)
    panel.segment()
    assert view.GetLabelVolumeID() is None and slicer.mrmlScene.IsNodePresent(labels)
    assert drawn.GetDisplayVisibility() and not loaded.GetDisplayVisibility()
    assert "Segmented without T2." in panel.text("resultLabel")


def test_the_next_case_is_not_shown_with_the_last_ones_result(panel, head):
    segmentation = panel.segment()
    panel.click("sampleButton")
    assert not segmentation.GetDisplayVisibility() and not panel["resultArea"].isVisible()


def test_a_second_run_keeps_the_worker_and_the_users_edits(panel, head):
    first = panel.segment()
    worker = panel.worker_pid
    stored_voxels(first, "ED")[::2] = 0
    edited = labels_on(first, head["t1ce"], BRAIN)
    second = panel.segment()
    assert panel.worker_pid == worker
    assert np.array_equal(labels_on(first, head["t1ce"], BRAIN), edited)
    assert not np.array_equal(labels_on(second, head["t1ce"], BRAIN), edited)
    assert first.GetName() != second.GetName()
    assert second.GetDisplayVisibility() and not first.GetDisplayVisibility()
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSegmentationNode() is second and editor.GetSourceVolumeNode() is head["t1ce"]
    editor.SetActiveEffectName("Paint")
    panel.segment()
    assert editor.GetSegmentationNode() is second, "a brush in hand must not move to another segmentation"


def test_the_result_stays_on_its_scan_through_transforms(panel, head):
    scan = head["t1ce"]
    plain = labels_on(panel.segment(), scan, BRAIN)

    transform = put_under(rigid(8, (60, -40, 25)), *head.values())
    moved = panel.segment()
    assert np.array_equal(labels_on(moved, scan, BRAIN), plain)
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(rigid(40, (0, 90, 0))))
    assert np.array_equal(labels_on(moved, scan, BRAIN), plain)

    put_under(warp((40, -30, 0), 5), *head.values())
    warped = panel.segment()
    assert "resampled" in panel.text("resultLabel")
    expected_centre = centre_ras(plain, scan)
    in_world = add_scan("world", np.zeros((200, 200, 200), np.uint8))
    in_world.SetOrigin(np.subtract(expected_centre, 100))
    assert centre_ras(labels_on(warped, in_world, BRAIN), in_world) == pytest.approx(expected_centre, abs=4)


def test_a_scan_stored_in_mirrored_order_gets_its_result_on_the_same_side(panel, head):
    plain = labels_on(panel.segment(), head["t1ce"], BRAIN)
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = plain.shape[2] - 1
    mirrored = {
        name: add_scan(
            f"m_{name}", slicer.util.arrayFromVolume(v)[..., ::-1], geometry.ijk_to_local(v) @ flip
        )
        for name, v in head.items()
    }
    panel.pick("t1ce", mirrored["t1ce"])
    assert panel.inputs() == mirrored
    assert np.array_equal(labels_on(panel.segment(), mirrored["t1ce"], BRAIN), plain[..., ::-1])


def test_hardening_a_transform_during_the_run_does_not_misplace_the_result(panel, head):
    plain = labels_on(panel.segment(), head["t1ce"], BRAIN)
    put_under(rigid(8, (60, -40, 25)), *head.values())
    panel.click("segmentButton")
    head["t1ce"].HardenTransform()
    head["t1ce"].SetOrigin(500, 0, 0)
    panel.wait()
    newest = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[-1]
    assert "_1" in newest.GetName()
    assert dice(labels_on(newest, head["t1ce"], BRAIN), plain) == 1


def test_scans_changed_or_deleted_during_the_run_are_handled(panel, head):
    panel.click("segmentButton")
    slicer.util.arrayFromVolumeModified(head["t2"])
    slicer.mrmlScene.RemoveNode(head["t1ce"])
    panel.wait()
    assert panel.text("resultLabel").count("changed during the run") == 1
    assert panel.table()["Whole tumour"] > 0


def test_the_result_is_filed_under_the_scans_study(panel, head):
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = tree.CreateStudyItem(tree.GetSceneItemID(), "study")
    for volume in head.values():
        tree.CreateItem(study, volume)
    assert tree.GetItemParent(tree.GetItemByDataNode(panel.segment())) == study


def test_without_contrast_the_tumour_is_one_segment_on_the_next_scan(panel, head):
    panel.pick("t1ce", None)
    segmentation = panel.segment()
    assert list(segmentation.GetSegmentation().GetSegmentIDs()) == [BRAIN.undivided.structure.name]
    assert segmentation.GetNodeReference(segmentation.GetReferenceImageGeometryReferenceRole()) is head["t1"]


def test_a_refusal_names_the_volume_and_leaves_the_panel_usable(panel, head, session):
    panel.pick("t2", add_scan("<i>blank</i> \u00e9", np.zeros((9, 9, 9), np.int16)))
    panel.click("segmentButton")
    panel.wait()
    message = panel.text("errorLabel")
    assert "'<i>blank</i> \u00e9'" in message and ".nrrd" not in message
    assert panel["segmentButton"].isEnabled()
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == []
    assert list(session.temporary_folder.glob("MultiModalSeg-*")) == []


def test_a_users_own_task_runs_as_an_ensemble_and_survives_reopening(open_panel, tmp_path):
    for name in ("first model", "second", "third"):
        add_user_model(name, KIDNEY, summary=f"Made by {name}.", not_validated_on="Cats.")
    exam = add_exam("p1", "pet late")
    panel = open_panel()
    panel.select("taskBox", "Kidney")
    assert panel.inputs() == exam
    panel.tick("third")
    panel.select("deviceBox", "CPU")
    panel.pick("late", add_scan("p1 delayed"))
    assert "Made by third." in panel.text("cardLabel") and "Not validated on: Cats." in panel.text(
        "cardLabel"
    )
    segmentation = panel.segment()
    assert segmentation.GetSegmentation().GetSegment("cyst").GetName() == "Kyste r\u00e9nal"
    assert "Model: first model + third; device: cpu" in panel.text("resultLabel")
    shown = panel.text("resultLabel"), panel.table()

    save_and_reopen(tmp_path)
    for reopened in (panel, open_panel()):
        assert reopened["taskBox"].currentText() == "Kidney"
        assert [volume.GetName() for volume in reopened.inputs().values()] == ["p1_pet", "p1 delayed"]
        assert reopened.ticked() == ["first model", "third"]
        assert reopened["deviceBox"].currentText() == "CPU"
        assert (reopened.text("resultLabel"), reopened.table()) == shown


def test_the_chosen_type_of_scan_reaches_the_worker(open_panel, monkeypatch, shared_logic):
    add_user_model("mine", builtin_tasks()["heart"])
    add_scan("scan")
    jobs, submit = [], shared_logic.worker.submit
    monkeypatch.setattr(shared_logic.worker, "submit", lambda job: (jobs.append(job), submit(job)))
    panel = open_panel()
    panel.select("taskBox", "Whole heart")
    assert "CT or MR" in panel.text("hintLabel")
    panel.select_kind("MR")
    panel.click("segmentButton")
    panel.wait()
    assert list(jobs[0].request.inputs) == ["mr"]


def test_a_model_that_is_gone_is_not_replaced_unasked(open_panel):
    folder = add_user_model("mine", BRAIN)
    add_exam("p1")
    panel = open_panel()
    assert panel.ticked() == ["brain"]
    panel.tick("mine")
    panel.tick("brain", False)
    (folder / "model.json").unlink()
    panel.module_widget.enter()
    assert not panel["segmentButton"].isEnabled()
    assert "is gone" in panel.text("hintLabel")


def test_no_label_renders_users_text_as_markup(open_panel):
    add_user_model("mine", KIDNEY, summary="<b>bold</b>")
    panel = open_panel()
    panel.select("taskBox", "Kidney")
    labels = [label for label in panel.window.findChildren(QtWidgets.QLabel) if "<b>" in label.text()]
    assert len(labels) == 2
    labels += [panel[name] for name in ("errorLabel", "statusLabel", "resultLabel", "hintLabel")]
    assert {label.textFormat() for label in labels} == {QtCore.Qt.PlainText}
    assert "research use" in panel.text("researchLabel")


def test_slicer_knows_every_term(session):
    session.application.startupCompleted.emit()
    logic = slicer.modules.terminologies.logic()
    for task in builtin_tasks().values():
        for structure in task.written_structures:
            codes = [f"{c.scheme}^{c.value}^?" for c in (structure.term.category, structure.term.type)]
            entry = slicer.vtkSlicerTerminologyEntry()
            logic.DeserializeTerminologyEntry(
                "~".join(["MultiModalSeg", *codes, "^^", "", "^^", "^^"]), entry
            )
            assert logic.UpdateEntryFromLoadedTerminologies(entry, [], [])
            assert entry.GetTypeObject().GetCodeMeaning() == structure.term.type.meaning


def test_the_self_test_passes_and_leaves_the_users_nodes():
    import MultiModalSeg

    scan = add_scan("mine")
    MultiModalSeg.MultiModalSegTest().runTest()
    assert slicer.mrmlScene.IsNodePresent(scan)


def test_a_warning_stands_beside_its_figure_and_the_inputs_are_named(panel, tmp_path):
    notes = (
        Note("The scan cuts it off.", code="cut-off", subject="ED", level="warning"),
        Note("A finding was left out.", place_lps_mm=(12.0, -30.0, 41.0), level="warning"),
    )
    result = add_drawn_result(tmp_path, two_tumours(), notes=notes, cut_off=["ED"])
    view = panel.module_widget.segment_panel
    view.scans.choices.set_reference("Result", to=result)
    view.refresh()
    table = panel["volumesTable"]
    assert [table.item(row, 1).text() for row in range(2)] == ["0.00", "(!) at least 28.97"]
    assert "cuts it off" in table.item(1, 1).toolTip()
    assert panel.text("warningLabel").splitlines() == [
        "Warning: The scan cuts it off.",
        "Warning: A finding was left out. Place: L 12, A 30, S 41 mm.",
    ]
    assert "Used 'post' as T1 with contrast." in panel.text("resultLabel")

    result.SetAttribute("MultiModalSeg.Summary", '["p (model: m; device: cpu)", "As 0.3.0 stored it."]')
    view.refresh()
    assert panel.text("resultLabel") == "As 0.3.0 stored it. Model: m; device: cpu."
