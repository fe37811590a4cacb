"""The header of a NRRD file whose voxels are written piece by piece, which ITK cannot do."""

import sys
from collections.abc import Mapping

import numpy as np

from MultiModalSegLib.data.volume import Grid


def nrrd_header(
    grid: Grid,
    number_type: np.dtype,
    phases: int = 1,
    encoding: str = "raw",
    fields: Mapping[str, str] | None = None,
) -> bytes:
    """Phases follow one another along a list axis, as in Slicer's own sequences."""
    columns = grid.zyx_to_lps[:3, [2, 1, 0, 3]].T.tolist()
    *directions, origin = ("({!r},{!r},{!r})".format(*column) for column in columns)
    axes = [
        (str(size), direction, "domain")
        for size, direction in zip(grid.shape_zyx[::-1], directions, strict=True)
    ]
    if phases > 1:
        axes.append((str(phases), "none", "list"))
    sizes, steps, kinds = (" ".join(column) for column in zip(*axes, strict=True))
    lines = [
        "NRRD0004",
        "type: " + {"float32": "float", "float64": "double"}.get(number_type.name, number_type.name),
        f"dimension: {len(axes)}",
        "space: left-posterior-superior",
        f"sizes: {sizes}",
        f"space directions: {steps}",
        f"kinds: {kinds}",
        f"endian: {sys.byteorder}",
        f"encoding: {encoding}",
        f"space origin: {origin}",
        *(f"{key}:={' '.join(value.split())}" for key, value in (fields or {}).items()),
    ]
    return ("\n".join(lines) + "\n\n").encode(errors="replace")
