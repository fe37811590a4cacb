"""Outputs that appear whole or not at all, under any name and whatever other programs do."""

import locale
import os
import threading
from contextlib import ExitStack

import numpy as np
import pytest
from open_files import held_open

from MultiModalSegLib import InputError, storage
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.storage import read_json, whole_or_nothing, write_json

pytestmark = pytest.mark.platform


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_paths_may_hold_any_letters(ending, tmp_path):
    voxels, before = np.arange(24, dtype=np.int16).reshape(2, 3, 4), locale.setlocale(locale.LC_CTYPE)
    file = tmp_path / "Müller 患者" / f"Ωμέγα{ending}"
    write_volume(Volume(voxels, Grid.upright(voxels.shape)), file)
    assert list(tmp_path.rglob("*")) == [file.parent, file]
    assert np.array_equal(read_volume(file).voxels_zyx, voxels)
    assert locale.setlocale(locale.LC_CTYPE) == before


def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path):
    write_json(file := tmp_path / "a.json", "old")
    with ExitStack() as held:
        held.enter_context(held_open(file))
        (release := threading.Timer(0.3, held.close)).start()
        write_json(file, "new")
        release.join()
    assert read_json(file) == "new"


def test_a_file_that_stays_open_is_kept_and_the_cause_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "RENAME_PATIENCE_SECONDS", 0.1)
    write_json(file := tmp_path / "a.json", "old")
    with held_open(file), pytest.raises(InputError, match=r"a\.json: it is open in another program"):
        write_json(file, "new")
    assert read_json(file) == "old"
    assert list(tmp_path.iterdir()) == [file]


def test_drafts_lie_in_a_folder_with_the_usual_rights(tmp_path, monkeypatch):
    """On Windows, mode 0o700 gives a folder rights of its own, which stay with the files made in it."""
    modes, own_mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: (modes.append(mode), own_mkdir(path, mode)))
    write_json(tmp_path / "a.json", 1)
    assert set(modes) == {0o777}


def test_a_folder_takes_the_place_of_an_empty_one_only(tmp_path):
    def write_folder(content):
        with whole_or_nothing(target) as draft:
            write_json(draft / "a.json", content)

    (target := tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        write_json(target, "a file")
    write_folder("first")
    with pytest.raises(InputError, match="Cannot write"):
        write_folder("second")
    assert read_json(target / "a.json") == "first"
    assert list(tmp_path.iterdir()) == [target]
