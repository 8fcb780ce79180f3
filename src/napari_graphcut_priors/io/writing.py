"""Writing results so that a failure leaves what was there, and no input is ever replaced."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..image.geometry import Geometry
from .arrays import arranged
from .containers import is_zarr, write_zarr
from .formats import NIFTI, extra, has_suffix, on_disk
from .image import FileImage
from .tiff import write_tiff
from .volumes import write_nifti

IMAGE_OUTPUTS = (".tif", ".tiff", ".zarr", *NIFTI)
_LEFT_BY_FILE_BROWSERS = ("thumbs.db", "desktop.ini", ".ds_store", ".directory", "._")

FIGURES = (".png", ".pdf", ".svg")


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or would harm an input."""
    target = path.resolve()
    for given in inputs:
        source = on_disk(given).resolve()
        if _lies_in(source, target):
            raise ValueError(f"{path} is an input, or holds one. Choose another name for it.")
        if _lies_in(target, source):
            raise ValueError(f"{path} lies in the input {given}. Choose another folder for it.")
    if not target.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    if path.is_dir() and not (has_suffix(path, ".zarr") and _is_one_array(path)):
        raise ValueError(f"{path} is a folder that holds other data. Choose another name.")


def _lies_in(path: Path, other: Path) -> bool:
    return other.exists() and any(p.exists() and p.samefile(other) for p in (path, *path.parents))


def _is_one_array(folder: Path) -> bool:
    """Whether it is empty, or a Zarr such as `write_image` makes."""
    names = {entry.name for entry in folder.iterdir()}
    names = {name for name in names if not name.lower().startswith(_LEFT_BY_FILE_BROWSERS)}
    return not names or (is_zarr(folder) and names == {"zarr.json", "0"})


def check_image_name(path: Path) -> None:
    if not has_suffix(path, IMAGE_OUTPUTS):
        raise ValueError(
            "Results are written as OME-TIFF, OME-Zarr or NIfTI, so name the output .tif, .zarr "
            f"or .nii.gz, not {path.name}."
        )
    if has_suffix(path, NIFTI):
        extra("nibabel")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file or folder that takes the place of `path` once it is complete."""
    partial, old = (path.with_name(f".{os.getpid()}{tag}.{path.name}") for tag in ("", ".old"))
    try:
        yield partial
        for written in filter(Path.is_file, (partial, *partial.rglob("*"))):
            with written.open("rb+") as file:
                os.fsync(file)
        if partial.is_dir() and path.exists():  # no system renames a folder over another
            path.replace(old)
        partial.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.replace(path)
        for left in (partial, old):
            shutil.rmtree(left) if left.is_dir() and not left.is_symlink() else left.unlink(True)


def write_image(path: Path, array: Any, like: FileImage | Geometry | None = None) -> None:
    """Labels or a map, with the axes, the pixel size and the place of the image `like`.

    It is read plane by plane, so it may be lazy.
    """
    check_image_name(path)
    check_output(path)
    if array.dtype == bool:
        array = np.asarray(array).view(np.uint8)
    geometry = like.geometry if isinstance(like, FileImage) else like
    geometry = geometry or Geometry.plain("TZYX"[-len(array.shape) :])
    if len(geometry.axes) != len(array.shape):
        raise ValueError(f"An array of shape {array.shape} cannot have the axes {geometry.axes}.")
    with replacing(path) as partial:
        if has_suffix(path, ".zarr"):
            write_zarr(partial, *_fitted(array, geometry, "TCZYX"), path.name.split(".")[0])
        elif has_suffix(path, NIFTI):
            write_nifti(extra("nibabel"), partial, *_fitted(array, geometry, "TZYX"))
        else:
            # Any order of the planes will do, and the image's own lets the two be opened together.
            must_be_ome = has_suffix(path, (".ome.tif", ".ome.tiff"))
            sizes = zip(geometry.axes, array.shape, strict=True)
            own = [a for a, n in sizes if a in "TCZ" or (a == "R" and n > 1 and not must_be_ome)]
            fitted = _fitted(array, geometry, "".join(dict.fromkeys(own)) + "YX")
            write_tiff(partial, *fitted, must_be_ome=must_be_ome)


def _fitted(array: Any, geometry: Geometry, axes: str) -> tuple[Any, Geometry]:
    """In the order of a format's `axes`. Any other axis must have a single entry."""
    order = [geometry.axes.index(axis) for axis in axes if axis in geometry.axes]
    held = {at: 0 for at in range(len(array.shape)) if at not in order}
    if any(array.shape[at] > 1 for at in held):
        raise ValueError(
            f"This format holds the axes {axes} only, and the labels have {geometry.axes} of shape "
            f"{tuple(array.shape)}. Name the output .tif, or write one position at a time."
        )
    if order == list(range(len(array.shape))):
        return array, geometry
    return arranged(array, held, order), geometry.part(order)


def write_overlay(path: Path, image: np.ndarray, labels: np.ndarray) -> None:
    """A picture of a 2D image with its objects tinted."""
    import imageio.v3 as iio
    from skimage import color, exposure  # slow to import

    grey = np.nan_to_num(np.asarray(image, float))
    grey = exposure.rescale_intensity(grey, tuple(np.quantile(grey, [0.001, 0.999])), (0, 1))
    ids, labels = np.unique(labels, return_inverse=True)
    labels += ids[0] != 0  # small numbers, since colours are looked up in a table
    with replacing(path) as partial:
        iio.imwrite(partial, np.uint8(255 * color.label2rgb(labels, grey, alpha=0.35)))


def check_figure_name(path: Path) -> None:
    if not has_suffix(path, FIGURES):
        raise ValueError(f"Figures are written as {', '.join(FIGURES)}, so rename {path.name}.")


def write_figure(path: Path, figure: Any) -> None:
    """A matplotlib figure, in the format that the name's ending says."""
    check_figure_name(path)
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=300)
