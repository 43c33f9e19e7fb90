"""The Template editor's folded sections. Each shows the session, and edits what is selected."""

from collections.abc import Callable
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QSpinBox

from ..io.names import LANDMARK_SUFFIXES
from ..layers.editor import EditorSession
from ..layers.frames import is_original
from ..layers.imports import can_import
from ..layers.notices import notifying
from ..template import edits, sketch
from ..template.template import NODE_FEATURES, RELATIONS
from .controls import button, choice, file_button, folded, note, number_box, row, set_quietly, tip
from .layer_chooser import LayerChooser

LANDMARK_FILES = f"Landmarks (*{' *'.join(LANDMARK_SUFFIXES)});;All files (*)"


def _number(tooltip: str, least: float, changed: Callable[[float], object]) -> QDoubleSpinBox:
    box = number_box(tooltip, decimals=3, minimum=least, maximum=1e6, keyboardTracking=False)
    box.valueChanged.connect(lambda value: notifying()(changed)(value))
    return box


class NodePanel:
    def __init__(self, session: EditorSession) -> None:
        self._session = session
        self.scale = _number(
            "The circle's radius, in world units. Keys: [ and ]",
            0.001,
            lambda x: self._set(scale=x),
        )
        self.feature = choice(
            list(NODE_FEATURES), "What the node sits on: a middle, an edge or a corner"
        )
        self.feature.textActivated.connect(lambda text: self._set(feature=text))
        self.polarity = choice(
            ["positive", "negative"],
            "Medialness is positive in bright objects, and cornerness at dark corners",
        )
        self.polarity.activated.connect(lambda index: self._set(polarity=1 - 2 * index))
        self._order = row(
            button("Earlier", "Move up the list", lambda: self._shift(False)),
            button("Later", "Move down the list", lambda: self._shift(True)),
            button(
                "Delete",
                "Delete the selected nodes. Key: Delete",
                lambda: session.remove(session.selection),
            ),
        )
        self.section = folded(
            "Nodes",
            "Scale, feature and order of the selected nodes",
            ("Scale", self.scale),
            ("Feature", row(self.feature, self.polarity)),
            row(
                button(
                    "Suggest",
                    "Choose the scale and feature of the selected nodes, or all. Key: G",
                    session.assistant.suggest,
                ),
                button(
                    "Snap to peak",
                    "Move the selected nodes, or all, to their feature's nearest peak. Key: N",
                    session.assistant.snap,
                ),
            ),
            self._order,
        )

    def refresh(self) -> None:
        template, names = self._session.template, self._session.selection
        for control in (self.scale, self.feature, self.polarity, self._order):
            control.setEnabled(bool(names))
        if names:
            node = template.nodes[template.indices(names)[0]]
            set_quietly(self.scale, node.scale)
            self.feature.setCurrentText(node.feature)
            self.polarity.setCurrentIndex(int(node.polarity < 0))
            self.polarity.setEnabled(NODE_FEATURES[node.feature])

    def _set(self, **traits: Any) -> None:
        names = self._session.selection
        self._session.edit(edits.set_nodes, names, gesture=(*traits, tuple(names)), **traits)

    def _shift(self, later: bool) -> None:
        self._session.edit(edits.shift_nodes, self._session.selection, later)


class EdgePanel:
    def __init__(self, session: EditorSession) -> None:
        self._session = session
        self.stiffness = _number(
            "How firmly the selected nodes' edges hold; 1 is usual", 0.001, self._stiffen
        )
        self.prior = button(
            "Show looseness",
            "Scatter draws from the graph prior around the nodes",
            session.assistant.show_prior,
        )
        self.section = folded(
            "Edges",
            "The springs between nodes, which Wilson's method uses",
            row(
                button("Join", "Join each selected node to the next. Key: J", session.join),
                button("Unjoin", "Remove the selected nodes' edges. Key: Shift+J", session.unjoin),
                button(
                    "Draw", "Drag from one node to another", lambda: session.start_drawing("line")
                ),
            ),
            ("Stiffness", self.stiffness),
            row(
                button(
                    "Connect all",
                    "Add edges until every node is held by its neighbours",
                    session.assistant.connect,
                ),
                self.prior,
            ),
        )

    def refresh(self) -> None:
        chosen = edits.edges_among(self._session.template, self._session.selection)
        self.stiffness.setEnabled(bool(chosen))
        set_quietly(self.stiffness, chosen[0].stiffness if chosen else 1.0)

    def _stiffen(self, stiffness: float) -> None:
        names = self._session.selection
        self._session.edit(
            edits.set_stiffness, names, stiffness, gesture=("stiffness", tuple(names))
        )


