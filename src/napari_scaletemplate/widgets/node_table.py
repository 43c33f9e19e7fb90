"""The Template editor's table of nodes, which shares its selection with the canvas."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ..layers.editor import EditorSession
from ..layers.notices import notifying
from ..template import edits
from ..template.template import NODE_FEATURES, Node

COLUMNS = ("Name", "Scale", "Feature", "Figure")
SHORT_NAMES = {"medialness": "middle", "boundariness": "edge", "cornerness": "corner"}


def _cells(node: Node) -> tuple[str, ...]:
    feature = SHORT_NAMES[node.feature]
    if NODE_FEATURES[node.feature]:
        feature += " +" if node.polarity > 0 else " \N{MINUS SIGN}"
    return node.name, f"{node.scale:.3g}", feature, node.figure


class NodeModel(QAbstractTableModel):
    def __init__(self, session: EditorSession) -> None:
        super().__init__()
        self._session = session
        self.nodes = session.template.nodes

    def reload(self) -> None:
        self.beginResetModel()
        self.nodes = self._session.template.nodes
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.nodes)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        titled = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return COLUMNS[section] if titled else None

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        shown = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole)
        return _cells(self.nodes[index.row()])[index.column()] if shown else None

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags if COLUMNS[index.column()] == "Feature" else flags | Qt.ItemFlag.ItemIsEditable

    def setData(self, index: QModelIndex, value: str, role: int = 0) -> bool:
        session, name, text = self._session, self.nodes[index.row()].name, value.strip()
        if text == self.data(index):
            return False
        with notifying():
            match COLUMNS[index.column()]:
                case "Name":
                    session.rename(name, text)
                case "Scale":
                    session.edit(edits.set_nodes, [name], scale=float(text))
                case "Figure":
                    session.edit(edits.set_nodes, [name], figure=text)
        return True


class NodeTable(QTableView):
    """Click a row to select its node and go to its slice; double-click a cell to change it."""

    def __init__(self, session: EditorSession) -> None:
        super().__init__()
        self._session, self._rows, self._following = session, NodeModel(session), False
        self.setModel(self._rows)
        self.setToolTip("The nodes, in order. Double-click a name, scale or figure to change it.")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.setFixedHeight(7 * self.verticalHeader().defaultSectionSize() + 8)
        self.selectionModel().selectionChanged.connect(self._on_rows_selected)
        self.clicked.connect(self._on_row_clicked)
        session.changed.connect(self._on_template_changed)
        session.selected.connect(self._follow_selection)

    def _on_template_changed(self) -> None:
        position = self.verticalScrollBar().value()
        self._rows.reload()
        self.verticalScrollBar().setValue(position)
        self._follow_selection()

    def _follow_selection(self) -> None:
        if self._following:
            return
        chosen, rows = QItemSelection(), self._session.template.indices(self._session.selection)
        for row in rows.tolist():
            chosen.select(self._rows.index(row, 0), self._rows.index(row, len(COLUMNS) - 1))
        self._following = True
        self.selectionModel().select(chosen, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._following = False
        if len(rows) == 1:
            self.scrollTo(self._rows.index(int(rows[0]), 0))

    def _on_rows_selected(self) -> None:
        if not self._following:
            self._following = True
            rows = self.selectionModel().selectedRows()
            self._session.select(self._rows.nodes[index.row()].name for index in rows)
            self._following = False

    def _on_row_clicked(self, index: QModelIndex) -> None:
        with notifying():
            self._session.look_at(self._rows.nodes[index.row()].name)
