"""The layered cuts against brute force, with each rule written out from its definition."""

import itertools

import numpy as np
import pytest

import napari_graphcut_priors as gc
from napari_graphcut_priors.mincut.links import Contradiction, Link
from napari_graphcut_priors.optimize.nested import NestedEnergy, labels_of, link_score, membership
from napari_graphcut_priors.optimize.surfaces import SurfaceEnergy, labels_below
from napari_graphcut_priors.priors.layered import nesting
from napari_graphcut_priors.priors.layered.cliques import LayerCliques
from napari_graphcut_priors.priors.layered.max_thickness import max_thickness_along_axis
from napari_graphcut_priors.priors.layered.min_thickness import min_thickness
from napari_graphcut_priors.priors.layered.parallel import parallel

FACES = [(0, 1), (1, 0)]


def all_labellings(shape, count):
    return np.indices((count,) * np.prod(shape), np.int8).reshape(*shape, -1).transpose(2, 0, 1)


def steps(labellings):
    """The label differences of all pairs that share a face."""
    parts = [np.diff(labellings, axis=axis).reshape(len(labellings), -1) for axis in (1, 2)]
    return np.abs(np.hstack(parts))


def paid(costs, labellings):
    return costs[labellings, *np.indices(costs.shape[1:])].sum(axis=(1, 2))


RULES = {
    "strict": (
        nesting.adjacency([0, 1], FACES),
        lambda y: np.where(steps(y).max(axis=1) > 1, np.inf, 0),
    ),
    "soft": (nesting.adjacency([0, 1], FACES, 0.4), lambda y: 0.4 * (steps(y) == 2).sum(axis=1)),
    "margin": (min_thickness(1, 0, 2.0, (1, 1)), lambda y: np.where(too_close(y, 3), np.inf, 0)),
    "stacked": (
        nesting.stacking(2, 2),
        lambda y: np.where((np.diff(y, axis=1) < 0).any(axis=(1, 2)), np.inf, 0),
    ),
}


def too_close(labellings, distance):
    pixels = list(np.ndindex(labellings.shape[1:]))
    return np.any(
        [
            (labellings[:, *p] == 2) & (labellings[:, *q] == 0)
            for p, q in itertools.permutations(pixels, 2)
            if np.hypot(*np.subtract(p, q)) < distance
        ],
        axis=0,
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("with_cliques", [False, True])
def test_nested_cut_is_the_optimum(rule, with_cliques):
    shape, (links, price) = (2, 4), RULES[rule]
    every = all_labellings(shape, 3)
    fixed_price = price(every) + 0.2 * steps(every).sum(axis=1)
    links = [*links, *nesting.inclusion([0, 1], 2)]
    links += [Link("borders", k, k, o, np.full(shape, 0.2), True) for k in (0, 1) for o in FACES]
    cliques = LayerCliques(np.array([[1, 1, 1, 2], [1, 1, 1, 2]]), 0.7, 2)
    for k, clique in itertools.product((0, 1), (1, 2) * with_cliques):
        held, size = (every[:, cliques.cliques == clique] > k).sum(axis=1), (6, 2)[clique - 1]
        fixed_price += 0.7 * np.minimum(np.minimum(held, size - held), size / 4)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        costs, seeds = 2 * rng.normal(size=(3, *shape)), np.zeros(shape, int)
        seeds.flat[rng.choice(8, 2)] = rng.integers(1, 4, 2)
        honoured = ((every + 1 == seeds) | (seeds == 0)).all(axis=(1, 2))
        totals = np.where(honoured, paid(costs, every) + fixed_price, np.inf)
        energy = NestedEnergy(np.diff(costs, axis=0), links, extras=[cliques] * with_cliques)
        inside = np.array([seeds > 1, seeds > 2])
        if totals.min() == np.inf:
            with pytest.raises(Contradiction):
                energy.implied((inside, (seeds > 0) > inside))
            continue
        sets = energy.solve(energy.implied((inside, (seeds > 0) > inside)))
        np.testing.assert_array_equal(labels_of(sets), every[totals.argmin()])
        score = sum(link_score(links, sets, None).values()) + with_cliques * cliques.score(sets)
        assert score + paid(costs, labels_of(sets)[None])[0] == pytest.approx(totals.min(), 1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_surfaces_are_the_optimum(seed):
    """Three columns of six rows, with a middle layer of 1 to 2 rows where both borders show."""
    rng, depth = np.random.default_rng(seed), 6
    costs, edges = rng.normal(size=(3, depth, 3)), rng.normal(size=(2, depth + 1, 3))
    edges[:, [0, depth]] += 50
    guides = rng.integers(2, 4, (2, 3))
    every = 1 + all_labellings((2, 3), depth - 1).astype(int)
    thickness = every[:, 1] - every[:, 0]
    every = every[((thickness >= 1) & (thickness <= 2)).all(axis=1)]
    labels = (np.arange(depth)[:, None] >= every[:, :, None]).sum(axis=1)
    bends = np.abs(np.diff(every - guides, axis=2)).sum(axis=(1, 2))
    on_edges = edges[np.arange(2)[:, None], every, np.arange(3)].sum(axis=(1, 2))
    totals = paid(costs, labels) + on_edges + 0.3 * bends

    links = [*nesting.inclusion([0, 1], 2), Link("least", 1, 0, (-1, 0))]
    links += [max_thickness_along_axis(0, 1, 2, 2, np.inf), *parallel(guides, [0.3])]
    energy = SurfaceEnergy(
        (depth, 3),
        {"look": lambda k, at: costs.reshape(3, -1)[k, at]},
        {"edges": lambda k, at: edges[k].take(at)},
        links,
    )
    heights = energy.solve(energy.implied((np.zeros((2, 3), int), np.full((2, 3), depth))))
    np.testing.assert_array_equal(labels_below(heights, depth), labels[totals.argmin()])
    assert sum(energy.score(heights).values()) == pytest.approx(totals.min(), abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_the_public_function_minimizes_the_thesis_energy(seed):
    rng, shape = np.random.default_rng(seed), (3, 3)
    image = rng.permutation([0, 0, 1, 1, *rng.uniform(size=5)]).reshape(shape)
    chances = rng.dirichlet([0.4] * 3, shape).transpose(2, 0, 1)
    every = all_labellings(shape, 3)
    squares = np.hstack([np.diff(image, axis=axis).ravel() ** 2 for axis in (0, 1)])
    likeness = np.exp(-squares / (2 * squares.mean()))
    totals = paid(-np.log(chances + 1e-4), every) + steps(every) @ (likeness.mean() + likeness) / 4
    totals[steps(every).max(axis=1) > 1] = np.inf
    result = gc.segment_layers(
        image, None, probabilities=chances, energy="thesis", neighbours=4, smoothness=0.25
    )
    assert result.optimum == "exact"
    np.testing.assert_array_equal(result.labels - 1, every[totals.argmin()])
    assert sum(result.energy.values()) == pytest.approx(totals.min(), rel=1e-4)


def test_a_tree_holds_its_descendants():
    expected = [[0, 1, 1, 1, 0], [0, 0, 1, 1, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1]]
    np.testing.assert_array_equal(membership([0, 1, 2, 0]), expected)
