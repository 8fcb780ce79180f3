"""Fit the U-Net for membranes and other lines: python -m training.fit_lines"""

from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from benchmarks import robot
from napari_graphcut_priors.cues.membranes import darkness, estimate
from napari_graphcut_priors.image.filters import resize
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.models.line_examples import LineMaps, line_crop
from napari_graphcut_priors.models.network import UNet

from .descent import arguments, descend
from .generators.drawings import drawn, generated
from .generators.light import junctions
from .generators.neuropil import fibres, painted
from .sources import drawn_from, medulla, varied

WIDTHS = (16, 32, 48, 64)


SOURCES = {
    medulla: 0.42,
    painted: 0.38,
    junctions: 0.08,
    fibres: 0.05,
    generated: 0.01,
    drawn: 0.06,
}


def example(seed):
    rng = np.random.default_rng([7, seed])
    while True:
        image, truth, boundary = drawn_from(SOURCES, rng)
        if truth.ndim == 3 or boundary == "edge" or not truth.any():
            continue
        image, truth = varied(image, truth, rng)
        picture = Picture(image, boundary, (1, 1))
        mark = rng.choice(np.argwhere(truth))[None]
        if look := estimate(picture, mark):
            break
    look = replace(look, width=max(look.width * np.exp(rng.normal(0, 0.13)), 1.8))
    dark = darkness(picture, picture.read(picture.box, look.levels, mark), look)
    shape = dark.shape
    filled, side = robot.nearest_label(truth), max(2, round(0.7 * look.width))
    ends = [f(filled, side) for f in (ndi.maximum_filter, ndi.minimum_filter)]
    line = (ends[0] != ends[1]) | (truth == 0)
    # Deep in an unlabelled area, such as glia, the truth says little.
    vague = resize(ndi.distance_transform_edt(truth == 0) > look.width, shape)
    depth = resize(ndi.distance_transform_edt(~line), shape, 0.3 * look.width)
    depth *= shape[0] / line.shape[0]
    maps = dark, resize(line, shape, 0.15 * look.width), 1 - 0.8 * vague, depth
    return LineMaps(*maps)


def main():
    args = arguments(__doc__, images=2500, steps=12000)
    examples = [example(seed) for seed in range(args.images)]

    def crop(rng):
        maps = examples[rng.integers(len(examples))]
        return line_crop(maps, rng.uniform(0.1, 0.9, 2) * maps.line.shape, rng)

    descend("lines", UNet.random(1, WIDTHS, 3), crop, args)


if __name__ == "__main__":
    main()
