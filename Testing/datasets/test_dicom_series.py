import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_samples import FLAIR, T1, T2, noise, save, slices_of, write_series
from pydicom import uid
from pydicom.fileset import FileSet
from scipy import ndimage

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.volume import Grid, Volume, from_upright
from MultiModalSegLib.datasets.finding import find_cases, guess_task
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.spatial.itk import grid_of
from MultiModalSegLib.workflows.inputs import task_and_cases

pytestmark = pytest.mark.platform

BRAIN = builtin_tasks()["brain"]


def exam_of(inputs, **options):
    task, (case,) = task_and_cases(inputs, None, None, **options)
    return read_exam(case, task)


def stored(exam, name=None):
    return from_upright((exam.scans[name] if name else exam.first).voxels_zyx, exam.grid).voxels_zyx


def numbers(case):
    assert not case.problem
    return {name: series.key for name, series in case.series.items()}


@pytest.mark.parametrize(
    ("folder", "name"), [("abdomen_ct", "ct"), ("siemens_mr", "flair"), ("philips_enhanced_mr", "t1")]
)
def test_real_series_are_recognised_and_read_as_itk_reads_them(shared_data, folder, name):
    folder = shared_data / "originals" / "dicom" / folder
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    theirs = sitk.ReadImage(files if len(files) > 1 else files[0])
    for exam in (exam_of(folder), exam_of({name: files[-1]})):
        assert list(exam.scans) == [name]
        assert exam.grid.matches(grid_of(theirs))
        assert np.allclose(stored(exam), sitk.GetArrayViewFromImage(theirs), atol=1e-3)


@pytest.mark.parametrize("form", ["plain", "bare", "deflated", uid.RLELossless, uid.JPEGLSLossless])
def test_encodings(tmp_path, form):
    datasets = slices_of(noise(), Modality="CT", RescaleSlope=2, RescaleIntercept=-1024)
    for index, one in enumerate(datasets):
        if form == "bare":
            del one.file_meta
            one.save_as(tmp_path / f"Zoë {index}", implicit_vr=True)
            continue
        if form == "deflated":
            one.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        elif form != "plain":
            one.compress(form)
        save([one], tmp_path)
    exam = exam_of(tmp_path)
    assert np.array_equal(stored(exam, "ct"), noise().voxels_zyx * 2 - 1024)
    assert exam.grid.matches(noise().grid)


def test_lossless_jpeg(tmp_path):
    volume = noise()
    volume.voxels_zyx[:] -= 500
    datasets = slices_of(volume, Modality="CT", RescaleSlope=0.5, RescaleIntercept=-3)
    for one, plane in zip(datasets, volume.voxels_zyx, strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(plane), tmp_path / "a.dcm", True, compressor="JPEG")
        packed = pydicom.dcmread(tmp_path / "a.dcm")
        assert packed.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
        one["PixelData"], one.file_meta.TransferSyntaxUID = packed["PixelData"], uid.JPEGLosslessSV1
    save(datasets, tmp_path / "in")
    assert np.array_equal(stored(exam_of(tmp_path / "in")), volume.voxels_zyx * 0.5 - 3)


def test_each_frame_has_its_own_scale_and_place(shared_data, tmp_path):
    (path,) = (shared_data / "originals" / "dicom" / "philips_enhanced_mr").iterdir()
    dataset = pydicom.dcmread(path)
    expected = dataset.pixel_array * np.arange(1, 9)[:, None, None]
    frames = list(dataset.PerFrameFunctionalGroupsSequence)
    for slope, frame in enumerate(frames, 1):
        frame.PixelValueTransformationSequence[0].RescaleSlope = slope
    order = [3, 0, 7, 1, 6, 2, 5, 4]
    dataset.PixelData = dataset.pixel_array[order].tobytes()
    dataset.PerFrameFunctionalGroupsSequence = [frames[index] for index in order]
    dataset.save_as(tmp_path / "frames")
    assert np.array_equal(stored(exam_of(tmp_path / "frames")), expected)


