"""Everything that commands and panels need to read and write files."""

from pathlib import Path

import numpy as np
from natsort import natsorted

from .formats import is_image
from .image import FileImage
from .reading import Layout, open_image, open_labels
from .text import POINT_LISTS, read_points, read_settings, write_table
from .writing import check_output, replacing, write_image, write_overlay

__all__ = [
    "FileImage",
    "Layout",
    "check_output",
    "listed",
    "open_image",
    "open_labels",
    "read_labels",
    "read_points",
    "read_settings",
    "replacing",
    "write_image",
    "write_overlay",
    "write_table",
]


def listed(folder: Path, lists_too: bool = False) -> list[Path]:
    """The images in a folder, and perhaps its point lists, in natural order."""
    visible = (path for path in folder.resolve().iterdir() if not path.name.startswith("."))
    wanted = (p for p in visible if is_image(p) or (lists_too and p.suffix.lower() in POINT_LISTS))
    return natsorted(wanted, key=lambda path: path.name)


def read_labels(path: Path) -> np.ndarray:
    """All the ids."""
    return np.asarray(open_labels(path).array)
