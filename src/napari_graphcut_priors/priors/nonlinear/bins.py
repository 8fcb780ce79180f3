"""What the priors on an object's grey values or colours share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .term import NonlinearPrior, Pixels, target_pixels

_MOST_BINS = 2**16


@dataclass(frozen=True, eq=False)
class BinnedPrior(NonlinearPrior):
    """`target` has an axis per channel, whose bins divide that channel's `limits` evenly.

    Values beyond the limits count in the end bins.
    """

    target: ArrayLike
    limits: ArrayLike
    """(low, high), for all channels or for each."""

    def __post_init__(self) -> None:
        super().__post_init__()
        target, limits = np.asarray(self.target, float), np.asarray(self.limits, float)
        kind = type(self).__name__
        if not (target.ndim and np.isfinite(target).all() and target.min() >= 0 < target.sum()):
            raise ValueError(f"{kind}: target must hold counts of 0 or more, not all 0.")
        if limits.shape not in [(2,), (target.ndim, 2)] or not (np.diff(limits) > 0).all():
            raise ValueError(f"{kind}: limits must be (low, high), once or for each channel.")

    def features(self, pixels: Pixels) -> Any:
        shape, count = np.shape(self.target), pixels.values.shape[1]
        if len(pixels.values) != len(shape):
            raise ValueError(
                f"Term {self.name!r} has a target for {len(shape)} channels, but the image has "
                f"{len(pixels.values)}. Take the target from an image like this one."
            )
        columns = np.ones(count), _bin_of(pixels.values, shape, self.limits), np.arange(count + 1)
        return sparse.csc_array(columns, shape=(np.size(self.target), count))


def counted(
    image: Any, mask: Any, bins: int | None, spacing: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """The volume of `mask` in each bin, and limits that span the image."""
    pixels = target_pixels(mask, image, spacing)
    channels = len(pixels.values)
    bins = bins or {1: 32, 2: 16, 3: 8}.get(channels, 3)
    if not 2 <= bins**channels <= _MOST_BINS:
        raise ValueError(f"bins must give 2 to {_MOST_BINS:,} bins over all {channels} channels.")
    values = np.asarray(image).reshape(-1, channels)
    sample = np.vstack([values[:: 1 + len(values) // 50_000], pixels.values.T]).astype(float)
    low, high = np.nanpercentile(sample, [0.1, 99.9], axis=0)
    limits, shape = np.column_stack([low, np.where(high > low, high, low + 1)]), (bins,) * channels
    counts = np.bincount(_bin_of(pixels.values, shape, limits), minlength=bins**channels)
    return counts.reshape(shape) * pixels.volume, limits


def _bin_of(values: np.ndarray, shape: tuple[int, ...], limits: ArrayLike) -> np.ndarray:
    low, high = np.asarray(limits, float).reshape(-1, 2).T[..., None]
    places = np.nan_to_num((values - low) / (high - low)).clip(0, 1) * np.array(shape)[:, None]
    return np.ravel_multi_index(tuple(places.astype(np.intp)), shape, mode="clip")
