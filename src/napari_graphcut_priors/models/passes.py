"""The shipped networks' maps of a whole window, in 2D or 3D, in bounded memory."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ..base.parallel import on_two_threads
from ..image.filters import resize
from ..image.grids import grid_shape
from .line_examples import LineOutput
from .network import UNet
from .tiles import tiled
from .views import SIDE, Input, Output, grey_first, standardized

_SECOND_STEP = 1.35
_VIEW_STRIDE = 44
"""The object network sees a plane as overlapping views, as in training."""


def line_maps(dark: np.ndarray, network: UNet) -> tuple[np.ndarray, np.ndarray | None]:
    """The log odds of a boundary and, in 2D, the field that points to the cells' axes."""
    if dark.ndim == 3:
        return _from_three_sides(dark[None], lambda plane: tiled(network, plane)[:1])[0], None
    outputs, second = on_two_threads(
        partial(tiled, network, dark[None]), partial(_second_view, dark, network)
    )
    return (outputs[LineOutput.BOUNDARY] + second) / 2, outputs[LineOutput.INWARD :]


def _second_view(dark: np.ndarray, network: UNet) -> np.ndarray:
    """Smaller and transposed. It steadies the odds, and sees more of large organelles."""
    smaller = resize(dark, grid_shape(dark.shape, _SECOND_STEP), 0.5 * _SECOND_STEP)
    return resize(tiled(network, smaller.T[None])[LineOutput.BOUNDARY].T, dark.shape)


def object_maps(channels: np.ndarray, network: UNet) -> np.ndarray:
    """The log odds of an outline, and of lying in an object."""
    if channels.ndim == 4:
        return _from_three_sides(channels, lambda plane: _objects(plane, network))
    return _objects(channels, network)


def _from_three_sides(
    channels: np.ndarray, of_plane: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The mean of a volume's maps, made plane by plane along each axis."""

    def along(axis: int) -> np.ndarray:
        planes = np.moveaxis(channels, axis, 0)
        return np.stack(on_two_threads(*(partial(of_plane, plane) for plane in planes)), axis)

    return reduce(np.add, map(along, (1, 2, 3))) / 3


def _objects(channels: np.ndarray, network: UNet) -> np.ndarray:
    shape = channels.shape[1:]
    sums = np.zeros((3, *shape), np.float32)
    taper = np.minimum(np.arange(SIDE) + 0.5, np.arange(SIDE)[::-1] + 0.5).clip(0, 16) ** 2
    tops, lefts = map(_view_starts, shape)
    for y in tops:
        views = [np.s_[:, y : y + SIDE, x : x + SIDE] for x in lefts]
        seen = on_two_threads(*(partial(_unprompted, channels[view], network) for view in views))
        for view, found in zip(views, seen, strict=True):
            weight = np.outer(taper[: found.shape[1]], taper[: found.shape[2]])
            sums[view][:2] += weight * found
            sums[view][2] += weight
    return sums[:2] / sums[2]


def _unprompted(channels: np.ndarray, network: UNet) -> np.ndarray:
    rows, columns = channels.shape[1:]
    inputs = np.zeros((1, network.inputs, SIDE, SIDE), np.float32)
    inputs[0, Input.VOID, rows:] = inputs[0, Input.VOID, :, columns:] = 1
    inputs[0, Input.GREY :, :rows, :columns] = standardized(grey_first(channels, network.inputs))
    return network(inputs)[0, [Output.BOUNDARY, Output.FOREGROUND], :rows, :columns]


def _view_starts(size: int) -> list[int]:
    last = max(size - SIDE, 0)
    return np.linspace(0, last, 1 - (-last // _VIEW_STRIDE)).astype(int).tolist()
