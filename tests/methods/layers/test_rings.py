"""Rings whose looks mislead: a wall beside tissue like it, and sheaths around dark insides."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_graphcut_priors as gc


def organ(outer, thickness=6, centre=(48, 48), seed=0):
    """A dark wall around a bright inside, against a bright chamber and a mass as dark as itself."""
    y, x = np.indices((96, 96)) - np.array(centre)[:, None, None]
    radius = np.hypot(y, x)
    truth = (1 + (radius < outer) + (radius < outer - thickness)).astype(np.uint8)
    around = np.where(y > 8, 0.3, np.where(x < 0, 0.85, 0.55))
    image = ndi.gaussian_filter(np.choose(truth - 1, [around, 0.3, 0.9]), 0.7)
    return image + np.random.default_rng(seed).normal(0, 0.03, truth.shape), truth, radius


def tapering(radii, **arguments):
    stack, truth, _ = map(
        np.array, zip(*(organ(r, seed=r, **arguments) for r in radii), strict=True)
    )
    return stack, truth, truth * (np.arange(len(radii)) == 0)[:, None, None]


def test_a_stroke_around_a_wall_keeps_it_out_of_tissue_that_looks_the_same():
    image, truth, radius = organ(24)
    seeds = np.select([abs(radius - 44) < 0.6, abs(radius - 21) < 0.6, radius < 3], [1, 2, 3])
    area = [(gc.segment_layers(image, seeds, **s).labels == 2).sum() for s in ({}, {"nearness": 0})]
    assert area[0] == pytest.approx((truth == 2).sum(), rel=0.15)
    assert area[1] > 1.5 * (truth == 2).sum()


def test_a_carried_wall_does_not_drift_and_stops_where_it_ends():
    stack, truth, key = tapering([26, 26, 25, 24, 22, 20, 17, 14, 0, 0])
    result = gc.carry_layers(stack, key)
    found, true = ((labels == 2).sum(axis=(1, 2)) for labels in (result.labels, truth))
    np.testing.assert_allclose(found, true, rtol=0.12)
    assert (result.labels[8:] == 1).all()
    assert gc.Stop(2, 8, 1, "ended") in result.stops
    assert list(result.confidence[2]) == list(range(10))


def test_a_ring_that_jumps_is_found_again():
    pair = [organ(20), organ(20, centre=(40, 57))]
    key = np.array([pair[0][1], 0 * pair[0][1]])
    labels = gc.carry_layers(np.array([one[0] for one in pair]), key).labels
    assert (labels[1] != pair[1][1]).sum() < 150


def test_carrying_keeps_to_a_range_and_a_mask():
    stack, truth, key = tapering([24, 23, 22, 21])
    labels = gc.carry_layers(stack, key, slices=range(1, 3)).labels
    assert labels.all(axis=(1, 2)).tolist() == [True, True, True, False]
    labels = gc.carry_layers(stack, key * (truth > 1), mask=truth > 1).labels
    np.testing.assert_array_equal(labels > 0, truth > 1)
    assert (labels != truth)[truth > 1].mean() < 0.05
    for arguments, words in [
        ({"slices": range(2, 4)}, "no layers"),
        ({"slices": range(9)}, "range"),
        ({"objects": "all"}, "no effect"),
    ]:
        with pytest.raises(ValueError, match=words):
            gc.carry_layers(stack, key, **arguments)


def nerve(seed):
    """Touching sheaths, whose insides look like the gaps between them."""
    rng, cell = np.random.default_rng(seed), 26
    y, x = np.indices((6 * cell,) * 2)
    radius, number = np.hypot(y % cell - 12.5, x % cell - 12.5), y // cell * 6 + x // cell
    outer = rng.uniform(10, 13.5, 36)[number]
    truth = 1 + (radius < outer) + (radius < 0.68 * outer)
    image = ndi.gaussian_filter(0.2 + (truth == 2) * rng.uniform(0.4, 0.8, 36)[number], 0.7)
    middles = np.select([radius < 2, abs(radius - 0.84 * outer) < 0.5, radius > 16.5], [3, 2, 1])
    return image + rng.normal(0, 0.05, image.shape), truth, middles, rng.permutation(36)[number]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sign", [1, -1])
def test_correct_strokes_do_not_hurt_and_g_ratios_are_right(seed, sign):
    image, truth, middles, order = nerve(seed)
    errors = []
    for count in (4, 10, 25):
        labels = gc.segment_layers(sign * image, middles * (order < count)).labels
        errors.append((labels != truth).mean())
        found = gc.measure.fibres(labels, 3, 2)
        assert len(found) == 36
        assert found["g_ratio"].median() == pytest.approx(0.68, abs=0.04)
    assert max(np.diff(errors)) < 0.005


def test_a_stroke_overrules_the_network_for_a_whole_hole():
    image, truth, middles, order = nerve(0)
    seeds = np.where(order == 20, middles == 3, middles * (order < 8))
    labels = gc.segment_layers(image, seeds).labels
    assert not (labels == 3)[order == 20].any()
    assert (labels != truth)[order != 20].mean() < 0.1
