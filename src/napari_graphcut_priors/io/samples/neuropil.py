"""A generated section that is hard enough to leave errors for a review."""

import numpy as np
from scipy import ndimage as ndi

from ...image.filters import blur
from ..synthetic import em_stack

CELL_MIDDLES = (100, 203), (290, 285), (312, 205), (382, 255), (325, 130)
"""Where to click for five cells of the default slice."""

_CELL_SIZE, _NOISE = 62, 0.09
_FADED_SHARE, _FADED_GRAIN, _FADED_GREY = 0.32, 10, 0.66


def faint_slice(
    shape: tuple[int, int] = (512, 512), *, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit image of cells whose membranes fade in places, and their ids."""
    rng = np.random.default_rng(seed)
    (clean,), (cells,) = em_stack((1, *shape), cell_size=_CELL_SIZE, noise=0, seed=seed)
    field = blur(rng.normal(size=shape), _FADED_GRAIN)
    faded = blur((field > np.quantile(field, 1 - _FADED_SHARE)).astype(np.float32), 4)
    image = clean / 255
    lifted = np.maximum(ndi.median_filter(image, 15), _FADED_GREY)
    image += faded * (lifted - image) + rng.normal(0, _NOISE, shape)
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8), cells
