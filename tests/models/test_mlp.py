import numpy as np
import pytest

from napari_graphcut_priors.models.mlp import log_odds, shipped_mlp


@pytest.mark.parametrize("cases", [0, 1, 16, 37])
def test_the_kernel_agrees_with_numpy(cases):
    hidden, output = shipped_mlp("linking")
    features = np.random.default_rng(0).random((hidden.shape[1], cases), np.float32)
    expected = output[:-1] @ np.maximum(hidden @ features, 0) + output[-1]
    assert log_odds(features, hidden, output) == pytest.approx(expected, abs=1e-3)
