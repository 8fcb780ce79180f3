"""The public data sets, from the folder that GRAPHCUT_PRIORS_DATA names."""

import os
from functools import cache
from pathlib import Path

import imageio.v3 as iio


def folder() -> Path:
    if "GRAPHCUT_PRIORS_DATA" not in os.environ:
        raise SystemExit("Set GRAPHCUT_PRIORS_DATA to the data folder: see docs/benchmarks.md.")
    return Path(os.environ["GRAPHCUT_PRIORS_DATA"])


@cache
def read(name: str):
    return iio.imread(folder() / name)
