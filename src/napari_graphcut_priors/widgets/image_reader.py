"""Opens image files in napari with their scale, units and axes, and a layer per channel."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..image.geometry import UNNAMED
from ..image.sample import looks_like_labels
from ..io import formats
from ..io.arrays import arranged, nbytes
from ..io.image import StoredImage
from .viewer.calibration import layer_arguments

LayerData = tuple[Any, dict[str, Any], str]

_ORDER = "RTQZYXS"
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_MOST_LAYERS = 16
"""More channels or positions than this get a slider."""
_LARGEST_PLANE = 8192
"""Only an image with a longer side is shown as a pyramid, whose labels napari cannot edit."""
_NAMED_AS_LABELS = re.compile(r"label|mask|seg|object", re.IGNORECASE)


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """Stacks of files, and folders that are no Zarr, are left to napari."""
    if not isinstance(path, str) or not (file := Path(path)).exists():
        return None
    if file.is_dir() and not formats.is_zarr(file):
        return None
    return read


def read(path: str) -> list[LayerData]:
    file, found = Path(path), []
    images = list(islice(formats.images_in(file), _MOST_LAYERS + 1))
    if not 0 < len(images) <= _MOST_LAYERS:
        raise ValueError(f"{file} must hold 1 to {_MOST_LAYERS} images. Open a part of it.")
    for levels in images:
        own = levels[0].parent if len(levels) > 1 or levels[0].name.isdecimal() else levels[0]
        name = " ".join((formats.stem(file), *own.parts[len(file.parts) :]))
        finest = _positions(levels[0], name)
        for at, (data, arguments, kind) in enumerate(finest):
            if len(levels) > 1 and max(data.shape) > _LARGEST_PLANE:
                data = [data, *(_positions(level, name)[at][0] for level in levels[1:])]
            found.append((data, arguments, kind))
    return found


def _positions(file: Path, name: str) -> list[LayerData]:
    first = formats.read_stored(file, False, 0)
    count = first.array.shape[0] if first.axes.startswith("R") else 0
    if not 0 < count <= _MOST_LAYERS:
        return _layers(formats.read_stored(file, False) if count else first, name, {})
    return [
        layer
        for at in range(count)  # each position has its own size and place
        for layer in _layers(formats.read_stored(file, False, at), f"{name} position {at}", {0: at})
    ]


def _layers(stored: StoredImage, name: str, held: dict[int, int]) -> list[LayerData]:
    axes, shape = stored.axes, stored.array.shape
    if set(axes) == {UNNAMED} and len(axes) > 2 and shape[-1] in (3, 4):
        axes = axes[:-1] + "S"
    is_rgb = axes.endswith("S") and shape[-1] in (3, 4)
    axes = axes if is_rgb else axes.replace("S", UNNAMED if "C" in axes else "C")
    if "X" not in axes:  # so that sizes find their axes
        free = [at for at, axis in enumerate(axes) if axis == UNNAMED]
        names = dict(zip(free[::-1], "XYZ" if len(free) <= 3 else "XY", strict=False))
        axes = "".join(names.get(at, axis) for at, axis in enumerate(axes))
    channel = axes.find("C")
    split = channel >= 0 and shape[channel] <= _MOST_LAYERS
    order = [at for at in range(len(axes)) if at not in held and not (split and at == channel)]
    order.sort(key=lambda at: _ORDER.find(axes[at]))
    grid = [at for at in order if axes[at] != "S"]
    geometry = stored.geometry(axes).part(grid).named([shape[at] for at in grid])
    geometry = geometry.converted(geometry.unit or "µm")
    found: list[LayerData] = []
    for number in range(count := shape[channel] if split else 1):
        lazy = arranged(stored.array, held | ({channel: number} if split else {}), order)
        data = np.asarray(lazy) if nbytes(lazy) < formats.LAZY_FROM else lazy
        arguments = layer_arguments(geometry) | {"name": name}
        if count > 1:
            colour = _COLOURS[number % len(_COLOURS)]
            style = {"name": f"{name} channel {number}", "colormap": colour, "blending": "additive"}
            found.append((data, arguments | style, "image"))
        elif not is_rgb and _is_labels(data, name):
            found.append((data, arguments, "labels"))
        else:
            found.append((data, arguments | {"rgb": is_rgb}, "image"))
    return found


def _is_labels(data: Any, name: str) -> bool:
    """In doubt it is an image, which the panels still offer as labels."""
    suggested = data.dtype.itemsize >= 4 or _NAMED_AS_LABELS.search(name)
    return bool(suggested) and looks_like_labels(data)
