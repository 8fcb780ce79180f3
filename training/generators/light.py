"""Generated light micrographs. Each function gives an image, its ids and their kind of outline."""

import numpy as np
from scipy import ndimage as ndi
from skimage import draw, measure, segmentation

from napari_graphcut_priors.image.filters import blur

from .neuropil import between, field, inset_of

SHAPE = (224, 224)


def noise(rng, grain):
    return field(rng, max(grain, 1), SHAPE)


def warped(rng, labels, size, amount):
    shifts = sum(
        np.stack([noise(rng, grain), noise(rng, grain)]) * grain * amount * share
        for grain, share in ((size, 1), (size / 3, rng.uniform(0, 0.8)))
    )
    labels = ndi.map_coordinates(labels, np.indices(SHAPE) + shifts, order=0, mode="reflect")
    labels = measure.label(labels, connectivity=1)
    return labels * (np.bincount(labels.ravel()) > 12)[labels]


def mosaic(rng, size):
    """Cells that tile the image, of uneven size and stretched in one direction."""
    density = np.exp(rng.uniform(0, 0.7) * noise(rng, 120)) / (3 * size**2)
    centres = rng.random(SHAPE) < density
    centres[tuple(rng.integers(SHAPE))] = True
    stretch = between(rng, 1, 1.8), 1
    for _ in range(rng.integers(1, 4)):  # Lloyd's steps even the cells out
        nearest = ndi.distance_transform_edt(~centres, stretch, False, True)
        labels = np.cumsum(centres).reshape(SHAPE)[tuple(nearest)]
        count, centres = np.bincount(labels.ravel())[1:], np.zeros(SHAPE, bool)
        middles = [np.bincount(labels.ravel(), at.ravel())[1:] / count for at in np.indices(SHAPE)]
        centres[tuple(np.rint(middles).astype(int))] = True
    return labels


def winding(rng, size):
    """Rods, worms and branched tubes; or bodies with arms, as cells have that spread."""
    axes, (radii, arms) = np.zeros(SHAPE, np.int32), np.zeros((2, *SHAPE))
    spreads, bend = rng.random() < 0.4, between(rng, 0.05, 0.5)
    for label in range(1, 3 + int(between(rng, 0.04, 0.35) * np.prod(SHAPE) / (3 * size**2))):
        start, radius = rng.uniform(0, SHAPE), max(size * between(rng, 0.3, 0.8), 2.2)
        count = rng.integers(2, 6) if spreads else rng.choice([1, 2, 3], p=[0.3, 0.6, 0.1])
        for _ in range(count):
            along = np.arange(int(radius * between(rng, 1, 3.5 if spreads else 9)) + 1)
            turns = np.cumsum(rng.normal(0, bend / radius**0.5, along.size)) + rng.uniform(0, 7)
            path = start + np.cumsum(np.column_stack([np.sin(turns), np.cos(turns)]), axis=0)
            shown = ((path >= 0) & (path < SHAPE)).all(axis=1)
            at = tuple(path[shown].astype(int).T)
            if not arms[at].any():
                taper = 1.6 - 1.3 * along / along.size if spreads else np.ones(along.size)
                axes[at], radii[at] = label, (radius * taper)[shown]
        arms = ndi.maximum_filter(axes > 0, int(1.5 * radius) + 1)
    away, nearest = ndi.distance_transform_edt(axes == 0, return_indices=True)
    reach = blur(radii[tuple(nearest)], 2) * np.exp(0.12 * noise(rng, 1.5 * size))
    return warped(rng, axes[tuple(nearest)] * (away < reach), 1.5 * size, between(rng, 0.02, 0.1))


