"""Everything that commands and panels need to read and write files."""

from pathlib import Path

import numpy as np

from .image import FileImage
from .reading import Layout, open_image, open_labels
from .text import read_points, read_settings, write_table
from .writing import check_output, replacing, write_image, write_overlay

__all__ = [
    "FileImage",
    "Layout",
    "check_output",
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


def read_labels(path: Path) -> np.ndarray:
    """All the ids."""
    return np.asarray(open_labels(path).array)
