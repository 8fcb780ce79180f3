import numpy as np

from napari_graphcut_priors.annotation.document.sparse import SparseArray
from napari_graphcut_priors.base.blocks import Blocks


def test_it_is_indexed_like_an_array_and_knows_its_filled_blocks():
    plain = np.zeros((3, 1100, 1100), np.uint16)
    sparse = SparseArray(plain.shape, plain.dtype)
    points = (np.array([2, 2]), np.array([1099, 3]), np.array([1099, 4]))
    for array in (plain, sparse):
        array[1, 500:520, 7:9] = 5
        array[points] = 6
    for index in (1, -1, np.s_[:, 510], np.s_[1:3, 400:2000], np.s_[2, ::3], (1, 505, 8), points):
        assert np.array_equal(sparse[index], plain[index])
    filled = sparse.filled_blocks(Blocks.of(plain.shape))
    assert filled == {(1, 0, 0), (1, 1, 0), (2, 0, 0), (2, 2, 2)}


def test_sparse_labels_are_read_with_steps():
    plain, sparse = np.zeros((2, 1500, 1100), np.uint8), SparseArray((2, 1500, 1100), np.uint8)
    values = np.random.default_rng(0).integers(1, 255, (30, 40))
    plain[1, 500:530, 20:60] = sparse[1, 500:530, 20:60] = values
    for index in (np.s_[1, 3::4, 8:2000:8], np.s_[:, 511:1400:700, ::3], np.s_[1, 5:5:2, ::2]):
        np.testing.assert_array_equal(sparse[index], plain[index], strict=True)
