"""What anatomy says about the structures that a heart's blood-pool labels leave open.

With no voxel known to be myocardium or ascending aorta, a network learns that such scans never have them.
Lengths are shares of the heart's size, the cube root of its chambers' volume, so they suit infants too.
"""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.task import BACKGROUND, Task
from MultiModalSegLib.data.volume import bounding_box
from MultiModalSegLib.training.data.examples import Example, class_names

_WALL = 0.08  # this close to the left ventricle's blood is myocardium, except at its valves
_BEYOND_WALL = 0.2  # and this far is not
_INFLOW = 0.25  # a ball of this radius, rolled over atrium and ventricle, spans the inflow between them
_ROOT = 0.7  # this far along the aorta it is still ascending
_ARCH = 1.25  # and from here on it is not


def settle_by_anatomy(codes: np.ndarray, candidates: list[set[str]], voxel_mm: np.ndarray) -> None:
    """Give new codes, added to `candidates`, to the open voxels whose class is plain from their place."""

    def voxels_of(*kinds: set[str]) -> np.ndarray:
        return np.array([names in kinds for names in candidates])[codes]

    def settle(where: np.ndarray, name: str) -> None:
        codes[where] = len(candidates)
        candidates.append({name})

    ventricles, aorta = voxels_of({"LV"}, {"RV"}), voxels_of({"AA", BACKGROUND})
    if not ventricles.any():
        return
    size_mm = np.cbrt((ventricles | voxels_of({"LA"}, {"RA"})).sum() * voxel_mm.prod())
    if (surroundings := voxels_of({"MYO", BACKGROUND})).any():
        wall_mm = max(_WALL * size_mm, voxel_mm.max())
        at_valves = _from(aorta | voxels_of({"LA"}, {"RA"}, {"PA"}), voxel_mm) <= 1.5 * wall_mm
        from_blood_mm = _from(voxels_of({"LV"}), voxel_mm)
        settle(surroundings & (from_blood_mm <= wall_mm) & ~at_valves, "MYO")
        settle(surroundings & (from_blood_mm > _BEYOND_WALL * size_mm), BACKGROUND)
    if aorta.any():
        away_mm = _from(ventricles, voxel_mm)
        valve = aorta & (away_mm <= away_mm[aorta].min() + voxel_mm.max() / 2)
        steps = [max(round(share * size_mm / voxel_mm.mean()), 1) for share in (_ROOT, _ARCH)]
        root, not_arch = (ndimage.binary_dilation(valve, iterations=count, mask=aorta) for count in steps)
        settle(root, "AA")
        settle(aorta & ~not_arch, BACKGROUND)


def mend_left_ventricle(task: Task, example: Example, classes: np.ndarray, sure: np.ndarray) -> None:
    """Correct a network's `classes`, and how `sure` they are, in place, where `example` is unlabelled.

    Beside a labelled atrium, background is as good an answer as any, so a network drifts into leaving the
    mitral inflow and the wall around it out. Left alone, self-training would make that permanent.
    """
    names = class_names(task)
    if not example.allowed[0, names.index("LV")]:
        return
    box = bounding_box(np.isin(classes, [names.index(name) for name in ("LA", "LV", "MYO")]), margin=16)
    chambers = np.isin(classes, [names.index(name) for name in ("LA", "LV", "RA", "RV")])
    size, classes, sure = np.cbrt(chambers.sum()), classes[box], sure[box]
    atrium, ventricle, wall = (classes == names.index(name) for name in ("LA", "LV", "MYO"))
    if not (atrium.any() and ventricle.any() and wall.any()):
        return
    scan = np.asarray(example.images[0][box], np.float32)
    vacant = (classes == names.index(BACKGROUND)) & (example.codes[box] == 0)
    between = _from(_from(atrium | ventricle) > _INFLOW * size) > _INFLOW * size
    bright = scan > (np.median(scan[ventricle]) + np.median(scan[wall])) / 2
    near_both = np.maximum(_from(atrium), _from(ventricle)) <= _BEYOND_WALL * size
    inflow = vacant & between & bright & near_both
    from_blood = _from(ventricle | inflow)
    muscle = vacant & ~inflow & (from_blood <= _WALL * size) & (_from(atrium) > _WALL * size / 2)
    sure[vacant & (from_blood <= 2 * _WALL * size)] = False
    for name, where in (("LV", inflow), ("MYO", muscle)):
        classes[where], sure[where] = names.index(name), True


def _from(mask: np.ndarray, voxel_mm: np.ndarray | None = None) -> np.ndarray:
    """The distance from the mask, in voxels unless their size is given."""
    return ndimage.distance_transform_edt(~mask, voxel_mm) if mask.any() else np.full(mask.shape, np.inf)
