"""Which candidate to ask about next, in the light of the answers so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.mlp import sigmoid
from .graph import Kind

LEAST_PROBABILITY = 0.05
"""A less likely error is not asked about."""

_PRIOR_PRECISION = np.array([1.5, 12.0, 40.0])
"""Of a kind's corrections: the offset, and the slopes on the odds and on the log of the size."""

_NEWTON_STEPS = 5


class Answer(NamedTuple):
    """What was said to a suggestion. It holds only JSON values."""

    kind: str
    points: Sequence[Sequence[int]]
    """A pixel on each side."""
    yes: bool
    odds: float
    """What the shipped classifier had made of it."""
    size: float


class Calibration:
    """A logistic regression per kind of error, which corrects the shipped classifier's odds."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        self._weights = np.zeros((len(Kind), 3), np.float32)
        self._usual = float(np.mean([np.log(answer.size) for answer in answers] or 0))
        for kind, weights in zip(Kind, self._weights, strict=True):
            rows = [(a.yes, a.odds, np.log(a.size)) for a in answers if a.kind == kind.text]
            yes, odds, size = np.reshape(rows, (-1, 3)).T
            inputs = np.array([np.ones(len(odds)), odds, size - self._usual])
            for _ in range(_NEWTON_STEPS * bool(rows)):
                chance = sigmoid(odds + weights @ inputs)
                curvature = (inputs * chance * (1 - chance)) @ inputs.T + np.diag(_PRIOR_PRECISION)
                slope = inputs @ (yes - chance) - _PRIOR_PRECISION * weights
                weights += np.linalg.solve(curvature, slope).clip(-1, 1)

    def probabilities(self, candidates: np.ndarray) -> np.ndarray:
        offset, on_odds, on_size = self._weights.T.take(candidates["kind"], axis=1)
        size = np.log(candidates["size"]) - np.float32(self._usual)
        return sigmoid((1 + on_odds) * candidates["odds"] + offset + on_size * size)
