"""Loss functions. Each returns its value, and its gradient with respect to the outputs."""

import numpy as np

from .mlp import sigmoid


def cross_entropy(
    odds: np.ndarray, target: np.ndarray | float, weight: np.ndarray | float
) -> tuple[float, np.ndarray]:
    """The weighted sum of the binary cross entropies of log odds."""
    softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
    return float((weight * (softplus - target * odds)).sum()), weight * (sigmoid(odds) - target)


def soft_iou(odds: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """1 − IoU of the probabilities, which weighs small objects as much as large ones."""
    chance = sigmoid(odds)
    shared = float((chance * target).sum()) + 1
    union = float(chance.sum() + target.sum()) - shared + 2
    slope = (shared * (1 - target) - union * target) / union**2
    return 1 - shared / union, slope * chance * (1 - chance)


def squared_error(
    values: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray]:
    return float((weight * (values - target) ** 2).sum()), 2 * weight * (values - target)
