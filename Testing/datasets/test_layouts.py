import json
import subprocess
import sys

import numpy as np
import pytest

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.finding import find_cases, guess_task
from MultiModalSegLib.datasets.lists import read_case_list
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.io.results import OUTPUT_ENDINGS, write_labels

pytestmark = pytest.mark.platform

BRAIN, HEART = builtin_tasks()["brain"], builtin_tasks()["heart"]


def make(folder, *names, **description):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    if description:
        (folder / "dataset.json").write_text(json.dumps(description), encoding="utf-8-sig")


def listed(source, **options):
    """The file names of each case's scans and labels."""
    return {
        case.name: case.problem
        or {name: path.name for name, path in (case.scans | {"labels": case.labels}).items() if path}
        for case in find_cases(source, guess_task(source), **options)
    }


def test_decathlon_heart(tmp_path):
    names = [
        "imagesTr/la_003.nii.gz",
        "imagesTr/._la_003.nii.gz",
        "labelsTr/la_003.nii.gz",
        "imagesTs/la_001.nii.gz",
    ]
    make(tmp_path, *names, modality={"0": "MRI"})
    labelled = {"la_003": {"mr": "la_003.nii.gz", "labels": "la_003.nii.gz"}}
    assert (
        listed(tmp_path)
        == listed(tmp_path / "dataset.json")
        == labelled | {"la_001": {"mr": "la_001.nii.gz"}}
    )
    assert listed(tmp_path / "imagesTr") == labelled
    assert find_cases(tmp_path / "imagesTr", HEART)[0].labels == tmp_path / names[2]


def test_nnunet_channels(tmp_path):
    make(
        tmp_path, *(f"imagesTr/b_{case}_000{n}.nii" for case in (1, 2) for n in range(3)), "labelsTr/b_1.nii"
    )
    assert all(case.problem[0].option == "order" for case in find_cases(tmp_path, BRAIN))
    assert find_cases(tmp_path, BRAIN, order=["t1", "none", "t2"])[0].scans["t2"].name == "b_1_0002.nii"
    make(tmp_path, channel_names={"1": "T1c", "0": "FLAIR", "2": "ADC"})
    assert listed(tmp_path) == {
        "b_1": {"flair": "b_1_0000.nii", "t1ce": "b_1_0001.nii", "labels": "b_1.nii"},
        "b_2": {"flair": "b_2_0000.nii", "t1ce": "b_2_0001.nii"},
    }


def test_four_digits_may_be_a_channel_or_a_case_number(tmp_path):
    make(tmp_path / "a", "images/h1_0000.nii", "labels/h1.nii", channel_names={"0": "CT"})
    assert listed(tmp_path / "a") == {"h1": {"ct": "h1_0000.nii", "labels": "h1.nii"}}
    make(tmp_path / "b", "ct_0000.nii", "ct_0001.nii")
    assert list(listed(tmp_path / "b")) == ["ct_0000", "ct_0001"]


def test_brats_2015(tmp_path):
    stems = {"t1": "MR_T1.54513", "t1ce": "MR_T1c.54514", "t2": "MR_T2.54515", "flair": "MR_Flair.54512"}
    stems = {key: f"VSD.Brain.XX.O.{stem}" for key, stem in stems.items()}
    stems["labels"] = "VSD.Brain_3more.XX.O.OT.54517"
    cases = ("brats_2013_pat0001_1", "brats_tcia_pat105_0001")
    make(tmp_path, *(f"HGG/{case}/{stem}/{stem}.mha" for case in cases for stem in stems.values()))
    files = {key: f"{stem}.mha" for key, stem in stems.items()}
    assert listed(tmp_path) == dict.fromkeys(cases, files)
    assert listed(tmp_path / "HGG" / cases[0]) == {cases[0]: files}


