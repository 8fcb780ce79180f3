import itertools

import numpy as np
import pytest

from napari_graphcut_priors.mincut import Sites, neighbourhood
from napari_graphcut_priors.optimize.expansion import PottsEnergy, expand


@pytest.mark.parametrize("seed", range(12))
def test_no_expansion_move_improves_the_result(seed):
    rng, shape = np.random.default_rng(seed), (2, 4)
    sites = Sites(shape, np.ones(shape, bool) if seed % 2 else None)
    start = rng.integers(0, 4, sites.values_shape)
    costs = rng.uniform(-2, 2, (3, *start.shape)).astype(np.float32)
    for label, cost in enumerate(costs):
        cost[(rng.random(start.shape) < 0.2) & (start != label)] = np.inf
    offsets = neighbourhood(8, (1, 1))
    weights = {o: rng.random(start[sites.pairs(o)[0]].shape, np.float32) for o in offsets}
    energy = PottsEnergy(sites, costs, weights)

    labels = expand(energy, start)
    least = sum(energy.score(labels).values())
    assert np.isfinite(least)
    for label, *moved in itertools.product(range(3), *[[False, True]] * 8):
        other = np.where(np.reshape(moved, start.shape), label, labels)
        assert sum(energy.score(other).values()) > least - 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_moves_confined_to_where_a_label_is_allowed_give_the_same(seed, monkeypatch):
    rng, shape = np.random.default_rng(seed), (9, 10)
    sites = Sites(shape, rng.random(shape) < 0.9 if seed % 2 else None)
    start = rng.integers(0, 12, sites.values_shape)
    costs = rng.uniform(-2, 2, (11, *start.shape)).astype(np.float32)
    for label, cost in enumerate(costs):
        cost[(rng.random(start.shape) < 0.8) & (start != label)] = np.inf
    offsets = neighbourhood(8, (1, 1))
    weights = {o: rng.random(start[sites.pairs(o)[0]].shape, np.float32) for o in offsets}
    confined = expand(energy := PottsEnergy(sites, costs, weights), start)
    monkeypatch.setattr("napari_graphcut_priors.optimize.expansion.MANY_LABELS", 99)
    assert np.array_equal(confined, expand(energy, start))
