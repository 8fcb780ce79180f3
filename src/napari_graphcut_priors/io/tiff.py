"""TIFF in its dialects: plain, ImageJ, OME and Micro-Manager."""

from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from .arrays import LazyArray, nbytes, stacked
from .image import ARBITRARY, UNNAMED, FileImage

_OME_ARBITRARY = "reference frame"
_LARGEST_TAGGED_PIXEL = 20.0
"""In µm. A coarser resolution tag is a printer's or a screen's, not a microscope's."""


def read_tiff(path: Path, is_labels: bool, lazy_from: int) -> FileImage:
    with tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("it holds no image")
        largest = max(file.series, key=lambda series: series.size)  # the rest are thumbnails
        alike = [at for at, one in enumerate(file.series) if one.shape == largest.shape]
        axes = "".join(a if a in "ZYXTCSR" else UNNAMED for a in largest.axes)
        if is_labels and file.is_shaped and axes.endswith("SYX"):
            axes = axes.replace("S", UNNAMED)  # tifffile saves three or four slices as colours
        lazy = nbytes(largest) * len(alike) >= lazy_from or (len(alike) > 1 and file.is_ome)
        parts = [
            _lazy(path, at, file.series[at]) if lazy else file.series[at].asarray() for at in alike
        ]
        array = parts[0]
        if len(parts) > 1:
            array, axes = stacked(len(parts), parts.__getitem__), "QR"[file.is_ome] + axes
        page = largest.keyframe
        palette = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
        if not (palette is None or is_labels or file.is_imagej or _is_ramp(palette)):
            array, axes = _coloured(array, palette.T), axes + "S"
        return FileImage.of(array, axes, _lengths(file, page, alike[0]))


def _lazy(path: Path, number: int, series: Any) -> LazyArray:
    mappable = series.dataoffset is not None

    @cache
    def source() -> Any:
        if mappable:
            return tifffile.memmap(path, series=number, mode="r")
        import zarr  # slow to import

        return zarr.open(tifffile.imread(path, series=number, level=0, aszarr=True), mode="r")

    return LazyArray(series.shape, series.dtype, lambda index: source()[index])


def _is_ramp(colours: np.ndarray) -> bool:
    """Whether a palette only tints the stored values, which are then the measurements."""
    steps = np.diff(np.trim_zeros(colours.sum(axis=0, dtype=int), "b"))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _coloured(array: Any, colours: np.ndarray) -> LazyArray:
    return LazyArray((*array.shape, 3), colours.dtype, lambda at: colours[array[at[:-1]], at[-1]])


def _lengths(file: Any, page: Any, series: int) -> dict[str, tuple[Any, Any]]:
    if file.is_ome:
        images = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")
        return _physical_sizes(images[min(series, len(images) - 1)].attrib)
    if file.is_shaped and "PhysicalSizeX" in file.shaped_metadata[0]:
        return _physical_sizes(file.shaped_metadata[0])
    x, y = (1 / count if count else 0 for count in page.resolution)
    if (imagej := file.imagej_metadata) and (unit := imagej.get("unit", "inch")) != "inch":
        return {
            "X": (x, unit),
            "Y": (y, imagej.get("yunit", unit)),
            "Z": (imagej.get("spacing"), imagej.get("zunit", unit)),
        }
    factor = {3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, np.inf)
    if x * factor < _LARGEST_TAGGED_PIXEL:
        return {"X": (x * factor, "µm"), "Y": (y * factor, "µm")}
    return {}


def _physical_sizes(fields: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {
        axis: (fields.get(f"PhysicalSize{axis}"), fields.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }


def write_tiff(path: Path, image: FileImage, *, must_be_ome: bool) -> None:
    """As OME-TIFF. That has no 64-bit integers, so those go in a TIFF with the same fields."""
    array, metadata = image.array, dict[str, Any](axes=image.axes)
    for axis in set(image.sizes) & set("ZYX"):
        metadata[f"PhysicalSize{axis}"] = image.sizes[axis]
        metadata[f"PhysicalSize{axis}Unit"] = (
            _OME_ARBITRARY if image.unit == ARBITRARY else image.unit
        )
    wide = array.dtype.kind in "iu" and array.dtype.itemsize == 8
    if wide and must_be_ome:
        if (array := np.asarray(array[(slice(None),)])).max() >= 2**32:
            raise ValueError("OME-TIFF holds ids below 2³² only. Name the output .zarr or .tif.")
        array, wide = array.astype(np.uint32), False
    planes = (np.asarray(array[at]) for at in np.ndindex(*array.shape[:-2]))
    tifffile.imwrite(
        path,
        planes if len(array.shape) > 2 else np.asarray(array[(slice(None),)]),
        shape=array.shape,
        dtype=array.dtype,
        ome=not wide,
        bigtiff=nbytes(array) > 2**32 - 2**25,
        photometric="minisblack",
        compression="zlib",
        metadata=metadata,
    )
