"""The panel in which objects are outlined, followed, repaired and inspected."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from ...annotation.document.state import CURRENT, Direction
from ...annotation.document.strokes import (
    BACKGROUND_INK,
    OBJECT_INK,
    SPLIT_INK,
    TAKE_INK,
)
from ...annotation.tools.tracer import Tracer
from ...annotation.tools.tracker import Course
from ...base.boxes import centre, size_of
from ...base.planes import Position, extent
from ...methods.common.settings import EditSettings
from ...methods.dense.settings import DenseSettings
from ..controls.learning import LearningControls
from ..controls.parts import side_by_side
from ..controls.steering import Steering
from ..viewer.box_drag import drag_boxes
from ..viewer.hover import Hover
from ..viewer.napari_layers import on_one_grid
from ..viewer.object_view import ObjectView, described
from ..viewer.surfaces import Surfaces
from ..viewer.workspace import Workspace
from .everything import EverythingPage
from .keys import Key
from .panel import Panel
from .repairs import RepairsPage
from .review import ReviewPage

_BOUNDS = {
    "dark": ", within dark lines",
    "bright": ", within bright lines",
    "edge": ", within a step in brightness",
    "texture": ", by its texture",
    "model": ", by the model",
}
_TO_MEND = "paint to add or remove a part, or right-click to draw round it. Then accept it."
_IN_DOUBT = "drag a box around it (Shift+B), or dab on a leak with the background brush."


class ObjectsPanel(Panel[Tracer]):
    tool_class = Tracer
    main_settings = ("boundary",)

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.view, self.tabs = ObjectView(self.viewer, self), QTabWidget()
        self.hover = Hover(self.viewer, self)
        self._looked_at: set[int] = set()
        self.surfaces: Surfaces | None = None
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        tracing = {
            OBJECT_INK: ("Object", "Paint inside, or on a missing part. Right-click draws round."),
            BACKGROUND_INK: ("Background", "Paint on a leak, or in the middle of a wrong piece."),
        }
        repairing = {
            TAKE_INK: ("Take", "Paint on what to take from a neighbour. Shift+T dabs."),
            SPLIT_INK: ("Split", "Paint on a part to make it an object. Shift+D dabs."),
        }
        self.row(*self.inks(Key.NEXT_BRUSH, tracing), *self.inks(Key.REPAIR_BRUSH, repairing))
        self.row(
            self.button("Accept", "Lock this object and go on to the next.", self.accept, Key.NEXT),
            self.button("Clear", "Undo all of this object's strokes.", self.clear, Key.CLEAR),
            self.button("Pick", "Work on the object that you point at.", self.pick, Key.PICK),
        )
        self.row(self.tabs)
        self._add_outlining()
        self._add_following()
        self.repairs = RepairsPage(self)
        self.tab("Repair", *self.repairs.rows)
        self.everything, self.review = (
            EverythingPage(self, partial(self.show_tab, "Label all")),
            ReviewPage(self, self.view, partial(self.show_tab, "Review")),
        )
        self.tab("Label all", *self.everything.rows)
        self.tab("Review", *self.review.rows)
        tip = "While the mouse rests, show the outline that a click there would give."
        self.previews = CheckBox(value=True, text="Preview under the mouse", tooltip=tip)
        self.previews.changed.connect(self.hover.show_previews)
        self._rest.insert(0, self.previews)
        for form in (self.repairs.form, self.everything.form):
            self._rest.extend(form.controls.values())
        self.list_section.rows.addLayout(side_by_side(*self.repairs.list_row))
        self.list_section.header.setChecked(True)
        self.start()

    def tab(self, title: str, *rows: list[Any]) -> None:
        """A page of controls. Their keys work whichever page is shown."""
        column = QVBoxLayout(page := QWidget())
        column.setContentsMargins(0, 4, 0, 0)
        column.setSpacing(3)
        for row in rows:
            column.addLayout(side_by_side(*row))
        column.addStretch()
        self.tabs.addTab(page, title)

    def show_tab(self, title: str) -> None:
        titles = [self.tabs.tabText(index) for index in range(self.tabs.count())]
        self.tabs.setCurrentIndex(titles.index(title))

    def toggle(self, text: str, tooltip: str, switch: Callable[[bool], None], key: str) -> Any:
        """A button that stays down while its mode is on."""

        def flip() -> None:
            button.native.setChecked(on := not button.native.property("on"))
            button.native.setProperty("on", on)
            switch(on)

        button = self.button(text, tooltip, flip, key)
        button.native.setCheckable(True)
        return button

    def _add_outlining(self) -> None:
        self._each_click, self.learning = False, LearningControls(self)
        clicks = "Each click outlines a new object and accepts it."
        alone = "Hide all objects but the current one."
        surfaces = "Show the selected objects, or the current one, as surfaces; and go back."
        self.tab(
            "Outline",
            [
                self.button("Box", "Drag a box around an object.", self.drag_box, Key.BOX),
                self.toggle("Accept each click", clicks, self._accept_each_click, Key.EACH_CLICK),
            ],
            [
                self.toggle("Alone", alone, self.view.show_alone, Key.ALONE),
                self.button("In 3D", surfaces, self.show_surfaces, Key.SURFACES),
            ],
            [self.learning],
        )

    def _add_following(self) -> None:
        self.steering = Steering(
            self,
            "Follow",
            "this object",
            self.follow,
            self._course,
            self.show_slice,
            self._pick_worst,
        )
        tip = "Follow all of this slice's objects at once, both ways."
        self._every = self.button("Follow all", tip, self.follow_all, Key.FOLLOW_ALL)
        self.steering.options.addWidget(self._every.native)
        self.tab("Follow", [self.steering])

    # Outlining

    def accept(self) -> None:
        """The current object; without one, the proposal under the cursor or the selected rows."""
        doc, pointed = self.tool.document, self._workspace.label_under_cursor()
        if doc.get(CURRENT) or doc.scheduler.has_gestures:
            self.tool.accept()
        elif not self.underMouse() and doc.record(pointed).status == "proposed":
            self.everything.tool.accept(pointed)
        elif self.underMouse() and (selected := self.objects.selected_labels()):
            self.everything.tool.accept(*selected)
        else:
            self.tool.accept()
        self.paint_with(OBJECT_INK)

    def clear(self) -> None:
        self.tool.clear()
        self.paint_with(OBJECT_INK)

    def drag_box(self) -> None:
        drag_boxes(self._workspace, lambda: self._each_click, self.say)
        self.say("Drag a box around the object.")

    def pick(self) -> None:
        self.at_pointer(lambda: self.picked(self._workspace.label_under_cursor()), "pick")

    def picked(self, label: int) -> None:
        """The background lets go of the current object."""
        self.say("")
        self.tool.reopen(label) if label else self.tool.editor.pick(None)
        self.paint_with(OBJECT_INK)

    def _accept_each_click(self, on: bool) -> None:
        self._each_click = self.tool.accepts_each_click = on
        if on and self.tool.document.get(CURRENT):
            self.tool.accept()
        self.paint_with(OBJECT_INK)

    def show_surfaces(self) -> None:
        if self.surfaces is not None and self.surfaces.layer is not None:
            self.surfaces.hide()
            return
        self.surfaces = self.surfaces or Surfaces(self._workspace)
        current = self.tool.document.get(CURRENT)
        self.surfaces.show(self.objects.selected_labels() or ([current] if current else []))

    # Following

    def follow(self, direction: Direction, max_slices: int | None) -> None:
        self.show_tab("Follow")
        self.tool.propagate(self._plane, direction, max_slices)

    def follow_all(self) -> None:
        self.show_tab("Follow")
        self._looked_at.clear()
        self.tool.propagate(self._plane, "both", self.steering.max_slices, everything=True)

    def show_slice(self, z: int) -> None:
        """Centred on the current object there, or else on the nearest slice that has it."""
        doc, position = self.tool.document, self._plane
        if (axis := doc.image.followed_axis(position)) is not None:
            volume = (*position[:axis], None, *position[axis + 1 :])
            if places := doc.label_index.find(doc.current, extent(volume, doc.shape)):
                point = centre(min(places, key=lambda b: (abs(centre(b)[axis] - z), -size_of(b))))
                point[axis] = min(max(z, 0), doc.shape[axis] - 1)
                self._workspace.go_to(point)

    def _pick_worst(self) -> bool:
        """With no current object, as after following many: take up each of them in turn."""
        tool = self.tool
        label = None if tool.document.get(CURRENT) else tool.tracker.least_sure(self._looked_at)
        if label is not None:
            self._looked_at.add(label)
            tool.reopen(label)
            tool.scheduler.queue(self.steering.worst, after_result=True)
        return label is not None

    def _course(self) -> Course:
        return self.tool.tracker.course(self._plane)

    # The panel

    def attached(self) -> None:
        self.learning.watch()

    def refresh(self) -> None:
        self.tool.accepts_each_click = self._each_click
        self.repairs.form.show(self.tool.document.settings(EditSettings))
        self.everything.show(self.tool.document.settings(DenseSettings))
        self.steering.outdate()

    def hint(self) -> str:
        doc = self.tool.document
        if self.surfaces is not None and self.surfaces.layer is not None:
            return "Drag to turn the view. Shift+F goes back."
        if self.review.question:
            return self.review.text
        if label := doc.get(CURRENT):
            name = described(doc, label).removesuffix(", current").removeprefix("object")
            bounds, doubtful = self._verdict(label)
            if doubtful:
                return f"Object{name}{bounds}, is doubtful: {_IN_DOUBT}"
            return f"Object{name}{bounds}: {_TO_MEND}"
        bounds, doubtful = self._verdict(last := doc.current - 1)
        if doubtful and doc.record(last).status == "flagged":
            return (
                f"Object {last}{bounds}, is doubtful, and was flagged. Pick it with U to mend it."
            )
        if bounds and self._each_click:
            return f"Object {last}{bounds}, is accepted. Dab inside the next."
        return (
            f"Object {doc.current}: dab inside it. A stroke that starts in another corrects that."
        )

    def _verdict(self, label: int) -> tuple[str, bool]:
        """What bounds an object's outline, as part of a sentence, and whether it is doubtful."""
        strokes = [s for s in self.tool.document.record(label).strokes if s.solved]
        shown = [s for s in strokes if s.position == self._plane] or strokes
        if not shown:
            return "", False
        coarse = f", at 1/{max(shown[-1].factors)} resolution" if shown[-1].factors else ""
        return _BOUNDS.get(shown[-1].boundary or "", "") + coarse, shown[-1].doubtful

    def showEvent(self, event: Any) -> None:
        self.tabs.setFixedHeight(self.tabs.sizeHint().height())  # whichever page is shown
        super().showEvent(event)

    def activate(self) -> None:
        super().activate()
        if self._active:
            self.view.watch(self.workspace)
            self.hover.watch(self.workspace)

    def paint_with(self, ink: int) -> None:
        if self.surfaces is not None:
            self.surfaces.hide()
        super().paint_with(ink)

    def _deactivate(self) -> None:
        self.view.watch(None)
        self.hover.watch(None)
        self.review.stop()
        if self.surfaces is not None:
            self.surfaces.hide()
            self.surfaces = None
        super()._deactivate()

    @property
    def _workspace(self) -> Workspace:
        assert self.workspace is not None
        return self.workspace

    @property
    def _plane(self) -> Position:
        return self._workspace.shown_plane

    def _default_labels(self, image: layers.Image) -> layers.Labels | None:
        """The selected Labels layer on the image's grid, or else the topmost."""
        fitting = [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, layers.Labels)
            and not Workspace.is_canvas(layer)
            and (layer.editable or layer.multiscale)  # and not one that is only for looking at
            and on_one_grid(image, layer)
            and ((used := Workspace.of(layer)) is None or Tracer.suits(used.document.kind))
        ]
        active = self.viewer.layers.selection.active
        return active if active in fitting else fitting[-1] if fitting else None
