"""The published energy of `propagate`: Vu (2008), section 3.3."""

import numpy as np

from ...mincut import neighbourhood
from ...priors import Contrast, Prior
from ...priors.binary.cliques import Cliques
from ..common.settings import PropagateSettings

_SUPERPIXEL_SCALES = 30, 100


def thesis_priors(
    grey: np.ndarray, was: np.ndarray, spacing: tuple[float, ...], settings: PropagateSettings
) -> list[Prior]:
    """Vu (2008), eqs. 3.11 to 3.13, with Felzenszwalb's superpixels in place of mean shift's."""
    from skimage.segmentation import felzenszwalb  # slow to import

    priors: list[Prior] = [Contrast([grey], settings.contrast_sigma, neighbourhood(None, spacing))]
    for scale in _SUPERPIXEL_SCALES:
        clique = felzenszwalb((grey - grey.min()) / (np.ptp(grey) or 1), scale, 1.0, 20)
        size = np.bincount(clique.ravel())
        share, mean, square = (
            np.bincount(clique.ravel(), v.ravel()) / size for v in (was, grey, grey**2)
        )
        quality = 1 / np.sqrt(np.maximum(square - mean**2, 1))  # a flat clique has no deviation
        costs = (quality * (1 + settings.prior_weight * theta) for theta in (1 - share, share, 1))
        priors.append(Cliques(clique, *costs))
    return priors
