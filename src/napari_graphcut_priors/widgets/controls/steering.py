"""Sends something through the stack, and leads to the slices that need a look."""

import math
from collections.abc import Callable

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSpinBox, QVBoxLayout, QWidget

from ...annotation.document.state import Direction
from ...annotation.tools.tracker import Course
from ..panels.keys import Key
from .host import Host
from .parts import Connections, delayed, side_by_side
from .plot import LinePlot, Series

_LEAST_MARGIN = 10
"""The plot shows at least so many slices beyond those that were reached."""


class Steering(QWidget):
    """Buttons with keys, a limit to the range, and the confidence by slice."""

    def __init__(
        self,
        panel: Host,
        verb: str,
        noun: str,
        start: Callable[[Direction, int | None], None],
        course: Callable[[], Course],
        show_slice: Callable[[int], None],
        pick_worst: Callable[[], bool] = bool,
    ) -> None:
        """`verb` and `noun` make a tooltip, such as "Follow" and "this object".

        With no slice to visit, `pick_worst` may choose something that has some, and say if it did.
        """
        super().__init__()
        self._panel, self._course, self._show_slice = panel, course, show_slice
        self._pick_worst = pick_worst
        self._visited: int | None = None
        self._nothing_yet = f"{verb} {noun} first."
        self.limit = QSpinBox()
        self.limit.setMaximum(10**6)
        self.limit.setSuffix(" slices at most")
        self.limit.setSpecialValueText("any distance")
        self.limit.setToolTip("How far to go beyond the outermost key slices.")
        self.limit.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.plot = LinePlot(76)
        self.plot.setToolTip("How sure each slice is; shaded ones were not reached. Click to go.")
        self.plot.clicked.connect(lambda z: show_slice(round(z)))

        def going(direction: Direction) -> Callable[[], None]:
            return lambda: start(direction, self.max_slices)

        tip = f"{verb} {noun} through the stack"
        self._buttons = [
            panel.button(verb, f"{tip}, both ways.", going("both"), Key.FOLLOW),
            panel.button("Up", f"{tip}, to lower slices.", going("up"), Key.FOLLOW_UP),
            panel.button("Down", f"{tip}, to higher slices.", going("down"), Key.FOLLOW_DOWN),
            panel.button("Worst", "Go to the next stop or doubtful slice.", self.worst, Key.WORST),
        ]
        self.options = side_by_side(self.limit)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(side_by_side(*self._buttons))
        column.addLayout(self.options)
        column.addWidget(self.plot)
        self._replot = delayed(self, 250, self._draw)
        self._listening = Connections(self)
        self._listening.add((panel.viewer.dims.events.point, self._on_scroll))

    @property
    def max_slices(self) -> int | None:
        return self.limit.value() or None

    def outdate(self) -> None:
        """Call after each change to the annotation."""
        self._visited = None
        if not self._replot.isActive():
            self._replot.start()

    def worst(self) -> None:
        """Go to where a run stopped, and then to the slices by rising confidence."""
        course = self._draw()
        stops = course.stops
        ranked = stops + sorted(course.confidence, key=course.confidence.__getitem__)
        if not ranked:
            if not self._pick_worst():
                self._panel.say(self._nothing_yet)
            return
        here = self._visited
        z = self._visited = ranked[(ranked.index(here) + 1) % len(ranked) if here in ranked else 0]
        self._show_slice(z)
        if z in stops:
            self._panel.say(f"Slice {z} was not reached. If it goes on here, paint and go on.")
        else:
            sure = course.confidence[z]
            self._panel.say(f"Slice {z} has confidence {sure:.2f}. A stroke corrects it.")

    def _on_scroll(self) -> None:
        if workspace := self._panel.workspace:
            axis = workspace.document.image.followed_axis(position := workspace.shown_plane)
            self.plot.set_cursor(None if axis is None else position[axis])

    def _draw(self) -> Course:
        course = self._course() if self._panel.workspace else Course({}, set(), 0)
        sure = course.confidence | dict.fromkeys(course.given, 1.0)
        series = []
        if sure:
            margin = max(_LEAST_MARGIN, len(sure))
            slices = range(max(min(sure) - margin, 0), min(max(sure) + margin + 1, course.depth))
            line = np.array([sure.get(z, math.nan) for z in slices])
            # Each slice that was not reached is a band one slice wide.
            edges = np.add.outer(slices, (-0.5, 0.5)).ravel().clip(slices[0], slices[-1])
            missed = np.repeat(np.where(np.isnan(line), 0.0, math.nan), 2)
            series = [Series(list(slices), line), Series(edges, missed, spread=missed + 1)]
        self.plot.plot(series, "slice", "confidence", (0, 1))
        self._on_scroll()
        return course
