"""The Objects panel's page for labelling everything."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QLabel, QSlider, QSpinBox

from ...annotation.tools.proposer import Proposer
from ...annotation.tools.tracer import Tracer
from ...base import boxes
from ...base.planes import free_axes
from ...methods.dense.settings import DenseSettings
from ..controls.forms import SettingsForm
from ..controls.host import Host
from ..viewer.napari_layers import visible_box
from .keys import Key

_NOTCHES = 10
"""Of the slider, per unit of reach."""


class EverythingPage:
    def __init__(self, panel: Host, come_forward: Callable[[], None]) -> None:
        self._panel, self._come_forward = panel, come_forward
        self.scope = QComboBox()
        self.scope.addItems(["this slice", "the view", "the stack"])
        self.scope.setToolTip("Where to label. In the view, only whole objects are labelled.")
        reach = next(field for field in DenseSettings.described() if field.name == "reach")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(*(round(end * _NOTCHES) for end in reach.limits))
        self.slider.setPageStep(_NOTCHES // 2)
        self.slider.setToolTip(reach.description)
        self.slider.valueChanged.connect(panel.guarded(self._on_slider))
        self.slider.sliderReleased.connect(panel.guarded(self._on_slider))
        self.least = QSpinBox()
        self.least.setRange(0, 100)
        self.least.setSuffix("% sure or more")
        self.least.setSpecialValueText("however sure")
        self.least.setToolTip("Which proposals Accept all takes.")
        for control in (self.scope, self.slider):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys stay with the image
        self.form = SettingsForm(DenseSettings, self._on_settings, only=["extent"])
        label = "Propose an outline for every object that has none."
        self.rows: list[list[Any]] = [
            [panel.button("Label all", label, self.propose, Key.EVERYTHING), self.scope],
            [QLabel("Split"), self.slider, QLabel("Merge")],
            [
                panel.button("Accept all", "Accept the proposals.", self.accept, Key.ACCEPT_ALL),
                self.least,
                panel.button("Discard", "Remove the untouched proposals.", self.discard),
            ],
        ]

    @property
    def tool(self) -> Proposer:
        assert self._panel.workspace is not None
        return self._panel.workspace.tool_of(Proposer)

    def propose(self) -> None:
        self._come_forward()
        workspace, scope = self._panel.workspace, self.scope.currentText()
        assert workspace is not None
        plane = workspace.shown_plane
        workspace.tool_of(Tracer).learner.catch_up()
        if scope == "the stack":
            image = workspace.document.image
            self.tool.propose(image.volume_through(plane), along=image.followed_axis(plane))
        elif len(free_axes(plane)) != 2:
            raise ValueError("Switch to the 2D view, or choose the stack.")
        elif scope == "this slice":
            self.tool.propose(plane)
        elif boxes.size_of(box := visible_box(workspace.viewer, workspace.labels)):
            self.tool.propose(plane, boxes.corners(box))
        else:
            raise ValueError("The image is out of view.")

    def accept(self) -> None:
        self.tool.accept(least_confidence=self.least.value() / 100)

    def discard(self) -> None:
        self.tool.discard()

    def show(self, settings: DenseSettings) -> None:
        self.form.show(settings)
        if not self.slider.isSliderDown():
            self.slider.blockSignals(True)
            self.slider.setValue(round(settings.reach * _NOTCHES))
            self.slider.blockSignals(False)

    def _on_slider(self) -> None:
        assert self._panel.workspace is not None
        reach = self.slider.value() / _NOTCHES
        if self.slider.isSliderDown():
            self.tool.preview_reach(reach, self._panel.workspace.shown_plane)
        else:
            self.tool.set_reach(reach)

    def _on_settings(self, settings: Any) -> None:
        self._panel.guarded(lambda: self.tool.configure(settings))()
