"""Poses, filtering and resampling, against SciPy and closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as strategy
from scipy import ndimage

from napari_scaletemplate import Image
from napari_scaletemplate.geometry.lattice import HALVING_TAPS, filtered, lattice
from napari_scaletemplate.geometry.pose import Pose, fit_pose, turn_by
from napari_scaletemplate.geometry.pyramid import Pyramid
from napari_scaletemplate.geometry.view import View

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
seeds = strategy.integers(0, 10_000)


@seeded
@given(seeds, strategy.sampled_from([2, 3]), strategy.booleans())
def test_a_pose_is_recovered(seed, ndim, mirrored):
    rng = np.random.default_rng(seed)
    linear = rng.uniform(0.2, 5) * turn_by(rng.uniform(-3, 3, 2 * ndim - 3))
    linear[:, 0] *= -1 if mirrored else 1
    pose, points = Pose(linear, rng.normal(0, 50, ndim)), rng.normal(0, 10, (6, ndim))
    moved = pose(points)
    moved[0] = np.nan
    np.testing.assert_allclose(
        fit_pose(points, moved, mirrored=mirrored).matrix, pose.matrix, atol=1e-6
    )


@seeded
@given(seeds, strategy.tuples(*[strategy.integers(1, 40)] * 3))
def test_filtering_agrees_with_scipy(seed, shape):
    rng = np.random.default_rng(seed)
    stack, taps = rng.random((2, *shape), np.float32), np.float32([0.1, 0.2, 0.3, 0.25, 0.15])
    blurred = halved = stack
    for axis in (1, 2, 3):
        blurred = ndimage.correlate1d(blurred, taps, axis, mode="nearest")
        halved = ndimage.correlate1d(halved, HALVING_TAPS, axis, mode="nearest", origin=-1)
        halved = halved.take(range(0, halved.shape[axis], 2), axis)
    np.testing.assert_allclose(filtered(stack, taps), blurred, atol=1e-5)
    np.testing.assert_allclose(filtered(stack, HALVING_TAPS, halve=True), halved, atol=1e-5)


@pytest.mark.parametrize(("shape", "spacing"), [((1501, 1400), (1, 1)), ((30, 91, 90), (3, 1, 1))])
@pytest.mark.parametrize("step", [0.5, 2.0, 4.5])
def test_a_ramp_is_sampled_without_shift_at_every_level(shape, spacing, step):
    ndim, slope = len(shape), np.array([3.0, -1, 2])[: len(shape)]
    ramp = lattice(np.zeros(ndim), shape, np.array(spacing)) @ slope
    pyramid = Pyramid(Image(ramp, spacing=spacing))
    view = View(pyramid, Pose(turn_by([0.4] * (2 * ndim - 3)), np.full(ndim, 45.0)))
    values = view.grid([-2 * step] * ndim, [5] * ndim, step)[0]
    fine = pyramid[0].ravel()
    in_ramp_units = np.interp(values, [fine.min(), fine.max()], [ramp.min(), ramp.max()])
    expected = view.pose(lattice(np.full(ndim, -2 * step), [5] * ndim, step)) @ slope
    np.testing.assert_allclose(in_ramp_units, expected, atol=0.02)
