"""The main job, done on the bundled samples: learn from a few images and search the rest."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute import Progress, stepper
from ..model.fitting import fit
from ..model.model import Model
from ..model.posterior import Posterior
from .brain import Ventricles, ventricles
from .phantoms import NAMES, Phantom, phantoms

_EXAMPLES = 5
_UNSEEN = 5


@dataclass(frozen=True, eq=False)
class Demo:
    """What the demo searched and what it found. ``str(demo)`` is a short report."""

    phantoms: list[Phantom]
    in_phantoms: list[Posterior]
    ventricles: Ventricles
    ventricle_model: Model
    in_slices: list[Posterior]

    @property
    def errors(self) -> np.ndarray:
        """Pixels from each landmark to the truth, ``(phantoms, landmarks)``."""
        found = np.array([posterior.points for posterior in self.in_phantoms])
        return np.linalg.norm(found - [phantom.landmarks for phantom in self.phantoms], axis=-1)

    def __str__(self) -> str:
        return (
            f"Phantoms: learned {len(NAMES)} landmarks from {_EXAMPLES} examples, and found them "
            f"in {_tally(self.in_phantoms)} new images.\n"
            f"  Mean error {self.errors.mean():.2f} pixels, largest {self.errors.max():.2f}.\n"
            "Brain MR: learned the ventricles from a template on one slice, and found them "
            f"in {_tally(self.in_slices)} other slices."
        )


def _tally(posteriors: list[Posterior]) -> str:
    return f"{sum(posterior.found for posterior in posteriors)} of {len(posteriors)}"


def run_demo(progress: Progress | None = None) -> Demo:
    """Fit two models and apply them, calling ``progress(done, total)`` after each step."""
    population, slices = phantoms(_EXAMPLES + _UNSEEN), ventricles()
    examples, unseen = population[:_EXAMPLES], population[_EXAMPLES:]
    advance = stepper(progress, 2 + len(unseen) + len(slices.neighbours))

    def step(result: Any) -> Any:
        advance()
        return result

    model = step(fit([p.image for p in examples], [p.landmarks for p in examples], names=NAMES))
    in_phantoms = [step(model.locate(phantom.image)) for phantom in unseen]
    ventricle_model = step(fit([slices.image], template=slices.template))
    in_slices = [step(ventricle_model.locate(image)) for image in slices.neighbours]
    return Demo(unseen, in_phantoms, slices, ventricle_model, in_slices)


def has_display() -> bool:
    """Whether a viewer can open. Qt aborts the process if it is started without a display."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
