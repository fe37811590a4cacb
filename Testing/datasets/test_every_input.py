"""Each file, column and row is used, or named as not used."""

import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from dicom_samples import noise, save, slices_of, write_series

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.datasets.finding import find_cases, guess_task
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io import archives
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.progress import Reporter

pytestmark = pytest.mark.platform

BRAIN, HEART = builtin_task("brain"), builtin_task("heart")
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs links, or names of any bytes")


class Notices(Reporter, list):
    def notice(self, note):
        self.append(note.cause)


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(source, **options):
    return {
        case.name: case.problem[0].code if case.problem else {k: path.name for k, path in case.scans.items()}
        for case in find_cases(source, guess_task(source), **options)
    }


def pack(folder, archive, prefix=""):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in filter(os.path.isfile, folder.rglob("*")):
            packed.writestr(prefix + path.relative_to(folder).as_posix(), path.read_bytes())
    shutil.rmtree(folder)
    return archive


def is_noise(case, task, seed=0):
    scan = read_exam(case, task).first
    return np.array_equal(scan.voxels_zyx, noise(seed).upright().voxels_zyx) and scan.grid.matches(
        noise().upright().grid
    )


@pytest.mark.parametrize(
    "flair", ["{}_flair_reg", "{}_flair_N4_1mm", "{}_flair_to_t1ce", "reg_{}_flair", "{}_flair_final"]
)
def test_a_suffix_does_not_part_a_case(tmp_path, flair):
    expected = {
        case: {"t1ce": f"{case}_t1ce.nii", "flair": f"{flair.format(case)}.nii"} for case in ("p1", "p2")
    }
    make(tmp_path, *(name for scans in expected.values() for name in scans.values()))
    assert found(tmp_path) == expected


def test_visits_are_not_joined(tmp_path):
    make(tmp_path / "a", *(f"p_{name}_visit{n}.nii" for name in ("t1ce", "flair") for n in (1, 2)))
    assert list(found(tmp_path / "a")) == ["p_visit1", "p_visit2"]
    make(tmp_path / "b", *(f"{case}_{name}.nii" for name in ("t1ce", "flair_followup") for case in "pq"))
    assert found(tmp_path / "b") == {"p": "unclear-cases", "q": "unclear-cases"}


def test_bids_is_read_by_its_entities(tmp_path):
    first, second = "sub-01/ses-post/anat/sub-01_ses-post", "sub-t2/anat/sub-t2"
    names = [f"{first}_{rest}.nii" for rest in ("ce-x_T1w", "ce-none_T1w", "run-1_FLAIR", "run-2_FLAIR")]
    names += [f"{second}_{rest}.nii" for rest in ("acq-gad_T1w", "part-phase_FLAIR", "T2starw")]
    make(tmp_path, *names, f"{first}_ce-x_T1w.json", "derivatives/x/sub-01/sub-01_desc-n4_FLAIR.nii")
    assert found(tmp_path, reporter=(told := Notices())) == {
        "sub-01_ses-post": {
            "t1": "sub-01_ses-post_ce-none_T1w.nii",
            "t1ce": "sub-01_ses-post_ce-x_T1w.nii",
            "flair": "sub-01_ses-post_run-2_FLAIR.nii",
        },
        "sub-t2": {"t1ce": "sub-t2_acq-gad_T1w.nii"},
    }
    assert told == ["Not used in any case: derivatives/x/sub-01/sub-01_desc-n4_FLAIR.nii."]
    assert "run-1_FLAIR" in find_cases(tmp_path, BRAIN)[0].notes[-1].cause


def test_many_strays_make_one_short_note(tmp_path):
    make(tmp_path, "p_flair.nii", "exam.7z", *(f"photos/{number}.jpg" for number in range(50)))
    (note,) = find_cases(tmp_path, BRAIN)[0].notes
    assert note.cause == "Not used in any case: exam.7z; 50 other files in photos."


def test_every_row_and_column_of_a_table(tmp_path):
    rows = [f"{name},a.nii,b.nii,c.nii,2020-01-01," for name in ("#1", "#2", "3")]
    lines = ["# t1ce, flair", "case,T1ce,FLAIR scan,T2 (registered),T1 date,", *rows, "# done", ",,,,,late"]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    scans = {"t1ce": "a.nii", "flair": "b.nii", "t2": "c.nii"}
    assert found(tmp_path / "a.csv", reporter=(told := Notices())) == dict.fromkeys(("#1", "#2", "3"), scans)
    assert told == ['Not used in any case: the column "T1 date"; column 6; row 4.']
    (tmp_path / "a.csv").write_text("case,t1,t1\np,a.nii,b.nii")
    with pytest.raises(InputError, match="two columns"):
        found(tmp_path / "a.csv")


def test_a_pasted_table_without_names(tmp_path):
    (tmp_path / "a.csv").write_text("```csv\nt1ce\na/post.nii\nb/post.nii\n```\n")
    assert list(found(tmp_path / "a.csv")) == ["a", "b"]
    (tmp_path / "a.csv").write_text('case,t1ce\n"two\nlines",a.nii')
    assert list(found(tmp_path / "a.csv")) == ["two lines"]


