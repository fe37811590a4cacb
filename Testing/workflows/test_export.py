"""Exports, as other programs read them, and as they are read back."""

import json
import shutil
import struct
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import trimesh
from dicom_samples import noise, write_series
from seg_checks import assert_dcmqi_reads

from MultiModalSegLib import InputError, export
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import read_header, write_volume
from MultiModalSegLib.io.quiet import quiet_libraries
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.spatial.resampling import labels_on

BRAIN, ALGORITHM = builtin_task("brain"), algorithm_name(["brain"])
SCAN = noise(shape_zyx=(8, 30, 34))


def tumour():
    """Shells within shells, an island in the innermost, and oedema that reaches the border."""
    voxels = np.zeros(SCAN.grid.shape_zyx, np.uint8)
    voxels[:6, :22, 5:30], voxels[2:5, 5:18, 9:24], voxels[3, 8:15, 12:21], voxels[3, 11, 15] = 2, 3, 1, 3
    return Volume(voxels, SCAN.grid)


@pytest.fixture
def case(tmp_path):
    """A result and its series, in a folder with an awkward name."""
    folder = tmp_path / "Fall Müller (2)"
    write_series(SCAN, folder / "scan", 4, "FLAIR")
    write_labels(tumour(), folder / "p1.seg.nrrd", BRAIN, BRAIN.structures, ALGORITHM)
    return folder / "p1.seg.nrrd", folder / "scan", folder / "out"


def edit(path, value=3):
    with quiet_libraries():  # on Windows, ITK opens no path with an accent by itself
        image = sitk.ReadImage(path)
        image[32, 28, 7] = value
        sitk.WriteImage(image, path)
    edited = tumour()
    edited.voxels_zyx[7, 28, 32] = value
    return edited


@pytest.mark.platform
@pytest.mark.parametrize("kind", ["dcm", "rtstruct", "seg.nrrd", "nii.gz"])
def test_an_export_reads_back_with_its_edit_and_its_history(case, kind):
    labels, scan, out = case
    (file,) = export(labels, out, format=kind, scan=scan).files
    assert read_label_map(file).provenance == Provenance(ALGORITHM, "automatic")
    expected = edit(labels)
    for _ in range(2):
        assert export(labels, out, format=kind, scan=scan).notes == ()
    found = read_label_map(file)
    assert found.provenance == Provenance(ALGORITHM, "edited") and found.names == BRAIN.scored_names
    assert found.volume.grid.matches(SCAN.grid) and np.array_equal(
        found.volume.voxels_zyx, expected.voxels_zyx
    )
    edit(labels, value=0)
    with pytest.raises(InputError, match="a person's edits"):
        export(labels, out, format=kind, scan=scan)


def test_dcmqi_finds_an_edited_seg_semi_automatic(case):
    labels, scan, out = case
    expected = edit(labels)
    assert main(["export", str(labels), "--scan", str(scan), "--format", "DCM", "-o", str(out)]) == 0
    described = assert_dcmqi_reads(out / "p1.dcm", expected, BRAIN.structures)
    assert {one["SegmentAlgorithmType"] for one in described} == {"SEMIAUTOMATIC"}


