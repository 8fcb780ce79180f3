"""The images that weights are fitted to. A source gives an image, its ids and its `boundary`.

The only real ones are the first half of em-medulla, so that all other data can be a check.
"""

from functools import partial

import numpy as np
import robot
from data import read
from painted_em import fibres, field, painted
from scipy import ndimage as ndi
from skimage import measure

from napari_graphcut_priors.image.filters import blur, resize
from napari_graphcut_priors.image.grids import sampled
from napari_graphcut_priors.io.synthetic import em_stack


def medulla(rng):
    at = [slice(125), slice(None), slice(None)]
    axis, reach = rng.choice(3, p=[0.5, 0.25, 0.25]), rng.choice([0, 0, 1, 2])
    middle = rng.integers(reach, (250 if axis else 125) - reach)
    at[axis] = slice(middle - reach, middle + reach + 1)  # several slices make a thick section
    slab, ids = (read(f"em-medulla/{name}.tif")[tuple(at)] for name in ("image", "neurons3d"))
    image, truth = slab.mean(axis), ids.take(reach, axis)
    return image, measure.label(truth, connectivity=1), "dark"


def volume(rng):
    at = tuple(slice(start, start + 90) for start in rng.integers(0, (35, 160, 160)))
    return read("em-medulla/image.tif")[at], read("em-medulla/neurons3d.tif")[at], "dark"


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


SOURCES = {
    "lines": {medulla: 0.23, painted: 0.55, fibres: 0.1, generated: 0.02, drawn: 0.1},
    "volumes": {volume: 0.7, partial(drawn, volume=True): 0.3},
    "edges": {blobs: 0.75, steps: 0.25},
}


def drawn_from(sources, rng):
    shares = np.array(list(sources.values()))
    return rng.choice(list(sources), p=shares / shares.sum())(rng)


def varied(image, truth, rng):
    zoom = np.exp(rng.uniform(-0.6, 0.2)) if rng.random() < 0.4 and image.ndim == 2 else 1
    shape = np.rint(zoom * np.array(image.shape)).astype(int).tolist()
    image = (resize(image, shape, 0.4 / zoom * (zoom < 1)) / 255) ** np.exp(rng.normal(0, 0.25))
    if rng.random() < 0.25:
        image = blur(image, rng.uniform(0.5, 1.3) * zoom)
    if rng.random() < 0.35:
        image = image + rng.normal(0, rng.uniform(0, 0.6) * image.std(), shape)
    return image, sampled(truth, shape)
