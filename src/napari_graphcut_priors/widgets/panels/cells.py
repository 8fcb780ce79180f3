"""The panel that outlines cells in electron micrographs."""

import math

from napari.components import ViewerModel
from qtpy.QtWidgets import QVBoxLayout, QWidget

from ...annotation.document.state import CURRENT, Direction
from ...annotation.document.strokes import BACKGROUND_INK, OBJECT_INK
from ...annotation.tools.tracer import Tracer
from ...base.boxes import centre, size_of
from ...base.planes import extent, travel_axis
from ..controls.parts import delayed, side_by_side
from ..controls.plot import LinePlot, Series
from .panel import Panel


class CellsPanel(Panel[Tracer]):
    tool_class = Tracer
    main_settings = ("boundary",)

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.inks(
            "G",
            {
                OBJECT_INK: ("Object", "Paint inside the cell, or on a part that is missing."),
                BACKGROUND_INK: ("Background", "Paint where the outline has leaked."),
            },
        )
        self.row(
            self.button("Accept", "Lock this object and go on to the next.", self.accept, "N"),
            self.button("Clear", "Remove this object's strokes and outline.", self.clear, "Q"),
            self.button("Reopen", "Unlock the object that you point at.", self.reopen, "U"),
        )
        self.stack_controls = QWidget()
        self.plot = LinePlot(90)
        self.plot.clicked.connect(lambda z: self.show_slice(round(z)))
        self.plot.setToolTip("How sure each followed slice is. Click to go there.")
        column = QVBoxLayout(self.stack_controls)
        column.setContentsMargins(0, 0, 0, 0)
        tip = "Follow this object through the stack"
        column.addLayout(
            side_by_side(
                self.button("Follow", f"{tip}, both ways.", lambda: self.follow("both"), "H"),
                self.button("Up", f"{tip}, to lower slices.", lambda: self.follow("up"), "K"),
                self.button("Down", f"{tip}, to higher slices.", lambda: self.follow("down"), "J"),
                self.button(
                    "Worst", "Go to the most doubtful slice, then the next.", self.worst, "W"
                ),
            )
        )
        column.addWidget(self.plot)
        self.row(self.stack_controls)
        self._confidences: dict[int, float] = {}
        self._visited = False
        self._replot = delayed(self, 250, self._plot)
        self.listening.add((self.viewer.dims.events.point, self._on_scroll))
        self.start()

    def follow(self, direction: Direction) -> None:
        assert self.workspace is not None
        self.tool.propagate(self.workspace.shown_plane, direction)

    def worst(self) -> None:
        self._plot()
        ranked = sorted(self._confidences, key=self._confidences.__getitem__)
        if not ranked:
            self.say("Follow this object first.")
            return
        here = self._slice() if self._visited else None
        z = ranked[(ranked.index(here) + 1) % len(ranked) if here in ranked else 0]
        self.show_slice(z)
        self._visited = True
        self.say(f"Slice {z} has confidence {self._confidences[z]:.2f}. A stroke corrects it.")

    def show_slice(self, z: int) -> None:
        assert self.workspace is not None
        position, doc = list(self.workspace.shown_plane), self.workspace.document
        if (axis := travel_axis(tuple(position))) is not None:
            position[axis] = z
            if places := doc.label_index.find(doc.current, extent(tuple(position), doc.shape)):
                self.workspace.go_to(centre(max(places, key=size_of)))

    def refresh(self) -> None:
        self._visited = False
        self.stack_controls.setVisible(len(self.tool.document.shape) > 2)
        if not self._replot.isActive():
            self._replot.start()

    def _slice(self) -> int | None:
        position = self.workspace.shown_plane if self.workspace else ()
        return None if (axis := travel_axis(position)) is None else position[axis]

    def _on_scroll(self) -> None:
        self.plot.set_cursor(self._slice())

    def _plot(self) -> None:
        if self.workspace is not None:
            self._confidences = found = self.tool.tracker.confidences(self.workspace.shown_plane)
            slices = range(min(found, default=0), max(found, default=-1) + 1)
            line = Series(list(slices), [found.get(z, math.nan) for z in slices])
            self.plot.plot([line], "slice", "confidence", (0, 1))
            self.plot.setVisible(bool(found))
            self._on_scroll()

    def accept(self) -> None:
        self.tool.accept()
        self.paint_with(OBJECT_INK)

    def clear(self) -> None:
        self.tool.clear()
        self.paint_with(OBJECT_INK)

    def reopen(self) -> None:
        self.with_pointed_object(self.tool.reopen, "reopen")

    def hint(self) -> str:
        label = self.tool.document.current
        if self.tool.document.get(CURRENT):
            return f"Object {label}: paint to add or remove a part, then accept it. Ctrl+Z undoes."
        return f"Object {label}: dab inside a cell."
