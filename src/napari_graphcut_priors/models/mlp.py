"""A multilayer perceptron (MLP) with one hidden layer, whose weights `training/` fits."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from ..base.jit import kernel


@cache
def shipped_mlp(name: str) -> tuple[np.ndarray, ...]:
    fitted = json.loads(files(__package__).joinpath(f"weights/{name}.json").read_text())
    return tuple(np.array(fitted[part], np.float32) for part in ("hidden", "output"))


def sigmoid(odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(odds / 2)


@kernel
def log_odds(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """`output` · ReLU(`hidden` · `features`), per column. The last of `output` is the bias."""
    odds = np.full(features.shape[1], output[-1], np.float32)
    units = np.empty((4, 256), np.float32)  # four at a time, so that each feature is loaded less
    for start in range(0, odds.size, 256):
        part = odds[start : start + 256]
        for j in range(0, len(hidden), 4):
            a, b, c, d = units[0], units[1], units[2], units[3]
            for i in range(part.size):
                a[i] = b[i] = c[i] = d[i] = 0
            for k in range(len(features)):
                wa, wb, wc, wd = hidden[j, k], hidden[j + 1, k], hidden[j + 2, k], hidden[j + 3, k]
                row = features[k, start : start + 256]
                for i in range(part.size):
                    feature = row[i]
                    a[i] += wa * feature
                    b[i] += wb * feature
                    c[i] += wc * feature
                    d[i] += wd * feature
            for unit in range(4):
                for i in range(part.size):
                    part[i] += output[j + unit] * max(units[unit, i], np.float32(0))
    return odds
