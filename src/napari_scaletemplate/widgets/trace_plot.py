"""A small live plot of the chain's log density."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from qtpy.QtWidgets import QWidget

LINE_COLOUR = QColor("#2f9be0")


class TracePlot(QWidget):
    """Plots `values`, which may go on changing; call `update` to see them."""

    def __init__(self, values: Sequence[float]) -> None:
        super().__init__()
        self._values = values
        self.setFixedHeight(64)
        self.setToolTip(
            "The log density of the last draws. A settled chain wanders about one level."
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, faint = QPainter(self), self.palette().windowText().color()
        faint.setAlpha(150)
        painter.fillRect(self.rect(), QColor(128, 128, 128, 35))
        values = np.array(self._values)
        values = values[np.isfinite(values)]
        if len(values) > 1:
            across = np.arange(len(values)) * self.width() / max(len(values) - 1, 100)
            down = 16 + (self.height() - 20) * (values.max() - values) / (np.ptp(values) or 1.0)
            painter.setPen(LINE_COLOUR)
            painter.drawPolyline(QPolygonF(list(map(QPointF, across.tolist(), down.tolist()))))
        painter.setPen(faint)
        caption = f"log density {values[-1]:.1f}" if len(values) else "log density"
        painter.drawText(self.rect().adjusted(4, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, caption)