def scattered(rng, size, angular=0.15, long=0.25):
    """Round, long or angular objects, alone and in clumps."""
    if rng.random() < long:
        return winding(rng, size)
    if rng.random() < angular:
        labels = mosaic(rng, size)
        clumps = noise(rng, size * rng.uniform(1.5, 5)) > rng.uniform(-0.6, 0.7)
        kept = np.bincount(labels.ravel(), clumps.ravel()) > 0.5 * np.bincount(labels.ravel())
        labels *= kept[labels]
        if rng.random() < 0.5:
            labels *= blur(labels > 0, size * rng.uniform(0.1, 0.35)) > rng.uniform(0.55, 0.75)
        return warped(rng, labels, 1.5 * size, rng.uniform(0.03, 0.22))
    labels, longest = np.zeros(SHAPE, np.int32), rng.choice([1.3, 1.6, 2.2, 5])
    count = 2 + int(between(rng, 0.08, 1.5) * np.prod(SHAPE) / (3 * size**2))
    spread, overlap = rng.uniform(0.05, 0.4), rng.choice([0.02, 0.15, 0.3])
    place = rng.uniform(0, SHAPE)
    for label in range(1, min(count, 250)):
        radius, stretch = size * np.exp(rng.normal(0, spread)), between(rng, 1, longest) ** 0.5
        beside = place + 1.8 * size * rng.normal(size=2).clip(-1, 1)
        place = beside if rng.random() < 0.3 else rng.uniform(0, SHAPE)
        body = draw.ellipse(
            *place, radius / stretch, radius * stretch, SHAPE, rng.uniform(0, np.pi)
        )
        if (free := labels[body] == 0).sum() > (1 - overlap) * free.size:
            labels[body] = np.where(free, label, labels[body])
    return warped(rng, labels, 1.5 * size, between(rng, 0.02, 0.25))


def depth_of(labels):
    """From 0 on each object's outline to 1 at its deepest."""
    inset = inset_of(labels) * (labels > 0)
    deepest = np.zeros(labels.max() + 1)
    np.maximum.at(deepest, labels.ravel(), inset.ravel())
    return inset / np.maximum(deepest, 1)[labels]


def per_object(rng, labels, spread):
    return np.exp(rng.normal(0, spread, labels.max() + 1))[labels]


def spots(rng, grain, rarity):
    return np.clip(2 * (noise(rng, grain) - rarity), 0, 1)


def photographed(rng, image, blurring):
    """With the blur and noise of a microscope. The objects' contrast is about 1."""
    image = blur(image, blurring * rng.random() ** 2) + rng.uniform(0, 0.12) * noise(rng, 90)
    grain = blur(rng.normal(size=SHAPE), rng.choice([0, 0, 0.6, 0.9]))
    shot = np.sqrt(1 + rng.uniform(0, 3) * (image - image.min()) / (np.ptp(image) + 1e-6))
    return image + between(rng, 0.004, 0.4) * shot * grain / grain.std()


def stained(rng):
    """Nuclei or whole cells, brighter or darker than their surroundings."""
    size = between(rng, 5, 30)
    labels = scattered(rng, size)
    depth, inside = depth_of(labels), labels > 0
    body = 1 + rng.uniform(-0.6, 0.4) * (1 - depth) ** 2
    body *= np.exp(rng.uniform(0, 0.35) * noise(rng, size * between(rng, 0.08, 0.5)))
    body *= 1 + rng.choice([0, -0.8, 1.2]) * rng.random() * spots(rng, size / 4, rng.uniform(1, 2))
    if rng.random() < 0.25:  # a nucleus in a cell, or a nucleolus in a nucleus
        core = blur(depth + 0.12 * noise(rng, size) > rng.uniform(0.5, 0.8), 1)
        body *= 1 + rng.uniform(-0.85, 1) * core
    if rng.random() < 0.2:
        body += rng.uniform(0, 1) * np.exp(-((depth / 0.2) ** 2))
    image = body * per_object(rng, labels, rng.uniform(0.05, 0.5)) * inside
    image += rng.uniform(0, 0.5) * blur(image, size * rng.uniform(0.3, 1))
    if rng.random() < 0.5:  # tissue, and objects out of focus
        ground = noise(rng, size * between(rng, 0.1, 1.5)) * between(rng, 0.02, 0.25)
        image += ground * (1 - rng.random() * inside)
    image = photographed(rng, image, 0.2 * size)
    return image * rng.choice([1, -1], p=[0.6, 0.4]), labels, "edge"


def texture(rng, size):
    grain = between(rng, 1, max(size / 4, 1.5))
    if rng.random() < 0.3:
        turn, (y, x) = rng.uniform(0, np.pi), np.indices(SHAPE)
        phase = (y * np.sin(turn) + x * np.cos(turn)) / (2.5 * grain + 1)
        return np.sin(2 * np.pi * (phase + rng.uniform(0.1, 0.6) * noise(rng, 6 * grain)))
    return noise(rng, grain) if rng.random() < 0.7 else 3 * spots(rng, grain, 1) - 0.3


