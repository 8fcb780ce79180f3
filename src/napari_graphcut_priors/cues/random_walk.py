"""Nearness to the object's marks, as the chance that a random walk meets them first."""

from collections.abc import Sequence

import numpy as np


def random_walk(
    image: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    sigma: float,
    spacing: Sequence[float],
) -> np.ndarray:
    """Grady (2006), with weights exp(−Δ² / 2σ²). Without `outside` marks, the rim serves."""
    from skimage.segmentation import random_walker  # a third of a second, and seldom needed

    if not outside.any():
        outside = np.ones(image.shape, bool)
        outside[(slice(1, -1),) * image.ndim] = False
    markers = np.where(inside, 1, 2 * outside)
    if markers.all() or markers.max() == 1:
        return (markers < 2).astype(np.float32)
    # scikit-image divides beta by ten deviations of the image.
    beta = 10 * float(image.std()) / (2 * sigma**2)
    chances = random_walker(
        image.astype(float), markers, beta, "bf", return_full_prob=True, spacing=spacing
    )
    return np.nan_to_num(chances[0]).clip(0, 1).astype(np.float32).reshape(image.shape)
