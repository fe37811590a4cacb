"""Which lesions of one exam are which of another."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.lesions import number_lesions
from MultiModalSegLib.measures.rows import MOST_LESIONS
from MultiModalSegLib.measures.timepoint import carried

_TOUCHING_MM = 2.0
_PUSHED_MM = 6.0  # how far a neighbour's growth may have moved a lesion
_MOST_POINTS = 20_000  # of one lesion

Lesions = dict[int, np.ndarray]  # by number, places in each lesion, in LPS mm


@dataclass(frozen=True)
class Group:
    """Lesions that are one and the same, by their numbers in each exam. Either side may be empty."""

    earlier: tuple[int, ...]
    later: tuple[int, ...]


def lesion_points(mask: Volume) -> Lesions:
    numbers, found = number_lesions(mask.voxels_zyx), {}
    for number, box in enumerate(ndimage.find_objects(numbers, MOST_LESIONS), 1):
        if box:
            indices = np.argwhere(numbers[box] == number)
            if len(indices) > _MOST_POINTS:
                indices = indices[np.random.default_rng(0).integers(len(indices), size=_MOST_POINTS)]
            found[number] = mask.grid.cropped(box).to_lps_mm(indices)
    return found


def match_lesions(earlier: Lesions, later: Lesions, to_later: np.ndarray, slice_mm: float) -> list[Group]:
    """Each lesion joins the one that it touches most in the other exam, so lesions may merge and split.

    Two that touch nothing are one if they lie close. `slice_mm` is the coarsest spacing of either exam.
    """
    before = {number: carried(points, to_later) for number, points in earlier.items()}
    links: set[tuple[int, int]] = set()
    for reach_mm in (_TOUCHING_MM + slice_mm / 2, _PUSHED_MM + slice_mm / 2):
        one = {n: points for n, points in before.items() if all(n != link[0] for link in links)}
        other = {n: points for n, points in later.items() if all(n != link[1] for link in links)}
        links |= set(_partners(one, other, reach_mm).items())
        links |= {(partner, own) for own, partner in _partners(other, one, reach_mm).items()}
    first, second = list(earlier), list(later)
    graph = sparse.lil_matrix((len(first) + len(second) + 1,) * 2, dtype=bool)
    for own, partner in links:
        graph[first.index(own), len(first) + second.index(partner)] = True
    groups = sparse.csgraph.connected_components(graph, directed=False)[1][:-1]
    return [
        Group(
            tuple(n for index, n in enumerate(first) if groups[index] == group),
            tuple(n for index, n in enumerate(second, len(first)) if groups[index] == group),
        )
        for group in np.unique(groups)
    ]


def _partners(own: Lesions, others: Lesions, reach_mm: float) -> dict[int, int]:
    if not others:
        return {}
    tree = KDTree(np.concatenate(list(others.values())))
    owners = np.repeat(list(others), [len(points) for points in others.values()])
    partners = {}
    for number, points in own.items():
        distances, nearest = tree.query(points, distance_upper_bound=reach_mm)
        if votes := Counter(owners[nearest[np.isfinite(distances)]].tolist()):
            partners[number] = votes.most_common(1)[0][0]
    return partners
