"""Smoothing and resizing, against scipy."""

import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_graphcut_priors.image.filters import blur, median, resize

SHAPES = [(1, 1), (3, 70), (17, 16), (40, 33), (19, 131), (18, 5, 3)]


@pytest.mark.parametrize("shape", SHAPES)
def test_blur_is_a_gaussian_mean_of_the_pixels_that_exist(shape):
    image = np.random.default_rng(0).random(shape)
    sums, weights = (
        ndi.gaussian_filter(x, 1.5, mode="constant", radius=4) for x in (image, 1 + 0 * image)
    )
    assert np.allclose(blur(image, 1.5), sums / weights, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_enlarging_interpolates_linearly(shape):
    image = np.random.default_rng(0).random(shape)
    expected = ndi.zoom(image, 3, order=1, mode="nearest", grid_mode=True)
    assert np.allclose(resize(image, expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_median_is_numpys(shape):
    values = np.random.default_rng(0).random(shape)
    assert median(values) == np.median(values)
