#!/usr/bin/env python3
"""Processor time of regions and shapes for ten times the objects or pixels, one JSON line each."""

import json
import time

import numpy as np
from scipy import ndimage as ndi

import napari_graphcut_priors as gc

ELLIPSE = np.hypot(*(np.indices((48, 48)) - 24) / np.array([13, 16])[:, None, None]) < 1
BACKGROUND = [(0, x) for x in range(40)]


def scene(rows, columns, zoom=1):
    """Ellipses on a grid, and their centres."""
    image = ndi.zoom(
        ndi.gaussian_filter(120.0 * np.tile(ELLIPSE, (rows, columns)), 1), zoom, order=1
    )
    centres = (np.argwhere(np.ones((rows, columns))) * 48 + 24) * zoom
    return image + np.random.default_rng(0).normal(50, 10, image.shape), centres


def shapes(image, centres):
    gc.segment_shapes(image, gc.Marks(centres), ELLIPSE, separate_objects=True)


def objects(image, centres):
    marks = gc.Marks([*centres, *BACKGROUND], [1] * len(centres) + [0] * len(BACKGROUND))
    gc.segment_regions(image, marks, separate_objects=True)


def classes(image, centres):
    ids = [*range(1, len(centres) + 1), *[0] * len(BACKGROUND)]
    gc.segment_regions(image, gc.Marks([*centres, *BACKGROUND], ids))


def main():
    for method in (shapes, objects, classes):
        method(*scene(3, 3, 2))
        for more, *sizes in (("objects", (4, 5), (10, 20)), ("pixels", (2, 2, 5), (2, 2, 15.8))):
            seconds = []
            for made in (scene(*size) for size in sizes):
                began = time.process_time()
                method(*made)
                seconds.append(time.process_time() - began)
            row = {"method": method.__name__, "ten times the": more}
            figures = {
                "ms": [round(1000 * s) for s in seconds],
                "ratio": round(seconds[1] / seconds[0], 1),
            }
            print(json.dumps(row | figures), flush=True)


if __name__ == "__main__":
    main()
