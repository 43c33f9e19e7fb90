"""Learning the network, and segmenting with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...compute import in_threads
from ...geometry.lattice import blurred
from ...geometry.view import View
from ...storage import stored
from ...template.examples import Examples
from ..segmentation import Segmentation
from .atlas import Atlas, Overlay, learn_atlas
from .features import Exposure, Features
from .grid import as_stack
from .lessons import make_lessons, tables
from .network import Network, train
from .result import SettledPixels

_BLOCK = 2048  # pixels described at once
_WAVES = 8
_BLUR = 0.6  # of the probabilities, in cells
_LEAST_PRESENT = 0.2  # an optional label with less of its usual size is absent
_SIZE_ERROR, _TAIL = 0.85, 5  # the scale of errors in size, and their degrees of freedom
_STEPS, _MORE_STEPS = 700, 100


@stored("pixel labeller")
@dataclass(frozen=True, eq=False)
class PixelLabeller:
    """Lays an atlas over the located nodes, and asks a network about the pixels left in doubt.

    A label's size errs by about `size_error` times the summed variance of its pixels.
    """

    atlas: Atlas
    features: Features
    network: Network
    size_error: float

    def segment(
        self, view: View, nodes: np.ndarray, samples: np.ndarray, rng: np.random.Generator
    ) -> Segmentation:
        overlay, values = self.atlas.lay(view, nodes), self.atlas.values
        shares = self._shares(overlay)
        best = shares.argmax(0) if self.atlas.optional else overlay.classes
        for rank in (values.index(value) + 1 for value in self.atlas.optional):
            if np.sum(best == rank) < _LEAST_PRESENT * np.sum(overlay.classes == rank):
                shares[0] += shares[rank]
                shares[rank] = 0
        deviates = self.size_error * rng.standard_t(_TAIL, (len(values), len(samples)))
        return SettledPixels(view.image, values, overlay.grid, shares, deviates)

    def _shares(self, overlay: Overlay) -> np.ndarray:
        """Class probabilities on the overlay's grid."""
        shares = np.equal.outer(range(len(self.atlas.values) + 1), overlay.classes).astype(
            np.float32
        )
        if len(overlay.open):
            exposure = Exposure.around(overlay.view, overlay.world)

            def settle(first: int) -> None:
                rows = slice(first, first + _BLOCK)
                described = self.features(exposure, overlay.world[rows], overlay.priors[rows])
                shares.reshape(len(shares), -1)[:, overlay.open[rows]] = self.network(described)

            in_threads(settle, range(0, len(overlay.open), _BLOCK))
        return blurred(as_stack(shares), _BLUR).reshape(shares.shape)


def learn_pixel_labeller(
    examples: Examples, held_out: Sequence[np.ndarray | None]
) -> PixelLabeller:
    rng, count = np.random.default_rng(0), len(examples.items)
    atlas = learn_atlas(examples)
    radius = float(np.sqrt(atlas.nodes.var(0).sum()))
    waves = rng.normal(size=(atlas.ndim, _WAVES)) * np.geomspace(0.75, 4.5, _WAVES) / radius
    planes = max(example.view.pyramid.planes for example in examples.items)
    features = Features(planes, examples.radius, waves.astype(np.float32))
    lessons = make_lessons(
        atlas, examples, held_out, count * max(round(min(40 + 4 * count, 120) / count), 1), rng
    )
    steps = _STEPS + _MORE_STEPS * min(count, 30)
    network = train(tables(lessons, features, rng), len(atlas.values) + 1, steps, rng)
    return PixelLabeller(atlas, features, network, _SIZE_ERROR)
