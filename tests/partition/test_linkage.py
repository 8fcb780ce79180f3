"""Average linkage against a plain one, which recomputes every mean at every step."""

import itertools

import numpy as np
import pytest

from napari_graphcut_priors.partition.linkage import Edges, average_linkage


def plain_linkage(edges, owners, least):
    cluster = np.where(owners > 0, -owners, np.arange(len(owners)))
    while True:
        means = {}
        for pair in itertools.combinations(np.unique(cluster), 2):
            between = (np.sort(cluster[edges.ends]) == pair).all(axis=1)
            if between.any() and max(pair) >= 0:
                means[pair] = np.average(edges.odds[between], weights=edges.weights[between])
        if not means or means[best := max(means, key=means.get)] < least:
            return cluster
        cluster[cluster == best[1]] = best[0]


@pytest.mark.parametrize("seed", range(20))
def test_every_cut_is_that_of_the_plain_linkage(seed):
    rng = np.random.default_rng(seed)
    edges = Edges(rng.integers(12, size=(30, 2)), rng.normal(0, 2, 30), rng.uniform(1, 5, 30))
    owners = rng.choice(3, 12, p=[0.8, 0.1, 0.1]) * (seed % 2)
    tree = average_linkage(edges, owners, -2)
    for least in (1.5, 0, -2):
        ours, plain = tree.cut(least), plain_linkage(edges, owners, least)
        assert np.array_equal(ours[:, None] == ours, plain[:, None] == plain)
