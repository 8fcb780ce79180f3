"""The line that says what has been learnt, and the buttons that pause, reset, load and save it."""

import html
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from ...annotation.document.state import PAUSED
from ...annotation.tools.learner import Learner
from ...annotation.tools.tracer import Tracer
from .host import Host
from .parts import Connections, delayed, plain_label, side_by_side

_LINES, _SUFFIX = 2, ".npz"


class LearningControls(QWidget):
    def __init__(self, panel: Host) -> None:
        super().__init__()
        self._panel, self.line = panel, plain_label()
        self.line.setMinimumWidth(1)
        self._later, self._listening = delayed(self, 0, self._attend), Connections(self)
        self._pause = panel.button("Pause", "Stop learning, and keep the model.", self._toggle)
        self._pause.native.setCheckable(True)
        self._buttons = [
            self._pause,
            panel.button("Reset", "Forget the model. The objects stay.", self._reset),
            panel.button("Load model…", "Use a model from other work.", self._load),
            panel.button("Save model…", "For other images, and for the commands.", self._save),
        ]
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(3)
        column.addWidget(self.line)
        column.addLayout(side_by_side(*self._buttons))

    def watch(self) -> None:
        """Follow the panel's annotation, which may be another by now, or none."""
        self._listening.clear()
        if self._panel.workspace is not None:
            doc = self._learner.document
            for signal in (doc.changed, doc.scheduler.busy_changed, self._learner.round_ended):
                self._listening.add((signal, self._outdate))
        self._outdate()

    def showEvent(self, event: Any) -> None:
        self.line.setFixedHeight(_LINES * self.line.fontMetrics().lineSpacing() + 6)
        super().showEvent(event)

    @property
    def _learner(self) -> Learner:
        assert self._panel.workspace is not None
        return self._panel.workspace.tool_of(Tracer).learner

    def _outdate(self) -> None:
        self._later.start()

    def _attend(self) -> None:
        text = ""
        if self._panel.workspace is not None:
            self._learner.attend()
            text = self._learner.summary
            self._pause.native.setChecked(self._learner.document.get(PAUSED))
        self.line.setText(text)
        self.line.setToolTip(f"<p>{html.escape(text)}</p>")

    def _toggle(self) -> None:
        self._learner.pause(not self._learner.document.get(PAUSED))

    def _reset(self) -> None:
        self._learner.reset()

    def _load(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Load a model")[0]:
            try:
                self._learner.load(Path(name))
            except OSError as error:
                self._panel.say(f"Could not load the model: {error}")

    def _save(self) -> None:
        if name := QFileDialog.getSaveFileName(self, "Save the model", f"model{_SUFFIX}")[0]:
            try:
                self._learner.save(Path(name))
            except OSError as error:
                self._panel.say(f"Could not save the model: {error}")
            else:
                self._panel.say(f"Saved the model as {name}.")
