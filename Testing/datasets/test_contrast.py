"""Which T1 is enhanced, and what an unrecognised scan is. A scan's first voxel stands in for its content."""

import numpy as np
import pytest
from dicom_samples import FLAIR, T1, noise, write_series

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets import content
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.names import contrast_in, parse_name, recognise_input
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io.images import read_volume, write_volume

BRAIN = builtin_task("brain")
KINDS = ("t1", "t1ce", "t2", "flair", None)


@pytest.fixture
def looked_at(monkeypatch):
    """The kinds of the scans whose voxels were judged."""
    seen = []

    def identify_scan(volume, others=None):
        seen.append(KINDS[volume.voxels_zyx.max() - 3000])
        return seen[-1]

    def contrast_score(volume):
        return {"t1": -5, "t1ce": 5}.get(identify_scan(volume), 0)

    functions = {"identify_scan": identify_scan, "contrast_score": contrast_score}
    monkeypatch.setattr(content, "input_function", lambda task, role: functions[role])
    return seen


def scan(kind, seed=0):
    volume = noise(seed + 10 * KINDS.index(kind))
    volume.voxels_zyx[0, 0, 0] = 3000 + KINDS.index(kind)
    return volume


def files(folder, **kinds):
    for seed, (name, kind) in enumerate(kinds.items()):
        write_volume(scan(kind, seed), folder / f"{name}.nii")


def chosen(source, **options):
    return {
        case.name: case.problem[0].code
        if case.problem
        else {key: case.series[key].key if case.series else path.stem for key, path in case.scans.items()}
        for case in find_cases(source, BRAIN, **options)
    }


@pytest.mark.parametrize(
    "words",
    [
        *(
            "AX T1 POSTGAD",
            "AXT1POST",
            "T1KM",
            "t1_tse_tra_KM",
            "T1 mit KM",
            "T1 +C",
            "T1 C+",
            "T1 W/ CONTRAST",
        ),
        *("T1 avec injection de gadolinium", "T1 con contraste", "T1 MDC", "T1 GADOVIST", "3D T1 Dotarem"),
        *("T1 pós-contraste", "T1 kontrastlı", "T1 с контрастом", "T1增强", "T1 造影", "POST GAD T1"),  # noqa: RUF001
        *("T1 +C no FS", "T1 GD W/O FATSAT", "pre-op T1 post Gd", "T1 ohne FS KM"),
    ],
)
def test_contrast_is_stated(words):
    assert (recognise_input(words, BRAIN), contrast_in(words, BRAIN)) == ("t1ce", True)


@pytest.mark.parametrize(
    "words",
    [
        *("AX T1 W/O CONTRAST", "T1 WO IV CONTRAST", "T1 PREGAD", "T1 noncontrast", "T1 ohne KM", "T1 nativ"),
        *("T1 sans gado", "T1 sin contraste", "T1 sem contraste", "T1 senza mdc", "T1 s/c", "T1 -C", "T1 C-"),
        *("T1 zonder contrast", "T1 kontrastsız", "T1 без контраста", "T1平扫", "unenhanced T1", "T1 Gd(-)"),  # noqa: RUF001
        *("T1 vor KM", "T1 before gadolinium", "T1 sans injection de gadolinium", "T1 no contrast"),
    ],
)
def test_contrast_is_denied(words):
    assert (recognise_input(words, BRAIN), contrast_in(words, BRAIN)) == ("t1", False)


@pytest.mark.parametrize("words", ["AX T1", "T1 post-op", "T1 W/WO CONTRAST", "T1 pre and post", "t1_con_01"])
def test_contrast_is_left_open(words):
    assert (recognise_input(words, BRAIN), contrast_in(words, BRAIN)) == ("t1", None)


@pytest.mark.parametrize(
    "name", ["set1_flair", "ct1_flair", "p1_flair_to_t1", "p1_flair_in_t1ce_space", "3DFLAIR"]
)
def test_other_words_do_not_hide_the_sequence(name):
    assert recognise_input(name, BRAIN) == "flair"


@pytest.mark.parametrize("case", ["NC_01", "NC", "Prima_C", "native_7", "post", "no_3"])
def test_a_cases_name_says_nothing_of_contrast(case):
    for ending, name in (("t1", "t1"), ("t1_gd", "t1ce")):
        parsed = parse_name(f"{case}_{ending}.nii", BRAIN)
        assert (parsed.case, parsed.input) == (case, name)


@pytest.mark.parametrize(
    ("first", "second", "tags"),
    [
        ("T1", "T1", {}),
        ("T1", "T1 tehoste", {}),
        ("T1", "T1", {"ContrastBolusAgent": "Gd"}),
        ("T1 +C", "T1 +C", {}),
    ],
)
def test_the_voxels_choose_between_series(tmp_path, looked_at, first, second, tags):
    write_series(scan("t1ce"), tmp_path, 2, first, **T1, **tags)
    write_series(scan("t1"), tmp_path, 3, second, **T1, **tags)
    assert chosen(tmp_path) == {tmp_path.name: {"t1ce": "2", "t1": "3"}}


