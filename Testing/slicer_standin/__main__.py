"""`python -m slicer_standin SCRIPT ARGUMENTS`, in place of `Slicer --no-main-window --python-script`."""

import runpy
import sys
import tempfile
import traceback
from pathlib import Path

from .application import start

# Slicer stays open after a script that ends without `sys.exit`. This code stands for that hang.
STAYED_OPEN = 99


def main() -> int:
    del sys.argv[0]
    with tempfile.TemporaryDirectory() as folder:
        start(Path(folder), main_window=False)
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except Exception:
            traceback.print_exc()
    return STAYED_OPEN


if __name__ == "__main__":
    sys.exit(main())
