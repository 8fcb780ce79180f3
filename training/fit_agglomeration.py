"""Fit the weights with which `partition/agglomeration.py` classifies a border.

    python training/fit_agglomeration.py lines
    python training/fit_agglomeration.py volumes --images 20 60 200
    python training/fit_agglomeration.py edges --images 60 200 600

The robot clicks in generated images and, for lines, in the first half of em-medulla, all at
varied scale, contrast and noise. Borders met on the way are labelled from the ground truth.
Each round clicks with the weights of the round before, so the fit sees the cases that it leads to.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import robot
from fitting import fit_in_rounds
from fitting_images import SOURCES, drawn_from, varied
from scipy import ndimage as ndi

from napari_graphcut_priors.base import boxes
from napari_graphcut_priors.cues.membranes import estimate, membranes
from napari_graphcut_priors.image.grids import on_grid, sampled
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.models.mlp import log_odds
from napari_graphcut_priors.partition import agglomeration
from napari_graphcut_priors.partition.cell import FIRST_REACH
from napari_graphcut_priors.partition.watershed import OBJECT, add_rows, basins

CLICKS_PER_IMAGE = 6


def first_judge(features):
    return -4 * features[9]


def borders_met(sources, seed, weights):
    """Rows of features, then whether the border lies within one cell, and the weight."""
    rng = np.random.default_rng(seed)
    image, truth, boundary = drawn_from(sources, rng)
    image, truth = varied(image, truth, rng)
    picture, rows = Picture(image, boundary, (1,) * image.ndim), []
    areas = np.bincount(truth.ravel())
    chances = np.sqrt(areas) * (areas > 120) * (np.arange(areas.size) > 0)

    def judge_in(box, labels):
        ids, dense = np.unique(sampled(truth[box], labels.shape), return_inverse=True)
        cells = labels.ravel().astype(int) * ids.size + dense.ravel()
        overlap = np.bincount(cells, minlength=(labels.max() + 1) * ids.size).reshape(-1, ids.size)
        overlap = overlap[:, ids > 0].astype(np.float32, order="C")
        target = overlap[:, ids[ids > 0] == label].sum() + 1

        def classifier(features, graph, region_of):
            area = graph.regions[:, 0]
            pair = area[graph.ends]
            clicked = graph.owners[graph.ends] == OBJECT
            other = np.where(clicked[:, 0], pair[:, 1], pair[:, 0])
            size = pair ** (2 / image.ndim)
            weight = size.min(1) ** 0.6 * np.minimum(size.max(1) / 200, 1) / 600
            weight += (clicked[:, 0] != clicked[:, 1]) * 4 * other / (other + target)
            weight *= 0.4 if image.ndim == 3 else 1
            kept = np.flatnonzero(rng.random(len(weight)) < weight)
            mix = add_rows(region_of, overlap, len(area))
            tissue = mix.sum(1)
            cell = np.minimum(2 * tissue / area, 1)  # a region of membrane alone is no cell
            mix *= (cell / np.maximum(tissue, 1))[:, None]
            a, b = graph.ends[kept].T
            same = (mix[a] * mix[b]).sum(1)
            matters = np.maximum(weight[kept], 1) * np.maximum(cell[a], cell[b])
            rows.append(
                np.column_stack([features.T[kept], same > 0.5, matters * (abs(same - 0.5) > 0.2)])
            )
            return first_judge(features) if weights is None else log_odds(features, *weights)

        return classifier

    for _ in range(CLICKS_PER_IMAGE if image.ndim == 2 else 2):
        label = rng.choice(areas.size, p=chances / chances.sum())
        depth = robot.depth(ndi.binary_fill_holes(truth == label))
        centre = rng.choice(np.argwhere(depth >= rng.choice([0.7, 0.7, 0.3]) * depth.max()))
        marks = np.argwhere(depth > 0)
        marks = marks[((marks - centre) ** 2).sum(1) <= rng.choice([0, 4, 9, 9])]
        if look := estimate(picture, marks):
            look = replace(look, width=look.width * np.exp(rng.normal(0, 0.14)))
            reach = FIRST_REACH[image.ndim] * look.width
            box = boxes.union(
                boxes.around_mask(depth > 0), boxes.grown(boxes.around(marks), reach, picture.box)
            )
            window = picture.read(
                boxes.grown(box, rng.integers(30), picture.box), look.levels, marks
            )
            maps = membranes(picture, window, look)
            owners = np.zeros(maps.dark.shape, np.uint8)
            owners[on_grid(window.box, marks, owners.shape)] = OBJECT
            labels, graph = basins(maps, owners)
            agglomeration.merge(
                graph, image.ndim, judge_in(window.box, labels), -0.7 if image.ndim == 2 else -1.5
            )
    rows = np.concatenate([np.zeros((0, agglomeration.FEATURES + 2)), *rows], dtype=np.float32)
    return rows[rows[:, -1] > 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[100, 400, 1200], help="per round")
    parser.add_argument("kind", choices=SOURCES)
    args = parser.parse_args()
    cases_met = partial(borders_met, SOURCES[args.kind])
    fit_in_rounds(f"merging_{args.kind}", cases_met, args.images, 32, 0.3)


if __name__ == "__main__":
    main()
