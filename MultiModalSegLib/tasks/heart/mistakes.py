"""What a header can have wrong about a heart scan, and how the scan looks with that put right."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.spatial.resampling import labels_on, resampled
from MultiModalSegLib.tasks.heart.anatomy import Heart, populations

_AXES = ("head and feet", "front and back", "left and right")  # of an upright array
# A coarse view states 1.5 mm voxels too, so an adult's heart looks like a child's, at a sixth of the cost.
_VOXEL_MM, _COARSEST_MM, _VOXELS_ACROSS = 1.5, 2.7, 60
_LEAST_TILT_DEGREES = 20


@dataclass(frozen=True, eq=False)
class Mistake:
    code: str
    cause: str  # completes "The scan seems to ..."
    undo_zyx: np.ndarray  # 3x3, from millimetres along the array's axes to true ones


def common_mistakes(heart: Heart) -> Iterator[Mistake]:
    """A mirror image, or the tilt that the heart's structures suggest."""
    for axis in (2, 1, 0):
        mirror = np.diag(np.where(np.arange(3) == axis, -1, 1))
        yield Mistake("orientation", f"be mirrored, with {_AXES[axis]} exchanged", mirror)
    if tilted := with_tilt(np.eye(3), heart):
        yield tilted


def with_tilt(undo_zyx: np.ndarray, heart: Heart) -> Mistake | None:
    """A mirror image or turn, and on top of it the tilt of the heart that was found with it undone."""
    tilt = _turn_to_usual(heart)
    if tilt is None or np.degrees(tilt.magnitude()) <= _LEAST_TILT_DEGREES:
        return None
    both = tilt.as_matrix() @ undo_zyx
    if np.linalg.det(both) < 0:
        return Mistake("orientation", "be mirrored and tilted", both)
    degrees = np.degrees(Rotation.from_matrix(both).magnitude())
    return Mistake("orientation", f"be turned by about {round(degrees, -1):.0f} degrees", both)


def _turn_to_usual(heart: Heart) -> Rotation | None:
    """The rotation of z, y, x that best brings the structures to their usual places, if enough were found."""
    if len(heart.centres_zyx_mm) < 4:
        return None
    pairs, usual = list(combinations(heart.centres_zyx_mm, 2)), populations()["usual"].features
    wanted = [[usual[f"{one} {other} {axis}"][0] for axis in "zyx"] for one, other in pairs]
    found = [[heart.features[f"{one} {other} {axis}"] for axis in "zyx"] for one, other in pairs]
    return Rotation.align_vectors(wanted, found)[0]


def wrong_spacings() -> Iterator[Mistake]:
    yield Mistake("spacing", "have too large a spacing in its header", np.eye(3) / 2)
    for axis, name in enumerate(_AXES):
        squeeze = np.diag(np.where(np.arange(3) == axis, 0.5, 1))
        yield Mistake("spacing", f"have too large a spacing between {name} in its header", squeeze)


def simple_turns() -> Iterator[Mistake]:
    """The quarter and half turns about each axis."""
    for axis, degrees in product(np.eye(3), (180, 90, -90)):
        turn = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix().round()
        yield Mistake("orientation", f"be turned by {abs(degrees)} degrees", turn)


def other_axis_orders() -> Iterator[Mistake]:
    """Every order and direction of the axes that is neither a plain mirror image nor a simple turn."""
    for turn in Rotation.create_group("O").as_matrix().round():
        if 1 not in np.diag(turn):
            yield Mistake("orientation", "be turned, as by a wrong order of its axes", turn)
        if sorted(np.diag(turn)) != [-1, -1, 1]:
            yield Mistake("orientation", "be mirrored and turned, as by a wrong order of its axes", -turn)


def view_without(
    mistake: Mistake, scan: Volume, labels: Volume, width_mm: float, coarse: bool
) -> tuple[Volume, np.ndarray]:
    """A copy of the scan around the labels, with the mistake undone, and the labels on that copy."""
    grid, box = labels.grid, bounding_box(labels.voxels_zyx) or labels.grid.whole
    starts, stops = np.array([(part.start, part.stop) for part in box]).T
    stretch = np.linalg.norm(mistake.undo_zyx, axis=0) * grid.spacing_zyx_mm  # true mm in a voxel
    middle, reach = (starts + stops) / 2, np.maximum(stops - starts, width_mm / stretch) / 2
    starts, stops = (middle - reach).clip(0), (middle + reach).clip(None, grid.shape_zyx)
    sides_mm = np.abs(mistake.undo_zyx) @ ((stops - starts) * grid.spacing_zyx_mm)
    sides_mm = sides_mm.clip(None, max((stops - starts) * stretch))
    step_mm = np.clip(sides_mm.max() / _VOXELS_ACROSS, _VOXEL_MM, _COARSEST_MM) if coarse else _VOXEL_MM
    shape, matrix = np.ceil(sides_mm / step_mm).astype(int), np.eye(4)
    matrix[:3, :3] = grid.zyx_to_lps[:3, :3] / grid.spacing_zyx_mm @ np.linalg.inv(mistake.undo_zyx) * step_mm
    matrix[:3, 3] = grid.to_lps_mm((starts + stops - 1) / 2) - matrix[:3, :3] @ (shape - 1) / 2
    view = Grid(tuple(shape.tolist()), matrix)
    stated = Grid.upright(view.shape_zyx, (_VOXEL_MM,) * 3)
    return Volume(resampled(scan, view).voxels_zyx, stated), labels_on(labels, view)
