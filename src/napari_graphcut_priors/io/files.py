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
    "read_image",
    "read_labels",
    "read_points",
    "read_settings",
    "replacing",
    "write_image",
    "write_labels",
    "write_overlay",
    "write_table",
]

write_labels = write_image


def read_image(path: Path) -> tuple[np.ndarray, int | None]:
    """All the pixels, and the axis that holds channels."""
    image = open_image(path)
    return np.asarray(image.array), image.channel_axis


def read_labels(path: Path) -> np.ndarray:
    """All the ids."""
    return np.asarray(open_labels(path).array)
