"""Which volumes the panel fills in, and that it never mixes exams."""

import slicer

from slicer_module.scenes import add_dicom_study, add_exam, add_scan, save_and_reopen


def names(inputs):
    return {slot: volume.GetName() for slot, volume in inputs.items()}


def test_an_empty_scene_asks_for_scans(panel):
    assert not panel["segmentButton"].isEnabled()
    assert "Load the scans" in panel.text("hintLabel")


def test_scans_are_filled_in_as_they_load_and_labels_are_not(panel):
    exam = add_exam("p1")
    add_scan("p1_t1_seg")
    assert panel.inputs() == exam
    assert panel.text("hintLabel") == ""


def test_a_renamed_scan_is_recognised(panel):
    scan = add_scan("series 5")
    assert panel.inputs() == {}
    scan.SetName("flair")
    assert panel.inputs() == {"flair": scan}


def test_a_missing_sequence_is_not_borrowed_from_another_case(panel):
    first = add_exam("p1", "t1 t2")
    assert panel.inputs() == first
    add_exam("p2")
    assert panel.inputs() == first
    assert "not subdivided" in panel.text("hintLabel")


def test_picking_one_scan_brings_its_whole_exam(panel):
    first, second = add_exam("p1", "t1 t2"), add_exam("p2")
    assert panel.inputs() == second
    panel.pick("t2", first["t2"])
    assert panel.inputs() == first


def test_files_named_alike_are_told_apart_by_folder_even_after_saving(panel, tmp_path):
    first = {name: add_scan(name, folder="/first") for name in ("t1", "t2")}
    assert panel.inputs() == first
    second = {name: add_scan(name, folder="/second") for name in ("t1", "flair")}
    assert panel.inputs() == first
    panel.pick("t1", second["t1"])
    assert panel.inputs() == second
    panel.pick("t1", first["t1"])
    expected = names(first)
    save_and_reopen(tmp_path)
    assert names(panel.inputs()) == expected


def test_dicom_series_are_grouped_by_study_and_an_ambiguous_one_is_left_empty(panel):
    add_dicom_study("Patient A", ["3: Ax T1", "9: Ax T1 post"])
    _, _, t2, flair = add_dicom_study("Patient A", ["2: Sag T1", "4: Ax T1", "5: Ax T2", "6: Cor FLAIR"])
    assert panel.inputs() == {"t2": t2, "flair": flair}


def test_scans_of_two_patients_are_refused(panel):
    (t1,), (t2,) = add_dicom_study("Patient A", ["T1"]), add_dicom_study("Patient B", ["T2"])
    panel.pick("t1", t1)
    panel.pick("t2", t2)
    assert "one exam" in panel.text("hintLabel")
    panel.click("segmentButton")
    assert "different patients" in panel.text("errorLabel")


def test_a_sequence_left_out_stays_out_for_that_exam_only(panel):
    first = add_exam("p1")
    panel.pick("t2", None)
    second = add_exam("p2")
    assert panel.inputs() == {slot: scan for slot, scan in first.items() if slot != "t2"}
    panel.pick("t1", second["t1"])
    assert panel.inputs() == second


def test_a_scan_moved_to_another_input_is_not_used_twice(panel):
    exam = add_exam("p1", "t1 t2")
    panel.pick("t1ce", exam["t1"])
    assert panel.inputs() == {"t1ce": exam["t1"], "t2": exam["t2"]}


def test_an_unrecognised_scan_keeps_the_others_only_if_it_is_named_for_their_case(panel):
    exam = add_exam("p1", "t1 t2")
    ours, theirs = add_scan("p1_enhanced"), add_scan("p12_enhanced")
    assert panel.inputs() == exam
    panel.pick("t1ce", ours)
    assert panel.inputs() == {"t1ce": ours, **exam}
    panel.pick("t1ce", theirs)
    assert panel.inputs() == {"t1ce": theirs}


def test_deleting_a_scan_does_not_select_its_neighbour(panel):
    exam = add_exam("p1")
    panel.pick("t1", exam["t1"])
    slicer.mrmlScene.RemoveNode(exam.pop("t1"))
    assert panel.inputs() == exam


def test_the_heart_scan_type_comes_from_dicom_rather_than_the_name(panel):
    (scan,) = add_dicom_study("Patient A", ["4: heart, MR follow-up"], "CT")
    panel.select("taskBox", "Whole heart")
    assert panel.inputs() == {"scan": scan}
    assert panel.kind_box.currentText() == "CT"
    panel.pick("scan", *add_dicom_study("Patient B", ["2: whole heart"], "MR"))
    assert panel.kind_box.currentText() == "MR"


def test_an_unknown_scan_type_is_asked_for_with_each_scan(panel):
    first, second = add_scan("one"), add_scan("two")
    panel.select("taskBox", "Whole heart")
    assert panel.inputs() == {}
    panel.pick("scan", first)
    assert panel.kind_box.currentIndex() == -1
    assert not panel["segmentButton"].isEnabled()
    panel.select_kind("MR")
    assert panel.kind_box.currentText() == "MR"
    panel.pick("scan", second)
    assert panel.kind_box.currentIndex() == -1
