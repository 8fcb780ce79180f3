"""The panel that outlines cells in electron micrographs."""

from napari.components import ViewerModel

from ..annotation.strokes import BACKGROUND_INK, OBJECT_INK
from ..annotation.tracer import Tracer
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
        self.start()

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
        if self.tool.document.state.get("current"):
            return f"Object {label}: paint to add or remove a part, then accept it. Ctrl+Z undoes."
        return f"Object {label}: dab inside a cell."
