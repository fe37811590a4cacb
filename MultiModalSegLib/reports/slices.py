"""One slice of a scan as a picture, with outlines and lines on it. Each may lie on a grid of its own."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.measures.diameters import Line
from MultiModalSegLib.reports.fonts import font_file
from MultiModalSegLib.reports.page import Colour

# Where a picture's rows and columns run, in LPS, as a radiologist views them.
PLANES = {
    "axial": ((0, 1, 0), (1, 0, 0)),
    "coronal": ((0, 0, -1), (1, 0, 0)),
    "sagittal": ((0, 0, -1), (0, 1, 0)),
}
_LETTERS = ("RL", "AP", "IS")
_AIR_HU, _DARKEST_HU, _BRIGHTEST_HU = -500, -200, 900
_SCALE_MM = 20


@dataclass(frozen=True, eq=False)
class View:
    """A square in the patient."""

    centre_lps_mm: np.ndarray
    axes: np.ndarray  # two unit vectors: down the picture, and to its right
    side_mm: float

    @staticmethod
    def through(point_lps_mm: ArrayLike, axes: ArrayLike, middle_lps_mm: ArrayLike, side_mm: float) -> "View":
        """The plane through a point, as near as it comes to being centred on `middle_lps_mm`."""
        point, axes = np.asarray(point_lps_mm, float), np.asarray(axes, float)
        return View(point + (axes @ (np.asarray(middle_lps_mm) - point)) @ axes, axes, side_mm)

    def pixels_of(self, volume: Volume, size: int, outside: float = 0) -> np.ndarray:
        steps_mm = (np.arange(size) - (size - 1) / 2) * self.side_mm / size
        to_index = np.linalg.inv(volume.grid.zyx_to_lps)
        down, right = self.axes @ to_index[:3, :3].T
        centre = to_index[:3, :3] @ self.centre_lps_mm + to_index[:3, 3]
        indices = (
            centre[:, None, None] + np.outer(down, steps_mm)[:, :, None] + np.outer(right, steps_mm)[:, None]
        )
        # Only what lies within half a voxel of the grid is sampled, which for a mask is a small part.
        ends = np.reshape(volume.grid.shape_zyx, (3, 1, 1)) - 0.5
        inside = ((indices >= -0.5) & (indices <= ends)).all(axis=0)
        pixels = np.full((size, size), outside, np.float32)
        pixels[inside] = ndimage.map_coordinates(
            volume.voxels_zyx, indices[:, inside], np.float32, 1, "nearest"
        )
        return pixels


@dataclass(frozen=True, eq=False)
class Outline:
    mask: Volume
    colour: Colour
    fill: float = 0.12  # its opacity inside the line


def slice_picture(
    scan: Volume | None, view: View, outlines: Sequence[Outline], lines: Sequence[Line] = (), size: int = 520
) -> bytes:
    """Return a square JPEG with the patient's directions and a scale. Later outlines cover earlier ones."""
    grey = _windowed(view.pixels_of(scan, size, np.nan)) if scan else np.zeros((size, size), np.float32)
    pixels = np.repeat(grey[..., None], 3, axis=2)
    for outline in outlines:
        inside = view.pixels_of(outline.mask, size) >= 0.5
        fill = outline.fill if scan else max(outline.fill, 0.6)
        pixels[inside] = (1 - fill) * pixels[inside] + fill * np.array(outline.colour)
        pixels[inside & ~ndimage.binary_erosion(inside, iterations=max(size // 260, 1))] = outline.colour
    image = Image.fromarray(pixels.round().astype(np.uint8))
    _annotate(ImageDraw.Draw(image), view, lines, size)
    image.save(file := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def slice_axes(grid: Grid) -> np.ndarray:
    """The axes of a view of the grid's thickest slices, turned as near as they go to a radiologist's."""
    axes = grid.turned_upright().zyx_to_lps[:3, :3].T
    spacing_mm = np.linalg.norm(axes, axis=1)
    return np.delete(axes / spacing_mm[:, None] * [[-1], [1], [1]], spacing_mm.argmax(), axis=0)


def _windowed(pixels: np.ndarray) -> np.ndarray:
    seen = pixels[np.isfinite(pixels)][::7]
    if not seen.size or seen.min() == seen.max():
        return np.zeros_like(pixels)
    low, high = np.percentile(seen, 0.5), np.percentile(seen[seen > seen.min()], 99.7)
    if low < _AIR_HU:  # a CT, whose air and bone would leave little for soft tissue
        low, high = _DARKEST_HU, np.clip(high, -_DARKEST_HU, _BRIGHTEST_HU)
    return 255 * np.nan_to_num((pixels - low) / max(high - low, 1e-12)).clip(0, 1)


def _annotate(draw: ImageDraw.ImageDraw, view: View, lines: Sequence[Line], size: int) -> None:
    per_mm, unit = size / view.side_mm, max(size // 260, 1)
    for line in lines:
        ends = (np.array(line) - view.centre_lps_mm) @ view.axes[::-1].T * per_mm + (size - 1) / 2
        draw.line(ends.ravel().tolist(), "black", unit + 2)
        draw.line(ends.ravel().tolist(), "white", unit)
    font, edge = _font(max(size // 26, 11)), size // 40
    down, right = view.axes
    labels = [
        ((edge, size / 2), _letter(-right), "lm"),
        ((size - edge, size / 2), _letter(right), "rm"),
        ((size / 2, edge), _letter(-down), "mt"),
        ((size - edge, size - edge - 3 * unit), f"{_SCALE_MM} mm", "rs"),
    ]
    for place, text, anchor in labels:
        draw.text(place, text, "white", font, anchor, stroke_width=1, stroke_fill="black")
    draw.line([size - edge - _SCALE_MM * per_mm, size - edge, size - edge, size - edge], "white", unit)


def _letter(direction: np.ndarray) -> str:
    axis = int(np.abs(direction).argmax())
    return _LETTERS[axis][int(direction[axis] > 0)]


@cache
def _font(pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(font_file().read_bytes()), pixels)
