"""The non-linear priors against their formulas, and their optimizer."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from figures import dumbbell, iou

import napari_graphcut_priors as gc
from napari_graphcut_priors.mincut import Sites, minimize, neighbourhood
from napari_graphcut_priors.mincut.warm import WarmCut
from napari_graphcut_priors.optimize.trust_region import descend
from napari_graphcut_priors.priors import (
    BinCounts,
    Contrast,
    Histogram,
    Moments,
    Regional,
    Volume,
    energy_of,
)
from napari_graphcut_priors.priors.nonlinear.moments import tchebyshev
from napari_graphcut_priors.priors.nonlinear.term import Term, pixels_of

PRIORS = {
    "volume": lambda image, mask: Volume.of(mask),
    "range": lambda image, mask: Volume.of(mask, tolerance=0.02),
    "bin counts": BinCounts.of,
    "l2": lambda image, mask: Histogram.of(image, mask, "l2"),
    "kl": lambda image, mask: Histogram.of(image, mask, "kl"),
    "bhattacharyya": Histogram.of,
    "geometric": lambda image, mask: Moments.of(mask, order=3),
    "tchebyshev": lambda image, mask: Moments.of(mask, basis="tchebyshev", anchored=True),
}


def random_energy(rng, shape=(12, 14), band=None):
    terms = [
        Regional("data", rng.normal(0, 1, shape)),
        Contrast([rng.random(shape)], 0.5, neighbourhood(8, (1, 1)), 0.5),
    ]
    energy = energy_of(terms, Sites(shape, band))
    pins = rng.integers(0, 20, energy.sites.values_shape)
    energy.fix(pins == 0, pins == 1)
    return energy


@pytest.mark.parametrize("seed", range(6))
def test_a_warm_cut_equals_a_cold_one(seed):
    band = np.random.default_rng(seed).random((12, 14)) < 0.8 if seed % 2 else None
    cutter, rng = (
        WarmCut(random_energy(np.random.default_rng(seed), band=band)),
        np.random.default_rng(9),
    )
    for size in (0, 1, 2, 0.5, 300, 1, 1e-4):
        cold = random_energy(np.random.default_rng(seed), band=band)
        cold.add_unary("added", unary := rng.normal(0, size, cold.sites.values_shape))
        assert np.array_equal(cutter.cut(unary), minimize(cold).inside)


def test_scores_follow_the_formulas():
    image, mask = np.array([[0, 0, 1, 1], [1, 1, 1, 0]]), np.array([[1, 1, 1, 1], [1, 1, 0, 0]])
    p, q = np.array([2, 4]) / 6, np.array([0.75, 0.25])
    assert Volume(8).score(mask, spacing=(2, 1)) == pytest.approx(50 * 4 * 0.5**2)
    assert Volume(5, 7).score(mask) == Volume(5, np.inf).score(mask) == 0
    assert BinCounts([3, 1], (0, 1)).score(mask, image) == pytest.approx(10 * 4 * 10 / 10)
    for distance, expected in {
        "l2": 5 * np.square(p - q).sum() / (q @ q),
        "kl": 5 * p @ np.log(p / q),
        "bhattacharyya": -20 * np.log(np.sqrt(p * q).sum()),
    }.items():
        score = Histogram([3, 1], (0, 1), distance).score(mask, image)
        assert score == pytest.approx(6 * expected, rel=0.01)


@pytest.mark.parametrize("shape", [(9, 11), (5, 6, 7)])
def test_moments_are_central_unless_anchored(shape):
    target, mask = np.random.default_rng(0).random((2, *shape)) < 0.5
    points = [np.argwhere(m) - np.argwhere(m).mean(axis=0) for m in (target, mask)]
    radius = np.sqrt((len(shape) + 2) * np.linalg.eigvalsh(np.cov(points[0].T, bias=True))[-1])
    powers = [p for p in np.ndindex((4,) * len(shape)) if sum(p) <= 3]
    wanted, found = ([((x / radius) ** p).prod(axis=1).sum() for p in powers] for x in points)
    expected = 20 * np.square(np.subtract(found, wanted)).sum() / target.sum()
    prior, elsewhere = Moments.of(target, order=3), np.pad(mask, (5, 0))
    assert prior.score(mask) == pytest.approx(prior.score(elsewhere)) == pytest.approx(expected)
    assert Moments.of(mask, anchored=True).score(elsewhere) > 100


def test_tchebyshev_polynomials_and_a_typed_ellipse():
    x, n = np.arange(7), 7
    values = tchebyshev(2, n) @ np.vander(np.linspace(-1, 1, n), 3, increasing=True).T
    second = 6 * x**2 - 6 * (n - 1) * x + (n - 1) * (n - 2)
    assert values[2] == pytest.approx(second / np.sqrt(np.mean(second**2)))
    y, x = np.indices((61, 61)) - 30
    lying = np.hypot(y / 10, x / 25) <= 1
    assert Moments.ellipse((25, 10), degrees=90).score(lying) < 0.01 * Moments.ellipse(
        (25, 10)
    ).score(lying)


@pytest.mark.parametrize("name", PRIORS)
def test_the_slope_predicts_a_flip_and_the_energy_only_falls(name):
    rng = np.random.default_rng(0)
    image, (target, start) = (
        rng.integers(0, 4, (40, 40)),
        rng.random((2, 40, 40)) < [[[0.3]], [[0.6]]],
    )
    target &= (image > 0) | (rng.random((40, 40)) < 0.3)
    term = Term(PRIORS[name](image, target), pixels_of(np.ones((40, 40)), image), 500)
    start[3, 5], flipped = False, start.copy()
    flipped[3, 5] = True
    assert term.slope(start)[3, 5] == pytest.approx(
        term.value(flipped) - term.value(start), rel=0.03
    )

    energy = random_energy(rng, (40, 40))
    start = minimize(energy).inside
    inside, energies = descend(WarmCut(energy), [term], start, (1, 1))
    assert len(energies) > 1
    assert (np.diff(energies) < 0).all()
    assert energies[-1] == pytest.approx(sum(energy.score(inside).values()) + term.value(inside))
    assert inside[energy.fixed_inside].all()
    assert not inside[energy.fixed_outside].any()


@pytest.mark.parametrize("working_pixels", [None, 1500])
@pytest.mark.parametrize("name", PRIORS)
def test_each_prior_parts_two_discs(name, working_pixels):
    image, left, _ = dumbbell(right_grey=150)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[40, 28:44], seeds[[4, -4], 4:-4] = 1, 2
    options = {"model": "mean", "working_pixels": working_pixels}
    assert iou(gc.segment_regions(image, seeds, **options).labels == 1, left) < 0.6
    prior = replace(PRIORS[name](image, left), weight=4)
    result = gc.segment_regions(image, seeds, priors=[prior], **options)
    assert iou(result.labels == 1, left) > 0.85
    assert result.optimum == "local"
    if prior.size:
        assert result.energy[prior.name] == pytest.approx(
            prior.score(result.labels == 1, image), abs=1e-3
        )


def test_a_volume_picks_the_membrane_in_em():
    radius = np.hypot(*np.indices((160, 160)) - 80)
    image = np.where((abs(radius - 18) < 2) | (abs(radius - 40) < 2), 50, 190.0)
    image += np.random.default_rng(0).normal(0, 8, image.shape)
    dab, outer = gc.Marks([(80, 80)]), radius < 38
    assert iou(gc.segment_em(image, dab).labels == 1, outer) < 0.3
    result = gc.segment_em(image, dab, spacing=(2, 2), priors=[Volume.of(outer, spacing=(2, 2))])
    assert iou(result.labels == 1, outer) > 0.85
    assert "volume" in result.energy
    barrier = Regional("barrier", np.indices(image.shape)[1] > 88, 50.0)
    assert np.nonzero(gc.segment_em(image, dab, priors=[barrier]).labels)[1].max() == 88


def test_what_an_optimizer_cannot_represent_is_named():
    image, left, _ = dumbbell()
    with pytest.raises(ValueError, match="'volume'"):
        energy_of([Volume(5)], Sites((3, 3)))
    with pytest.raises(ValueError, match="Contrast"):
        gc.segment_regions(image, left, priors=[Contrast([image[1:]], 1, neighbourhood(4, (1, 1)))])
    with pytest.raises(ValueError, match="'histogram'"):
        gc.segment_regions(image, left, priors=[Histogram(np.ones((2, 2, 2)), (0, 1))])
    for bad in (lambda: Volume(-1), lambda: Volume(5, 2), lambda: Volume(5, weight=np.nan)):
        with pytest.raises(ValueError, match="Volume"):
            bad()


def test_the_page_on_adding_a_prior_runs():
    page = (Path(__file__).parents[2] / "docs/adding-a-prior.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 4
    exec("\n".join(blocks), {"__name__": __name__})
