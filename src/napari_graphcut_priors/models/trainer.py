"""Stochastic gradient descent for a U-Net.

Convolutions move by their orthogonalized momentum (Muon: Jordan et al., 2024), which needs no
normalization layers. The first layer, the head and the biases move by Adam.
"""

from collections.abc import Callable, Iterable

import numpy as np

from .network import UNet

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From the network's outputs: the loss, and its gradient with respect to them."""

Batch = tuple[np.ndarray, Loss]
"""Inputs and their loss. A few crops of 64 × 64 pixels stay in the processor's cache."""

_MOMENTUM, _VARIANCE_MEMORY = 0.9, 0.99
_ADAM_SHARE = 0.3
"""Adam's rate, relative to Muon's."""
_RIDGE = 1e-4
"""Directions with less than this share of the strongest one's power are not amplified fully."""
_WARM_UP, _COOL_DOWN = 0.03, 0.7
"""The shares of a run over which the rate rises from 0, and falls to it."""


class Trainer:
    """`network` is replaced at each step, so one that was handed out never changes."""

    def __init__(self, network: UNet, decay: float = 0.0) -> None:
        """`decay` shrinks the convolutions' weights by that share of the rate at each step."""
        self.network, self._decay, self._steps = network, decay, 0
        self._means = [np.zeros_like(array) for array in network.parameters]
        self._squares = [np.zeros_like(array) for array in network.parameters]

    def step(self, batches: Iterable[Batch], rate: float) -> float:
        """One update from all `batches` together. Returns their mean loss."""
        gradients, losses = [np.zeros_like(array) for array in self._means], []
        for inputs, loss in batches:
            outputs, backward = self.network.forward(inputs)
            value, error = loss(outputs)
            backward(error, gradients)
            losses.append(value)
        self._steps += 1
        updated = []
        for number, (array, gradient) in enumerate(
            zip(self.network.parameters, gradients, strict=True)
        ):
            mean, square = self._means[number], self._squares[number]
            mean += (1 - _MOMENTUM) * (gradient - mean)
            if array.ndim == 3 and number > 0:
                ahead = _orthogonalized(mean + (1 - _MOMENTUM) * (gradient - mean))
                updated.append(array * (1 - rate * self._decay) - rate * ahead)
            else:
                square += (1 - _VARIANCE_MEMORY) * (gradient * gradient - square)
                spread = np.sqrt(square / (1 - _VARIANCE_MEMORY**self._steps)) + 1e-12
                pace = rate * _ADAM_SHARE / (1 - _MOMENTUM**self._steps)
                updated.append(array - pace * mean / spread)
        self.network = UNet(updated)
        return float(np.mean(losses))


def rates(peak: float, steps: int) -> list[float]:
    """The learning rate for each step of a run."""
    done = (np.arange(steps) + 0.5) / steps
    return (peak * np.minimum(done / _WARM_UP, (1 - done) / _COOL_DOWN).clip(0, 1)).tolist()


def _orthogonalized(gradient: np.ndarray) -> np.ndarray:
    """With all singular values near 1, as a matrix from taps to outputs."""
    matrix = gradient.reshape(-1, gradient.shape[-1])
    matrix = matrix / (np.abs(matrix).max() + np.float32(1e-30))
    power, basis = np.linalg.eigh(matrix.T @ matrix)
    inverse_root = (basis / np.sqrt(np.abs(power) + _RIDGE * power[-1] + 1e-12)) @ basis.T
    return (matrix @ inverse_root).reshape(gradient.shape)