def test_an_rtstruct_holds_the_regions_and_refers_to_its_slices(case):
    labels, scan, out = case
    (file,) = export(labels, out, format="rtstruct", scan=scan).files
    slices = {one.SOPInstanceUID: one for one in map(pydicom.dcmread, scan.iterdir())}
    dataset, normal = pydicom.dcmread(file), SCAN.grid.zyx_to_lps[:3, 0] / 2.5
    assert dataset.PatientName == "Prüf^Körper" and dataset.FrameOfReferenceUID == "1.2.3.999"
    rois = zip(BRAIN.scored_names, dataset.StructureSetROISequence, dataset.ROIContourSequence, strict=True)
    for name, roi, drawing in rois:
        area_mm2 = 0
        for contour in drawing.ContourSequence:
            points = np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3))
            source = slices[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
            assert np.abs((points - source.ImagePositionPatient) @ normal).max() < 1e-3
            area_mm2 += abs(np.cross(points, np.roll(points, 1, axis=0)).sum(axis=0) @ normal) / 2
        assert roi.ROIName == BRAIN.title_of(name)
        assert area_mm2 == pytest.approx(
            np.isin(tumour().voxels_zyx, BRAIN.values(name)).sum() * 0.88, rel=0.01
        )


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_dciodvfy_finds_no_error_in_an_rtstruct(case):
    (file,) = export(case[0], case[2], format="rtstruct", scan=case[1]).files
    said = subprocess.run(["dciodvfy", file], capture_output=True, errors="replace", check=False).stderr
    assert "RTStructureSet" in said and "Error" not in said


@pytest.mark.platform
def test_each_structure_has_an_stl_in_lps_mm_and_none_is_stale_or_lost(case):
    labels, _, out = case
    files = export(labels, out, format="stl").files
    assert [file.name for file in files] == ["p1_NCR.stl", "p1_ED.stl", "p1_ET.stl"]
    for value, file in enumerate(files, 1):
        mesh, voxels = trimesh.load_mesh(file), np.argwhere(tumour().voxels_zyx == value)
        assert mesh.is_watertight and file.read_bytes().startswith(b"SPACE=LPS")
        assert mesh.volume / 1000 == pytest.approx(len(voxels) * SCAN.grid.voxel_ml, rel=0.01)
        assert np.allclose(mesh.center_mass, SCAN.grid.to_lps_mm(voxels.mean(axis=0)), atol=0.3)
    export(labels, out, format="stl", match={"NCR": "ET"})
    assert not files[0].exists()
    files[1].write_bytes(files[1].read_bytes()[:-3] + b"abc")
    with pytest.raises(InputError, match="not as MultiModalSeg wrote it"):
        export(labels, out, format="stl")


def test_a_glb_is_named_and_coloured_in_metres_with_y_up(case):
    (file,) = export(case[0], case[2], format="glb", structures="WT, et").files
    scene, content = trimesh.load(file), file.read_bytes()
    assert set(scene.graph.nodes_geometry) == {"Whole tumour", "Enhancing tumour"}
    left, posterior, superior = SCAN.grid.to_lps_mm(np.argwhere(tumour().voxels_zyx).mean(axis=0)) / 1000
    whole = scene.geometry["Whole tumour"]
    assert whole.is_volume and np.allclose(whole.center_mass, (left, superior, -posterior), atol=3e-4)
    outer, inner = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])["materials"]
    assert outer["alphaMode"] == "BLEND"
    assert np.allclose(inner["pbrMetallicRoughness"]["baseColorFactor"], (0.956, 0.680, 0.045, 1), atol=0.005)


def test_labels_on_another_grid_are_moved_and_those_of_another_scan_refused(case):
    labels, scan, out = case
    fine = SCAN.grid.rescaled(SCAN.grid.spacing_zyx_mm / 3).turned_upright()
    write_labels(Volume(labels_on(tumour(), fine), fine), labels, BRAIN, BRAIN.structures, ALGORITHM)
    result = export(labels, out, format="dcm", scan=scan)
    assert ["another grid" in note.cause for note in result.notes] == [True]
    assert_dcmqi_reads(result.files[0], tumour(), BRAIN.structures)
    for planes, outcome in ((-1, "Oedema reaches beyond"), (6, "mostly outside")):
        moved = SCAN.grid.cropped((slice(planes, planes + 8), slice(0, 30), slice(0, 34)))
        write_labels(Volume(tumour().voxels_zyx, moved), labels, BRAIN, BRAIN.structures, ALGORITHM)
        try:
            said = str(export(labels, out, format="rtstruct", scan=scan).notes[0])
        except InputError as error:
            said = str(error)
        assert outcome in said


