"""A SEG, an RTSTRUCT and a folder of masks from other programs, wherever labels are read."""

import highdicom
import numpy as np
import pydicom
import pytest
from dicom_samples import noise, slices_of, write_series
from pydicom.sr.coding import Code

from MultiModalSegLib import InputError, compare, evaluate, export, measure
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.label_folders import find_label_files, is_cohort
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.training.data.cases import DatasetOptions, labelled_cases
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.data.reading import read_labelled_exam

HEART, SCAN = builtin_task("heart"), noise(shape_zyx=(9, 21, 23))
NAMES = {1: "heart_myocardium", 3: "heart_ventricle_left"}
LABELS = np.zeros(SCAN.grid.shape_zyx, np.uint8)
LABELS[2:6, 3:16, 4:19], LABELS[3:5, 6:13, 8:15], LABELS[7, 17:20, 1:4] = 1, 3, 1
MEANING = {"convention": "heart"}


def their_seg(path, kind="BINARY"):
    sources, tissue = slices_of(SCAN, Modality="CT"), Code("85756007", "SCT", "Tissue")
    for one in sources:
        one.update(
            dict.fromkeys(
                ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")
            )
        )
    masks = np.stack([value == LABELS for value in NAMES], axis=-1)
    highdicom.seg.Segmentation(
        sources,
        0.2 + 0.7 * masks if kind == "FRACTIONAL" else masks,
        kind,
        [
            highdicom.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL")
            for n, name in enumerate(NAMES.values(), 1)
        ],
        *(highdicom.UID(), 2, highdicom.UID(), 1, "Others", "Their program", "1", "1"),
    ).save_as(path)
    return path


def their_rtstruct(path):
    """Corners in mm, a hole as a contour of its own, and a point among the structures."""

    def item(**values):
        dataset = pydicom.Dataset()
        dataset.update(values)
        return dataset

    def rectangle(plane, top, bottom, left, right, kind="CLOSED_PLANAR"):
        corners = np.array([(0, top, left), (0, top, right), (0, bottom, right), (0, bottom, left)]) - (
            -plane,
            0.5,
            0.5,
        )
        return item(
            ContourGeometricType=kind, ContourData=SCAN.grid.to_lps_mm(corners).round(2).ravel().tolist()
        )

    cavity = [rectangle(plane, 6, 13, 8, 15) for plane in (3, 4)]
    wall = [*(rectangle(plane, 3, 16, 4, 19) for plane in range(2, 6)), *cavity, rectangle(7, 17, 20, 1, 4)]
    drawn = {"Myocardium": wall, "Isocentre": [rectangle(1, 1, 1, 1, 1, "POINT")], "Left ventricle": cavity}
    dataset = item(SOPClassUID=pydicom.uid.RTStructureSetStorage, SOPInstanceUID="1.2.9", Modality="RTSTRUCT")
    dataset.StructureSetROISequence = [
        item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID="1.2.3.999")
        for n, name in enumerate(drawn, 7)
    ]
    dataset.ROIContourSequence = [
        item(ReferencedROINumber=n, ContourSequence=own) for n, own in enumerate(drawn.values(), 7)
    ]
    dataset.RTROIObservationsSequence = [item(ReferencedROINumber=n) for n in (7, 8, 9)]
    dataset.save_as(path, implicit_vr=True)  # without a preamble, as planning systems write
    return path


def their_masks(folder, names=NAMES):
    for value, name in names.items():
        write_volume(Volume(np.uint8(255) * (value == LABELS), SCAN.grid), folder / f"{name}.nii.gz")
    return folder


SOURCES = {"seg.dcm": their_seg, "RS.1.2.9.dcm": their_rtstruct, "segmentations": their_masks}


