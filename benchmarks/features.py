"""Time every feature, and the morphological spaces, beside the fastest peer.

    python benchmarks/features.py [--check] [--jobs "2D small" ...] [--features medialness ...]

Needs opencv-python-headless and diplib. The job is a full-size float32 stack over all scales, from
a new `ScaleSpace`. Each peer is used the quickest way known: every level is blurred from the one
before and differenced, and the formula is applied in NumPy. A peer's own function for a feature is
timed as well. Times are the best of several runs after a warm-up.

`difference` is the relative median difference from the fastest peer at the coarsest scale, away
from the border. It shows that both did the same job; most of it is the peer's finite differences.
"""

import argparse
import functools
import itertools
import math
import sys
import time

import cv2
import diplib as dip
import numpy as np
from scipy import ndimage as ndi
from skimage.feature import hessian_matrix, hessian_matrix_eigvals

import napari_scaletemplate as st
from napari_scaletemplate.scalespace.features import feature_names

LEAST_RATIO, MOST_DIFFERENCE = 2.0, 0.1
JOBS = {
    "2D small": ((480, 632), np.geomspace(1, 16, 12)),
    "2D large": ((2400, 1935), np.geomspace(1, 32, 16)),
    "3D small": ((64, 80, 80), np.geomspace(1, 6, 6)),
    "3D large": ((128, 192, 192), np.geomspace(1, 8, 8)),
}
STENCILS = [[1], [-0.5, 0, 0.5], [1, -2, 1], [-0.5, 1, 0, -1, 0.5]]


def opencv_blur(image, sigma, out):
    cv2.GaussianBlur(image, (0, 0), sigma, out, borderType=cv2.BORDER_REPLICATE)


def opencv_difference(image, orders, gain):
    kernel = gain * np.outer(*(STENCILS[order] for order in orders))
    return cv2.filter2D(image, -1, np.float32(kernel), borderType=cv2.BORDER_REPLICATE)


def diplib_blur(image, sigma, out):
    out[:] = dip.Gauss(image, [sigma], boundaryCondition=["zero order"])


def scipy_blur(image, sigma, out):
    ndi.gaussian_filter(image, sigma, mode="nearest", output=out)


def scipy_difference(image, orders, gain):
    for axis in np.flatnonzero(orders):
        stencil, gain = np.multiply(STENCILS[orders[axis]], gain), 1
        image = ndi.correlate1d(image, stencil, axis, mode="nearest")
    return image


def diplib_difference(image, orders, gain):
    if max(orders) > 2:  # beyond its finite differences
        return scipy_difference(image, orders, gain)
    return np.asarray(dip.FiniteDifference(image, list(orders[::-1]), "")) * np.float32(gain)


def total(terms):
    return functools.reduce(np.add, terms)


