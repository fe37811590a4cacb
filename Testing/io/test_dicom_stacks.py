import base64

import numpy as np
import pydicom
import pytest
from dicom_samples import T1, T2, noise, save, slices_of, write_series
from pydicom import uid

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io.dicom.seg import write_seg
from MultiModalSegLib.io.dicom.stacks import index_of

pytestmark = pytest.mark.platform

HEART = builtin_task("heart")
SCAN = noise(shape_zyx=(15, 10, 12))
# 0, 9, 18 and so on in 10 rows of 12, as OpenJPH packs them.
HTJ2K = base64.b64decode(
    "/0//UQApQAAAAAAMAAAACgAAAAAAAAAAAAAADAAAAAoAAAAAAAAAAAABDwEB/1AACAACAAAACv9SAAwAAgABAAUEBEAB/1wAEyCIkJCQ"
    "kJCQkJCQkJCQiIiI/2QAFwABT3BlbkpQSCBWZXIgMC4yNi4zLv+QAAoAAAAAAGsAAf+TwAAmSfwFB3QAAMAAEsAAEwCYAQd0AOj+Aod0"
    "AMAAEcAAEgAbcwA5MjMAwAAVEAAEwKYxgA/gC3YAOfMKd1QAwAAqYAAVwAAA8N8jp8J2ANbW1tbW1vQQ3iEBvrgA/9k="
)


def voxels_in(folder):
    (case,) = find_cases(folder, HEART)
    return read_exam(case, HEART).first.voxels_zyx


@pytest.mark.parametrize("odd", [range(10, 15), range(0, 15, 2), (3, 4, 9), (14,)])
@pytest.mark.parametrize(
    "tags",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "ADD"]},
        {"SeriesDescription": "rest", "BodyPartExamined": "CHEST"},
        {"SeriesInstanceUID": "1.9"},
        {"SeriesInstanceUID": "1.9", "StudyInstanceUID": "1.8"},
    ],
)
def test_an_even_stack_is_one_volume_whatever_its_tags(tmp_path, odd, tags):
    datasets = slices_of(SCAN, Modality="CT")
    for index in odd:
        datasets[index].update(tags)
    save(datasets, tmp_path)
    assert np.array_equal(voxels_in(tmp_path), SCAN.upright().voxels_zyx)


def test_two_scans_whose_slices_each_have_a_series_of_their_own(tmp_path):
    datasets = [*slices_of(noise(1), 1, "a", **T1), *slices_of(noise(2), 2, "b", **T1)]
    for one in datasets:
        one.SeriesInstanceUID = uid.generate_uid()
    found = index_of(sorted(save(datasets, tmp_path))).series
    assert [[pydicom.dcmread(path).SeriesDescription for path in one.files] for one in found] == [
        ["a"] * 8,
        ["b"] * 8,
    ]


@pytest.mark.parametrize("tags", [T1, T2])
def test_two_scans_half_a_slice_apart_stay_two(tmp_path, tags):
    paths = save(slices_of(SCAN, 1, **T1)[::2] + slices_of(SCAN, 2, **tags)[1::2], tmp_path)
    assert [len(one.slices) for one in index_of(paths).series] == [8, 7]


@pytest.mark.parametrize("tags", [{}, {"SOPInstanceUID": ""}, {"SeriesInstanceUID": "1.9"}])
def test_a_second_export_in_a_subfolder_is_a_copy(tmp_path, tags):
    write_series(SCAN, tmp_path, Modality="CT")
    (tmp_path / "copy").mkdir()
    for index, one in enumerate(slices_of(SCAN, Modality="CT", **tags)):
        one.save_as(tmp_path / "copy" / str(index))
    assert np.array_equal(voxels_in(tmp_path), SCAN.upright().voxels_zyx)


@pytest.mark.parametrize("words", ["Sub-mm cardiac", "Trauma survey"])
def test_a_ct_is_not_passed_over_for_its_description(tmp_path, words):
    write_series(SCAN, tmp_path, 2, words, Modality="CT")
    write_series(noise(), tmp_path, 3, "Sub", Modality="CT", ImageType=["DERIVED", "SECONDARY"])
    assert find_cases(tmp_path, HEART)[0].series["ct"].key == "2"


def test_high_throughput_jpeg_2000_is_read_and_an_unknown_syntax_named(tmp_path):
    datasets = slices_of(Volume(noise().voxels_zyx, Grid.upright((8, 10, 12))), Modality="CT")
    for one in datasets:
        one.PixelData, one.PixelRepresentation = pydicom.encaps.encapsulate([HTJ2K]), 0
        one.file_meta.TransferSyntaxUID = uid.HTJ2KLossless
    save(datasets, tmp_path / "a")
    assert np.array_equal(voxels_in(tmp_path / "a")[5].ravel(), np.arange(120) * 9)
    datasets[3].file_meta.TransferSyntaxUID = uid.MPEG2MPML
    save(datasets, tmp_path / "b")
    with pytest.raises(InputError, match="stored as MPEG2"):
        voxels_in(tmp_path / "b")


@pytest.mark.parametrize("scale", [1000, 0.001])
def test_impossible_spacing(tmp_path, scale):
    write_series(
        Volume(SCAN.voxels_zyx, Grid.upright((15, 10, 12), [1.5 * scale] * 3)), tmp_path, Modality="CT"
    )
    with pytest.raises(InputError, match=f"impossible spacing: voxels of {1.5 * scale:g} x"):
        voxels_in(tmp_path)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_seg_for_a_thoroughly_anonymised_series(tmp_path):
    tags = {
        "SOPClassUID": "2.25.987654321",
        "PatientBirthDate": "ANON",
        "StudyDate": "ANON",
        "PatientSex": "X",
    }
    write_series(SCAN, tmp_path / "in", Modality="CT", **tags)
    (case,) = find_cases(tmp_path / "in", HEART)
    labels = Volume(np.ones((15, 10, 12), np.uint8), read_exam(case, HEART).grid)
    write_seg(labels, tmp_path / "a.dcm", case.series["ct"], HEART.structures[:1], Provenance("test"), [""])
    seg = pydicom.dcmread(tmp_path / "a.dcm")
    assert seg.pixel_array.sum() == labels.voxels_zyx.size
    assert seg.SourceImageSequence[0].ReferencedSOPClassUID == uid.CTImageStorage
