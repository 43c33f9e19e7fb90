"""Small controls that every widget uses. Each takes a tooltip, and shows text as plain text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napari.utils.notifications import Notification, notification_manager, show_error
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

Row = QWidget | tuple[str, QWidget]


def notify(error: Exception) -> None:
    """Show bad input as one line, and anything else with its traceback."""
    if isinstance(error, ValueError | OSError):
        show_error(str(error))
    else:
        notification_manager.dispatch(Notification.from_exception(error))


@contextmanager
def notifying() -> Iterator[None]:
    """Turn bad input into a notification."""
    try:
        yield
    except (ValueError, OSError) as error:
        notify(error)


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


def row(*controls: QWidget) -> QWidget:
    """Controls side by side."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for control in controls:
        layout.addWidget(control)
    return holder


def form(*rows: Row) -> QWidget:
    """Controls one above another, each alone or as ``(label, control)``."""
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for entry in rows:
        layout.addRow(*(entry if isinstance(entry, tuple) else (entry,)))
    return holder


def folded(title: str, tooltip: str, *rows: Row) -> QCollapsible:
    """A `form` that starts folded away."""
    section = QCollapsible(title)
    section.setDuration(0)
    section.toggleButton().setToolTip(tooltip)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(4, 0, 0, 4)
    section.addWidget(form(*rows))
    return section


def fill(widget: QWidget, *parts: QWidget) -> None:
    """Lay `parts` out down a dock widget, which scrolls on a small screen."""
    page = QWidget()
    column = QVBoxLayout(page)
    column.setContentsMargins(4, 4, 4, 4)
    column.setSpacing(4)
    for part in parts:
        column.addWidget(part)
    column.addStretch()
    area = QScrollArea()
    area.setWidget(page)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setMinimumWidth(320)
    layout = QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(area)