def mixed_exam(folder, **tags):
    write_series(noise(1, (3, 10, 12)), folder, 1, "localizer", **T1, **tags)
    write_series(noise(2), folder, 2, "AX SE", **T1, **tags)
    write_series(noise(3), folder, 3, "", **T2, **tags)
    write_series(noise(4), folder, 4, "t2_tra", **FLAIR, **tags)
    write_series(noise(5), folder, 5, "AX SE", **T1, ContrastBolusAgent="Gadovist", **tags)
    write_series(noise(6), folder, 6, "T1 +C MPR", **T1, ImageType=["DERIVED", "SECONDARY"], **tags)
    write_series(noise(7), folder, 7, "ep2d_diff", **T2, **tags)
    write_series(noise(8), folder, 8, "T2 FFE", ScanningSequence="GR", EchoTime=20, **tags)


def test_a_mixed_exam_is_sorted_and_the_choice_shown(tmp_path):
    mixed_exam(tmp_path / "exam 1")
    shutil.copytree(tmp_path / "exam 1", tmp_path / "copy")
    (tmp_path / "exam 1" / "._I1.dcm").write_bytes(b"\0\5")
    (tmp_path / "exam 1" / "README").write_text("viewer")
    (case,) = find_cases(tmp_path, guess_task(tmp_path))
    assert numbers(case) == {"t1": "2", "t2": "3", "flair": "4", "t1ce": "5"}
    exam = read_exam(case, BRAIN)
    assert np.array_equal(stored(exam, "flair"), noise(4).voxels_zyx)
    assert exam.notes[0].cause.startswith('t1ce: series 5 "AX SE" (MR, 8 slices), in preference to 6')
    assert "ep2d_diff" in exam.notes[-2].cause
    assert np.array_equal(stored(exam_of({"t2": tmp_path})), noise(3).voxels_zyx)
    assert np.array_equal(stored(exam_of({"t2": case.series["t2"].files[2]})), noise(3).voxels_zyx)


@pytest.mark.parametrize(
    ("description", "tags", "expected"),
    [
        ("T1 pre", T1 | {"ContrastBolusAgent": "Dotarem"}, "t1"),
        ("T1", T1 | {"ContrastBolusAgent": "NONE"}, "t1"),
        ("3D SAG +C", T1, "t1ce"),
        ("Ax FLAIR", {"EchoTime": 20, "RepetitionTime": 2000, "InversionTime": 800}, "t1"),
        ("Ax FLAIR post", FLAIR | {"ContrastBolusAgent": "Dotarem"}, "flair"),
        ("T1 SUB", T1, None),
        ("sub-01_T1w", T1, "t1"),
        ("3D TOF", T1, None),
        ("AAHead_Scout", T1, None),
    ],
)
def test_sequences_from_tags(tmp_path, description, tags, expected):
    write_series(noise(), tmp_path, 1, description, **tags)
    assert list(find_cases(tmp_path, BRAIN)[0].scans) == [expected] * bool(expected)


def test_equal_candidates_need_a_choice(tmp_path):
    write_series(noise(1), tmp_path, 2, "T1 first", **T1)
    write_series(noise(2), tmp_path, 12, "T1 again", **T1)
    write_series(noise(3), tmp_path, 3, "T2", **T2)
    with pytest.raises(InputError, match=r"T1 first.*T1 again.*series=.*t1"):
        exam_of(tmp_path)
    for wishes, expected in [
        ({"t1ce": "12"}, {"t1ce": "12", "t1": "2", "t2": "3"}),
        ({"t1": "AGAIN", "t2": "none"}, {"t1": "12"}),
    ]:
        assert numbers(find_cases(tmp_path, BRAIN, series=wishes)[0]) == expected
    with pytest.raises(InputError, match="is called '9'"):
        exam_of(tmp_path, series={"t1": 9})


def test_a_double_echo_gives_its_t2(tmp_path):
    write_series(noise(1), tmp_path, 3, "pd+t2_tse", **T2 | {"EchoTime": 14})
    write_series(noise(2), tmp_path, 3, "pd+t2_tse", **T2)
    assert np.array_equal(stored(exam_of(tmp_path), "t2"), noise(2).voxels_zyx)


