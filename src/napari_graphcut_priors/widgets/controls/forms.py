"""magicgui controls for a settings class."""

from collections.abc import Callable, Collection
from typing import Any

from magicgui import widgets

from ...methods.common.settings import Described, Settings

_LEAST_POSITIVE = 0.01


def _control(field: Described) -> Any:
    common: dict[str, Any] = {"label": field.title, "tooltip": field.description}
    low, high = field.limits
    if field.choices:
        return widgets.ComboBox(choices=field.choices, **common)
    if field.type is bool:
        return widgets.CheckBox(**common)
    spin_box = widgets.SpinBox if field.type is int else widgets.FloatSpinBox
    low = max(low, _LEAST_POSITIVE) if field.positive and field.default is not None else low
    control = spin_box(min=low, max=high, step=1 if field.type is int else 0.5, **common)
    control.native.setKeyboardTracking(False)
    if field.default is None:
        control.native.setSpecialValueText("automatic")
    return control


class SettingsForm:
    """A control for each setting that has a title. The others keep their values."""

    def __init__(
        self, kind: type[Settings], changed: Callable[[Settings], None], only: Collection[str] = ()
    ) -> None:
        self._kind, self._changed, self._settings = kind, changed, kind()
        titled = [field for field in kind.described() if field.title]
        self._fields = {field.name: field for field in titled if not only or field.name in only}
        self.controls = {name: _control(field) for name, field in self._fields.items()}
        self.show(self._settings)
        for name, control in self.controls.items():
            control.changed.connect(lambda value, name=name: self._on_change(name, value))

    def show(self, settings: Settings) -> None:
        self._settings, unused = settings, settings.unused()
        for name, control in self.controls.items():
            value, control.enabled = getattr(settings, name), name not in unused
            with control.changed.blocked():
                control.value = self._fields[name].limits[0] if value is None else value

    def _on_change(self, name: str, value: Any) -> None:
        field = self._fields[name]
        if field.default is None and value == field.limits[0]:
            value = None
        self._settings = self._kind.of(**self._settings.model_dump() | {name: value})
        self._changed(self._settings)
