"""Small arrays as text."""

import base64
import io
import zipfile
import zlib
from collections.abc import Iterable

import numpy as np


def packed(arrays: Iterable[np.ndarray]) -> str:
    """So that they can be saved and undone as a setting."""
    np.savez_compressed(buffer := io.BytesIO(), *arrays)
    return base64.b64encode(buffer.getvalue()).decode()


def unpacked(text: str) -> list[np.ndarray]:
    try:
        return list(np.load(io.BytesIO(base64.b64decode(text))).values()) if text else []
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ValueError("The saved target or templates are damaged. Take them again.") from None
