"""A generated stack of neurites with mitochondria, and the mitochondria's true labels."""

import numpy as np
from scipy import ndimage as ndi

from ...base.masks import depth_in
from ...image.filters import blur
from ..synthetic import em_stack

_CELL_SIZE, _NOISE = 80, 0.06
_SHARE_OF_CELLS = 0.7
_HALF_LENGTHS, _ROUNDNESS, _HALF_DEPTHS = (17, 30), (0.55, 0.85), (2.5, 5.0)
"""Ranges: in pixels, as a share of the length, and in slices."""
_SMALLEST_SECTION = 0.5
"""As a share of the widest. A thick section through a tip shows nothing."""
_CLEARANCE, _CRISTA_PERIOD = 5, 7
"""In pixels: from the cell's membrane, and from one crista to the next."""


def mitochondria_stack(
    shape: tuple[int, int, int] = (12, 512, 512), *, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit image with striped ellipsoids in some of its cells, and their ids."""
    rng = np.random.default_rng(seed)
    clean, cells = em_stack(shape, cell_size=_CELL_SIZE, noise=0, organelles=False, seed=seed)
    image, labels = clean.astype(np.float32) / 255, np.zeros(shape, np.uint16)
    room = np.array([depth_in(s) for s in cells])
    for cell, box in enumerate(ndi.find_objects(cells), 1):
        if box is None or rng.random() > _SHARE_OF_CELLS:
            continue
        space = room[box] * (cells[box] == cell)
        middle = round(rng.uniform(0.25, 0.75) * (len(space) - 1))
        row, column = np.unravel_index(space[middle].argmax(), space.shape[1:])
        length, depth = rng.uniform(*_HALF_LENGTHS), rng.uniform(*_HALF_DEPTHS)
        width = length * rng.uniform(*_ROUNDNESS)
        if space[middle].max() < width + _CLEARANCE:
            continue
        z, y, x = np.indices(space.shape)
        turned = (y - row + 1j * (x - column)) * np.exp(1j * rng.uniform(0, np.pi))
        section = np.sqrt(np.clip(1 - ((z - middle) / depth) ** 2, 0, 1))
        radius = np.hypot(turned.real / length, turned.imag / width)
        inset = np.minimum((section - radius) * width, space - _CLEARANCE)
        body = (inset > 0) & (section >= _SMALLEST_SECTION)
        cristae = np.sin(2 * np.pi * turned.real / _CRISTA_PERIOD + np.sin(turned.imag / 5) + z)
        grey = np.where(inset < 2, 0.2, rng.uniform(0.33, 0.43) + 0.11 * cristae)
        image[box][body], labels[box][body] = grey[body], labels.max() + 1
    image = blur(image, (0, 0.6, 0.6)) + rng.normal(0, _NOISE, shape)
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8), labels