def textured(rng):
    """Objects that differ from the ground by their grain more than by their brightness."""
    size = between(rng, 12, 40)
    labels = scattered(rng, size) if rng.random() < 0.8 else mosaic(rng, size)
    if labels.all():
        labels *= (rng.random(labels.max() + 1) < 0.4)[labels]
    apart = rng.choice([0.15, 0.3, 0.5, 1, 2.5]) if rng.random() < 0.8 else 0
    inside = blur(labels > 0, 0.7)
    image = inside * (texture(rng, size) + rng.normal(0, 0.4)) + (1 - inside) * apart * texture(
        rng, size
    )
    clumps = measure.label(labels > 0, connectivity=1)
    return photographed(rng, 0.5 * image, 0.8), clumps, "texture"


def transmitted(rng):
    """Unstained cells in phase contrast, interference contrast or bright field."""
    size = between(rng, 9, 32)
    labels = scattered(rng, size, angular=0.6)
    depth, inside = depth_of(labels), labels > 0
    height = depth ** rng.uniform(0.2, 0.9) * per_object(rng, labels, 0.35)
    height += rng.uniform(0, 0.4) * inside * np.exp(0.4 * noise(rng, size))
    nucleus = depth + 0.1 * noise(rng, size) > rng.uniform(0.45, 0.7)
    height += rng.uniform(-0.12, 0.12) * nucleus
    height += rng.uniform(0, 0.25) * spots(rng, size / 7, 1.3) * nucleus
    if rng.random() < 0.4:  # a thick body in a thin sheet with a ruffled rim
        body = blur(depth + 0.2 * noise(rng, 1.5 * size) > rng.uniform(0.35, 0.65), 0.1 * size)
        height += inside * body * rng.uniform(0.3, 1.5) * per_object(rng, labels, 0.4)
        ruffle = np.exp(0.5 * noise(rng, size / 2) - (inset_of(labels) / 2) ** 2) * inside
        height += rng.uniform(0.05, 0.35) * ruffle
    grain = between(rng, 0.01, 0.12) * noise(rng, size * between(rng, 0.05, 0.2))
    height = blur(height + grain * np.sqrt(depth), rng.uniform(0.5, 1.3))
    height += rng.uniform(0, 0.3) * spots(rng, 3, 2.6)  # dirt
    optics = rng.random()
    if optics < 0.3:
        turn = rng.uniform(0, 2 * np.pi)
        image = np.tensordot([np.sin(turn), np.cos(turn)], np.gradient(height), 1)
    else:
        image = blur(height, between(rng, 1.2, 0.4 * size)) - height
        image = (image + rng.uniform(-0.05, 0.2) * image.std() * height) * rng.choice([1, -1])
    image = image / (3 * image[inside].std() + 1e-6) if inside.any() else image
    return photographed(rng, 1.5 * image, 1), labels, "texture"


def junctions(rng):
    """An epithelium or a plant tissue with stained walls, uneven and in places dotted or faint."""
    size = between(rng, 6, 30)
    labels = warped(rng, mosaic(rng, size), size, between(rng, 0.01, 0.3))
    width, inset = between(rng, 0.7, max(size / 8, 1)), inset_of(labels)
    line = np.exp(-(((inset - 0.5) / width) ** 2))
    line *= np.exp(rng.uniform(0.1, 0.5) * noise(rng, size * rng.uniform(0.5, 2)))
    line *= np.exp(rng.uniform(0, 0.45) * noise(rng, 2 * width + 1))
    line *= 1 - rng.uniform(0, 0.9) * spots(rng, size / 2, 1.2)
    image = line + rng.uniform(0, 1.5) * blur(line, size * rng.uniform(0.15, 0.5))
    image += rng.uniform(0, 0.2) * per_object(rng, labels, 0.6)
    image += rng.uniform(0, 0.8) * spots(rng, 2.5 * width, rng.uniform(1.5, 3))
    if rng.random() < 0.25:  # stained cytoplasm around a dark nucleus
        image += rng.uniform(0, 0.4) * blur(depth_of(labels) < rng.uniform(0.3, 0.6), 1.5)
    if rng.random() < 0.3:  # the tissue ends
        kept = np.bincount(labels.ravel(), noise(rng, 150).ravel()) > -0.5 * size**2
        labels = labels * kept[labels]
        image *= blur(segmentation.expand_labels(labels, 2 * width) > 0, 1)
    return photographed(rng, image, width), labels, "bright"
