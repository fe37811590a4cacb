"""The typeface of reports."""

from importlib.util import find_spec
from pathlib import Path


def font_file(bold: bool = False) -> Path:
    """DejaVu Sans comes with matplotlib, which is slow to import."""
    package = find_spec("matplotlib")
    if not package or not package.origin:
        raise ModuleNotFoundError("No module named 'matplotlib'")
    return Path(package.origin).parent / f"mpl-data/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf"
