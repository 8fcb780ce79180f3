"""Serial sections with their 3D ids, at varied thickness and misalignment."""

import numpy as np
from scipy import ndimage as ndi

from benchmarks.data import read
from napari_graphcut_priors.io.synthetic import em_stack

from .generators.drawings import blobs, drawn
from .sources import drawn_from, varied

SECTIONS = 5


def medulla(rng, count=SECTIONS):
    """From slices 0 to 124, along any axis."""
    axis, step = rng.choice(3, p=[0.5, 0.25, 0.25]), rng.choice([1, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7])
    direction = rng.choice([1, -1])
    image, truth = (
        np.moveaxis(read(f"em-medulla/{name}.tif")[:125], axis, 0)[::direction]
        for name in ("image", "neurons3d")
    )
    reach = rng.choice([0, min(step // 2, 2)])
    slices = rng.integers(2, len(image) - 2 - count * step) + step * np.arange(count)
    stack = np.array([image[z - reach : z + reach + 1].mean(0) for z in slices])
    return stack, truth[slices], "dark"


def noisy_nuclei(rng):
    """From slices 0 to 49."""
    slices = rng.integers(50 - 3 * SECTIONS) + rng.integers(1, 4) * np.arange(SECTIONS)
    return *(read(f"lm-nuclei-noisy/{name}.tif")[slices] for name in ("image", "neurons3d")), "edge"


def generated(rng):
    width, step = rng.uniform(2, 5), rng.integers(1, 4)
    look = {"cell_size": width * rng.uniform(8, 20), "membrane_width": width}
    image, truth = em_stack((SECTIONS * step, 160, 160), **look, seed=rng.integers(1000, 10**6))
    return image[::step], truth[::step], "dark"


def shapes(rng):
    image, truth, boundary = rng.choice([drawn, blobs])(rng, volume=True)
    slices = rng.integers(10, 30) + rng.integers(1, 5) * np.arange(SECTIONS)
    return image[slices], np.where(truth > 1, truth, 0)[slices], boundary


def sections(sources, rng):
    """Each shifted and bent on its own, with a stain and noise of its own."""
    stack, truths, boundary = drawn_from(sources, rng)
    seed, slip, pairs = rng.integers(2**32), rng.choice([0, 0, 1, 2, 4]), []
    for image, truth in zip(stack, truths, strict=True):
        bend = np.eye(2) + rng.normal(0, 0.004 * slip, (2, 2)), rng.normal(0, slip, 2)
        image = ndi.affine_transform(1.0 * image, *bend, order=1, mode="reflect")
        truth = ndi.affine_transform(truth, *bend, order=0, mode="reflect")
        image, truth = varied(image, truth, np.random.default_rng(seed))
        noise = rng.normal(0, 0.08 * slip * image.std(), image.shape)
        pairs.append((image * rng.uniform(0.9, 1.1) + noise, truth))
    return *map(np.array, zip(*pairs, strict=True)), boundary
