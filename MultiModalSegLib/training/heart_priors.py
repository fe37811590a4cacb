"""What anatomy says about the structures that a heart's blood-pool labels leave open.

With no voxel known to be myocardium or ascending aorta, a network learns that such scans never have them.
Lengths are shares of the heart's size, the cube root of its chambers' volume, so they suit infants too.
"""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.imaging.tasks import BACKGROUND

_WALL = 0.08  # this close to the left ventricle's blood is myocardium, except at its valves
_BEYOND_WALL = 0.2  # and this far is not
_ROOT = 0.7  # this far along the aorta it is still ascending
_ARCH = 1.25  # and from here on it is not


def settle_by_anatomy(codes: np.ndarray, candidates: list[set[str]], voxel_mm: np.ndarray) -> None:
    """Give new codes, added to `candidates`, to the open voxels whose class is plain from their place."""

    def voxels_of(*kinds: set[str]) -> np.ndarray:
        return np.array([names in kinds for names in candidates])[codes]

    def mm_from(mask: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(~mask, voxel_mm) if mask.any() else np.full(mask.shape, np.inf)

    def settle(where: np.ndarray, name: str) -> None:
        codes[where] = len(candidates)
        candidates.append({name})

    ventricles, aorta = voxels_of({"LV"}, {"RV"}), voxels_of({"AA", BACKGROUND})
    if not ventricles.any():
        return
    size_mm = np.cbrt((ventricles | voxels_of({"LA"}, {"RA"})).sum() * voxel_mm.prod())
    if (surroundings := voxels_of({"MYO", BACKGROUND})).any():
        wall_mm = max(_WALL * size_mm, voxel_mm.max())
        at_valves = mm_from(aorta | voxels_of({"LA"}, {"RA"}, {"PA"})) <= 1.5 * wall_mm
        from_blood_mm = mm_from(voxels_of({"LV"}))
        settle(surroundings & (from_blood_mm <= wall_mm) & ~at_valves, "MYO")
        settle(surroundings & (from_blood_mm > _BEYOND_WALL * size_mm), BACKGROUND)
    if aorta.any():
        away_mm = mm_from(ventricles)
        valve = aorta & (away_mm <= away_mm[aorta].min() + voxel_mm.max() / 2)
        root, not_arch = (
            ndimage.binary_dilation(
                valve, iterations=max(round(share * size_mm / voxel_mm.mean()), 1), mask=aorta
            )
            for share in (_ROOT, _ARCH)
        )
        settle(root, "AA")
        settle(aorta & ~not_arch, BACKGROUND)