def test_the_series_is_found_in_its_exam_or_asked_for(case):
    labels, scan, out = case

    def referred_to(**options):
        (file,) = export(labels, out, format="dcm", scan=scan, **options).files
        return pydicom.dcmread(file).ReferencedSeriesSequence[0].SeriesInstanceUID

    write_series(noise(), scan, 2, "T1 post contrast")
    assert referred_to() == "1.2.3.4"
    write_series(noise(1, (8, 30, 34)), scan, 5, "FLAIR again")
    with pytest.raises(InputError, match="Choose from") as refusal:
        referred_to()
    assert refusal.value.notes[0].option == "series" and referred_to(series=5) == "1.2.3.5"
    write_series(SCAN, other := out.parent / "other", 4, study="1.2.4")
    with pytest.raises(InputError, match="another frame of reference"):
        export(out / "p1.dcm", out, format="rtstruct", scan=other)
    with pytest.raises(InputError, match="none was given"):
        export(labels, out, format="rtstruct")


def test_a_segment_that_the_user_added_is_exported_too(case):
    labels, scan, out = case
    added = {"ID": "Segment_1", "Name": "Cavity: 1/2", "LabelValue": "4", "Layer": "0", "Color": "0 0 1"}
    header = read_header(labels).fields | {f"Segment3_{key}": text for key, text in added.items()}
    write_volume(
        edit(labels, 4), labels, {key: text for key, text in header.items() if key.startswith("Seg")}
    )
    (seg,) = export(labels, out, format="dcm", scan=scan).files
    found = read_label_map(seg).with_unmatched()
    assert found.mask("Cavity: 1/2").voxels_zyx.sum() == 1 and found.provenance.state == "edited"
    assert np.allclose(found.task.structures[-1].colour, (0, 0, 255), atol=2)
    assert [file.name for file in export(labels, out, format="nii.gz").files] == [
        "p1.nii.gz",
        "p1_Cavity_ 1_2.nii.gz",
    ]


def test_nested_regions_keep_their_overlap_and_no_input_is_replaced(case):
    labels, scan, out = case
    (nested,) = export(labels, out, format="rtstruct", scan=scan, structures=["WT", "TC"]).files
    export(nested, out / "masks", format="nii.gz")
    found = read_label_map(out / "masks")
    assert found.names == ("ED", "WT", "TC")
    assert found.mask("WT").voxels_zyx.sum() == np.count_nonzero(tumour().voxels_zyx)
    with pytest.raises(InputError, match="would replace an input"):
        export(labels, labels.parent, format="seg.nrrd")


def test_one_phase_of_a_cine_goes_onto_its_own_slices(tmp_path):
    heart, masks = builtin_task("heart"), [3 * np.uint8(tumour().voxels_zyx >= least) for least in (1, 2, 3)]
    for time in range(3):
        write_series(noise(time, SCAN.grid.shape_zyx), tmp_path / "cine", 7, TriggerTime=300 * time)
    write_labels(
        LabelPhases(SCAN.grid, masks), path := tmp_path / "p.nii.gz", heart, heart.structures, ALGORITHM
    )
    with pytest.raises(InputError, match="has 3 phases"):
        export(path, tmp_path, format="stl")
    result = export(path, tmp_path, format="dcm", scan=tmp_path / "cine", phase=2)
    assert result.files == (tmp_path / "p_phase2.dcm",) and result.provenance.state == "automatic"
    assert np.array_equal(read_label_map(result.files[0]).volume.voxels_zyx, masks[1])
    times = {
        one.SOPInstanceUID: one.TriggerTime for one in map(pydicom.dcmread, (tmp_path / "cine").iterdir())
    }
    sources = pydicom.dcmread(result.files[0]).ReferencedSeriesSequence[0].ReferencedInstanceSequence
    assert {times[one.ReferencedSOPInstanceUID] for one in sources} == {300}
