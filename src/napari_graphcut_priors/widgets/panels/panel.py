"""What every painting panel has: layer pickers, buttons with keys, settings and a status line."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast
from weakref import WeakSet

from magicgui import widgets
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QVBoxLayout, QWidget
from superqt import QCollapsible

from ...annotation.document.copying import copied
from ...annotation.document.strokes import OBJECT_INK
from ...annotation.tools.tool import Tool
from ...annotation.warmup.compiling import make_room, warm_up_early
from ...methods.common.settings import Settings
from ..controls.column import scrolling_column
from ..controls.file_bar import FileBar
from ..controls.footer import Footer
from ..controls.forms import SettingsForm
from ..controls.image_inputs import ImageInputs
from ..controls.layer_picker import as_labels, layer_picker, place_loose_labels
from ..controls.object_list import ListSection, ObjectList
from ..controls.parts import Connections, delayed, report, side_by_side
from ..viewer.calibration import lend_geometry
from ..viewer.canvas import INK_COLOURS
from ..viewer.napari_layers import finest, image_of, unwrapped
from ..viewer.workspace import ReadOnly, Workspace
from .keys import Bindings, spelled

T = TypeVar("T", bound=Tool)

NEW_LAYER = "New layer"
_SHOWN: "WeakSet[Panel[Any]]" = WeakSet()


class Panel(QWidget, Generic[T]):
    """Subclasses name their tool, and add rows of buttons."""

    tool_class: type[T]
    layer_name: ClassVar[str] = "Objects"
    """Of the layers that it makes."""
    main_settings: ClassVar[tuple[str, ...]] = ()
    """These are always in view; the other settings are folded away."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        make_room()
        self.viewer: ViewerModel = unwrapped(napari_viewer)
        if not self.viewer.layers:
            warm_up_early(self.tool_class.__module__)
        self.workspace: Workspace | None = None
        self._keys, self._active, self._closed = Bindings(self.viewer), False, False
        self._last_ink = OBJECT_INK
        self.ink_buttons: dict[int, Any] = {}
        self._message, self._busy = "", False
        self.listening, self._of_workspace = Connections(self), Connections(self)

        self.image_picker = layer_picker(
            self.viewer, "Image", "The image to segment.", layers.Image
        )
        self.labels_picker = layer_picker(
            self.viewer,
            self.layer_name,
            "The layer that holds the results.",
            layers.Labels,
            last=(NEW_LAYER,),
            kept=lambda: [self.workspace.labels] if self.workspace else [],
        )
        self.inputs = ImageInputs(self.viewer)
        self.inputs.refused.connect(self.say)
        self.form = SettingsForm(self.tool_class.settings_class, self._on_settings)
        controls = dict(self.form.controls)
        main = [controls.pop(name) for name in self.main_settings]
        self._top = widgets.Container(widgets=[self.image_picker, self.labels_picker, *main])
        self._rest = widgets.Container(widgets=list(controls.values()))
        self.body = QVBoxLayout()
        self.column = scrolling_column(self, self.inputs)
        self._top.margins = self._rest.margins = (0, 0, 0, 0)
        self.column.addWidget(self._top.native)
        self.column.addWidget(self.inputs)
        self.column.addLayout(self.body)
        self.footer = Footer(
            self.button("Take the brush and keys", "Another panel has them.", lambda: None),
            self.button("Cancel", "Stop. What is shown stays.", lambda: self.tool.cancel()),
        )
        self.status, self._copy = self.footer.status, self.footer.copy
        self._copy.changed.connect(self._work_on_a_copy)
        self.files = FileBar(self)
        self.objects = ObjectList(self)
        self.list_section = ListSection(self.objects)
        self.list_section.header.toggled.connect(self._on_list_toggled)
        self.column.addWidget(self.list_section)
        self.fold("More settings", self._rest.native)
        self.column.addStretch()
        # These stay in view while the column scrolls.
        frame: Any = self.layout()
        for part in (self.files.banner, self.files, self.footer):
            frame.addWidget(part)

        # Layers cannot be added while napari is still adding or removing one.
        self._later = delayed(self, 0, self._refresh_pickers)
        self._slow = delayed(self, 250, self._show_status)
        events = self.viewer.layers.events
        for emitter in (events.inserted, events.removed, events.moved, events.renamed):
            self.listening.add((emitter, self._on_layers_changed))
        self._reselected = delayed(self, 0, self._follow_selection)
        self.listening.add((self.viewer.layers.selection.events.active, self._on_selected))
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

    def attached(self) -> None:
        """Called when the panel has another workspace, or none."""

    def button(self, text: str, tooltip: str, action: Callable[[], None], key: str = "") -> Any:
        """A button whose action runs only when there is a workspace."""
        caption = f"{text} ({spelled(key, short=True)})" if key else text
        button = widgets.PushButton(text=caption, tooltip=tooltip)
        button.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys stay with the image
        button.changed.connect(self.guarded(action))
        if key:
            self.key(key, action)
        return button

    def key(self, key: str, action: Callable[[], None]) -> None:
        self._keys.actions[key] = self.guarded(action)

    def inks(self, key: str, inks: dict[int, tuple[str, str]]) -> list[Any]:
        """Buttons for brushes, each with its name and tooltip. `key` goes from one to the next."""
        for ink, (name, tooltip) in inks.items():
            tooltip += f" {spelled(key)} switches."
            button = self.button(name, tooltip, partial(self.paint_with, ink))
            button.native.setCheckable(True)
            colour = INK_COLOURS[ink]
            button.native.setStyleSheet(f":checked {{ background: {colour}; color: black }}")
            self.ink_buttons[ink] = button
        self.key(key, partial(self._next_ink, list(inks)))
        return [self.ink_buttons[ink] for ink in inks]

    def paint_with(self, ink: int) -> None:
        assert self.workspace is not None
        self._last_ink = ink
        self.workspace.pick_up_brush(ink)
        self._show_ink()

    def picked(self, label: int) -> None:
        """napari's picker was used on the strokes layer, over this id."""
        self.paint_with(label or self._last_ink)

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
        if self.viewer.dims.ndisplay == 3:
            self.say(f"Switch to the 2D view to point at what to {verb}.")
        elif self.underMouse():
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
        """Take over the brush and the keys from any other panel."""
        if self.workspace is None or self._closed:
            return
        for other in self._others():
            other._deactivate()
        self.workspace.use(self.tool)
        self._keys.bind()
        if not self._active:
            self._active = True
            self.paint_with(self._last_ink)
            self._show_status()

    # Choosing layers

    def _default_labels(self, image: layers.Image) -> layers.Labels | None:
        """The labels to start on; None for a new layer."""
        earlier = [w for w in Workspace.all_in(self.viewer) if w.image is image]
        earlier = [w for w in earlier if self.tool_class.suits(w.document.kind)]
        return earlier[-1].labels if earlier else None

    def _on_layers_changed(self) -> None:
        if not self._closed:
            self._later.start()

    def _refresh_pickers(self) -> None:
        if self.workspace and self.workspace.image not in self.viewer.layers:
            self._attach(None)
        place_loose_labels(self.viewer)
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
        self.inputs.show_layer(self.image_picker.value)

    def _on_image_picked(self) -> None:
        if (image := self.image_picker.value) is not None:
            self.open(image, self._default_labels(image))

    def _on_labels_picked(self) -> None:
        if (image := self.image_picker.value) is not None:
            labels = self.labels_picker.value
            if labels is image:
                self.say(f"{image.name} is the image. Pick another under Image first.")
                self._show_choices()
                return
            if isinstance(labels, layers.Image):
                labels = as_labels(self.viewer, labels)
            self.open(image, None if labels == NEW_LAYER else labels)

    def open(self, image: layers.Image, labels: layers.Labels | None) -> None:
        """Work on these layers."""
        self._copy.visible = False
        try:
            workspace = None if labels is None else Workspace.of(labels)
            if labels is not None and workspace is None:
                lend_geometry(labels, image)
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
                (doc.scheduler.progressed, self.footer.show_progress),
                (workspace.save_controller.notice, self.say),
                (workspace.closed, self._on_closed),
                (workspace.painted, self._forget_message),
                (workspace.brush_changed, self._show_ink),
                (workspace.canvas.picked, self._on_picked),
                (workspace.canvas.refused, self.say),
            )
        if self.workspace not in (None, workspace):
            self._release()
            self.objects.objects.clear()
        self.workspace, self._message, self._busy = workspace, "", False
        self.attached()
        if workspace is not None:
            workspace.canvas.layer.name = f"{self.layer_name} strokes"
            self.activate()
            self.paint_with(OBJECT_INK)
            self._on_changed()

    def _on_closed(self) -> None:
        self._attach(None)
        self._show_choices()

    def _release(self) -> None:
        if self.workspace is not None and self.workspace.tool is self.tool:
            self.workspace.put_away()
        self._deactivate()

    def _deactivate(self) -> None:
        self._keys.release()
        if self._active:
            self._active = False
            self._show_status()

    def _others(self) -> "list[Panel[Any]]":
        return [panel for panel in _SHOWN if panel is not self and panel.viewer is self.viewer]

    # Events

    def guarded(self, action: Callable[[], None]) -> Callable[..., None]:
        def run(*_: Any) -> None:
            if self.workspace is not None:
                self.say("")
                self.activate()
                self.workspace.show_layers()
                try:
                    action()
                except ValueError as error:
                    self.say(str(error))

        return run

    def _next_ink(self, inks: list[int]) -> None:
        assert self.workspace is not None
        ink = self.workspace.ink
        self.paint_with(inks[(inks.index(ink) + 1) % len(inks)] if ink in inks else inks[0])

    def _on_selected(self) -> None:
        self._reselected.start()

    def _follow_selection(self) -> None:
        """The keys go with the strokes layer that the user selects."""
        selected = self.viewer.layers.selection.active
        if not self._active and self.workspace and selected is self.workspace.canvas.layer:
            self.activate()

    def _on_picked(self) -> None:
        assert self.workspace is not None
        self.picked(self.workspace.label_under_cursor())

    def _on_list_toggled(self, unfolded: bool) -> None:
        self.column.setStretchFactor(self.list_section, int(unfolded))

    def _show_ink(self) -> None:
        for ink, button in self.ink_buttons.items():
            mine = self.workspace is not None and self.workspace.tool is self.tool
            button.native.setChecked(
                mine and self.workspace is not None and self.workspace.ink == ink
            )

    def _on_settings(self, settings: Settings) -> None:
        self.guarded(lambda: self.tool.configure(settings))()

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
        self.footer.show_progress(0, 0)
        self._show_status()

    def _show_status(self) -> None:
        busy = self._busy and not self._slow.isActive()
        self.footer.show_state(busy, self._active, self.workspace is not None)
        if self.workspace is None:
            text = self._message or "Open an image to begin."
        elif busy:
            first = not self.workspace.ready.done()
            text = (
                "Getting ready; the first time takes a while. Your strokes are kept."
                if first
                else self.workspace.document.scheduler.activity or "Working…"
            )
        else:
            text = self._message or self.hint()
        self.footer.say(text)

    def showEvent(self, event: Any) -> None:
        if not event.spontaneous():
            _SHOWN.add(self)
            reopened, self._closed = self._closed, False
            if reopened:
                self._refresh_pickers()
            self.activate()
        super().showEvent(event)

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # closed, and not just minimized
            _SHOWN.discard(self)
            self._closed, was_active = True, self._active
            self._release()
            for other in self._others()[:was_active]:
                other.activate()
        super().hideEvent(event)
