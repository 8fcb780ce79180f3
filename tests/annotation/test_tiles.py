import dask.array as da
import numpy as np
import pytest
import zarr

from napari_graphcut_priors.image import tiles
from napari_graphcut_priors.image.channels import Channels
from napari_graphcut_priors.image.tiles import TileCache, Tiled, is_worth_keeping


@pytest.mark.parametrize("channels", [(), (3,)])
def test_any_window_equals_the_arrays_own_within_the_bound(channels, monkeypatch):
    monkeypatch.setattr(tiles, "MOST_BYTES", 4000)
    monkeypatch.setattr(tiles, "_SIDE", 8)
    rng = np.random.default_rng(0)
    array = rng.integers(0, 255, (20, 30, 25, *channels), np.uint8)
    tiled = Tiled(array, 3, cache := TileCache())
    for _ in range(400):
        ends = [sorted(rng.integers(0, n, 2).tolist()) for n in array.shape]
        index = tuple(
            rng.choice([a, slice(a, b), slice(a, b + 1), slice(a, b, 2)]) for a, b in ends
        )
        np.testing.assert_array_equal(found := tiled[index], array[index], strict=True)
        if not np.shares_memory(found, array):
            found[...] = 0  # a caller's writing must not reach the cache
    assert 3000 < cache.tiles.currsize <= 4000


def test_arrays_that_can_be_written_to_are_not_kept():
    plain = np.zeros((4, 4))
    assert is_worth_keeping(lazy := da.from_array(plain))
    assert not any(map(is_worth_keeping, (plain, zarr.array(plain), Channels([lazy, plain]))))
