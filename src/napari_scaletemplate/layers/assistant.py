"""The Template editor's slow helps. Each goes through its runner, and is one undo step."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer, Points

from ..compute import Progress
from ..geometry.image import Image
from ..inference.draws import draw_prior
from ..model.model import Model
from ..storage import PathLike
from ..template import edits, suggestions
from ..template.connections import connect
from ..template.template import Node, Template
from .draft import Marking
from .frames import is_original, placement
from .imports import file_template, layer_importer
from .stage import remove_layers
from .style import label_colours, pen_width

if TYPE_CHECKING:
    from .editor import EditorSession

PREVIEW_POINTS = 3000
MOST_PREVIEW_DRAWS = 150


class Assistant:
    """Help from the scale space, from other layers, and from the model learned so far."""

    def __init__(self, session: "EditorSession") -> None:
        self._session = session
        self.preview: Points | None = None
        session.changed.connect(self.hide_prior)

    def suggest(self) -> None:
        """Give the selected nodes, or all, the scale, feature and polarity of their places."""

        def apply(nodes: list[Node]) -> None:
            fields = ("scale", "feature", "polarity")
            changes = {node.name: {f: getattr(node, f) for f in fields} for node in nodes}
            self._session.edit(edits.update_nodes, changes)

        self._for_each_node("Choosing scales and features", suggestions.suggest, apply)

    def snap(self) -> None:
        """Move the selected nodes, or all, to the nearest peak of their own features."""
        self._for_each_node(
            "Snapping to peaks",
            suggestions.snap,
            lambda nodes: self._session.move({node.name: node.position for node in nodes}),
        )

    def _for_each_node(
        self,
        description: str,
        improve: Callable[[Image, Node], Node],
        apply: Callable[[list[Node]], None],
    ) -> None:
        session = self._session
        template, image = session.require_nodes().shown, session.shown_sheet().image()
        chosen = [
            template.nodes[row] for row in template.indices(session.selection or template.names)
        ]

        def work(progress: Progress) -> list[Node]:
            improved: list[Node] = []
            for node in chosen:
                progress(len(improved), len(chosen))
                improved.append(improve(image, node))
            return improved

        def done(improved: list[Node]) -> None:
            # A node that was edited in the meantime stays as the person left it.
            untouched = set(session.draft.shown.nodes)
            apply([new for old, new in zip(chosen, improved, strict=True) if old in untouched])

        session.runner(description, work, done)

    def connect(self) -> None:
        """Add edges until every node is held by its neighbours."""
        self._session.require_nodes()
        self._session.edit(connect, self._session.own_sheet().image().affine)

    def import_layer(self, layer: Layer) -> None:
        """Add the nodes of a Points, Shapes or Labels layer, or of a traced core."""
        session = self._session
        importer = layer_importer(layer, session.own_sheet(), session.traits)
        session.runner(f"Importing {layer.name}", lambda _: importer(), self._merge)

    def import_file(self, path: PathLike) -> None:
        """Add the landmarks and curves that a landmark file gives for this image."""
        sheet, traits = self._session.own_sheet(), self._session.traits
        self._session.runner(
            "Reading landmarks", lambda _: file_template(path, sheet, traits), self._merge
        )

    def _merge(self, template: Template) -> None:
        self._session.edit(edits.merge, template)
        self._session.look_at(self._session.template.names[-1])

    def show_prior(self) -> None:
        """Scatter draws from the graph prior around the nodes, to show how loose they are."""
        session = self._session
        draft, sheet = session.require_nodes(), session.shown_sheet()
        template, affine = draft.shown, sheet.image().affine
        count = int(np.clip(PREVIEW_POINTS // len(template.nodes), 5, MOST_PREVIEW_DRAWS))

        def done(draws: np.ndarray) -> None:
            if session.draft != draft:
                return
            self.hide_prior()
            session.show()
            nodes = session.viewer.layers.selection.active
            self.preview = Points(
                draws[..., :-1].reshape(-1, template.ndim),
                name="prior draws",
                size=1.5 * pen_width(sheet.layer, template.ndim),
                face_color=np.tile(label_colours(np.arange(len(template.nodes)) + 1), (count, 1)),
                border_width=0,
                opacity=0.7,
                metadata={"derived": True},
                blending="translucent_no_depth",
                **placement(sheet.layer, template.ndim),
            )
            session.viewer.add_layer(self.preview)
            session.viewer.layers.selection.active = nodes

        session.runner(
            "Drawing from the prior", lambda _: draw_prior(template, count, affine=affine), done
        )

    def hide_prior(self) -> None:
        remove_layers(self._session.viewer, self.preview)
        self.preview = None

    def next_image(self) -> Layer | None:
        """The uppermost image like the template's own that is not an example yet."""
        own = self._session.sheet
        if own is None:
            return None
        used = {own.layer, *(example.sheet.layer for example in self._session.draft.examples)}
        images = (x for x in reversed(self._session.viewer.layers) if isinstance(x, ImageLayer))
        return next(
            (x for x in images if x not in used and x.ndim == own.layer.ndim and is_original(x)),
            None,
        )

    def propose(self, image_layer: Layer) -> None:
        """Let the model place the nodes on another image, to be corrected and then accepted.

        An image that is an example already is opened for correction as it was left.
        """
        session = self._session
        draft, sheet = session.require_nodes(), session.sheet_of(image_layer)
        if sheet == session.own_sheet():
            raise ValueError(f"the template is drawn on {sheet.name}; choose another image")
        if draft.proposal is not None:
            raise ValueError(f"add or discard the example on {draft.proposal.sheet.name} first")
        for example in draft.examples:
            if example.sheet == sheet:
                return session.commit(replace(draft, proposal=example))
        lesson, image = session.lesson(), sheet.image()

        def work(progress: Progress) -> Marking:
            posterior = lesson.fit(progress=progress).locate(image)
            return Marking(sheet).moved(dict(zip(posterior.names, posterior.points, strict=True)))

        def done(marking: Marking) -> None:
            proposed = replace(session.draft, proposal=marking)
            session.commit(proposed.edited(proposed.template))

        session.runner(f"Looking in {sheet.name}", work, done)

    def accept(self) -> None:
        """Add the corrected proposal to the examples, and learn from them all."""
        self._session.commit(self._session.draft.accepted())
        self.learn(lambda model: None)

    def discard(self) -> None:
        self._session.commit(replace(self._session.draft, proposal=None))

    def forget(self, image_layer: Layer) -> None:
        """Take an image out of the further examples."""
        draft, sheet = self._session.draft, self._session.sheet_of(image_layer)
        kept = tuple(example for example in draft.examples if example.sheet != sheet)
        if kept == draft.examples:
            raise ValueError(f"{sheet.name} is not one of the further examples")
        self._session.commit(replace(draft, examples=kept))

    def learn(self, done: Callable[[Model], object]) -> None:
        """Fit a model to the template and its examples, and hand it to `done`."""
        lesson = self._session.lesson()
        self._session.runner("Learning", lambda progress: lesson.fit(progress=progress), done)
