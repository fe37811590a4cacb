import numpy as np
import pydicom
import pytest
from dicom_samples import noise, write_series
from seg_checks import assert_dcmqi_reads

from MultiModalSegLib import InputError, compare, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from MultiModalSegLib.workflows.inputs import task_and_cases

pytestmark = pytest.mark.platform


def written(source, path, empty=False):
    """Scattered labels on the grid of `source`, with an empty plane among them."""
    task, (case,) = task_and_cases(source, None, None)
    grid = read_exam(case, task).grid
    voxels = np.zeros(grid.shape_zyx, np.uint8)
    if not empty:
        voxels[:, 2:9, 1:6] = np.random.default_rng(0).integers(0, 4, (len(voxels), 7, 5))
        voxels[1] = 0
    write_labels(Volume(voxels, grid), path, task, task.structures, "test", case.grid_source(task))
    return Volume(voxels, grid), task.structures


@pytest.mark.parametrize("name", ["abdomen_ct", "siemens_mr", "philips_enhanced_mr"])
def test_dcmqi_reads_a_seg_of_a_real_series(shared_data, tmp_path, name):
    path = tmp_path / "a.dcm"
    assert_dcmqi_reads(path, *written(shared_data / "originals" / "dicom" / name, path))
    if name == "philips_enhanced_mr":
        frames = pydicom.dcmread(path).PerFrameFunctionalGroupsSequence
        sources = [frame.DerivationImageSequence[0].SourceImageSequence[0] for frame in frames]
        assert {source.ReferencedFrameNumber for source in sources} == {1, 3, 4, 5, 6, 7, 8}


def test_a_seg_names_its_patient_slices_and_segments(tmp_path):
    slices = [pydicom.dcmread(path) for path in write_series(noise(), tmp_path / "in", 4, "FLAIR")]
    labels, structures = written(tmp_path / "in", tmp_path / "a.dcm")
    for theirs, ours in zip(
        assert_dcmqi_reads(tmp_path / "a.dcm", labels, structures), structures, strict=True
    ):
        assert (theirs["SegmentLabel"], theirs["SegmentAlgorithmType"]) == (ours.title, "AUTOMATIC")
        assert theirs["SegmentedPropertyTypeCodeSequence"]["CodeValue"] == ours.term.type.value
        assert np.allclose(theirs["recommendedDisplayRGBValue"], ours.colour, atol=2)
    seg = pydicom.dcmread(tmp_path / "a.dcm")
    for name in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert seg[name].value == slices[0][name].value
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == slices[0].SeriesInstanceUID
    places = {one.SOPInstanceUID: one.ImagePositionPatient for one in slices}
    for frame in seg.PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert np.allclose(frame.PlanePositionSequence[0].ImagePositionPatient, places[source], atol=1e-3)


def test_a_tilted_series_with_a_missing_slice(tmp_path):
    matrix = noise().grid.zyx_to_lps.copy()
    matrix[:, 0] += 0.6 * matrix[:, 1]
    write_series(Volume(noise().voxels_zyx, Grid((8, 10, 12), matrix)), tmp_path / "in", Modality="CT")[
        3
    ].unlink()
    assert_dcmqi_reads(tmp_path / "a.dcm", *written(tmp_path / "in", tmp_path / "a.dcm"))


def test_an_empty_result(tmp_path):
    write_series(noise(), tmp_path / "in", 4, "FLAIR")
    assert_dcmqi_reads(tmp_path / "a.dcm", *written(tmp_path / "in", tmp_path / "a.dcm", empty=True))
    assert len(pydicom.dcmread(tmp_path / "a.dcm").SegmentSequence) == 3


def test_a_seg_needs_dicom_and_replaces_no_scan(tmp_path):
    (tmp_path / "a.nii").write_text("never read")
    with pytest.raises(InputError, match=r"a\.nii is not DICOM"):
        segment({"flair": tmp_path / "a.nii"}, tmp_path / "out.dcm")
    write_series(noise(), tmp_path, 4, "FLAIR")
    unused = write_series(noise(1), tmp_path, 5, "DWI")[0].rename(tmp_path / "5.dcm")
    with pytest.raises(InputError, match="would replace"):
        segment({"flair": tmp_path}, unused)


def test_an_exam_folder_through_segment_and_compare(synthetic_files, tmp_path, capsys):
    exam = tmp_path / "exam (2)"
    for number, (name, scan) in enumerate(synthetic_head()[0].items(), 1):
        write_series(scan, exam, number, name)
    expected = segment(synthetic_files).cases[0].labels
    assert expected.voxels_zyx.any()
    assert main(["segment", str(exam), "-o", str(exam), "--format", "dcm"]) == 0
    assert 'flair is series 4 "flair"' in capsys.readouterr().out
    task, (case,) = task_and_cases(exam, None, None)  # the result beside the scans is no new case
    assert len(case.scans) == 4
    assert_dcmqi_reads(exam / "exam (2).dcm", expected, task.structures)
    write_labels(expected, tmp_path / "reference.nrrd", task, task.structures, "test")
    result = compare(exam, tmp_path / "report", models="brain", reference=tmp_path / "reference.nrrd")
    assert {row["dice"] for row in result.rows if (row["model"], row["structure"]) == ("brain", "WT")} == {1}


def seg_writer(folder):
    """Returns the path of a SEG, and a function that writes it with the labels of a seed."""
    write_series(noise(), folder / "exam", 4, "FLAIR")
    task, (case,) = task_and_cases(folder / "exam", None, None)
    path = folder / "out" / "result.dcm"

    def write(seed):
        labels = Volume((noise(seed).voxels_zyx % 4).astype(np.uint8), noise().grid)
        return write_labels(labels, path, task, task.structures, "test", case.series["flair"])

    return path, write


@pytest.mark.parametrize("edit", ["voxel", "segment", "place"])
def test_an_untouched_seg_is_replaced_and_an_edited_one_is_kept(tmp_path, edit):
    path, write = seg_writer(tmp_path)
    write(0)
    first = pydicom.dcmread(path).PixelData
    assert write(1) == []
    seg = pydicom.dcmread(path)
    assert seg.PixelData != first
    frame = seg.PerFrameFunctionalGroupsSequence[0]
    if edit == "voxel":
        seg.PixelData = bytes([seg.PixelData[0] ^ 1]) + seg.PixelData[1:]
    elif edit == "segment":
        frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber = 2
    else:
        frame.PlanePositionSequence[0].ImagePositionPatient = [0, 0, 0]
    seg.save_as(path)
    edited = path.read_bytes()
    with pytest.raises(InputError, match="has been changed"):
        write(1)
    assert path.read_bytes() == edited


def test_a_full_disk_keeps_the_seg_and_gives_one_line(tmp_path):
    resource = pytest.importorskip("resource")
    path, write = seg_writer(tmp_path)
    write(0)
    earlier, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(InputError, match="free some space") as refusal:
            write(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "\n" not in str(refusal.value)
    assert path.read_bytes() == earlier and list(path.parent.iterdir()) == [path]
