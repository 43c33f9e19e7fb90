"""The moves for a medial prior: conditional modes first, then Crank-Nicolson steps around them."""

import numpy as np

from ..priors.medial import BOUND, MedialPrior
from .icm import Landscape
from .target import Target, walker_for

STEPS_PER_DRAW = 4
TUNING_STEPS = 20
WANTED_ACCEPTANCE = 0.35
TAILS = 3.0  # degrees of freedom along each axis
START_ERROR = 2.0  # in the prior's tolerances


@walker_for.register(MedialPrior)
class MedialWalker:
    """Metropolis-Hastings over all of a medial prior's coefficients at once.

    Proposals preserve Student distributions along the axes of the mode, and the acceptance rule
    corrects for how the target differs from it. Its fit therefore decides only how fast the
    chains mix. Its heavy tails keep them from sticking where the target is wider than it looked.
    """

    # Each chain starts at its own draw near the mode, so many short ones cover more ground.
    chains = 16

    def __init__(
        self, prior: MedialPrior, target: Target, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._landscape, self._rng = Landscape(prior, target), rng
        self._points = start[:, : target.pins.shape[1]]
        self._settings: bytes | None = None
        self._angle = 0.3
        self._accepted: list[float] = []

    def settle(self) -> np.ndarray:
        # A start that is bent the wrong way can be harder to mend than one not bent at all.
        bent = self._following_pins()
        self._move_to(self._landscape.conditional_modes(np.array([bent, np.zeros_like(bent)])))
        for _ in range(TUNING_STEPS):
            surplus = self._step() - WANTED_ACCEPTANCE
            self._angle = min(self._angle * np.exp(0.5 * surplus), np.pi / 2)
        self._accepted = []
        return self._best

    def advance(self, draws: int) -> np.ndarray:
        if self._settings != self._landscape.target.settings:
            self._move_to(self._landscape.polish(self._following_pins()).coefficients)
        states = []
        for _ in range(draws // self.chains):
            self._accepted += [self._step() for _ in range(STEPS_PER_DRAW)]
            states.append(self._nodes.copy())
        return np.concatenate(states)

    def acceptance(self) -> dict[str, float]:
        return {"shape": float(np.mean(self._accepted))} if self._accepted else {}

    def _following_pins(self) -> np.ndarray:
        """The coefficients of the best shape so far, bent to meet the pins."""
        prior, pinned = self._landscape.prior, self._landscape.target.pinned
        points = np.where(pinned[:, None], self._landscape.target.pins, self._points)
        # The further a pin is from the shape, the less that shape is to be trusted.
        doubt = max(START_ERROR * prior.tolerance, np.abs(points - self._points).max())
        coefficients = prior.encode(points, np.where(pinned, prior.tolerance, doubt))[0]
        return np.clip(coefficients, -BOUND, BOUND)

    def _move_to(self, coefficients: np.ndarray) -> None:
        """Measure the mode near `coefficients`, and scatter the chains over its width."""
        self._settings = self._landscape.target.settings
        self._mode = self._landscape.polish(coefficients)
        self._best = self._landscape.evaluate(self._mode.coefficients[None])[1][0]
        self._points = self._best[:, :-1]
        self._offsets = self._rng.normal(size=(self.chains, len(coefficients)))
        self._excess, self._nodes = self._evaluate(self._offsets)

    def _evaluate(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost beyond the Student's own, and the nodes, at offsets along the mode's axes."""
        costs, nodes = self._landscape.evaluate(self._mode.coefficients + offsets @ self._mode.axes)
        student = (TAILS + 1) / 2 * np.log1p(offsets**2 / TAILS).sum(1)
        return costs - student, nodes

    def _step(self) -> float:
        """Propose one move to each chain, and return the share accepted."""
        # A Student is a Gaussian of uncertain variance; the noise has it, given the present state.
        shape = self._offsets.shape
        noise = self._rng.standard_t(TAILS + 1, shape) * np.sqrt(
            (TAILS + self._offsets**2) / (TAILS + 1)
        )
        offsets = np.cos(self._angle) * self._offsets + np.sin(self._angle) * noise
        excess, nodes = self._evaluate(offsets)
        taken = excess - self._excess < self._rng.exponential(size=self.chains)
        self._offsets[taken], self._nodes[taken] = offsets[taken], nodes[taken]
        self._excess[taken] = excess[taken]
        return float(taken.mean())
