"""The Sampler."""

from pathlib import Path
from typing import Any

import napari
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from ..layers.frames import is_original, unproxied
from ..layers.lessons import Lesson, warm_up
from ..layers.notices import notify
from ..layers.outcome import VERDICTS
from ..layers.sampler import SamplerSession
from ..layers.sources import Source, sources
from ..model.model import Model, load
from ..model.presets import METHODS
from .controls import (
    button,
    choice,
    file_button,
    fill,
    form,
    note,
    primary,
    row,
    set_quietly,
    slider,
)
from .layer_chooser import LayerChooser
from .opening import open_button
from .sampler_panels import ModePanel, ResultPanel, SteeringPanel
from .trace_plot import TracePlot
from .work import TICK_MS, Job

EAGER_MS = 5
WAITING = {"starting": "Searching…", "pausing": "Summing up…", "stopping": "Summing up…"}


def open_sampler(
    viewer: napari.Viewer,
    model: Model | Layer | None = None,
    image_layer: Layer | None = None,
    start: bool = True,
) -> "SamplerWidget":
    """Dock the Sampler, or raise it. `model` may also be a layer to learn one from."""
    dock, widget = viewer.window.add_plugin_dock_widget(
        "napari-scaletemplate", "Sampler", tabify=True
    )
    dock.show()
    dock.raise_()
    if model is not None:
        widget.use(model)
    if image_layer is not None:
        widget.image.layer = image_layer
    if start:
        widget.start()
    return widget


def _abandon(session: SamplerSession) -> None:
    session.changed.disconnect()
    session.cancel()