def test_a_folder_for_each_sequence(tmp_path):
    make(tmp_path, *(f"{kind}/{case}.nii" for kind in ("T1", "FLAIR", "labels") for case in "ab"))
    assert listed(tmp_path) == {c: dict.fromkeys(("t1", "flair", "labels"), f"{c}.nii") for c in "ab"}


@pytest.mark.parametrize("case", ["visit (2)", "a [b] c", "Zoe\u0308", "(x) 1"])
def test_case_names_stay_whole(case):
    assert parse_name(f"{case}_t1.nii", BRAIN).case == parse_name(f"{case}.nii", HEART).case == case


@pytest.mark.parametrize("ending", OUTPUT_ENDINGS)
def test_results_beside_the_scans_change_nothing(tmp_path, ending):
    make(tmp_path, "ct_1_image.nii", "ct_1_label.nii")
    before = listed(tmp_path)
    labels = Volume(np.ones((4, 4, 4), np.uint8), Grid.upright((4, 4, 4)))
    for name in ("ct_1", "result", "ct_1_seg"):
        write_labels(labels, tmp_path / f"{name}{ending}", HEART, HEART.structures, "test")
    assert listed(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "case,t1,flair,label\nZoë 1,d/a.nii,d/b.nii,d/c.nii\n"),
        (
            "a.CSV",
            "\ufeffStudy 7;;;\r\n\r\nCase ID;T1w;FLAIR path;Seg;Age\r\n"
            "Zoë 1;d\\a.nii;d\\b.nii;d\\c.nii;4,5\r\n;;;\r\n",
        ),
        (
            "a.json",
            '\ufeff[{"id": "Zoë 1", "t1": "d/a.nii", "flair": "d/b.nii", "t2": null, "label": "d/c.nii"}]',
        ),
    ],
)
def test_tables_of_files(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert listed(tmp_path / name) == {"Zoë 1": {"t1": "a.nii", "flair": "b.nii", "labels": "c.nii"}}
    assert find_cases(tmp_path / name, BRAIN)[0].labels == tmp_path / "d" / "c.nii"
    assert read_case_list(tmp_path / name) == ["Zoë 1"]


def test_a_table_of_hearts_and_its_mistakes(tmp_path):
    (table := tmp_path / "a.csv").write_text("image,modality\na.nii,CT\nb.nii,MRI\nc.nii,\n")
    cases = listed(table)
    assert (cases["a"], cases["b"]) == ({"ct": "a.nii"}, {"mr": "b.nii"})
    assert cases["row3"][0].option == "modality"
    for text, cause in [("case,ct\na,a.nii\nA,b.nii\n", "2 times"), ("x,y\n1,2\n", "lists no scans")]:
        table.write_text(text)
        with pytest.raises(InputError, match=cause):
            listed(table)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "007\r\nb 2\r\n\r\n"),
        ("a.csv", '\ufeffsep=;\r\nAge;Patient ID\r\n40;"007"\r\n51;b 2\r\n'),
        ("a.csv", "case\n007\nb 2"),
        ("a.json", '\ufeff["007", "b 2"]'),
        ("a.json", '{"cases": ["007", "b 2"]}'),
    ],
)
def test_case_lists(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_case_list(tmp_path / name) == ["007", "b 2"]


def test_a_case_list_may_be_longer_than_a_file_name():
    names = [f"case{number}" for number in range(100)]
    assert read_case_list(";".join(names)) == names


def test_finding_and_writing_files_loads_no_dicom_library_or_torch(tmp_path):
    make(tmp_path, "notes.txt")
    write_volume(Volume(np.ones((4, 4, 4), np.uint8), Grid.upright((4, 4, 4))), tmp_path / "a_t1.nii")
    code = (
        "import sys, pathlib, MultiModalSegLib.cli.arguments, MultiModalSegLib.io.results\n"
        "from MultiModalSegLib.datasets.finding import find_cases, guess_task\n"
        "find_cases(folder := pathlib.Path(sys.argv[1]), guess_task(folder))\n"
        "assert not {'pydicom', 'highdicom', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
