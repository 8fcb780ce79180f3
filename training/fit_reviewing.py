"""Fit the classifier of `methods/review/evidence.py`: whether two parts are one object.

    python -m training.fit_reviewing

The labels under review are `segment_all`'s own, of a degraded copy of each image and at any reach,
with false splits and merges added. Run it after `fit_agglomeration` and `fit_linking`.
"""

from functools import partial

import numpy as np
from scipy.special import entr
from skimage import measure

import napari_graphcut_priors as gc
from napari_graphcut_priors.image.filters import blur
from napari_graphcut_priors.methods.review.graph import Kind
from napari_graphcut_priors.partition.linkage import grouped_pairs

from . import stacks
from .fitting import cases, fit_in_rounds, overlap_table, parser_for
from .generators.light import junctions
from .generators.neuropil import painted
from .sources import drawn_from, medulla, varied, volume

SERIAL = {partial(stacks.medulla, count=14): 1}
SMALLEST = 200
"""In pixels. Less is at stake in a question that would never be asked."""


def example(rng):
    extent = rng.choice(["slice", "sections", "volume"], p=[0.42, 0.46, 0.12])
    if extent == "sections":
        image, truth, boundary = stacks.sections(SERIAL, rng)
        return image, measure.label(truth), {"boundary": boundary, "extent": extent}
    sources = {volume: 1} if extent == "volume" else {medulla: 0.4, painted: 0.45, junctions: 0.15}
    image, truth, boundary = drawn_from(sources, rng)
    return *varied(image, truth, rng), {"boundary": boundary, "extent": extent}


def machine_labels(image, truth, options, rng):
    """Half the time its own mistakes; otherwise the truth's objects, cut and joined at random."""
    worse = blur(image + rng.normal(0, rng.uniform(0.2, 0.9) * image.std(), image.shape), 0.4)
    labels = gc.segment_all(worse, reach=rng.uniform(-2, 1), **options).labels.astype(np.int64)
    if rng.random() < 0.3:
        labels = np.where(truth > 0, truth + (labels % 7 == 0) * (labels + 1) * truth.max(), 0)
    if labels.ndim == 3 and rng.random() < 0.5:  # links between slices are lost
        for z in rng.integers(len(labels), size=3):
            labels[z:] += (labels[z:] > 0) * (rng.integers(3) == labels[z:] % 3) * labels.max()
    labels = measure.label(labels)
    pairs = grouped_pairs(np.column_stack([labels[..., 2:].ravel(), labels[..., :-2].ravel()]))[0]
    into = np.arange(labels.max() + 1)
    for gone, kept in rng.permutation(pairs[pairs.all(1)])[: int(rng.uniform(0, 0.1) * len(into))]:
        into[into == into[gone]] = into[kept]
    return into[labels]


def gain_of_joining(first, second):
    """The fall in the variation of information, as a share of the most that it could be."""
    both = first + second
    sizes = np.array([first.sum(), second.sum()])
    at_stake = entr(sizes).sum() - entr(sizes.sum())
    return (entr(first) + entr(second) - entr(both)).sum() / (at_stake + 1e-9)


def pairs_met(rng, _):
    image, truth, options = example(rng)
    questions = gc.review(image, machine_labels(image, truth, options, rng), **options)._questions
    if questions is None or not truth.any():
        return []
    graph, seen = questions.graph, []

    def noted(features):
        seen.append(features)
        return np.arange(features.shape[1]) + sum(f.shape[1] for f in seen[:-1])  # its column

    graph.classifier, numbers = noted, np.arange(len(graph.ids), dtype=np.int32)
    found = graph.candidates(numbers)
    found = found[(found["kind"] < Kind.MISSED) & (found["size"] > SMALLEST)]
    matters = np.sqrt(found["size"] / np.prod(graph.mosaic.tiling.steps)) ** (2 / truth.ndim)
    kept = rng.random(len(found)) < matters / 30
    found, matters = found[kept], np.maximum(matters[kept], 30)
    table = np.zeros((len(numbers), len(np.unique(truth[truth > 0]))))
    drawn = graph.mosaic.drawn(graph.mosaic.tiling.region, numbers + 1) - 1
    table[: drawn.max() + 1] = overlap_table(drawn, truth)
    same = [gain_of_joining(*(table[side].sum(0) for side in graph.part(row))) for row in found]
    return [cases(np.hstack(seen)[:, np.abs(found["odds"]).astype(int)], np.array(same), matters)]


def main():
    fit_in_rounds("reviewing", pairs_met, parser_for(__doc__, [100]).parse_args().images, 16, 0.5)


if __name__ == "__main__":
    main()
