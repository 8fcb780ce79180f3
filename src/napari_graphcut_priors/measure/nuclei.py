"""The centres of nuclei, from points, from labels or from an image."""

from typing import Any

import numpy as np
from scipy import ndimage as ndi
from scipy.spatial import KDTree

from ..base import boxes
from ..base.spacing import read_spacing
from ..image.filters import blur
from ..methods.common.inputs import as_array
from ..methods.common.marks import Marks, check_shape
from .inputs import Spacing, check_size, read_labels
from .settings import MeasureSettings

_RATIO = 1.6
"""Between the two σ of a difference of Gaussians, which then resembles their Laplacian."""


def read_nuclei(nuclei: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Pixel coordinates, one nucleus to a row."""
    nuclei = nuclei.coordinates if isinstance(nuclei, Marks) else as_array(nuclei)
    if tuple(nuclei.shape) == shape:
        return _centres(read_labels(nuclei, "nuclei"))
    if nuclei.shape[:1] == (0,):
        return np.empty((0, len(shape)))
    if tuple(nuclei.shape[1:]) != (len(shape),):
        raise ValueError(
            f"nuclei must be a label image of shape {shape}, or rows of {len(shape)} "
            f"coordinates, not of shape {tuple(nuclei.shape)}."
        )
    points = np.asarray(nuclei, float)
    if not (inside := ((points > -1) & (points <= shape)).all(axis=1)).all():
        raise ValueError(
            f"nuclei has a point at {tuple(points[~inside][0].tolist())}, outside an image of "
            f"shape {shape}. Give pixel coordinates, in the order of the image's axes."
        )
    return points.clip(0, boxes.stops(boxes.whole(shape)) - 1)


def _centres(labels: np.ndarray) -> np.ndarray:
    at = np.nonzero(labels)
    ids, rows = np.unique(labels[at], return_inverse=True)
    if len(ids) == 1:  # a mask, in which each piece is a nucleus
        rows = ndi.label(labels)[0][at] - 1
    return np.column_stack([np.bincount(rows, along) / np.bincount(rows) for along in at])


def find_nuclei(
    image: Any, *, diameter: float | None = None, spacing: Spacing = None, mask: Any = None
) -> np.ndarray:
    """The pixel coordinates of bright, round blobs of about one size.

    Parameters
    ----------
    image
        One channel, 2D or 3D. Negate it if the nuclei are dark.
    diameter
        In the units of `spacing`. Default: the size at which blobs stand out most.
    mask
        Nuclei are sought only where it is not zero.
    """
    diameter = MeasureSettings.of(diameter=diameter).diameter
    check_size((image := as_array(image)).shape, "image")
    sizes = read_spacing(spacing, len(image.shape))
    values = np.array(image, np.float32)
    allowed = np.isfinite(values)
    values[~allowed] = np.median(values[allowed]) if allowed.any() else 0
    if mask is not None:
        check_shape(mask := np.asarray(mask), values.shape, "mask")
        allowed &= mask != 0
    if not allowed.any():
        return np.empty((0, values.ndim), np.intp)
    values -= values.min()
    diameter = diameter or _diameter(values, sizes, allowed)
    response = _response(values, diameter, sizes)
    peaks = np.argwhere((response == ndi.maximum_filter(response, 3)) & allowed)
    heights = response[tuple(peaks.T)]
    floor = max(4 * _noise(values, diameter, sizes), 1e-4 * float(values.max()))
    if (heights > floor).any():
        tall = heights[heights > floor]
        floor = max(floor, 0.2 * np.quantile(tall, 0.5, weights=tall, method="inverted_cdf"))
    peaks = peaks[heights > floor][np.argsort(-heights[heights > floor], kind="stable")]
    # Of two peaks within one nucleus, the weaker goes.
    close = KDTree(peaks * sizes).query_pairs(0.6 * diameter, output_type="ndarray")
    return np.delete(peaks, close[:, 1], axis=0)


def _response(values: np.ndarray, diameter: float, sizes: np.ndarray) -> np.ndarray:
    sigma = diameter / (2 * np.sqrt(values.ndim * _RATIO)) / sizes
    return blur(values, sigma) - blur(values, _RATIO * sigma)


def _noise(values: np.ndarray, diameter: float, sizes: np.ndarray) -> float:
    """The deviation of the response to this image's pixel noise."""
    deviation = np.median(np.abs(np.diff(values, axis=sizes.argmin()))) / (0.6745 * np.sqrt(2))
    shape = np.minimum(2 * np.ceil(2 * diameter / sizes).astype(int) + 1, values.shape)
    impulse = np.zeros(shape, np.float32)
    impulse[tuple(shape // 2)] = 1
    return float(deviation * np.linalg.norm(_response(impulse, diameter, sizes)))


def _diameter(values: np.ndarray, sizes: np.ndarray, allowed: np.ndarray) -> float:
    """The smallest size at which the strongest responses come near to their first peak.

    At the peak itself, clumps of nuclei have already begun to answer as one.
    """
    diameters, strengths = 4 * sizes.min() * 2 ** np.arange(0, 5.1, 0.25), []
    for diameter in diameters:
        response = _response(values, diameter, sizes)[allowed]
        strength = np.quantile(response, 0.98) - 2 * _noise(values, diameter, sizes)
        strengths.append(max(strength, 0))
        if strengths[-1] < 0.9 * max(strengths):
            break
    return float(diameters[np.argmax(np.array(strengths) >= 0.85 * max(strengths))])
