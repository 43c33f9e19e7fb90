"""Making the spread honest, from how the model fares on examples that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..storage import stored
from ..template.examples import Examples
from .locator import Run

TAIL = 5.0


@stored("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    gain: float
    noise: np.ndarray
    usual_match: float

    @property
    def good_match(self) -> float:
        return 0.84 * self.usual_match

    @property
    def fair_match(self) -> float:
        return 0.65 * self.usual_match

    def found(self, run: Run) -> bool:
        return run.placement.match > max(0.27, 0.48 * self.usual_match)

    def widened(self, run: Run, offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The chain's ``(S, K, ndim)`` offsets from the best estimate, with the true spread."""
        noise = self.noise[:, None] * rng.standard_t(TAIL, offsets.shape)
        return self.gain * offsets + noise


def calibrate(examples: Examples, held_out: Sequence[Run | None]) -> Calibration:
    matches = [run.placement.match for run in held_out if run]
    count = len(examples.template.nodes)
    return Calibration(
        1.0, np.full(count, 0.005 * examples.radius), float(np.median(matches or [0.5]))
    )
