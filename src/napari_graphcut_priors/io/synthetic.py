"""A generated stack that looks like serial sections of neuropil, with its true labels."""

import numpy as np
from scipy import ndimage as ndi
from scipy.spatial import KDTree

from ..image.filters import blur, resize


def em_stack(
    shape: tuple[int, int, int] = (12, 512, 512),
    *,
    cell_size: float = 75.0,
    membrane_width: float = 4.0,
    noise: float = 0.07,
    organelles: bool = True,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit image of drifting neurites, and their ids, which are 0 on membranes."""
    rng = np.random.default_rng(seed)
    depth, plane = shape[0], shape[1:]

    def field(grain: float, through: float = 3.0) -> np.ndarray:
        coarse = [int(depth / through) + 2, *(int(size / grain) + 3 for size in plane)]
        smooth = resize(rng.normal(size=coarse), shape, 0.7)
        return (smooth - smooth.mean()) / smooth.std()

    count = max(2, round(plane[0] * plane[1] / cell_size**2))
    candidates = rng.uniform(0, plane, (8 * count, 2))
    centres = candidates[:1]
    for point in candidates[1:]:  # keep centres apart, so that no cell is a sliver
        if len(centres) < count and np.hypot(*(centres - point).T).min() > 0.55 * cell_size:
            centres = np.vstack([centres, point])
    drift = rng.normal(0, 0.015 * cell_size, centres.shape)
    shade = rng.uniform(0.62, 0.82, len(centres))
    warp = np.stack([0.09 * cell_size * field(0.5 * cell_size, 6) for _ in plane], axis=-1)
    thickness = membrane_width * np.exp(0.18 * field(30))
    stain = np.clip(0.85 + 0.13 * field(20, 1), 0.3, 1)
    texture = 0.03 * field(membrane_width, 1)
    has_mitochondrion, has_vesicles = rng.random((2, len(centres))) < 0.3 * organelles
    tilt = rng.uniform(0, np.pi, len(centres))

    image, labels = np.empty(shape, np.float32), np.empty(shape, np.uint16)
    grid = np.moveaxis(np.indices(plane), 0, -1)
    for z in range(depth):
        here, points = centres + (z - depth / 2) * drift, grid + warp[z]
        cell = KDTree(here).query(points)[1]
        border = ndi.maximum_filter(cell, 2) != ndi.minimum_filter(cell, 2)
        inset = ndi.distance_transform_edt(~border) + 0.5
        grey = shade[cell] + texture[z]

        dy, dx = np.moveaxis(points - here[cell], -1, 0) / cell_size
        turned = (dy + 1j * dx) * np.exp(1j * tilt)[cell]
        oval = np.hypot(turned.real / 0.2, turned.imag / 0.12)
        roomy = inset > 2 * membrane_width
        body = has_mitochondrion[cell] & (oval < 1) & roomy
        grey[body] = (0.33 + 0.08 * np.sin(70 * turned.real) * (oval < 0.8))[body]

        spots = (rng.random(plane) < 0.03 / membrane_width**2) & has_vesicles[cell] & roomy & ~body
        if spots.any():
            radius = ndi.distance_transform_edt(~spots) / membrane_width
            grey -= 0.24 * np.exp(-(((radius - 0.9) / 0.35) ** 2)) * ~body

        membrane = np.clip(thickness[z] / 2 + 0.5 - inset, 0, 1)
        image[z] = blur(grey + (0.08 - grey) * membrane * stain[z], 0.2 * membrane_width)
        labels[z] = (cell + 1) * (membrane < 0.5)
    image += rng.normal(0, noise, shape)
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8), labels
