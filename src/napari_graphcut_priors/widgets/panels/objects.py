"""The panel in which objects are outlined, followed, repaired and inspected."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QTabWidget, QVBoxLayout, QWidget

from ...annotation.document.state import CURRENT, Direction
from ...annotation.document.strokes import (
    BACKGROUND_INK,
    OBJECT_INK,
    SPLIT_INK,
    TAKE_INK,
    Stroke,
)
from ...annotation.tools.correction import values_at
from ...annotation.tools.tracer import Tracer
from ...annotation.tools.tracker import Course
from ...base.boxes import centre, size_of
from ...base.planes import Position, extent, free_axes, lift_points
from ...methods.common.settings import EditSettings
from ...methods.dense.settings import DenseSettings
from ..controls.forms import SettingsForm
from ..controls.learning import LearningControls
from ..controls.parts import side_by_side
from ..controls.steering import Steering
from ..viewer.box_drag import drag_boxes
from ..viewer.napari_layers import on_one_grid, to_data
from ..viewer.object_view import ObjectView, described
from ..viewer.surfaces import Surfaces
from ..viewer.workspace import Workspace
from .everything import EverythingPage
from .keys import Key
from .panel import Panel
from .review import ReviewPage

_DAB = np.argwhere(np.hypot(*np.indices((5, 5)) - 2) <= 2) - 2
"""What a key paints at the pointer."""
_BOUNDS = {
    "dark": ", within dark lines",
    "bright": ", within bright lines",
    "edge": ", within a step in brightness",
    "texture": ", by its texture",
    "model": ", by the model",
}
_IN_DOUBT = "drag a box around it (Shift+B), or dab on a leak with the background brush."


class ObjectsPanel(Panel[Tracer]):
    tool_class = Tracer
    main_settings = ("boundary",)

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.view, self.tabs = ObjectView(self.viewer, self), QTabWidget()
        self.surfaces: Surfaces | None = None
        self._heading = 1
        self._last_plane: Position = ()
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        tracing = {
            OBJECT_INK: ("Object", "Paint inside an object, or on a part that it lacks."),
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
        self._add_repairs()
        self.everything, self.review = EverythingPage(self), ReviewPage(self, self.view)
        self.tab("Label all", *self.everything.rows)
        self.tab("Review", *self.review.rows)
        self._rest.extend(self.everything.form.controls.values())
        self._add_list_actions()
        self.listening.add((self.viewer.dims.events.point, self._on_scroll))
        self.list_section.header.setChecked(True)
        self.start()

    def tab(self, title: str, *rows: list[Any]) -> QVBoxLayout:
        """A page of controls. Their keys work whichever page is shown."""
        column = QVBoxLayout(page := QWidget())
        column.setContentsMargins(0, 4, 0, 0)
        column.setSpacing(3)
        for row in rows:
            column.addLayout(side_by_side(*row))
        column.addStretch()
        self.tabs.addTab(page, title)
        return column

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
        self.outline_tab = self.tab(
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
            self, "Follow", "this object", self.follow, self._course, self.show_slice
        )
        tip = "Follow all of this slice's objects at once, both ways."
        every = self.button("Follow all", tip, self.follow_all, Key.FOLLOW_ALL)
        self.steering.options.addWidget(every.native)
        self._follow_all = every
        self.tab("Follow", [self.steering])

    def _add_repairs(self) -> None:
        self.repair_form = SettingsForm(EditSettings, self._on_repair_settings, only=["extent"])
        self.key(Key.TAKE, partial(self._dab, TAKE_INK))
        self.key(Key.SPLIT, partial(self._dab, SPLIT_INK))
        self._rest.extend(self.repair_form.controls.values())
        end = "Make this the object's last slice, in the direction that you were going."
        remove = "Remove the piece that you point at, on this slice only."
        join = "The object that you point at is the same as the current one."
        self.tab(
            "Repair",
            [
                self.button("Ends here", end, self.end_here, Key.END_HERE),
                self.button("Remove profile", remove, self.remove_profile, Key.REMOVE_PROFILE),
            ],
            [
                self.button("Join", join, self.join, Key.JOIN),
                self.button("Delete", "Remove the object you point at.", self.delete, Key.DELETE),
            ],
        )

    def _add_list_actions(self) -> None:
        self.class_name = QLineEdit()
        self.class_name.setPlaceholderText("Class of the rows")
        self.class_name.setToolTip("Select rows, type a class and press Enter.")
        self.class_name.returnPressed.connect(self.guarded(self._classify_selected))
        self._list_buttons = [
            self.button("Join rows", "Make one object of the selected.", self._join_selected),
            self.button("Delete rows", "Remove the selected objects.", self._delete_selected),
        ]
        self.list_section.rows.addLayout(side_by_side(self.class_name, *self._list_buttons))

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
        current, self.surfaces = self.tool.document.get(CURRENT), Surfaces(self._workspace)
        self.surfaces.show(self.objects.selected_labels() or ([current] if current else []))

    # Following

    def follow(self, direction: Direction, max_slices: int | None) -> None:
        self.tabs.setCurrentWidget(self.steering.parentWidget())
        self.tool.propagate(self._plane, direction, max_slices)

    def follow_all(self) -> None:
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

    def _course(self) -> Course:
        return self.tool.tracker.course(self._plane)

    def _on_scroll(self) -> None:
        if self.workspace is not None:
            plane, last = self._plane, self._last_plane
            axis = self.tool.document.image.followed_axis(plane)
            if axis is not None and free_axes(plane) == free_axes(last) and plane != last:
                self._heading = 1 if (plane[axis] or 0) >= (last[axis] or 0) else -1
            self._last_plane = plane

    # Repairs

    def end_here(self) -> None:
        self._on_current(lambda k: self.tool.editor.end_here(k, self._plane, self._heading), "end")

    def remove_profile(self) -> None:
        def remove(label: int) -> None:
            self.tool.editor.remove_profile(label, self._plane, self._pointer())

        if self.underMouse() or self._workspace.label_under_cursor():
            self.with_pointed_object(remove, "remove from this slice")
        else:
            self._on_current(remove, "remove from this slice")

    def join(self) -> None:
        def join(label: int) -> None:
            if self.tool.document.get(CURRENT):
                self.tool.editor.merge(label)
            else:
                self.tool.editor.pick(label)
                self.say(f"Now point at what is the same as object {label}, and press Shift+J.")

        self.with_pointed_object(join, "join")

    def delete(self) -> None:
        self.with_pointed_object(self.tool.editor.delete, "delete")

    def _on_current(self, action: Callable[[int], None], verb: str) -> None:
        """On the current object; without one, on the object that the user points at."""
        label = self.tool.document.get(CURRENT)
        action(label) if label else self.with_pointed_object(action, verb)

    def _dab(self, ink: int) -> None:
        def dab(_: int) -> None:
            axes = free_axes(position := self._plane)
            if len(axes) != 2:
                self.say("Switch to the 2D view to paint.")
                return
            doc, at = self.tool.document, self._pointer()
            around = (np.take(at, axes) + _DAB).clip(0, np.take(doc.shape, axes) - 1)
            points = lift_points(around, position)
            points = points[values_at(doc.labels, points) == doc.labels[at]]
            self.tool.paint(Stroke(points, np.full(len(points), ink), tuple(axes)))

        if ink == TAKE_INK and not self.tool.document.get(CURRENT):
            self.say("First pick the object that should take it, with U.")
        else:
            self.with_pointed_object(dab, "take from" if ink == TAKE_INK else "split")

    def _selected(self) -> list[int]:
        if labels := self.objects.selected_labels():
            return labels
        raise ValueError("Select objects in the list first. Shift and Ctrl select many.")

    def _classify_selected(self) -> None:
        self.tool.describe(*self._selected(), class_name=self.class_name.text().strip())
        self.class_name.clearFocus()  # keys go back to the image

    def _join_selected(self) -> None:
        labels = self._selected()
        self.tool.editor.merge(*labels, into=min(labels))

    def _delete_selected(self) -> None:
        self.tool.editor.delete(*self._selected())

    def _on_repair_settings(self, settings: Any) -> None:
        self.guarded(lambda: self.tool.editor.configure(settings))()

    # The panel

    def attached(self) -> None:
        self.learning.watch()

    def refresh(self) -> None:
        self.tool.accepts_each_click = self._each_click
        self.repair_form.show(self.tool.document.settings(EditSettings))
        self.everything.show(self.tool.document.settings(DenseSettings))
        self.steering.outdate()

    def hint(self) -> str:
        doc = self.tool.document
        if self.review.question:
            return self.review.text
        if label := doc.get(CURRENT):
            name = described(doc, label).removesuffix(", current").removeprefix("object")
            bounds, doubtful = self._verdict(label)
            if doubtful:
                return f"Object{name}{bounds}, is doubtful: {_IN_DOUBT}"
            return f"Object{name}{bounds}: paint to add or remove a part, then accept it."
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
        return _BOUNDS.get(shown[-1].boundary or "", ""), shown[-1].doubtful

    def showEvent(self, event: Any) -> None:
        self.tabs.setFixedHeight(self.tabs.sizeHint().height())  # whichever page is shown
        super().showEvent(event)

    def activate(self) -> None:
        super().activate()
        if self._active:
            self.view.watch(self.workspace)

    def paint_with(self, ink: int) -> None:
        if self.surfaces is not None:
            self.surfaces.hide()
        super().paint_with(ink)

    def _deactivate(self) -> None:
        self.view.watch(None)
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

    def _pointer(self) -> tuple[int, ...]:
        point = to_data(self.viewer, self._workspace.labels, self.viewer.cursor.position)
        return tuple(round(float(coordinate)) for coordinate in point)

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
