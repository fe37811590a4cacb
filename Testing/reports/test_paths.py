from pathlib import Path

import pytest

from MultiModalSegLib.reports.paths import without_paths

FOLDER = Path("/home/Jane Doe/data").absolute()
FILES = [FOLDER / "p1" / "t2.nii", Path("..", "mine", "p2.nii")]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"Cannot read {FILES[0]}.", "Cannot read t2.nii."),
        (f"{FOLDER} holds no labels, nor does {FILES[0].parent}.", "data holds no labels, nor does p1."),
        (f"{FILES[1]} is {FILES[1].resolve()}.", "p2.nii is p2.nii."),
        ("brain/fold0 found 3 ml/s in T1 W/O contrast.", "brain/fold0 found 3 ml/s in T1 W/O contrast."),
    ],
)
def test_known_files_go_by_their_names(text, shown):
    assert without_paths(text, FILES) == shown


@pytest.mark.parametrize("folder", ["/a b/", "C:\\a b\\", "\\\\host\\", "~/", "../", "'/.x/", "file:///x/"])
def test_a_text_with_any_other_path_is_withheld(folder):
    assert "secret" not in without_paths(f"Cannot read {folder}secret.nii.", FILES[:1])
