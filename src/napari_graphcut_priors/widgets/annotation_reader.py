"""napari's reader for saved annotations: drag and drop, File > Open Folder, the command line."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import show_warning

from ..annotation.storage import archive
from .controls.file_bar import PLUGIN, ImageNotFound
from .viewer.calibration import layer_arguments

_PANELS = {"objects": "Objects", "layers": "Tissue layers", "regions": "Regions"}
"""By kind of annotation."""


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    is_ours = isinstance(path, str) and (
        Path(path).suffix == archive.SUFFIX or (Path(path) / archive.MANIFEST).is_file()
    )
    return _read if is_ours else None


def _read(name: str) -> list[Any]:
    """Go on with it in its panel. With no window or no image, there are only the labels."""
    manifest = archive.read_manifest(path := Path(name))
    if (viewer := napari.current_viewer()) is not None:
        title = _PANELS.get(manifest["kind"], _PANELS["objects"])
        dock, panel = viewer.window.add_plugin_dock_widget(PLUGIN, title)
        dock.show()
        try:
            panel.files.open_now(path)
        except ImageNotFound as error:
            show_warning(f"{error} These are its labels alone.")
        else:
            return [(None,)]  # napari's sign that there is nothing left to add
    doc = archive.load(path, partial=True)
    return [(doc.labels, {"name": path.stem, **layer_arguments(doc.image.geometry)}, "labels")]
