"""A small line plot that follows napari's theme."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

COLOURS = ("#ffd400", "#00a2ff", "#ff6ec7", "#5fd35f", "#ff8c42", "#b48cff", "#4fe0d0", "#e0605a")
_Align = Qt.AlignmentFlag


class Series(NamedTuple):
    """NaN in `y` leaves a gap. `spread` is drawn as a band above and below the line."""

    x: ArrayLike
    y: ArrayLike
    name: str = ""
    spread: ArrayLike | None = None
    colour: str = ""
    """By default, one by its place among the series."""


class LinePlot(QWidget):
    clicked = Signal(float)
    """With the x value under the mouse."""

    def __init__(self, height: int = 130) -> None:
        super().__init__()
        self.setMinimumHeight(height)
        self.series: Sequence[Series] = ()
        self.cursor_x: float | None = None
        self._titles = "", ""
        self._x = self._y = (0.0, 1.0)

    def plot(
        self,
        series: Sequence[Series],
        x_title: str = "",
        y_title: str = "",
        y_range: tuple[float, float] | None = None,
    ) -> None:
        self.series, self._titles = series, (x_title, y_title)
        self._x = _span([s.x for s in series])
        self._y = y_range or _span([edge for s in series for edge in _band(s)])
        self.update()

    def set_cursor(self, x: float | None) -> None:
        self.cursor_x = x
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        frame = self._frame()
        if self.series:
            self.clicked.emit(np.interp(event.pos().x(), (frame.left(), frame.right()), self._x))

    mouseMoveEvent = mousePressEvent

    def paintEvent(self, event: Any) -> None:
        frame, line = self._frame(), self.fontMetrics().height()
        ink = self.palette().color(self.foregroundRole())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(ink, 0.5))
            painter.drawRect(frame)
            below = QRectF(frame.left(), frame.bottom(), frame.width(), line)
            above = QRectF(frame.left(), 0, frame.width(), line)
            beside = QRectF(0, frame.top(), frame.left() - 3, frame.height())
            for area, alignment, text in (
                (below, _Align.AlignLeft, f"{self._x[0]:.4g}"),
                (below, _Align.AlignHCenter, self._titles[0]),
                (below, _Align.AlignRight, f"{self._x[1]:.4g}"),
                (above, _Align.AlignLeft, self._titles[1]),
                (beside, _Align.AlignRight | _Align.AlignBottom, f"{self._y[0]:.4g}"),
                (beside, _Align.AlignRight | _Align.AlignTop, f"{self._y[1]:.4g}"),
            ):
                painter.drawText(area, alignment, text)
            if self.cursor_x is not None and self._x[0] <= self.cursor_x <= self._x[1]:
                painter.drawPolyline(self._polygon([self.cursor_x] * 2, self._y))
            for number, series in enumerate(self.series):
                colour = QColor(series.colour or COLOURS[number % len(COLOURS)])
                self._draw(painter, series, colour)
                legend = frame.adjusted(0, number * line, -4, 0)
                painter.drawText(legend, _Align.AlignRight, series.name)

    def _draw(self, painter: QPainter, series: Series, colour: QColor) -> None:
        x, y, (low, high) = np.asarray(series.x), np.asarray(series.y, float), _band(series)
        faint = QColor(colour)
        faint.setAlpha(50)
        for run in np.ma.clump_unmasked(np.ma.masked_invalid(y)) if y.size else ():
            if series.spread is not None:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(faint)
                around = np.append(x[run], x[run][::-1]), np.append(low[run], high[run][::-1])
                painter.drawPolygon(self._polygon(*around))
            alone = run.stop - run.start == 1
            painter.setPen(QPen(colour, 4 if alone else 1))
            (painter.drawPoints if alone else painter.drawPolyline)(self._polygon(x[run], y[run]))

    def _frame(self) -> QRectF:
        metrics = self.fontMetrics()
        left = 6 + max(metrics.horizontalAdvance(f"{end:.4g}") for end in self._y)
        line = metrics.height()
        return QRectF(self.rect()).adjusted(left, line, -2, -line)

    def _polygon(self, x: Any, y: Any) -> QPolygonF:
        frame = self._frame()
        across = np.interp(x, self._x, (frame.left(), frame.right()))
        down = np.interp(y, self._y, (frame.bottom(), frame.top()))
        return QPolygonF([QPointF(*point) for point in zip(across, down, strict=True)])


def _band(series: Series) -> tuple[np.ndarray, np.ndarray]:
    y = np.asarray(series.y, float)
    spread = 0.0 if series.spread is None else np.nan_to_num(series.spread)
    return y - spread, y + spread


def _span(parts: Sequence[ArrayLike]) -> tuple[float, float]:
    values = np.concatenate([[], *parts], axis=None)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    return (low, high) if low < high else (low - 0.5, high + 0.5)
