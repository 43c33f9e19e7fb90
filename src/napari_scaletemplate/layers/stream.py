"""A chain on a thread of its own, steered and watched from another.

Nothing queues up: the chain waits for a slow display, and steering overwrites a slot, so that a
quick drag costs one pin.
"""

import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..compute import Progress
from ..geometry.image import Image
from ..model.chain import LEAST_DRAWS, Chain, Draw
from ..model.model import Model
from .background import Task
from .outcome import Outcome, summarise

DRAWS_AHEAD = 4
VERDICT_EVERY = 150  # draws
SPARE_SECONDS = 0.002


@dataclass(frozen=True)
class Steering:
    """What a person has told the chain. `pins` are array indices, by node name."""

    pins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()
    power: float = 1.0
    stiffness: float = 1.0


class Stream:
    """Draws from ``model.chain(image)``, staying just ahead of those who take them.

    Attributes
    ----------
    outcome
        The latest summary, with the steering that it answers. Pausing brings a complete one.
    """

    def __init__(self, model: Model, image: Image, seed: int, steering: Steering) -> None:
        self.steering, self.paused = steering, False
        self.outcome: tuple[Outcome, Steering] | None = None
        self._ready: deque[tuple[Draw, Steering]] = deque()
        self._taken: Steering | None = None
        self._wanted = threading.Event()
        self.task = Task(lambda progress: self._run(model.chain(image, seed=seed), progress))

    def ask(self, steering: Steering, paused: bool) -> None:
        self.steering, self.paused = steering, paused
        self._wanted.set()

    def take(self) -> tuple[Draw, Steering] | None:
        """The next draw and the steering that it obeyed, if there is one.

        Of the draws for an outdated steering only the first is given, so that the other points
        follow a drag that never holds still.
        """
        self._wanted.set()
        while self._ready:
            draw, steering = self._ready.popleft()
            if steering == self.steering or steering != self._taken:
                self._taken = steering
                return draw, steering
        return None

    def _run(self, chain: Chain, progress: Progress) -> None:
        applied, count, due = Steering(), 0, LEAST_DRAWS
        while True:
            progress(0, 0)
            self._wanted.clear()
            if (steering := self.steering) != applied:
                _steer(chain, applied, steering)
                applied, count, due, self.outcome = steering, 0, LEAST_DRAWS, None
            summary = self.outcome
            if self.paused and not (summary and summary[0].complete):
                self.outcome = summarise(chain.posterior(), True), applied
            elif not self.paused and (len(self._ready) < DRAWS_AHEAD or count == 0):
                self._ready.append((next(chain), applied))
                count += 1 + _draw_briefly(chain, LEAST_DRAWS - count)
                if count >= due:
                    self.outcome = summarise(chain.posterior(), False), applied
                    due = count + VERDICT_EVERY
            else:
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
