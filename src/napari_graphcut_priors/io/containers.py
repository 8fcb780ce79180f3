"""HDF5 and Zarr, which hold arrays by name; and OME-Zarr, which is Zarr with named axes."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..base.blocks import Blocks
from ..base.stored import filled_blocks
from ..image.geometry import SPACE, UNNAMED, Geometry, letters
from ..image.units import NAMES, TIMES
from .image import StoredImage

_TYPES = {"T": "time", "C": "channel"} | dict.fromkeys(SPACE, "space")
_SLAB = 32
_ORIENTATION = "graphcut-priors orientation"
"""An attribute of ours, since OME-Zarr 0.5 has no rotations."""


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def read_hdf5(h5py: Any, path: Path, inner: str) -> StoredImage:
    file = h5py.File(path, "r")  # stays open for as long as its dataset is in use
    if inner and inner not in file:
        raise ValueError(f"it holds nothing named {inner}")
    dataset = _only_image(file[inner or "/"], path / inner)
    return _described(dataset, [axis.label for axis in dataset.dims])


def read_zarr(path: Path) -> StoredImage:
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


def _level(array: Any, pyramid: dict[str, Any], level: dict[str, Any]) -> StoredImage:
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    scale, origin = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (level, pyramid):
        for step in owner.get("coordinateTransformations", []):
            scale *= step.get("scale", 1)
            origin = origin * step.get("scale", 1) + step.get("translation", 0)
    kinds = {"time": "t", "channel": "c"}
    names = _letters([kinds.get(axis.get("type", ""), axis["name"]) for axis in axes], len(axes))
    described = Geometry.of(names, scale.tolist(), [a.get("unit") for a in axes], origin.tolist())
    if rows := array.attrs.get(_ORIENTATION):
        described = replace(described, orientation=tuple(map(tuple, rows)))
    own = described.axes if len(axes) == array.ndim else UNNAMED * array.ndim
    return StoredImage(array, own, described, in_order=UNNAMED in names, is_located=True)


def _letters(names: Any, ndim: int) -> str:
    if names is None or len(names) != ndim:
        return UNNAMED * ndim
    return letters([_text(name) for name in names])


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _images(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not hasattr(node, "shape"):
        for key in sorted(node.keys()):
            yield from _images(node[key], f"{name}/{key}")
    elif len(node.shape or ()) >= 2 and node.dtype.kind in "buif":
        yield name, node


def contents(node: Any, path: Path) -> Iterator[list[Path]]:
    """For each image in an HDF5 or a Zarr, the paths of its levels, finest first."""
    pyramids = _ome(node).get("multiscales")
    if pyramids:
        yield [path / level["path"] for level in pyramids[0]["datasets"]]
    if hasattr(node, "shape"):
        yield from ([path] for _ in _images(node))
    else:
        for key in sorted(node.keys()):
            if not pyramids or key == "labels":
                yield from contents(node[key], path / key)


def _only_image(node: Any, path: Path) -> Any:
    found = dict(islice(_images(node), 12))
    if not found:
        raise ValueError("it holds no image")
    if len(found) > 1:
        names = ", ".join(f"{path}{name}" for name in found)
        raise ValueError(f"it holds several arrays. Name one, such as {names}")
    return found.popitem()[1]


def _described(array: Any, names: Any) -> StoredImage:
    """By the attributes that ilastik, Fiji's HDF5 plugin and connectomics tools write."""
    attributes = array.attrs
    tags = json.loads(attributes["axistags"])["axes"] if "axistags" in attributes else []
    names = [tag["key"] for tag in tags] or attributes.get(
        "axes", attributes.get("axis_names", names)
    )
    axes = _letters(_text(names) if isinstance(names, bytes) else names, array.ndim)
    if "element_size_um" in attributes:
        sizes = np.ravel(attributes["element_size_um"]).tolist()[-3:]
        described = Geometry.of(SPACE[-len(sizes) :], sizes, ["µm"] * len(sizes))
        return StoredImage(array, axes, described)
    tagged = [tag.get("resolution", 0) for tag in tags]
    sizes = np.ravel(attributes.get("resolution", attributes.get("voxel_size", tagged))).tolist()
    if len(sizes) == 1:
        sizes *= min(array.ndim, len(SPACE))
    units = attributes.get("units", attributes.get("unit", attributes.get("axis_units", "")))
    units = [_text(unit) for unit in np.ravel(units)]
    units = units if len(units) == len(sizes) else (units[-1:] or [""]) * len(sizes)
    offset = np.ravel(attributes.get("offset", [])).tolist()
    origin = offset if len(offset) == len(sizes) else None
    described = Geometry.of(UNNAMED * len(sizes), sizes, units, origin)
    if len(sizes) == array.ndim and "T" not in axes:  # a unit of time names its axis
        axes = "".join(
            new if a == UNNAMED else a for a, new in zip(axes, described.axes, strict=True)
        )
    return StoredImage(array, axes, described, in_order=True)


def write_zarr(path: Path, source: Any, geometry: Geometry, name: str) -> None:
    """As OME-Zarr 0.5, in one level, because napari cannot edit the labels of a pyramid."""
    import zarr

    axes, scale = [], list(geometry.scale)
    for at, (axis, unit) in enumerate(zip(geometry.axes, geometry.units, strict=True)):
        axes.append({"name": axis.lower(), "type": _TYPES[axis]})
        if axis == "C" or (axis == "T") != (unit in TIMES):
            scale[at] = 1.0
        elif unit in NAMES:
            axes[-1]["unit"] = NAMES[unit]
    steps: list[Any] = [{"type": "scale", "scale": scale}]
    if any(geometry.origin):
        steps.append({"type": "translation", "translation": geometry.origin})
    level = {"path": "0", "coordinateTransformations": steps}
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
        attributes={_ORIENTATION: geometry.orientation} if geometry.orientation else None,
    )
    chunks = Blocks(array.shape, array.chunks)
    # A slab at a time, since a lazy source may make or read many planes together.
    order = sorted(filled_blocks(source, chunks), key=lambda at: (at[0] // _SLAB, *at[1:], at[0]))
    for box in map(chunks.box, order):
        if (values := np.asarray(source[box])).any():  # an absent chunk reads as 0
            array[box] = values