class SamplerWidget(QWidget):
    """Finds a template in an image, and shows the posterior's draws as they come."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer = unproxied(napari_viewer)
        self.session = session = SamplerSession(viewer)
        self.job = Job()
        session.runner = self.job.start
        self._given: list[Source] = []
        self._sources: list[Source] = []
        self.image = LayerChooser(viewer, "The image to search", accept=is_original)
        self.image.setPlaceholderText("Open an image")
        self.source = choice([], "A template, a model, or Points or Labels layers to learn from")
        self.source.setPlaceholderText("Nothing to learn from")
        self.method = choice(
            list(METHODS),
            "learned: the most accurate. wilson: a graph of features. pizer: outlined regions.",
        )
        self.run_button = primary(
            button("Start", "Start, pause or resume the chain", self._on_run_clicked)
        )
        self.stop_button = button("Stop", "End the chain, and show its results", self.stop)
        self.status, self.details = note(), note()
        self.status.setStyleSheet("font-weight: bold")
        self.plot = TracePlot(session.trace)
        self.replay = slider(
            "Step through the samples; the left end is the best estimate",
            0,
            0,
            lambda step: session.replay(step - 1 if step else None),
        )
        self.steering, self.results, self.modes = (
            SteeringPanel(session),
            ResultPanel(session),
            ModePanel(session),
        )
        opening = file_button("Open…", "Open a model", "Models (*.model)", self.open)
        fill(
            self,
            form(
                ("Image", row(self.image, open_button(viewer))),
                ("Model", row(self.source, opening)),
                ("Method", self.method),
            ),
            row(self.run_button, self.stop_button),
            self.job,
            self.status,
            self.details,
            self.plot,
            form(("Replay", self.replay)),
            *(panel.section for panel in (self.steering, self.results, self.modes)),
        )

        self._timer = QTimer(self, interval=TICK_MS, timeout=self._poll)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._layers_changed = QTimer(self, interval=0, singleShot=True, timeout=self._list_sources)
        for name in ("inserted", "removed", "renamed", "reordered"):
            viewer.layers.events[name].connect(self._on_layers_changed)
        for signal in (self.image.activated, self.source.activated, self.method.activated):
            signal.connect(self._on_choice_changed)
        viewer.layers.events.inserted.connect(self._on_layer_inserted)
        self.job.busy_changed.connect(self._refresh)
        self.job.closed.connect(session.cancel)
        self.destroyed.connect(lambda: _abandon(session))
        session.changed.connect(self._refresh)
        self._list_sources()

    def use(self, model: Model | Layer, title: str = "the given model") -> None:
        """Choose a model, or a layer to learn one from."""
        if isinstance(model, Model):
            self._given = [Source(title, None, lambda: model, model)]
        self._list_sources()
        wanted = None if isinstance(model, Model) else unproxied(model)
        rows = [index for index, source in enumerate(self._sources) if source.key is wanted]
        if not rows:
            raise ValueError(f"there is nothing to learn from {unproxied(model).name}")
        self.source.setCurrentIndex(rows[0])
        self._on_choice_changed()

    def open(self, path: str) -> None:
        self.job.start(
            "Opening", lambda _: load(path), lambda model: self.use(model, Path(path).name)
        )

    def start(self) -> None:
        """Learn the chosen model, if that is needed, and run it on the chosen image."""
        layer, method = self.image.required(), self.method.currentText()
        if not self._sources:
            raise ValueError("draw a template, paint a Labels layer or open a model first")
        self._list_sources()
        taught = self._sources[self.source.currentIndex()].read()
        self.session.cancel()
        if isinstance(taught, Lesson):
            self.job.start(
                "Learning",
                lambda progress: taught.fit(method, progress),
                lambda model: self.session.start(model, layer),
            )
        else:
            self.session.start(taught, layer)

    def stop(self) -> None:
        self.job.cancel()
        self.session.stop()

    def wait(self, draws: int = 1) -> None:
        """For scripts: return once the results are shown or, if running, after more `draws`."""
        self.job.wait()
        self.session.wait(draws)

    def showEvent(self, event: QShowEvent) -> None:
        warm_up()

    def _on_run_clicked(self) -> None:
        if self.session.state == "running":
            self.session.pause()
        elif self.session.state == "paused":
            self.session.resume()
        else:
            self.start()

    def _on_choice_changed(self) -> None:
        """The chain in hand no longer answers the question that the controls ask."""
        self.job.cancel()
        self.session.cancel()
        self._refresh()

    def _poll(self) -> None:
        drawn = self.session.draws
        try:
            self.session.poll()
        except Exception as error:
            self.session.cancel()
            notify(error)
        if self.session.draws != drawn:
            self.plot.update()
        # The first draw after Start or a pin should not have to wait for a tick.
        if (interval := TICK_MS if self.session.draws else EAGER_MS) != self._timer.interval():
            self._timer.setInterval(interval)

    def _on_layer_inserted(self, event: Any) -> None:
        """An image that has just been opened is the one to search, unless a run is under way."""
        layer, busy = event.value, self.session.busy or self.job.busy
        if self.image.offers(layer) and layer.visible and not busy:
            self.image.layer = layer
            self._on_choice_changed()

    def _on_layers_changed(self) -> None:
        self._layers_changed.start()

    def _list_sources(self) -> None:
        known = self._sources
        chosen = known[self.source.currentIndex()] if known else None
        self._sources = [*self._given, *sources(self._viewer)]
        # A template or model that was just dropped on the viewer is the one to use.
        dropped = [
            s
            for s in self._sources
            if s not in known and isinstance(s.key, Layer) and "template" in s.key.metadata
        ]
        wanted = [
            *dropped,
            *(source for source in self._sources if source == chosen),
            *self._sources,
        ]
        self.source.clear()
        self.source.addItems([source.title for source in self._sources])
        if wanted:
            self.source.setCurrentIndex(self._sources.index(wanted[0]))
        self._refresh()

    def _refresh(self) -> None:
        session, state = self.session, self.session.state
        if session.busy != self._timer.isActive():
            self._timer.start() if session.busy else self._timer.stop()
        if self.image.layer is None and self.image.count():
            self.image.setCurrentIndex(0)
        model = self._sources[self.source.currentIndex()].model if self._sources else None
        self.method.setEnabled(model is None)
        if model is not None:
            self.method.setCurrentText(model.method)
        self.run_button.setText({"running": "Pause", "paused": "Resume"}.get(state, "Start"))
        possible = bool(self._sources) and self.image.layer is not None
        self.run_button.setEnabled(possible and state not in WAITING and not self.job.busy)
        self.stop_button.setEnabled(state in ("starting", "running", "paused"))
        for label, text in zip((self.status, self.details), self._messages(), strict=True):
            label.setText(text)
            label.setVisible(bool(text))
        ready = state in ("paused", "stopped")
        self.replay.setEnabled(ready)
        set_quietly(self.replay, 0)
        self.replay.setMaximum(len(session.posterior.samples) if ready else 0)
        for panel in (self.steering, self.results, self.modes):
            panel.refresh()

    def _messages(self) -> tuple[str, str]:
        session, outcome = self.session, self.session.outcome
        if self.image.layer is None:
            return "", "Open an image, or try File > Open Sample."
        if not self._sources:
            return (
                "",
                "Draw a template in the Template editor, paint a Labels layer, or open a model.",
            )
        if session.state == "idle" or session.state in WAITING:
            return WAITING.get(session.state, ""), ""
        counts = {"pinned": session.steering.pins, "missing": session.steering.hidden}
        steered = ", ".join(f"{len(names)} {word}" for word, names in counts.items() if names)
        lines = [f"{steered}." if steered else "Drag a point to pin it; the others follow."]
        if outcome is None:
            return "Sampling…", lines[0]
        if session.state == "running":
            lines.append("Pause or stop for the results.")
        else:
            lines += [outcome.sizes or "Blue points are the surest, and red the most doubtful."]
        return VERDICTS[outcome.verdict], "\n".join(lines)
