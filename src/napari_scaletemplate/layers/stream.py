"""A chain on a thread of its own, steered and watched from another.

Each side only overwrites slots that the other reads, so nothing queues up: a slow display
skips no work and a quick drag costs one pin.
"""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..geometry.image import Image
from ..model.chain import LEAST_DRAWS, Chain, Draw
from ..model.model import Model
from .background import Progress, Task
from .outcome import Outcome, summarise

VERDICT_EVERY = 150  # draws
SPARE_SECONDS = 0.005


@dataclass(frozen=True)
class Steering:
    """What a person has told the chain. `pins` are array indices, by node name."""

    pins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()
    power: float = 1.0
    stiffness: float = 1.0


class Stream:
    """Draws from ``model.chain(image)`` as fast as they are taken, and no faster.

    Attributes
    ----------
    steering, paused
        Set these at any time, and then call `take`.
    outcome
        The latest summary, with the steering that it answers. Pausing brings a complete one.
    """

    def __init__(self, model: Model, image: Image, seed: int, steering: Steering) -> None:
        self.steering, self.paused = steering, False
        self.outcome: tuple[Outcome, Steering] | None = None
        self._latest: tuple[Draw, Steering] | None = None
        self._wanted = threading.Event()
        self.task = Task(lambda progress: self._run(model.chain(image, seed=seed), progress))

    def take(self) -> tuple[Draw, Steering] | None:
        """The newest draw and the steering that it obeyed, if one has come since the last call."""
        latest = self._latest
        if latest is not None:
            self._latest = None
        self._wanted.set()
        return latest

    def _run(self, chain: Chain, progress: Progress) -> None:
        applied, count, due, complete = Steering(), 0, LEAST_DRAWS, False
        while True:
            progress(0, 0)
            self._wanted.clear()
            if (steering := self.steering) != applied:
                _steer(chain, applied, steering)
                applied, count, due, complete = steering, 0, LEAST_DRAWS, False
            if self.paused:
                if not complete:
                    self.outcome, complete = (summarise(chain.posterior(), True), applied), True
            elif self._latest is None or count == 0:
                self._latest, complete = (next(chain), applied), False
                count += 1 + _draw_briefly(chain, LEAST_DRAWS - count)
                if count >= due:
                    self.outcome, due = (
                        (summarise(chain.posterior(), False), applied),
                        count + VERDICT_EVERY,
                    )
            self._wanted.wait(0.2)


def _draw_briefly(chain: Chain, most: int) -> int:
    """Gather unseen draws between frames, so that the first verdict is soon and costs no pause."""
    end, count = time.perf_counter() + SPARE_SECONDS, 0
    while count < most and time.perf_counter() < end:
        next(chain)
        count += 1
    return count


def _steer(chain: Chain, old: Steering, new: Steering) -> None:
    for name in old.pins.keys() - new.pins.keys():
        chain.release(name)
    for name in old.hidden - new.hidden:
        chain.show(name)
    for name in new.hidden - old.hidden:
        chain.hide(name)
    for name, point in new.pins.items():
        if old.pins.get(name) != point:
            chain.pin(name, np.array(point))
    if (new.power, new.stiffness) != (old.power, old.stiffness):
        chain.set(power=new.power, stiffness=new.stiffness)
