"""Questions asked of one image's scale space: responses, cores, axes and geodesics."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike

from ..geometry.image import unit_name
from ..geometry.metric import distance, geodesic
from ..geometry.polyline import arc_lengths
from ..scalespace.axis import SymmetricAxis, symmetric_axis
from ..scalespace.cores import Core, find_cores, trace_core
from ..scalespace.space import ScaleSpace
from .background import Runner, run_now
from .frames import LayerData, layer_affine, layer_image, leading_index, placement
from .scale_space import Request, shown_sigma
from .scale_space_marks import axis_marks, core_marks, geodesic_marks
from .stage import raise_layers, remove_layers
from .style import pen_width

RESPONSE_POINTS = 48


class Finding(NamedTuple):
    """An answer in words, and a curve ``(n, 2)`` to plot with the names of its axes."""

    text: str
    curve: np.ndarray | None = None
    axes: tuple[str, str] = ("", "")
    logarithmic: bool = False


class Probe:
    """Works on the time point of `layer` that was shown when the probe was made.

    Points are indices along the last `ndim` axes. Answers go to `report`, and marks to the viewer.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        layer: Layer,
        ndim: int,
        report: Callable[[Finding], object],
        run: Runner = run_now,
    ) -> None:
        self.viewer, self.layer, self._report, self._run = viewer, layer, report, run
        self.index = leading_index(layer, viewer, ndim)
        self.image = layer_image(layer, ndim=ndim, index=self.index)
        self.cores: list[Core] = []
        self.marks: dict[str, Layer] = {}
        self._data, self._affine = layer.data, layer_affine(layer)
        self._space = ScaleSpace(self.image, self.image.spacing.min())
        self._unit = unit_name(self.image.unit, self.image.affine)
        self._ends: list[np.ndarray] = []

    def suits(self, layer: Layer, ndim: int) -> bool:
        """Whether it still describes what the viewer shows of `layer`."""
        return (
            layer is self.layer
            and layer.data is self._data
            and ndim == self.image.ndim
            and leading_index(layer, self.viewer, ndim) == self.index
            and np.array_equal(layer_affine(layer), self._affine)
        )

    def plot_response(self, point: ArrayLike, request: Request) -> None:
        space = self._finely(request)

        def done(values: np.ndarray) -> None:
            if np.isnan(values).any():
                raise ValueError(f"{self.image.name} has no value at that pixel")
            peak = np.abs(values).argmax()
            text = (
                f"At {tuple(np.rint(point).astype(int).tolist())}, {request.title} is strongest at "
                f"scale {space.sigmas[peak]:.3g} {self._unit}: {values[peak]:.4g}"
            )
            self._report(Finding(text, np.c_[space.sigmas, values], ("scale", request.title), True))

        self._run("Measuring", lambda _: space.response(request.name, point), done)

    def trace(self, point: ArrayLike, request: Request) -> None:
        """Add the core near `point` to those already drawn."""
        space = self._space.with_sigmas(request.sigmas)

        def done(core: Core) -> None:
            kept = self.cores if self.marks.get("cores") in self.viewer.layers else []
            self._show_cores([*kept, core])
            self._report(self._described(core))

        self._run("Tracing", lambda progress: trace_core(space, point, progress=progress), done)

    def find(self, request: Request, polarity: int, dimension: int = 1) -> None:
        """Draw all the cores, in place of any others."""
        space = self._space.with_sigmas(request.sigmas)

        def done(cores: list[Core]) -> None:
            if not cores:
                raise ValueError(f"{self.image.name} has no such cores at these scales")
            self._show_cores(cores)
            self._report(Finding(f"Cores found: {len(cores)}"))

        self._run(
            "Finding cores", lambda p: find_cores(space, polarity, dimension, progress=p), done
        )

    def draw_axis(self) -> None:
        """Draw the symmetric axis of the pixels that are not zero."""

        def done(axis: SymmetricAxis) -> None:
            if not len(axis.points):
                raise ValueError(f"{self.image.name} is empty")
            self._put("axis", axis_marks(axis), axis=axis)
            counts = len(axis.segments), len(axis.ends), len(axis.branches)
            self._report(Finding("Segments: {}, ends: {}, branch points: {}".format(*counts)))

        self._run("Finding the symmetric axis", lambda _: symmetric_axis(self.image), done)

    def pick(self, point: ArrayLike, request: Request) -> None:
        """Take one end of a geodesic, at the slider's scale or else where medialness peaks."""
        space, sigma = self._finely(request), shown_sigma(self.viewer)

        def scale(_: object) -> float:
            return sigma or space.sigmas[np.abs(space.response("medialness", point)).argmax()]

        self._run("Measuring", scale, lambda s: self._add_end(np.r_[self.image.to_world(point), s]))

    def _add_end(self, end: np.ndarray) -> None:
        self._ends = [*self._ends, end] if len(self._ends) == 1 else [end]
        first = self._ends[0]
        self._put("geodesic", geodesic_marks(np.array([first, end]), self.image))
        if len(self._ends) == 1:
            self._report(Finding(f"First point at scale {end[-1]:.3g} {self._unit}; click another"))
            return
        path = geodesic(first, end)
        along = np.linalg.norm(path[:, :-1] - first[:-1], axis=1)
        text = (
            f"Distance {distance(first, end):.3f}, from scale {first[-1]:.3g} to {end[-1]:.3g} "
            f"across {along[-1]:.4g} {self._unit}"
        )
        self._report(Finding(text, np.c_[along, path[:, -1]], ("position", "scale")))

    def _finely(self, request: Request) -> ScaleSpace:
        ends = min(request.sigmas), max(request.sigmas)
        return self._space.with_sigmas(np.geomspace(*ends, RESPONSE_POINTS))

    def _described(self, core: Core) -> Finding:
        shade = "bright" if core.polarity > 0 else "dark"
        widths = f"half-width {core.radii.min():.3g} to {core.radii.max():.3g} {self._unit}"
        if core.dimension == 2:
            return Finding(f"A {shade} sheet, {widths}")
        along = arc_lengths(self.image.to_world(core.points))
        text = f"A {shade} core, length {along[-1]:.4g}, {widths}"
        return Finding(text, np.c_[along, core.radii], ("length", "half-width"))

    def _show_cores(self, cores: list[Core]) -> None:
        self.cores = cores
        self._put("cores", core_marks(cores, self.image), cores=cores)

    def _put(self, name: str, marks: LayerData, **metadata: object) -> None:
        """Show marks at this time point, in place of the last ones of their name."""
        data, settings, kind = marks
        leading = np.zeros((*data.shape[:-1], len(self.index)))
        (leading[:, 0] if kind == "vectors" else leading)[:] = self.index
        if kind == "vectors":
            settings["edge_width"] = 0.8 * pen_width(self.layer, self.image.ndim)
        settings |= placement(self.layer) | {
            "name": f"{self.layer.name} {name}",
            "metadata": {"derived": True, **metadata},
            "blending": "translucent_no_depth",
        }
        remove_layers(self.viewer, self.marks.get(name))
        self.marks[name] = Layer.create(np.concatenate([leading, data], -1), settings, kind)
        raise_layers(self.viewer, self.marks[name])
