"""The Scale space widget."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QCheckBox, QSpinBox, QWidget

from ..geometry.image import unit_name
from ..layers.frames import LayerData, is_original, layer_image, spatial_ndim, unproxied
from ..layers.notices import notifying
from ..layers.scale_space import Request, add_results, shown_sigma, stack_work
from ..layers.scale_space_probe import Finding, Probe
from ..scalespace.features import FEATURES, feature_names
from ..scalespace.space import MORPHOLOGY, default_sigmas
from .controls import button, choice, fill, form, note, number_box, primary, row, tip
from .layer_chooser import LayerChooser
from .opening import open_button
from .scale_space_plot import FindingPlot
from .work import Job

AXES = {"The last two": 2, "The last three": 3}
CLICKS = {
    "Plots response against scale": Probe.plot_response,
    "Traces a core": Probe.trace,
    "Picks the ends of a geodesic": Probe.pick,
}
CORES = {
    "Bright curves": (1, 1),
    "Dark curves": (-1, 1),
    "Bright sheets": (1, 2),
    "Dark sheets": (-1, 2),
}
MOST_LEVELS = 200
CLICK_SLACK = 4  # screen pixels that the mouse may slip between press and release


class ScaleSpaceWidget(QWidget):
    """Adds scale-space stacks of a layer, and probes that layer with the mouse."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer = unproxied(napari_viewer)
        self._probe: Probe | None = None
        self._unit = ""
        self.source = LayerChooser(
            self.viewer, "The image to look at", (Image, Labels), is_original
        )
        self.axes = choice(list(AXES), "Which axes are space. Any others are taken one by one.")
        self.kind = choice(
            ["Gaussian", *map(str.title, MORPHOLOGY)],
            "Blur the image, or grow its bright (dilation) or dark (erosion) parts by a parabola",
        )
        self.feature, self.summary = choice([], "What to measure at each scale"), note()
        self.finest = number_box("The finest scale: a standard deviation, in the layer's units")
        self.coarsest = number_box("The coarsest scale: about the half-width of the widest object")
        self.levels = tip(
            QSpinBox(minimum=1, maximum=MOST_LEVELS), "How many scales, in equal ratios"
        )
        self.strongest = tip(
            QCheckBox("Keep only the strongest scale"),
            "Add each pixel's strongest response and its scale, instead of the whole stack",
        )
        self.click = choice(list(CLICKS), "What a click on the image does")
        self.cores = choice([], "The kind of object whose cores to find")
        self.axis_button = button(
            "Symmetric axis", "The skeleton of a Labels layer", self.draw_axis
        )
        self.slider_note, self.finding, self.plot = note(), note(), FindingPlot()
        # Two jobs, so that a click does not cancel a stack.
        self.job, self.probe_job = Job(), Job()
        fill(
            self,
            form(
                ("Layer", row(self.source, open_button(self.viewer))),
                ("Spatial axes", self.axes),
                ("Kind", self.kind),
                ("Feature", self.feature),
                self.summary,
                ("Finest scale", self.finest),
                ("Coarsest scale", self.coarsest),
                ("Levels", self.levels),
                self.strongest,
            ),
            primary(button("Add layer", "Compute the scale space", self.add_layer)),
            self.job,
            self.slider_note,
            form(("A click", self.click)),
            row(self.cores, button("Find all cores", "Trace the strongest cores", self.find_cores)),
            self.axis_button,
            self.probe_job,
            self.finding,
            self.plot,
        )
        self.source.changed.connect(self._on_source_changed)
        self.axes.activated.connect(self._on_axes_changed)
        self.kind.currentIndexChanged.connect(self._on_feature_changed)
        self.feature.currentIndexChanged.connect(self._on_feature_changed)
        self.job.closed.connect(self._on_closed)
        self._on_source_changed()

    @property
    def request(self) -> Request:
        """What the controls ask for."""
        if self.finest.value() > self.coarsest.value():
            raise ValueError("The finest scale must not be above the coarsest")
        sigmas = np.geomspace(self.finest.value(), self.coarsest.value(), self.levels.value())
        kind = self.kind.currentText().lower()
        name = kind if kind in MORPHOLOGY else self.feature.currentData()
        return Request(name, tuple(sigmas.tolist()), self._ndim, self.strongest.isChecked())

    @property
    def probe(self) -> Probe:
        """The probe of the chosen layer, at the time point that is shown."""
        layer = self.source.required()
        if self._probe is None or not self._probe.suits(layer, self._ndim):
            self._probe = Probe(self.viewer, layer, self._ndim, self._show, self.probe_job.start)
        return self._probe

    @property
    def _ndim(self) -> int:
        return AXES[self.axes.currentText()]

    def add_layer(self) -> None:
        layer, request = self.source.required(), self.request
        self.job.start(f"Computing {request.title}", stack_work(layer, request), self._add)

    def find_cores(self) -> None:
        self.probe.find(self.request, *CORES[self.cores.currentText()])

    def draw_axis(self) -> None:
        self.probe.draw_axis()

    def _add(self, results: list[LayerData]) -> None:
        add_results(self.viewer, results)
        self._on_slider_moved()

    def _show(self, finding: Finding) -> None:
        self.finding.setText(finding.text)
        self.plot.plot(finding)

    def _on_source_changed(self) -> None:
        layer, self._probe = self.source.layer, None
        self.probe_job.cancel()
        self._show(Finding(""))
        self.axes.setEnabled(layer is not None and layer.ndim > 2)
        self.axes.setCurrentIndex(0 if layer is None else spatial_ndim(layer) - 2)
        self.axis_button.setVisible(isinstance(layer, Labels))
        self._on_axes_changed()

    def _on_axes_changed(self) -> None:
        chosen = self.feature.currentData()
        self.feature.clear()
        names = feature_names(self._ndim)
        for name in names:
            self.feature.addItem(name.replace("_", " ").capitalize(), name)
        self.feature.setCurrentIndex(names.index(chosen if chosen in names else "medialness"))
        self.cores.clear()
        self.cores.addItems([kind for kind, (_, size) in CORES.items() if size < self._ndim])
        if self.source.layer is not None:
            with notifying():
                self._fill_scales(self.source.layer)

    def _fill_scales(self, layer: Layer) -> None:
        image = layer_image(layer, ndim=self._ndim)
        sigmas, self._unit = default_sigmas(image), unit_name(image.unit, image.affine)
        for box, value in [(self.finest, sigmas[0]), (self.coarsest, sigmas[-1])]:
            box.setDecimals(max(2 - int(np.floor(np.log10(sigmas[0]))), 0))
            box.setRange(sigmas[0] / 10, sigmas[0] * max(*image.shape, 100))
            box.setSuffix(f" {self._unit}")
            box.setValue(value)
        self.levels.setValue(len(sigmas))

    def _on_feature_changed(self) -> None:
        gaussian = self.kind.currentIndex() == 0 and self.feature.currentData() is not None
        self.feature.setEnabled(gaussian)
        self.summary.setText(FEATURES[self.feature.currentData()].summary if gaussian else "")

    def _on_slider_moved(self) -> None:
        sigma = shown_sigma(self.viewer)
        self.slider_note.setText(
            f"The slider shows scale {sigma:.3g} {self._unit}" if sigma else ""
        )

    def _on_canvas_pressed(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        """Act on a plain click, and leave drags and other layers' tools alone."""
        start, active = np.array(event.pos), viewer.layers.selection.active
        if event.button != 1 or (active is not None and active.mode != "pan_zoom"):
            return
        yield
        while event.type == "mouse_move":
            yield
        layer = self.source.layer
        if layer is None or np.abs(event.pos - start).max() > CLICK_SLACK:
            return
        if viewer.dims.ndisplay == 3:
            self._show(Finding("Switch to the 2D view to pick a point"))
            return
        point = layer.world_to_data(event.position)[-self._ndim :]
        with notifying():
            if self.probe.image.contains(point):
                CLICKS[self.click.currentText()](self.probe, point, self.request)

    def showEvent(self, event: QShowEvent) -> None:
        if self._on_canvas_pressed not in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.append(self._on_canvas_pressed)
            self.viewer.dims.events.point.connect(self._on_slider_moved)

    def _on_closed(self) -> None:
        if self._on_canvas_pressed in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._on_canvas_pressed)
            self.viewer.dims.events.point.disconnect(self._on_slider_moved)
