"""A generated scan that looks like a retina, with its true layers."""

import numpy as np

from ..image.filters import blur
from ..optimize.surfaces import labels_below

_THICKNESS = 0.025, 0.09, 0.05, 0.1, 0.05
_BRIGHTNESS = 0.08, 0.85, 0.5, 0.28, 0.55, 0.9, 0.3


def layered_scan(
    shape: tuple[int, ...] = (320, 560),
    *,
    wave: float = 0.05,
    noise: float = 0.25,
    thinning: float = 0.0,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit image or stack of seven speckled layers, and their ids from 1 at the top.

    Layers 2 and 3 taper to nothing in a pit. `wave` is a share of the height, and
    `thinning` the share of its thickness that layer 5 has lost.
    """
    rng, (height, width) = np.random.default_rng(seed), shape[-2:]
    x, z = np.linspace(0, 1, width), np.arange(np.prod(shape[:-2], dtype=int))[:, None]
    floor = 0.66 + wave * np.sin(2 * np.pi * (1.3 * x + rng.uniform() + 0.02 * z))
    pit = np.clip(1.15 - 1.4 * np.exp(-(((x - 0.55 - 0.004 * z) / 0.11) ** 2)), 0, None)
    surfaces = [floor]
    for k, thickness in reversed(list(enumerate(_THICKNESS))):
        ripple = 1 + 0.15 * np.sin(2 * np.pi * (x * rng.uniform(0.5, 1.5) + rng.uniform()))
        thickness *= 1 - thinning * (k == 3)
        surfaces.insert(0, surfaces[0] - thickness * ripple * (pit if k < 2 else 1))
    heights = np.rint(height * np.array(surfaces)).clip(0, height).astype(int)
    labels = labels_below(heights, height).swapaxes(0, 1)
    speckle = blur(rng.normal(size=labels.shape), (0, 0.5, 0.7))
    clean = blur(np.take(_BRIGHTNESS, labels), (0, 0.7, 0.7))
    image = clean + noise * (0.15 + 0.7 * clean) * speckle / speckle.std()
    return (210 * image.clip(0, 1.2)).astype(np.uint8).reshape(shape), (labels + 1).reshape(shape)
