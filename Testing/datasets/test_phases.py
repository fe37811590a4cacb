"""Time in every form gives the same phases, in the same order."""

import copy

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_samples import noise, save, slices_of, write_series
from pydicom import uid

from MultiModalSegLib import InputError
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.finding import guess_task
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.spatial.itk import to_image
from MultiModalSegLib.workflows.inputs import task_and_cases

pytestmark = pytest.mark.platform

SHORT_AXIS, FOUR_CHAMBERS, AXIAL = (0.63, -0.66, -0.41), (0.1, -0.45, 0.89), (0.01, 0, 1)
TIMES_MS = (5, 45, 90, 135, 900, 1080)  # as text they sort otherwise


def stack(normal=SHORT_AXIS, slices=5, phases=6, slice_mm=8.0):
    normal = np.divide(normal, np.linalg.norm(normal))
    along = np.cross(normal, (0, 1, 0.3))
    along /= np.linalg.norm(along)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack(
        [normal * slice_mm, np.cross(normal, along) * 1.5, along * 1.25, (9, -80, 30)]
    )
    shape = (slices, 10, 12)
    return [Volume(noise(seed, shape).voxels_zyx, Grid(shape, matrix)) for seed in range(phases)]


CINE = stack()


def images(tags, volumes=CINE, **shared):
    """`tags` gives an image's own tags from its phase and slice."""
    datasets = []
    for phase, volume in enumerate(volumes):
        for index, one in enumerate(slices_of(volume, **{"number": 5, **shared})):
            one.update(tags(phase, index))
            datasets.append(one)
    return datasets


def drifting(phase, index):
    return {"TriggerTime": round(TIMES_MS[phase] * (1 + 0.3 * index), 1)}


def series(number):
    return {"SeriesInstanceUID": f"1.2.3.{number}", "SeriesNumber": number}


def exam_of(inputs, **options):
    task, (case,) = task_and_cases(inputs, None, None, **options)
    return read_exam(case, task, over_phases=True)


def assert_is_the_cine(exam, volumes=CINE):
    assert len(exam.phases) == len(volumes)
    assert np.array_equal(exam.first.voxels_zyx, volumes[0].upright().voxels_zyx)
    for found, expected in zip(exam.phases.read(), volumes, strict=True):
        assert np.array_equal(found.voxels_zyx, expected.voxels_zyx)
        assert found.grid.matches(expected.grid)


FORMS = {
    "drifting trigger times": drifting,
    "time points": lambda phase, index: {"TemporalPositionIdentifier": 7 + phase},
    "image numbers alone": lambda phase, index: {"InstanceNumber": 1 + 6 * index + phase},
    "a series for each slice": lambda phase, index: (
        drifting(phase, index) | series(20 - index) | {"SeriesDescription": f"cine_b{index}"}
    ),
    "a series for each trigger time": lambda phase, index: drifting(phase, index) | series(20 - phase),
    "a series for each percent": lambda phase, index: (
        series(20 - phase) | {"NominalPercentageOfCardiacPhase": 5 + 19 * phase}
    ),
    "percents in descriptions": lambda phase, index: (
        series(20 - phase) | {"SeriesDescription": f"Func 1.5 {5 + 19 * phase} %"}
    ),
    "series numbers alone": lambda phase, index: series(7 + phase),
}


@pytest.mark.parametrize("form", FORMS)
def test_classic_dicom(tmp_path, form):
    save(images(FORMS[form]), tmp_path)
    for inputs in (tmp_path, {"mr": tmp_path}):
        exam = exam_of(inputs)
        assert_is_the_cine(exam)
        assert "5 slices, 6 phases" in exam.sources["mr"]
        assert not [note for note in exam.notes if "Not used" in note.cause]


def enhanced(datasets, syntax):
    def item(source, *names):
        one = pydicom.Dataset()
        one.update({name: source.get(name) for name in names})
        return [one]

    whole = copy.deepcopy(datasets[0])
    whole.SOPClassUID, whole.PerFrameFunctionalGroupsSequence = uid.EnhancedMRImageStorage, []
    for one in datasets:
        group = pydicom.Dataset()
        group.PlanePositionSequence = item(one, "ImagePositionPatient")
        time = {"NominalCardiacTriggerDelayTime": float(one.TriggerTime)}
        group.CardiacSynchronizationSequence = item(time, *time)
        group.FrameContentSequence = item({"TemporalPositionIndex": 1}, "TemporalPositionIndex")
        whole.PerFrameFunctionalGroupsSequence.append(group)
    del whole.TriggerTime, whole.ImagePositionPatient
    whole.set_pixel_data(np.stack([one.pixel_array for one in datasets]), "MONOCHROME2", 16)
    if syntax.is_compressed:
        whole.compress(syntax)
    whole.file_meta.TransferSyntaxUID = syntax
    return whole


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian]
)
@pytest.mark.parametrize("files", [1, 5])
def test_enhanced_dicom_in_one_file_or_one_for_each_slice(tmp_path, syntax, files):
    datasets = images(drifting)[::-1]
    paths = save([enhanced(datasets[start::files], syntax) for start in range(files)], tmp_path)
    assert_is_the_cine(exam_of({"mr": paths[0]}))


