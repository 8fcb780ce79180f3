"""The images that weights are fitted to. A source gives an image, ids and their kind of outline.

The real ones are openly licensed, and are read only here: slices 0 to 124 of em-medulla, images 0
to 29 of lm-nuclei, slices 0 to 49 of lm-nuclei-noisy, and rats 1 and 2 of em-axon-myelin.
"""

import numpy as np
from skimage import measure

from benchmarks.data import read
from napari_graphcut_priors.image.filters import blur, resize
from napari_graphcut_priors.image.grids import sampled


def medulla(rng):
    axis, reach = rng.choice(3, p=[0.5, 0.25, 0.25]), rng.choice([0, 0, 1, 2])
    image, ids = (
        np.moveaxis(read(f"em-medulla/{name}.tif")[:125], axis, 0)
        for name in ("image", "neurons3d")
    )
    z = rng.integers(len(image))  # several slices make a thick section
    section = image.take(np.arange(z - reach, z + reach + 1), 0, mode="clip").mean(0)
    return section, measure.label(ids[z], connectivity=1), "dark"


def volume(rng):
    at = tuple(slice(start, start + 90) for start in rng.integers(0, (35, 160, 160)))
    return read("em-medulla/image.tif")[at], read("em-medulla/neurons3d.tif")[at], "dark"


def nuclei(rng):
    number = rng.integers(30)
    return read("lm-nuclei/image.tif")[number], read("lm-nuclei/profiles2d.tif")[number], "edge"


def noisy_nuclei(rng):
    image, ids = (read(f"lm-nuclei-noisy/{name}.tif")[:50] for name in ("image", "neurons3d"))
    axis = rng.choice(3, p=[0.7, 0.15, 0.15])
    at = rng.integers(image.shape[axis])
    return image.take(at, axis), measure.label(ids.take(at, axis), connectivity=1), "edge"


def axons(rng):
    rat = rng.choice(["rat1_data1", "rat2_data5"])
    image, classes = (read(f"em-axon-myelin/{rat}_{name}.png") for name in ("image", "labels"))
    y, x = rng.integers(np.subtract(classes.shape, 255))
    box = np.s_[y : y + 256, x : x + 256]
    return image[box], measure.label(classes[box] == 2, connectivity=1), "edge"


def drawn_from(sources, rng):
    shares = np.array(list(sources.values()))
    return rng.choice(list(sources), p=shares / shares.sum())(rng)


def varied(image, truth, rng):
    """At another scale, gamma, blur and noise."""
    zoom = np.exp(rng.uniform(-0.6, 0.2)) if rng.random() < 0.4 and truth.ndim == 2 else 1
    shape = np.rint(zoom * np.array(truth.shape)).astype(int).tolist()
    image = resize(image, shape, 0.4 / zoom * (zoom < 1))
    image = (0.1 + (image - image.min()) / (np.ptp(image) + 1e-6)) ** np.exp(rng.normal(0, 0.25))
    if rng.random() < 0.25:
        image = blur(image, rng.uniform(0.5, 1.3) * zoom)
    if rng.random() < 0.35:
        image = image + rng.normal(0, rng.uniform(0, 0.6) * image.std(), image.shape)
    return image, sampled(truth, shape)