class GroupPanel:
    def __init__(self, session: EditorSession) -> None:
        self._session = session
        self.figure = tip(
            QLineEdit(placeholderText="name"),
            "The figure to put the selected nodes in; blank for none",
        )
        self.relation = choice(list(RELATIONS), "How the figure lies to its parent")
        self.parent = choice([], "The figure that this one is attached to")
        self.label = tip(
            QSpinBox(minimum=1, maximum=65535), "The label that the selected outlines enclose"
        )
        self.hole = tip(QCheckBox("hole"), "Cut the selected outlines out of the label")
        self.section = folded(
            "Figures and outlines",
            "Group nodes into figures, outlines and curves",
            (
                "Figure",
                row(
                    self.figure,
                    button("Group", "Put the selected nodes in this figure", self._group),
                ),
            ),
            ("Parent", row(self.parent, self.relation)),
            row(
                button(
                    "Make outline",
                    "Close a polygon through the selected nodes, in order",
                    lambda: session.edit(edits.add_outline, session.selection),
                ),
                button(
                    "Make curve",
                    "Run a curve through the selected nodes; its inner ones slide",
                    lambda: session.edit(edits.add_curve, session.selection),
                ),
            ),
            (
                "Label",
                row(
                    self.label,
                    self.hole,
                    button(
                        "Set",
                        "Label the outlines that are selected, or whose nodes are",
                        self._set_label,
                    ),
                ),
            ),
        )

    def refresh(self) -> None:
        figures = sorted({node.figure for node in self._session.template.nodes} | {""})
        if figures != [self.parent.itemText(index) for index in range(self.parent.count())]:
            self.parent.clear()
            self.parent.addItems(figures)

    def _group(self) -> None:
        if not self._session.selection:
            raise ValueError("select the figure's nodes first")
        names = self.figure.text().strip(), self.parent.currentText(), self.relation.currentText()
        self._session.edit(edits.group, self._session.selection, *names)

    def _set_label(self) -> None:
        session, names = self._session, set(self._session.selection)
        strokes = sketch.strokes(session.template)
        chosen = list(session.canvas.shapes.selected_data) if session.canvas else []
        chosen = chosen or [
            index for index, stroke in enumerate(strokes) if names & set(stroke.nodes)
        ]
        session.edit(sketch.set_label, chosen, self.label.value(), self.hole.isChecked())


class ImportPanel:
    def __init__(self, session: EditorSession) -> None:
        self.layer = LayerChooser(
            session.viewer,
            "Points, Shapes, Labels or a traced core",
            Layer,
            lambda x: can_import(x) and not (session.canvas and x in session.canvas.layers),
        )
        self.section = folded(
            "Import",
            "Make nodes from another layer, or from a landmark file",
            row(
                self.layer,
                button(
                    "Import",
                    "Add this layer's contents as nodes",
                    lambda: session.assistant.import_layer(
                        self.layer.required("a Points, Shapes or Labels layer")
                    ),
                ),
            ),
            file_button(
                "Import a landmark file…",
                "Add this image's landmarks from a file",
                LANDMARK_FILES,
                session.assistant.import_file,
            ),
        )


class ExamplePanel:
    def __init__(self, session: EditorSession) -> None:
        self._session, assistant = session, session.assistant
        self.image = LayerChooser(
            session.viewer, "Another image of the same thing", accept=is_original
        )
        self.propose = button(
            "Propose",
            "Let the model place the nodes here, for you to correct",
            lambda: assistant.propose(self.image.required()),
        )
        self.examples = note()
        self.section = folded(
            "More examples",
            "Improve the model by correcting it on other images",
            row(self.image, self.propose),
            self.examples,
            row(
                button(
                    "Forget",
                    "Take this image out of the examples",
                    lambda: assistant.forget(self.image.required()),
                ),
                file_button(
                    "Export…",
                    "Save every example's landmarks",
                    LANDMARK_FILES,
                    session.save_examples,
                    "csv",
                ),
                file_button(
                    "Save model…",
                    "Learn from the examples, and save the model",
                    "Models (*.model)",
                    lambda path: assistant.learn(lambda model: model.save(path)),
                    "model",
                ),
            ),
        )
        self.section.toggled.connect(lambda: self.choose_next())

    def choose_next(self) -> None:
        if (layer := self._session.assistant.next_image()) is not None:
            self.image.layer = layer

    def refresh(self) -> None:
        names = [example.sheet.name for example in self._session.draft.examples]
        self.examples.setText(f"Also learning from {', '.join(names)}." if names else "")
        self.examples.setVisible(bool(names))
