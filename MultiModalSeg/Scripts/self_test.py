"""Slicer --no-splash --no-main-window --python-script self_test.py [--install-packages]

Runs the module's self-test. Exits with 0 if it passes, 1 if it or the install fails, and 2 on a wrong call.
"""

import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

_INSTALL = "--install-packages"


def run(arguments: Sequence[str]) -> int:
    # The extension need not be among Slicer's modules. Importing its module file finds the library.
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from MultiModalSeg import MultiModalSegLogic, MultiModalSegTest

    # isort: split
    from MultiModalSegUI.runtime import packages

    if set(arguments) - {_INSTALL}:
        print(f"Error: The only option is {_INSTALL}.", file=sys.stderr)
        return 2
    # Left to the test, this would ask in a dialog that nobody is there to answer.
    if MultiModalSegLogic().worker.needs_packages():
        if _INSTALL not in arguments:
            names = ", ".join(map(str, packages.missing_requirements()))
            print(f"Error: Slicer's Python lacks {names}. Add {_INSTALL}.", file=sys.stderr)
            return 2
        packages.ensure_packages(ask=False)
    MultiModalSegTest().runTest()
    print("The self-test passed.", flush=True)
    return 0


def main() -> int:
    try:
        return run(sys.argv[1:])
    except KeyboardInterrupt:
        return 130
    except Exception:  # After an uncaught one, Slicer would stay open for ever.
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())
