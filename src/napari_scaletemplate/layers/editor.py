"""The Template editor without its widget: a template, its history, and the layers that show it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points
from napari.utils.events import EventEmitter

from ..io.landmarks import write_specimens
from ..storage import PathLike
from ..template import edits, sketch
from ..template.history import History
from ..template.template import Template
from .assistant import Assistant
from .background import Runner, run_now
from .belonging import bring_forward, image_under
from .draft import Draft, Marking
from .editor_canvas import TemplateCanvas
from .file_axes import template_in_file_order, template_in_layer_order, warn_if_not_upright
from .frames import marker_sizes, on_moved, spatial_ndim, unproxied
from .imports import held_template
from .lessons import Lesson
from .notices import notifying
from .recovery import Recovery, read_unsaved
from .sheet import Sheet
from .stage import look_at, set_visible
from .style import pen_width

# A new node's diameter, in pen widths.
NODE_SIZE = 8
_sessions: WeakValueDictionary[int, "EditorSession"] = WeakValueDictionary()


def session_of(layer: Layer) -> "EditorSession | None":
    """The session whose nodes a layer shows."""
    return next((s for s in _sessions.values() if s.canvas and s.canvas.nodes is layer), None)


class EditorSession:
    """Edits a template on an image layer. Positions are that image's array indices.

    Attributes
    ----------
    assistant
        Suggestions, imports, prior draws and further examples.
    canvas
        The layers, once there is something to show.
    changed, selected
        Events, sent after any edit and after the selection changes.
    runner
        Runs the assistant's work: at once, unless a widget puts its background job here.
    """

    def __init__(self, viewer: ViewerModel, image_layer: Layer | None = None) -> None:
        self.viewer = unproxied(viewer)
        self.history = History(Draft())
        self.changed = EventEmitter(type_name="changed")
        self.selected = EventEmitter(type_name="selected")
        self.runner: Runner = run_now
        self.assistant = Assistant(self)
        self.recovery = Recovery()
        self.canvas: TemplateCanvas | None = None
        self.sheet: Sheet | None = None
        self._saved = Draft()
        self._selection: set[str] = set()
        self._on_show: Sheet | None = None
        _sessions[id(self)] = self
        if image_layer is not None:
            self.use_image(image_layer)

    @property
    def draft(self) -> Draft:
        return self.history.current

    @property
    def template(self) -> Template:
        return self.draft.template

    @property
    def selection(self) -> list[str]:
        """The selected nodes, in the template's order."""
        return [name for name in self.template.names if name in self._selection]

    @property
    def unsaved(self) -> bool:
        return bool(self.template.nodes) and self.draft != self._saved

    @property
    def traits(self) -> dict[str, Any]:
        """What a new node is like: as large as the last one, or easy to see."""
        if self.template.nodes:
            return {"scale": self.template.nodes[-1].scale}
        sheet = self.own_sheet()
        size = NODE_SIZE * pen_width(sheet.layer, sheet.ndim) / marker_sizes(1.0, sheet.layer)
        return {"scale": float(f"{max(size, sheet.image().spacing.min()):.2g}")}

    def use_image(self, image_layer: Layer | None, ndim: int | None = None) -> None:
        """Say which image the template is drawn on. `ndim=2` takes a 3D layer as a series."""
        if image_layer is None:
            self.sheet = None
        else:
            ndim = self.template.ndim if self.template.nodes else ndim or spatial_ndim(image_layer)
            self.sheet = self.sheet_of(image_layer, ndim)
        self._refresh()

    def sheet_of(self, image_layer: Layer, ndim: int | None = None) -> Sheet:
        """A layer at the time point that the viewer shows."""
        return Sheet.on_show(self.viewer, image_layer, ndim or self.template.ndim)

    def own_sheet(self) -> Sheet:
        """The image that the template is drawn on. Until it has a node, the sliders rule."""
        if self.sheet is None:
            raise ValueError("choose the image that the template is drawn on")
        if not self.template.nodes:
            self.sheet = self.sheet_of(self.sheet.layer, self.sheet.ndim)
        return self.sheet

    def shown_sheet(self) -> Sheet:
        return self.own_sheet() if self.draft.proposal is None else self.draft.proposal.sheet

    def require_nodes(self) -> Draft:
        if not self.template.nodes:
            raise ValueError("place some nodes first")
        return self.draft

    def show(self, mode: str = "select") -> None:
        """Bring the nodes to the front, in a mode of Points such as "add" or "select"."""
        canvas = self._canvas(afresh=True)
        canvas.activate(canvas.nodes, mode)

    def start_drawing(self, kind: str) -> None:
        """Let the mouse draw an outline ("polygon"), a curve ("polyline") or an edge ("line")."""
        canvas = self._canvas(afresh=True)
        canvas.activate(canvas.shapes, f"add_{kind}")

    def select(self, names: Iterable[str]) -> None:
        self._selection = set(names)
        if self.canvas:
            self.canvas.show_selection()
        self.selected()

    def look_at(self, name: str) -> None:
        """Go to the slice that holds a node."""
        shown = self.draft.shown
        look_at(self.viewer, self._canvas().nodes, shown.points[shown.indices([name])[0]])

    def commit(self, draft: Draft, gesture: Hashable = None) -> None:
        """Make `draft` the next step of the history."""
        template = draft.template
        if template.nodes and self.sheet and self.own_sheet().layer.ndim < template.ndim:
            raise ValueError(f"the template is 3D, but {self.sheet.name} is 2D")
        self.history.record(draft, gesture)
        self._refresh()

    def edit(
        self, change: Callable[..., Template], *args: Any, gesture: Hashable = None, **kwargs: Any
    ) -> None:
        """Apply ``change(template, ...)``, such as any function of `template.edits`."""
        self.commit(self.draft.edited(change(self.template, *args, **kwargs)), gesture)

    def add(self, points: Iterable[Iterable[float]]) -> None:
        self.edit(edits.add_nodes, points, **self.traits)

    def move(self, points: Mapping[str, Iterable[float]]) -> None:
        self.commit(self.draft.moved(points))

    def remove(self, names: Sequence[str]) -> None:
        """Delete nodes or, in a proposal, mark them missing."""
        self.commit(self.draft.without(names))

    def rename(self, old: str, new: str) -> None:
        draft = self.draft.edited(edits.rename_node(self.template, old, new), {old: new})
        self._selection = {new if name == old else name for name in self._selection}
        self.commit(draft)

    def draw(
        self, shapes: Iterable[tuple[str, np.ndarray]], reach: float = sketch.ROUNDING
    ) -> None:
        """Add ``(kind, vertices)`` shapes. Vertices within `reach` pixels of a node use it."""
        if self.draft.proposal is not None:
            raise ValueError("add or discard this example before drawing")
        template, traits = self.template, self.traits
        for kind, vertices in shapes:
            template = sketch.add_stroke(
                template, kind, np.asarray(vertices, float), reach, **traits
            )
        self.commit(self.draft.edited(template))

    def join(self) -> None:
        self.edit(edits.join, self.selection)

    def unjoin(self) -> None:
        self.edit(edits.unjoin, self.selection)

    def rescale(self, factor: float) -> None:
        """Make the selected nodes larger or smaller."""
        scales = dict(zip(self.template.names, self.template.scales.tolist(), strict=True))
        changes = {name: {"scale": scales[name] * factor} for name in self.selection}
        self.edit(edits.update_nodes, changes, gesture=("scale", tuple(changes)))

    def undo(self) -> None:
        self.history.undo()
        self._refresh()

    def redo(self) -> None:
        self.history.redo()
        self._refresh()

    def lesson(self) -> Lesson:
        """The template and its accepted examples, as they are now."""
        draft = self.require_nodes()
        template, images = draft.template, [self.own_sheet().image()]
        template.check()
        if not draft.examples:
            return Lesson(images, template)
        images += [example.sheet.image() for example in draft.examples]
        further = [example.landmarks(template.names) for example in draft.examples]
        return Lesson(images, template, [template.points, *further])

    def open(self, path: PathLike) -> None:
        """Replace the work in hand with a template file. This too can be undone."""
        template = Template.load(path)
        if self.sheet and template.nodes:
            template = template_in_layer_order(template, self.sheet.layer)
        draft = Draft(template)
        self.commit(draft)
        self._mark_saved(draft)

    def adopt(self, layer: Points) -> None:
        """Take over a layer that holds a template, as dropping a template file makes."""
        layer = unproxied(layer)
        image_layer = image_under(self.viewer, layer)
        if image_layer is None:
            raise ValueError(f"open the image that {layer.name} was drawn on")
        template = held_template(layer, image_layer)
        layer.metadata.pop("in_file_order", None)
        if self.canvas:
            self.canvas.remove()
        self.sheet, self._on_show = self.sheet_of(image_layer, template.ndim), None
        self.canvas = TemplateCanvas(self, self.sheet, layer)
        self._saved = Draft(template)
        self.commit(self._saved)

    def save(self, path: PathLike) -> None:
        template = self.require_nodes().template
        (template_in_file_order(template, self.sheet.layer) if self.sheet else template).save(path)
        self._mark_saved(replace(self._saved, template=self.template))

    def save_examples(self, path: PathLike) -> None:
        """Write every example's landmarks, in the format that the file's extension names."""
        template = self.require_nodes().template
        first = Marking(self.own_sheet()).moved(
            dict(zip(template.names, template.points, strict=True))
        )
        write_specimens(path, [m.specimen(template.names) for m in (first, *self.draft.examples)])
        self._mark_saved(replace(self._saved, examples=self.draft.examples))

    def recover(self) -> None:
        """Take up the newest work that was left unsaved by a crash, or by closing."""
        if (path := self.recovery.left_behind()) is None:
            raise ValueError("there is no unsaved work")
        draft, sheet, absent = read_unsaved(path, self.viewer)
        self.sheet = sheet
        self.commit(draft)
        if absent:
            raise ValueError(f"to recover the rest, open {', '.join(absent)} and recover again")
        path.unlink()

    def _mark_saved(self, draft: Draft) -> None:
        self._saved = draft
        self._announce()

    def _canvas(self, afresh: bool = False) -> TemplateCanvas:
        sheet = self.shown_sheet()
        if self.canvas is None or self.canvas.ndim != sheet.ndim:
            if self.canvas:
                self.canvas.remove()
            self.canvas = TemplateCanvas(self, sheet)
        if afresh or sheet != self._on_show:
            if sheet != self._on_show:
                warn_if_not_upright(sheet.layer)
            self._on_show = sheet
            on_moved(sheet.layer, self._on_image_moved)
            self.canvas.place_over(sheet.layer)
            bring_forward(self.viewer, sheet, self.canvas.layers)
            set_visible(True, *self.canvas.layers)
        return self.canvas

    def _on_image_moved(self) -> None:
        if self.canvas and self._on_show:
            self.canvas.place_over(self._on_show.layer)

    def _refresh(self) -> None:
        if self.sheet and self.template.nodes and self.sheet.ndim != self.template.ndim:
            layer = self.sheet.layer
            self.sheet = self.sheet_of(layer) if layer.ndim >= self.template.ndim else None
        on_show = self.canvas is not None and self.canvas.nodes in self.viewer.layers
        if self.sheet and (self.template.nodes or on_show):
            elsewhere = self._on_show not in (None, self.shown_sheet())
            hidden = self.canvas is not None and not self.canvas.nodes.visible
            if elsewhere or hidden:
                self.show()
            else:
                self._canvas().redraw()
        elif self.canvas and on_show:  # Its image has gone, but the template can still be edited.
            if self.template.nodes and self.template.ndim != self.canvas.ndim:
                self.canvas.remove()
            else:
                self.canvas.redraw()
        self._announce()

    def _announce(self) -> None:
        with notifying():
            if self.unsaved:
                self.recovery.keep(self.draft, self.sheet)
            else:
                self.recovery.clear()
        self.changed()
