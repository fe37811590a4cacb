"""From a slice's mask to closed contours, and back. Points are (row, column), in pixels."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

_INSET = 0.005  # pixels
_ON_THE_LINE = 0.02  # pixels; contours are stored rounded


def contours_of(mask_yx: np.ndarray) -> list[np.ndarray]:
    """One contour for each island, running midway between the pixels' centres.

    Each hole is joined to its island's contour by a channel of no width, DICOM's "keyhole". That reads alike
    in programs that fill each contour and in those that take a contour within another for a hole.
    """
    import contourpy

    padded = np.pad(mask_yx, 1).astype(float)
    generator = contourpy.contour_generator(z=padded, fill_type="OuterOffset")
    contours = []
    for points_xy, starts in zip(*generator.filled(0.5, 2), strict=False):
        outline, *holes = map(_halved, np.split(np.rint(2 * points_xy[:, ::-1]) / 2, starts[1:-1]))
        holes = [np.roll(hole, -np.lexsort(hole.T[::-1])[0], axis=0) for hole in holes]
        for hole in sorted(holes, key=lambda hole: hole[0].tolist()):
            # From the hole's top, the channel runs between two rows to the nearest line that is joined up.
            beside = np.flatnonzero((outline[:, 0] == hole[0, 0]) & (outline[:, 1] < hole[0, 1]))
            at = beside[outline[beside, 1].argmax()]
            outline = np.concatenate([outline[: at + 1], hole, hole[:1], outline[at:]])
        arriving = np.sign(outline - np.roll(outline, 1, axis=0))
        contours.append(_inset(outline[(arriving != np.roll(arriving, -1, axis=0)).any(axis=1)], padded) - 1)
    return contours


def _inset(points: np.ndarray, mask_yx: np.ndarray) -> np.ndarray:
    """A hair inwards, so that a program which rounds the points to pixels takes the mask's own."""
    inwards = np.zeros_like(points)
    for axis, step in enumerate(np.eye(2) / 2):
        ahead, behind = (
            ndimage.map_coordinates(mask_yx, (points + way * step).T, order=1) for way in (1, -1)
        )
        inwards[:, axis] = np.sign(ahead - behind) * (points[:, axis] % 1 != 0)
    return points + _INSET * inwards


def _halved(ring: np.ndarray) -> np.ndarray:
    """With a point midway along each edge, for a channel to end on, and without the repeated last one."""
    return np.stack([ring[:-1], (ring[:-1] + ring[1:]) / 2], axis=1).reshape(-1, 2)


def mask_of(contours: Sequence[np.ndarray], shape_yx: tuple[int, ...], with_rim: bool = True) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of contours. All lie within the shape.

    `with_rim` adds those on a contour: some programs draw through the centres of the outermost pixels.
    """
    starts, ends = np.concatenate(contours), np.concatenate([np.roll(one, -1, axis=0) for one in contours])
    rows, columns = _crossings(starts, ends)
    flips = np.zeros(shape_yx, np.uint8)
    np.bitwise_xor.at(flips, (rows, np.ceil(columns).astype(int)), 1)
    mask = np.bitwise_xor.accumulate(flips, axis=1).view(bool)
    if not with_rim:
        return mask
    upright = np.column_stack(_crossings(starts[:, ::-1], ends[:, ::-1])[::-1])
    points = np.concatenate([starts, np.column_stack([rows, columns]), upright])
    on_centres = points[(np.abs(points - np.rint(points)) < _ON_THE_LINE).all(axis=1)]
    mask[*np.rint(on_centres).astype(int).T] = True
    return mask


def _crossings(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that an edge crosses, counting its lower end only, and the column where it does."""
    first, stop = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0)).astype(int)
    counts = stop - first
    edge = np.repeat(np.arange(len(starts)), counts)
    rows = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    start, step = starts[edge], (ends - starts)[edge]
    return rows, start[:, 1] + (rows - start[:, 0]) * step[:, 1] / step[:, 0]
