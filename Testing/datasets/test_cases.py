import pytest

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.names import recognise_input

pytestmark = pytest.mark.platform

BRAIN, HEART = builtin_tasks()["brain"], builtin_tasks()["heart"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BraTS2021_00495_t1ce.nii.gz", "t1ce"),
        ("BraTS-GLI-00001-000-t1n.nii.gz", "t1"),
        ("BraTS-GLI-00001-000-t2f.nii.gz", "flair"),
        ("sub-01_ce-gad_T1w.nii", "t1ce"),
        ("7: AX T1 +C", "t1ce"),
        ("T1 post", "t1ce"),
        ("T1 pre contrast", "t1"),
        ("non-contrast T1", "t1"),
        ("post_op_t1", "t1"),
        ("Ax T2 FLAIR", "flair"),
        ("t2_tirm_tra_dark-fluid", "flair"),
        ("Sag T1 FLAIR", "t1"),
        ("T2 star", None),
        ("T2*", None),
        ("case_t1_seg", None),
        ("case_mask-t1", None),
        ("pat1", None),
    ],
)
def test_sequences_are_told_from_names(name, expected):
    assert recognise_input(name, BRAIN) == expected


def found(folder, names, task=BRAIN, **options):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return {case.name: case for case in find_cases(folder, task, **options)}


def test_a_flat_cohort_with_strays(tmp_path):
    names = ["Zoë 1_T1.NII.GZ", "zoë 1_flair.nii", "b_t1.nrrd", "b_flair.nrrd", "b_seg.nrrd", "._b_t1.nrrd"]
    cases = found(tmp_path, [*names, "b_dwi.nii", "notes.txt", "__MACOSX/b_t2.nii"])
    assert {name: set(case.scans) for name, case in cases.items()} == {
        "Zoë 1": {"t1", "flair"},
        "b": {"t1", "flair"},
    }
    assert cases["b"].labels.name == "b_seg.nrrd"


def test_folders_name_cases_whose_files_do_not(tmp_path):
    names = [f"{case}/{file}.nii" for case in "ab" for file in ("AX T1", "T2 FLAIR", "seg")]
    cases = found(tmp_path, names + [f"{case}/scan_t2.nii" for case in "cd"])
    assert set(cases) == {"a", "b", "c_scan", "d_scan"}
    assert set(cases["a"].scans) == {"t1", "flair"}
    assert cases["a"].labels == tmp_path / "a" / "seg.nii"


def test_doubtful_groupings_are_not_guessed(tmp_path):
    cases = found(tmp_path, ["x/ann_t1.nii", "x/bob_flair.nii", "y/c_t1.nii", "y/c_t1w.nii"])
    assert "one case or several" in cases["x"].problem[0].cause
    assert "both" in cases["c"].problem[0].cause.lower()


def test_heart_modality_comes_from_file_then_option_then_folder(tmp_path):
    names = ["ct_train_1004_image.nii", "heart_mr/la_003_image.nii", "other/p1.nii"]
    cases = found(tmp_path / "all" / "data", names, HEART)
    assert list(cases["ct_train_1004"].scans) == ["ct"]
    assert list(cases["la_003"].scans) == ["mr"]
    assert cases["p1"].problem[0].option == "modality"
    assert list(found(tmp_path / "all" / "data", [], HEART, modality="mr")["p1"].scans) == ["mr"]


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no scans"):
        find_cases(tmp_path, BRAIN)


def test_a_missing_input_in_an_unread_format_stops_its_case_alone(tmp_path):
    for name in ("p1_t1ce.nii", "p1_flair.MGZ", "p2_t1ce.nii", "p2_t1ce.img", "p2_aseg.mgz"):
        (tmp_path / name).touch()
    stopped, sound = find_cases(tmp_path, BRAIN)
    assert "p1_flair.MGZ is named as flair" in stopped.problem[0].cause and not sound.problem
