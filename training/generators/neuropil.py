"""Generated electron micrographs in which nearly everything about the tissue is left to chance.

Weights fitted to them must go by what all neuropil shares, not by one stain or one microscope.
"""

import numpy as np
from scipy import ndimage as ndi
from skimage import draw, measure, segmentation

from napari_graphcut_priors.image.filters import blur, resize

SHAPE = (288, 288)


def between(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def field(rng, grain, shape=SHAPE):
    """Smooth noise of unit deviation."""
    noise = resize(rng.normal(size=[int(n / grain) + 3 for n in shape]), shape, 0.6)
    return noise / noise.std()


def ovals(rng, radii, longest, place):
    """Rows and columns of an oval for each radius, at the centres that `place` gives."""
    for radius in radii:
        stretch = between(rng, 1, longest)
        turn = rng.uniform(0, np.pi)
        yield draw.ellipse(*place(), radius, radius * stretch, SHAPE, turn)


def cells(rng, width):
    """Rounded profiles of very unequal size, and which of them are glia: the gaps between."""
    largest, labels = width * between(rng, 6, 36), np.zeros(SHAPE, np.int32)
    radii = np.sort(np.minimum(width / rng.random(500) ** 0.8, largest))[::-1]
    radii = np.append(largest * rng.uniform(0.4, 1, int(SHAPE[0] / largest) ** 2 // 2), radii)
    bodies = ovals(rng, radii[: rng.integers(30, 400)], 6, lambda: rng.uniform(0, SHAPE))
    for label, body in enumerate(bodies, 1):
        free = labels[body] == 0
        if free.size and (free.mean() > 0.6 or (free.size < 60 * width**2 and rng.random() < 0.04)):
            labels[body] = np.where(free | (free.mean() <= 0.6), label, labels[body])
    labels = segmentation.expand_labels(labels, width * between(rng, 0.5, 30))
    warp = sum(
        np.stack([field(rng, grain * width), field(rng, grain * width)]) * grain * width * amount
        for grain, amount in ((16, rng.uniform(0.05, 0.2)), (5, rng.uniform(0.02, 0.16)))
    )
    labels = ndi.map_coordinates(labels, np.indices(SHAPE) + warp, order=0, mode="reflect")
    return measure.label(labels + 1, connectivity=1), labels == 0


def inset_of(labels):
    return ndi.distance_transform_edt(~segmentation.find_boundaries(labels)) + 0.5


def with_organelles(rng, dark, labels, inset, width):
    """Mitochondria, vesicles, granules and scraps of reticulum. 1 is as dark as a membrane.

    Also returns an id for each mitochondrion.
    """
    deep = np.argwhere(inset > 2.5 * width)
    bodies = np.zeros(SHAPE, np.int32)
    if not len(deep):
        return dark, bodies
    usual, y, x = rng.uniform(0.35, 1.2), *np.indices(SHAPE)
    cristae = rng.uniform(0, 0.45)
    for y0, x0 in rng.choice(deep, rng.integers(0, 2 + len(deep) // int(150 * width**2))):
        radius = min(inset[y0, x0] * rng.uniform(0.5, 1.1), width * rng.uniform(3, 14))
        rows, columns = next(ovals(rng, [radius], 4, lambda: (y0, x0)))  # noqa: B023
        fits = (labels[rows, columns] == labels[y0, x0]) & (bodies[rows, columns] == 0)
        fits &= inset[rows, columns] > width * rng.uniform(0.5, 1.6)
        body = np.zeros(SHAPE, bool)
        body[rows[fits], columns[fits]] = True
        body = (blur(body, 0.3 * radius) > 0.6) & (bodies == 0)
        turn, period = rng.uniform(0, np.pi), width * rng.uniform(1.2, 3)
        phase = (y * np.sin(turn) + x * np.cos(turn))[body] / period
        phase += between(rng, 0.15, 1) * field(rng, width * rng.uniform(2, 6))[body]
        folds = np.sin(2 * np.pi * phase) + rng.uniform(0, 1) * field(rng, 1.5 * width)[body]
        dark[body] = usual + rng.normal(0, 0.1) + cristae * folds.clip(-2, 1)
        bodies[body] = bodies.max() + 1
    envelope = (bodies > 0) & (inset_of(bodies) - 0.5 < width * rng.uniform(0.5, 1.1))
    dark[envelope] = max(usual, rng.uniform(0.5, 1.1))

    room = (inset > 1.3 * width) & (bodies == 0)
    for _ in range(rng.integers(1, 4)):
        radius, hollow = width * between(rng, 0.4, 1.8), rng.random() < 0.6
        crowded = (rng.random(labels.max() + 1) < rng.uniform(0.1, 0.8))[labels]
        crowded = crowded & (field(rng, 14 * width) > rng.normal(0, 0.8)) & (inset > 2 * radius)
        spots = crowded & room & (rng.random(SHAPE) < between(rng, 0.008, 0.15) / radius**2)
        if spots.any():
            away = ndi.distance_transform_edt(~spots) - radius * hollow
            reach = 0.35 * width if hollow else 0.7 * radius
            dark += rng.uniform(0.2, 0.9) * np.exp(-((away / reach) ** 2)) * room
    for _ in range(2):
        wave, half = field(rng, width * between(rng, 2, 12)), width * rng.uniform(0.2, 0.4)
        curves = np.exp(-((wave / (half * np.hypot(*np.gradient(wave)) + 1e-6)) ** 2))
        scraps = np.clip(3 * (field(rng, width * rng.uniform(2, 6)) - rng.uniform(0.3, 2)), 0, 1)
        dark += rng.uniform(0.2, 0.8) * curves * scraps * room
    return dark, bodies


def painted(rng):
    return *with_mitochondria(rng, rng.uniform(2.5, 5))[:2], "dark"


def with_mitochondria(rng, width):
    """An image whose membranes are `width` pixels wide, its cells, and its mitochondria."""
    labels, glia = cells(rng, width)
    inset, count = inset_of(labels), labels.max() + 1
    shade = rng.normal(0, rng.uniform(0, 0.1), count)
    shade += (rng.random(count) < rng.uniform(0, 0.2)) * rng.uniform(0.15, 0.6, count)
    dark = np.maximum(shade[labels], np.where(glia, rng.uniform(-0.5, 0.7), -1))
    for grain in (between(rng, 0.3, 1.2), between(rng, 1, 4)):
        roughness = between(rng, 0.4, 1.3, count)[labels] * rng.uniform(0.02, 0.2)
        dark += roughness * np.maximum(field(rng, max(grain * width, 1)), -1)
    dark, bodies = with_organelles(rng, dark, labels, inset, width)

    half = width / 2 * np.exp(rng.uniform(0.05, 0.3) * field(rng, 8 * width))
    if rng.random() < 0.1:  # myelin
        half += width * rng.uniform(0.5, 3) * (rng.random(count) < 0.3)[labels]
    line = np.clip(half + 0.5 - inset, 0, 1)
    if rng.random() < 0.3:  # two leaflets, with a pale cleft between them in places
        cleft = width * np.clip(0.4 * field(rng, 8 * width) + rng.uniform(-0.2, 0.3), 0, 1)
        line = np.clip(half + 0.5 - inset + cleft, 0, 1) * np.clip(inset + 0.5 - cleft, 0.1, 1)
        half = half + cleft
    # A membrane that lies at a slant to the section is broad and faint.
    slant = np.clip(field(rng, width * rng.uniform(5, 12)) - rng.uniform(0.2, 2), 0, 1)
    line += slant * (1.2 * blur(line, width * rng.uniform(0.7, 1.8)) - line)
    stain = np.clip(1 + rng.uniform(0.05, 0.3) * field(rng, width * rng.uniform(2, 8)), 0.1, 1.3)
    dark += np.clip(line, 0, 1) * np.maximum(stain - dark, 0)
    synapses = np.clip(3 * (field(rng, 7 * width) - rng.uniform(1.3, 3)), 0, 1)
    dark += synapses * np.exp(-((inset / (width * rng.uniform(1, 2.5))) ** 2)) * (1.1 - dark)

    dark = blur(dark, width * rng.uniform(0.05, 0.35))
    noise = rng.uniform(0, 0.25) * blur(rng.normal(size=SHAPE), rng.uniform(0, 0.8))
    dark += noise * (1 + rng.uniform(-0.3, 1) * dark.clip(0, 1))
    return (200 - 120 * dark).clip(0, 255), labels * (inset > half), bodies


def fibres(rng):
    """Separate cells with walls of their own, as in a nerve. They must not pass for vesicles."""
    size, labels = between(rng, 6, 22), np.zeros(SHAPE, np.int32)
    count = int(between(rng, 0.03, 1.5) * np.prod(SHAPE) / size**2)
    radii = np.sort(size * between(rng, 0.5, 1.7, count))[::-1].clip(4)
    bodies = ovals(rng, radii, rng.uniform(1.1, 2), lambda: rng.uniform(0, SHAPE))
    for label, body in enumerate(bodies, 2):
        if (free := labels[body] == 0).sum() > 0.85 * free.size:
            labels[body] = np.where(free, label, labels[body])
    warp = np.stack([field(rng, size), field(rng, size)]) * size * rng.uniform(0, 0.15)
    labels = ndi.map_coordinates(labels, np.indices(SHAPE) + warp, order=0, mode="reflect")
    walls = np.append([0, 0], radii * between(rng, 0.12, 0.45) * between(rng, 0.7, 1.3, count))
    wall = (labels > 0) & (inset_of(labels) < walls.clip(2)[labels])
    stain = np.exp(rng.normal(0, rng.uniform(0, 0.35), count + 2))
    shade = rng.normal(0, rng.uniform(0, 0.15), count + 2)
    shade[0] = rng.uniform(-0.1, 0.5)
    dark = np.where(wall, stain[labels], shade[labels])
    dark += rng.uniform(0, 0.2) * field(rng, between(rng, 2, 8)) * np.where(labels, 0.6, 1)
    dark = blur(dark, rng.uniform(0.4, 1.5)) + rng.normal(0, rng.uniform(0, 0.15), SHAPE)
    return (210 - 110 * dark).clip(0, 255), measure.label((labels + 1) * ~wall), "dark"
