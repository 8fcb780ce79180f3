"""Fit the classifier of borders in `partition/agglomeration.py`.

    python -m training.fit_agglomeration lines
    python -m training.fit_agglomeration volumes --images 10 30 80
    python -m training.fit_agglomeration edges

Each image is agglomerated whole, and in windows around a robot's clicks. Borders met on the way
are labelled from the ground truth. Each round uses the weights of the round before, so the fit
sees the cases that it leads to.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage as ndi

from benchmarks import robot
from napari_graphcut_priors.base import boxes
from napari_graphcut_priors.cues.membranes import PIXEL, Membranes, estimate, membranes
from napari_graphcut_priors.image.grids import sampled
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.models.mlp import log_odds
from napari_graphcut_priors.partition.agglomeration import FEATURES, merge
from napari_graphcut_priors.partition.cell import FIRST_REACH
from napari_graphcut_priors.partition.watershed import OBJECT, SIZE, add_rows, basins

from .fitting import cases, fit_in_rounds, overlap_table, parser_for, shares
from .generators.drawings import blobs, drawn, generated, steps
from .generators.light import junctions
from .generators.neuropil import fibres, painted
from .sources import drawn_from, medulla, varied, volume

SOURCES = {
    "lines": {
        medulla: 0.27,
        painted: 0.47,
        junctions: 0.1,
        fibres: 0.07,
        generated: 0.02,
        drawn: 0.07,
    },
    "volumes": {volume: 0.75, partial(drawn, volume=True): 0.25},
    "edges": {blobs: 0.75, steps: 0.25},
}
CLICKS = {2: 5, 3: 2}
LAST_ODDS = {2: -1.0, 3: -1.5}
BOUNDARY = FEATURES.index("border: mean boundary_odds")


def agglomerated(maps, owners, truth, label, rng, weights):
    """The cases met in one window. `label` is the clicked object's, or None."""
    labels, graph = basins(maps, owners)
    table, ndim, rows = overlap_table(labels, truth), labels.ndim, []
    target = np.count_nonzero(truth == label) + 1

    def classifier(features, graph, region_of):
        area = graph.regions[:, SIZE]
        pair, clicked = area[graph.ends], graph.owners[graph.ends] == OBJECT
        small, large = np.sort(pair, axis=1).T ** (2 / ndim)
        weight = small**0.6 * np.minimum(large / 200, 1) / 600
        if label is None:  # how far a mistake would change an object's IoU
            weight += small / (small + large) * np.minimum(small / 150, 1) ** 2
        else:
            other = np.where(clicked[:, 0], pair[:, 1], pair[:, 0])
            weight = weight / 2 + (clicked[:, 0] != clicked[:, 1]) * 4 * other / (other + target)
        weight *= 0.4 if ndim == 3 else 1
        kept = np.flatnonzero(rng.random(len(weight)) < weight)
        mix, cell = shares(add_rows(region_of, table, len(area)), area)
        a, b = graph.ends[kept].T
        matters = np.maximum(weight[kept], 1) * np.maximum(cell[a], cell[b])
        rows.append(cases(features[:, kept], (mix[a] * mix[b]).sum(1), matters))
        return -4 * features[BOUNDARY] if weights is None else log_odds(features, *weights)

    merge(graph, ndim, classifier, LAST_ODDS[ndim])
    return rows


def borders_met(sources, rng, weights):
    image, truth, boundary = drawn_from(sources, rng)
    if not truth.any():
        return []
    image, truth = varied(image, truth, rng)
    picture, spot = (
        Picture(image, boundary, (1,) * image.ndim),
        rng.choice(np.argwhere(truth))[None],
    )
    if (look := estimate(picture, spot)) is None:
        return []
    look = replace(look, width=max(look.width * np.exp(rng.normal(0, 0.14)), 1.8))
    maps = membranes(picture, picture.read(picture.box, look.levels, spot), look)
    truth = sampled(truth, maps.dark.shape)
    rows = agglomerated(maps, np.zeros(truth.shape, np.uint8), truth, None, rng, weights)
    areas = np.bincount(truth.ravel())
    chances = np.sqrt(areas) * (areas > 40) * (np.arange(areas.size) > 0)
    for _ in range(CLICKS[truth.ndim] * chances.any()):
        label = rng.choice(areas.size, p=chances / chances.sum())
        depth = robot.depth(ndi.binary_fill_holes(truth == label))
        centre = rng.choice(np.argwhere(depth >= rng.choice([0.7, 0.7, 0.3]) * depth.max()))
        marks = np.argwhere(depth > 0)
        marks = marks[((marks - centre) ** 2).sum(1) <= rng.choice([0, 2, 4, 4])]
        whole, owners = boxes.whole(truth.shape), np.zeros(truth.shape, np.uint8)
        owners[tuple(marks.T)] = OBJECT
        box = boxes.grown(boxes.around(marks), FIRST_REACH[truth.ndim] / PIXEL, whole)
        box = boxes.grown(boxes.union(boxes.around_mask(depth > 0), box), rng.integers(20), whole)
        window = Membranes._make(values[box].copy() for values in maps)
        rows += agglomerated(window, owners[box].copy(), truth[box], label, rng, weights)
    return rows


def main():
    parser = parser_for(__doc__, [60, 240, 900])
    parser.add_argument("kind", choices=SOURCES)
    args = parser.parse_args()
    cases_met = partial(borders_met, SOURCES[args.kind])
    fit_in_rounds(f"merging_{args.kind}", cases_met, args.images, 32, 0.3)


if __name__ == "__main__":
    main()
