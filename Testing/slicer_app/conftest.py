"""Makes a test of each `check_` function in a `check_*.py` file. One Slicer runs them all, in order.

The files are parsed, not imported, because they import Slicer's own modules.
"""

import ast
import os
import tempfile
from pathlib import Path

import pytest

from slicer_app.launch import SLICER, SlicerRun

_RUN = pytest.StashKey[SlicerRun]()


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path, parent):
    """Replaces pytest's own collector, which would import a file that the command line names."""
    others = yield
    return [CheckFile.from_parent(parent, path=file_path)] if file_path.match("check_*.py") else others


class CheckFile(pytest.File):
    def collect(self):
        for node in ast.parse(self.path.read_bytes()).body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("check_"):
                yield Check.from_parent(self, name=node.name, line=node.lineno - 1)


class Check(pytest.Item):
    def __init__(self, *, line, **arguments):
        super().__init__(**arguments)
        self._line = line
        self.address = f"slicer_app.{self.path.stem}:{self.name}"
        if not os.environ.get(SLICER):
            self.add_marker(pytest.mark.skip(reason=f"{SLICER} does not name a Slicer executable"))

    def runtest(self):
        run = self.config.stash.get(_RUN, None)
        if run is None or not (run.alive or run.has_verdict(self.address)):
            run = self.config.stash[_RUN] = self._start_slicer()  # A crash costs only the check it ends.
        if failure := run.failure_of(self.address):
            pytest.fail(failure, pytrace=False)

    def reportinfo(self):
        return self.path, self._line, self.name

    def _start_slicer(self):
        items = self.session.items
        left = [item.address for item in items[items.index(self) :] if isinstance(item, Check)]
        folder = tempfile.TemporaryDirectory(prefix="slicer-checks-", ignore_cleanup_errors=True)
        self.config.add_cleanup(folder.cleanup)
        run = SlicerRun(left, Path(folder.name), os.environ)
        self.config.add_cleanup(run.stop)
        return run
