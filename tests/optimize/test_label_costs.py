"""Expansion with label costs, groups and links, and model fitting on top of it."""

import itertools

import numpy as np
import pytest
from skimage import measure, transform

import napari_graphcut_priors as gc
from napari_graphcut_priors.mincut import Sites, neighbourhood
from napari_graphcut_priors.optimize.expansion import Links, PottsEnergy, best_labels, expand
from napari_graphcut_priors.optimize.model_selection import Candidate, select

CHOICES = np.array(list(itertools.product([False, True], repeat=6))).reshape(-1, 2, 3)
GROUPS = np.array([0, 0, 1, 1])


def random_energy(seed, count=4, **extras):
    rng, sites = np.random.default_rng(seed), Sites((2, 3))
    start = rng.integers(0, count, (2, 3))
    costs = rng.uniform(0, 2, (count, 2, 3)).astype(np.float32)
    costs[(rng.random(costs.shape) < 0.1) & (np.arange(count)[:, None, None] != start)] = np.inf
    offsets = neighbourhood(8, (1, 1))
    weights = {o: rng.random(start[sites.pairs(o)[0]].shape, np.float32) / 2 for o in offsets}
    return PottsEnergy(sites, costs, weights, **extras), start


def total(energy, labels):
    return sum(energy.score(labels).values())


def test_the_score_is_the_two_level_formula():
    prices = np.array([1.0, 2, 4, 8])
    energy, labels = random_energy(0, label_costs=prices, groups=GROUPS, inner_share=0.25)
    expected = (
        sum(energy.costs[labels[p]][p] for p in np.ndindex(2, 3)) + prices[np.unique(labels)].sum()
    )
    for offset, weights in energy.weights.items():
        tails, heads = (labels[end].ravel() for end in energy.sites.pairs(offset))
        for a, b, weight in zip(tails, heads, weights.ravel(), strict=True):
            expected += weight * (0 if a == b else 0.25 if GROUPS[a] == GROUPS[b] else 1)
    assert total(energy, labels) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_no_expansion_improves_on_the_result(seed):
    prices = np.random.default_rng(seed).uniform(0, 3, 4)
    energy, start = random_energy(seed, label_costs=prices, groups=GROUPS, inner_share=0.4)
    choices = CHOICES
    if seed % 2:
        links = Links(np.array([0, 0, 1, 2, 3]), np.array([1, 5, 4, 5, 5]), np.full(5, 0.6, "f4"))
        energy = PottsEnergy(Sites((6,)), energy.costs.reshape(4, 6), {}, links, prices)
        start, choices = start.ravel(), CHOICES.reshape(-1, 6)
    labels = expand(energy, start)
    least = min(total(energy, np.where(c, k, labels)) for k in range(4) for c in choices)
    assert total(energy, labels) == pytest.approx(least, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_choice_between_groups_has_the_energy_of_its_labels(seed):
    energy, _ = random_energy(seed, groups=GROUPS, inner_share=0.7)
    energy.costs[np.isinf(energy.costs)] = 1
    outside, inside = np.random.default_rng(seed).integers(0, 2, (2, 2, 3)) + np.array(
        [[[0]], [[2]]]
    )
    choice = energy.choice(outside, inside)
    gaps = [total(energy, np.where(c, inside, outside)) - total(choice, c) for c in CHOICES]
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_two_labels_are_exact(seed):
    energy, start = random_energy(seed, count=2)
    least = min(total(energy, choice.astype(int)) for choice in CHOICES)
    assert total(energy, best_labels(energy, start)) == pytest.approx(least, abs=1e-4)


def test_selection_lowers_the_energy_and_merges_models():
    values = np.repeat([0.0, 10.0], 50) + np.random.default_rng(0).normal(0, 1, 100)

    def mean(_, members):
        return Candidate(m := values[members].mean(), np.float32((values - m) ** 2 / 2), 30.0)

    start = np.argsort(np.argsort(values)) // 20
    pool = [mean(None, start == k) for k in range(5)]
    found = select(PottsEnergy(Sites((100,)), [], {}), pool, start, mean)
    assert sorted(round(c.model) for c in found.candidates) == [0, 10]
    assert (np.diff(found.energies) <= 1e-6).all()


def agreement(labels, truth):
    return sum(np.bincount(truth[labels == k]).max() for k in np.unique(labels)) / len(truth)


@pytest.mark.parametrize("scale", [1, 1e-3])
@pytest.mark.parametrize("model", ["line", measure.CircleModel, "ellipse"])
def test_curves_among_outliers(model, scale):
    rng = np.random.default_rng(1)
    along = rng.uniform(0, 1, (3, 80, 1))
    if model == "line":
        ends = np.array([[[0, 10], [100, 40]], [[10, 90], [90, 0]], [[70, 20], [80, 100]]])
        points = ends[:, :1] * along + ends[:, 1:] * (1 - along)
    else:
        ring = np.dstack(
            [np.cos(7 * along), np.sin(7 * along) * (0.6 if model == "ellipse" else 1)]
        )
        points = np.array([[[30, 30]], [[60, 50]], [[40, 75]]]) + ring * [[[20]], [[25]], [[12]]]
    points = np.vstack([*points + rng.normal(0, 0.5, points.shape), rng.uniform(0, 100, (80, 2))])
    fit = gc.fit_models(points * scale, model)
    assert len(fit.models) == 3
    assert 0.35 < fit.noise / scale < 0.75
    assert agreement(fit.labels, np.repeat([1, 2, 3, 0], 80)) > 0.88
    assert not gc.fit_models(points, model, label_cost=1e4, proposals=20).models


@pytest.mark.parametrize(("model", "tilt"), [("homography", 1e-4), ("affine", 0)])
def test_transforms(model, tilt):
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 200, (200, 2))
    truth = np.where(rng.random(200) < 0.15, 0, 1 + (source[:, 0] > 100))
    matches = rng.uniform(0, 200, (200, 2))
    for k, matrix in enumerate(
        [
            [[1, 0.1, 5], [0, 1, 9], [4 * tilt, 0, 1]],
            [[0.8, 0, 40], [0.2, 1, -9], [0, 3 * tilt, 1]],
        ],
        1,
    ):
        matches[truth == k] = transform.ProjectiveTransform(np.array(matrix))(source[truth == k])
    fit = gc.fit_models((source, matches + rng.normal(0, 0.5, (200, 2))), model, proposals=150)
    assert len(fit.models) == 2
    assert agreement(fit.labels, truth) > 0.95


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": "spiral"}, "model"),
        ({"model": "homography"}, "points"),
        ({"points": np.full((9, 2), np.nan)}, "points"),
        ({"points": np.zeros((2, 2))}, "points"),
        ({"points": np.zeros((9, 2)), "model": "circle"}, "points"),
        ({"noise": 0}, "noise"),
        ({"neighbours": [[0, 99]]}, "neighbours"),
        ({"proposals": 10**9}, "proposals"),
    ],
)
def test_bad_input_is_named(change, named):
    with pytest.raises(ValueError, match=named):
        gc.fit_models(**{"points": np.arange(18.0).reshape(9, 2), "model": "line"} | change)
