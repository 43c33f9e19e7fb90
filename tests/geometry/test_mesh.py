import numpy as np
import pytest

from napari_scaletemplate.geometry import mesh
from napari_scaletemplate.geometry.contours import boundaries
from napari_scaletemplate.geometry.lattice import lattice
from napari_scaletemplate.geometry.raster import fill, signed_distance
from napari_scaletemplate.geometry.simplification import simplify

both = pytest.mark.parametrize("ndim", [2, 3])


def radii(ndim):
    return np.linalg.norm(lattice(0.0, (32,) * ndim, 1.0) - 15.3, axis=-1)


def ball_size(radius, ndim):
    return np.pi * radius**2 if ndim == 2 else 4 / 3 * np.pi * radius**3


@both
def test_a_shell_has_an_outer_boundary_and_a_hole(ndim):
    found = boundaries(np.abs(radii(ndim) - 10) - 3)
    sizes = sorted(mesh.enclosed_size(*boundary) for boundary in found)
    assert sizes == pytest.approx([-ball_size(7, ndim), ball_size(13, ndim)], rel=0.02)


@both
def test_normals_point_outwards(ndim):
    ((points, cells),) = boundaries(radii(ndim), 10)
    np.testing.assert_allclose(mesh.vertex_normals(points, cells), (points - 15.3) / 10, atol=0.12)


@both
@pytest.mark.parametrize("seed", range(3))
def test_filling_undoes_tracing_even_at_the_image_edge(ndim, seed):
    mask = np.random.default_rng(seed).random((9, 8, 7)[:ndim]) < 0.4
    depth = sum(
        fill(points, cells, mask.shape) * np.sign(mesh.enclosed_size(points, cells))
        for points, cells in boundaries(np.where(mask, -1.0, 1.0))
    )
    np.testing.assert_array_equal(depth, mask)


def test_polygons_that_share_an_edge_through_pixel_centres_share_no_pixel():
    square, cells = np.array([[-3.0, 1], [-3, 4], [4, 4], [4, 1]]), mesh.polygon_cells(4)
    left, right = fill(square, cells, (8, 8)), fill(square[::-1] + np.array([0, 3]), cells, (8, 8))
    assert left.sum() == right.sum() == 15
    assert not (left & right).any()


def test_a_simplified_torus_keeps_its_hole():
    z, y, x = np.indices((16, 40, 40))
    ((points, cells),) = boundaries(np.hypot(np.hypot(y - 20, x - 20) - 12, z - 8), 5)
    fewer, faces = simplify(points, cells, 150)
    assert len(fewer) == 150
    assert len(fewer) - len(mesh.edges_of(faces)) + len(faces) == 0
    assert mesh.enclosed_size(fewer, faces) == pytest.approx(2 * np.pi**2 * 12 * 25, rel=0.2)
    assert not mesh.self_intersects(fewer, faces)


@both
def test_a_vertex_pulled_through_the_far_side_intersects(ndim):
    points, cells = simplify(*boundaries(radii(ndim), 10)[0], 30)
    assert not mesh.self_intersects(points, cells)
    points[0] = 15.3 - 2 * (points[0] - 15.3)
    assert mesh.self_intersects(points, cells)


def test_signed_distance_is_zero_between_pixels_and_in_world_units():
    mask = np.zeros((3, 6), bool)
    mask[:, :2] = True
    np.testing.assert_allclose(signed_distance(mask, 2.0)[1], [-3, -1, 1, 3, 5, 7])
