"""Generated shapes, and scenes of their affine copies. The benchmarks use them too."""

import numpy as np
from scipy import ndimage as ndi


def _polar(radius, size=101):
    y, x = (np.indices((size, size)) - size // 2) / (size // 2 - 2)
    return np.hypot(y, x) < radius(np.arctan2(y, x))


def _boxes(*spans):
    mask = np.zeros((101, 101), bool)
    for top, bottom, left, right in spans:
        mask[top:bottom, left:right] = True
    return mask


TEMPLATES = {
    "leaf": _polar(lambda a: 0.62 + 0.2 * np.cos(5 * a) + 0.16 * np.cos(a)),
    "cross": _boxes((8, 93, 35, 66), (35, 66, 8, 93)),
    "ell": _boxes((10, 90, 20, 50), (60, 90, 20, 85)),
    "bean": _polar(lambda a: 0.68 + 0.2 * np.cos(2 * a) + 0.12 * np.sin(3 * a)),
}


def copy_of(template, rng, centre=(128, 128), scale=1.5, shape=(256, 256)):
    """Turned, stretched and sheared at random."""
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.diag(rng.uniform(0.8, 1.2, 2)) + np.diag([rng.uniform(-0.25, 0.25)], 1)
    back = np.linalg.inv(scale * turn @ stretch)
    offset = np.array(template.shape) / 2 - back @ centre
    return ndi.affine_transform(template.astype(float), back, offset, shape, order=1) > 0.5


def stroke_in(mask, rng, length=9):
    """A short line at a random place well inside `mask`."""
    places = np.argwhere(ndi.distance_transform_edt(mask) > length // 2 + 2)
    y, x = places[rng.integers(len(places))]
    stroke = np.zeros(mask.shape, bool)
    stroke[y, x - length // 2 : x + length // 2 + 1] = True
    return stroke


def occluded(name, seed, noise, bar):
    """The image, the whole object, and its visible part. `bar` is the occluder's grey level."""
    rng = np.random.default_rng(seed)
    truth = copy_of(TEMPLATES[name], rng)
    y, x = np.indices(truth.shape) - np.argwhere(truth).mean(axis=0)[:, None, None]
    angle = rng.uniform(0, np.pi)
    across = abs(y * np.cos(angle) + x * np.sin(angle) - rng.uniform(-15, 15)) < 8
    image = np.where(across, bar, np.where(truth, 160.0, 70.0))
    return image + rng.normal(0, noise, truth.shape), truth, truth & ~across


def overlapping(seed, noise=15):
    """The image, a stroke in each of three objects, and their whole masks from back to front."""
    rng = np.random.default_rng(seed)
    centres = rng.permutation([(92, 100), (105, 165), (160, 128)])
    masks = [copy_of(t, rng, c, 1.25) for t, c in zip(TEMPLATES.values(), centres, strict=False)]
    image, shown = np.full(masks[0].shape, 40.0), np.zeros(masks[0].shape, np.uint8)
    for label, (mask, grey) in enumerate(
        zip(masks, rng.permutation([110, 170, 230]), strict=True), 1
    ):
        image[mask], shown[mask] = grey, label
    seeds = sum(label * stroke_in(shown == label, rng) for label in (1, 2, 3))
    return image + rng.normal(0, noise, image.shape), seeds, masks


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def dumbbell(noise=6.0, right_grey=170.0):
    """The image, and two discs that merge with no edge between them."""
    y, x = np.indices((80, 120))
    left, right = (np.hypot(y - 40, x - centre) < 20 for centre in (38, 72))
    image = np.where(left, 170.0, np.where(right, right_grey, 60.0))
    return image + np.random.default_rng(0).normal(0, noise, image.shape), left, right
