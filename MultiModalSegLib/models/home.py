"""Where the user's own models and downloads are kept."""

import os
from pathlib import Path


def home_folder() -> Path:
    # The same on every system and Python, since Slicer and its worker may run in different ones.
    return Path(os.environ.get("MULTIMODALSEG_HOME") or Path.home() / ".multimodalseg")
