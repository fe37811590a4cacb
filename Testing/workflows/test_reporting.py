"""Warnings are shown where they matter, failures stop no cohort, and nothing is lost or leaked."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from small_cases import write_brain, write_heart
from untrained import write_model

from MultiModalSegLib import InputError, Note, compare, evaluate, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets import read_ahead
from MultiModalSegLib.io.images import read_labels
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.workflows import evaluate as evaluating
from MultiModalSegLib.workflows import segment_case
from MultiModalSegLib.workflows.comparison import model_runs

CUT_OFF = Note("The scan cuts off ED.", code="cut-off", subject="ED", level="warning")
LEFT_OUT = Note("A finding of 0.8 ml was left out.", place_lps_mm=(12.2, -30.0, 41.0), level="warning")


@pytest.fixture
def cohort(tmp_path):
    for seed, name in enumerate("abc"):
        write_brain(tmp_path / "Jane Doe's scans", name, seed)
    return tmp_path / "Jane Doe's scans"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "one", seed=1)


@pytest.fixture
def in_case_b(monkeypatch):
    """Takes a function that changes case b's segmentation, or raises. The other cases have no notes."""
    segment_exam = segment_case.segment_exam

    def install(change):
        def changed(opened, *arguments):
            result = replace(segment_exam(opened, *arguments), notes=())
            return change(result) if "b_t1ce" in opened.exam.sources["t1ce"] else result

        for module in (segment_case, model_runs):
            monkeypatch.setattr(module, "segment_exam", changed)

    return install


def warn(result):
    return replace(result, notes=(CUT_OFF, LEFT_OUT))


def run(capsys, *arguments):
    exit_code = main(list(map(str, arguments)))
    return exit_code, *capsys.readouterr()


def test_segment_shows_inputs_and_warnings_and_lists_the_cases(cohort, model, in_case_b, tmp_path, capsys):
    in_case_b(warn)
    exit_code, out, _ = run(capsys, "segment", cohort, "--model", model, "-o", tmp_path / "out")
    a, b, _, sheets, ending = out.split("\n\n")
    assert exit_code == 0 and "measures.csv" in sheets
    assert f"flair is {cohort / 'a' / 'a_flair.nii.gz'}" in a and "at least" not in a
    assert [line.split()[0] for line in b.splitlines() if "at least" in line and "(!)" in line] == ["ED"]
    assert "\nWarning: The scan cuts off ED." in b and "(12, -30, 41) mm" in b
    assert [line[:13] for line in ending.splitlines()] == ["1 case(s) to ", *["  b: Warning:"] * 2]


def test_compare_marks_the_figures_also_when_it_resumes(cohort, model, in_case_b, tmp_path, capsys):
    in_case_b(warn)
    for _ in range(2):
        _, out, _ = run(capsys, "compare", cohort, "--model", model, "-o", tmp_path / "out")
        assert [line.split()[1] for line in out.splitlines() if "(!)" in line] == ["ED", "WT"]
        assert out.split("\n\n")[-1].startswith("1 case(s) to look at:\n  b: Warning: The scan cuts off ED.")
        rows = json.loads((tmp_path / "out" / "scores.json").read_text())
        marked = [(row["case"], row["structure"], row["at_least"]) for row in rows if row["warning"]]
        assert marked == [("b", "ED", True)]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Warning: The scan cuts off ED." in page and "(!)</td>" in page and ">at least " in page


@pytest.mark.parametrize("error", [ZeroDivisionError("odd"), MemoryError(), PermissionError(13, "Denied")])
def test_a_cohort_goes_on_past_any_error(error, cohort, model, in_case_b, tmp_path, monkeypatch, capsys):
    def fail(*arguments):
        raise error

    in_case_b(fail)
    result = segment(cohort, tmp_path / "out", model=model)
    assert [case.case for case in result.cases] == ["a", "c"] and list(result.to_look_at) == ["b"]
    compared = compare(cohort, tmp_path / "compared", models=model, report=False)
    assert [case.case for case in compared.cases] == ["a", "c"] and list(compared.to_look_at) == ["b"]
    score = evaluating.score
    monkeypatch.setattr(
        evaluating, "score", lambda one, true: fail() if "a_seg" in true.reading.file else score(one, true)
    )
    assert [failure.case for failure in evaluate(tmp_path / "out", cohort, cases="a,c").failures] == ["a"]
    exit_code, _, err = run(capsys, "segment", cohort / "b", "--model", model, "-o", tmp_path / "b.nii")
    assert exit_code == (1 if isinstance(error, ZeroDivisionError) else 2)
    assert err.startswith("Error: ") and err.count("\n") == 1


