"""A data set's test cases are never trained on, and labels that it does not declare are refused."""

import json
import shutil

import numpy as np
import pytest
from toy_data import QUICK, organs, write_brains, write_organs

from MultiModalSegLib import InputError, train
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.planning import setup as planning
from MultiModalSegLib.workflows.train import check_training

pytestmark = pytest.mark.platform

TINY = QUICK | {"steps": 1}
DESCRIPTION = {"channel_names": {"0": "PET"}, "labels": {"background": 0, "a": 1, "b": 2}}
NNUNET = "images{part}/c{n}_0000.nii.gz", "labels{part}/c{n}.nii.gz"


class Notes(Reporter, list):
    notice = list.append


def write_set(folder, scan, labels, parts=("Tr", "Ts"), description=None):
    """Three cases in the first part, and two in the second."""
    for n in range(5):
        image, _, marks = organs(n, (1, 2))
        write_volume(image, folder / scan.format(n=n, part=parts[n >= 3]))
        write_volume(marks, folder / labels.format(n=n, part=parts[n >= 3]))
    if description:
        (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def numbers(cases):
    return "".join(sorted(item.name[-1] for item in cases))


def split_of(source):
    setup = check_training(source)
    return numbers(setup.training_cases), numbers(setup.validation)


def test_labelled_test_cases_are_scored_and_not_learnt(tmp_path):
    data = write_set(tmp_path / "data", *NNUNET, description=DESCRIPTION)
    spec = train(data, tmp_path / "m", settings=TINY).spec
    assert {(score.cases_from, score.cases) for score in spec.card.scores} == {("Test", 2)}
    assert set(spec.training_fingerprints) == {organs(n)[0].fingerprint() for n in range(3)}


@pytest.mark.parametrize(
    ("scan", "labels", "parts"),
    [
        ("{part}/c{n}_pet.nii", "{part}/c{n}_seg.nii", ("train", "test")),
        ("{part}/c{n}/pet.nii", "{part}/c{n}/seg.nii", ("TrainingData", "MICCAI_TestingData")),
        ("{part}/images/c{n}.nii", "{part}/labels/c{n}.nii", ("learn", "Held-out")),
        ("images_{part}/c{n}.nii", "labels_{part}/c{n}.nii", ("train", "test")),
        ("{part}_{n}_pet.nii", "{part}_{n}_seg.nii", ("train", "test")),
    ],
)
def test_folders_and_names_that_say_test(tmp_path, scan, labels, parts):
    assert split_of(write_set(tmp_path, scan, labels, parts)) == ("012", "34")


@pytest.mark.parametrize(
    "parts", [("test", "test"), ("a", "testis"), ("a", "latest"), ("ses-retest", "ses-test")]
)
def test_words_that_set_nothing_aside(tmp_path, parts):
    assert not check_training(
        write_set(tmp_path, "{part}/c{n}_pet.nii", "{part}/c{n}_seg.nii", parts)
    ).validation


def test_a_test_folder_given_beside_the_training_folder(tmp_path):
    write_set(tmp_path, "{part}/c{n}_pet.nii", "{part}/c{n}_seg.nii", ("train", "test"))
    assert split_of([tmp_path / "train", tmp_path / "test"]) == ("012", "34")


def test_dataset_json_s_test_list_and_unlabelled_test_cases(tmp_path):
    listed = DESCRIPTION | {"test": ["./imagesTr/c3.nii.gz", {"image": "imagesTr/c4.nii.gz"}]}
    write_set(tmp_path, *NNUNET, ("Tr", "Tr"), listed)
    assert split_of(tmp_path) == ("012", "34")
    (tmp_path / "labelsTr" / "c4.nii.gz").unlink()
    assert split_of(tmp_path) == ("012", "3")


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("split", ("train", "Test")), ("cohort", ("stress test", "external test")), ("is_test", ("0", "TRUE"))],
)
def test_a_column_that_says_test(tmp_path, heading, cells):
    write_organs(tmp_path, 5)
    rows = [f"c{n},case{n}_pet.nii.gz,case{n}_seg.nii.gz,{cells[n >= 3]}" for n in range(5)]
    (tmp_path / "list.csv").write_text("\n".join([f"case,pet,label,{heading}", *rows]))
    assert split_of(tmp_path / "list.csv") == ("012", "34")
    check_training(tmp_path / "list.csv", reporter=(notes := Notes()))
    assert heading not in " ".join(note.cause for note in notes if "ot used" in note.cause)


