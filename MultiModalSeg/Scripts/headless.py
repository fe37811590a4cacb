"""Slicer --no-splash --no-main-window --python-script headless.py COMMAND [ARGUMENTS]

Runs any command of `multimodalseg` inside Slicer. The command `help` lists them.
"""

import sys
import traceback
from pathlib import Path


def main() -> int:
    try:
        # The extension need not be among Slicer's modules. Importing its module file finds the library.
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
        from MultiModalSeg import MultiModalSegLogic  # isort: skip
        from MultiModalSegUI.headless import run

        return run(sys.argv[1:], MultiModalSegLogic().getParameterNode)
    except KeyboardInterrupt:
        return 130
    except Exception:  # After an uncaught one, Slicer would stay open for ever.
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())
