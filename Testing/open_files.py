"""A file that another program holds open."""

import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def held_open(path):
    """Windows refuses to replace such a file. Elsewhere its refusal is imitated."""
    own_replace = Path.replace

    def replace(source, target):
        if target == path:
            error = PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            error.winerror = 5
            raise error
        return own_replace(source, target)

    with path.open("rb"), pytest.MonkeyPatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(Path, "replace", replace)
        yield
