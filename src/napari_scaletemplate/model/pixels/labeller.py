"""Learning the network, and segmenting with it."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...compute import in_threads
from ...geometry.lattice import as_stack, blurred
from ...geometry.view import View
from ...storage import stored
from ...template.examples import Examples
from .atlas import Atlas, Overlay, learn_atlas
from .features import Exposure, Features
from .lessons import make_lessons, tables
from .network import Network, train
from .regrowth import MOST_PASSES, outgrown, regrown
from .result import Counts, SettledPixels

_BLOCK = 2048  # pixels described at once
_WAVES = 8
_BLUR = 0.6  # of the probabilities, in cells
_LEAST_PRESENT = 0.2  # an optional label with less of its usual size is absent
# The network takes what it has not seen for background too readily.
_BACKGROUND_ODDS = 0.77
_TRIAL_STEPS = 500
_STEPS, _MORE_STEPS, _MOST_STEPS = 700, 220, 6500  # at least, per example, and at most
_LESSONS, _MORE_LESSONS, _MOST_LESSONS = 40, 4, 120
# Errors in size follow Student's t. Its usual scale counts as a few held-out errors would.
_TAIL, _USUAL_SIZE_ERROR, _USUAL_WEIGHT = 5, 0.8, 3
_DRIFT = 0.04  # what one example's own proportions add, where no pixel looks doubtful


@stored("pixel labeller")
@dataclass(frozen=True, eq=False)
class PixelLabeller:
    """Lays an atlas over the located nodes, and asks a network about the pixels left in doubt.

    A label's size errs by about `size_error` times the summed variance of its pixels, and
    besides by a share of about `size_drift`.
    """

    atlas: Atlas
    features: Features
    network: Network
    size_error: float
    size_drift: float = 0.0

    def segment(
        self, view: View, nodes: np.ndarray, samples: np.ndarray, rng: np.random.Generator
    ) -> SettledPixels:
        values = self.atlas.values
        for passes in range(1, MOST_PASSES + 1):
            overlay = self.atlas.lay(view, nodes)
            shares = self._shares(overlay)
            if passes == MOST_PASSES or not outgrown(self.atlas, overlay, shares):
                break
            nodes = regrown(self.atlas, view, nodes, overlay, shares)
        best = shares.argmax(0) if self.atlas.optional else overlay.classes
        for rank in (values.index(value) + 1 for value in self.atlas.optional):
            if np.sum(best == rank) < _LEAST_PRESENT * np.sum(overlay.classes == rank):
                shares[0] += shares[rank]
                shares[rank] = 0
        deviates = rng.standard_t(_TAIL, (len(values), len(samples), 2))
        deviates *= (self.size_drift, self.size_error)
        return SettledPixels(view.image, values, overlay.grid, shares, deviates)

    def _shares(self, overlay: Overlay) -> np.ndarray:
        """Class probabilities on the overlay's grid."""
        classes = range(len(self.atlas.values) + 1)
        shares = np.equal.outer(classes, overlay.classes).astype(np.float32)
        if len(overlay.open):
            exposure = Exposure.around(overlay.view, overlay.world)

            def settle(first: int) -> None:
                rows = slice(first, first + _BLOCK)
                described = self.features(exposure, overlay.world[rows], overlay.priors[rows])
                odds = self.network(described)
                odds[0] *= _BACKGROUND_ODDS
                shares.reshape(len(shares), -1)[:, overlay.open[rows]] = odds / odds.sum(0)

            in_threads(settle, range(0, len(overlay.open), _BLOCK))
        return blurred(as_stack(shares), _BLUR).reshape(shares.shape)


def learn_pixel_labeller(
    examples: Examples, held_out: Sequence[np.ndarray | None]
) -> PixelLabeller:
    """Train the network, and calibrate sizes with two that each see half the examples."""
    rng, count = np.random.default_rng(0), len(examples.items)
    atlas = learn_atlas(examples)
    radius = float(np.sqrt(atlas.nodes.var(0).sum()))
    waves = rng.normal(size=(atlas.ndim, _WAVES)) * np.geomspace(0.75, 4.5, _WAVES) / radius
    planes = max(example.view.pyramid.planes for example in examples.items)
    features = Features(planes, examples.radius, waves.astype(np.float32))
    repeats = max(round(min(_LESSONS + _MORE_LESSONS * count, _MOST_LESSONS) / count), 1)
    lessons = make_lessons(atlas, examples, held_out, count * repeats, rng)
    classes, generators = len(atlas.values) + 1, rng.spawn(2)

    trials = [(index, nodes) for index, nodes in enumerate(held_out) if nodes is not None]

    def counts(network: Network, index: int, nodes: np.ndarray) -> Counts:
        labeller = PixelLabeller(atlas, features, network, _USUAL_SIZE_ERROR)
        view = examples.items[index].view
        return labeller.segment(view, nodes, nodes[None], np.random.default_rng(0)).counts

    def unseen_counts(half: int) -> dict[int, Counts]:
        own, tried = generators[half], [trial for trial in trials if trial[0] % 2 == half]
        if not tried:
            return {}
        seen = [lesson for index, lesson in enumerate(lessons) if index % count % 2 != half]
        network = train(tables(seen, features, own), classes, _TRIAL_STEPS, own)
        return {index: counts(network, index, nodes) for index, nodes in tried}

    unseen = ChainMap(*in_threads(unseen_counts, range(2)))
    steps = min(_STEPS + _MORE_STEPS * count, _MOST_STEPS)
    network = train(tables(lessons, features, rng), classes, steps, rng)

    def size_errors(trial: tuple[int, np.ndarray]) -> list[float]:
        """In units of the final network's doubtful pixels: it is surer than the other two."""
        labels, final = examples.items[trial[0]].labels, counts(network, *trial)
        return [
            abs(size - np.count_nonzero(labels == value)) / final[value][1]
            for value, (size, _) in unseen[trial[0]].items()
            if size
        ]

    # Capped, because a fit that missed the object says nothing about doubt at its boundary.
    sizes = np.minimum([*chain(*in_threads(size_errors, trials))], 4 * _USUAL_SIZE_ERROR)
    size_error = (sizes.sum() + _USUAL_WEIGHT * _USUAL_SIZE_ERROR) / (len(sizes) + _USUAL_WEIGHT)
    return PixelLabeller(atlas, features, network, float(size_error), _DRIFT / count)
