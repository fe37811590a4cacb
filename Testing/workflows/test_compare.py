import csv
import json
import os
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from label_samples import GRID, figures, save, save_segmentation, tumour
from small_cases import write_brain
from untrained import write_model

from MultiModalSegLib import InputError, compare, evaluate, segment
from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.evaluation.comparison import Comparison
from MultiModalSegLib.io.images import read_labels, read_volume
from MultiModalSegLib.models.folder import open_model, write_description
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.schema import parse, to_json
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.workflows.comparison import model_runs

pytestmark = pytest.mark.platform

CASES = ("a", "b", "c")
BRATS_2021 = (0, 1, 2, 4)


@pytest.fixture
def cohort(tmp_path):
    for seed, name in enumerate(CASES):
        write_brain(tmp_path / "cohort", name, seed)
    return tmp_path / "cohort"


@pytest.fixture
def models(tmp_path):
    return [write_model(tmp_path / "one", seed=1), write_model(tmp_path / "two", seed=2, members=2)]


def value_of(*arguments):
    """As the panel gets it from the worker."""
    outcome = run_command(["compare", *map(str, arguments)], SILENT)
    assert parse(Comparison, json.loads(to_json(outcome.value)), "result").cases == outcome.value.cases
    return json.loads(to_json(outcome.value)), outcome.exit_code


def fresh(result):
    return {(case.case, entry.model) for case in result.cases for entry in case.entries if not entry.resumed}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_cohort_scores_as_segment_and_evaluate_do(cohort, models, tmp_path, monkeypatch):
    reads = []
    read_exam = model_runs.read_exam
    monkeypatch.setattr(
        model_runs, "read_exam", lambda case, task: reads.append(case.name) or read_exam(case, task)
    )
    result = compare(cohort, tmp_path / "out", models=models, ensemble=True)
    assert reads == list(CASES)
    assert [one.name for one in result.contenders] == ["one", "two", "two/fold0", "two/fold1", "ensemble"]
    scores = {
        one.name: figures(r for r in result.rows if (r["case"], r["model"]) == ("b", one.name))
        for one in result.contenders
    }
    assert len({str(one) for one in scores.values()}) == 5
    for name, used in (("two", models[1]), ("ensemble", models)):
        segment(cohort / "b", tmp_path / "b.nii", model=used)
        assert figures(evaluate(tmp_path / "b.nii", cohort / "b" / "b_seg.nii.gz").rows) == pytest.approx(
            scores[name]
        )
    assert len(json.loads(result.files["scores.json"].read_text())) == 3 * 5 * 5
    assert {(test["model"], test["other"]) for test in result.tests} == {("two", "one"), ("ensemble", "one")}
    assert "fold0" not in result.files["summary.md"].read_text(encoding="utf-8")
    page = Page(result.files["report.html"])
    assert len(page.links) == 2 + 1 + 3  # box plots, volumes, worst cases
    assert all(link.startswith("data:image/png") for link in page.links)


def test_it_resumes_and_is_never_stale(cohort, models, tmp_path):
    class Interrupt(Reporter):
        def progress(self, stage, fraction):
            if stage.startswith("b: two"):
                raise KeyboardInterrupt

    def run(reporter=SILENT):
        return compare(cohort, cohort / "out", models=models, members=False, report=False, reporter=reporter)

    with pytest.raises(KeyboardInterrupt):
        run(Interrupt())
    first = run()
    assert fresh(first) == {("b", "two"), ("c", "one"), ("c", "two")}
    assert not fresh(again := run())
    assert again.rows == first.rows

    shutil.copyfile(models[1] / "fold1.safetensors", models[0] / "fold0.safetensors")
    shutil.copyfile(cohort / "b" / "b_t2.nii.gz", cohort / "a" / "a_t2.nii.gz")
    first.cases[2].entries[1].file.write_bytes(b"damaged")
    changed = run()
    assert fresh(changed) == {("a", "one"), ("b", "one"), ("c", "one"), ("a", "two"), ("c", "two")}
    clean = compare(cohort, tmp_path / "clean", models=models, members=False, report=False)
    assert [row["dice"] for row in changed.rows] == [row["dice"] for row in clean.rows]
    assert figures(changed.rows[10:15]) != figures(first.rows[10:15])  # the same scans, other weights

    reference = read_labels(cohort / "a" / "a_seg.nii.gz")[0]
    save(cohort / "a" / "a_seg.nii.gz", np.roll(reference.voxels_zyx, 2, 0), grid=reference.grid)
    assert not fresh(rescored := run())
    assert rescored.rows[:10] != changed.rows[:10]


