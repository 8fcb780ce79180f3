"""Save, open, export and recover."""

import html
import itertools
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from magicgui import widgets
from napari import layers
from napari.settings import get_settings
from napari.utils.key_bindings import coerce_keybinding
from npe2.plugin_manager import iter_compatible_readers
from qtpy.QtCore import QEvent, QObject
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QFileDialog, QMessageBox, QVBoxLayout, QWidget
from superqt.utils import create_worker

from ...annotation.document.document import Document
from ...annotation.storage import archive, autosave
from ...annotation.storage.export import FILTERS, export
from ...io.formats import stem
from ..panels.keys import Key
from ..viewer.calibration import restore
from ..viewer.napari_layers import grid_shape, image_of, main_window
from ..viewer.workspace import Workspace
from .host import Host
from .parts import Connections, delayed, plain_label, side_by_side

PLUGIN = "napari-graphcut-priors"
Loaded = tuple[Document, list[str]]
"""With the parts of its folder that were lost."""


class ImageNotFound(ValueError):
    pass


class _SaveShortcut(QObject):
    """Lets Ctrl+S reach the viewer's key bindings, if it is among them, and not napari's menu."""

    def __init__(self, bar: "FileBar") -> None:
        super().__init__(bar)
        self._viewer = bar.panel.viewer
        if window := main_window(self._viewer):
            window.installEventFilter(self)

    def eventFilter(self, _: Any, event: Any) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and event.matches(QKeySequence.StandardKey.Save)
            and coerce_keybinding(Key.SAVE) in self._viewer.keymap
        ):
            event.accept()
            return True
        return False


def _button(text: str, tooltip: str, action: Callable[[], None]) -> Any:
    button = widgets.PushButton(text=text, tooltip=tooltip)
    button.changed.connect(lambda: action())
    return button


