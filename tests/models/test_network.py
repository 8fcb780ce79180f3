"""The U-Net's kernels, its gradients and its trainer."""

import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage.measure import block_reduce

from napari_graphcut_priors.models import losses
from napari_graphcut_priors.models.network import UNet
from napari_graphcut_priors.models.trainer import Trainer, rates


def convolved(maps, weights, bias):
    taps = weights.reshape(3, 3, len(maps), -1).transpose(3, 2, 0, 1)
    sums = [ndi.correlate(maps, own, mode="constant")[len(maps) // 2] for own in taps]
    return np.maximum(sums + bias[:, None, None], 0)


def level(maps, layers):
    maps = convolved(convolved(maps, *layers[:2]), *layers[2:4])
    if len(layers) > 6:
        coarse = level(block_reduce(maps, (1, 2, 2), np.max), layers[4:-2])
        maps += coarse.repeat(2, 1).repeat(2, 2)[:, : maps.shape[1], : maps.shape[2]]
    return convolved(maps, *layers[-2:])


def in_scipy(parameters, image):
    *body, head, bias = (np.asarray(array, float) for array in parameters)
    return np.tensordot(head.T, level(image.astype(float), body), 1) + bias[:, None, None]


def network_with_biases(rng):
    parameters = UNet.random(3, (16, 32), 2).parameters
    return UNet([p + rng.normal(0, 0.02, p.shape).astype(np.float32) for p in parameters])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 2), (12, 11), (4, 30), (21, 35)])
def test_the_kernels_agree_with_scipy(shape):
    rng = np.random.default_rng(0)
    network, images = network_with_biases(rng), rng.random((2, 3, *shape), np.float32)
    expected = [in_scipy(network.parameters, image) for image in images]
    assert np.allclose(network(images), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(3, 4), (9, 11)])
def test_gradients_agree_with_finite_differences(shape):
    rng = np.random.default_rng(0)
    network, image = network_with_biases(rng), rng.random((3, *shape), np.float32)
    error = rng.normal(size=(2, *shape))
    gradients = [np.zeros_like(array) for array in network.parameters]
    network.forward(image[None])[1](error[None], gradients)
    before = (in_scipy(network.parameters, image) * error).sum()
    for number, gradient in enumerate(gradients):
        nudge, nudged = 1e-7 * rng.normal(size=gradient.shape), list(network.parameters)
        nudged[number] = nudged[number] + nudge
        change = (in_scipy(nudged, image) * error).sum() - before
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-3)


@pytest.mark.parametrize(
    "loss",
    [
        lambda odds, target: losses.cross_entropy(odds, target, 0.5),
        lambda odds, target: losses.squared_error(odds, target, 0.5),
        losses.soft_iou,
    ],
)
def test_each_loss_returns_its_own_gradient(loss):
    odds, target, nudge = np.random.default_rng(0).random((3, 5, 5)) * [[[4]], [[1]], [[1e-7]]]
    value, gradient = loss(odds, target)
    assert loss(odds + nudge, target)[0] - value == pytest.approx(
        (gradient * nudge).sum(), rel=1e-4
    )


def test_training_learns_a_threshold_and_leaves_the_first_network_alone():
    images = np.random.default_rng(0).normal(size=(4, 1, 12, 12)).astype(np.float32)
    first = UNet.random(1, (16, 16), 1)
    before, trainer = first(images), Trainer(first)
    for rate in rates(0.05, 60):
        trainer.step([(images, lambda odds: losses.cross_entropy(odds, images > 0, 1.0))], rate)
    assert np.mean((trainer.network(images) > 0) == (images > 0)) > 0.95
    assert np.array_equal(first(images), before)


def test_weights_that_do_not_fit_together_are_refused():
    arrays = UNet.random(1, (16, 32), 1).halved()
    assert UNet.of(arrays).with_inputs(3).inputs == 3
    for broken in ([], arrays[:-2], arrays[2:], [*arrays[:-1], arrays[-1] * np.nan]):
        with pytest.raises(ValueError, match="weights"):
            UNet.of(broken)
