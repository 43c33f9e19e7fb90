"""Small controls that every widget uses. Each takes a tooltip, and shows text as plain text."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from ..layers.notices import notifying

Control = TypeVar("Control", bound=QWidget)
Row: TypeAlias = QWidget | tuple[str, QWidget]


def tip(control: Control, tooltip: str) -> Control:
    control.setToolTip(tooltip)
    return control


def button(text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
    """A button whose action's complaints become notifications."""
    control = QPushButton(text)
    control.setToolTip(tooltip)
    control.clicked.connect(lambda: notifying()(action)())
    return control


def note(text: str = "") -> QLabel:
    """A wrapping label that never widens the dock."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setMinimumWidth(1)
    return label


def narrow(box: QComboBox) -> QComboBox:
    """Keep a long entry from widening the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(6)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return box


def choice(entries: list[str], tooltip: str) -> QComboBox:
    box = narrow(QComboBox())
    box.addItems(entries)
    box.setToolTip(tooltip)
    return box


def slider(tooltip: str, low: int, high: int, moved: Callable[[int], object]) -> QSlider:
    control = QSlider(Qt.Orientation.Horizontal, minimum=low, maximum=high)
    control.valueChanged.connect(lambda value: notifying()(moved)(value))
    return tip(control, tooltip)


def number_box(tooltip: str, **properties: object) -> QDoubleSpinBox:
    """A spin box whose step suits its value."""
    box = QDoubleSpinBox(**properties)
    box.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
    return tip(box, tooltip)


def set_quietly(control: QSlider | QDoubleSpinBox, value: float) -> None:
    """Show a value without the signal that stands for a person's change."""
    with QSignalBlocker(control):
        control.setValue(value)


def _holding(layout: QLayout) -> QWidget:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    holder = QWidget()
    holder.setLayout(layout)
    return holder


def row(*controls: QWidget) -> QWidget:
    """Controls side by side."""
    layout = QHBoxLayout()
    for control in controls:
        layout.addWidget(control)
    return _holding(layout)


def stack(widget: QWidget, *parts: QWidget, margin: int = 0) -> QVBoxLayout:
    """Lay `parts` out down `widget`."""
    layout = QVBoxLayout(widget)
    layout.setContentsMargins(*[margin] * 4)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)
    return layout


def form(*rows: Row) -> QWidget:
    """Controls one above another, each alone or as ``(label, control)``."""
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for entry in rows:
        layout.addRow(*(entry if isinstance(entry, tuple) else (entry,)))
    return _holding(layout)


def folded(title: str, tooltip: str, *rows: Row) -> QCollapsible:
    """A `form` that starts folded away."""
    # Arrows go in the text, because icons would not follow the theme.
    blank = QPixmap(1, 1)  # An empty QIcon is false under PySide6, and superqt would skip it.
    blank.fill(QColor(0, 0, 0, 0))
    section = QCollapsible(f"▸ {title}", expandedIcon=QIcon(blank), collapsedIcon=QIcon(blank))
    section.toggleButton().setIconSize(blank.size())
    section.toggled.connect(lambda shown: section.setText(f"{'▾' if shown else '▸'} {title}"))
    section.setDuration(0)
    tip(section.toggleButton(), tooltip).setStyleSheet(
        "QPushButton { text-align: left; border: none; background: none; font-weight: bold; }"
    )
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(4, 0, 0, 4)
    section.addWidget(form(*rows))
    return section


def fill(widget: QWidget, *parts: QWidget) -> None:
    """Lay `parts` out down a dock widget, which scrolls on a small screen."""
    page = QWidget()
    stack(page, *parts, margin=4).addStretch(1)
    area = QScrollArea()
    area.setWidget(page)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setMinimumWidth(320)
    stack(widget, area)


def primary(control: QPushButton) -> QPushButton:
    """Mark the one button to press next."""
    control.setStyleSheet(
        "QPushButton { font-weight: bold; padding: 6px; }"
        "QPushButton:enabled { background-color: #0f6cbd; color: white; }"
        "QPushButton:enabled:hover { background-color: #2886de; }"
    )
    return control


def ask_path(parent: QWidget, title: str, kinds: str, save_suffix: str | None = None) -> str | None:
    """Ask for a file to open or, given the suffix for a bare name, for one to save."""
    dialog = QFileDialog(parent, title, filter=kinds)
    if save_suffix is None:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    else:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(save_suffix)
    return dialog.selectedFiles()[0] if dialog.exec() else None


def file_button(
    text: str,
    tooltip: str,
    kinds: str,
    action: Callable[[str], object],
    save_suffix: str | None = None,
) -> QPushButton:
    """A `button` that asks for a file, and hands its path to `action`."""

    def ask() -> None:
        if path := ask_path(control, tooltip, kinds, save_suffix):
            action(path)

    control = button(text, tooltip, ask)
    return control
