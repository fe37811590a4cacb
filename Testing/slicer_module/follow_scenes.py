"""Exams of one head in the scene, for the Follow up tab. They are coarse, so that a run is quick."""

import numpy as np
import slicer
from later_exams import coarse_head, in_pose

from slicer_module.scenes import add_scan, add_segmentation

PLACE_ZYX = np.array([39, 55, 21])  # of the new lesion


def add_coarse_exam(case, degrees=0, new_lesion=False):
    """Returns the FLAIR's node, and labels drawn on it."""
    scans, labels = coarse_head()
    scan, values = in_pose(scans["flair"], degrees), labels.voxels_zyx.copy()
    if new_lesion:
        values[*(slice(index - 3, index + 4) for index in PLACE_ZYX)] = 4
    ijk_to_ras = np.diag([-1, -1, 1, 1]) @ scan.grid.zyx_to_lps[:, [2, 1, 0, 3]]
    node = add_scan(f"{case}_flair", scan.voxels_zyx, ijk_to_ras)
    masks = {"NCR": values == 1, "ED": values == 2, "ET": values == 4}
    return node, add_segmentation(f"{case} labels", node, masks)


def centre_voxel_zyx(view):
    """The voxel of its scan in the middle of a slice view."""
    scan = slicer.app.applicationLogic().GetSliceLogic(view).GetBackgroundLayer().GetVolumeNode()
    columns, rows, _ = view.GetDimensions()
    middle = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()) @ (columns / 2, rows / 2, 0, 1)
    matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
    scan.GetRASToIJKMatrix(matrix)
    return (slicer.util.arrayFromVTKMatrix(matrix) @ middle)[2::-1]
