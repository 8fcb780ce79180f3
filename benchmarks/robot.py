"""A simulated annotator: where it clicks and strokes, and how a result is scored."""

import numpy as np
from scipy import ndimage as ndi
from skimage import measure, morphology


def box_around(mask: np.ndarray, margin: int) -> tuple[slice, ...]:
    (box,) = ndi.find_objects(mask.astype(np.uint8))
    return tuple(slice(max(0, s.start - margin), s.stop + margin) for s in box)


def depth(mask: np.ndarray) -> np.ndarray:
    """Distance to the outside of `mask`; the image edge counts as outside."""
    out = np.zeros(mask.shape, np.float32)
    box = box_around(mask, 0)
    out[box] = ndi.distance_transform_edt(np.pad(mask[box], 1))[(slice(1, -1),) * mask.ndim]
    return out


def click(region: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A dab of radius 3, well inside `region` but not at its exact centre."""
    inside = depth(region)
    y, x = rng.choice(np.argwhere(inside >= 0.7 * inside.max()))
    rows, columns = np.ogrid[: region.shape[0], : region.shape[1]]
    return region & ((rows - y) ** 2 + (columns - x) ** 2 <= 9)


def stroke(region: np.ndarray) -> np.ndarray:
    """A 3 px line along the thick part of `region`'s skeleton."""
    inside = depth(region)
    spine = morphology.skeletonize(region) & (inside >= 0.6 * inside.max())
    spine |= inside == inside.max()
    return ndi.binary_dilation(largest(spine)) & region


def largest(mask: np.ndarray) -> np.ndarray:
    parts = measure.label(mask)
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax()


def nearest_label(labels: np.ndarray) -> np.ndarray:
    """Give each unlabelled pixel the nearest label."""
    return labels[tuple(ndi.distance_transform_edt(labels == 0, return_indices=True)[1])]


def judged(truth: np.ndarray) -> np.ndarray:
    """All pixels but those within 2 px of the true outline, where tracers differ."""
    keep = np.ones(truth.shape, bool)
    box = box_around(truth, 3)
    outer = ndi.binary_dilation(truth[box], iterations=2)
    keep[box] = ~outer | ndi.binary_erosion(truth[box], iterations=2)
    return keep


def iou(mask: np.ndarray, truth: np.ndarray) -> float:
    keep = judged(truth)
    return (mask & truth & keep).sum() / max(1, ((mask | truth) & keep).sum())


def worst_error(mask: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, bool]:
    """The largest wrong patch, and whether it is missing (else it is surplus)."""
    keep = judged(truth)
    missing, surplus = truth & ~mask & keep, mask & ~truth & keep
    patches = [(largest(m), m is missing) for m in (missing, surplus) if m.any()]
    patch, is_missing = max(patches, key=lambda p: p[0].sum())
    if not is_missing:  # a person marks a leak near the object, not at its far end
        near = np.zeros_like(patch)
        box = box_around(truth, 31)
        near[box] = ndi.distance_transform_edt(~truth[box]) <= 30
        if (patch & near).any():
            patch = largest(patch & near)
    return patch, is_missing
