"""Separate objects on a background."""

import numpy as np
import pytest
from drawings import iou
from scipy import ndimage as ndi

import napari_graphcut_priors as gc

CENTRES = [(30, 28), (30, 53), (85, 30), (80, 92), (28, 100)]
"""The first two touch."""


def nuclei(depth=None):
    points = np.moveaxis(np.indices((depth or 1, 112, 128)), 0, -1) * (2, 1, 1)
    away = np.array([np.linalg.norm(points - ((depth or 1) - 1, *c), axis=-1) for c in CENTRES])
    truth = (away.argmin(axis=0) + 1) * (away.min(axis=0) < 13.5)
    image = ndi.gaussian_filter((truth > 0) * (190 - 0.3 * away.min(axis=0) ** 2), (0, 1, 1))
    image += np.random.default_rng(0).normal(20, 8, image.shape)
    return (image, truth) if depth else (image[0], truth[0])


@pytest.mark.parametrize("options", [{}, {"block_size": 64}, {"spacing": (2, 1, 1)}])
def test_touching_nuclei_come_apart_and_the_background_stays_empty(options):
    image, truth = nuclei(18 if "spacing" in options else None)
    if image.ndim == 3:  # only the two that touch, for speed
        image, truth = image[:, 4:56, 4:80], truth[:, 4:56, 4:80]
    labels = gc.segment_all(image, **options).labels
    for label in np.unique(truth)[1:]:
        assert iou(labels == np.bincount(labels[truth == label]).argmax(), truth == label) > 0.7
    assert (labels[truth == 0] > 0).mean() < 0.06


@pytest.mark.parametrize(("apart", "extent"), [(1.5, "volume"), (8, "sections")])
def test_like_slices_are_a_volume_only_if_they_lie_close(apart, extent):
    stack = np.array([nuclei()[0][4:56, 4:80]] * 3)
    result = gc.segment_all(stack, spacing=(apart, 1, 1))
    assert result.hierarchy.mosaic.tiling.extent == extent


def test_review_finds_the_joined_the_missed_and_the_spurious():
    image, truth = nuclei()
    labels = np.array([0, 1, 1, 3, 0, 5])[truth]
    labels[50:66, 55:72] = 9
    found = {(s.kind, s.ids) for s in gc.review(image, labels).ranked(3)}
    assert found == {("false merge", (1,)), ("missed", ()), ("spurious", (9,))}


def test_an_outline_setting_is_refused_where_there_are_no_membranes():
    with pytest.raises(ValueError, match="outline has no effect"):
        gc.segment_all(nuclei()[0], outline="inner")
