"""TIFF in its dialects: plain, ImageJ, OME and Micro-Manager."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..image.geometry import SPACE, UNNAMED, Geometry
from ..image.units import ARBITRARY, MICROMETRES, TIMES, factor, unit_of
from .arrays import LazyArray, nbytes, stacked
from .image import StoredImage

_OME_ARBITRARY = "reference frame"
_LARGEST_TAGGED_PIXEL = 20.0
"""In µm. A coarser resolution tag is a printer's or a screen's, not a microscope's."""
_PREVIEWS = ("thumbnail", "label image", "macro image", "overview")
"""What slide scanners call the pictures that they store beside the data."""
_GEOMETRY = "graphcut-priors geometry "
"""Begins the description of an image that is moved, flipped or turned. OME has only the first."""


def read_tiff(path: Path, is_labels: bool, lazy_from: int, position: int | None) -> StoredImage:
    """Of several OME images, the axis R holds the one at `position` at every index."""
    with _refusing_damage(), tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("it holds no image")
        numbers = _series(file, position)
        first = file.series[numbers[0]]
        _check_length(file, first)
        axes = "".join(a if a in "ZYXTCSR" else UNNAMED for a in first.axes)
        if is_labels and file.is_shaped and axes.endswith("SYX"):
            axes = axes.replace("S", UNNAMED)  # tifffile saves three or four slices as colours
        lazy = nbytes(first) * len(numbers) >= lazy_from or (len(numbers) > 1 and file.is_ome)
        parts = [
            _lazy(path, at, file.series[at]) if lazy else file.series[at].asarray()
            for at in numbers
        ]
        array = parts[0]
        if len(parts) > 1:
            array, axes = stacked(len(parts), parts.__getitem__), "QR"[file.is_ome] + axes
        page = first.keyframe
        palette = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
        if not (palette is None or is_labels or file.is_imagej or _is_ramp(palette)):
            array, axes = _coloured(array, palette.T), axes + "S"
        described = _described(file, page, numbers[0])
        if "R" in first.axes:  # the origin is that of the first position only
            described = replace(described, origin=(0.0,) * len(described.axes))
        return StoredImage(array, axes, described)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Where a file is cut short, tifffile only logs it, and gives fewer planes or blank ones."""
    thread, faults = threading.get_ident(), []

    def note(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if record.thread == thread and any(
            sign in text for sign in ("invalid page offset", "corrupted", "zeroed", "to reshape")
        ):
            faults.append(text)
        return record.thread != thread

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if faults:
        raise ValueError("some of its planes are missing. Copy it again, with all of its parts")


def _check_length(file: Any, series: Any) -> None:
    """So that a large file is refused now, and not when its end is first read."""
    if series.dataoffset is not None and series.dataoffset + nbytes(series) > file.filehandle.size:
        raise ValueError("it is cut short. Copy it again")


def _series(file: Any, position: int | None) -> list[int]:
    """The numbers of those that make up the image."""
    every = list(enumerate(file.series))
    own = [at for at, one in every if one.name.lower() not in _PREVIEWS]
    if not (file.is_ome and own):
        largest = max(file.series, key=lambda series: series.size)  # the rest are thumbnails
        return [at for at, one in every if one.shape == largest.shape]
    if position is not None and position < len(own):
        return [own[position]] * len(own)
    if len({(file.series[at].shape, file.series[at].dtype) for at in own}) > 1:
        raise ValueError(
            f"it holds {len(own)} unlike images. Pick one with --select R=0 to R={len(own) - 1}"
        )
    return own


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


def _described(file: Any, page: Any, series: int) -> Geometry:
    if file.is_ome:
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image")
        image = images[min(series, len(images) - 1)]
        parts = (image.find(name) for name in ("{*}Pixels", "{*}Pixels/{*}Plane"))
        fields = {k: v for part in parts if part is not None for k, v in part.items()}
        return _from_ome(fields | {"Description": image.findtext("{*}Description", "")})
    if file.is_shaped and {"PhysicalSizeX", "Description"} & set(file.shaped_metadata[0]):
        return _from_ome(file.shaped_metadata[0])
    x, y = (1 / count if count else 0 for count in page.resolution)
    if (imagej := file.imagej_metadata) and (unit := imagej.get("unit", "inch")) != "inch":
        steps = {
            "T": (imagej.get("finterval"), imagej.get("tunit", "s")),
            "Z": (imagej.get("spacing", 1), imagej.get("zunit", unit)),  # it leaves out a step of 1
            "Y": (y, imagej.get("yunit", unit)),
            "X": (x, unit),
        }
        origin = {a: -imagej.get(f"{a.lower()}origin", 0) * steps[a][0] for a in SPACE}
        return Geometry.by_letter(steps, origin)
    micrometres = {3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, np.inf)
    if x * micrometres < _LARGEST_TAGGED_PIXEL:
        return Geometry.of("YX", (y * micrometres, x * micrometres), ("µm", "µm"))
    return Geometry.plain("")


def _from_ome(fields: dict[str, Any]) -> Geometry:
    if (text := str(fields.get("Description"))).startswith(_GEOMETRY):
        return Geometry.from_json(json.loads(text.removeprefix(_GEOMETRY)))
    steps = {"T": (fields.get("TimeIncrement"), fields.get("TimeIncrementUnit", "s"))}
    origin = {}
    for axis in SPACE:
        size, unit = fields.get(f"PhysicalSize{axis}"), fields.get(f"PhysicalSize{axis}Unit", "µm")
        steps[axis] = size, unit
        if size and (own := unit_of(fields.get(f"Position{axis}Unit"))) and unit_of(unit):
            origin[axis] = float(fields.get(f"Position{axis}", 0)) * factor(own, unit_of(unit))
    return Geometry.by_letter(steps, origin)


def _to_ome(geometry: Geometry, shape: tuple[int, ...]) -> dict[str, Any]:
    fields: dict[str, Any] = {"axes": geometry.axes}
    planes: dict[str, Any] = {}
    indices = np.array([(*at, 0, 0, 1) for at in np.ndindex(*shape[:-2])])
    for at, (axis, unit) in enumerate(zip(geometry.axes, geometry.units, strict=True)):
        step = abs(geometry.scale[at])
        if axis == "T" and unit in TIMES:
            fields |= {"TimeIncrement": step, "TimeIncrementUnit": unit}
        elif axis in SPACE and unit in (ARBITRARY, *MICROMETRES):
            unit = _OME_ARBITRARY if unit == ARBITRARY else unit
            fields |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": unit}
            planes[f"Position{axis}"] = (indices @ geometry.matrix[at]).tolist()
            planes[f"Position{axis}Unit"] = [unit] * len(indices)
    if geometry.is_placed:
        fields["Description"] = _GEOMETRY + json.dumps(geometry.to_json())
        fields |= {"Plane": planes} if planes else {}
    return fields


def write_tiff(path: Path, array: Any, geometry: Geometry, *, must_be_ome: bool) -> None:
    """As OME-TIFF. 64-bit ids and other axes than its five go in a TIFF with the same fields."""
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
        ome=not wide and set(geometry.axes) <= set("TCZYX"),
        bigtiff=nbytes(array) > 2**32 - 2**25,
        photometric="minisblack",
        compression="zlib",
        metadata=_to_ome(geometry, array.shape),
    )
