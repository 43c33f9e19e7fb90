from dataclasses import replace

import numpy as np
import pytest

from napari_scaletemplate.geometry.image import Image
from napari_scaletemplate.geometry.lattice import lattice
from napari_scaletemplate.geometry.mesh import enclosed_size
from napari_scaletemplate.geometry.pose import Pose, fit_pose
from napari_scaletemplate.geometry.pyramid import Pyramid
from napari_scaletemplate.geometry.view import View
from napari_scaletemplate.model.filling import OutlineLabeller
from napari_scaletemplate.model.labeller import check_labels, learn_labeller
from napari_scaletemplate.model.pixels.network import train
from napari_scaletemplate.model.segmentation import compare_labels
from napari_scaletemplate.storage import decode, encode
from napari_scaletemplate.template.alignment import align
from napari_scaletemplate.template.correspondence import correspond
from napari_scaletemplate.template.template import Outline, Template


def cell(ndim, seed, satellite=True):
    """A bright body (3) around a dark core (300), beside a satellite (5)."""
    rng, side = np.random.default_rng(seed), 64 if ndim == 2 else 28
    where = lattice(0.0, (side,) * ndim, 1.0) / side + rng.uniform(-0.02, 0.02, ndim)
    labels = np.zeros(where.shape[:-1], np.uint16)
    for value, x, radius in [(3, 0.38, 0.26), (300, 0.34, 0.13), (5, 0.8, 0.11 * satellite)]:
        gaps = np.linalg.norm(where - (0.5, 0.5, x)[-ndim:], axis=-1)
        labels[gaps < radius * rng.uniform(0.92, 1.08)] = value
    image = np.select([labels == 3, labels == 300, labels == 5], [1, -0.7, 0.6])
    return image + rng.normal(0, 0.1, image.shape), labels


class Trained:
    """A labeller learned from three cells, one without a satellite, and a fourth to try it on."""

    def __init__(self, ndim):
        arrays, labels = zip(*(cell(ndim, seed, seed != 1) for seed in range(4)), strict=True)
        images = [Image(array) for array in arrays]
        template, points = correspond(images, labels)
        self.examples = align(images[:3], points[:3], template, labels[:3])
        self.labeller = learn_labeller(self.examples, [None] * 3, refine=True)
        self.array, self.truth, self.points = arrays[3], labels[3], points[3]

    def segment(self, image=None, points=None, labeller=None):
        image = image or Image(self.array)
        world = image.to_world(self.points if points is None else points)
        mean = self.examples.template.points
        view = View(Pyramid(image), fit_pose(mean, world))
        nodes = view.pose.inverse()(world)
        samples = np.repeat(nodes[None], 200, 0)
        return (labeller or self.labeller).segment(view, nodes, samples, np.random.default_rng(0))


@pytest.fixture(scope="module")
def flat():
    return Trained(2)


@pytest.fixture(scope="module")
def solid():
    return Trained(3)


@pytest.fixture(params=["flat", "solid"])
def trained(request):
    return request.getfixturevalue(request.param)


def worst_dice(found, truth):
    return min(dice for dice, _ in compare_labels(found, truth).values())


def test_the_network_corrects_misplaced_outlines(trained):
    shifted = trained.points + 0.03 * len(trained.array)
    plain = OutlineLabeller(trained.examples.template, 0.0)
    assert worst_dice(trained.segment(None, shifted, plain).labels(), trained.truth) < 0.8
    assert worst_dice(trained.segment(None, shifted).labels(), trained.truth) > 0.9


@pytest.mark.parametrize("refine", [False, True])
def test_labels_probabilities_sizes_and_boundaries_agree(trained, refine):
    labeller = trained.labeller if refine else OutlineLabeller(trained.examples.template, 0.0)
    result = trained.segment(Image(trained.array, spacing=0.5), labeller=labeller)
    labels, probabilities, pixel = result.labels(), result.probabilities(), 0.5**trained.array.ndim
    assert result.values == (3, 5, 300)
    assert sum(probabilities.values()).max() < 1.0001
    for value, pieces in result.boundaries().items():
        count = np.sum(labels == value)
        assert (labels[probabilities[value] > 0.5] == value).all()
        assert np.median(result.sizes[value]) == pytest.approx(count, rel=0.05)
        assert sum(enclosed_size(*piece) for piece in pieces) == pytest.approx(count, rel=0.1)
        low, high = result.interval(value)
        assert low - 1e-6 <= count * pixel <= high + 1e-6


def test_size_intervals_hold_the_truth(flat):
    result = flat.segment()
    for value in result.values:
        (low, high), true = result.interval(value), np.sum(flat.truth == value)
        assert 0.7 * true < low <= true <= high < 1.3 * true


