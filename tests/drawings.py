"""Small images whose right answer is known."""

import numpy as np
from scipy import ndimage as ndi

from napari_graphcut_priors import Marks
from napari_graphcut_priors.annotation.document.strokes import Stroke

CYTOPLASM, MEMBRANE = 190.0, 50.0


def distance(shape, centre, spacing=1):
    grid = np.moveaxis(np.indices(shape), 0, -1)
    return np.linalg.norm((grid - centre) * spacing, axis=-1)


def noisy(image, sigma=8):
    noise = np.random.default_rng(0).normal(0, sigma, image.shape)
    return np.rint(image + noise).clip(0, 255).astype(np.uint8)


def ring(shape=(128, 128), centre=(64, 64), radius=30, width=3, noise=8, spacing=1):
    """One round cell on empty ground, and its interior."""
    away = distance(shape, centre, spacing)
    image = np.where((away >= radius) & (away < radius + width), MEMBRANE, CYTOPLASM)
    return noisy(image, noise), away < radius


LEFT, RIGHT = (50, 45), (50, 115)


def two_cells(gap=0, noise=8):
    """Two boxes side by side, with a gap in the wall between them, and their interiors."""
    image = np.full((100, 160), CYTOPLASM)
    image[17:83, 12:148] = MEMBRANE
    left, right = np.zeros((2, *image.shape), bool)
    left[20:80, 15:78] = right[20:80, 81:145] = True
    image[left | right] = CYTOPLASM
    image[50 - gap // 2 : 50 + gap // 2, 78:81] = CYTOPLASM
    return noisy(image, noise), left, right


def dab(shape, centre, radius=2):
    return distance(shape, centre) <= radius


def click(*centre, label=1):
    return Marks([centre], label)


def iou(first, second):
    first, second = np.asarray(first) > 0, np.asarray(second) > 0
    return (first & second).sum() / (first | second).sum()


def stroke(centre, ink=1, radius=2, held=()):
    """A round dab, on the plane with the leading indices `held`."""
    points = (
        np.argwhere(dab((2 * radius + 1,) * 2, radius, radius)) + np.array(centre, int) - radius
    )
    points = np.hstack([np.tile(np.array(held, int), (len(points), 1)), points])
    return Stroke(points, np.full(len(points), ink), (len(held), len(held) + 1))


def tubes(*slices, shape=(96, 128), noise=8):
    """A stack from lists of (y, x, radius) per slice. Touching discs join. Also their insides."""
    inside = np.zeros((len(slices), *shape), bool)
    for plane, discs in zip(inside, slices, strict=True):
        for *centre, radius in discs:
            plane |= distance(shape, centre) < radius
    walls = np.array([ndi.binary_dilation(plane, dab((7, 7), 3, 3)) for plane in inside]) & ~inside
    return noisy(np.where(walls, MEMBRANE, CYTOPLASM), noise), inside


ROUND_CENTRES = (32, 24), (32, 72)


def round_cells(*leading):
    """Round, with dark membranes, and repeated along the `leading` axes."""
    y, x = np.indices((64, 96))
    walls = sum(abs(np.hypot(y - cy, x - cx) - 18) < 2 for cy, cx in ROUND_CENTRES)
    noise = np.random.default_rng(0).normal(0, 5, (*leading, *y.shape))
    return np.uint8(190 - 130 * walls + noise)


def round_cells_labels(*leading):
    y, x = np.indices((64, 96))
    left, right = (np.hypot(y - cy, x - cx) < 17 for cy, cx in ROUND_CENTRES)
    return np.tile(np.uint16(left + 2 * right), (*leading, 1, 1))