@pytest.mark.parametrize(("short", "long"), [("", ""), ("cine SAX", "cine 4ch")])
def test_the_short_axis_stack_is_picked_from_a_study_and_the_rest_named(tmp_path, short, long):
    write_series(stack(AXIAL, slices=20, phases=1)[0], tmp_path, 1)
    save(images(drifting, stack(FOUR_CHAMBERS, slices=1), number=2, description=long), tmp_path)
    save(images(drifting, stack(FOUR_CHAMBERS, slices=9), number=3, description=long, EchoTime=2), tmp_path)
    save(images(drifting, description=short), tmp_path)
    write_series(stack(slices=9, phases=1)[0], tmp_path, 6, "late", EchoTime=4)
    exam = exam_of(tmp_path)
    assert_is_the_cine(exam)
    (unused,) = [note.cause for note in exam.notes if note.code == "not-used"]
    assert all(f"series {number} " in unused for number in (1, 2, 3, 6))
    assert "1 slice, 6 phases" in unused


@pytest.mark.parametrize(
    ("normal", "step_ms", "task"), [(SHORT_AXIS, 0, "heart"), (AXIAL, 50, "heart"), (AXIAL, 9000, "brain")]
)
def test_a_study_with_a_beating_stack_is_the_hearts_whatever_else_it_holds(tmp_path, normal, step_ms, task):
    def tags(phase, index):
        return {"TriggerTime": phase * step_ms, "InstanceNumber": 1 + 6 * index + phase}

    save(images(tags, stack(normal), ScanningSequence="GR", RepetitionTime=3.8, EchoTime=1.7), tmp_path)
    write_series(stack(AXIAL, slices=20, phases=1)[0], tmp_path, 1, "t2_haste_tra", EchoTime=90)
    assert guess_task(tmp_path).name == task


def test_of_a_slice_that_was_taken_twice_the_later_counts(tmp_path):
    failed = images(lambda phase, index: drifting(phase, index) | series(3), CINE[::-1])[2::5]
    save(failed + images(FORMS["a series for each slice"]), tmp_path)
    exam = exam_of(tmp_path)
    assert_is_the_cine(exam)
    assert "Not used: series 3 " in exam.notes[-1].cause


def test_a_lost_image_or_slice_is_refused(tmp_path):
    save(images(drifting)[1:], tmp_path / "image")
    with pytest.raises(InputError, match="from 5 to 6 images at one place"):
        exam_of(tmp_path / "image")
    datasets = images(FORMS["a series for each slice"], stack(slices=9))
    save([one for one in datasets if one.SeriesNumber != 13], tmp_path / "slice")
    with pytest.raises(InputError, match="missing 1 slice"):
        exam_of(tmp_path / "slice")


@pytest.mark.parametrize(
    "tags",
    [
        lambda phase, index: {"AcquisitionNumber": phase + 1},
        lambda phase, index: series(5 + phase) | {"TriggerTime": 700 + 20 * phase},
        lambda phase, index: series(5 + phase) | {"SeriesDescription": f"ASIR {40 + 20 * phase}%"},
    ],
)
def test_a_scan_that_was_only_repeated_has_no_phases(tmp_path, tags):
    save(images(tags, CINE[:2]), tmp_path)
    with pytest.raises(InputError, match="could be mr"):
        exam_of(tmp_path)


@pytest.mark.parametrize("wish", ["18", "43 %"])
def test_one_phase_can_be_chosen_by_its_own_series(tmp_path, wish):
    save(images(FORMS["percents in descriptions"]), tmp_path)
    exam = exam_of(tmp_path, series={"mr": wish})
    assert exam.phases is None
    assert np.array_equal(exam.first.voxels_zyx, CINE[2].upright().voxels_zyx)
    assert "Phase 3 of 6 (cardiac phase 43) was segmented." in [note.cause for note in exam.notes]


def write_nrrd(path, time_first, **fields):
    voxels = np.stack([one.voxels_zyx for one in CINE]).T.astype(">i2")
    matrix, order = CINE[0].grid.zyx_to_lps, [3, 0, 1, 2] if time_first else [0, 1, 2, 3]
    fields |= {
        "space": "left-posterior-superior",
        "space directions": np.vstack([matrix[:3, 2::-1].T, [np.nan] * 3])[order],
        "kinds": [("domain", "domain", "domain", "list")[axis] for axis in order],
        "space origin": matrix[:3, 3],
    }
    nrrd.write(str(path), voxels.transpose(order), fields)


def write_nifti(path):
    affine = np.diag([-1, -1, 1, 1]) @ CINE[0].grid.zyx_to_lps[:, [2, 1, 0, 3]]
    nibabel.save(nibabel.Nifti1Image(np.stack([one.voxels_zyx for one in CINE]).T, affine), path)


def write_by_itk(path):
    sitk.WriteImage(sitk.JoinSeries([to_image(one) for one in CINE]), path)


FILES = {
    "nibabel.nii.gz": write_nifti,
    "itk.nii": write_by_itk,
    "itk.nrrd": write_by_itk,
    "itk.mha": write_by_itk,
    "new.seq.nrrd": lambda path: write_nrrd(path, False),
    "old.seq.nrrd": lambda path: write_nrrd(path, True),
    "text.nrrd": lambda path: write_nrrd(path, True, encoding="ascii"),
}


@pytest.mark.parametrize("name", FILES)
def test_4d_files(tmp_path, name):
    FILES[name](tmp_path / name)
    assert_is_the_cine(exam_of({"mr": tmp_path / name}))


@pytest.mark.parametrize("name", ["nibabel.nii.gz", "itk.nrrd", "new.seq.nrrd", "old.seq.nrrd"])
def test_a_4d_file_that_is_cut_short_is_named(tmp_path, name):
    FILES[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        list(exam_of({"mr": path}).phases.read())
