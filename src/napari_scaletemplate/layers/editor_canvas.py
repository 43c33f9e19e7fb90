"""The Template editor's layers: redrawn from the session, and turning gestures into its edits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer, Points, Shapes
from napari.utils.color import ColorValue

from ..template import edits, sketch
from ..template.template import Outline, Template
from .file_axes import axis_order
from .frames import marker_sizes, place_over
from .notices import notifying
from .overlay import Wires
from .sheet import Sheet
from .stage import assign, raise_layers, remove_layers, update
from .style import CURVE_COLOUR, NODE_COLOUR, label_colours, name_offset, name_text, pen_width

if TYPE_CHECKING:
    from .editor import EditorSession

SCALE_STEP = 2**0.25
# How near, in pen widths, a drawn vertex must come to a node in order to use it.
REACH = 4


class TemplateCanvas:
    """Nodes as Points, edges as Vectors, and outlines and curves as Shapes, over one sheet.

    The layers are only views. An edit that the session refuses is undone by redrawing.
    """

    def __init__(self, session: "EditorSession", sheet: Sheet, nodes: Points | None = None) -> None:
        self._session, self._viewer, self.ndim = session, session.viewer, sheet.ndim
        self._busy = self._changing = False
        self._drawn = Template()
        self._pen = 1.0
        self.nodes = Points(ndim=self.ndim, name="template") if nodes is None else nodes
        self.nodes.blending = "translucent_no_depth"
        self.nodes.canvas_size_limits = (7, 10000)
        self.nodes.features = {"name": np.full(len(self.nodes.data), "", object)}
        self.nodes.text = name_text(0)
        self.wires = Wires(self._viewer, sheet.layer, self.ndim, "template edges")
        self.shapes = Shapes(
            ndim=self.ndim, name="template outlines", opacity=1.0, metadata={"derived": True}
        )
        self.shapes.current_face_color = "transparent"
        self.shapes.current_edge_color = NODE_COLOUR
        self.layers = (self.wires.layer, self.shapes, self.nodes)
        self.nodes.events.data.connect(self._on_points_edited)
        self.nodes.events.set_data.connect(self._on_points_refreshed)
        self.nodes.events.set_data.connect(self._on_points_resized)
        self.nodes.selected_data.events.items_changed.connect(self._on_points_selected)
        self.nodes.events.visible.connect(self._on_visibility_changed)
        self.shapes.events.data.connect(self._on_shapes_edited)
        self._bind_keys()
        self.place_over(sheet.layer)

    def place_over(self, image_layer: Layer) -> None:
        self._pen = pen_width(image_layer, self.ndim)
        self.nodes.metadata["axis_order"] = axis_order(image_layer, self.ndim)
        with self._drawing():
            for layer in self.layers:
                place_over(layer, image_layer)
            self.nodes.text.translation = name_offset(self._pen, self.ndim)
            self.wires.layer.edge_width = self._pen
            self.shapes.current_edge_width = self._pen
            if self._drawn.nodes and len(self.nodes.data) == len(self._drawn.nodes):
                self.nodes.size = marker_sizes(self._drawn.scales, self.nodes)

    def activate(self, layer: Layer, mode: str) -> None:
        """Bring the layers to the front, and hand the mouse to one of them."""
        self.redraw()
        raise_layers(
            self._viewer, *(x for x in self.layers if x is layer or x in self._viewer.layers)
        )
        self._viewer.layers.selection.active = layer
        layer.mode = mode

    def remove(self) -> None:
        remove_layers(self._viewer, *self.layers)

    def redraw(self) -> None:
        self._drawn = template = self._session.draft.shown
        with self._drawing():
            self.wires.describe(template, strokes=self.ndim == 3)
            needed = self.wires.needed, bool(sketch.strokes(template)), True
            self._draw_nodes(template)
            self._draw_connections(self.nodes.data)
            self._add_absent(list(compress(self.layers, needed)))
        self.show_selection()

    def _add_absent(self, needed: list[Layer]) -> None:
        present = self._viewer.layers
        if any(layer not in present for layer in needed):
            active = present.selection.active
            raise_layers(self._viewer, *(x for x in self.layers if x in needed or x in present))
            present.selection.active = active if active in self.layers else self.nodes

    def show_selection(self) -> None:
        rows = set(self._drawn.indices(self._session.selection).tolist())
        with self._drawing():
            if set(self.nodes.selected_data) != rows:
                self.nodes.selected_data = rows

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        was_busy, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = was_busy

    def _draw_nodes(self, template: Template) -> None:
        nodes, proposal = self.nodes, self._session.draft.proposal
        nodes.metadata["template"] = template
        if len(nodes.data) != len(template.nodes):
            nodes.selected_data = set()
        update(nodes, data=template.points.reshape(-1, self.ndim))
        if not template.nodes:
            return
        if tuple(nodes.features["name"]) != template.names:
            nodes.features = {"name": np.array(template.names, object)}
        nodes.text.visible = name_text(len(template.nodes))["visible"]
        figures = sorted({node.figure for node in template.nodes} - {""})
        palette = dict(zip(figures, label_colours(np.arange(len(figures)) + 2), strict=True))
        palette[""] = ColorValue(NODE_COLOUR)
        colours = np.array([palette[node.figure] for node in template.nodes], np.float32)
        sizes = marker_sizes(template.scales, nodes)
        marked = proposal.landmarks(template.names) if proposal else template.points
        update(
            nodes,
            border_color=colours,
            face_color=colours * np.array([1, 1, 1, 0.15], np.float32),
            size=sizes,
            border_width=np.clip(0.7 * self._pen / sizes, 0.01, 0.4),
            symbol=np.where(np.isnan(marked[:, 0]), "x", "disc").astype(object),
        )

    def _draw_connections(self, points: np.ndarray) -> None:
        self._points = points.copy()
        self.wires.show(self._points)
        strokes, shapes = sketch.strokes(self._drawn), self.shapes
        vertices = [points[self._drawn.indices(stroke.nodes)] for stroke in strokes]
        kinds = ["polygon" if isinstance(stroke, Outline) else "path" for stroke in strokes]
        # Replacing the shapes loses their selection, so leave them if they are right already.
        if kinds != shapes.shape_type or not all(
            old.shape == new.shape and np.allclose(old, new, 0, sketch.ROUNDING)
            for old, new in zip(shapes.data, vertices, strict=True)
        ):
            shapes.selected_data = set()
            assign(shapes, list(zip(vertices, kinds, strict=True)))
        colours = np.array(
            [
                label_colours([s.label])[0] if isinstance(s, Outline) else CURVE_COLOUR
                for s in strokes
            ]
        )
        if strokes:
            widths = [self._pen] * len(strokes)
            update(shapes, edge_color=colours.astype(np.float32), edge_width=widths)

    @contextmanager
    def _gesture(self) -> Iterator[None]:
        with notifying():
            try:
                yield
            except ValueError:
                self.redraw()
                raise

    def _on_points_edited(self, event: Any) -> None:
        if self._busy:
            return
        self._changing = event.action in ("adding", "removing", "changing")
        if event.action == "removed" and len(self.nodes.data):
            with self._gesture():
                self._session.remove([self._drawn.names[row] for row in event.data_indices])
        elif not self._changing:
            self._read_points()

    def _read_points(self) -> None:
        session, names, data = self._session, self._drawn.names, self.nodes.data.copy()
        known = self._drawn.points.reshape(-1, self.ndim)
        with self._gesture():
            if len(data) < len(names):
                session.remove(names[len(data) :])
            elif len(data) > len(names):
                session.add(data[len(names) :])
            else:
                session.move(
                    {names[row]: data[row] for row in np.flatnonzero((data != known).any(1))}
                )

    def _on_points_refreshed(self) -> None:
        """A drag sends no data events until it ends, and pasting sends none at all."""
        data = self.nodes.data
        if self._busy or np.array_equal(data, self._points):
            return
        if len(data) == len(self._points) and np.isfinite(data).all():
            with self._drawing():
                self._draw_connections(data)
        elif len(data) > len(self._points) and not self._changing:
            self._read_points()

    def _on_points_resized(self) -> None:
        sizes, names = self.nodes.size, self._drawn.names
        if self._busy or self._changing or len(sizes) != len(names):
            return
        scales = sizes / marker_sizes(1.0, self.nodes)
        rows = np.flatnonzero(~np.isclose(scales, self._drawn.scales))
        if not len(rows):
            return
        changes = {names[row]: {"scale": float(scales[row])} for row in rows}
        with self._gesture():
            self._session.edit(edits.update_nodes, changes, gesture=("scale", tuple(changes)))

    def _on_visibility_changed(self) -> None:
        self._session.changed()

    def _on_points_selected(self) -> None:
        if not self._busy and len(self.nodes.data) == len(self._drawn.nodes):
            with self._drawing():
                self._session.select([self._drawn.names[row] for row in self.nodes.selected_data])

    def _on_shapes_edited(self, event: Any) -> None:
        if self._busy or event.action not in ("added", "removed", "changed"):
            return
        session, shapes, strokes = self._session, self.shapes, sketch.strokes(self._drawn)
        with self._gesture():
            if event.action == "removed":
                gone = event.data_indices if len(shapes.data) else range(len(strokes))
                session.edit(sketch.remove_strokes, list(gone))
            elif len(shapes.data) > len(strokes):
                drawn = list(zip(shapes.shape_type, shapes.data, strict=True))[len(strokes) :]
                session.draw(drawn, REACH * self._pen)
            else:
                self._read_strokes(list(shapes.data))

    def _read_strokes(self, drawn: list[np.ndarray]) -> None:
        session, strokes = self._session, sketch.strokes(self._drawn)
        moves: dict[str, np.ndarray] = {}
        for index, (stroke, vertices) in enumerate(zip(strokes, drawn, strict=False)):
            if len(vertices) != len(stroke.nodes):
                if session.draft.proposal is not None:
                    raise ValueError("add or discard this example before changing an outline")
                return session.edit(sketch.redraw_stroke, index, vertices, **session.traits)
            moves |= sketch.moved_vertices(self._drawn, index, vertices)
        session.move(moves)

    def _bind_keys(self) -> None:
        session = self._session
        actions: dict[str, Callable[[], object]] = {
            "Control-Z": session.undo,
            "Control-Shift-Z": session.redo,
            "J": session.join,
            "Shift-J": session.unjoin,
            "]": lambda: session.rescale(SCALE_STEP),
            "[": lambda: session.rescale(1 / SCALE_STEP),
            "G": session.assistant.suggest,
            "N": session.assistant.snap,
        }
        for key, action in actions.items():
            for layer in (self.nodes, self.shapes):
                layer.bind_key(key, lambda _, action=action: notifying()(action)(), overwrite=True)
