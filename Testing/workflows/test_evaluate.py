import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from label_samples import (
    GRID,
    heart,
    save,
    tumour,
)

from MultiModalSegLib import InputError, evaluate
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.formats import COMPARISON_MARK
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.io.results import write_labels

pytestmark = pytest.mark.platform

BRATS_2021 = (0, 1, 2, 4)


@pytest.fixture(scope="module")
def prediction(tmp_path_factory):
    return save(tmp_path_factory.mktemp("predicted") / "case.nii.gz", tumour(shift=2))


def test_a_cohort_goes_on_past_bad_cases(tmp_path, capsys):
    truth, found = tmp_path / "truth", tmp_path / "found"
    for name, values in {
        "=1+1": BRATS_2021,
        "Zoë, b": (0, 1, 2, 1),
        "cut": BRATS_2021,
        "lone": BRATS_2021,
    }.items():
        save(truth / name / f"{name}_seg.nii.gz", tumour(), values)
        write_volume(Volume(heart(), GRID), truth / name / f"{name}_flair.nii.gz")
    save(found / "=1+1.nii.gz", tumour())
    save(found / "ZOE\u0308, B_pred.NRRD", tumour(), (0, 1, 2, 1))
    for stray in ("cut.nii.gz", "._lone.nii.gz", "notes.txt"):
        (found / stray).write_bytes(b"no image")
    assert (
        main(["evaluate", str(found), str(truth), f"--json={tmp_path}/a.json", f"--csv={tmp_path}/a.csv"])
        == 2
    )
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("BraTS 2017 to 2021", "2 case(s)", "cut: ", "lone: "))
    rows = json.loads((tmp_path / "a.json").read_text())
    assert [(row["case"], row["dice"]) for row in rows] == [("=1+1", 1)] * 5 + [("Zoë, b", 1)] * 5
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["case"] for row in csv.DictReader(file)} == {"'=1+1", "Zoë, b"}
    assert not evaluate(found, truth, cases=["=1+1"]).failures


def test_a_case_does_not_borrow_a_convention_that_cannot_hold_its_values(tmp_path):
    for name, values in (("a", BRATS_2021), ("b", None)):
        save(tmp_path / "truth" / f"{name}.nii", tumour(), values)
        save(tmp_path / "found" / f"{name}.nii", tumour())
    assert [failure.case for failure in evaluate(tmp_path / "found", tmp_path / "truth").failures] == ["b"]


def test_namesakes_from_two_sites_pair_by_place(tmp_path):
    for shift, site in enumerate(("north", "south")):
        save(tmp_path / "truth" / site / "p1" / "seg.nii", tumour(shift), BRATS_2021)
        save(tmp_path / "found" / f"{site}_p1.nii", tumour(shift))
    rows = evaluate(tmp_path / "found", tmp_path / "truth").rows
    assert {(row["case"], row["dice"]) for row in rows} == {("north_p1", 1), ("south_p1", 1)}


def test_a_scan_is_not_scored_as_labels(prediction, tmp_path):
    scan = np.arange(tumour().size, dtype=np.uint16).reshape(GRID.shape_zyx)
    with pytest.raises(InputError, match="like a scan"):
        evaluate(prediction, save(tmp_path / "a.nii", scan))


def test_an_output_never_replaces_an_input(prediction, tmp_path):
    reference = save(tmp_path / "a.nii", tumour(), BRATS_2021)
    with pytest.raises(InputError, match="replace an input"):
        evaluate(prediction, reference, csv=reference)


def test_evaluate_needs_no_torch_and_dice_no_simpleitk(prediction):
    script = (
        "import sys, MultiModalSegLib.evaluation.metrics; assert 'SimpleITK' not in sys.modules;"
        "from MultiModalSegLib.cli.main import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, "evaluate", prediction, prediction, "--convention=brain"], check=True
    )


def test_brats_2015_labels_are_named_for_their_case_folder(tmp_path):
    labels = Volume(np.arange(64, dtype=np.uint8).reshape(4, 4, 4) % 5, Grid.upright((4, 4, 4)))
    stem = "VSD.Brain_3more.XX.O.OT.54517"
    write_volume(labels, tmp_path / "references" / "pat0001" / stem / f"{stem}.mha")
    write_volume(labels, tmp_path / "results" / "pat0001.nii.gz")
    assert {row["case"] for row in evaluate(tmp_path / "results", tmp_path / "references").rows} == {
        "pat0001"
    }


def test_our_own_outputs_among_the_references_are_no_cases(tmp_path):
    cohort, task = tmp_path / "cohort", builtin_task("brain")
    save(cohort / "a" / "a_seg.nii", tumour(), BRATS_2021)
    save(tmp_path / "results" / "a.nii", tumour())
    for name in ("earlier/a.seg.nrrd", "report/maps/a-errors.seg.nrrd"):
        write_labels(Volume(tumour(shift=2), GRID), cohort / name, task, task.structures, "test")
    (cohort / "report" / COMPARISON_MARK).write_text("{}")
    result = evaluate(tmp_path / "results", cohort)
    assert not result.failures and {(row["case"], row["dice"]) for row in result.rows} == {("a", 1)}