def test_a_zipped_data_set(tmp_path):
    data = write_set(tmp_path / "data", "{part}/c{n}_pet.nii", "{part}/c{n}_seg.nii", ("train", "test"))
    (tmp_path / "zipped").mkdir()
    archive = shutil.make_archive(tmp_path / "zipped" / "set", "zip", data)
    for source in (archive, tmp_path / "zipped"):
        setup = check_training(source, modality="pet")
        assert (numbers(setup.training_cases), numbers(setup.validation)) == ("012", "34")


def test_a_table_whose_files_lie_elsewhere(tmp_path):
    data = write_set(tmp_path / "data", *NNUNET)
    files = zip(sorted(data.glob("images*/*")), sorted(data.glob("labels*/*")), strict=True)
    table = tmp_path / "lists" / "list.csv"
    table.parent.mkdir()
    table.write_text("\n".join(["case,pet,label", *(f"c{n},{a},{b}" for n, (a, b) in enumerate(files))]))
    assert split_of(table) == ("012", "34")


def test_a_run_that_began_on_test_cases_still_resumes_and_says_so(tmp_path, monkeypatch):
    data = write_set(tmp_path / "data", *NNUNET, description=DESCRIPTION)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(planning, "_test_patients", lambda *_: set())
        shutil.rmtree(train(data, tmp_path / "m", settings=TINY).folder)
    train(data, tmp_path / "m", settings=TINY)
    assert "2 test patient(s) among its cases" in (tmp_path / "m.run" / "status.json").read_text()


def test_a_value_that_dataset_json_does_not_list_is_refused(tmp_path):
    write_set(tmp_path, *NNUNET, ("Tr", "Tr"), DESCRIPTION)
    write_volume(organs(2, (2, 3))[2], tmp_path / "labelsTr" / "c2.nii.gz")
    with pytest.raises(InputError, match=r"c2\.nii\.gz holds the value 3,"):
        check_training(tmp_path)


def test_masks_of_1_and_of_255_are_not_two_classes(tmp_path):
    write_organs(tmp_path, 2)
    for n, value in enumerate((1, 255)):
        write_volume(organs(n, (value, value))[2], tmp_path / f"case{n}_seg.nii.gz")
    with pytest.raises(InputError, match="stored differently"):
        check_training(tmp_path)


def as_brats_2023(path):
    labels = read_volume(path)
    write_volume(Volume(np.minimum(labels.voxels_zyx, 3), labels.grid), path)


@pytest.mark.parametrize(
    "names", [("BraTS2021_00001", "BraTS-GLI-00002-000"), ("BraTS2021_1", "BraTS2021_2")]
)
def test_brats_2021_and_2023_are_read_case_by_case(tmp_path, names):
    write_brains(tmp_path, names)
    as_brats_2023(tmp_path / names[1] / f"{names[1]}_seg.nii.gz")
    setup = check_training(tmp_path)
    values = {item.name: item.convention.values for item in setup.cases}
    assert (values[names[0]]["4"], values[names[1]]["3"]) == ("ET", "ET")


def test_mixed_values_under_other_names_are_not_four_classes(tmp_path):
    as_brats_2023(write_brains(tmp_path, "ab") / "b" / "b_seg.nii.gz")
    with pytest.raises(InputError, match="more than one label convention"):
        check_training(tmp_path)
    assert [item.convention.name for item in check_training(tmp_path, convention="brain").cases] == [
        "brats2021",
        "brain",
    ]
