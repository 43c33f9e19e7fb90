"""The sampler on one image, under the caller's control."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..compute import serial_blas
from ..geometry.pyramid import Pyramid
from ..inference.placing import Placement
from ..inference.target import has_moves
from .posterior import Posterior
from .presets import load_presets

if TYPE_CHECKING:
    from .model import Model

LEAST_DRAWS, MOST_DRAWS = 400, 2000


class Draw(NamedTuple):
    """One sample: ``(K, ndim)`` array indices with the calibrated spread, and world scales."""

    points: np.ndarray
    scales: np.ndarray
    log_density: float


class Chain:
    """An endless iterator of draws. A node is given by its index or name.

    Use a chain from one thread at a time. Any change discards the draws so far.
    """

    def __init__(
        self,
        model: Model,
        pyramid: Pyramid,
        seed: int = 0,
        pinned: Mapping[int | str, ArrayLike] | None = None,
        placement: Placement | None = None,
    ) -> None:
        load_presets(lambda: has_moves(model.prior))  # it may have come from another process
        self.model, self._pyramid = model, pyramid
        self._rng = np.random.default_rng(seed)
        self._pins = np.full(model.template.points.shape, np.nan)
        self._hidden = np.zeros(len(self._pins), bool)
        self._power = self._stiffness = 1.0
        self._states: list[np.ndarray] = []
        self._samples: list[np.ndarray] = []
        self._waiting: deque[tuple[np.ndarray, np.ndarray]] = deque()
        for node, point in (pinned or {}).items():
            self.pin(node, point)
        with serial_blas():
            good, fair = model.calibration.good_match, model.calibration.fair_match
            self._unguided = placement or model.locator.search.find(pyramid, good, fair)
            self._unguided_target = model.locator.target(pyramid, self._unguided)
            self._follow_changes()

    def pin(self, node: int | str, point: ArrayLike) -> None:
        """Hold a node at `point`, in array indices. The others follow."""
        row, indices = self.model.template.row(node), np.asarray(point, float)
        if indices.shape != (self.model.ndim,) or not np.isfinite(indices).all():
            raise ValueError(
                f"landmark {self.model.names[row]} cannot be pinned at {indices.tolist()}: "
                f"a pin is {self.model.ndim} finite numbers"
            )
        self._pins[row], self._hidden[row] = self._pyramid.image.to_world(indices), False
        self._changed = True

    def release(self, node: int | str) -> None:
        self._pins[self.model.template.row(node)], self._changed = np.nan, True

    def hide(self, node: int | str) -> None:
        """Mark a node as missing: it ignores the image and follows the others."""
        self.release(node)
        self._hidden[self.model.template.row(node)] = True

    def show(self, node: int | str) -> None:
        self._hidden[self.model.template.row(node)], self._changed = False, True

    def set(self, power: float | None = None, stiffness: float | None = None) -> None:
        """Weigh the image, or the prior, more or less than the calibrated 1."""
        if power is not None and not 0 <= power < np.inf:
            raise ValueError(f"the power must be zero or more, not {power}")
        if stiffness is not None and not 0 < stiffness < np.inf:
            raise ValueError(f"the stiffness must be positive, not {stiffness}")
        self._power = self._power if power is None else float(power)
        self._stiffness = self._stiffness if stiffness is None else float(stiffness)
        self._changed = True

    def __iter__(self) -> Chain:
        return self

    def __next__(self) -> Draw:
        if self._changed or not self._waiting:
            self._waiting.extend(zip(*self._advance(16), strict=True))
        state, sample = self._waiting.popleft()
        target = self._run.target
        scales = state[:, -1] * target.view.pose.zoom
        return Draw(target.view.to_indices(sample), scales, target.log_density(state))

    def posterior(self) -> Posterior:
        """Summarise the latest draws, making more if there are too few."""
        self._advance(LEAST_DRAWS - (0 if self._changed else sum(map(len, self._states))))
        states, samples = np.concatenate(self._states), np.concatenate(self._samples)
        return Posterior(self.model, self._run, states, samples, int(self._rng.integers(2**32)))

    def _follow_changes(self) -> None:
        locator = self.model.locator
        placement = locator.search.guided(self._pyramid, self._unguided, self._pins)
        # Unless a pin has moved the pose, the evidence already gathered still serves.
        moved = placement.pose is not self._unguided.pose
        target = replace(
            locator.target(self._pyramid, placement) if moved else self._unguided_target,
            pins=placement.pose.inverse()(self._pins),
            hidden=self._hidden.copy(),
            power=self._power,
            stiffness=self._stiffness,
        )
        self._run = locator.settle(placement, target, self._rng)
        self._states, self._samples, self._changed = [], [], False
        self._waiting.clear()

    def _advance(self, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """At least `draws` more states, and their calibrated frame positions."""
        with serial_blas():
            if self._changed:
                self._follow_changes()
            run = self._run
            if draws <= 0:
                return self._states[-1][:0], self._samples[-1][:0]
            states = run.walker.advance(-(-draws // run.walker.chains) * run.walker.chains)
            samples = self.model.calibration.widened(run, states, self._rng)
        self._states.append(states)
        self._samples.append(samples)
        while sum(map(len, self._states[1:])) >= MOST_DRAWS:
            del self._states[0], self._samples[0]
        return states, samples
