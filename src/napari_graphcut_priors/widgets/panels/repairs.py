"""The Objects panel's page of repairs, and what it does to many rows of the list at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QLineEdit

from ...annotation.document.state import CURRENT
from ...annotation.document.strokes import SPLIT_INK, TAKE_INK, Stroke
from ...annotation.tools.correction import values_at
from ...annotation.tools.editor import Editor
from ...annotation.tools.tracer import Tracer
from ...base.planes import Position, free_axes, lift_points
from ...methods.common.settings import EditSettings
from ..controls.forms import SettingsForm
from ..viewer.workspace import Workspace
from .keys import Key
from .panel import Panel

_DAB = np.argwhere(np.hypot(*np.indices((5, 5)) - 2) <= 2) - 2
"""What a key paints at the pointer."""


class RepairsPage:
    def __init__(self, panel: Panel[Tracer]) -> None:
        self._panel, self._heading = panel, 1
        self._last_plane: Position = ()
        panel.listening.add((panel.viewer.dims.events.point, self._on_scroll))
        self.form = SettingsForm(EditSettings, self._on_settings, only=["extent"])
        panel.key(Key.TAKE, partial(self._dab, TAKE_INK))
        panel.key(Key.SPLIT, partial(self._dab, SPLIT_INK))
        end = "Make this the object's last slice, in the direction that you were going."
        remove = "Remove the piece that you point at, on this slice only."
        join = "The object that you point at is the same as the current one."
        self.rows = [
            [
                panel.button("Ends here", end, self.end_here, Key.END_HERE),
                panel.button("Remove profile", remove, self.remove_profile, Key.REMOVE_PROFILE),
            ],
            [
                panel.button("Join", join, self.join, Key.JOIN),
                panel.button("Delete", "Remove the object you point at.", self.delete, Key.DELETE),
            ],
        ]
        self.class_name = QLineEdit()
        self.class_name.setPlaceholderText("Class of the rows")
        self.class_name.setToolTip("Select rows, type a class and press Enter.")
        self.class_name.returnPressed.connect(panel.guarded(self._classify_selected))
        self.list_row = [
            self.class_name,
            panel.button("Join rows", "Make one object of the selected.", self._join_selected),
            panel.button("Delete rows", "Remove the selected objects.", self._delete_selected),
        ]

    def end_here(self) -> None:
        self._on_current(lambda k: self._editor.end_here(k, self._plane, self._heading), "end")

    def remove_profile(self) -> None:
        def remove(label: int) -> None:
            self._editor.remove_profile(label, self._plane, self._workspace.pixel_under_cursor())

        if self._panel.underMouse() or self._workspace.label_under_cursor():
            self._panel.with_pointed_object(remove, "remove from this slice")
        else:
            self._on_current(remove, "remove from this slice")

    def join(self) -> None:
        def join(label: int) -> None:
            if self._panel.tool.document.get(CURRENT):
                self._editor.merge(label)
            else:
                self._editor.pick(label)
                self._panel.say(
                    f"Now point at what is the same as object {label}, and press Shift+J."
                )

        self._panel.with_pointed_object(join, "join")

    def delete(self) -> None:
        self._panel.with_pointed_object(self._editor.delete, "delete")

    def _on_current(self, action: Callable[[int], None], verb: str) -> None:
        """On the current object; without one, on the object that the user points at."""
        label = self._panel.tool.document.get(CURRENT)
        action(label) if label else self._panel.with_pointed_object(action, verb)

    def _dab(self, ink: int) -> None:
        def dab(_: int) -> None:
            axes = free_axes(position := self._plane)
            if len(axes) != 2:
                self._panel.say("Switch to the 2D view to paint.")
                return
            doc, at = self._panel.tool.document, self._workspace.pixel_under_cursor()
            around = (np.take(at, axes) + _DAB).clip(0, np.take(doc.shape, axes) - 1)
            points = lift_points(around, position)
            points = points[values_at(doc.labels, points) == doc.labels[at]]
            self._panel.tool.paint(Stroke(points, np.full(len(points), ink), tuple(axes)))

        if ink == TAKE_INK and not self._panel.tool.document.get(CURRENT):
            self._panel.say("First pick the object that should take it, with U.")
        else:
            self._panel.with_pointed_object(dab, "take from" if ink == TAKE_INK else "split")

    def _selected(self) -> list[int]:
        if labels := self._panel.objects.selected_labels():
            return labels
        raise ValueError("Select objects in the list first. Shift and Ctrl select many.")

    def _classify_selected(self) -> None:
        self._panel.tool.describe(*self._selected(), class_name=self.class_name.text().strip())
        self.class_name.clearFocus()  # keys go back to the image

    def _join_selected(self) -> None:
        labels = self._selected()
        self._editor.merge(*labels, into=min(labels))

    def _delete_selected(self) -> None:
        self._editor.delete(*self._selected())

    def _on_settings(self, settings: Any) -> None:
        self._panel.guarded(lambda: self._editor.configure(settings))()

    def _on_scroll(self) -> None:
        if self._panel.workspace is not None:
            plane, last = self._plane, self._last_plane
            axis = self._panel.tool.document.image.followed_axis(plane)
            if axis is not None and free_axes(plane) == free_axes(last) and plane != last:
                self._heading = 1 if (plane[axis] or 0) >= (last[axis] or 0) else -1
            self._last_plane = plane

    @property
    def _editor(self) -> Editor:
        return self._panel.tool.editor

    @property
    def _workspace(self) -> Workspace:
        assert self._panel.workspace is not None
        return self._panel.workspace

    @property
    def _plane(self) -> Position:
        return self._workspace.shown_plane
