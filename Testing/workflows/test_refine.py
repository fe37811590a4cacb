"""`refine` from files to a file, and training a click model."""

import numpy as np
import pytest
from click_samples import two_balls, write_click_model
from toy_data import QUICK, write_brains, write_organs

from MultiModalSegLib import InputError, refine, segment, train
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import read_labels, write_volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.workflows.add_case import add_case

HEART = builtin_task("heart")
IN_FIRST, IN_SECOND = (19.5, 30, 30), (129, 30, 30)


@pytest.fixture
def heart(tmp_path):
    """The arguments of `refine` for a result in which the first ball is the left ventricle."""
    scan, (ball, _) = two_balls()
    write_volume(scan, tmp_path / "scan.nii")
    labels = Volume(ball * np.uint8(3), scan.grid)
    write_labels(labels, tmp_path / "made.nii.gz", HEART, HEART.structures, "MultiModalSeg 0.4.0 (heart)")
    model = write_click_model(tmp_path / "model", "heart")
    return {"labels": tmp_path / "made.nii.gz", "inputs": {"mr": tmp_path / "scan.nii"}, "model": model}


def command(heart, *arguments):
    given = ["--labels", heart["labels"], "--mr", heart["inputs"]["mr"], "--model", heart["model"]]
    return main(["refine", *map(str, [*given, *arguments])])


def test_the_command_applies_the_clicks_in_order_and_marks_the_result(heart, tmp_path, capsys):
    output = tmp_path / "korrigiert ä.nii.gz"
    assert (
        command(heart, "--remove", "lv", *IN_FIRST, "--add", "Right ventricle", *IN_SECOND, "-o", output) == 0
    )
    assert "Right ventricle" in capsys.readouterr().out
    written, (_, second) = read_label_map(output), two_balls()[1]
    assert dice(written.volume.voxels_zyx > 0, second) > 0.95 and written.volume.voxels_zyx.max() == 5
    assert (written.provenance.state, written.provenance.models) == ("corrected", ("heart",))
    result = refine(**heart, clicks=[("remove", "LV", IN_FIRST), ("add", "RV", IN_SECOND)])
    assert np.array_equal(result.labels, written.volume.voxels_zyx)
    assert add_case(tmp_path / "cases", "one", heart["inputs"], output).is_dir()


def test_labels_that_are_cut_down_to_their_segments_grow_to_the_scan(heart, tmp_path):
    whole, clicks = read_labels(heart["labels"])[0], [("add", "RV", IN_SECOND)]
    cut = whole.cropped(bounding_box(whole.voxels_zyx))
    write_labels(cut, tmp_path / "cut.seg.nrrd", HEART, HEART.structures, "Another program")
    result = refine(**heart | {"labels": tmp_path / "cut.seg.nrrd"}, clicks=clicks)
    assert np.array_equal(result.labels, refine(**heart, clicks=clicks).labels)


def test_labels_from_elsewhere_are_matched_and_what_is_left_out_is_named(heart, tmp_path):
    scan, (one, other) = two_balls()
    write_volume(Volume((40 * one + 41 * other).astype(np.uint8), scan.grid), tmp_path / "theirs.nrrd")
    theirs = heart | {"labels": tmp_path / "theirs.nrrd", "match": {"40": "LA", "41": "none"}}
    result = refine(**theirs, clicks=[("add", "RV", IN_SECOND)], output=tmp_path / "out.nrrd")
    assert np.array_equal(result.labels == 2, one)
    assert read_label_map(tmp_path / "out.nrrd").names == ("LA", "RV")
    assert any(note.is_warning and "41" in note.cause for note in result.notes)
    with pytest.raises(InputError, match="did not write"):
        refine(**theirs, clicks=[("add", "RV", IN_SECOND)], output=theirs["labels"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "No click"),
        (("--add", "LV", -19.5, -30, 30), "outside the scan"),
        (("--add", "WT", *IN_FIRST), "no structure 'WT'"),
        (("--add", "LV", "1,5", 2, 3), "three numbers"),
        (("--add", "LV", "nan", 2, 3), "three numbers"),
        (("--add", "LV", *IN_FIRST, "--model", "heart"), "takes no clicks"),
    ],
)
def test_a_bad_click_is_named_and_writes_nothing(heart, tmp_path, capsys, arguments, message):
    assert command(heart, *arguments, "-o", tmp_path / "out.nii.gz") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out.nii.gz").exists()


def test_a_click_model_does_not_segment(heart):
    with pytest.raises(InputError, match="cannot segment"):
        segment(heart["inputs"], model=heart["model"], force=True)


def test_a_tumour_that_is_not_subdivided_stays_so(tmp_path):
    case, brain = write_brains(tmp_path, ["one"]) / "one", builtin_task("brain")
    truth, model = read_labels(case / "one_seg.nii.gz")[0], write_click_model(tmp_path / "model")
    empty = Volume(np.zeros_like(truth.voxels_zyx), truth.grid)
    write_labels(empty, tmp_path / "empty.nii.gz", brain, [brain.undivided.structure], "MultiModalSeg")
    given = tmp_path / "empty.nii.gz", {"flair": case / "one_flair.nii.gz"}
    place = truth.grid.to_lps_mm(np.argwhere(truth.voxels_zyx == 2)[0])
    assert set(np.unique(refine(*given, [("add", "WT", place)], model=model).labels)) == {0, 5}
    with pytest.raises(InputError, match="Click on WT"):
        refine(*given, [("add", "ET", place)], model=model)


def test_a_click_model_is_trained_for_a_users_task_and_found_in_the_catalogue(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path))
    data, models = write_organs(tmp_path / "organs", 4), tmp_path / "models"
    segmenter = train(data, models / "organs", settings=QUICK)
    scans = {name: data / f"case0_{name}.nii.gz" for name in ("pet", "adc")}
    truth = read_labels(data / "case0_seg.nii.gz")[0]
    empty = Volume(np.zeros_like(truth.voxels_zyx), truth.grid)
    write_labels(empty, tmp_path / "none.nrrd", segmenter.spec.task, segmenter.spec.task.structures, "")
    click = [("add", "300", truth.grid.to_lps_mm(np.argwhere(truth.voxels_zyx == 300).mean(axis=0)))]
    with pytest.raises(InputError, match="no click model"):
        refine(tmp_path / "none.nrrd", scans, click)
    settings = QUICK | {"steps": 40, "clicks.errors_from": "organs", "clicks.guesses": 1}
    model = train(data, models / "organ-clicks", recipe="clicks", settings=settings)
    assert all("30 clicks" in score.cases_from for score in model.spec.card.scores) and model.spec.card.scores
    result = refine(tmp_path / "none.nrrd", scans, click)
    assert result.model == "organ-clicks" and dice(result.labels == 300, truth.voxels_zyx == 300) > 0.7
