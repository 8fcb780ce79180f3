"""Generated layers and rings, with their seeds and their truth."""

import numpy as np


def band(degrees, width, spacing=(1, 1), ids=(1, 2, 3), size=240):
    """Three layers, of which the middle one is `width` thick."""
    y, x = np.meshgrid(*(np.arange(0, size, s) - size / 2 + 0.3 for s in spacing), indexing="ij")
    across = y * np.cos(np.radians(degrees)) + x * np.sin(np.radians(degrees))
    return np.array(ids)[np.digitize(across, [-width / 2, width / 2])]


def radius(spacing=(1, 1), size=160):
    axes = (np.arange(0, size, s) - size / 2 + 0.3 for s in spacing)
    return np.linalg.norm(np.meshgrid(*axes, indexing="ij"), axis=0)


def ring(inner, outer, spacing=(1, 1), ids=(3, 2, 1), size=160):
    return np.array(ids)[np.digitize(radius(spacing, size), [inner, outer])]


def lattice(shape, step):
    return np.argwhere(np.ones(np.array(shape) // step)) * step + step // 2


def band_seeds(truth, starts=(0.1, 0.8)):
    seeds = np.zeros_like(truth)
    for k in np.unique(truth):
        for x in (int(s * truth.shape[1]) + i for s in starts for i in range(20)):
            rows = np.flatnonzero(truth[:, x] == k)
            if len(rows := rows[-20:] if k == 1 else rows[:20] if k == truth.max() else rows):
                seeds[rows[len(rows) // 2], x] = k
    return seeds


def border_error(labels, truth):
    return np.abs(labels.astype(int) - truth).sum(axis=-2).mean() / (truth.max() - 1)


def rings(size=96, inner=16, outer=28, ndim=2, noise=0.08):
    radius = np.linalg.norm(np.indices((size,) * ndim) - size // 2, axis=0)
    truth = (1 + (radius < outer) + (radius < inner)).astype(np.uint8)
    image = np.take([0, 0.2, 0.9, 0.5], truth)
    seeds, middle = np.zeros_like(truth), (size // 2,) * (ndim - 2)
    for k, at in enumerate((size // 2 - 2, (inner + outer) // 2, 0), 1):
        seeds[*middle, size // 2 - at, size // 2 - 4 : size // 2 + 5] = k
    return image + np.random.default_rng(0).normal(0, noise, truth.shape), truth, seeds
