"""What `segment` leaves beside its results."""

import csv
import re
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from exam_changes import saved
from scipy.spatial.transform import Rotation
from small_cases import write_heart
from untrained import write_model

from MultiModalSegLib import InputError, evaluate, measure, segment
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

pytestmark = pytest.mark.platform


def test_a_cohort_leaves_sheets_that_are_no_cases_and_replace_no_edits(tmp_path):
    cohort, model = tmp_path / "cohort", write_model(tmp_path / "model", task="heart")
    scans = [write_heart(cohort, "ct", seed)[0]["ct"] for seed in range(3)]
    scans[1].write_bytes(b"half")

    def run():
        return segment(cohort, cohort / "out", model=model, force=True)

    result = run()
    with result.spreadsheet.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["case"] for row in rows if "damaged" in row["failure"]] == ["ct_case1"]
    measured = measure(cohort / "out")
    assert [float(row["volume_ml"]) for row in rows[:-1]] == [row["volume_ml"] for row in measured.rows]
    page = result.contact_sheet.read_text(encoding="utf-8")
    assert page.count("<img") == 4 and "ct_case1: No result" in page
    assert {row["case"] for row in evaluate(cohort / "out", cohort).rows} == {"ct_case0", "ct_case2"}
    assert run().spreadsheet == result.spreadsheet == cohort / "out" / "measures.csv"
    result.spreadsheet.write_text("case,checked\nct_case0,yes\n")
    again = run()
    assert (again.spreadsheet.name, len(again.cases), len(again.failures)) == ("measures-2.csv", 2, 1)
    assert "checked" in result.spreadsheet.read_text()
    shutil.rmtree(scans[1].parent)  # the sheets that tell of its failure are kept
    assert run().spreadsheet.name == "measures-3.csv"
    with pytest.raises(InputError, match="registers none"):
        segment(cohort, cohort / "out", model=model, save_registered=tmp_path / "registered")


@pytest.fixture(scope="module")
def displaced(tmp_path_factory):
    """An exam whose FLAIR lies 28 mm off, segmented with its scans saved in a folder within its own."""
    folder = tmp_path_factory.mktemp("exam")
    scans = {name: scan.sampled(2) for name, scan in synthetic_head()[0].items() if name in ("t1ce", "flair")}
    flair, motion = scans["flair"], np.eye(4)
    middle = flair.grid.to_lps_mm((np.array(flair.grid.shape_zyx) - 1) / 2)
    motion[:3, :3] = Rotation.from_euler("z", 6, degrees=True).as_matrix()
    motion[:3, 3] = middle - motion[:3, :3] @ middle + (0, 28, 0)
    moved = Volume(flair.voxels_zyx, Grid(flair.grid.shape_zyx, motion @ flair.grid.zyx_to_lps))
    saved(scans | {"flair": moved}, folder)
    result = segment(folder, folder / "out", save_registered=folder / "régistré", force=True)
    return folder, flair, result.cases[0]


def test_itk_reads_the_registered_scans_and_transforms(displaced, tmp_path):
    folder, flair, case = displaced
    assert (case.moved["flair"].shift_mm, case.moved["flair"].turn_degrees) == pytest.approx((28, 6), abs=1)
    registered = read_volume(folder / "régistré" / "exam_flair.nii.gz")
    assert registered.grid.matches(case.labels.grid)
    assert np.corrcoef(registered.voxels_zyx.ravel(), flair.voxels_zyx.ravel())[0, 1] > 0.99
    transform = sitk.ReadTransform(shutil.copy(folder / "régistré" / "exam_flair_to_t1ce.tfm", tmp_path))
    moving, fixed = (sitk.ReadImage(str(folder / f"exam_{name}.nii")) for name in ("flair", "t1ce"))
    theirs = sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform))
    assert np.abs(theirs - registered.voxels_zyx).max() <= 1


def test_registered_scans_are_a_case_only_on_their_own_and_replace_no_other_file(displaced, tmp_path):
    folder, brain = displaced[0], builtin_task("brain")
    assert [case.scans["flair"].parent for case in find_cases(folder, brain)] == [folder]
    assert set(find_cases(folder / "régistré", brain)[0].scans) == {"t1ce", "flair"}
    (tmp_path / "exam_flair.nii.gz").write_text("mine")
    with pytest.raises(InputError, match="would replace another file"):
        segment(folder, save_registered=tmp_path)


def test_a_report_shows_a_displaced_scan_where_the_labels_lie(displaced, tmp_path):
    folder, _, case = displaced
    result = measure(case.output, scan=folder, report=tmp_path / "r.html")
    assert result.cases[0].measures[-1].side == case.measures[-1].side is not None
    said = re.search(
        r"flair scan is shown as registered: moved by ([\d.]+) mm", (tmp_path / "r.html").read_text("utf-8")
    )
    assert float(said[1]) == pytest.approx(28, abs=1.5)