class FileBar(QWidget):
    def __init__(self, panel: Host) -> None:
        super().__init__()
        self.panel, self.loading = panel, False
        self._buttons = [
            panel.button("Save", "Save labels, strokes, settings and objects. Ctrl+S.", self.save),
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
        self._leftovers: list[autosave.Leftover] = []
        self._put_off: set[Path] = set()
        self.banner.hide()
        self._later = delayed(self, 1, self._find_leftovers)
        self._listening, events = Connections(self), panel.viewer.layers.events
        for signal in (events.inserted, events.removed, autosave.released):
            self._listening.add((signal, self._outdate_leftovers))
        self._later.start()
        panel.key(Key.SAVE, self.save)
        _SaveShortcut(self)

    def save(self) -> None:
        assert self.panel.workspace is not None
        save_controller = self.panel.workspace.save_controller
        save_controller.save(save_controller.path) if save_controller.path else self.save_as()

    def save_as(self) -> None:
        workspace = self.panel.workspace
        assert workspace is not None
        controller = workspace.save_controller
        beside = controller.path or self._beside_image(archive.SUFFIX)
        if name := QFileDialog.getSaveFileName(self, "Save the annotation", str(_free(beside)))[0]:
            # Given the name of a folder that exists, the dialog goes into it.
            name = str(archive.enclosing(Path(name)))
            path = Path(name.removesuffix(archive.SUFFIX) + archive.SUFFIX).resolve()
            own = path == controller.path
            own = own and archive.revision(path) == workspace.document.revisions.get(path)
            if own or not path.exists():
                controller.save(path)
            elif self._may_replace(path):
                controller.save(path, replace=True)
            _prefer_our_reader()

    def _may_replace(self, path: Path) -> bool:
        question = f"<p>{html.escape(path.name)} exists. Replace the work in it?</p>"
        return QMessageBox.question(self, "Save", question) == QMessageBox.StandardButton.Yes

    def export(self) -> None:
        workspace = self.panel.workspace
        assert workspace is not None
        suggested = str(self._beside_image("-labels.tif"))
        title = "Export labels or meshes"
        if name := QFileDialog.getSaveFileName(self, title, suggested, FILTERS)[0]:
            sources = (layer.source.path for layer in self.panel.viewer.layers)
            export(workspace.document, Path(name), [Path(path) for path in sources if path])

    def _beside_image(self, ending: str) -> Path:
        assert self.panel.workspace is not None
        image = self.panel.workspace.image
        source = Path(image.source.path or image.name.replace("/", "-"))
        return archive.enclosing(source.resolve()).parent / f"{stem(source)}{ending}"

    def _ask_and_open(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, f"Choose a {archive.SUFFIX} folder"):
            self.open(archive.enclosing(Path(name)))

    def open(self, path: Path) -> None:
        try:
            image = self._prepare(path, ask=True)
        except (ValueError, OSError) as error:
            self.panel.say(str(error))
        else:
            if image is not None:
                self._in_background(image, partial(archive.salvage, path, image_of(image)), path)

    def open_now(self, path: Path) -> None:
        """For napari's reader, which has to wait for its layers and to raise its errors."""
        if (image := self._prepare(path, ask=False)) is not None:
            self._adopt(image, path, archive.salvage(path, image_of(image)))

    def load_in_background(self, image: layers.Image, load: Callable[[], Document]) -> None:
        self._in_background(image, lambda: (load(), []), None)

    def _prepare(self, path: Path, ask: bool) -> layers.Image | None:
        """The image to load it on. None if it is open already; the panel then has it."""
        manifest = archive.read_manifest(path)
        if not self.panel.tool_class.suits(manifest["kind"]):
            raise ValueError(f"{path.name} was made in another panel. Open it there.")
        for workspace in Workspace.all_in(self.panel.viewer):
            known = workspace.document.revisions.get(path.resolve())
            current = not workspace.save_controller.unsaved and known == archive.revision(path)
            if current and workspace.image in self.panel.viewer.layers:
                self.panel.adopt(workspace)
                return None
        self.loading = True  # opening the image must not start a blank annotation on it
        try:
            return self._image_for(manifest, path, ask)
        finally:
            self.loading = False

    def _in_background(
        self, image: layers.Image, load: Callable[[], Loaded], path: Path | None
    ) -> None:
        def loaded(found: Loaded) -> None:
            try:
                self._adopt(image, path, found)
            except (ValueError, OSError) as error:
                failed(error)
            self.loading = False

        def failed(error: Exception) -> None:
            self.loading = False
            self.panel.say(f"Could not open it: {error}")

        self.loading = True
        self.panel.say("Opening…")
        create_worker(load, _connect={"returned": loaded, "errored": failed})

    def _adopt(self, image: layers.Image, path: Path | None, found: Loaded) -> None:
        document, lost = found
        # A damaged folder is left as it is, for its missing files may still turn up.
        self.panel.adopt(Workspace(self.panel.viewer, image, document, None if lost else path))
        if lost and path:
            self.panel.say(f"{archive.describe_damage(path, lost)} This is what is intact.")
        self._find_leftovers()

    def _image_for(self, manifest: dict[str, Any], path: Path, ask: bool) -> layers.Image:
        """The open layer with the same pixels; else the file; else the one that the user finds."""
        viewer, saved = self.panel.viewer, manifest["image"]

        def read(file: Path) -> list[layers.Layer]:
            """With the reader that it had, since another may order the axes otherwise."""
            return open_file(viewer, file, saved.get("reader"))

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
                layer = matching(read((path.parent / known).resolve()), strict=True)
        title = f"Where is the image {saved.get('name', '')}?"
        if layer is None and ask and (found := QFileDialog.getOpenFileName(self, title)[0]):
            layer = matching(read(Path(found)), strict=False)
        if layer is None:
            raise ImageNotFound(
                f"Its image, {saved.get('name', '')} of shape {tuple(manifest['shape'])}, was not "
                "found. Open that in napari, then try again."
            )
        restore(viewer, layer, saved)
        return layer

    def _outdate_leftovers(self) -> None:
        self._later.start()

    def _find_leftovers(self) -> None:
        """Work on the panel's image comes first, then that on other open images."""
        images = [x for x in self.panel.viewer.layers if isinstance(x, layers.Image)]
        own = self.panel.workspace and self.panel.workspace.image

        def rank(leftover: autosave.Leftover) -> int:
            shape, saved = leftover.manifest["shape"], leftover.manifest["image"]
            alike = [x for x in images if list(grid_shape(x)) == shape]
            same = [x for x in alike if image_of(x).fingerprint == saved["fingerprint"]]
            return 0 if own in same else 1 if same else 2

        found = (x for x in autosave.leftovers() if x.path not in self._put_off)
        suited = (x for x in found if self.panel.tool_class.suits(x.manifest["kind"]))
        self._leftovers = sorted(suited, key=rank)
        self.banner.setHidden(not self._leftovers)
        self._offer.setText(self._leftovers[0].summary if self._leftovers else "")

    def _next_leftover(self) -> None:
        self._put_off.add(self._leftovers[0].path)
        self._find_leftovers()

    def _still_left(self) -> bool:
        """Another panel may have recovered it meanwhile."""
        return self._leftovers[0].path in [x.path for x in autosave.leftovers()]

    def _recover(self) -> None:
        if self._still_left() and not self.loading:
            self.open(self._leftovers[0].path)
        else:
            self._find_leftovers()

    def _discard(self) -> None:
        if self._still_left() and not self.loading:
            self._leftovers[0].discard()
        self._find_leftovers()


def _free(path: Path) -> Path:
    """A name like `path` that is not taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def _prefer_our_reader() -> None:
    """napari's own reader claims every folder, so napari would ask which to use at each drop."""
    plugins = get_settings().plugins
    if (pattern := f"*{archive.SUFFIX}{os.sep}") not in plugins.extension2reader:
        plugins.extension2reader = {**plugins.extension2reader, pattern: PLUGIN}


def open_file(
    viewer: Any, file: Path, reader: str | None = PLUGIN, **arguments: Any
) -> list[layers.Layer]:
    """With that plugin's reader if it takes such a file, and else with napari's own."""
    able = {found.plugin_name for found in iter_compatible_readers(str(file))}
    return viewer.open(file, plugin=reader if reader in able else "napari", **arguments)
