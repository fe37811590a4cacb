import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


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