@posix_only
def test_no_link_is_followed_twice(tmp_path):
    make(tmp_path, "cohort/p1/flair.nii", "elsewhere/flair.nii", "private/flair.nii")
    for link, target in {"p1/all": "..", "a": "p1", "p2": "../elsewhere", "p3": "p2", "up": ".."}.items():
        (tmp_path / "cohort" / link).symlink_to(target)
    os.mkfifo(tmp_path / "cohort" / "pipe")
    assert list(found(tmp_path / "cohort")) == ["p1", "elsewhere"]
    assert list(found(tmp_path / "cohort" / "p1")) == ["p1"]


@posix_only
@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_names_that_are_not_utf8(tmp_path, ending):
    write_volume(noise(), tmp_path / f"a{ending}")
    (tmp_path / f"a{ending}").rename(tmp_path / (os.fsdecode(b"M\xfcller_flair") + ending))
    make(tmp_path, os.fsdecode(b"Gr\xf6\xdfe_adc.nii"))
    (case,) = find_cases(tmp_path, BRAIN)
    assert (case.name, case.notes[-1].cause) == ("M_ller", "Not used: Gr__e_adc.nii.")
    assert is_noise(case, BRAIN)


def test_a_zipped_exam_is_a_case_and_a_broken_one_a_failure(tmp_path):
    write_series(noise(1), tmp_path / "p1", Modality="CT")
    write_series(noise(2), tmp_path / "x" / "DICOM", Modality="CT")
    archive = pack(tmp_path / "x", tmp_path / "p2.ZIP")
    (tmp_path / "p3.zip").write_bytes(archive.read_bytes()[:-50])
    first, second, third = find_cases(tmp_path, guess_task(tmp_path))
    assert (first.name, second.name, third.name) == ("p1", "p2", "p3")
    assert is_noise(second, HEART, 2)
    assert is_noise(find_cases(archive, HEART)[0], HEART, 2)
    assert "cut short" in third.problem[0].cause
    archive.unlink()  # Windows would refuse if it were still open


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_files_in_an_archive_leave_no_copy_and_no_name_leads_out(tmp_path, monkeypatch, ending):
    write_volume(noise(), tmp_path / "x" / f"flair{ending}")
    archive = pack(tmp_path / "x", tmp_path / "exam.zip", prefix="../../")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    (case,) = find_cases(archive, guess_task(archive))
    assert (case.name, case.scans["flair"].parent) == ("exam", archive)
    assert is_noise(case, BRAIN)
    assert not list((tmp_path / "temporary").iterdir())


def test_a_series_may_span_archives(tmp_path):
    datasets = slices_of(noise(), Modality="CT")
    for name, half in (("a", datasets[:4]), ("b", datasets[4:])):
        save(half, tmp_path / name)
        pack(tmp_path / name, tmp_path / f"{name}.zip")
    (case,) = find_cases(tmp_path, HEART)
    assert is_noise(case, HEART)


def test_an_archive_beside_its_unpacked_files_is_no_second_case(tmp_path):
    write_volume(noise(), tmp_path / "exam" / "p_flair.nii")
    shutil.make_archive(tmp_path / "exam", "zip", tmp_path / "exam")
    (case,) = find_cases(tmp_path, BRAIN)
    assert "exam.zip" in case.notes[-1].cause


def test_an_archive_past_the_limit_is_refused_from_its_index(tmp_path, monkeypatch):
    write_volume(noise(), tmp_path / "x" / "flair.nii")
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit"):
        find_cases(pack(tmp_path / "x", tmp_path / "exam.zip"), BRAIN)


def test_an_entity_of_ones_own_parts_bids_cases(tmp_path):
    make(tmp_path, *(f"sub-01_visit-{n}_{name}.nii" for name in ("t1ce", "flair") for n in (1, 2)))
    assert found(tmp_path) == {
        case: {name: f"{case}_{name}.nii" for name in ("t1ce", "flair")}
        for case in ("sub-01_visit-1", "sub-01_visit-2")
    }


@pytest.mark.parametrize("other", ["UNIT1", "R2starmap", "T2_GRE", "T2_FFE", "t2_fl2d_tra_hemo"])
def test_a_scan_of_another_kind_is_no_input_and_stops_nothing(tmp_path, other):
    make(tmp_path, "sub-01_t1ce.nii", "sub-01_flair.nii", f"sub-01_{other}.nii")
    (case,) = find_cases(tmp_path, BRAIN)
    assert set(case.scans) == {"t1ce", "flair"} and not case.problem
    assert f"sub-01_{other}.nii" in case.notes[0].cause


def test_labels_under_a_relative_path_are_not_called_unused(tmp_path, monkeypatch):
    make(tmp_path / "set", *(f"{kind}Tr/{case}_ct.nii" for kind in ("images", "labels") for case in "pq"))
    make(tmp_path / "set", "labelsTr/r.nii")
    monkeypatch.chdir(tmp_path)
    cases = find_cases(Path("set"), HEART, reporter=(told := Notices()))
    assert all(case.labels for case in cases) and told == ["Not used in any case: labelsTr/r.nii."]
