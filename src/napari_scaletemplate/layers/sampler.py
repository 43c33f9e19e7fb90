"""The Sampler without its widget: a chain in the background, shown in layers and steered."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.events import EventEmitter
from numpy.typing import ArrayLike

from ..compute import Progress
from ..model.model import Model
from ..model.posterior import Posterior
from .background import Runner, run_now
from .frames import LayerData, unproxied
from .modes import walk_mode
from .outcome import Outcome, boundary_layer, frames_of, tracks_layer, warped_layer
from .regions import mismatch_layer
from .sampler_canvas import SamplerCanvas
from .sheet import Sheet
from .stream import Steering, Stream

TRACE_LENGTH = 600


class SamplerSession:
    """Runs a model's chain on an image layer. Positions are that image's array indices.

    Nothing reaches the layers until `poll` is called, as a widget's timer and `wait` do.

    Attributes
    ----------
    state
        "idle", "starting", "running", "pausing", "paused", "stopping" or "stopped".
    outcome
        The latest verdict and posterior, or None while there is none for the present steering.
    trace
        The log density of the last draws.
    draws
        How many have been shown since the start or the last steering.
    changed
        An event, sent when the state, steering or outcome changes.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = unproxied(viewer)
        self.changed = EventEmitter(type_name="changed")
        self.runner: Runner = run_now
        self.state, self.draws, self.seed = "idle", 0, 0
        self.steering = Steering()
        self.trace: deque[float] = deque(maxlen=TRACE_LENGTH)
        self.model: Model | None = None
        self.sheet: Sheet | None = None
        self.canvas: SamplerCanvas | None = None
        self.outcome: Outcome | None = None
        self._stream: Stream | None = None
        self._begun = False
        self._placed: list[LayerData] = []
        self.viewer.layers.events.removed.connect(self._on_layer_removed)

    @property
    def busy(self) -> bool:
        """Whether `poll` has anything to wait for."""
        return self.state not in ("idle", "paused", "stopped")

    @property
    def posterior(self) -> Posterior:
        """The result, once the chain has been paused or stopped."""
        if self.outcome is None or not self.outcome.complete:
            raise ValueError("pause or stop the Sampler first")
        return self.outcome.posterior

    @property
    def selection(self) -> list[str]:
        return self.canvas.selection if self.canvas else []

    def select(self, name: str) -> None:
        """Select a node, and go to its slice."""
        if self.canvas is not None:
            self.canvas.select(name)

    def start(self, model: Model, image_layer: Layer, seed: int = 0) -> None:
        """Begin a chain at the time point on show. Pins are kept if it is the same image."""
        layer = unproxied(image_layer)
        if layer not in self.viewer.layers:
            raise ValueError(f"{layer.name} is no longer open")
        sheet = Sheet.on_show(self.viewer, layer, model.ndim)
        image = sheet.image()
        if sheet != self.sheet or self.model is None or model.names != self.model.names:
            self.steering = replace(self.steering, pins={}, hidden=frozenset())
        self.cancel()
        self.model, self.sheet, self.seed = model, sheet, seed
        self.outcome, self.draws, self._begun = None, 0, False
        self.trace.clear()
        self._stream = Stream(model, image, seed, self.steering)
        self._set_state("starting")

    def pause(self) -> None:
        """Rest the chain, and show its results once they are ready."""
        self._rest("pausing")

    def stop(self) -> None:
        """Show the results, and end the chain."""
        self._rest("stopping")

    def resume(self) -> None:
        """Carry on after `pause`, or begin again after `stop`."""
        if self._stream is not None:
            self._stream.outcome = self.outcome = None
            self._stream.ask(self.steering, paused=False)
            self._set_state("running" if self._begun else "starting")
        elif self.model is not None and self.sheet is not None:
            self.start(self.model, self.sheet.layer, self.seed)

    def cancel(self) -> None:
        """End the chain at once, without results."""
        if self._stream is not None:
            self._stream.task.cancel()
            self._stream = None
            self._set_state("stopped" if self.state == "paused" else "idle")

    def pin(self, name: str, point: ArrayLike) -> None:
        """Hold a node at a point. Like all steering, this sets a resting chain going."""
        position = tuple(np.asarray(point, float).tolist())
        if len(position) != self._known(name).ndim or not np.isfinite(position).all():
            raise ValueError(f"cannot pin {name!r} at {position}")
        self._steer(
            pins={**self.steering.pins, name: position}, hidden=self.steering.hidden - {name}
        )

    def release(self, *names: str) -> None:
        """Undo `pin` and `hide` for some nodes or, given none, for all."""
        model = self._known(*names)
        freed = frozenset(names or model.names)
        pins = {name: point for name, point in self.steering.pins.items() if name not in freed}
        self._steer(pins=pins, hidden=self.steering.hidden - freed)

    def hide(self, *names: str) -> None:
        """Mark nodes as missing from this image, so that they only follow the others."""
        self._known(*names)
        pins = {name: point for name, point in self.steering.pins.items() if name not in names}
        self._steer(pins=pins, hidden=self.steering.hidden | frozenset(names))

    def set(self, power: float | None = None, stiffness: float | None = None) -> None:
        """Trust the image, or the shape, more or less than the calibrated 1."""
        given = {k: v for k, v in {"power": power, "stiffness": stiffness}.items() if v is not None}
        for name, value in given.items():
            if not 0 < value < np.inf:
                raise ValueError(f"{name} must be positive and finite, not {value}")
        self._steer(**given)

    def poll(self) -> None:
        """Show whatever the chain has produced. An error in the chain is raised here."""
        stream, sheet = self._stream, self.sheet
        if stream is None or sheet is None or self.model is None:
            return
        if stream.task.future.done():
            self.cancel()
            return stream.task.future.result()
        if self.state == "running" and sheet != Sheet.on_show(self.viewer, sheet.layer, sheet.ndim):
            return self.start(self.model, sheet.layer, self.seed)
        if not stream.paused and (latest := stream.take()) is not None:
            draw, steering = latest
            points, pins = draw.points.copy(), self.steering.pins
            # A draw from just before a pin must not pull that point back.
            points[self.model.template.indices(list(pins))] = np.reshape(
                [*pins.values()], (-1, sheet.ndim)
            )
            self._canvas(points).show_draw(points)
            self.trace.append(draw.log_density)
            self.draws += steering == self.steering
        summary = stream.outcome
        if summary and summary[0] is not self.outcome and summary[1] == self.steering:
            self._show_outcome(summary[0])

    def wait(self, draws: int = 1) -> None:
        """For scripts: poll until the results are shown or, if running, for more `draws`."""
        enough = self.draws + draws
        while self.busy and not (self.state == "running" and self.draws >= enough):
            time.sleep(0.002)
            self.poll()

    def replay(self, sample: int | None) -> None:
        """Show one of the posterior's samples, or the best estimate for None."""
        posterior = self.posterior
        points = posterior.points if sample is None else posterior.samples[sample]
        self._canvas(points).show(points)

    def walk_modes(self, deviations: Sequence[float]) -> None:
        """Show the mean shape at the pose found, moved so many deviations along each mode."""
        model, posterior = self._known(), self.posterior
        mean = walk_mode(model, 0, 0.0, posterior)
        moves = (
            walk_mode(model, mode, x, posterior) - mean for mode, x in enumerate(deviations) if x
        )
        self._canvas(mean).show(mean + sum(moves))

    def show_boundaries(self) -> None:
        """Add the labels' outlines as Shapes, or their surface in 3D."""
        posterior = self.posterior
        self._add_result("Tracing outlines", lambda _: boundary_layer(posterior))

    def show_mismatch(self) -> None:
        """Add a picture of the regions that match their training histograms poorly."""
        model, posterior = self._known(), self.posterior
        self._add_result("Comparing regions", lambda _: mismatch_layer(model, posterior))

    def show_warped(self, kind: str = "thin-plate") -> None:
        """Add the image, warped onto the model's first example."""
        posterior = self.posterior
        self._add_result("Warping", lambda _: warped_layer(posterior, kind))

    def track(self) -> None:
        """Locate the template in every frame of the series, and add a Tracks layer."""
        model, seed = self._known(), self.seed
        images = [frame.image() for frame in frames_of(self._sheet())]
        self._add_result(
            "Tracking", lambda progress: tracks_layer(model, images, seed, progress), model.ndim + 1
        )

    def _add_result(
        self, description: str, work: Callable[[Progress], LayerData], ndim: int | None = None
    ) -> None:
        canvas = self._canvas(self.posterior.points)

        def done(layer_data: LayerData) -> None:
            if canvas is self.canvas:
                canvas.put(layer_data, ndim)

        self.runner(description, work, done)

    def _known(self, *names: str) -> Model:
        if self.model is None:
            raise ValueError("start the Sampler first")
        self.model.template.indices(names)
        return self.model

    def _sheet(self) -> Sheet:
        if self.sheet is None:
            raise ValueError("start the Sampler first")
        return self.sheet

    def _steer(self, **changes: Any) -> None:
        steering = replace(self.steering, **changes)
        if steering == self.steering:
            return
        self.steering, self.draws = steering, 0
        if self._stream is not None:
            self._stream.ask(steering, self._stream.paused)
        if self.canvas is not None and self._begun:
            self.canvas.show_steering(steering.pins, steering.hidden)
            self.resume()
        else:
            self.changed()

    def _rest(self, state: str) -> None:
        if self.state == "paused" and state == "stopping":
            self.cancel()
        elif self._stream is not None and self.busy:
            self._stream.ask(self.steering, paused=True)
            self._set_state(state)

    def _canvas(self, points: np.ndarray) -> SamplerCanvas:
        """The layers for this run. They are made, or reused, when it has something to show."""
        if self.canvas is not None and self._begun:
            return self.canvas
        model, sheet, old = self._known(), self._sheet(), self.canvas
        template = model.template.moved(points)
        if self.canvas is None or not self.canvas.suits(sheet.layer, template):
            self.canvas = None  # Or the removal of its layers would be taken for a person's.
            self.canvas = SamplerCanvas(self, sheet, template, old)
        self.canvas.begin(sheet, points)
        self.canvas.show_steering(self.steering.pins, self.steering.hidden)
        self._begun = True
        if self.state == "starting":
            self._set_state("running")
        return self.canvas

    def _show_outcome(self, outcome: Outcome) -> None:
        resting = self.state in ("pausing", "stopping")
        if outcome.complete != resting:
            return
        canvas = self._canvas(outcome.posterior.points)
        for layer_data in outcome.layers:  # One for each poll, to keep the viewer responsive.
            if not any(layer_data is placed for placed in self._placed):
                self._placed.append(layer_data)
                canvas.put(layer_data)
                return
        self.outcome, self._placed = outcome, []
        canvas.show_outcome(outcome)
        stopping = self.state == "stopping"
        self._set_state("paused" if resting else self.state)
        if stopping:
            self.cancel()

    def _set_state(self, state: str) -> None:
        self.state = state
        self.changed()

    def _on_layer_removed(self, event: Any) -> None:
        points = self.canvas.points if self.canvas else None
        if event.value is points or (self.sheet and event.value is self.sheet.layer):
            self.cancel()
            self.outcome, self._begun = None, False
            self._set_state("idle")
