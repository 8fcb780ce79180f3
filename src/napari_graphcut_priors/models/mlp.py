"""A multilayer perceptron (MLP) with one hidden layer, whose weights `training/` fits."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from ..base.jit import kernel
from ..base.vectors import LANES, Code, Value, address, aligned, vector_function

_AT_ONCE = 4
"""Hidden units come in multiples of this."""


@cache
def shipped_mlp(name: str) -> tuple[np.ndarray, ...]:
    fitted = json.loads(files(__package__).joinpath(f"weights/{name}.json").read_text())
    return tuple(np.array(fitted[part], np.float32) for part in ("hidden", "output"))


def sigmoid(odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(odds / 2)


@vector_function
def _add_units(
    code: Code, odds: Value, features: Value, count: Value, hidden: Value, output: Value
) -> None:
    """`_AT_ONCE` hidden units' share in the odds of `LANES` cases."""
    zero, rows = code.filled(0), [code.at(hidden, n, count) for n in range(_AT_ONCE)]
    total = code.load(odds)
    for n, unit in enumerate(
        code.plus_products([zero] * _AT_ONCE, rows, 1, features, LANES, count)
    ):
        total = code.plus(total, code.scalar(code.at(output, n)), code.larger(unit, zero))
    code.store(odds, total)


@kernel
def log_odds(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """`output` · ReLU(`hidden` · `features`), per column. The last of `output` is the bias."""
    count, cases = features.shape
    odds, strip = np.empty(cases + LANES, np.float32), aligned(count * LANES)
    for start in range(0, cases, LANES):
        for lane in range(LANES):
            odds[np.uintp(start + lane)] = output[-1]
        for k in range(count):
            for lane in range(LANES):
                case = np.uintp(start + lane)
                strip[np.uintp(k * LANES + lane)] = features[k, case] if start + lane < cases else 0
        for unit in range(0, len(hidden), _AT_ONCE):
            weights = address(hidden, unit * count), address(output, unit)
            _add_units(address(odds, start), address(strip, 0), count, *weights)
    return odds[:cases]