@pytest.mark.parametrize("name", SOURCES)
def test_each_source_serves_evaluate_compare_measure_and_training(tmp_path, name):
    (home := tmp_path / "data" / "p1").mkdir(parents=True)
    source = SOURCES[name](home / name)
    write_volume(SCAN, home / "ct.nii.gz")
    write_volume(Volume(LABELS, SCAN.grid), result := tmp_path / "results" / "p1.nii.gz")
    for rows in (
        evaluate(result, source, convention="prediction:heart").rows,
        evaluate(result.parent, home.parent, convention="prediction:heart").rows,
        compare(
            None, tmp_path / "out", segmentations={"a": source}, reference=result, report=False, **MEANING
        ).rows,
    ):
        assert {(row["case"], row["dice"]) for row in rows if row["structure"] in ("MYO", "LV")} == {
            ("p1", 1)
        }
    volumes = {row["structure"]: row["volume_ml"] for row in measure(source).rows}
    assert volumes["LV"] == pytest.approx((LABELS == 3).sum() * SCAN.grid.voxel_ml, rel=0.04)
    volumes = {row["structure"]: row["volume_ml"] for row in measure(source, scan=home / "ct.nii.gz").rows}
    assert volumes["LV"] == pytest.approx((LABELS == 3).sum() * SCAN.grid.voxel_ml, rel=0.002)
    (item,) = labelled_cases(home.parent, HEART, DatasetOptions(), problems := Problems(), SILENT)
    assert not problems
    assert np.array_equal(labels_on(read_labelled_exam(item, HEART)[1], SCAN.grid), LABELS)


@pytest.mark.parametrize("kind", ["LABELMAP", "FRACTIONAL"])
def test_other_kinds_of_seg_and_their_maker(tmp_path, kind):
    found = read_label_map(their_seg(tmp_path / "a.dcm", kind))
    assert np.array_equal(labels_on(found.volume, SCAN.grid), LABELS) and found.provenance == Provenance(
        "", "manual"
    )


def test_contours_are_filled_on_their_series_and_find_it_among_the_scans(tmp_path):
    write_series(SCAN, exam := tmp_path / "data" / "p1", Modality="CT")
    their_rtstruct(exam / "RS.1.2.9.dcm")
    (file,) = export(exam / "RS.1.2.9.dcm", tmp_path / "out", format="nii.gz", scan=exam).files
    assert file.name == "p1.nii.gz" and np.array_equal(read_label_map(file).volume.voxels_zyx, LABELS)
    assert {row["dice"] for row in evaluate(their_seg(tmp_path / "a.dcm"), exam / "RS.1.2.9.dcm").rows} == {1}
    (item,) = labelled_cases(exam.parent, HEART, DatasetOptions(), Problems(), SILENT)
    assert item.case.labels == exam / "RS.1.2.9.dcm"


@pytest.mark.parametrize("write", [their_seg, their_rtstruct])
def test_a_file_that_is_cut_short_is_refused(tmp_path, write):
    path = write(tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        read_label_map(path)


@pytest.mark.parametrize(
    ("names", "structures"),
    [
        (("kidney_left", "kidney_right"), ("kidney_left", "kidney_right")),
        (("vertebrae_L1", "liver"), ("liver", "vertebrae_L1")),
        (("p01_Myocardium_mask", "p01_LV_mask"), ("MYO", "LV")),
        (("liver_0", "liver_1"), None),
        (("p1_LV", "p2_LV"), None),
        (("alice", "bob"), None),
    ],
)
def test_masks_of_structures_are_told_from_the_masks_of_a_cohort(tmp_path, names, structures):
    their_masks(tmp_path, dict(zip((1, 3), names, strict=True)))
    assert is_cohort(tmp_path) == (structures is None)
    if structures:
        assert read_label_map(tmp_path).names == structures
    else:
        assert len(find_label_files(tmp_path)) == 2


def test_a_scan_among_masks_is_named_and_a_mask_on_another_grid_is_refused(tmp_path):
    write_volume(SCAN, their_masks(tmp_path) / "ct.nii.gz")
    assert "ct.nii.gz" in str(read_label_map(tmp_path).notes[0])
    write_volume(
        Volume(LABELS[1:].clip(0, 1), SCAN.grid.cropped((slice(1, 9), slice(0, 21), slice(0, 23)))),
        tmp_path / "x.nii",
    )
    with pytest.raises(InputError, match="different grids"):
        read_label_map(tmp_path)


def test_masks_beside_a_cases_scans_hide_none_of_them(tmp_path):
    write_volume(SCAN, their_masks(tmp_path / "a") / "chest.nii.gz")
    (case,) = find_cases(tmp_path / "a", HEART, "ct")
    assert (case.scans["ct"].name, case.labels) == ("chest.nii.gz", tmp_path / "a")
    home = their_masks(tmp_path / "b", {1: "brain_mask", 3: "tumor_mask"})
    for name in ("t1c", "flair", "seg"):
        write_volume(Volume(LABELS, SCAN.grid), home / f"{name}.nii.gz")
    (case,) = find_cases(home, builtin_task("brain"), settle=False)
    assert set(case.scans) == {"t1ce", "flair"} and case.labels.name == "seg.nii.gz"
