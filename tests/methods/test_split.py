"""A Split stroke on a large false merge in a volume."""

import dask.array as da
import numpy as np
import pytest
from drawings import CYTOPLASM, MEMBRANE, iou, noisy

import napari_graphcut_priors as gc

Z, Y, X = np.indices((150, 44, 70))
AWAY = [np.hypot(Y - 22, X - x - 3 * np.sin(Z / 20)) for x in (21, 48)]
TUBES = [(AWAY[k] < 14.5) & (AWAY[k] < AWAY[1 - k]) for k in (0, 1)]
IMAGE = noisy(np.where(abs(np.minimum(*AWAY) - 13.5) < 1.5, MEMBRANE, CYTOPLASM))
MERGED = (TUBES[0] | TUBES[1]) * np.uint8(3)
SETTINGS = {"boundary": "dark", "membrane_width": 3, "extent": "volume"}


@pytest.fixture(autouse=True)
def no_window(monkeypatch):
    """The way through a growing window is too slow for such objects."""
    monkeypatch.delattr("napari_graphcut_priors.methods.edit.api.find_compartment")


def test_the_whole_tube_comes_off_but_for_what_is_locked():
    locked = Z > 139
    result = gc.edit(IMAGE, MERGED, gc.Marks([(10, 22, 49)], 7), locked=locked, **SETTINGS)
    assert iou(result.labels == 7, TUBES[1] & ~locked) > 0.97
    assert np.array_equal(result.labels > 0, MERGED > 0)
    assert np.array_equal(result.labels[locked], MERGED[locked])


def test_only_the_object_is_read_of_a_huge_volume():
    image, labels = (
        da.pad(da.from_array(a), ((0, 0), (0, 4000), (0, 4000)), constant_values=fill)
        for a, fill in ((IMAGE, 190), (MERGED, 0))
    )
    result = gc.edit(image, labels, gc.Marks([(75, 22, 20)], 7), **SETTINGS)
    assert iou(result[:, :44, :70] == 7, TUBES[0]) > 0.97
