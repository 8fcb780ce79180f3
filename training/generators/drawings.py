"""Plain drawings, in 2D and 3D. Each function gives an image, its ids and their kind of outline."""

from functools import partial

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from benchmarks import robot
from napari_graphcut_priors.image.filters import blur
from napari_graphcut_priors.io.synthetic import em_stack

from .neuropil import field, painted


def generated(rng):
    width = rng.uniform(2, 5)
    image, truth = em_stack(
        (1, 300, 300),
        cell_size=width * rng.uniform(8, 30),
        membrane_width=width,
        noise=rng.uniform(0, 0.1),
        seed=rng.integers(1000, 10**6),
    )
    return image[0], truth[0], "dark"


def drawn(rng, volume=False):
    """A few shapes on an empty ground, or a mosaic: outlines with gaps, or flat greys."""
    shape = (220, 220) if rng.random() < 0.8 and not volume else (56, 56, 56)
    if len(shape) == 2 and rng.random() < 0.4:
        _, truth, _ = rng.choice([painted, generated])(rng)
        truth = robot.nearest_label(truth)[:300, :300]
    else:
        truth, grid = np.ones(shape, int), np.moveaxis(np.indices(shape), 0, -1)
        for label in range(2, rng.integers(3, 7)):
            away = np.abs(grid - rng.uniform(0.2, 0.8, len(shape)) * shape)
            away /= rng.uniform(0.08, 0.3, len(shape)) * shape
            truth[(away ** rng.choice([2, 2, 8])).sum(-1) < 1] = label
    if rng.random() < 0.4:
        greys = 40.0 + rng.permutation(truth.max() + 1) % 5 * 40
        return greys[truth], measure.label(greys[truth].astype(int), connectivity=1), "edge"
    width = rng.integers(2, 6)
    outline = ndi.maximum_filter(truth, width) != ndi.minimum_filter(truth, width)
    gaps = ndi.maximum_filter(rng.random(truth.shape) < 0.5 / 30**truth.ndim, rng.integers(3, 12))
    ground = np.where(truth == 1, rng.choice([200, 200, 150, 110, 40]), 200)
    return np.where(outline & ~gaps, 40, ground), truth * ~outline, "dark"


def blobs(rng, volume=False):
    """Soft, mottled objects, each of its own brightness, some touching, on uneven ground."""
    shape = (200, 200) if rng.random() < 0.9 and not volume else (56, 56, 56)
    grid = np.moveaxis(np.indices(shape), 0, -1)
    size, soft = np.exp(rng.uniform(np.log(6), np.log(shape[0] / 4))), rng.uniform(0, 2.5)
    truth, image = np.ones(shape, int), np.zeros(shape, np.float32)
    mottle = partial(field, rng, shape=shape)
    bumps, grain = (
        1 + rng.uniform(0, 0.15) * mottle(size),
        rng.uniform(0, 0.2) * mottle(rng.uniform(2, 6)),
    )
    for label in range(2, 3 + min(int(0.1 * np.prod(shape) / size ** len(shape)), 40)):
        away = (grid - rng.uniform(0, shape)) @ np.linalg.qr(rng.normal(size=(len(shape),) * 2))[0]
        away = np.linalg.norm(away / (size * rng.uniform(0.7, 1.4, len(shape))), axis=-1) * bumps
        if (body := away < 1).any() and (truth[body] > 1).mean() < 0.1:
            body &= truth == 1
            truth[body] = label
            dome = 1 - rng.uniform(0, 0.5) * away[body] ** 2
            image[body] = np.exp(rng.uniform(-1.8, 0)) * dome * (1 + grain[body])
    image = blur(image, soft) + 0.015 * mottle(40) + rng.normal(0, rng.uniform(0, 0.05), shape)
    image = 30 + 190 * (image if rng.random() < 0.7 else 1 - image)
    return image.clip(0), truth, "edge"


def steps(rng):
    while (made := drawn(rng))[2] != "edge":
        pass
    return made
