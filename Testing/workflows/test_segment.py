import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from geometry import AXIS_ORDERS, restored
from scipy.spatial.transform import Rotation

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

pytestmark = pytest.mark.platform


@pytest.fixture(scope="module")
def plain(synthetic_files):
    return segment(synthetic_files)


def changed(files, folder, change, names=None):
    """The files, with those in `names` rewritten."""
    rewritten = {name: folder / f"changed_{name}.nii" for name in names or files}
    for name, path in rewritten.items():
        write_volume(change(read_volume(files[name])), path)
    return files | rewritten


def test_the_synthetic_tumour_is_found_and_measured(plain):
    truth = synthetic_head()[1]
    case = plain.cases[0]
    assert dice(plain.labels > 0, truth.voxels_zyx > 0) > 0.85
    assert {v.structure: v.ml for v in case.volumes}["WT"] == pytest.approx(
        np.count_nonzero(plain.labels) / 1000
    )
    assert truth.voxels_zyx[tuple(np.rint(case.centre_lps_mm[::-1]).astype(int))] > 0


def test_each_sequence_may_have_its_own_axis_order(plain, synthetic_files, tmp_path):
    orders = iter([AXIS_ORDERS[13], AXIS_ORDERS[29], AXIS_ORDERS[46], AXIS_ORDERS[7]])
    files = changed(synthetic_files, tmp_path, lambda scan: restored(scan, *next(orders)))
    segment(files, tmp_path / "out.nrrd")
    result = read_volume(tmp_path / "out.nrrd")
    assert result.grid.matches(read_volume(files["t1ce"]).grid)
    assert np.array_equal(result.upright().voxels_zyx, plain.labels)


def test_an_oblique_scan_keeps_its_grid(plain, synthetic_files, tmp_path):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", (20, -15, 25), degrees=True).as_matrix()
    files = changed(
        synthetic_files,
        tmp_path,
        lambda s: Volume(s.voxels_zyx, Grid(s.grid.shape_zyx, turn @ s.grid.zyx_to_lps)),
    )
    result = segment(files).cases[0].labels
    assert result.grid.matches(read_volume(files["t1ce"]).grid)
    assert np.array_equal(result.voxels_zyx, plain.labels)


def test_thick_slices_and_a_shifted_background(plain, synthetic_files, tmp_path):
    def thinned(scan):
        voxels = (scan.voxels_zyx[::2].astype(np.float32) - 300) / 128
        return Volume(voxels, Grid.upright(voxels.shape, (2, 1, 1)))

    assert dice(segment(changed(synthetic_files, tmp_path, thinned)).labels > 0, plain.labels[::2] > 0) > 0.93


def test_without_t1ce_the_tumour_is_not_subdivided(plain, synthetic_files, tmp_path):
    result = segment({name: synthetic_files[name] for name in ("t2", "flair")}, tmp_path / "out.seg.nrrd")
    assert set(np.unique(result.labels)) == {0, 5}
    assert dice(result.labels > 0, plain.labels > 0) > 0.85
    assert "Without T1 with contrast" in result.cases[0].notes[0].cause
    assert sitk.ReadImage(tmp_path / "out.seg.nrrd").GetMetaData("Segment0_Name") == "Tumour, not subdivided"


def test_an_ensemble_of_one_model_twice_changes_nothing(plain, synthetic_files):
    assert np.array_equal(segment(synthetic_files, model=["brain", "brain"]).labels, plain.labels)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: Volume(s.voxels_zyx * 0, s.grid), "blank"),
        (lambda s: Volume(s.voxels_zyx // 400, s.grid), "label map"),
        (lambda s: Volume(s.voxels_zyx[60:61], Grid.upright((1, *s.grid.shape_zyx[1:]))), "slice"),
    ],
)
def test_a_bad_scan_is_named_and_nothing_is_written(synthetic_files, tmp_path, change, cause):
    with pytest.raises(InputError, match=f"changed_flair.*{cause}"):
        segment(changed(synthetic_files, tmp_path, change, ["flair"]), tmp_path / "out.nii.gz")
    assert not (tmp_path / "out.nii.gz").exists()


def test_mistakes_in_the_call(synthetic_files, tmp_path):
    files = synthetic_files
    for inputs, output, cause in [
        (files | {"t1": files["t2"]}, None, "same scan"),
        (files, files["t2"], "replace an input"),
        (files, tmp_path / "out.png", "must end in"),
        (files | {"t1": tmp_path / "absent.nii"}, None, "not a file"),
        ({"t1": files["t1"], "ct": files["t2"]}, None, "No bundled model"),
    ]:
        with pytest.raises(InputError, match=cause):
            segment(inputs, output)


def test_a_cohort_goes_on_past_a_bad_case(plain, synthetic_files, tmp_path, capsys):
    for case in ("a bad", "Zoë"):
        (tmp_path / "in" / case).mkdir(parents=True)
        for name, path in synthetic_files.items():
            shutil.copy(path, tmp_path / "in" / case / f"{name.upper()}.nii")
    (tmp_path / "in" / "a bad" / "T2.nii").write_text("not an image")
    assert main(["segment", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 2
    written = {path.name for path in (tmp_path / "out").iterdir() if path.is_file()}
    assert written == {"Zoë.nii.gz", "measures.csv", "contact-sheet.html"}
    assert np.array_equal(read_volume(tmp_path / "out" / "Zoë.nii.gz").voxels_zyx, plain.labels)
    assert "T2.nii" in capsys.readouterr().out.splitlines()[-1]


def test_a_cohort_keeps_an_edited_result_and_renews_the_others(synthetic_files, tmp_path):
    results, task = tmp_path / "results", builtin_task("brain")
    grid = read_volume(synthetic_files["flair"]).grid
    empty = Volume(np.zeros(grid.shape_zyx, np.uint8), grid)
    for case in "ab":
        shutil.copy(synthetic_files["flair"], tmp_path / f"{case}_flair.nii")
        write_labels(empty, results / f"{case}.nii.gz", task, task.structures, "test")
    image = sitk.ReadImage(results / "a.nii.gz")
    image[3, 3, 3] = 1
    sitk.WriteImage(image, results / "a.nii.gz")
    edited = (results / "a.nii.gz").read_bytes()
    (failure,) = segment(tmp_path, results).failures
    assert failure.notes[0].code == "edited-result" and (results / "a.nii.gz").read_bytes() == edited
    assert read_volume(results / "b.nii.gz").voxels_zyx.any()


def test_a_real_brain(shared_data):
    folder = shared_data / "originals" / "brain" / "BraTS2021_00495"
    reference = read_volume(folder / "BraTS2021_00495_seg.nii.gz").voxels_zyx
    labels = segment(folder).labels
    assert dice(labels > 0, reference > 0) > 0.88
    assert dice(labels == 3, reference == 4) > 0.8
