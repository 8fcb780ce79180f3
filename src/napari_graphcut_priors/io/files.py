"""Reading images and writing labels."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tifffile

TIFF = (".tif", ".tiff")


def read_image(path: Path) -> tuple[np.ndarray, int | None]:
    """The pixels, and the axis that holds colours, if the file says there is one."""
    if path.suffix.lower() not in TIFF:
        image = iio.imread(path)
        return image, 2 if image.ndim == 3 else None
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        colours = [axis for axis, name in enumerate(series.axes) if name in "SC"]
        return series.asarray(), colours[0] if colours else None


def read_labels(path: Path) -> np.ndarray:
    """The stored ids. A palette's colours are ignored."""
    if path.suffix.lower() in TIFF:
        return tifffile.imread(path)
    return iio.imread(path, mode=iio.immeta(path)["mode"])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of `path` once it is complete."""
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_labels(path: Path, labels: np.ndarray) -> None:
    if path.suffix.lower() not in TIFF:
        raise ValueError(f"Labels are written as TIFF, so name the output .tif, not {path.name}.")
    with replacing(path) as partial:
        tifffile.imwrite(partial, labels, photometric="minisblack", compression="zlib")


def write_overlay(path: Path, image: np.ndarray, labels: np.ndarray) -> None:
    """A picture of a 2D image with its objects tinted."""
    from skimage import color, exposure  # slow to import

    grey = exposure.rescale_intensity(image.astype(float), out_range=(0, 1))
    with replacing(path) as partial:
        iio.imwrite(partial, np.uint8(255 * color.label2rgb(labels, grey, alpha=0.35)))
