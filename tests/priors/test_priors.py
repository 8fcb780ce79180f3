"""The energy of Vu (2008), section 3.2, against its equations."""

import itertools

import numpy as np
import pytest
from drawings import click, dab, iou, noisy, ring

import napari_graphcut_priors as gc
from napari_graphcut_priors.cues.flux import flux
from napari_graphcut_priors.cues.geodesic import geodesic
from napari_graphcut_priors.cues.random_walk import random_walk
from napari_graphcut_priors.image.filters import blur
from napari_graphcut_priors.mincut import neighbourhood
from napari_graphcut_priors.priors import Contrast, Flux, Regional


def contrast_energy(image, masks, sigma, spacing):
    total = np.zeros(len(masks))
    for p, q in itertools.combinations(np.ndindex(image.shape), 2):
        if np.abs(np.subtract(p, q)).max() == 1:
            likeness = 0.001 + np.exp(-((image[p] - image[q]) ** 2) / (2 * sigma**2))
            length = np.linalg.norm(np.subtract(p, q) * spacing)
            total += (masks[:, *p] != masks[:, *q]) * likeness / length
    return total


@pytest.mark.parametrize("seed", range(10))
def test_the_thesis_energy_is_minimized_exactly(seed):
    rng = np.random.default_rng(seed)
    image, spacing = rng.uniform(0, 60, (3, 4)).astype(np.float32), (1, rng.choice([1, 2.5]))
    inside, outside = dab(image.shape, (0, 0), 0), dab(image.shape, (2, 3), 0)
    settings = {"energy": "thesis", "flux_sigma": 0.7, "flux_weight": 2, "clean_up": False}
    result = gc.segment_em(image, inside, background=outside, spacing=spacing, **settings)

    masks = np.array(list(itertools.product([False, True], repeat=12))).reshape(-1, 3, 4)
    masks = masks[masks[:, 0, 0] & ~masks[:, 2, 3]]
    near = random_walk(image, inside, outside, 10, spacing)
    pull = 2 * near * flux(blur(image, 0.7 / np.array(spacing)), spacing)
    unary = np.where(masks, np.maximum(-pull, 0), np.maximum(pull, 0)).sum(axis=(1, 2))
    energies = contrast_energy(image, masks, 10, spacing) + unary
    assert np.array_equal(result.labels, masks[energies.argmin()])
    constant = np.maximum(pull, 0).sum()
    assert sum(result.energy.values()) + constant == pytest.approx(energies.min(), abs=1e-4)
    assert result.optimum == "exact"


def test_each_prior_scores_its_formula():
    rng = np.random.default_rng(0)
    values, near = rng.random((2, 4, 5))
    mask = rng.random((4, 5)) < 0.5
    contrast = Contrast([values], 0.3, neighbourhood(8, (2, 1)))
    assert contrast.score(mask) == pytest.approx(
        contrast_energy(values, mask[None], 0.3, (2, 1))[0]
    )
    assert Flux(values, near, 2).score(mask) == pytest.approx(-2 * (values * near)[mask].sum())
    assert Regional("x", values, 3, 0.1).score(mask) == pytest.approx(
        3 * (values[mask] - 0.1).sum()
    )


def test_flux_keeps_the_cut_from_shrinking_to_the_mark():
    image, cell = ring((80, 80), (40, 40), radius=25, noise=2)
    image[:, 39:42] = 190  # two gaps, which cost more to close than the mark does to cut out
    thesis = {"energy": "thesis", "background": ~dab(image.shape, (40, 40), 35)}
    scores = [
        iou(gc.segment_em(image, click(40, 40), flux_weight=w, **thesis).labels, cell)
        for w in (0, 1)
    ]
    assert scores[0] < 0.1
    assert scores[1] > 0.85


def test_flux_is_positive_inside_and_negative_on_the_membrane():
    inflow = flux(blur(ring(radius=12, noise=0)[0], 3), (1, 1))
    assert inflow[64, 70] > 0 > inflow[64, 77]


def test_the_energy_is_that_of_the_cleaned_labels_and_the_clean_up_is_reported():
    image = np.where(dab((60, 60), (30, 30), 20) & ~dab((60, 60), (30, 38), 5), 200.0, 40)
    image, seeds = noisy(image, 1).astype(float), dab((60, 60), (30, 22), 4)
    raw, clean = (gc.segment_em(image, seeds, energy="thesis", clean_up=c) for c in (False, True))
    assert clean.cleanup["filled"] == (clean.labels > raw.labels).sum() > 0
    assert clean.cleanup["dropped"] == (clean.labels < raw.labels).sum()
    contrast = Contrast([image], 10, neighbourhood(8, (1, 1)))
    assert clean.energy["contrast"] == pytest.approx(contrast.score(clean.labels > 0))


@pytest.mark.parametrize("shape", [(30, 40), (8, 9, 10)])
def test_geodesic_distance_matches_scikit_image(shape):
    from skimage.graph import MCP_Geometric

    rng = np.random.default_rng(0)
    cost, sources = rng.random(shape) ** 3, rng.random(shape) < 0.01
    expected = MCP_Geometric(cost).find_costs(np.argwhere(sources))[0]
    assert geodesic(cost, sources)[0] == pytest.approx(expected, abs=1e-5)