class Jet:
    """The features of one blurred level, from derivatives that are each computed once."""

    def __init__(self, blurred, sigma, difference):
        self.axes, self.sigma = range(blurred.ndim), sigma
        self._derivative = functools.cache(lambda o: difference(blurred, o, sigma ** sum(o)))

    def d(self, *axes):
        return self._derivative(tuple(map(axes.count, self.axes)))

    def hessian_times_gradient(self):
        return [total(self.d(a, b) * self.d(b) for b in self.axes) for a in self.axes]

    def form(self, order, term):
        """The sum of `term` over a symmetric tensor, visiting each distinct entry once."""
        entries = itertools.combinations_with_replacement(self.axes, order)
        counted = ((len(set(itertools.permutations(axes))), term(*axes)) for axes in entries)
        return total(value if count == 1 else count * value for count, value in counted)

    def trace(self):
        return total(self.d(a, a) for a in self.axes)

    def eigenvalues(self):
        """The least and the greatest."""
        mean = self.trace() / len(self.axes)
        if len(self.axes) == 2:
            radius = np.sqrt(np.square(self.d(0, 0) - mean) + np.square(self.d(0, 1)))
            return mean - radius, mean + radius
        a, b, c = (self.d(axis, axis) - mean for axis in self.axes)
        d, e, f = self.d(1, 2), self.d(0, 2), self.d(0, 1)
        radius = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6) + 1e-12
        determinant = a * (b * c - d * d) - b * e * e - c * f * f + 2 * d * e * f
        turn = np.arccos(np.clip(determinant / (2 * radius * radius * radius), -1, 1)) / 3
        return mean + 2 * radius * np.cos(turn + 2 * math.pi / 3), mean + 2 * radius * np.cos(turn)

    def over_slope_cubed(self, numerator):
        squared = self.boundariness() + 1e-12
        return numerator / (squared * np.sqrt(squared))

    def medialness(self):
        return -self.trace()

    def boundariness(self):
        return self.form(1, lambda a: np.square(self.d(a)))

    def flatness(self):
        return self.form(2, lambda a, b: np.square(self.d(a, b)))

    def edge_test(self):
        return self.form(2, lambda a, b: self.d(a, b) * self.d(a) * self.d(b))

    def edge_condition(self):
        return self.form(3, lambda a, b, c: self.d(a, b, c) * self.d(a) * self.d(b) * self.d(c))

    def cornerness(self):
        d = self.d
        return total(
            d(a) * (d(a) * d(b, b) - 2 * d(b) * d(a, b)) + d(b) * d(b) * d(a, a)
            for a, b in itertools.combinations(self.axes, 2)
        )

    def gaussian_cornerness(self):
        d = self.d
        return total(
            d(a) * d(a) * (d(b, b) * d(c, c) - d(b, c) * d(b, c))
            + 2 * d(a) * d(b) * (d(a, c) * d(b, c) - d(a, b) * d(c, c))
            for a, b, c in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]
        )

    def isophote_curvature(self):
        return self.over_slope_cubed(self.cornerness())

    def signed_flowline_curvature(self):
        y, x = self.hessian_times_gradient()
        return self.over_slope_cubed(self.d(1) * y - self.d(0) * x)

    def flowline_curvature(self):
        turned, pairs = self.hessian_times_gradient(), itertools.combinations(self.axes, 2)
        cross = total(np.square(self.d(a) * turned[b] - self.d(b) * turned[a]) for a, b in pairs)
        return self.over_slope_cubed(np.sqrt(cross))

    def least_deviation(self):
        return self.eigenvalues()[0]

    def greatest_deviation(self):
        return self.eigenvalues()[1]

    def eigen_medialness(self):
        least, greatest = self.eigenvalues()
        return -np.where(-least >= greatest, least, greatest)

    def sheetness(self):
        return -self.least_deviation()

    def tubeness(self):
        return self.greatest_deviation() - self.trace()


def cascaded(blur, difference, name, image, sigmas):
    stack = np.empty((len(sigmas), *image.shape), np.float32)
    steps, spare = np.sqrt(np.diff(sigmas**2, prepend=0)), np.empty_like(stack[:2])
    for number, (sigma, step) in enumerate(zip(sigmas.tolist(), steps.tolist(), strict=True)):
        blurred = stack[number] if name == "intensity" else spare[number % 2]
        blur(image, step, blurred)
        image = blurred
        if name == "medialness" and blur is opencv_blur:
            cv2.Laplacian(image, -1, stack[number], 1, -(sigma**2), 0, cv2.BORDER_REPLICATE)
        elif name != "intensity":
            stack[number] = getattr(Jet(image, sigma, difference), name)()
    return stack


def stacked(level, image, sigmas):
    stack = np.empty((len(sigmas), *image.shape), np.float32)
    for out, sigma in zip(stack, sigmas.tolist(), strict=True):
        out[:] = level(image, sigma)
    return stack


def scipy_parabola(operation, contrast, image, sigma):
    offsets = np.arange(-(reach := int(sigma * math.sqrt(np.ptp(image) / contrast))), reach + 1)
    for axis in range(image.ndim):
        parabola = -contrast * (offsets / sigma) ** 2
        image = operation(image, structure=parabola, mode="nearest", axes=(axis,))
    return image


