"""The lesion-wise scores of BraTS 2023, with the settings of its adult glioma challenge."""

from statistics import fmean

import numpy as np
from scipy import ndimage

from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.evaluation.surfaces import surface_distances

PENALTY_MM = 374.0  # the diagonal of a BraTS volume
SMALLEST_LESION_ML = 0.05

_GROWTH_VOXELS = 3
_TOUCHING = np.ones((3, 3, 3), bool)


def lesion_scores(
    predicted: np.ndarray, reference: np.ndarray, spacing_zyx_mm: np.ndarray
) -> dict[str, float | None]:
    """Each reference lesion is scored against the predicted pieces near it; any other piece scores 0."""
    predicted, reference = np.pad(predicted, _GROWTH_VOXELS), np.pad(reference, _GROWTH_VOXELS)
    pieces, piece_count = ndimage.label(predicted, _TOUCHING)
    surroundings, _ = ndimage.label(_grown(reference), _TOUCHING)
    piece_boxes = ndimage.find_objects(pieces)
    voxel_ml = float(np.prod(spacing_zyx_mm)) / 1000
    claimed = np.zeros(piece_count + 1, bool)
    dices, distances_mm, found = [], [], 0
    for number, box in enumerate(ndimage.find_objects(surroundings), start=1):
        around = surroundings[box] == number
        near = np.zeros(piece_count + 1, bool)
        near[pieces[box][around & predicted[box]]] = True
        claimed |= near
        if round(np.count_nonzero(around & reference[box]) * voxel_ml, 6) <= SMALLEST_LESION_ML:
            continue
        boxes = [box, *(piece_boxes[piece - 1] for piece in np.flatnonzero(near))]
        whole = tuple(
            slice(min(part.start for part in parts), max(part.stop for part in parts))
            for parts in zip(*boxes, strict=True)
        )
        lesion, answer = (surroundings[whole] == number) & reference[whole], near.take(pieces[whole])
        dices.append(dice(answer, lesion))
        found += bool(near.any())
        distances_mm.append(
            surface_distances(answer, lesion, spacing_zyx_mm).hausdorff95_mm if near.any() else PENALTY_MM
        )
    lesions, false = len(dices), piece_count - int(claimed.sum())
    return {
        "lesion_dice": fmean(dices + [0.0] * false) if lesions + false else 1.0,
        "lesion_hd95_mm": fmean(distances_mm + [PENALTY_MM] * false) if lesions + false else 0.0,
        "lesion_recall": found / lesions if lesions else None,
        "lesions": lesions,
        "lesions_missed": lesions - found,
        "lesions_false": false,
    }


def _grown(mask: np.ndarray) -> np.ndarray:
    """Dilation over faces and edges. Shifting is many times faster than ndimage.binary_dilation."""

    def spread(voxels: np.ndarray, step: int) -> np.ndarray:
        result = voxels.copy()
        result[step:] |= voxels[:-step]
        result[:-step] |= voxels[step:]
        return result

    _, height, width = mask.shape
    flat = mask.ravel()  # the caller's padding keeps one row from spilling into the next
    for _ in range(_GROWTH_VOXELS):
        along_x = spread(flat, 1)
        flat = spread(along_x, width) | spread(along_x | spread(flat, width), height * width)
    return flat.reshape(mask.shape)
