import numpy as np
import pytest
from scipy import ndimage

from napari_scaletemplate.evidence.base import node_scores
from napari_scaletemplate.evidence.invariant_learning import crowding, fit_powers, learn_invariants
from napari_scaletemplate.geometry.image import Image
from napari_scaletemplate.geometry.pose import Pose
from napari_scaletemplate.geometry.pyramid import Pyramid
from napari_scaletemplate.geometry.view import View
from napari_scaletemplate.inference.moments import moment_pose
from napari_scaletemplate.template.examples import Example, Examples
from napari_scaletemplate.template.template import Node, Template

QUADRANT = np.zeros((100, 100))
QUADRANT[40:, 40:] = 1
TEMPLATE = Template(
    (Node("corner", (39.5, 39.5), 4, "cornerness", -1), Node("edge", (39.5, 75), 4, "boundariness"))
)
NODES = np.c_[TEMPLATE.points, TEMPLATE.scales]


def view_of(pixels):
    return View(Pyramid(Image(pixels)), Pose(np.eye(2), np.zeros(2)))


def learned(**options):
    example = Example(view_of(QUADRANT), TEMPLATE.points, np.ones(2, bool))
    return learn_invariants(Examples(TEMPLATE, (example,), 30.0, True), **options)([0])


def test_a_corner_remembers_how_far_inside_its_peak_lies():
    assert learned().offsets == pytest.approx(np.array([[0.61, 0.61], [0, 0]]), abs=0.15)


@pytest.mark.parametrize("power", [1, 5])
def test_an_edge_node_spreads_by_its_scale_over_the_root_of_twice_the_power(power):
    table = learned(power=power, occlusion=0).tabulate(view_of(QUADRANT), NODES)
    shifts = np.linspace(-9, 9, 181)
    mass = np.exp([node_scores(table, NODES + np.array([y, 0, 0]))[1] for y in shifts])
    assert np.sqrt(np.average(shifts**2, weights=mass)) == pytest.approx(
        4 / np.sqrt(2 * power), rel=0.15
    )


def test_gain_and_offset_cancel():
    plain, scaled = (learned().tabulate(view_of(p), NODES) for p in (QUADRANT, 90 * QUADRANT - 7))
    assert node_scores(scaled, NODES) == pytest.approx(node_scores(plain, NODES), rel=1e-3)


def test_a_covered_or_cropped_node_is_hidden():
    evidence, covered = learned(), QUADRANT.copy()
    covered[:60, 60:] = 0.5
    for pixels, seen in (QUADRANT, [1, 1]), (covered, [1, 0]), (QUADRANT[:, :62], [1, 0]):
        table = evidence.tabulate(view_of(pixels), NODES)
        assert evidence.visibility(table, NODES) == pytest.approx(seen, abs=0.02)


def test_crowding_is_the_correlation_of_blurred_noise():
    noise = np.random.default_rng(0).normal(size=(600, 600))
    fine, coarse = (ndimage.gaussian_filter(noise, scale, mode="wrap") for scale in (1.5, 3))
    correlation = np.corrcoef(fine.ravel(), np.roll(coarse, 3).ravel())[0, 1]
    found = crowding(np.array([[0, 0], [0, 3], [90, 0]]), np.array([1.5, 3, 2]))
    assert found == pytest.approx([1 + correlation, 1 + correlation, 1], abs=0.03)


def test_the_power_matches_the_spread_of_repeated_annotations():
    powers, cells = np.array([1.5, 10]), np.linspace(-3, 3, 121)
    clicks = np.random.default_rng(0).normal(size=(500, 2)) / np.sqrt(2 * powers)
    windows = np.broadcast_to(-(cells**2), (500, 2, 121))
    assert fit_powers(windows, -(clicks**2), np.ones((500, 2), bool)) == pytest.approx(
        powers, rel=0.2
    )


def test_moments_give_the_shift_and_zoom_of_an_isolated_object():
    larger = np.zeros((200, 200))
    larger[10:130, 50:170] = 3
    pose = moment_pose(Image(QUADRANT), Image(larger))
    assert pose([[39.5, 39.5], [99.5, 99.5]]) == pytest.approx(
        np.array([[9.5, 49.5], [129.5, 169.5]]), abs=0.02
    )


@pytest.mark.parametrize("options", [{"power": 0}, {"occlusion": 1}])
def test_impossible_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        learned(**options)
