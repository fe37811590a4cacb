"""How a result looks in 3D."""

import numpy as np
import vtk
from MultiModalSegUI.scene import surfaces
from vtk.util.numpy_support import vtk_to_numpy

from slicer_module.scenes import add_scan, add_segmentation


def test_a_ball_on_a_fine_ct_has_no_terraces_and_keeps_its_size():
    spacing_zyx_mm, radius_mm = np.array([0.625, 0.32, 0.32]), 12
    places_mm = (np.moveaxis(np.indices((48, 90, 90)), 0, -1) - (23.5, 44.5, 44.5)) * spacing_zyx_mm
    ball = np.linalg.norm(places_mm, axis=-1) < radius_mm
    scan = add_scan("ct", ball.astype(np.int16), np.diag([*spacing_zyx_mm[::-1], 1]))
    segmentation = add_segmentation("ball", scan, {"ball": ball})
    surfaces.use_smooth_surfaces(segmentation)
    surfaces.show_in_3d(segmentation, True)

    (segment,) = segmentation.GetSegmentation().GetSegmentIDs()
    normals = vtk.vtkPolyDataNormals()
    normals.SetInputData(segmentation.GetClosedSurfaceInternalRepresentation(segment))
    normals.SplittingOff()
    normals.Update()
    points = vtk_to_numpy(normals.GetOutput().GetPoints().GetData())
    outwards = points - points.mean(axis=0)
    radii = np.linalg.norm(outwards, axis=1)
    cosines = np.sum(vtk_to_numpy(normals.GetOutput().GetPointData().GetNormals()) * outwards, axis=1) / radii
    tilt_degrees = np.degrees(np.arccos(np.abs(cosines).clip(0, 1)))
    assert np.percentile(tilt_degrees, 95) < 3
    assert abs(radii.mean() - radius_mm) < 0.1