@pytest.mark.parametrize("relative", [False, True])
def test_no_path_is_in_the_report_or_the_tables(relative, cohort, model, in_case_b, tmp_path, monkeypatch):
    def fail(result):
        raise PermissionError(13, "Denied", "/else where/secret/cache")

    in_case_b(fail)
    (cohort / "c" / "c_t2.nii.gz").write_bytes(b"damaged")
    monkeypatch.chdir(model)
    given = Path("..", cohort.name) if relative else cohort
    result = compare(given, tmp_path / "out", models=model)
    assert "secret" in result.failures[0].text() and "Jane" in result.failures[1].text()
    for file in result.files.values():
        content = file.read_bytes()
        assert not [part for part in (tmp_path.name, "Jane Doe", "secret") if part.encode() in content], file
    assert "c_t2.nii.gz" in result.files["report.html"].read_text(encoding="utf-8")


@pytest.mark.parametrize("option", ["mask", "save_mask"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_mask_for_a_heart_is_refused_before_any_work(option, count, tmp_path, monkeypatch):
    for seed in range(count):
        write_heart(tmp_path / "hearts", "ct", seed)
    monkeypatch.setattr(read_ahead.ReadAhead, "__init__", lambda *_: pytest.fail("A scan was read."))
    with pytest.raises(InputError, match="takes no mask") as caught:
        segment(tmp_path / "hearts", tmp_path / "out", task="heart", **{option: tmp_path / "mask.nii"})
    assert [note.option for note in caught.value.notes] == [option]


def test_the_order_of_the_models_changes_no_name_and_no_score(cohort, tmp_path):
    namesakes = [write_model(tmp_path / folder / "m", seed) for seed, folder in enumerate("xy")]
    models = [*namesakes, write_model(tmp_path / "k", 2)]
    one, other = (
        compare(cohort / "a", tmp_path / "out", models=given, ensemble=True, report=False)
        for given in (models, models[::-1])
    )
    assert all(entry.resumed for entry in other.cases[0].entries)
    scores = [{(r["model"], r["structure"]): r["dice"] for r in found.rows} for found in (one, other)]
    assert scores[0] == scores[1]
    assert segment(cohort / "a", model=models).cases[0].models == ("k", "m", "m")


@pytest.mark.parametrize("record_is_lost", [False, True])
def test_an_edit_in_a_comparison_is_kept_and_not_scored(record_is_lost, cohort, model, tmp_path, capsys):
    first = compare(cohort / "a", tmp_path / "out", models=model, report=False)
    (entry,) = first.cases[0].entries
    edits = {}
    for file in (entry.file, entry.error_map):
        image = sitk.ReadImage(file)
        image[2:9, 2:9, 2:9] = int(image[2, 2, 2] != 1)
        sitk.WriteImage(image, file)
        edits[file] = file.read_bytes()
        if record_is_lost:
            file.with_name(f".{file.name}.json").unlink()
    for resumed in (False, True):
        again = compare(cohort / "a", tmp_path / "out", models=model, report=False)
        assert [row["dice"] for row in again.rows] == [row["dice"] for row in first.rows]
        assert again.cases[0].entries[0].resumed == resumed
        assert {file: file.read_bytes() for file in edits} == edits
    out = run(capsys, "compare", cohort / "a", "--model", model, "--no-report", "-o", tmp_path / "out")[1]
    assert all(f"{file} may hold someone's edits" in out for file in edits)


def test_compare_takes_a_task_where_no_model_says_it(cohort, model, tmp_path):
    labels = shutil.copy(cohort / "a" / "a_seg.nii.gz", tmp_path / "drawn.nii.gz")
    with pytest.raises(InputError, match="not heart"):
        compare(cohort, tmp_path / "out", models=model, task="heart")
    with pytest.raises(InputError):
        compare(None, tmp_path / "out", segmentations={"x": labels}, reference=labels, task="lung")
    rows = compare(None, tmp_path / "out", segmentations={"x": labels}, reference=labels, task="brain").rows
    assert "WT" in [row["structure"] for row in rows] and np.allclose([row["dice"] for row in rows], 1)


@pytest.mark.parametrize("name", ["core.nii.gz", "core.mha", "core.seg.nrrd", "resaved.seg.nrrd"])
def test_a_result_of_the_core_alone_is_scored_on_that_alone(name, cohort, tmp_path):
    task, reference, file = builtin_task("brain"), cohort / "a" / "a_seg.nii.gz", tmp_path / name
    truth = read_labels(reference)[0]
    core = Volume(np.array([0, 1, 0, 0, 3], np.uint8)[truth.voxels_zyx], truth.grid)
    write_labels(core, file, task, [one for one in task.structures if one.name != "ED"], "MultiModalSeg 1")
    if name.startswith("resaved"):  # Slicer keeps the segments' fields, but not the file's mark
        image = sitk.ReadImage(file)
        for key in [key for key in image.GetMetaDataKeys() if not key.startswith("Segment")]:
            image.EraseMetaData(key)
        sitk.WriteImage(image, file)
    compared = compare(cohort / "a", tmp_path / "out", segmentations={"core": file})
    for rows in (evaluate(file, reference).rows, compared.rows):
        scores = {row["structure"]: row["dice"] for row in rows}
        assert scores == {"NCR": 1, "ET": 1, "TC": 1, "ED": None, "WT": None}
    assert {row["structure"] for row in evaluate(reference, file).rows} == {"NCR", "ET", "TC"}
