import tracemalloc

import cine_series
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import torch
from dicom_samples import write_series
from drawn_cine import beating_labels, cine_of
from drawn_heart import VALUES, heart_ct, heart_labels
from untrained import write_model

from MultiModalSegLib import InputError, measure, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.open_exam import LastExam
from MultiModalSegLib.inference.side_by_side import side_by_side
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.io.phases import read_phases
from MultiModalSegLib.spatial.itk import to_image

SCANS = [cine_of(one) for one in beating_labels(4, spacing_zyx_mm=(14, 6, 5))][:3]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    model = write_model(tmp_path_factory.mktemp("models") / "tiny", members=2, task="heart")
    return lambda scan, *output, **options: segment({"mr": scan}, *output, model=model, force=True, **options)


def write_cine(path, scans=SCANS):
    image = sitk.JoinSeries([to_image(one) for one in scans], 0, 0.04)
    sitk.WriteImage(image, path)
    return path


@pytest.fixture(scope="module")
def one_by_one(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phases")
    for index, scan in enumerate(SCANS):
        write_volume(scan, folder / f"{index}.nrrd")
    labels = np.stack([run(folder / f"{index}.nrrd").labels for index in range(len(SCANS))])
    assert not np.array_equal(labels[0], labels[2])
    return labels


def test_nibabel_reads_the_result_with_the_scan_s_place_and_times(run, one_by_one, tmp_path):
    result = run(write_cine(tmp_path / "in.nii.gz"), tmp_path / "out.nii.gz")
    scan, labels = (nibabel.load(tmp_path / name) for name in ("in.nii.gz", "out.nii.gz"))
    assert np.array_equal(np.asarray(labels.dataobj).T, one_by_one)
    assert np.array_equal(result.labels, one_by_one)
    assert np.allclose(labels.affine, scan.affine)
    assert labels.header.get_zooms() == scan.header.get_zooms()
    assert measure(tmp_path / "out.nii.gz").cases[0].function.curves_ml.keys() == VALUES.keys()


def test_pynrrd_reads_the_result_of_a_dicom_series(run, one_by_one, tmp_path):
    for index, scan in enumerate(SCANS):
        write_series(scan, tmp_path / "in", TriggerTime=90 * index)
    for _ in range(2):  # an unedited result may be replaced
        run(tmp_path / "in", tmp_path / "out.seq.nrrd", save_uncertainty=tmp_path / "doubt.nii")
    voxels, header = nrrd.read(str(tmp_path / "out.seq.nrrd"), index_order="C")
    assert np.array_equal(voxels, one_by_one)
    assert header["kinds"] == ["domain", "domain", "domain", "list"]
    assert next(read_phases(tmp_path / "out.seq.nrrd")).grid.matches(SCANS[0].grid)
    assert nibabel.load(tmp_path / "doubt.nii").shape == one_by_one.shape[::-1]


def test_the_next_click_takes_its_own_phases(run, one_by_one, tmp_path):
    last = LastExam()
    run(write_cine(tmp_path / "a.nii"), last_exam=last)
    again = run(write_cine(tmp_path / "b.nii", SCANS[::2]), last_exam=last)
    assert np.array_equal(again.labels, one_by_one[::2])


@pytest.mark.parametrize("name", ["out.seg.nrrd", "out.mha"])
def test_a_format_without_phases_is_refused(run, tmp_path, name):
    with pytest.raises(InputError, match=r"has several phases, which .* cannot hold"):
        run(write_cine(tmp_path / "in.nii"), tmp_path / name)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd"])
def test_memory_does_not_grow_with_the_phases(run, tmp_path, ending):
    peaks, scans = [], [Volume(one.voxels_zyx.astype(float), one.grid) for one in SCANS]
    for count in (3, 3, 15):
        scan = write_cine(tmp_path / f"in{ending}", (scans * 5)[:count])
        tracemalloc.start()
        run(scan, tmp_path / f"out{len(peaks)}{ending}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3 * scans[0].voxels_zyx.nbytes  # the labels are noise, which hardly packs


def test_the_heart_model_follows_a_ct_over_its_phases(tmp_path, capsys):
    labels = heart_labels()
    smaller = Grid(labels.grid.shape_zyx, labels.grid.zyx_to_lps * [0.85, 0.85, 0.85, 1])
    shrunk = sitk.Resample(
        to_image(Volume(labels.voxels_zyx, smaller)), to_image(labels), sitk.Transform(), 1
    )
    phases = [Volume(sitk.GetArrayFromImage(shrunk), labels.grid), labels]
    for number, (percent, one) in enumerate(zip((40, 90), phases, strict=True), 7):
        tags = {"Modality": "CT", "NominalPercentageOfCardiacPhase": percent}
        write_series(heart_ct(one), tmp_path / "in", number, **tags)
    assert main(["segment", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 0
    assert "phase 2 of 2, end-diastole" in capsys.readouterr().out
    left = measure(tmp_path / "out").cases[0].function.ventricles[0]
    assert left.ef_percent == pytest.approx(100 * (1 - 0.85**3), abs=6)


def test_jobs_side_by_side_keep_their_order_and_leave_torch_as_it_was():
    before, taken = torch.get_num_threads(), []
    torch.set_num_threads(2)
    try:
        results = side_by_side(
            lambda n: (n, torch.get_num_threads()), (taken.append(n) or n for n in range(9))
        )
        assert (next(results), len(taken)) == ((0, 1), 3)
        assert list(results) == [(n, 1) for n in range(1, 9)]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_the_real_cine_series_agrees_with_its_experts(shared_data, tmp_path):
    series = cine_series.unpack(shared_data, tmp_path)
    (case,) = segment(series).cases
    edv_ml, esv_ml = cine_series.expert_volumes_ml(series)
    assert (case.models, case.function.phases) == (("heart-cine",), 20)
    assert case.function.ventricles[0].ef_percent == pytest.approx(100 * (1 - esv_ml / edv_ml), abs=5)
    assert cine_series.roughness(case.function.curves_ml["LV"]) < 0.15
