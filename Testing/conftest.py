import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """`-m platform` imports no other test files, since they need packages that Windows and macOS may lack."""
    if config.option.markexpr != "platform":
        return None
    files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
    return None if any(b"mark.platform" in file.read_bytes() for file in files) else True


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel runs a file stays in one process, as do the Slicer tests, which share one application."""
    for item in items:
        together = item.path.parent.name if item.path.parent.name.startswith("slicer_") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(together))


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test sees or changes the user's own models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MULTIMODALSEG_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("MULTIMODALSEG_TEST_DATA")
    if not folder or not Path(folder, "originals").is_dir():
        pytest.skip("MULTIMODALSEG_TEST_DATA does not name the folder of real scans")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def synthetic_files(tmp_path_factory):
    """The synthetic head's four sequences by input name, alone in a folder."""
    folder = tmp_path_factory.mktemp("head")
    files = {}
    for name, scan in synthetic_head()[0].items():
        files[name] = folder / f"synthetic_{name}.nii"
        write_volume(scan, files[name])
    return files


@pytest.fixture(scope="session")
def packed(shared_data):
    """Reads a packed case: its volumes by name."""
    read = runpy.run_path(str(shared_data / "unpack.py"))["read"]

    def volumes(name):
        return {
            key: Volume(voxels.T, Grid(voxels.T.shape, np.diag([-1, -1, 1, 1]) @ affine[:, [2, 1, 0, 3]]))
            for key, (voxels, affine) in read(shared_data / "packed" / f"{name}.npz").items()
        }

    return volumes
