import numpy as np
import pytest

from napari_scaletemplate.geometry.image import Image
from napari_scaletemplate.geometry.lattice import lattice
from napari_scaletemplate.geometry.mesh import self_intersects
from napari_scaletemplate.model.segmentation import compare_labels
from napari_scaletemplate.template.correspondence import correspond
from napari_scaletemplate.template.outlines import fill_outlines, outline_cells


def ball(ndim, centre, radius):
    side = 96 if ndim == 2 else 40
    return (
        np.linalg.norm(lattice(0.0, (side,) * ndim, 1.0) / side - centre[-ndim:], axis=-1) < radius
    )


def scene(ndim, grown=0.0):
    """A hollow ball with a core inside it, and a touching label in two pieces."""
    labels = ball(ndim, (0.5, 0.4, 0.4), 0.3 + grown).astype(np.uint8)
    labels[ball(ndim, (0.5, 0.4, 0.36), 0.14)] = 2
    labels[ball(ndim, (0.35, 0.8, 0.45), 0.15) & (labels == 0)] = 7
    labels[ball(ndim, (0.6, 0.25, 0.85), 0.1 + grown) & (labels == 0)] = 7
    return labels


def picture(labels, **geometry):
    return Image(labels.astype(float), **geometry)


@pytest.mark.parametrize("ndim", [2, 3])
def test_outlines_reproduce_nested_touching_and_split_objects(ndim):
    labels = [scene(ndim), scene(ndim, 0.03)]
    template, points = correspond([picture(each) for each in labels], labels)
    kinds = [(outline.label, outline.hole) for outline in template.outlines]
    assert kinds == [(1, False), (1, True), (2, False), (7, False), (7, False)]
    for truth, nodes in zip(labels, points, strict=True):
        scores = compare_labels(fill_outlines(template, nodes, truth.shape), truth)
        assert min(dice for dice, _ in scores.values()) > 0.9
        assert not any(
            self_intersects(nodes, outline_cells(template, o)) for o in template.outlines
        )


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_nodes_follow_a_turned_or_mirrored_object(ndim, mirrored):
    first = scene(ndim)
    second = np.swapaxes(first, -1, -2) if mirrored else np.rot90(first, axes=(-2, -1))
    _, (ours, theirs) = correspond([picture(first), picture(second, spacing=3.0)], [first, second])
    ours[:, -2:] = ours[:, :-3:-1].copy()
    if not mirrored:
        ours[:, -2] = len(first) - 1 - ours[:, -2]
    assert np.linalg.norm(ours - theirs, axis=1).mean() < 0.7


def test_the_image_settles_the_turn_of_a_round_object():
    labels = ball(2, (0.5, 0.5), 0.25).astype(np.uint8)
    image = labels + 3.0 * ball(2, (0.5, 0.8), 0.12) - 2.0 * ball(2, (0.25, 0.5), 0.1)
    turned = [Image(image), Image(image[::-1, ::-1])]
    _, (ours, theirs) = correspond(turned, [labels, labels[::-1, ::-1]])
    assert np.linalg.norm(95 - ours - theirs, axis=1).mean() < 5


def test_a_label_that_an_example_lacks_has_nan_nodes_there():
    whole = scene(2)
    labels = [np.where(whole == 7, 0, whole), whole]
    template, points = correspond([picture(each) for each in labels], labels)
    lacking = [name.startswith("7.") for name in template.names]
    np.testing.assert_array_equal(np.isnan(points[0]).any(1), lacking)
    np.testing.assert_allclose(template.points, points[1], atol=2)


def test_specks_get_no_outline_but_a_label_of_one_pixel_does():
    labels = ball(2, (0.5, 0.5), 0.25).astype(np.uint8)
    labels[3, 3], labels[48, 48], labels[90, 90] = 1, 0, 2
    template, (points,) = correspond([picture(labels)], [labels])
    assert [outline.label for outline in template.outlines] == [1, 2]
    assert fill_outlines(template, points, labels.shape)[90, 90] == 2
