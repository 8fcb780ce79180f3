"""The network that tells cell borders from organelles, and the warp that carries its maps."""

import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage.measure import block_reduce

from napari_graphcut_priors.cues.membranes import estimate, membranes
from napari_graphcut_priors.cues.registration import Motion
from napari_graphcut_priors.image.grids import sampled
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.models import unet


def convolved(maps, weights, bias):
    sums = [
        sum(
            ndi.correlate(m, w.reshape(3, 3), mode="constant")
            for m, w in zip(maps, own, strict=True)
        )
        for own in weights
    ]
    return np.maximum(sums + bias[:, None, None], 0)


def level(maps, layers):
    maps = convolved(convolved(maps, *layers[0]), *layers[1])
    if len(layers) > 3:
        coarse = level(block_reduce(maps, (1, 2, 2), np.max), layers[2:-1])
        maps += coarse.repeat(2, 1).repeat(2, 2)[:, : maps.shape[1], : maps.shape[2]]
    return convolved(maps, *layers[-1])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 2), (37, 45)])
def test_the_kernels_agree_with_scipy(shape):
    *body, (mix, bias) = layers = unet.fitted_layers("lines")
    dark = np.random.default_rng(0).random(shape, np.float32)
    expected = np.tensordot(mix, level(dark[None], body), 1) + bias
    assert np.allclose(unet._plane_odds(dark, layers), expected, atol=2e-3)
    assert unet.boundary_odds(dark, layers).shape == shape


def test_organelles_are_as_dark_as_membranes_but_divide_nothing():
    (image,), (truth,) = em_stack((1, 400, 400), seed=1)
    picture, mark = Picture(image, "dark", (1, 1)), np.array([[200, 200]])
    look = estimate(picture, mark)
    maps = membranes(picture, picture.read(picture.box, look.levels, mark), look)
    depth = sampled(ndi.distance_transform_edt(truth > 0), maps.dark.shape)
    organelles = (depth > 6) & (maps.dark > 0.6)
    assert organelles.sum() > 300
    assert (maps.boundary[organelles] < 0.3).mean() > 0.97
    assert (maps.boundary[depth == 0] > 0.3).mean() > 0.9


def test_the_warp_agrees_with_scipy():
    rng = np.random.default_rng(0)
    plane, shifts = rng.random((9, 13)), rng.normal(0, 3, (2, 9, 13))
    at = np.indices(plane.shape) + shifts
    expected = ndi.map_coordinates(plane, at, order=1, mode="nearest")
    assert np.allclose(Motion(shifts, 1).carried(plane)[0], expected, atol=1e-5)
