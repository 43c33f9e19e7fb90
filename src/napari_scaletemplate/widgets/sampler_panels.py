"""The Sampler's folded sections."""

import math

from ..geometry.warp import WARP_KINDS
from ..layers.modes import mode_shares
from ..layers.regions import has_regions
from ..layers.sampler import SamplerSession
from ..model.model import Model
from .controls import button, choice, file_button, folded, note, row, set_quietly, slider, tip

MODE_SLIDERS = 6
STEPS_PER_DOUBLING = 8
STEPS_PER_DEVIATION = 10


class SteeringPanel:
    def __init__(self, session: SamplerSession) -> None:
        self._session, reach = session, 3 * STEPS_PER_DOUBLING
        self.power = slider(
            "How much to trust the image; 1 is calibrated",
            -reach,
            reach,
            lambda steps: session.set(power=2 ** (steps / STEPS_PER_DOUBLING)),
        )
        self.stiffness = slider(
            "How much to trust the learned shape; 1 is calibrated",
            -reach,
            reach,
            lambda steps: session.set(stiffness=2 ** (steps / STEPS_PER_DOUBLING)),
        )
        self._readings = note(), note()
        for reading in self._readings:
            reading.setFixedWidth(36)
        self.node = choice([], "Select a landmark, and go to its slice")
        self.node.setPlaceholderText("Go to…")
        self.node.textActivated.connect(session.select)
        self._actions = row(
            self.node,
            button(
                "Release",
                "Free the selected points, or all. Key: R",
                lambda: session.release(*session.selection),
            ),
            button(
                "Missing", "The selected points cannot be seen in this image. Key: M", self._hide
            ),
        )
        self.section = folded(
            "Steer",
            "Pins, missing landmarks, and the balance of image and shape",
            self._actions,
            ("Power", row(self.power, self._readings[0])),
            ("Stiffness", row(self.stiffness, self._readings[1])),
        )

    def refresh(self) -> None:
        steering, model = self._session.steering, self._session.model
        values = steering.power, steering.stiffness
        for control, reading, value in zip(
            (self.power, self.stiffness), self._readings, values, strict=True
        ):
            set_quietly(control, round(math.log2(value) * STEPS_PER_DOUBLING))
            reading.setText(f"{value:.2f}")
        self._actions.setEnabled(self._session.state not in ("idle", "starting"))
        if model is not None and self._session.state == "starting":
            self.node.clear()
            self.node.addItems(model.names)

    def _hide(self) -> None:
        if not self._session.selection:
            raise ValueError("select the points that are missing first")
        self._session.hide(*self._session.selection)


class ResultPanel:
    def __init__(self, session: SamplerSession) -> None:
        self._session = session
        self.boundaries = button(
            "Outlines",
            "Add the labels' outlines as Shapes, or as a Surface in 3D",
            session.show_boundaries,
        )
        self.mismatch = button(
            "Poor regions",
            "Colour the regions that look unlike the examples' (method pizer)",
            session.show_mismatch,
        )
        self.kind = choice(list(WARP_KINDS[::-1]), "How freely the image may be warped")
        self.warp = button(
            "Warp to template",
            "Add the image, warped onto the first example",
            lambda: session.show_warped(self.kind.currentText()),
        )
        self.track = button(
            "Track all frames", "Find the template in every frame of the series", session.track
        )
        self.save = file_button(
            "Save model…",
            "Save the model, for other sessions and the command line",
            "Models (*.model)",
            self._save,
            "model",
        )
        self.section = folded(
            "More results",
            "Outlines, warps, tracks and the model's file. Pause or stop first.",
            row(self.boundaries, self.mismatch),
            row(self.warp, self.kind),
            row(self.track, self.save),
        )

    def refresh(self) -> None:
        session, model = self._session, self._session.model
        ready = session.state in ("paused", "stopped")
        self.boundaries.setEnabled(ready and model is not None and bool(model.template.outlines))
        self.mismatch.setEnabled(ready and model is not None and has_regions(model))
        self.warp.setEnabled(ready)
        self.track.setEnabled(ready and session.sheet is not None and bool(session.sheet.index))
        self.save.setEnabled(model is not None)

    def _save(self, path: str) -> None:
        if model := self._session.model:
            self._session.runner("Saving", lambda _: model.save(path), lambda _: None)


class ModePanel:
    def __init__(self, session: SamplerSession) -> None:
        self._session, reach = session, 3 * STEPS_PER_DEVIATION
        self._model: Model | None = None
        self.sliders = [
            slider(
                "Walk the mean shape along this mode, three deviations each way",
                -reach,
                reach,
                self._walk,
            )
            for _ in range(MODE_SLIDERS)
        ]
        self._shares = [
            tip(note(), "This mode's share of the shape's variance") for _ in self.sliders
        ]
        for share in self._shares:
            share.setFixedWidth(64)
        self._rows = [row(*pair) for pair in zip(self._shares, self.sliders, strict=True)]
        self.section = folded(
            "Shape modes", "How the learned shape varies. Pause or stop first.", *self._rows
        )
        self.section.hide()

    def refresh(self) -> None:
        ready, model = self._session.state in ("paused", "stopped"), self._session.model
        if model is not self._model:
            self._model = None
            self.section.hide()
        if ready and model is not None and self._model is None:
            self._model, shares = model, mode_shares(model)
            self.section.setVisible(bool(len(shares)))
            for mode, (line, label) in enumerate(zip(self._rows, self._shares, strict=True)):
                line.setVisible(mode < len(shares))
                label.setText(f"{mode + 1}: {shares[mode]:.1%}" if mode < len(shares) else "")
        for control in self.sliders:
            control.setEnabled(ready)
            set_quietly(control, 0)

    def _walk(self, _: int) -> None:
        self._session.walk_modes(
            [control.value() / STEPS_PER_DEVIATION for control in self.sliders]
        )
