"""Meshes and contours keep a mask's volume, place, holes and islands."""

import numpy as np
import pytest
import trimesh
from geometry import random_volume, seeds
from hypothesis import given
from scipy import ndimage
from skimage.measure import grid_points_in_poly

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.contours import contours_of, mask_of
from MultiModalSegLib.spatial.meshes import surface_of


def blobs(seed, shape):
    """From single voxels to sponges, up to the border."""
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.random(shape), random.uniform(0, 1.5))
    return field >= np.quantile(field, random.uniform(0.05, 0.99))


def mesh_of(mask):
    mesh = surface_of(mask)
    return trimesh.Trimesh(mesh.vertices_lps_mm.astype(np.float32), mesh.faces)  # merged by place, as in STL


@given(seeds)
def test_any_mask_on_any_grid_gives_a_closed_surface_of_its_volume_in_its_place(seed):
    grid = random_volume(seed).grid
    mask = blobs(seed, grid.shape_zyx)
    mesh = mesh_of(Volume(mask, grid))
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume / 1000 == pytest.approx(mask.sum() * grid.voxel_ml, rel=0.01)
    centre = grid.to_lps_mm(np.argwhere(mask).mean(axis=0))
    assert np.linalg.norm(mesh.center_mass - centre) < 0.3 * grid.spacing_zyx_mm.max()


@pytest.mark.parametrize(("spacing_zyx_mm", "most_degrees"), [((1, 1, 1), 4), ((5, 0.8, 0.8), 11)])
def test_a_ball_comes_out_round_and_a_speck_beside_it_keeps_its_volume(spacing_zyx_mm, most_degrees):
    grid = Grid.upright(tuple(int(50 / mm) for mm in spacing_zyx_mm), spacing_zyx_mm)
    mask = np.linalg.norm(grid.to_lps_mm(np.moveaxis(np.indices(grid.shape_zyx), 0, -1)) - 24.3, axis=-1) < 20
    mask[0, 0, 0] = True
    speck, ball = sorted(mesh_of(Volume(mask, grid)).split(), key=lambda mesh: mesh.volume)
    assert speck.volume / 1000 == pytest.approx(grid.voxel_ml, rel=0.01)
    outwards = trimesh.unitize(ball.triangles_center - 24.3)
    degrees = np.degrees(np.arccos((ball.face_normals * outwards).sum(axis=1).clip(-1, 1)))
    assert np.average(degrees, weights=ball.area_faces) < most_degrees


@given(seeds)
def test_contours_give_back_the_mask_whether_or_not_the_reader_knows_of_holes(seed):
    mask = np.pad(blobs(seed, (17, 19)), 1)
    contours = contours_of(mask)
    assert mask[*np.rint(np.concatenate(contours)).astype(int).T].all()
    assert np.array_equal(mask_of(contours, mask.shape), mask)
    assert np.array_equal(np.any([grid_points_in_poly(mask.shape, one) for one in contours], axis=0), mask)


def test_nested_contours_are_holes_and_pixels_on_a_contour_are_inside():
    square = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    expected = np.zeros((12, 12), bool)
    expected[1:10, 1:10], expected[4:7, 4:7] = True, False
    assert np.array_equal(mask_of([1.001 + 8 * square, 2.999 + 4 * square], (12, 12)), expected)
