"""HDF5 and Zarr, which hold arrays by name; and OME-Zarr, which is Zarr with named axes."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..base.blocks import Blocks
from ..base.stored import filled_blocks
from .image import UNIT_NAMES, UNNAMED, FileImage

_LETTERS = {"z": "Z", "y": "Y", "x": "X", "t": "T", "time": "T", "c": "C", "channel": "C"}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def read_hdf5(h5py: Any, path: Path, inner: str) -> FileImage:
    file = h5py.File(path, "r")  # stays open for as long as its dataset is in use
    if inner and inner not in file:
        raise ValueError(f"it holds nothing named {inner}")
    dataset = _only_image(file[inner or "/"], path / inner)
    return _described(dataset, [axis.label for axis in dataset.dims])


def read_zarr(path: Path) -> FileImage:
    import zarr  # slow to import

    node: Any = zarr.open(path, mode="r")
    if _ome(node).get("bioformats2raw.layout") and "1" not in node:
        node = node["0"]
    if not (pyramids := _ome(node).get("multiscales")):
        # One level of a pyramid has its axes and pixel size from the group above.
        above = zarr.open(path.parent, mode="r") if is_zarr(path.parent) else node
        for pyramid in _ome(above).get("multiscales", []):
            for level in pyramid["datasets"]:
                if level["path"] == path.name:
                    return _level(node, pyramid, level)
        array = _only_image(node, path)
        names = getattr(array.metadata, "dimension_names", None)
        return _described(array, names or array.attrs.get("_ARRAY_DIMENSIONS"))
    finest = pyramids[0]["datasets"][0]
    return _level(node[finest["path"]], pyramids[0], finest)


def _ome(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)


def _level(array: Any, pyramid: dict[str, Any], level: dict[str, Any]) -> FileImage:
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    scale = np.ones(len(axes))
    for owner in (pyramid, level):
        for step in owner.get("coordinateTransformations", []):
            scale *= step.get("scale", 1)
    letters = _letters([axis["name"] for axis in axes], array.ndim)
    lengths = {a: (n, axis.get("unit")) for a, n, axis in zip(letters, scale, axes, strict=False)}
    return FileImage.of(array, letters, lengths)


def _letters(names: Any, ndim: int) -> str:
    if names is None or len(names) != ndim:
        return UNNAMED * ndim
    return "".join(_LETTERS.get(_text(name).lower(), UNNAMED) for name in names)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _images(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not hasattr(node, "shape"):
        for key in sorted(node.keys()):
            yield from _images(node[key], f"{name}/{key}")
    elif len(node.shape or ()) >= 2 and node.dtype.kind in "buif":
        yield name, node


def _only_image(node: Any, path: Path) -> Any:
    found = dict(islice(_images(node), 12))
    if not found:
        raise ValueError("it holds no image")
    if len(found) > 1:
        names = ", ".join(f"{path}{name}" for name in found)
        raise ValueError(f"it holds several arrays. Name one, such as {names}")
    return found.popitem()[1]


def _described(array: Any, names: Any) -> FileImage:
    """By the attributes that ilastik, Fiji's HDF5 plugin and connectomics tools write."""
    attributes = array.attrs
    if "axistags" in attributes:
        names = [axis["key"] for axis in json.loads(attributes["axistags"])["axes"]]
    elif "axes" in attributes:
        names = attributes["axes"]
    axes = _letters(_text(names) if isinstance(names, bytes) else names, array.ndim)
    for key in ("element_size_um", "resolution", "voxel_size"):
        if key in attributes:
            sizes = np.ravel(attributes[key]).tolist()
            units = np.ravel(attributes.get("units", attributes.get("unit", "")))
            unit = "µm" if key == "element_size_um" else _text(units[-1])
            spatial = [axis for axis in axes if axis in "ZYX"]
            order = spatial if len(spatial) == len(sizes) else "ZYX"
            lengths = {a: (size, unit) for a, size in zip(order[::-1], sizes[::-1], strict=False)}
            return FileImage.of(array, axes, lengths)
    return FileImage(array, axes)


def write_zarr(path: Path, image: FileImage, name: str) -> None:
    """As OME-Zarr 0.5, in one level, because napari cannot edit the labels of a pyramid."""
    import zarr

    source, axes = image.array, []
    for axis in image.axes:
        axes.append({"name": axis.lower(), "type": "time" if axis == "T" else "space"})
        if axis != "T" and axis in image.sizes and image.unit in UNIT_NAMES:
            axes[-1]["unit"] = UNIT_NAMES[image.unit]
    scale = [1.0 if axis == "T" else image.sizes.get(axis, 1.0) for axis in image.axes]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    ome: dict[str, Any] = {
        "version": "0.5",
        "multiscales": [{"name": name, "axes": axes, "datasets": [level]}],
    }
    if source.dtype.kind in "iu":
        ome["image-label"] = {}
    array = zarr.create_group(path, attributes={"ome": ome}).create_array(
        "0",
        shape=source.shape,
        dtype=source.dtype,
        chunks=(1,) * (len(axes) - 2) + tuple(min(size, 1024) for size in source.shape[-2:]),
        dimension_names=[axis["name"] for axis in axes],
    )
    chunks = Blocks(array.shape, array.chunks)
    for box in map(chunks.box, sorted(filled_blocks(source, chunks))):
        if (values := np.asarray(source[box])).any():  # an absent chunk reads as 0
            array[box] = values
