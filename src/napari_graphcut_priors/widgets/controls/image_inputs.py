"""How a panel reads its image: the channels, the axis that is followed, and the pixel size."""

import weakref
from typing import Any

from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QFormLayout, QListWidget, QListWidgetItem, QWidget
from superqt import QCollapsible

from ...annotation.document.image import Image
from ..viewer.calibration import lend_geometry
from ..viewer.layer_choices import Choices, choose
from ..viewer.napari_layers import (
    IMAGE_EVENTS,
    check_same_grid,
    finest,
    geometry_of,
    grid_shape,
    shown_plane,
)
from .layer_picker import users_layers
from .parts import Connections, delayed
from .pixel_size import PixelSize

_MEANINGS = {"T": "time", "C": "channels", "R": "positions", "Q": "unnamed"}
_CHANNEL_ROWS = 4


class ImageInputs(QCollapsible):
    """Its title sums them up. The choices belong to the image layer, so all panels share them."""

    def __init__(self, viewer: ViewerModel, follows: bool = True) -> None:
        super().__init__()
        self._viewer, self._follows = viewer, follows
        self._sized: layers.Layer | None = None
        self._layer: layers.Image | None = None
        self._offered: list[weakref.ref[layers.Image]] = []
        self.channels, self.followed, self.pixel_size = (
            QListWidget(),
            QComboBox(),
            PixelSize(viewer),
        )
        self.refused = self.pixel_size.refused
        self.channels.setToolTip("Other images of the same place, to be used together with it.")
        self.channels.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.followed.setToolTip("The slider along which objects are followed.")
        self.channels.itemChanged.connect(self._on_channel_ticked)
        self.followed.activated.connect(self._on_axis_picked)
        content = QWidget()
        self._form = QFormLayout(content)
        self._form.addRow("Also use", self.channels)
        self._form.addRow("Follow along", self.followed)
        self._form.addRow(self.pixel_size)
        self.addWidget(content)
        for layout in filter(None, (self._form, self.layout(), self.content().layout())):
            layout.setContentsMargins(0, 0, 0, 0)
        self._later = delayed(self, 0, self._show)
        self._listening, self._watched = Connections(self), Connections(self)
        events = viewer.layers.events
        for emitter in (events.inserted, events.removed, events.renamed, viewer.dims.events.order):
            self._listening.add((emitter, self._outdate))
        self._show()

    def show_layer(self, image: layers.Image | None, sized: layers.Layer | None = None) -> None:
        """`sized` is the layer whose pixel size counts, if that is not the image."""
        self._layer, sized = image, image if sized is None else sized
        if sized is not self._sized:  # or else what is being typed would be lost
            self._sized = sized
            self.pixel_size.show_layer(sized)
        self._show()

    def _outdate(self, _: Any = None) -> None:
        self._later.start()

    def _show(self) -> None:
        self._watched.clear()
        for layer in {x for x in (self._layer, self._sized) if x is not None}:
            self._watched.add(*((layer.events[name], self._outdate) for name in IMAGE_EVENTS))
        parts = [self._size(), self._show_axes(), self._show_channels()]
        self.setText(", ".join(filter(None, parts)))

    def _size(self) -> str:
        if self._sized is None or not (geometry := geometry_of(self._sized)).unit:
            return "No pixel size"
        return str(geometry.part(geometry.spatial)).removeprefix("pixels of ")

    def _show_channels(self) -> str:
        others, chosen = [], []
        if (layer := self._layer) is not None and not layer.rgb:
            others = [x for x in users_layers(self._viewer, layers.Image) if x is not layer]
            others = [x for x in others if grid_shape(x) == grid_shape(layer) and not x.rgb]
            chosen = [x for x in Choices.of(layer).channels if x in others]
            choose(layer, others=tuple(map(weakref.ref, chosen)))
        self._watched.add(*((x.events.data, self._on_channel_replaced) for x in chosen))
        self._offered = list(map(weakref.ref, others))
        self.channels.clear()
        for other in others:
            item = QListWidgetItem(other.name)
            item.setCheckState(
                Qt.CheckState.Checked if other in chosen else Qt.CheckState.Unchecked
            )
            self.channels.addItem(item)
        rows = min(len(others), _CHANNEL_ROWS)
        self.channels.setFixedHeight(rows * max(self.channels.sizeHintForRow(0), 0) + 8)
        self._show_row(self.channels, bool(others))
        return f"{1 + len(chosen)} of {1 + len(others)} channels" if others else ""

    def _show_axes(self) -> str:
        if (layer := self._layer) is None or not self._follows:
            self._show_row(self.followed, False)
            return ""
        geometry, shape, position = geometry_of(layer), grid_shape(layer), shown_plane(layer)
        image = Image(finest(layer), geometry, followed=Choices.of(layer).followed)
        followed = image.followed_axis(position)
        names = [_MEANINGS.get(axis, axis.lower()) for axis in geometry.axes]
        self.followed.clear()
        for at, held in enumerate(position):
            if held is not None and shape[at] > 1:
                self.followed.addItem(f"{names[at]}: axis {at}, {shape[at]} long", at)
        self.followed.setCurrentIndex(self.followed.findData(followed))
        self._show_row(self.followed, self.followed.count() > 0)
        return "" if followed is None else f"along {names[followed]}"

    def _show_row(self, field: QWidget, shown: bool) -> None:
        for widget in (field, self._form.labelForField(field)):
            if widget is not None:  # an empty list is false
                widget.setVisible(shown)

    def _on_axis_picked(self) -> None:
        if self._layer is not None:
            choose(self._layer, followed=self.followed.currentData())

    def _on_channel_ticked(self, item: QListWidgetItem) -> None:
        layer, other = self._layer, self._offered[self.channels.row(item)]()
        self._outdate()
        if layer is None or other is None:
            return
        chosen = [x for x in Choices.of(layer).channels if x is not other]
        if item.checkState() == Qt.CheckState.Checked:
            try:
                lend_geometry(other, layer)
                check_same_grid(layer, other)
            except ValueError as error:
                self.refused.emit(str(error))
                return
            chosen.append(other)
        choose(layer, others=tuple(map(weakref.ref, chosen)))

    def _on_channel_replaced(self, _: Any = None) -> None:
        if self._layer is not None:
            self._layer.events.metadata()