def test_the_voxels_overrule_the_agent_tag_of_a_single_series(tmp_path, looked_at):
    write_series(scan("t1"), tmp_path, 2, "AX T1", **T1, ContrastBolusAgent="Gadovist")
    assert chosen(tmp_path) == {tmp_path.name: {"t1": "2"}}


def test_no_voxels_are_read_without_a_doubt_or_before_their_turn(tmp_path, looked_at):
    write_series(scan("t1"), tmp_path / "a", 2, "T1", **T1)
    write_series(scan("t1ce"), tmp_path / "a", 3, "T1 +C", **T1)
    files(tmp_path / "b", p_t1="t1", p_t1ce="t1ce", p_adc=None)
    files(tmp_path / "c", p_t1ce="t1ce", p_x="flair")
    assert len(chosen(tmp_path / "a") | chosen(tmp_path / "b")) == 2
    (case,) = find_cases(tmp_path / "c", BRAIN, settle=False)
    assert not looked_at
    assert set(content.settle_case(case).scans) == {"t1ce", "flair"}


def test_the_voxels_choose_between_files(tmp_path, looked_at):
    files(tmp_path, p1_t1="t1", p1_t1_realce="t1ce", p1_flair="flair")
    assert chosen(tmp_path) == {"p1": {"t1": "p1_t1", "t1ce": "p1_t1_realce", "flair": "p1_flair"}}


def test_bids_need_not_state_the_agent(tmp_path, looked_at):
    files(tmp_path, **{"sub-1_run-1_T1w": "t1", "sub-1_run-2_T1w": "t1ce"})
    assert chosen(tmp_path) == {"sub-1": {"t1": "sub-1_run-1_T1w", "t1ce": "sub-1_run-2_T1w"}}


def test_an_unrecognised_file_is_used_or_stops_its_case(tmp_path, looked_at):
    files(tmp_path, p1_T1c="t1ce", p1_FLR="flair", p2_T1c="t1ce", p2_x=None, p3_T1c="t1ce", p3_y="t1ce")
    write_volume(Volume(np.uint8(noise().voxels_zyx > 900), noise().grid), tmp_path / "p1_tumour.nii")
    assert chosen(tmp_path) == {
        "p1": {"t1ce": "p1_T1c", "flair": "p1_FLR"},
        "p2": "unrecognised-scan",
        "p3": {"t1ce": "p3_T1c"},
    }
    first, second, third = find_cases(tmp_path, BRAIN)
    assert [note.cause for note in first.notes] == [
        "p1_FLR.nii was taken as flair, going by its content.",
        "Not used: p1_tumour.nii.",
    ]
    assert "p3_y.nii" in third.notes[-1].cause
    with pytest.raises(InputError, match=r"p2_x\.nii"):
        read_exam(second, BRAIN)


def test_an_unrecognised_folder_beside_those_of_the_sequences(tmp_path, looked_at):
    for folder, kind in (("T1c", "t1ce"), ("FLR", "flair"), ("ADC", None)):
        files(tmp_path / folder, a=kind, b=kind)
    assert chosen(tmp_path) == {case: {"t1ce": case, "flair": case} for case in "ab"}


def test_another_patients_scan_is_never_taken(tmp_path, looked_at):
    files(tmp_path, p1_t1ce="t1ce", p2_FLR="flair")
    (case,) = find_cases(tmp_path, BRAIN)
    assert (list(case.scans), case.notes[-1].cause) == (["t1ce"], "Not used in any case: p2_FLR.nii.")


def test_an_unrecognised_series_is_used_or_stops_its_case(tmp_path, looked_at):
    for folder, kind in (("a", "t2"), ("b", None)):
        write_series(scan("flair"), tmp_path / folder, 2, "FLAIR", f"1.{ord(folder)}", **FLAIR)
        write_series(scan(kind), tmp_path / folder, 3, "Sequenz 7", f"1.{ord(folder)}")
    assert chosen(tmp_path) == {"a": {"t2": "3", "flair": "2"}, "b": "unrecognised-scan"}
    assert chosen(tmp_path / "b", series={"t2": "3"}) == {"b": {"t2": "3", "flair": "2"}}


def test_an_unrecognised_column_is_used(tmp_path, looked_at):
    files(tmp_path, a="t1ce", b="flair")
    (tmp_path / "cases.csv").write_text("case,t1ce,second\np,a.nii,b.nii\n")
    assert chosen(tmp_path / "cases.csv") == {"p": {"t1ce": "a", "flair": "b"}}
    assert not any("second" in note.cause for note in find_cases(tmp_path / "cases.csv", BRAIN)[0].notes)


def test_real_voxels_tell_two_series_called_t1_apart(shared_data, tmp_path):
    folder = shared_data / "originals" / "brain" / "BraTS2021_00495"
    for number, name in enumerate(("t1ce", "t1"), 2):
        write_series(read_volume(folder / f"{folder.name}_{name}.nii.gz"), tmp_path, number, "AX T1", **T1)
    assert chosen(tmp_path) == {tmp_path.name: {"t1ce": "2", "t1": "3"}}
