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


def log_softmax(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """The logarithms of the probabilities of the classes along `axis`."""
    scores = scores - scores.max(axis=axis, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=axis, keepdims=True))


def class_entropy(
    scores: np.ndarray, classes: np.ndarray, weight: np.ndarray | float = 1.0
) -> tuple[float, np.ndarray]:
    """The mean weighted cross entropy of `scores`, whose second axis is of classes."""
    logs = log_softmax(scores, 1)
    target = classes[:, None] == np.arange(scores.shape[1])[:, None, None]
    share = np.broadcast_to(np.float32(weight) / classes.size, classes.shape)[:, None]
    return -float((share * target * logs).sum()), share * (np.exp(logs) - target)
