"""A small plot of one curve, with the ends of its axes written out."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from ..layers.scale_space_probe import Finding
from .trace_plot import LINE_COLOUR

ALIGN = Qt.AlignmentFlag


class FindingPlot(QWidget):
    """Plots the curve of a `Finding`, and hides itself when there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.finding = Finding("")
        self.setFixedHeight(150)
        self.setToolTip("What the last click measured")
        self.hide()

    def plot(self, finding: Finding) -> None:
        self.finding = finding
        self.setVisible(finding.curve is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.finding.curve is None:
            return
        (x, y), (x_name, y_name) = self.finding.curve.T, self.finding.axes
        low, high = min(y.min(), 0), max(y.max(), 0)
        painter, line = QPainter(self), self.fontMetrics().height()
        whole = QRectF(self.rect())
        box = whole.adjusted(0, line, 0, -line)
        painter.fillRect(box, QColor(128, 128, 128, 35))
        painter.setPen(self.palette().windowText().color())
        for place, alignment, text in [
            (whole, ALIGN.AlignTop | ALIGN.AlignHCenter, y_name),
            (whole, ALIGN.AlignTop | ALIGN.AlignLeft, f"{high:.3g}"),
            (box, ALIGN.AlignBottom | ALIGN.AlignLeft, f"{low:.3g}"),
            (whole, ALIGN.AlignBottom | ALIGN.AlignLeft, f"{x.min():.3g}"),
            (whole, ALIGN.AlignBottom | ALIGN.AlignHCenter, x_name),
            (whole, ALIGN.AlignBottom | ALIGN.AlignRight, f"{x.max():.3g}"),
        ]:
            painter.drawText(place, alignment, text)
        x = np.log(x) if self.finding.logarithmic else x
        across = box.left() + box.width() * (x - x.min()) / (np.ptp(x) or 1)
        zero, *down = box.top() + box.height() * (high - np.r_[0, y]) / (high - low or 1)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(128, 128, 128))
        painter.drawLine(QPointF(box.left(), zero), QPointF(box.right(), zero))
        painter.setPen(QPen(LINE_COLOUR, 2))
        painter.drawPolyline(QPolygonF(list(map(QPointF, across, down))))
