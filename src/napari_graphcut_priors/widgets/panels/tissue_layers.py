"""The panel that divides tissue into ordered layers."""

from functools import partial
from typing import Any

from magicgui import widgets
from napari.components import ViewerModel
from superqt import QCollapsible

from ...annotation.document.state import Direction
from ...annotation.tools.layering import LayerPainter
from ...annotation.tools.tracker import Course
from ...base import boxes
from ...base.planes import extent
from ...io.synthetic_layers import layered_scan
from ...methods.layers.settings import LayersSettings
from ..controls.class_list import ClassPanel
from ..controls.steering import Steering
from ..samples import LayerData
from ..viewer.napari_layers import shown_axes
from .keys import Key
from .study import StudyWalk

_NOT_STACKED = -1
_OPTIMA = {
    "exact": "No other borders fit the image and your strokes better.",
    "band": "The borders were found roughly, and then refined.",
    "local": "The result keeps every rule, but may not be the best that does.",
}


def generated_layers() -> list[LayerData]:
    options = {"name": "Generated layers", "scale": (3.5, 6.0), "units": ("µm", "µm")}
    return [(layered_scan()[0], options, "image")]


class LayersPanel(ClassPanel[LayerPainter]):
    tool_class = LayerPainter
    main_settings = ("smoothness",)
    layer_name = "Layers"
    brush_size = 3

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._suggested: int | None = None
        self.stacking = widgets.ComboBox(
            label="Stacked",
            choices=self._axes,
            tooltip="For bands that follow each other, as in a retina. Rings are not stacked.",
        )
        self.stacking.changed.connect(self._on_stacking)
        self.per_layer: dict[str, Any] = {
            "min_thickness": _limit("Thinnest", "The chosen layer's least thickness"),
            "max_thickness": _limit("Thickest", "The chosen layer's greatest thickness"),
            "parents": widgets.ComboBox(
                label="Lies in",
                choices=self._parents,
                tooltip="The layer around the chosen one. Two in the same do not overlap.",
            ),
        }
        for name, control in self.per_layer.items():
            control.changed.connect(partial(self._on_per_layer, name))
        form = widgets.Container(widgets=[self.stacking, *self.per_layer.values()])
        form.margins = (0, 0, 0, 0)
        self.row(form)
        self.row(
            self.button(
                "Stack", "Keep the order along an axis, or stop that.", self.stack, Key.STACK
            ),
            self.button("Divide", "Divide the chosen layer again, in new labels.", self.divide),
        )
        self.steering = Steering(
            self, "Carry", "the layers", self.carry, self._course, self._show_slice
        )
        self.row(self.steering)
        self.study = StudyWalk(self)
        self.study_section = QCollapsible("Study")
        self.study_section.setDuration(0)
        self.study_section.addWidget(self.study)
        self.study_section.toggled.connect(self._let_study_grow)
        for layout in filter(
            None, (self.study_section.layout(), self.study_section.content().layout())
        ):
            layout.setContentsMargins(0, 0, 0, 0)
        self.row(self.study_section)
        self.start()

    def add(self) -> None:
        """The list begins with two layers, and the second must not be skipped."""
        painted = {ink for drawn in self.tool.visible_strokes() for ink in set(drawn.inks)}
        if (self.chosen, self.tool.count) == (1, 2) and painted == {1}:
            self.pick_next()
        else:
            super().add()

    def stack(self) -> None:
        assert self.workspace is not None
        upright = shown_axes(self.workspace.labels)[-2]
        axis = upright if self._suggested is None else self._suggested
        self._on_stacking(axis if self.tool.settings.stacked_along is None else _NOT_STACKED)

    def divide(self) -> None:
        assert self.workspace is not None
        name, mask = self.tool.names[self.chosen - 1], self.tool.packed_mask(self.chosen)
        settings, whole = (
            LayersSettings(stacked_along=self.tool.settings.stacked_along),
            self.workspace,
        )
        self.open(whole.image, None)
        self.tool.take_over((), settings, mask)
        self.workspace.labels.name, whole.labels.contour = f"Layers in {name}", 1
        self.say(f"Paint a stroke in each part of {name}.")

    def carry(self, direction: Direction, max_slices: int | None) -> None:
        assert self.workspace is not None
        if len(shown_axes(self.workspace.labels)) != 2:
            self.say("Switch to the 2D view to carry layers.")
            return
        self.tool.carry(self.workspace.shown_plane, direction, max_slices)

    def _course(self) -> Course:
        assert self.workspace is not None
        return self.tool.carrier.course(self.workspace.shown_plane)

    def _show_slice(self, z: int) -> None:
        assert self.workspace is not None
        doc, position = self.workspace.document, self.workspace.shown_plane
        if (axis := doc.image.followed_axis(position)) is not None:
            point = boxes.centre(extent(position, doc.shape))
            point[axis] = min(max(z, 0), doc.shape[axis] - 1)
            self.workspace.go_to(point)

    def _let_study_grow(self, unfolded: bool) -> None:
        if unfolded:  # the section would hold its content to its present height
            self.study_section.content().setMaximumHeight(self.maximumHeight())

    def refresh(self) -> None:
        self._suggested = self.tool.suggested_axis()
        axis = self.tool.settings.stacked_along
        _show(self.stacking, _NOT_STACKED if axis is None else axis)
        assert self.workspace is not None
        self.steering.setVisible(len(self.workspace.document.shape) > 2)
        self.steering.outdate()
        super().refresh()

    def hint(self) -> str:
        painted = {int(drawn.inks[0]) for drawn in self.tool.visible_strokes() if len(drawn.inks)}
        if len(painted) < 2 and (painted or self.tool.document.began_blank):
            return "Paint a stroke in each layer, from the outside or the top. N begins the next."
        if self._suggested is not None:
            return "These layers look stacked. Press Shift+S to keep them in that order."
        return f"Paint where a layer is wrong. {_OPTIMA.get(self.tool.optimum or '', '')}"

    def _show_ink(self) -> None:
        super()._show_ink()
        if self.workspace is not None:
            for name, control in self.per_layer.items():
                usual = self.chosen - 1 if name == "parents" else 0
                _show(control, getattr(self.tool.settings, name).get(self.chosen, usual))
                control.enabled = self.chosen > 1

    def _axes(self, _: Any = None) -> list[tuple[str, int]]:
        ndim = len(self.workspace.document.shape) if self.workspace else 0
        names = {ndim - 2: "top to bottom", ndim - 1: "left to right"}
        return [("no", _NOT_STACKED), *((names.get(a, f"along axis {a}"), a) for a in range(ndim))]

    def _parents(self, _: Any = None) -> list[tuple[str, int]]:
        names = self.tool.names[: self.chosen - 1] if self.workspace else []
        return [(f"{k}: {name}", k) for k, name in enumerate(names, 1)] or [("nothing", 0)]

    def _on_stacking(self, axis: int) -> None:
        if self.workspace is not None:
            along = None if axis == _NOT_STACKED else axis
            self._on_settings(self.tool.settings.model_copy(update={"stacked_along": along}))

    def _on_per_layer(self, name: str, value: float) -> None:
        usual = value == (self.chosen - 1 if name == "parents" else 0)
        self.guarded(lambda: self.tool.change(name, self.chosen, None if usual else value))()


def _limit(label: str, meaning: str) -> Any:
    tooltip = f"{meaning}, in the units of the image's scale."
    control = widgets.FloatSpinBox(label=label, tooltip=tooltip, min=0, max=1e9, step=1)
    control.native.setKeyboardTracking(False)
    control.native.setSpecialValueText("no limit")
    return control


def _show(control: Any, value: Any) -> None:
    with control.changed.blocked():
        if isinstance(control, widgets.ComboBox):
            control.reset_choices()
            value = value if value in control.choices else control.choices[-1]
        control.value = value
