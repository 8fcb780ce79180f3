"""Nested cases with a robot's strokes: image, truth and seeds, with ids from 1 outside in."""

from collections.abc import Iterator

import numpy as np
import robot
from data import folder, read
from scipy import ndimage as ndi
from skimage import measure

Case = tuple[np.ndarray, np.ndarray, np.ndarray]


def short_stroke(region: np.ndarray, rng: np.random.Generator, reach: int) -> np.ndarray:
    """A 3 px line along the middle of `region`, at most `reach` pixels to either side."""
    line = robot.stroke(region)
    centre = rng.choice(np.argwhere(line))
    rows, columns = np.ogrid[: line.shape[0], : line.shape[1]]
    return line & (np.hypot(rows - centre[0], columns - centre[1]) <= reach)


def strokes(truth: np.ndarray, rng: np.random.Generator, count: int, reach: int) -> np.ndarray:
    """Per layer, `count` strokes, each in the part of it around a random pixel."""
    seeds = np.zeros(truth.shape, np.uint8)
    for layer in np.unique(truth):
        for y, x in rng.choice(np.argwhere(ndi.binary_erosion(truth == layer)), count):
            box = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
            seeds[box][short_stroke(truth[box] == layer, rng, reach)] = layer
    return seeds


def _pairs(name: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for file in sorted((folder() / name).glob("*_image.png")):
        yield read(f"{name}/{file.name}"), read(f"{name}/{file.name.replace('image', 'labels')}")


def blood_cells(rng: np.random.Generator) -> Iterator[Case]:
    for image, labels in _pairs("wbc-nested"):
        yield image[..., :3], labels + 1, strokes(labels + 1, rng, 3, len(image) // 6)


def axons(rng: np.random.Generator) -> Iterator[Case]:
    for image, labels in _pairs("em-axon-myelin"):
        yield image, labels + 1, strokes(labels + 1, rng, 12, 25)


def nuclei(rng: np.random.Generator) -> Iterator[Case]:
    truth = (read("nuclei-dsb/labels.tif") > 0).astype(np.uint8) + 1
    yield read("nuclei-dsb/image.tif"), truth, strokes(truth, rng, 6, 20)


def brain(rng: np.random.Generator) -> Iterator[Case]:
    truth = read("brain-mni152/labels.tif") + 1
    seeds = np.zeros(truth.shape, np.uint8)
    for z in (60, 90, 120):
        seeds[z] = strokes(truth[z], rng, 4, 20)
    yield read("brain-mni152/image.tif"), truth, seeds


def g_ratio(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Per true fibre: the root of axon area over fibre area, within the pixels nearest its axon."""
    fibres = robot.nearest_label(measure.label(truth == 3)).ravel()
    axon, fibre = (np.bincount(fibres, (labels >= k).ravel())[1:] for k in (3, 2))
    return np.sqrt(axon / np.maximum(fibre, 1))