def test_a_cardiac_exam_gives_its_whole_heart_series(tmp_path):
    tags = {"BodyPartExamined": "HEART", "ScanningSequence": "GR", "EchoTime": 2, "RepetitionTime": 4}
    write_series(noise(1, (5, 10, 12)), tmp_path / "mr", 2, "T1 black blood", **tags)
    write_series(noise(2), tmp_path / "mr", 3, "3D FIESTA MRA", **tags)
    write_series(noise(3), tmp_path / "ct", 2, "Calcium score", "1.5", Modality="CT")
    write_series(noise(4), tmp_path / "ct", 4, "CorCTA", "1.5", Modality="CT", ContrastBolusAgent="APPLIED")
    assert list(map(numbers, find_cases(tmp_path, guess_task(tmp_path)))) == [{"ct": "4"}, {"mr": "3"}]


def test_a_dicomdir(tmp_path):
    media, tags = FileSet(), {"StudyDate": "20200101", "StudyTime": "120000", "StudyID": "1"}
    for one in slices_of(noise(), 1, "FLAIR", **tags):
        media.add(one)
    media.write(tmp_path / "disc")
    assert np.array_equal(stored(exam_of(tmp_path / "disc" / "DICOMDIR"), "flair"), noise().voxels_zyx)
    assert find_cases(tmp_path, BRAIN)[0].name == tmp_path.name


def test_patients_and_studies_never_share_a_case_and_names_come_from_folders(tmp_path):
    write_series(noise(1), tmp_path / "a" / "DICOM" / "1", 1, "T1", "1.1")
    write_series(noise(2), tmp_path / "a" / "DICOM" / "2", 2, "T2", "1.1")
    write_series(noise(3), tmp_path / "b" / "May", 1, "T1", "1.2")
    write_series(noise(4), tmp_path / "b" / "June", 2, "T2", "1.3")
    write_series(noise(5), tmp_path / "c", 1, "T1", "1.4")
    write_series(noise(6), tmp_path / "c", 2, "T2", "1.4", PatientID="other")
    cases = {case.name: len(case.scans) for case in find_cases(tmp_path, BRAIN)}
    assert cases == {"a": 2, "b_May": 1, "b_June": 1, "c_exam1": 1, "c_exam2": 1}
    write_series(noise(7), tmp_path / "d", 2, "T2", "1.2", PatientID="other")
    for inputs, cause in [
        ({"t1": tmp_path / "b" / "May", "t2": tmp_path / "b" / "June"}, "different studies"),
        ({"t1": tmp_path / "b" / "May", "t2": tmp_path / "d"}, "different patients"),
        ({"t1": tmp_path / "b" / "May", "t2": tmp_path / "b" / "May"}, "same scan"),
        ({"t1": tmp_path / "c"}, "2 patients or studies"),
        ({"ct": tmp_path / "d"}, "tags say MR"),
    ]:
        with pytest.raises(InputError, match=cause):
            exam_of(inputs)


def test_one_missing_slice_is_filled_and_more_are_named(tmp_path):
    volume = noise(shape_zyx=(12, 10, 12))
    files = write_series(volume, tmp_path, 1, "T2")
    files[4].unlink()
    exam = exam_of(tmp_path)
    assert exam.grid.matches(volume.grid)
    assert np.array_equal(stored(exam)[5:], volume.voxels_zyx[5:])
    assert np.allclose(stored(exam)[4], volume.voxels_zyx[[3, 5]].mean(axis=0), atol=1)
    assert "lacks 1 slice" in exam.notes[-1].cause
    files[5].unlink()
    with pytest.raises(InputError, match="missing 2 slice"):
        exam_of(tmp_path)