def test_a_resumed_case_accounts_for_the_files_that_lie_there_now(cohort, models, tmp_path):
    def run():
        result = compare(cohort / "a", tmp_path / "out", models=models[:1], report=False)
        return fresh(result), " ".join(note.cause for note in result.cases[0].notes)

    stray = shutil.copyfile(cohort / "b" / "b_t2.nii.gz", cohort / "a" / "a_adc.nii.gz")
    assert "a_adc" in run()[1]
    stray.rename(stray.with_name("a_swi.nii.gz"))
    ran, said = run()
    assert not ran and "a_swi" in said and "a_adc" not in said


def test_trained_on_marks_and_a_model_that_cannot_do_a_case(cohort, models, tmp_path):
    seen = read_volume(cohort / "b" / "b_flair.nii.gz").fingerprint()
    spec = open_model(models[0]).spec
    write_description(models[0], replace(spec, training_fingerprints=(seen,), inputs_optional=True))
    (cohort / "c" / "c_t2.nii.gz").unlink()
    value, exit_code = value_of(
        cohort, "--model", models[0], "--model", models[1], "--no-members", "-o", tmp_path / "out"
    )
    marks = {(row["case"], row["model"]): row["trained_on"] for row in value["rows"]}
    assert [marks[case, "one"] for case in CASES] == [False, True, False]
    assert marks["b", "two"] is None
    assert exit_code == 2
    assert [(one["case"], one["model"]) for one in value["failures"]] == [("c", "two")]
    assert {(row["model"], row["dice_undefined"]) for row in value["summary"]} == {("one", 0), ("two", 1)}
    text = "".join(Page(tmp_path / "out" / "report.html").texts)
    assert all(part in text for part in ("also needs t2", "one (trained on it)", "no model was trained on"))
    assert "one was trained on 1 of these" in (tmp_path / "out" / "summary.tex").read_text()


def test_the_baseline_is_a_name_or_a_folder_and_members_are_tested_on_request(cohort, models, tmp_path):
    def pairs(*options):
        given = ["--model", models[0], "--model", models[1], "--cases", "a,b", "--no-report", *options]
        value, _ = value_of(cohort, *given, "-o", tmp_path / "out")
        return {(test["model"], test["other"]) for test in value["tests"]}

    with pytest.raises(InputError, match="one, two, two/fold0"):
        pairs("--baseline", "three")
    assert not (tmp_path / "out").exists()
    assert pairs("--baseline", models[1]) == {("one", "two")}
    assert pairs("--baseline", "TWO", "--test-members") == {
        (n, "two") for n in ("one", "two/fold0", "two/fold1")
    }


def test_one_case_gives_the_panel_what_it_shows(tmp_path):
    predicted = tumour()
    predicted[3, 4:20, 5:22], predicted[18, 24, 28], predicted[8, 10, 11] = 0, 2, 3
    drawn = save_segmentation(
        tmp_path / "b.seg.nrrd", [tumour()], [("necrosis", 0, 1), ("edema", 0, 2), ("cavity", 0, 3)]
    )
    arguments = [
        "--segmentation",
        f"mine={save(tmp_path / 'a.nii', predicted)}",
        "--segmentation",
        f"a:b={drawn}",
    ]
    arguments += [
        "--reference",
        save(tmp_path / "r.nii", tumour(), BRATS_2021),
        "-o",
        tmp_path / "out",
        "--no-report",
    ]
    value, exit_code = value_of(*arguments)
    (case,) = value["cases"]
    rows = {(row["model"], row["structure"]): row for row in value["rows"]}
    assert exit_code == 0
    assert rows["mine", "WT"]["worst_lps_mm"] == pytest.approx([28 * 0.8, 24, 18 * 2])
    assert "dice" in rows["a:b", "ED"]["best"]
    assert "dice" not in rows["mine", "ED"]["best"]
    assert {metric["key"]: metric["best"] for metric in value["metrics"]}["hd95_mm"] == "low"
    errors = labels_on(read_labels(tmp_path / case["entries"][0]["error_map"])[0], GRID)
    assert np.bincount(errors.ravel()).tolist()[1:] == [16 * 17, 1, 1]
    assert (errors[18, 24, 28], errors[8, 10, 11]) == (2, 3)

    assert rows["a:b", "ET"]["dice"] is None
    unmatched = case["readings"][2]["matches"][2]
    value, _ = value_of(*arguments, "--match", f"{unmatched['key']}=ET")
    assert {row["dice"] for row in value["rows"] if row["model"] == "a:b"} == {1}


