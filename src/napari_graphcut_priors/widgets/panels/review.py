"""The Objects panel's page that leads from one likely error to the next."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QCheckBox

from ...annotation.tools.correction import flat, profile_of
from ...annotation.tools.reviewer import Question, Reviewer
from ...base import boxes
from ...base.planes import crosses, extent, free_axes
from ...methods.common.result import Patch
from ...methods.propagate.sweep import united
from ..controls.host import Host
from ..controls.parts import Connections, delayed
from ..viewer.napari_layers import visible_box
from ..viewer.object_view import ObjectView
from ..viewer.overlay import Overlay
from .keys import Bindings, Key, spelled

_QUESTIONS = {
    "false split": "Is the pink object the same as the green one?",
    "false merge": "Is the pink part an object of its own?",
    "loose end": "Does the green object go on into the pink outline?",
    "missed": "Is the pink outline an object?",
    "spurious": "Should the pink object be removed?",
}
_SHARE_OF_VIEW = 0.6
"""The view zooms out until the change takes no more of it."""


class _View(NamedTuple):
    order: tuple[int, ...]
    ndisplay: int
    zoom: float


class ReviewPage(QObject):
    """Yes and No have their keys only while there is a question: napari's images use Y too."""

    def __init__(self, panel: Any, view: ObjectView, come_forward: Callable[[], None]) -> None:
        super().__init__(panel)
        self._panel: Host = panel
        self._view, self._come_forward = view, come_forward
        self._tool: Reviewer | None = None
        self._users_view: _View | None = None
        """As it was before the first question."""
        self._place: tuple[int, ...] = ()
        viewer = panel.viewer
        self.change, self.staying = Overlay(viewer, "#ff3df0", 3), Overlay(viewer, "#3dff6e", 3)
        self.only = QCheckBox("Only this object")
        self.only.setToolTip("Ask about nothing but the current object.")
        self._keys = Bindings(viewer)
        replies = []
        for text, yes, key in (("Yes", True, Key.YES), ("No", False, Key.NO)):
            tip = "Make this change." if yes else "Leave it, and never ask this again."
            reply = partial(self.reply, yes)
            replies.append(panel.button(f"{text} ({spelled(key, short=True)})", tip, reply))
            self._keys.actions[key] = panel.guarded(reply)
        tip = "Go to the most likely error, or skip to the next."
        self.rows = [
            [panel.button("Next", tip, self.suggest, Key.SUGGEST), *replies],
            [
                self.only,
                panel.button("Stop", "Leave the review, and turn the view back.", self.stop),
            ],
        ]
        self._later = delayed(self, 0, self._draw)
        self._always, self._of_tool = Connections(self), Connections(self)
        dims = viewer.dims.events
        self._always.add(*((e, self._outdate) for e in (dims.point, dims.order, dims.ndisplay)))

    def suggest(self) -> None:
        self._come_forward()
        workspace = self._panel.workspace
        assert workspace is not None
        if (tool := workspace.tool_of(Reviewer)) is not self._tool:
            self.stop()
            self._tool = tool
            self._of_tool.add(
                (tool.asked, self._on_asked), (tool.scheduler.busy_changed, self._on_busy)
            )
        tool.only_current = self.only.isChecked()
        tool.suggest(workspace.shown_plane)

    def reply(self, yes: bool) -> None:
        if self._tool is None:
            raise ValueError("There is no question to answer. Shift+R puts one.")
        self._tool.only_current = self.only.isChecked()
        self._tool.reply(yes)

    def stop(self) -> None:
        if self._tool is not None:
            self._tool.dismiss()
        self._of_tool.clear()
        self._tool = None
        self._give_view_back()

    @property
    def question(self) -> Question | None:
        return None if self._tool is None else self._tool.question

    @property
    def text(self) -> str:
        if (question := self.question) is None:
            return ""
        chance = f"{question.probability:.0%} likely."
        return f"{_QUESTIONS[question.kind]} {chance}\nY: yes. Shift+Y: no. Shift+R: skip."

    def _on_asked(self) -> None:
        self._outdate()
        self._view.hatched = self.question is None  # it would hide the membrane in question
        self._view.outdate()
        if (question := self.question) is None or (workspace := self._panel.workspace) is None:
            self._keys.release()
            return
        self._keys.bind()
        dims = workspace.viewer.dims
        shown = [axis + dims.ndim - len(question.plane) for axis in free_axes(question.plane)]
        camera = workspace.viewer.scene.camera
        self._users_view = own = self._users_view or _View(dims.order, dims.ndisplay, camera.zoom)
        dims.ndisplay = 2
        if sorted(own.order[-2:]) == shown:
            dims.order = own.order
        else:
            dims.order = (*(axis for axis in own.order if axis not in shown), *shown)
        if own.ndisplay == 2:  # napari zooms out whenever the axes are rolled
            camera.zoom = own.zoom
        self._place = question.place
        workspace.go_to(question.place)
        if change := self._on_plane(question.patches):
            view = boxes.shape_of(visible_box(workspace.viewer, workspace.labels, clipped=False))
            if (share := max(np.divide(change.mask.shape, view))) > _SHARE_OF_VIEW:
                camera.zoom *= _SHARE_OF_VIEW / share
        self._panel.say("")

    def _give_view_back(self) -> None:
        """The user's axes and zoom, at the place of the last question."""
        own, self._users_view = self._users_view, None
        viewer, workspace = self._panel.viewer, self._panel.workspace
        if own is None or len(own.order) != viewer.dims.ndim:
            return
        if (viewer.dims.order, viewer.dims.ndisplay) != own[:2]:
            viewer.dims.order, viewer.dims.ndisplay = own[:2]
            if workspace is not None:
                workspace.go_to(self._place)
        viewer.scene.camera.zoom = own.zoom

    def _on_busy(self, _: bool) -> None:
        self._outdate()

    def _outdate(self) -> None:
        self._later.start()

    def _on_plane(self, patches: list[Patch]) -> Patch | None:
        assert self._panel.workspace is not None
        plane, shape = self._panel.workspace.shown_plane, self._panel.workspace.document.shape
        parts = [
            Patch(box := boxes.overlap(p.box, extent(plane, shape)), p.within(box), p.label)
            for p in patches
            if crosses(plane, p.box)
        ]
        return flat(united(parts), plane).tight() if parts else None

    def _draw(self) -> None:
        question, workspace = self.question, self._panel.workspace
        self.change.remove()
        self.staying.remove()
        if question is None and self._tool is not None and not self._tool.scheduler.busy:
            self._give_view_back()  # no next question is on its way
        if question is None or workspace is None or workspace.viewer.dims.ndisplay != 2:
            return
        plane = workspace.shown_plane
        stays = question.ids and question.kind != "spurious"
        if stays and (staying := profile_of(workspace.document, question.ids[0], plane)):
            self.staying.show(workspace.labels, plane, *flat(staying, plane)[:2])
        if change := self._on_plane(question.patches):
            self.change.show(workspace.labels, plane, change.box, change.mask)
