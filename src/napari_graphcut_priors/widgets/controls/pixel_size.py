"""Seeing and typing the pixel size of a layer."""

import math
import re
from contextlib import suppress
from typing import Any

from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel, QLineEdit, QVBoxLayout, QWidget

from ...image.geometry import SPACE
from ...image.units import ARBITRARY, MICROMETRES
from ..viewer.calibration import calibrate
from ..viewer.napari_layers import IMAGE_EVENTS, drawn_geometry, geometry_of
from .parts import Connections, side_by_side

_UNITS = sorted(MICROMETRES, key=MICROMETRES.__getitem__)


class PixelSize(QWidget):
    """What is typed applies to every layer on that layer's grid."""

    refused = Signal(str)

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer, self._watched = viewer, Connections(self)
        self._layer: layers.Layer | None = None
        self._shown: dict[str, str] = {}
        self.fields = {axis: QLineEdit() for axis in SPACE}
        self._names = {axis: QLabel(axis.lower()) for axis in SPACE}
        self.unit, self.to_scale = QComboBox(), QCheckBox("Draw to scale")
        self.unit.addItems([*_UNITS, ARBITRARY])
        self.unit.setCurrentText("µm")
        self.unit.setToolTip("The unit of these numbers.")
        self.to_scale.setToolTip(
            "Stretch the picture to its true proportions. Measurements are the same either way."
        )
        row = side_by_side()
        for axis, field in self.fields.items():
            field.setPlaceholderText("?")
            field.setMinimumWidth(self.fontMetrics().horizontalAdvance("0.0000"))
            field.setToolTip(f"The pixel size along {axis.lower()}. Enter applies it.")
            field.editingFinished.connect(self._on_typed)
            row.addWidget(self._names[axis])
            row.addWidget(field)
        self.unit.activated.connect(lambda: self._apply())
        self.to_scale.clicked.connect(self._apply)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(side_by_side(QLabel("Pixel size"), self.unit, self.to_scale))
        column.addLayout(row)

    def show_layer(self, layer: layers.Layer | None) -> None:
        self._layer = layer
        self._watched.clear()
        if layer is not None:
            self._watched.add(*((layer.events[name], self._show) for name in IMAGE_EVENTS))
        self._show()

    def _show(self, _: Any = None) -> None:
        self.setEnabled(self._layer is not None)
        if self._layer is None:
            return
        geometry = geometry_of(self._layer)
        sizes = dict(zip(geometry.axes, geometry.sizes, strict=True))
        for axis, field in self.fields.items():
            field.setText(f"{sizes[axis]:.6g}" if sizes.get(axis) else "")
            field.setCursorPosition(0)
            for widget in (field, self._names[axis]):
                widget.setVisible(axis in sizes)
        self._shown = {axis: field.text() for axis, field in self.fields.items()}
        if geometry.unit:
            self.unit.setCurrentText(geometry.unit)
        self.to_scale.setEnabled(geometry.unit is not None)
        drawn = drawn_geometry(self._layer)
        self.to_scale.setChecked(bool(geometry.unit) and drawn.sizes == geometry.sizes)

    def _on_typed(self) -> None:
        if any(field.text() != self._shown.get(axis) for axis, field in self.fields.items()):
            self._apply()

    def _apply(self, to_scale: bool | None = None) -> None:
        """Unless told, the picture is drawn to scale only if that keeps its proportions."""
        if (layer := self._layer) is None:
            return
        geometry, drawn = geometry_of(layer), drawn_geometry(layer)
        try:
            typed = {a: _length(f.text()) for a, f in self.fields.items() if f.text().strip()}
        except ValueError as error:
            self.refused.emit(str(error))
            return
        if in_plane := typed.get("Y") or typed.get("X"):
            typed = {"Y": in_plane, "X": in_plane} | typed
        elif typed:
            return  # the rest is still to be typed
        places = {axis: at for at, axis in enumerate(geometry.axes) if axis in SPACE}
        sizes = {}
        for axis, at in places.items():
            if axis in typed:  # a number that was not touched keeps all its digits
                same = self.fields[axis].text() == self._shown[axis]
                sizes[at] = (same and geometry.sizes[at]) or typed[axis]
        geometry = geometry.resized(dict.fromkeys(places.values(), 1), None)
        geometry = geometry.resized(sizes, self.unit.currentText())
        if to_scale is None:
            y, x = places["Y"], places["X"]
            stretched = not math.isclose(drawn.spacing[y], drawn.spacing[x])
            to_scale = stretched or math.isclose(geometry.spacing[y], geometry.spacing[x])
        calibrate(self._viewer, layer, geometry, to_scale)
        self._show()


def _length(text: str) -> float:
    text = text.strip()
    may_be_thousands = re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
    with suppress(ValueError):
        if not may_be_thousands and 0 < (length := float(text.replace(",", "."))) < math.inf:
            return length
    raise ValueError(f"Give the pixel size as a positive number such as 4.6, not {text!r}.")
