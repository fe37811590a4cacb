import pytest
from published import publishing


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """An empty catalogue, whose public models all come from this server."""
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path / "home"))
    with publishing() as server:
        yield server