def own_functions(contrast):
    """The features that a peer offers ready-made, as functions of an image and a sigma."""

    def parabola(sigma):
        return dip.SE([sigma / math.sqrt(contrast)], "parabolic")

    def skimage_eigenvalues(image, sigma):
        hessian = hessian_matrix(image, sigma, "nearest", use_gaussian_derivatives=False)
        return sigma**2 * hessian_matrix_eigvals(hessian)

    return {
        "medialness": {"dip.Laplace": lambda f, s: -s * s * np.asarray(dip.Laplace(f, [s]))},
        "boundariness": {
            "dip.GradientMagnitude": lambda f, s: np.square(
                s * np.asarray(dip.GradientMagnitude(f, [s]))
            )
        },
        "least_deviation": {"scikit-image": lambda f, s: skimage_eigenvalues(f, s)[-1]},
        "dilation": {
            "DIPlib": lambda f, s: dip.Dilation(f, parabola(s)),
            "SciPy": functools.partial(scipy_parabola, ndi.grey_dilation, contrast),
        },
        "erosion": {
            "DIPlib": lambda f, s: dip.Erosion(f, parabola(s)),
            "SciPy": functools.partial(scipy_parabola, ndi.grey_erosion, contrast),
        },
    }


def peers(name, image):
    contrast = st.ScaleSpace(image, 1).source.ranges[1]
    ready = own_functions(contrast).get(name, {})
    methods = {peer: functools.partial(stacked, level) for peer, level in ready.items()}
    if name in feature_names(image.ndim):
        parts = {
            "DIPlib": (diplib_blur, diplib_difference),
            "SciPy": (scipy_blur, scipy_difference),
        }
        if image.ndim == 2:
            parts = {"OpenCV": (opencv_blur, opencv_difference)} | parts
        methods = {k: functools.partial(cascaded, *v, name) for k, v in parts.items()} | methods
    return methods


def seconds(method, image, sigmas, to_beat=math.inf):
    """The best time, and the coarsest level. A hopeless method is run only once."""
    times = []
    while len(times) < 3 or (len(times) < 30 and sum(times) < 1):
        start = time.perf_counter()
        stack = method(image, sigmas)
        times.append(time.perf_counter() - start)
        coarsest, stack = stack[-1].copy(), None
        if min(times) > 2 * to_beat:
            break
    return min(times), coarsest


def difference(ours, theirs, margin):
    """Medians, because curvatures are unbounded and eigenvalue medialness jumps."""
    inner = (slice(margin, -margin),) * ours.ndim
    return np.median(np.abs(ours - theirs)[inner]) / np.median(np.abs(theirs[inner]))


def blobs_image(shape):
    """Blobs with sharp edges, on a little noise."""
    rng = np.random.default_rng(0)
    blobs = ndi.gaussian_filter(rng.standard_normal(shape, np.float32), 4)
    return np.tanh(3 * blobs / blobs.std()) + 0.05 * rng.standard_normal(shape, np.float32)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--features", nargs="+", help="only these")
    parser.add_argument("--check", action="store_true", help="exit 1 if any falls short")
    arguments, short = parser.parse_args(), False
    print("| Job | Feature | Ours, ms | Fastest peer | Peer, ms | Ratio | Difference |")
    print("|---|---|---|---|---|---|---|")
    for job in arguments.jobs:
        shape, sigmas = JOBS[job]
        image = blobs_image(shape)
        for name in [*feature_names(image.ndim), "dilation", "erosion"]:
            if arguments.features and name not in arguments.features:
                continue
            ours, level = seconds(
                lambda f, s, n=name: st.ScaleSpace(f, s).feature(n), image, sigmas
            )
            best, fastest, theirs = math.inf, None, None
            for peer, method in peers(name, image).items():
                taken, result = seconds(method, image, sigmas, best)
                if taken < best:
                    best, fastest, theirs = taken, peer, result
            apart = difference(level, theirs, int(3 * sigmas[-1]))
            short |= best / ours < LEAST_RATIO or not apart < MOST_DIFFERENCE
            print(
                f"| {job} | {name} | {1000 * ours:.1f} | {fastest} | {1000 * best:.1f} "
                f"| {best / ours:.1f} | {apart:.4f} |",
                flush=True,
            )
    sys.exit(1 if short and arguments.check else 0)


if __name__ == "__main__":
    main()