def test_a_label_that_some_examples_lack_can_be_absent(trained):
    array, _ = cell(trained.array.ndim, 3, satellite=False)
    result = trained.segment(Image(array))
    assert set(np.unique(result.labels())) == {0, 3, 300}
    assert not result.sizes[5].any()
    assert result.boundaries()[5] == []


def test_a_turned_finer_image_gets_the_same_labels(flat):
    def changed(array):
        return np.rot90(array).repeat(5, 0).repeat(3, 1)

    points = np.c_[63 - flat.points[:, 1], flat.points[:, 0]] * (5, 3) + (2, 1)
    result = flat.segment(Image(40 + 7 * changed(flat.array), spacing=(3, 5)), points)
    assert worst_dice(result.labels(), changed(flat.truth)) > 0.92


def test_outlines_off_the_image_give_no_labels(flat):
    result = flat.segment(points=flat.points + 500)
    assert not result.labels().any()
    assert not any(sizes.any() for sizes in result.sizes.values())


def test_a_stored_labeller_answers_alike(flat):
    arrays = {}
    restored = decode(encode(flat.labeller, arrays), arrays)
    ours, theirs = flat.segment(), flat.segment(labeller=restored)
    np.testing.assert_array_equal(ours.probabilities()[3], theirs.probabilities()[3])


def test_an_outline_drawn_inside_another_shows_and_takes_its_area():
    square = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    template = Template.from_points(np.vstack([2 * square, 6 * square]) + 9.5)
    outlines = Outline(template.names[:4], 1), Outline(template.names[4:], 2)
    view = View(Pyramid(Image(np.eye(20))), Pose(np.eye(2), np.zeros(2)))
    labeller, points = OutlineLabeller(replace(template, outlines=outlines), 0.0), template.points
    result = labeller.segment(view, points, points[None], np.random.default_rng(0))
    assert result.sizes == {1: pytest.approx([16]), 2: pytest.approx([128])}
    with pytest.raises(ValueError, match="no label 3"):
        result.interval(3)


def test_the_network_learns_calibrated_probabilities():
    rng = np.random.default_rng(0)

    def tables():
        while True:
            features = rng.standard_normal((5000, 2), np.float32)
            chance = np.where(features.prod(1) > 0, 0.8, 0.1)
            yield features, (rng.random(5000) < chance).astype(int), np.ones(5000, np.float32)

    network = train(tables(), 2, 500, rng)
    assert network(np.float32([[1, 1], [-1, 1]]))[1] == pytest.approx([0.8, 0.1], abs=0.06)


def test_dice_and_surface_distance_of_known_shapes():
    found, truth = np.zeros((2, 8, 8), np.uint8)
    found[2, 1:5], truth[5, 1:5] = 1, 1
    found[0, :3], truth[0, :1] = 2, 2
    truth[7, 7] = 4
    scores = compare_labels(found, truth, (2.0, 1.0))
    assert scores[1] == (0, 6)
    assert scores[2] == (0.5, 0.75)
    assert scores[4][0] == 0 and np.isnan(scores[4][1])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.ones((9, 8)), r"shape \(9, 8\)"),
        (np.eye(9) / 2, "fractional values, such as 0.5"),
        (np.zeros((9, 9)), "no object"),
        (np.ones((9, 9)), "no object"),
        (np.diag([np.nan] * 9), "NaN"),
        (-np.eye(9), "hold -1"),
        (np.arange(81).reshape(9, 9), "80 different values"),
        (np.full((9, 9), "a"), "not whole numbers"),
    ],
)
def test_bad_labels_are_refused_by_name(labels, cause):
    with pytest.raises(ValueError, match=f"scan.tif.*{cause}"):
        check_labels(Image(np.eye(9), name="scan.tif"), labels)


@pytest.mark.parametrize("labels", [np.eye(9, dtype=bool), 70_000.0 * np.eye(9)])
def test_masks_and_whole_floats_are_labels(labels):
    checked = check_labels(Image(np.eye(9)), labels)
    assert checked.dtype.kind == "u"
    np.testing.assert_array_equal(checked, labels)


def test_labels_grow_to_an_object_that_is_far_larger_than_its_outlines(flat, monkeypatch):
    template, points = flat.examples.template, flat.points.copy()
    body = template.indices([n for o in template.outlines if o.label != 5 for n in o.nodes])
    points[body] += 0.6 * (points[body].mean(0) - points[body])

    def dice():
        return compare_labels(flat.segment(points=points).labels(), flat.truth)[3][0]

    assert dice() > 0.95
    monkeypatch.setattr("napari_scaletemplate.model.pixels.labeller.MOST_PASSES", 1)
    assert dice() < 0.7