def test_uneven_spacing_and_a_single_slice_are_named(tmp_path):
    datasets = slices_of(Volume(noise().voxels_zyx, Grid.upright((8, 10, 12))), 1, "T2")
    for one, height in zip(datasets, (0, 2, 4, 6, 9, 12, 15, 18), strict=True):
        one.ImagePositionPatient = [0, 0, height]
    save(datasets, tmp_path / "uneven")
    with pytest.raises(InputError, match="unevenly spaced, from 2 to 3 mm"):
        exam_of(tmp_path / "uneven")
    with pytest.raises(InputError, match="only 1 slice"):
        exam_of({"t2": save(datasets[:1], tmp_path / "one")[0]})


@pytest.mark.parametrize("lean", [0.7, -0.7])
def test_gantry_tilt_leaves_the_anatomy_in_its_place(tmp_path, lean):
    matrix = noise().grid.zyx_to_lps.copy()
    matrix[:, 0] += lean * matrix[:, 1]
    tilted, spot = Grid((12, 20, 20), matrix), np.array([6, 8, 11])
    voxels = 3000 * np.exp(-np.square(np.indices(tilted.shape_zyx).T - spot).sum(-1).T / 3)
    write_series(Volume(voxels, tilted), tmp_path, Modality="CT")
    exam = exam_of(tmp_path)
    axes = exam.grid.zyx_to_lps[:3, :3] / exam.grid.spacing_zyx_mm
    assert np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)
    found = exam.grid.to_lps_mm(np.array(ndimage.center_of_mass(stored(exam))))
    assert np.allclose(found, tilted.to_lps_mm(spot), atol=0.05)
    assert "tilt of 12.6 degrees" in exam.notes[-1].cause


def test_a_phase_is_chosen_where_tags_tell_them_apart_and_refused_where_not(tmp_path):
    for phase in (40, 75):
        write_series(noise(phase), tmp_path / "a", 5, Modality="CT", NominalPercentageOfCardiacPhase=phase)
        write_series(noise(phase), tmp_path / "b", 5, Modality="CT")
    with pytest.raises(InputError, match=r"2 phases, and only one.*'ct': '5a'"):
        exam_of({"ct": tmp_path / "a"})
    assert np.array_equal(stored(exam_of(tmp_path / "a", series={"ct": "5b"})), noise(75).voxels_zyx)
    with pytest.raises(InputError, match="several phases"):
        exam_of(tmp_path / "b")


def test_an_exam_has_its_date_and_says_which_phase_it_holds(tmp_path):
    for seed, time in enumerate((7.5, 40, 112.5)):
        datasets = slices_of(noise(seed), 5, Modality="CT", StudyDate="20240229")
        for index, one in enumerate(datasets):
            one.TriggerTime = time + index / 4
        save(datasets, tmp_path)
    exam = exam_of(tmp_path, series={"ct": "5b"})
    assert (str(exam.date), exam.phases) == ("2024-02-29", None)
    assert exam.notes[-1].cause == "Phase 2 of 3 (trigger time 40) was segmented."
    assert np.array_equal(stored(exam), noise(1).voxels_zyx)


@pytest.mark.parametrize("kept", [0, 140, 200, 600, -20])
def test_an_end_slice_cut_short_is_named(tmp_path, kept, capfd):
    last = write_series(noise(), tmp_path, 1, "T2")[-1]
    last = last.rename(tmp_path / "last.DCM")
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"last\.DCM is cut short"):
        exam_of(tmp_path)
    assert not capfd.readouterr().err


def test_a_compressed_slice_cut_short_is_named(shared_data, tmp_path):
    for path in sorted((shared_data / "originals" / "dicom" / "abdomen_ct").iterdir())[:6]:
        (tmp_path / path.name).write_bytes(path.read_bytes())
    (tmp_path / path.name).write_bytes(path.read_bytes()[:90_000])
    with pytest.raises(InputError, match=f"{path.name} is cut short"):
        exam_of(tmp_path)


def test_a_huge_series_is_refused_from_its_headers(tmp_path):
    write_series(noise(), tmp_path, Modality="CT", Rows=20_000, Columns=20_000)
    with pytest.raises(InputError, match="limit"):
        exam_of(tmp_path)
