"""Any two priors in one energy, on any sites, and in every segmenter."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from drawings import click, distance, noisy, ring

import napari_graphcut_priors as gc
from napari_graphcut_priors.mincut import BinaryEnergy, Sites, minimize, neighbourhood
from napari_graphcut_priors.mincut.substitution import IN, OUT, add_substituted, best_score
from napari_graphcut_priors.optimize.expansion import PottsEnergy
from napari_graphcut_priors.priors import (
    Cliques,
    Contrast,
    Flux,
    Prior,
    Regional,
    Shape,
    Volume,
    energy_of,
)

SHAPE = 3, 3
MASKS = np.array(list(itertools.product([False, True], repeat=9))).reshape(-1, *SHAPE)


@dataclass(frozen=True)
class HangsLeft(Prior):
    """A pixel inside pays `cost` unless the one to its left is inside too."""

    cost: float

    def add_to(self, energy):
        energy.add_pairs("hangs left", (0,) * (len(energy.sites.shape) - 1) + (1,), 0, self.cost)


def drawn(kind, rng):
    """A random prior, and its value on each of `MASKS` from its formula."""
    values, other = rng.normal(size=(2, *SHAPE))
    if kind == "regional":
        return Regional("mine", values), (MASKS * values).sum((1, 2))
    if kind == "flux":
        return Flux(values, other), -(MASKS * values * other).sum((1, 2))
    if kind == "shape":
        return Shape(values > 0, 0.7), 0.7 * ((values > 0) != MASKS).sum((1, 2))
    if kind == "directed":
        return HangsLeft(0.9), 0.9 * (MASKS[..., 1:] > MASKS[..., :-1]).sum((1, 2))
    if kind == "contrast":
        costs = [
            (np.diff(MASKS, axis=a + 1) * np.exp(-(np.diff(values, axis=a) ** 2) / 2)).sum((1, 2))
            for a in (0, 1)
        ]
        return Contrast([values], 1, neighbourhood(4, (1, 1)), floor=0), sum(costs)
    clique, (inside, outside) = rng.permutation(9).reshape(SHAPE) % 3, rng.uniform(0, 2, (2, 3))
    held = np.array([MASKS[:, clique == c].sum(1) for c in range(3)]).T
    costs = np.select([held == 3, held == 0], [inside, outside], 2).sum(1)
    return Cliques(clique, inside, outside, np.full(3, 2.0)), costs


KINDS = "regional", "flux", "shape", "directed", "contrast", "cliques"
PAIRS = list(itertools.combinations_with_replacement(KINDS, 2))


def pair(kinds):
    rng = np.random.default_rng(PAIRS.index(kinds))
    priors, costs = zip(*(drawn(kind, rng) for kind in kinds), strict=True)
    return list(priors), sum(costs), rng


def number(mask):
    return int(mask.ravel() @ 2 ** np.arange(9)[::-1])


@pytest.mark.parametrize("kinds", PAIRS, ids="+".join)
def test_segment_em_finds_the_optimum_with_any_two_priors(kinds):
    priors, costs, rng = pair(kinds)
    image = rng.uniform(0, 30, SHAPE)
    settings = {"energy": "thesis", "flux_weight": 0, "clean_up": False, "neighbours": 4}
    result = gc.segment_em(image, click(1, 1), priors=priors, **settings)
    for axis in (0, 1):
        weights = 0.001 + np.exp(-(np.diff(image, axis=axis) ** 2) / 200)
        costs = costs + (np.diff(MASKS, axis=axis + 1) * weights).sum((1, 2))
    assert costs[number(result.labels)] == pytest.approx(costs[MASKS[:, 1, 1]].min(), abs=1e-4)


@pytest.mark.parametrize("kinds", PAIRS, ids="+".join)
@pytest.mark.parametrize("negated", [False, True])
def test_two_priors_keep_their_values_in_a_window_of_merged_and_settled_pixels(kinds, negated):
    priors, costs, rng = pair(kinds)
    box = [np.s_[1:3, 0:3], np.s_[0:3, 1:3], np.s_[0:3, 0:2]][rng.integers(3)]
    sites = rng.permutation([0, 0, 1, 2, IN, OUT]).reshape(MASKS[0][box].shape)
    energy = BinaryEnergy(Sites((3,)))
    add_substituted(energy, energy_of(priors, Sites(SHAPE)), sites, box, 2.0, negated)
    gaps = []
    for inside in map(np.array, itertools.product([False, True], repeat=3)):
        mask = np.zeros(SHAPE, bool)
        mask[box] = np.where(sites < 0, sites == IN, inside[sites] ^ negated)
        gaps.append(sum(best_score(energy, inside).values()) - 2 * costs[number(mask)])
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize("kinds", PAIRS, ids="+".join)
def test_an_expansion_move_is_the_best_with_priors_on_any_label(kinds):
    priors, costs, rng = pair(kinds)
    sites, unary = Sites(SHAPE), rng.uniform(0, 1, (3, *SHAPE))
    energy = PottsEnergy(sites, list(unary), {}, priors={1: energy_of(priors, sites)})
    labels = rng.integers(3, size=SHAPE)

    def total(labels):
        return np.take_along_axis(unary, labels[None], 0).sum() + costs[number(labels == 1)]

    for label in (0, 1):
        moved = np.where(minimize(energy.move(labels, label)).inside, label, labels)
        best = min(total(np.where(mask, label, labels)) for mask in MASKS)
        assert total(moved) == pytest.approx(best, abs=1e-4)


AWAY = distance((64, 64), (32, 32))
DISC = AWAY < 16
LINES, STEPS = ring((64, 64), (32, 32), radius=16)[0], noisy(np.where(DISC, 190, 60))
STROKE = gc.Marks([(32, x) for x in range(22, 27)])


def followed(priors):
    stack, labels = np.array([LINES] * 2), np.array([DISC, DISC & False])
    return gc.propagate(stack, labels, priors=priors).labels[1]


SEGMENTERS = {
    "em": lambda priors: gc.segment_em(LINES, STROKE, priors=priors).labels,
    "edit": lambda priors: (
        gc.edit(STEPS, STROKE.mask(np.s_[0:64, 0:64]), gc.Marks([(32, 27)]), priors=priors).labels
    ),
    "propagate": followed,
    "regions": lambda priors: gc.segment_regions(STEPS, STROKE, priors=priors).labels,
    "coarse regions": lambda priors: (
        gc.segment_regions(STEPS, STROKE, priors=priors, working_pixels=900).labels
    ),
    "shapes": lambda priors: gc.segment_shapes(STEPS, STROKE, DISC, priors=priors).labels,
}


@pytest.mark.parametrize("name", SEGMENTERS)
def test_every_segmenter_obeys_each_kind_of_prior(name):
    def segmented(*priors):
        return SEGMENTERS[name](list(priors)) == 1

    shape = (2, 64, 64) if name == "propagate" else (64, 64)
    *slices, rows, columns = np.indices(shape)
    plain = segmented()
    assert plain[32, 30:45].all()

    wall = Regional("wall", 1000.0 * (columns == 38))
    assert not segmented(wall)[:, 38].any()

    # Right of the wall, each row goes as one.
    tied = Cliques(
        rows * 2 + (columns > 37) + 128 * sum(slices),
        *np.zeros((2, 256)),
        np.tile([0, 1000.0], 128),
    )
    assert not segmented(wall, tied)[:, 38:].any()
    assert segmented(wall, tied)[32, 30:37].all()

    assert segmented(Volume(0, 0.6 * plain.sum(), weight=50)).sum() < 0.7 * plain.sum()


@pytest.mark.parametrize("name", SEGMENTERS)
def test_every_segmenter_takes_a_pairwise_prior(name):
    columns = np.indices((2, 64, 64) if name == "propagate" else (64, 64))[-1]
    plain = SEGMENTERS[name]([]) == 1
    # Each row's right end pays, unless it lies in column 40.
    steps = [Contrast([columns > 40], 0.1, {(0,) * (columns.ndim - 1) + (1,): 1.0}, 60, floor=0)]
    pulled = SEGMENTERS[name](steps) == 1
    assert plain[32, 41:45].all()
    assert not pulled[32, 41:].any()


def test_terms_that_tie_slices_are_refused_where_slices_are_cut_alone():
    stack, labels = np.array([LINES] * 2), np.array([DISC, DISC & False])
    across = Contrast([stack], 10, neighbourhood(6, (1, 1, 1)))
    whole = Cliques(np.zeros(stack.shape, int), *np.zeros((2, 1)), np.ones(1))
    for prior in (across, whole):
        with pytest.raises(ValueError, match="ties slices"):
            gc.propagate(stack, labels, priors=[prior])
        with pytest.raises(ValueError, match="ties slices"):
            gc.segment_em(stack, click(0, 32, 32), extent="slice", priors=[prior])
