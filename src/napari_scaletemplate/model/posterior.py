"""What a model found in one image, and how sure it is."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute import serial_blas
from ..inference.diagnostics import effective_size, r_hat
from .locator import Run

if TYPE_CHECKING:
    from .model import Model
    from .registration import Registration
    from .segmentation import Segmentation

SETTLED_R_HAT = 1.1


class Posterior:
    """The result of `Model.locate`.

    Attributes
    ----------
    points : (K, ndim)
        The best estimate, in array indices. It is finite even if nothing was found.
    samples : (S, K, ndim)
        Plausible positions, in array indices, with the calibrated spread.
    visible : (K,)
        The probability that each landmark can be seen.
    found : bool
        Whether the object is in the image.
    mirrored : bool
        Whether it is the mirror image of most of the examples.
    scales : (K,)
        Each node's scale, in world units; `scale_samples` is ``(S, K)``.
    acceptance : dict
        The share of proposals accepted, by kind of move.
    """

    def __init__(
        self, model: Model, run: Run, states: np.ndarray, samples: np.ndarray, seed: int
    ) -> None:
        self.model, self.view, self.nodes = model, run.target.view, run.nodes
        self.image, self.names, self.template = self.view.image, model.names, model.template
        self.points = self.view.to_indices(run.nodes[:, :-1])
        self.samples = self.view.to_indices(samples)
        self.found = model.calibration.found(run)
        self.mirrored = self.view.pose.mirrored
        self.pinned = run.target.pinned
        self.visible = model.calibration.visible(run)
        self.scales = run.nodes[:, -1] * self.view.pose.zoom
        self.scale_samples = states[..., -1] * self.view.pose.zoom
        self.acceptance = run.walker.acceptance()
        self._frame_samples, self._seed = samples, seed
        self._chains = states.reshape(-1, run.walker.chains, *run.nodes.shape).swapaxes(0, 1)

    def __repr__(self) -> str:
        verdict = "not found" if not self.found else "mirrored" if self.mirrored else "found"
        return f"Posterior({self.image.name!r}, {verdict}, doubt={self.doubt:.3f})"

    @property
    def spread(self) -> np.ndarray:
        """Each landmark's RMS distance from its mean, ``(K,)`` in world units."""
        return self.view.pose.zoom * np.sqrt(self._frame_samples.var(0).sum(1))

    @property
    def covariances(self) -> np.ndarray:
        """``(K, ndim, ndim)``, in array indices."""
        offsets = self.samples - self.samples.mean(0)
        return np.einsum("ski,skj->kij", offsets, offsets) / (len(offsets) - 1)

    @property
    def doubt(self) -> float:
        """The landmarks' RMS spread over the object's size, plus one if nothing was found."""
        size = self.view.pose.zoom * self.model.locator.search.filters.radius
        return round(float(np.sqrt(np.mean(self.spread**2)) / size), 9) + (not self.found)

    @cached_property
    def ess(self) -> np.ndarray:
        """The chain's effective sample size for each position and scale, ``(K, ndim + 1)``."""
        return effective_size(self._chains)

    @cached_property
    def r_hat(self) -> np.ndarray:
        """Split R-hat for each position and scale, ``(K, ndim + 1)``."""
        return r_hat(self._chains)

    @property
    def settled(self) -> bool:
        """Whether nine in ten of the coordinates that vary have mixed."""
        varying = np.ptp(self._chains, axis=(0, 1)) > 1e-9
        return bool((self.r_hat[varying] < SETTLED_R_HAT).sum() >= 0.9 * varying.sum())

    def to_arviz(self) -> Any:
        """The chains before calibration, as ArviZ data: `position` and `scale`."""
        import arviz

        draws = {
            "position": self.view.to_indices(self._chains[..., :-1]),
            "scale": self._chains[..., -1] * self.view.pose.zoom,
        }
        dims = {"position": ["node", "axis"], "scale": ["node"]}
        return arviz.convert_to_inference_data(draws, coords={"node": list(self.names)}, dims=dims)

    def registration(self, kind: str = "thin-plate") -> Registration:
        """A "similarity", "affine" or "thin-plate" map between this image and the first example."""
        from .registration import register

        return register(self, kind)

    @cached_property
    def segmentation(self) -> Segmentation:
        """Labels, probabilities, outlines and sizes."""
        if self.model.labeller is None:
            raise ValueError("this model has no outlines: fit it to labels, or draw an outline")
        rng = np.random.default_rng(self._seed)
        with serial_blas():
            return self.model.labeller.segment(
                self.view, self.nodes[:, :-1], self._frame_samples, rng
            )

    def labels(self) -> np.ndarray:
        """The label image, with the image's own shape."""
        return self.segmentation.labels()

    def probabilities(self) -> dict[int, np.ndarray]:
        """For each label, the probability that each pixel has it."""
        return self.segmentation.probabilities()

    @property
    def sizes(self) -> dict[int, np.ndarray]:
        """For each label, ``(S,)`` plausible pixel counts."""
        return self.segmentation.sizes
