"""Telling from the pixels whether a T1 scan was made after contrast agent.

The agent makes veins, sinuses and the choroid plexus bright, whether or not a tumour enhances. A logistic
regression weighs thin bright lines against thin dark ones; recipes/fit_contrast_check.py fits it.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.masked_scan import COARSE_MM, MaskedScan
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.storage import read_json

WEIGHTS_FILE = Path(__file__).with_suffix(".json")
LIKELY_PLAIN = -0.5  # log odds; in thin slices that is sure
_SURELY_PLAIN_IN_THICK_SLICES = -3.5  # they blur the vessels
_THICKEST_THIN_MM = 2.0
_UNFAMILIAR = 3.5  # standard deviations from the training scans, as a root mean square over the features
_MASS_OVER_WHITE, _MASS_ML = 1.6, 2.0
_SLICES_APART_MM = 6
_SHELLS_MM = ((2, 6), (6, 14), (14, 30), (30, 100))
_MIDLINE_MM = 8  # the falx and the great sinuses lie this close to the middle
_PERCENTILES = (90, 97, 99, 99.7)
_FEWEST_PIXELS = 50
_LINE = (1, 5, 5)  # what is thinner than this, in mm within a slice, counts as a line
_COIL = (1, 31, 31)  # and what is broader is the coil's shading


@dataclass(frozen=True, eq=False)
class ContrastModel:
    weights: np.ndarray  # for each standardised feature, then the bias
    centre: np.ndarray
    deviation: np.ndarray

    def log_odds(self, found: np.ndarray) -> float:
        """Return 0 for a scan unlike any that the model was fitted on."""
        standard = (found - self.centre) / self.deviation
        familiar = np.sqrt(np.mean(standard**2)) < _UNFAMILIAR
        return float(self.weights @ [*standard, 1]) if familiar else 0.0


@cache
def _bundled_model() -> ContrastModel:
    return ContrastModel(**{name: np.array(row) for name, row in read_json(WEIGHTS_FILE).items()})


def log_odds(scan: Volume, brain: MaskedScan) -> float:
    """How much likelier it is that the scan is enhanced than that it is plain."""
    odds = _bundled_model().log_odds(features(scan, brain))
    return max(odds, 0) if has_enhancing_mass(brain) else odds


def has_enhancing_mass(brain: MaskedScan) -> bool:
    """Whether more of the brain is very bright than in any plain training scan, as when a tumour enhances."""
    values = brain.scan.voxels_zyx[brain.deeper_than(3)]
    dark, white = np.percentile(values, (0.1, 75)) if values.size else (0, 0)
    black = min(dark, 0)  # as after a z-score
    bright = np.count_nonzero(values - black > _MASS_OVER_WHITE * (white - black))
    return bool(bright * brain.scan.grid.voxel_ml >= _MASS_ML)


def plain_below(grid: Grid) -> float:
    return LIKELY_PLAIN if grid.spacing_zyx_mm.max() <= _THICKEST_THIN_MM else _SURELY_PLAIN_IN_THICK_SLICES


def features(scan: Volume, brain: MaskedScan) -> np.ndarray:
    """Describe the thin lines in a way that no gain or offset of the intensities changes."""
    values, depth_mm, leftward_mm = _slices(scan, brain)
    inside = depth_mm > 1
    values = values - np.percentile(values[inside][::5], 1)
    covered = ndimage.uniform_filter(inside.astype(np.float32), _COIL) + 1e-6
    values /= np.maximum(ndimage.uniform_filter(values * inside, _COIL) / covered, 1e-6)
    values = ndimage.gaussian_filter(values, (0, 0.6, 0.6), truncate=3)
    bright, dark = values - ndimage.grey_opening(values, _LINE), ndimage.grey_closing(values, _LINE) - values
    white = max(np.percentile(values[inside][::5], 75), 1e-2)

    def described(region: np.ndarray) -> np.ndarray:
        where = np.flatnonzero(region if np.count_nonzero(region) > _FEWEST_PIXELS else inside)
        return _described(values.take(where), bright.take(where), dark.take(where), white)

    found = [described(inside & (np.abs(leftward_mm) <= _MIDLINE_MM))]
    first_half = np.arange(values.shape[1])[:, None] < values.shape[1] / 2
    quarters = [
        side & half for side in (leftward_mm > 0, leftward_mm <= 0) for half in (first_half, ~first_half)
    ]
    for near, far in _SHELLS_MM:  # a tumour lies in few of the quarters, so it barely moves their median
        shell = (depth_mm > near) & (depth_mm <= far)
        found.append(np.median([described(shell & quarter) for quarter in quarters], axis=0))
    return np.concatenate(found)


def _described(values: np.ndarray, bright: np.ndarray, dark: np.ndarray, white: float) -> np.ndarray:
    """How the bright lines compare with the dark lines, with their own median, and with white matter."""
    above_white = np.minimum(bright, values - white).clip(0)
    ranks = np.multiply(_PERCENTILES, len(values) / 100).astype(int)  # sorting is faster than np.percentile
    values, bright, dark, above_white = np.sort([values, bright, dark, above_white])[:, ranks].clip(0)
    bright, dark = np.log(bright + 1e-3), np.log(dark + 1e-3)
    brightest = np.log(values / white + 1e-2), np.log(above_white[1:] + 0.02)
    return np.concatenate([bright - dark, bright[1:] - bright[0], bright[:1], dark[:1], *brightest])


def _slices(scan: Volume, brain: MaskedScan) -> list[np.ndarray]:
    """Some of the scan's own slices in 1 mm pixels, with each pixel's depth and its distance to the left."""
    spacing_mm, coarse = scan.grid.spacing_zyx_mm, brain.scan.grid
    across = int(spacing_mm.argmax()) if spacing_mm.max() > 1.5 * spacing_mm[0] else 0
    is_across = np.arange(3) == across
    scan = scan.cropped(scan.grid.box_around(coarse.to_lps_mm(np.array([(0, 0, 0), coarse.shape_zyx]))))
    grid = scan.grid.rescaled(np.where(is_across, spacing_mm, 1))
    stride = np.where(is_across, max(round(_SLICES_APART_MM / spacing_mm[across]), 1), 1)
    grid = Grid(tuple(np.ceil(grid.shape_zyx / stride).astype(int).tolist()), grid.zyx_to_lps * [*stride, 1])
    steps = ndimage.distance_transform_cdt(np.pad(brain.mask, 1), "taxicab")[1:-1, 1:-1, 1:-1]
    depth_mm = resampled(Volume(COARSE_MM * (steps.astype(np.float32) - 0.5), coarse), grid).voxels_zyx
    columns = np.arange(grid.shape_zyx[2])
    middle = np.average(columns, weights=(depth_mm > 0).sum(axis=(0, 1)) + 1e-9)
    leftward_mm = np.broadcast_to((columns - middle) * grid.spacing_zyx_mm[2], grid.shape_zyx)
    maps = resampled(scan, grid).voxels_zyx, depth_mm, leftward_mm
    return [np.ascontiguousarray(np.moveaxis(one, across, 0), np.float32) for one in maps]
