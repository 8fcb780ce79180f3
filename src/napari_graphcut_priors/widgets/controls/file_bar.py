"""Save, open, export and recover."""

import html
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from magicgui import widgets
from napari import layers
from qtpy.QtWidgets import QFileDialog, QMessageBox, QVBoxLayout, QWidget
from superqt.utils import create_worker

from ...annotation.document.document import Document
from ...annotation.storage import archive, autosave
from ...annotation.storage.export import export
from ..viewer.calibration import restore
from ..viewer.napari_layers import image_of
from ..viewer.workspace import Workspace
from .host import Host
from .parts import plain_label, side_by_side


def _button(text: str, tooltip: str, action: Callable[[], None]) -> Any:
    button = widgets.PushButton(text=text, tooltip=tooltip)
    button.changed.connect(lambda: action())
    return button


class FileBar(QWidget):
    def __init__(self, panel: Host) -> None:
        super().__init__()
        self.panel, self.loading = panel, False
        self._buttons = [
            panel.button("Save", "Save labels, strokes, settings and the object list.", self.save),
            panel.button("Save as…", "Save under a new name.", self.save_as),
            _button("Open…", "Go on with a saved annotation.", self._ask_and_open),
            panel.button("Export…", "Write the labels, and a table of the objects.", self.export),
            _button("Recover", "Go on with that work.", self._recover),
            _button("Discard", "Delete that work for good.", self._discard),
            _button("Later", "Keep it, and show the next.", self._next_leftover),
        ]
        self.setLayout(row := side_by_side(*self._buttons[:4]))
        row.setContentsMargins(0, 0, 0, 0)

        self.banner, self._offer = QWidget(), plain_label()
        column = QVBoxLayout(self.banner)
        column.setContentsMargins(0, 0, 0, 6)
        column.addWidget(self._offer)
        column.addLayout(side_by_side(*self._buttons[4:]))
        self._leftovers = [x for x in autosave.leftovers() if panel.tool_class.suits(x.kind)]
        self._show_leftover()

    def save(self) -> None:
        assert self.panel.workspace is not None
        save_controller = self.panel.workspace.save_controller
        save_controller.save(save_controller.path) if save_controller.path else self.save_as()

    def save_as(self) -> None:
        workspace = self.panel.workspace
        assert workspace is not None
        if name := self._ask_name("Save the annotation", archive.SUFFIX):
            path = Path(name.removesuffix(archive.SUFFIX) + archive.SUFFIX)
            # The dialog asks before replacing a file, but this is a folder.
            if (
                path == workspace.save_controller.path
                or not path.exists()
                or self._may_replace(path)
            ):
                workspace.save_controller.save(path)

    def _may_replace(self, path: Path) -> bool:
        question = f"<p>{html.escape(path.name)} exists. Replace the work in it?</p>"
        return QMessageBox.question(self, "Save", question) == QMessageBox.StandardButton.Yes

    def export(self) -> None:
        workspace = self.panel.workspace
        assert workspace is not None
        if name := self._ask_name("Export as .tif or .zarr", "-labels.tif"):
            sources = (layer.source.path for layer in self.panel.viewer.layers)
            export(workspace.document, Path(name), [Path(path) for path in sources if path])

    def _ask_name(self, title: str, ending: str) -> str:
        """It suggests a name beside the image."""
        assert self.panel.workspace is not None
        image = self.panel.workspace.image
        source = Path(image.source.path or image.name.replace("/", "-"))
        return QFileDialog.getSaveFileName(self, title, f"{source.parent / source.stem}{ending}")[0]

    def _ask_and_open(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, f"Choose a {archive.SUFFIX} folder"):
            self.open(Path(name))

    def open(self, path: Path) -> bool:
        """Whether loading has begun."""
        self.loading = True  # opening the image must not start a blank annotation on it
        try:
            manifest = archive.read_manifest(path)
            if not self.panel.tool_class.suits(manifest["kind"]):
                raise ValueError(f"{path.name} was made in another panel. Open it there.")
            image = self._image_for(manifest, path)
        except (ValueError, OSError) as error:
            self.loading = False
            self.panel.say(str(error))
            return False
        self.load_in_background(image, partial(archive.load, path, image_of(image)), path)
        return True

    def load_in_background(
        self, image: layers.Image, load: Callable[[], Document], path: Path | None = None
    ) -> None:
        def loaded(document: Document) -> None:
            self.loading = False
            self.panel.adopt(Workspace(self.panel.viewer, image, document, path))

        def failed(error: Exception) -> None:
            self.loading = False
            self.panel.say(f"Could not open it: {error}")

        self.loading = True
        self.panel.say("Opening…")
        create_worker(load, _connect={"returned": loaded, "errored": failed})

    def _image_for(self, manifest: dict[str, Any], path: Path) -> layers.Image:
        """The open layer with the same pixels; else the file; else the one that the user finds."""
        viewer, saved = self.panel.viewer, manifest["image"]

        def matching(candidates: Any, strict: bool) -> layers.Image | None:
            for layer in candidates:
                image = image_of(layer) if isinstance(layer, layers.Image) else None
                fits = image is not None and list(image.shape) == manifest["shape"]
                if fits and image and (not strict or image.fingerprint == saved["fingerprint"]):
                    return layer
            return None

        layer = matching(viewer.layers, strict=True)
        for known in (saved.get("relative path"), saved.get("path")):
            if layer is None and known and (path.parent / known).exists():
                layer = matching(viewer.open(path.parent / known), strict=True)
        title = f"Where is the image {saved.get('name', '')}?"
        if layer is None and (found := QFileDialog.getOpenFileName(self, title)[0]):
            layer = matching(viewer.open(found), strict=False)
        if layer is None:
            raise ValueError(
                f"Its image, {saved.get('name', '')} of shape {tuple(manifest['shape'])}, was not "
                "found. Open that in napari, then try again."
            )
        restore(viewer, layer, saved)
        return layer

    def _show_leftover(self) -> None:
        self.banner.setVisible(bool(self._leftovers))
        for leftover in self._leftovers[:1]:
            when = f"{leftover.time:%d %b %H:%M}"
            self._offer.setText(f"There is unsaved work on {leftover.image_name}, from {when}.")

    def _next_leftover(self) -> None:
        del self._leftovers[0]
        self._show_leftover()

    def _still_left(self) -> bool:
        """Another panel may have recovered it meanwhile."""
        return self._leftovers[0].path in [x.path for x in autosave.leftovers()]

    def _recover(self) -> None:
        if not self._still_left() or self.open(self._leftovers[0].path):
            self._next_leftover()

    def _discard(self) -> None:
        if self._still_left():
            autosave.discard(self._leftovers[0].path)
        self._next_leftover()
