"""Fit the U-Net that outlines a prompted object of any kind: python -m training.fit_objects"""

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from napari_graphcut_priors.image.filters import blur
from napari_graphcut_priors.models.network import UNet
from napari_graphcut_priors.models.object_examples import (
    TrainingImage,
    background_crop,
    object_crop,
)
from napari_graphcut_priors.models.views import KINDS, Input, Output

from .descent import arguments, descend
from .generators import light
from .generators.drawings import drawn
from .generators.neuropil import between, fibres, with_mitochondria
from .sources import axons, drawn_from, medulla, noisy_nuclei, nuclei

WIDTHS = (16, 32, 48, 64, 64)
NOISE, BACKGROUND_SHARE, ORGANELLE_SHARE, SMALLEST = 0.5, 0.06, 0.4, 30


def neuropil(rng):
    image, cells, mitochondria = with_mitochondria(rng, between(rng, 1.6, 4))
    return image, cells, "dark", mitochondria


def real_neuropil(rng):
    """The set has no labels for mitochondria, so thick, dark bodies within its cells stand in."""
    image, cells, kind = medulla(rng)
    smooth = blur(image, 1.2)
    dark = (smooth < np.mean(np.quantile(smooth, [0.01, 0.6]))) & (light.inset_of(cells) > 2.5)
    bodies = ndi.binary_fill_holes(ndi.binary_opening(dark & (cells > 0), iterations=4))
    bodies = ndi.binary_dilation(blur(bodies, 1.5) > 0.4, mask=dark)
    return image, cells, kind, measure.label(bodies * cells, connectivity=1)


def in_tissue(rng):
    """Dark, textured bodies laid over real neuropil, as mitochondria are at low magnification."""
    size, image = between(rng, 6, 22), medulla(rng)[0]
    image = ndi.zoom(image, rng.uniform(0.45, 1.2), order=1)
    image = np.pad(image, [(0, max(224 - n, 0)) for n in image.shape], "reflect")[:224, :224]
    image = (image - image.mean()) / image.std()
    labels = light.scattered(rng, size, angular=0, long=0.4)
    labels *= (rng.random(labels.max() + 1) < 0.5)[labels]
    inset, inside = light.inset_of(labels), blur(labels > 0, 0.7)
    body = rng.uniform(-2, -0.6) * light.per_object(rng, labels, 0.15)
    body += between(rng, 0.1, 0.7) * light.texture(rng, size)
    body -= rng.uniform(0, 1.2) * np.exp(-((inset / rng.uniform(1, 2.5)) ** 2))
    cleft = np.exp(-((inset / rng.uniform(1, 4)) ** 2)) * (light.noise(rng, size) > rng.normal())
    image += rng.random() * cleft * (1 - image)
    image = 0.4 * (image + inside * (body - image))
    return light.photographed(rng, image, 1), np.zeros_like(labels), "dark", labels


SOURCES = {
    light.stained: 0.17,
    light.transmitted: 0.15,
    light.textured: 0.04,
    light.junctions: 0.08,
    neuropil: 0.14,
    real_neuropil: 0.1,
    in_tissue: 0.1,
    fibres: 0.02,
    drawn: 0.05,
    nuclei: 0.08,
    noisy_nuclei: 0.06,
    axons: 0.03,
}


def example(seed):
    """A scene, the ids to prompt, and the chance of each."""
    rng = np.random.default_rng([11, seed])
    while True:
        image, labels, kind, *organelles = drawn_from(SOURCES, rng)
        if labels.ndim == 3:
            continue
        if rng.random() < (0.2 if kind in ("edge", "bright") else 0.08):
            image, kind = -image.astype(float), {"dark": "bright", "bright": "dark"}.get(kind, kind)
        labels, last = labels.astype(np.int32), int(labels.max())
        if not organelles and (area := np.bincount(labels.ravel())).max() > 0.4 * labels.size:
            labels[labels == area.argmax()] = 0  # a drawing's ground
        # In neuropil, only the membranes between labelled cells are known to be no object.
        seen = ndi.binary_dilation(labels > 0, iterations=3) if organelles else None
        inner = organelles[0] if organelles else np.zeros_like(labels)
        cells = np.arange(last + 1 + inner.max())
        cells[last + inner[inner > 0]] = labels[inner > 0]
        labels = np.where(inner > 0, last + inner, labels)
        kinds = np.where(np.arange(len(cells)) > last, KINDS.index("organelle"), KINDS.index(kind))
        area = np.bincount(labels.ravel(), minlength=len(cells))
        chance = np.sqrt(area) * (area >= SMALLEST) * (area < 0.5 * labels.size)
        chance[0] = 0
        if chance[last + 1 :].any() and chance[: last + 1].any():
            chance[last + 1 :] *= ORGANELLE_SHARE * chance.sum() / chance[last + 1 :].sum()
        if chance.any():
            break
    image = ((image - image.min()) / np.ptp(image)).astype(np.float32)
    return TrainingImage(
        image[None], labels.astype(np.int16), seen, kinds, cells
    ), chance / chance.sum()


def main():
    args = arguments(__doc__, images=4000, steps=40000)
    examples = [example(seed) for seed in range(args.images)]

    def crop(rng):
        scene, chance = examples[rng.integers(len(examples))]
        label = int(rng.choice(len(chance), p=chance))
        if rng.random() < BACKGROUND_SHARE:
            length = max(span.stop - span.start for span in scene.places[label])
            return background_crop(scene, length, rng, NOISE)
        return object_crop(scene, label, rng, NOISE)

    descend("objects", UNet.random(Input.GREY + 1, WIDTHS, Output.KIND + len(KINDS)), crop, args)


if __name__ == "__main__":
    main()
