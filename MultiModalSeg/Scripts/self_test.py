"""Slicer --no-splash --no-main-window --python-script self_test.py [--install-packages]

Runs the module's self-test. Exits with 0 if it passes, 1 if it or the install fails, and 2 on a wrong call.
"""

import sys
import traceback
from pathlib import Path


def main() -> int:
    try:
        # The extension need not be among Slicer's modules. Importing its module file finds the library.
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
        from MultiModalSeg import MultiModalSegTest  # isort: skip
        from MultiModalSegUI.headless import run_self_test

        return run_self_test(sys.argv[1:], MultiModalSegTest().runTest)
    except KeyboardInterrupt:
        return 130
    except Exception:  # After an uncaught one, Slicer would stay open for ever.
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())
