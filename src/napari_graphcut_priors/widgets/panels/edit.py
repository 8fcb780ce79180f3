"""The panel that corrects any Labels layer."""

from napari import layers
from napari.components import ViewerModel

from ...annotation.document.strokes import BACKGROUND_INK, OBJECT_INK, SPLIT_INK
from ...annotation.tools.editor import Editor
from ..viewer.napari_layers import finest, image_of
from ..viewer.workspace import Workspace
from .panel import Panel


class EditPanel(Panel[Editor]):
    tool_class = Editor
    main_settings = ("boundary", "extent")

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.inks(
            "G",
            {
                OBJECT_INK: ("Grow", "Paint on what the object lacks."),
                BACKGROUND_INK: ("Trim", "Paint on what is no object."),
                SPLIT_INK: ("Split", "Paint on a part that should be an object of its own."),
            },
        )
        pointed = self.with_pointed_object
        self.row(
            self.button("Pick", "Choose the object to grow or merge into.", self.pick, "U"),
            self.button(
                "Merge",
                "Join the object that you point at to the picked one.",
                lambda: pointed(self.tool.merge, "merge"),
                "J",
            ),
            self.button(
                "Delete",
                "Remove the object that you point at.",
                lambda: pointed(self.tool.delete, "delete"),
                "Q",
            ),
            self.button(
                "Lock",
                "Lock or unlock the object that you point at.",
                lambda: pointed(self.tool.toggle_lock, "lock"),
                "N",
            ),
        )
        self.start()

    def pick(self) -> None:
        assert self.workspace is not None
        if self.underMouse() or self.workspace.label_under_cursor():
            self.with_pointed_object(self.tool.pick, "pick")
        else:
            self.tool.pick(None)

    def hint(self) -> str:
        if self.tool.picked:
            return f"Object {self.tool.picked} is picked. Pick the background to let go of it."
        return "Paint to correct. A stroke grows the object that it starts in. Ctrl+Z undoes."

    def _default_labels(self, image: layers.Image) -> layers.Labels | None:
        """The selected Labels layer of the image's shape, or else the topmost."""
        fitting = [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, layers.Labels)
            and not Workspace.is_canvas(layer)
            and tuple(finest(layer).shape) == image_of(image).shape
            and ((used := Workspace.of(layer)) is None or Editor.suits(used.document.kind))
        ]
        active = self.viewer.layers.selection.active
        return active if active in fitting else fitting[-1] if fitting else None
