"""Damaged weights and run files are refused by name, or made again where that loses nothing."""

import shutil

import pytest
from toy_data import QUICK, write_organs

from MultiModalSegLib import InputError, segment, train
from MultiModalSegLib.models.catalogue import BUNDLED
from MultiModalSegLib.models.folder import open_model
from MultiModalSegLib.storage import file_checksum
from MultiModalSegLib.training.runs.status import read_curves

pytestmark = pytest.mark.platform

TINY = QUICK | {"steps": 2}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train(write_organs(folder / "data", 2), folder / "m", settings=TINY)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished / "m.run", tmp_path / "m.run")


def zero_some(path):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    assert any(content[middle : middle + 2000])
    content[middle : middle + 2000] = bytes(2000)
    path.write_bytes(content)


def test_zeroed_weights_are_refused(finished, tmp_path):
    zero_some(shutil.copytree(finished / "m", tmp_path / "m") / "fold0.safetensors")
    scans = {name: finished / "data" / f"case0_{name}.nii.gz" for name in ("pet", "adc")}
    with pytest.raises(InputError, match=r"fold0\.safetensors.*checksum"):
        segment(scans, model=tmp_path / "m")


def test_the_bundled_weights_have_their_checksums():
    for model in map(open_model, BUNDLED.iterdir()):
        assert model.spec.checksums == {path.name: file_checksum(path) for path in model.weights_files}


@pytest.mark.parametrize("damage", [zero_some, lambda path: path.write_bytes(path.read_bytes()[:5000])])
def test_a_damaged_checkpoint_is_refused(finished, run, tmp_path, damage):
    damage(run / "fold0" / "checkpoint.safetensors")
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        train(finished / "data", tmp_path / "m", settings=TINY)


@pytest.mark.parametrize(
    "text", ["{}", "[]", "", '{"format_version": "3"}', '{"format_version": 3, "recipe": 1}', None]
)
def test_a_damaged_record_is_refused(finished, run, tmp_path, text):
    (run / "run.json").unlink()
    if text is not None:
        (run / "run.json").write_text(text)
    with pytest.raises(InputError, match=r"run\.json is damaged or missing"):
        train(finished / "data", tmp_path / "m", settings=TINY)


def test_what_can_be_made_again_is(finished, run, tmp_path):
    for path in (run / "status.json", *run.glob("checks/*"), *run.glob("cache/*/images.npy")):
        path.write_text("{}")
    with (run / "fold0" / "log.jsonl").open("a") as log:
        log.write('{}\n7\n{"step": "x", "seconds": 1, "loss": 1}\n')
    model = train(finished / "data", tmp_path / "m", settings=TINY)
    assert model.spec.checksums == open_model(finished / "m").spec.checksums
    assert [point.step for point in read_curves(run)["loss"]] == [1, 2]
