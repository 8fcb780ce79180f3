"""A list in which classes are added, named, ordered and picked, and a panel built around it."""

from typing import Any, ClassVar, TypeVar
from weakref import ref

from napari import layers
from napari.components import ViewerModel
from napari.utils import CyclicLabelColormap
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from ...annotation.tools.classes import MAX_CLASSES, ClassPainter
from ..panels.keys import Key
from ..panels.panel import Panel
from ..viewer.workspace import Workspace

T = TypeVar("T", bound=ClassPainter)


# napari's own colours for 3, 4 and 5 are all purple, and here those are neighbours.
_COLOURS = [
    "#4f8cff",
    "#ff8c1a",
    "#2ee66b",
    "#ff4d6d",
    "#b980ff",
    "#ffe633",
    "#26e0e0",
    "#ff80df",
    "#a6d93b",
    "#d99a6c",
]


class ClassList(QListWidget):
    """Row k − 1 is class k. A double click edits the name."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys stay with the image
        self.setToolTip("Click to paint with it. Double-click to name it.")
        self.setMaximumHeight(12 * self.fontMetrics().lineSpacing())
        self._shown: tuple[list[str], list[Any]] = [], []

    def show_classes(self, names: list[str], colours: list[Any]) -> None:
        texts = [item.text() for row in range(self.count()) if (item := self.item(row))]
        if (names, colours) == self._shown and names == texts:
            return
        self._shown = names, colours
        self.blockSignals(True)
        while self.count() > len(names):
            self.takeItem(self.count() - 1)
        for row, (name, colour) in enumerate(zip(names, colours, strict=True)):
            item = self.item(row) or QListWidgetItem(self)
            swatch = QPixmap(12, 12)
            swatch.fill(QColor.fromRgbF(*colour))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            item.setIcon(icon)
            item.setText(name)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        self.blockSignals(False)


class ClassPanel(Panel[T]):
    """Subclasses add their own rows, and then call `start`."""

    layer_name = "Classes"
    brush_size: ClassVar[int] = 6

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.chosen = 1
        self._colours: tuple[Any, list[Any]] = None, []
        self.classes = ClassList()
        self.classes.itemClicked.connect(self._on_clicked)
        self.classes.itemChanged.connect(self._on_named)
        self.row(self.classes)
        noun = self.tool_class.noun.lower()
        self.row(
            self.button("Add", f"Add a {noun}, and paint with it.", self.add, Key.NEXT),
            self.button("Next", f"Paint with the next {noun}.", self.pick_next, Key.NEXT_BRUSH),
            self.button("Clear", "Remove all strokes and their results.", self.clear, Key.CLEAR),
        )
        self.row(
            self.button("Up", f"Move this {noun} up the list.", lambda: self.shift(-1)),
            self.button("Down", f"Move this {noun} down the list.", lambda: self.shift(1)),
            self.button("Remove", f"Remove this {noun} and its strokes.", self.remove),
        )

    def add(self) -> None:
        self.tool.add()
        self.tool.scheduler.alongside(lambda: self.paint_with(self.tool.count))

    def pick_next(self) -> None:
        self.paint_with(self.chosen % self.tool.count + 1)

    def clear(self) -> None:
        self.tool.clear()

    def shift(self, by: int) -> None:
        if 1 <= self.chosen + by <= self.tool.count:
            self.tool.move(self.chosen, self.chosen + by)
            self.paint_with(self.chosen + by)

    def remove(self) -> None:
        self.tool.remove(self.chosen)
        self.paint_with(max(self.chosen - 1, 1))

    def refresh(self) -> None:
        assert self.workspace is not None
        names, labels = self.tool.names, self.workspace.labels
        colours = [tuple(map(float, labels.get_color(k)[:3])) for k in range(1, len(names) + 1)]
        if self._colours != (ref(self.workspace), colours):
            self._colours = ref(self.workspace), colours
            inks = {k: (*colour, 1.0) for k, colour in enumerate(colours, 1)}
            self.workspace.canvas.set_colours(inks)
        self.classes.show_classes(names, colours)
        self._show_ink()

    def open(self, image: layers.Image, labels: layers.Labels | None) -> None:
        before = self.workspace
        super().open(image, labels)
        if labels is None and self.workspace is not before:
            self._dress()

    def adopt(self, workspace: Workspace) -> None:
        super().adopt(workspace)
        self._dress()

    def _dress(self) -> None:
        if self.workspace is None:
            return
        # Saved work keeps its name and colours.
        if self.workspace.is_untouched or not self.workspace.document.appearance:
            self.workspace.labels.name = self.layer_name
            self.workspace.labels.colormap = CyclicLabelColormap(colors=["transparent", *_COLOURS])
            self.workspace.labels.opacity = 0.3
        self.workspace.canvas.layer.brush_size = self.brush_size
        self.refresh()

    def _show_ink(self) -> None:
        if self.workspace is not None:
            self.chosen = min(self.workspace.ink or self.chosen, MAX_CLASSES)
            self.classes.setCurrentRow(self.chosen - 1)

    def _on_clicked(self, item: QListWidgetItem) -> None:
        self.guarded(lambda: self.paint_with(self.classes.row(item) + 1))()

    def _on_named(self, item: QListWidgetItem) -> None:
        self.guarded(lambda: self.tool.rename(self.classes.row(item) + 1, item.text()))()
