"""Where the extension's files are, in the source tree and once installed."""

from pathlib import Path

import MultiModalSegLib

LIBRARY = Path(MultiModalSegLib.__file__).resolve().parent
REQUIREMENTS = LIBRARY / "requirements.txt"
RESOURCES = LIBRARY.parent / "Resources"
