"""What every painting panel has: layer pickers, buttons with keys, settings and a status line."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

from magicgui import widgets
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QVBoxLayout, QWidget
from superqt import QCollapsible

from ...annotation.document.copying import copied
from ...annotation.document.strokes import OBJECT_INK
from ...annotation.tools.tool import Tool
from ...annotation.tools.warmup import make_room
from ...methods.common.settings import Settings
from ..controls.file_bar import FileBar
from ..controls.forms import SettingsForm
from ..controls.object_list import ObjectList
from ..controls.parts import (
    Connections,
    delayed,
    plain_label,
    report,
    scrolling_column,
    side_by_side,
)
from ..viewer.canvas import INK_COLOURS
from ..viewer.napari_layers import finest, image_of, unwrapped
from ..viewer.workspace import ReadOnly, Workspace

T = TypeVar("T", bound=Tool)

NEW_LAYER = "New layer"


class Panel(QWidget, Generic[T]):
    """Subclasses name their tool, and add rows of buttons."""

    tool_class: type[T]
    main_settings: ClassVar[tuple[str, ...]] = ()
    """These are always in view; the other settings are folded away."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        make_room()
        self.viewer: ViewerModel = unwrapped(napari_viewer)
        self.workspace: Workspace | None = None
        self._keys: dict[str, Callable[..., None]] = {}
        self.ink_buttons: dict[int, Any] = {}
        self._message, self._busy, self._progress_shown = "", False, 0.0
        self.listening, self._of_workspace = Connections(self), Connections(self)

        self.image_picker = widgets.ComboBox(
            label="Image", choices=self._images, tooltip="The image to segment."
        )
        self.labels_picker = widgets.ComboBox(
            label="Objects", choices=self._labels, tooltip="The layer that holds the results."
        )
        self.form = SettingsForm(self.tool_class.settings_class, self._on_settings)
        controls = dict(self.form.controls)
        main = [controls.pop(name) for name in self.main_settings]
        self._top = widgets.Container(widgets=[self.image_picker, self.labels_picker, *main])
        self._rest = widgets.Container(widgets=list(controls.values()))
        self.status = plain_label()
        self.status.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.body = QVBoxLayout()
        self.column = scrolling_column(self)
        self._top.margins = self._rest.margins = (0, 0, 0, 0)
        self.column.addWidget(self._top.native)
        self.column.addLayout(self.body)
        self.column.addWidget(self.status)
        self.progress = QProgressBar()
        self._cancel = self.button(
            "Cancel", "Stop. What is shown stays.", lambda: self.tool.cancel()
        )
        self._copy = widgets.PushButton(text="Make a writable copy", visible=False)
        self._copy.changed.connect(self._work_on_a_copy)
        self.files = FileBar(self)
        self.objects = ObjectList(self)
        self.column.insertWidget(0, self.files.banner)
        self.column.addWidget(self._copy.native)
        self.column.addLayout(side_by_side(self.progress, self._cancel.native))
        self.column.addWidget(self.files)
        self.fold("Object list", self.objects).toggled.connect(self.objects.set_active)
        self.fold("More settings", self._rest.native)
        self.column.addStretch()

        # Layers cannot be added while napari is still adding or removing one.
        self._later = delayed(self, 0, self._refresh_pickers)
        self._slow = delayed(self, 250, self._show_status)
        events = self.viewer.layers.events
        for emitter in (events.inserted, events.removed, events.moved, events.renamed):
            self.listening.add((emitter, self._on_layers_changed))
        self.image_picker.changed.connect(self._on_image_picked)
        self.labels_picker.changed.connect(self._on_labels_picked)

    # For subclasses

    @property
    def tool(self) -> T:
        assert self.workspace is not None
        return self.workspace.tool_of(self.tool_class)

    def start(self) -> None:
        """Call once the buttons are there."""
        self._refresh_pickers()

    def hint(self) -> str:
        """What the user can do now."""
        return ""

    def refresh(self) -> None:
        """Called after each change to the annotation."""

    def button(self, text: str, tooltip: str, action: Callable[[], None], key: str = "") -> Any:
        """A button whose action runs only when there is a workspace."""
        button = widgets.PushButton(text=f"{text} ({key})" if key else text, tooltip=tooltip)
        button.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys stay with the image
        button.changed.connect(self._guarded(action))
        if key:
            self.key(key, action)
        return button

    def key(self, key: str, action: Callable[[], None]) -> None:
        self._keys[key] = self._guarded(action)

    def inks(self, key: str, inks: dict[int, tuple[str, str]]) -> None:
        """A row of brushes, each with its name and tooltip. `key` goes from one to the next."""
        for ink, (name, tooltip) in inks.items():
            button = self.button(name, f"{tooltip} {key} switches.", partial(self.paint_with, ink))
            button.native.setCheckable(True)
            colour = INK_COLOURS[ink]
            button.native.setStyleSheet(f":checked {{ background: {colour}; color: black }}")
            self.ink_buttons[ink] = button
        self.row(
            *self.ink_buttons.values(),
            self.button("Switch", "Take the next brush.", self._next_ink, key),
        )

    def paint_with(self, ink: int) -> None:
        assert self.workspace is not None
        self.workspace.pick_up_brush(ink)
        self._show_ink()

    def with_pointed_object(self, action: Callable[[int], None], verb: str) -> None:
        workspace = self.workspace
        assert workspace is not None

        def act() -> None:
            if label := workspace.label_under_cursor():
                self.say("")
                action(label)
            else:
                self.say(f"There is no object under the cursor to {verb}.")

        self.at_pointer(act, verb)

    def at_pointer(self, act: Callable[[], None], verb: str) -> None:
        """Act where the cursor is or, after a button, at the next click."""
        assert self.workspace is not None
        if self.underMouse():
            self.say(f"Click the object to {verb}.")
            self.workspace.on_next_click(act)
        else:
            act()

    def row(self, *controls: Any) -> None:
        self.body.addLayout(side_by_side(*controls))

    def fold(self, title: str, content: QWidget) -> QCollapsible:
        section = QCollapsible(title)
        section.addWidget(content)
        for layout in filter(None, (section.layout(), section.content().layout())):
            layout.setContentsMargins(0, 0, 0, 0)
        self.column.addWidget(section)
        return section

    def say(self, message: str) -> None:
        self._message = message
        self._show_status()

    def activate(self) -> None:
        """Take over the strokes and the keys from any other panel."""
        if self.workspace is not None:
            self.workspace.use(self.tool)
            for key, action in self._keys.items():
                self.viewer.bind_key(key, action, overwrite=True)

    # Choosing layers

    def _images(self, _: Any = None) -> list[tuple[str, Any]]:
        return [(x.name, x) for x in self.viewer.layers if isinstance(x, layers.Image)]

    def _labels(self, _: Any = None) -> list[tuple[str, Any]]:
        found = [x for x in self.viewer.layers if isinstance(x, layers.Labels)]
        kept = [self.workspace.labels] if self.workspace else []
        offered = dict.fromkeys(x for x in found + kept if not Workspace.is_canvas(x))
        return [*((x.name, x) for x in offered), (NEW_LAYER, NEW_LAYER)]

    def _default_labels(self, image: layers.Image) -> layers.Labels | None:
        """The labels to start on; None for a new layer."""
        earlier = [w for w in Workspace.all_in(self.viewer) if w.image is image]
        earlier = [w for w in earlier if self.tool_class.suits(w.document.kind)]
        return earlier[-1].labels if earlier else None

    def _on_layers_changed(self) -> None:
        self._later.start()

    def _refresh_pickers(self) -> None:
        if self.workspace and self.workspace.image not in self.viewer.layers:
            self._attach(None)
        self._show_choices()
        # A blank layer that was made for want of a better one gives way when that arrives.
        own = self.workspace
        better = own and own.is_untouched and self._default_labels(own.image)
        if not self.files.loading and (own is None or (better and better is not own.labels)):
            self._on_image_picked()
        self._show_status()

    def _show_choices(self) -> None:
        with self.image_picker.changed.blocked(), self.labels_picker.changed.blocked():
            self.image_picker.reset_choices()
            self.labels_picker.reset_choices()
            if self.workspace:
                self.image_picker.value = self.workspace.image
                self.labels_picker.value = self.workspace.labels

    def _on_image_picked(self) -> None:
        if (image := self.image_picker.value) is not None:
            self.open(image, self._default_labels(image))

    def _on_labels_picked(self) -> None:
        if (image := self.image_picker.value) is not None:
            labels = self.labels_picker.value
            self.open(image, None if labels == NEW_LAYER else labels)

    def open(self, image: layers.Image, labels: layers.Labels | None) -> None:
        """Work on these layers."""
        self._copy.visible = False
        try:
            workspace = None if labels is None else Workspace.of(labels)
            workspace = workspace or Workspace(self.viewer, image, labels)
            workspace.tool_of(self.tool_class)
            workspace.set_image(image)
        except ValueError as error:
            if isinstance(error, ReadOnly):
                self._copy.visible, self._read_only = True, (image, cast(layers.Labels, labels))
            self.say(str(error))
        else:
            self._attach(workspace)
        self._show_choices()

    def adopt(self, workspace: Workspace) -> None:
        """Work on a workspace that was made elsewhere."""
        self._attach(workspace)
        self._show_choices()

    def _work_on_a_copy(self) -> None:
        image, labels = self._read_only
        self._copy.visible = False
        self.files.load_in_background(image, partial(copied, finest(labels), image_of(image)))
        labels.visible = False

    def _attach(self, workspace: Workspace | None) -> None:
        self._of_workspace.clear()
        if workspace is not None:
            doc = workspace.document
            self._of_workspace.add(
                (doc.changed, self._on_changed),
                (doc.notice, self.say),
                (doc.scheduler.failed, self._on_failure),
                (doc.scheduler.busy_changed, self._on_busy),
                (doc.scheduler.progressed, self._on_progress),
                (workspace.save_controller.notice, self.say),
                (workspace.painted, self._forget_message),
                (workspace.brush_changed, self._show_ink),
            )
        if self.workspace not in (None, workspace):
            self._release()
        self.workspace, self._message, self._busy = workspace, "", False
        if workspace is not None:
            self.activate()
            self.paint_with(OBJECT_INK)
            self._on_changed()

    def _release(self) -> None:
        if self.workspace is not None and self.workspace.tool is self.tool:
            self.workspace.put_away()
        self._release_keys()

    def _release_keys(self) -> None:
        for key, action in list(self.viewer.keymap.items()):
            if action in self._keys.values():
                del self.viewer.keymap[key]

    # Events

    def _guarded(self, action: Callable[[], None]) -> Callable[..., None]:
        def run(*_: Any) -> None:
            if self.workspace is not None:
                self.say("")
                self.activate()
                self.workspace.show_layers()
                action()

        return run

    def _next_ink(self) -> None:
        inks = list(self.ink_buttons)
        chosen = [ink for ink in inks if self.ink_buttons[ink].native.isChecked()]
        self.paint_with(inks[(inks.index(chosen[0]) + 1) % len(inks)] if chosen else inks[0])

    def _show_ink(self) -> None:
        for ink, button in self.ink_buttons.items():
            mine = self.workspace is not None and self.workspace.tool is self.tool
            button.native.setChecked(
                mine and self.workspace is not None and self.workspace.ink == ink
            )

    def _on_settings(self, settings: Settings) -> None:
        self._guarded(lambda: self.tool.configure(settings))()

    def _on_changed(self) -> None:
        if self.workspace is not None:
            self.form.show(self.workspace.document.settings(self.tool_class.settings_class))
            self.refresh()
            self.objects.outdate()
            self._show_status()

    def _on_failure(self, error: Exception) -> None:
        report(error, self.say)

    def _forget_message(self) -> None:
        self._message = ""

    def _on_busy(self, busy: bool) -> None:
        self._busy = busy
        self._slow.start() if busy else self._slow.stop()
        self.progress.setRange(0, 0)
        self._show_status()

    def _on_progress(self, done: int, total: int) -> None:
        if time.monotonic() > self._progress_shown + 0.1:  # each update repaints the window
            self._progress_shown = time.monotonic()
            self.progress.setRange(0, total)
            self.progress.setValue(done)

    def _show_status(self) -> None:
        busy = self._busy and not self._slow.isActive()
        for control in (self.progress, self._cancel.native):
            control.setVisible(busy)
        if self.workspace is None:
            text = self._message or "Open an image to begin."
        elif busy:
            first = not self.workspace.ready.done()
            text = (
                "Getting ready; the first time takes a while. Your strokes are kept."
                if first
                else "Working…"
            )
        else:
            text = self._message or self.hint()
        self.status.setText(text)

    def showEvent(self, event: Any) -> None:
        if not event.spontaneous():
            self.activate()
        super().showEvent(event)

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # closed, and not just minimized
            self._release_keys()
        super().hideEvent(event)