def test_without_a_reference_there_is_agreement(models, tmp_path):
    files, _ = write_brain(tmp_path, "a")
    arguments = [text for name, path in files.items() for text in ("--input", f"{name}={path}")]
    value, _ = value_of(*arguments, "--model", models[0], "--model", models[1], "-o", tmp_path / "out")
    (case,) = value["cases"]
    one, two = (read_labels(tmp_path / entry["file"])[0] for entry in case["entries"])
    differing = labels_on(read_labels(tmp_path / case["disagreement_map"])[0], one.grid)
    one, two = one.voxels_zyx, two.voxels_zyx
    assert differing.any()
    assert np.array_equal(differing, (one != two) * (1 + (one * two > 0)))
    agreement = {row["structure"]: row["dice"] for row in value["agreement"]}
    assert agreement["WT"] == pytest.approx(2 * (one * two > 0).sum() / ((one > 0).sum() + (two > 0).sum()))
    assert not value["rows"]
    assert all(entry["seconds"] > 0 for entry in case["entries"])
    assert "Agreement" in Page(tmp_path / "out" / "report.html").texts
    with pytest.raises(InputError, match="no reference"):
        compare(files, tmp_path / "out", models=models[0])


def test_names_stay_text(tmp_path):
    names = ["<script>alert(1)<", "=1+1", "Zoë, $\\bad$"]
    if os.name == "nt":  # A file's name cannot hold <, > or a backslash there.
        names = ["=1+1", "Zoë, $_^bad$"]
    segments = [
        (name, 0, value) for value, name in enumerate(["<script>x</script>", "=1+1", "é, $\\bad$"], 1)
    ]
    for folder, shift in (("truth", 0), ("found", 1)):
        (tmp_path / folder).mkdir()
        for name in names:
            path = save_segmentation(tmp_path / "plain.seg.nrrd", [tumour(shift)], segments)
            path.rename(tmp_path / folder / f"{name}.seg.nrrd")
    contenders = {"@<b>../x": tmp_path / "found", "-$\\bad$": tmp_path / "truth"}
    result = compare(None, tmp_path / "out", segmentations=contenders, reference=tmp_path / "truth")
    page = Page(result.files["report.html"])
    assert "script" not in page.tags
    assert {case.case for case in result.cases} <= set(names)
    assert {*(case.case for case in result.cases), *contenders, *(name for name, *_ in segments)} <= set(
        page.texts
    )
    with result.files["scores.csv"].open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["structure"] for row in rows} == {"<script>x</script>", "'=1+1", "é, $\\bad$"}
    assert {row["model"] for row in rows} == {f"'{name}" for name in contenders}
    assert "'=1+1" in {row["case"] for row in rows}


def test_a_result_given_back_as_input_is_not_replaced(cohort, models, tmp_path):
    first = compare(cohort / "a", tmp_path / "out", models=models[0], report=False)
    with pytest.raises(InputError, match="replace an input"):
        compare(cohort / "a", tmp_path / "out", models=models[0], reference=first.cases[0].entries[0].file)


def test_an_earlier_result_is_no_reference(cohort, models, tmp_path):
    folder = tmp_path / "alone"
    shutil.copytree(cohort, folder, ignore=shutil.ignore_patterns("b*", "c*", "*_seg*"))
    (scan,) = folder.rglob("a_flair*")
    for _ in range(2):  # nor is it an input that must not be replaced
        segment(folder, scan.with_name("a_seg.nii.gz"), model=models[0])
    result = compare(folder, tmp_path / "out", models=models, report=False)
    assert result.agreement and not result.rows


def test_a_users_files_in_the_output_folder_survive(cohort, models, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "summary.csv").write_text("my own")
    drawn = shutil.copy(next(cohort.rglob("b_seg*")), tmp_path / "mine" / "b.nii.gz")
    with pytest.raises(InputError, match=r"summary\.csv"):
        compare(cohort, tmp_path / "mine", models=models)
    with pytest.raises(InputError, match=r"b\.nii\.gz would replace"):
        segment(cohort, tmp_path / "mine", model=models[0])
    assert (tmp_path / "mine" / "summary.csv").read_text() == "my own"
    assert drawn.read_bytes() == next(cohort.rglob("b_seg*")).read_bytes()
