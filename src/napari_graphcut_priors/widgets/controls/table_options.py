"""The unit and the zones of a table of layers."""

from collections.abc import Callable, Sequence

from magicgui import widgets

from ...image.units import PIXEL

_UNITS = [("as the image", None), *((unit, unit) for unit in ("nm", "µm", "mm", PIXEL))]


class TableOptions(widgets.Container):
    def __init__(self, changed: Callable[[], None]) -> None:
        unit = widgets.ComboBox(name="unit", label="Unit", choices=_UNITS, tooltip="Of the table.")
        tip = "Distances from the pit, such as the fovea, in the table's unit: 500 1500 3000."
        zones = widgets.LineEdit(name="zones", label="Zones", tooltip=tip)
        super().__init__(widgets=[unit, zones], label=" ")
        self.margins = (0, 0, 0, 0)
        unit.native.activated.connect(lambda: changed())
        zones.native.editingFinished.connect(changed)

    def show_values(self, unit: str | None, zones: Sequence[float]) -> None:
        self.unit.value, self.zones.value = unit, " ".join(f"{edge:g}" for edge in zones)
