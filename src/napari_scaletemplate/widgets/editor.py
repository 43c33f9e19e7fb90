"""The Template editor."""

from collections.abc import Callable

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QKeySequence, QShortcut, QShowEvent
from qtpy.QtWidgets import QCheckBox, QWidget

from ..layers.editor import EditorSession, session_of
from ..layers.frames import is_original, spatial_ndim, unproxied
from ..layers.lessons import warm_up
from ..layers.notices import notifying
from .controls import button, file_button, fill, form, note, primary, row, tip
from .editor_panels import EdgePanel, ExamplePanel, GroupPanel, ImportPanel, NodePanel
from .layer_chooser import LayerChooser
from .node_table import NodeTable
from .opening import open_button
from .sampler import open_sampler
from .work import Job

TEMPLATE_FILES = "Templates (*.template.json)"


class TemplateEditorWidget(QWidget):
    """Draws a template on an image. Everything that it does, its `session` can do for a script."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer = unproxied(napari_viewer)
        # Reopening the dock carries on where it left off, history and all.
        earlier = next(filter(None, map(session_of, viewer.layers)), None)
        self.session = session = earlier or EditorSession(viewer)
        self.job = Job()
        session.runner = self.job.start
        self.image = LayerChooser(
            viewer, "The image that the template is drawn on", accept=is_original
        )
        self.image.setPlaceholderText("Choose an image")
        self.series = tip(
            QCheckBox("A series of 2D images"), "Draw on one slice, not in the volume"
        )
        self.hint = note()
        self.next_button = primary(button("", "The next step", lambda: self._next_step()[2]()))
        self.discard_button = button(
            "Discard", "Go back to the template", session.assistant.discard
        )
        self.undo_button = button("Undo", "Undo the last edit. Key: Ctrl+Z", session.undo)
        self.redo_button = button("Redo", "Redo it. Key: Ctrl+Shift+Z", session.redo)
        self.save_button = file_button(
            "Save…", "Save the template", TEMPLATE_FILES, session.save, "template.json"
        )
        self.table = NodeTable(session)
        self.nodes, self.edges, self.groups = (
            NodePanel(session),
            EdgePanel(session),
            GroupPanel(session),
        )
        self.imports, self.examples = ImportPanel(session), ExamplePanel(session)
        self._lay_out()
        self._add_shortcuts()

        self._layers_changed = QTimer(
            self, interval=0, singleShot=True, timeout=self._follow_layers
        )
        for name in ("inserted", "removed"):
            viewer.layers.events[name].connect(self._on_layers_changed)
        self.image.activated.connect(self._use_chosen_image)
        self.series.clicked.connect(self._use_chosen_image)
        session.changed.connect(self._refresh)
        session.selected.connect(self._refresh_panels)
        self._seen: set[Layer] = set()
        self._follow_layers()

    def _lay_out(self) -> None:
        session = self.session
        self.recovery = form(
            note("Unsaved work from earlier was kept."),
            row(
                button("Recover", "Carry on with that work", session.recover),
                button("Delete it", "Delete that work for good", self._delete_unsaved),
            ),
        )
        self._tools = row(
            button("Add", "Click to add nodes. Key: P", lambda: session.show("add")),
            button("Select", "Click to select nodes, and drag to move them. Key: S", session.show),
            button(
                "Outline",
                "Click around a region; double-click to end",
                lambda: session.start_drawing("polygon"),
            ),
            button(
                "Curve",
                "Click along a curve; double-click to end",
                lambda: session.start_drawing("polyline"),
            ),
        )
        opening = file_button("Load…", "Load a template", TEMPLATE_FILES, session.open)
        panels = self.nodes, self.edges, self.groups, self.imports, self.examples
        fill(
            self,
            self.recovery,
            form(("Image", row(self.image, open_button(self._viewer))), self.series),
            self.hint,
            row(self.next_button, self.discard_button),
            self.job,
            self._tools,
            row(self.undo_button, self.redo_button, opening, self.save_button),
            self.table,
            *(panel.section for panel in panels),
        )

    def _add_shortcuts(self) -> None:
        """The layers have their own keys; these serve while the focus is in the dock."""
        session = self.session
        for keys, parent, action in (
            (QKeySequence.StandardKey.Undo, self, session.undo),
            (QKeySequence("Ctrl+Shift+Z"), self, session.redo),
            (
                QKeySequence.StandardKey.Delete,
                self.table,
                lambda: session.remove(session.selection),
            ),
        ):
            shortcut = QShortcut(keys, parent)
            shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            shortcut.activated.connect(notifying()(action))

    def showEvent(self, event: QShowEvent) -> None:
        warm_up()

    def _next_step(self) -> tuple[str, str, Callable[[], object]]:
        """A hint, the main button's text, and what it does."""
        session, draft = self.session, self.session.draft
        if session.sheet is None:
            asked = (
                "Choose the image that the template is drawn on." if draft.template.nodes else ""
            )
            return asked or "Open an image, or try File > Open Sample.", "Place nodes", session.show
        if not draft.template.nodes:
            hint = "Click each landmark that you want found, or draw an outline."
            return hint, "Place nodes", lambda: session.show("add")
        if session.canvas is None or session.canvas.nodes not in self._viewer.layers:
            return (
                "The template's layer is gone, but nothing is lost.",
                "Show it again",
                session.show,
            )
        if not session.canvas.nodes.visible:
            return "The template is hidden.", "Show it again", session.show
        if draft.proposal is not None:
            hint = (
                f"Drag any wrong points on {draft.proposal.sheet.name}. Delete marks one missing."
            )
            return hint, "Add example and refit", self._accept
        parts = {
            "node": draft.template.nodes,
            "edge": draft.template.edges,
            "outline": draft.template.outlines,
            "curve": draft.template.curves,
        }
        counts = [
            f"{len(items)} {kind}{'s' * (len(items) > 1)}" for kind, items in parts.items() if items
        ]
        hint = ", ".join(counts) + ("; not saved." if session.unsaved else ".")
        if session.assistant.next_image() is None:
            return f"{hint} Open another image to search it.", "Try it on this image", self._find
        return hint, "Find it in another image", self._find

    def _accept(self) -> None:
        self.session.assistant.accept()
        self.examples.choose_next()

    def _find(self) -> None:
        session = self.session
        target = session.assistant.next_image() or session.own_sheet().layer
        open_sampler(self._viewer, session.canvas and session.canvas.nodes, target)

    def _delete_unsaved(self) -> None:
        if path := self.session.recovery.left_behind():
            path.unlink()
        self._refresh()

    def _use_chosen_image(self) -> None:
        with notifying():
            self.session.use_image(self.image.layer, 2 if self.series.isChecked() else None)
        self._refresh()

    def _on_layers_changed(self) -> None:
        # Layers must not be added or removed while napari is still announcing another.
        self._layers_changed.start()

    def _follow_layers(self) -> None:
        session, layers = self.session, self._viewer.layers
        fresh, self._seen = [x for x in layers if x not in self._seen], set(layers)
        templates = [x for x in fresh if "template" in x.metadata and "model" not in x.metadata]
        if session.sheet and session.sheet.layer not in layers:
            session.use_image(None)
        if not session.template.nodes:
            if session.sheet is None or any(map(self.image.offers, fresh)):
                self.image.choose_likely()
                self._use_chosen_image()
            if templates and not session_of(templates[-1]):
                with notifying():
                    session.adopt(templates[-1])
        self._refresh()

    def _refresh(self) -> None:
        session, sheet = self.session, self.session.sheet
        drawn, correcting = bool(session.template.nodes), session.draft.proposal is not None
        if sheet and sheet.layer in self._viewer.layers and is_original(sheet.layer):
            self.image.layer = sheet.layer
        elif drawn:
            self.image.layer = None
        hint, text, _ = self._next_step()
        self.hint.setText(hint)
        self.next_button.setText(text)
        self.next_button.setEnabled(sheet is not None)
        self.discard_button.setVisible(correcting)
        self.series.setVisible(not drawn and sheet is not None and spatial_ndim(sheet.layer) == 3)
        self.recovery.setVisible(not drawn and session.recovery.left_behind() is not None)
        self._tools.setEnabled(sheet is not None)
        self.table.setVisible(drawn)
        self.save_button.setEnabled(drawn)
        self.undo_button.setEnabled(session.history.can_undo)
        self.redo_button.setEnabled(session.history.can_redo)
        self._refresh_panels()

    def _refresh_panels(self) -> None:
        for panel in (self.nodes, self.edges, self.groups, self.examples):
            panel.refresh()
