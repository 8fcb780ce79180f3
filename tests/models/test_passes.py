"""The network that tells cell borders from organelles, and the warp that carries its maps."""

import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_graphcut_priors.cues.membranes import estimate, membranes
from napari_graphcut_priors.cues.registration import Motion
from napari_graphcut_priors.image.grids import sampled
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.models import passes, tiles
from napari_graphcut_priors.models.mlp import sigmoid
from napari_graphcut_priors.models.network import shipped_unet


def test_a_large_plane_in_tiles_is_much_as_in_one_piece(monkeypatch):
    dark = ndi.gaussian_filter(np.random.default_rng(0).normal(0, 4, (150, 170)), 2)
    whole = passes.line_maps(dark, shipped_unet("lines"))[0]
    monkeypatch.setattr(tiles, "_TILE", 64)
    tiled = passes.line_maps(dark, shipped_unet("lines"))[0]
    assert np.abs(sigmoid(whole) - sigmoid(tiled)).mean() < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 2), (37, 145), (5, 9, 70)])
def test_maps_have_the_shape_of_any_window(shape):
    grey = np.random.default_rng(0).random(shape, np.float32)
    assert passes.line_maps(grey, shipped_unet("lines"))[0].shape == shape
    maps = passes.object_maps(grey[None], shipped_unet("objects"))
    assert maps.shape == (2, *shape)
    assert np.isfinite(maps).all()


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
