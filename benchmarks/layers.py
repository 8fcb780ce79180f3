#!/usr/bin/env python3
"""Score segment_layers on cases that run.py does not have, one JSON line each.

python benchmarks/layers.py wave blood_cells axons nuclei brain --overlays overlays
"""

import argparse
import json
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import layer_cases
import numpy as np
import product
import run
import scribble_tasks
from data import folder
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.files import write_overlay


def warped(case: dict, amplitude: float = 40, period: float = 250, tilt: float = 0) -> dict:
    """Each column moved along a sine, by whole pixels so that the truth stays exact."""
    rows, columns = np.indices(case["labels"].shape)
    shift = amplitude * np.sin(2 * np.pi * columns / period) + tilt * (columns - columns.mean())
    at = [rows - np.rint(shift), columns]
    return {k: ndi.map_coordinates(v, at, order=0, mode="reflect") for k, v in case.items()}


def doubled(case: dict) -> dict:
    zoom = partial(ndi.zoom, zoom=2, grid_mode=True, mode="nearest")
    return {"image": zoom(case["image"], order=1), "labels": zoom(case["labels"], order=0)}


def noisy(case: dict) -> dict:
    noise = np.random.default_rng(0).normal(0, 40, case["image"].shape)
    return case | {"image": case["image"] + noise}


def shaded(case: dict) -> dict:
    return case | {"image": case["image"] * np.linspace(0.5, 1, case["image"].shape[1])}


CHANGES = {
    "wave": warped,
    "tilt": partial(warped, amplitude=0, tilt=0.2),
    "doubled": doubled,
    "noisy": noisy,
    "shaded": shaded,
}


def bands(change: Callable, seed: int, settings: dict, _: Path | None) -> dict:
    scans = [change(case) for case in run.load("bands", folder() / "oct-nr206", 0)]
    return run.measure("bands", partial(product.bands, **settings), scans, seed=seed)


def nested(name: str, seed: int, settings: dict, overlays: Path | None) -> dict:
    dice, seconds, ratios = [], [], []
    for i, (image, truth, seeds) in enumerate(
        getattr(layer_cases, name)(np.random.default_rng(seed))
    ):
        colour = {"channel_axis": -1} if image.ndim > truth.ndim else {}
        start = time.perf_counter()
        labels = gc.segment_layers(image, seeds, **colour, **settings).labels
        seconds.append(time.perf_counter() - start)
        layers = range(2, truth.max() + 1)
        dice.append([scribble_tasks._dice(labels == k, truth == k) for k in layers])
        if name == "axons":
            ratios.append([np.median(layer_cases.g_ratio(x, truth)) for x in (labels, truth)])
        if overlays:
            shown = len(truth) // 2 if truth.ndim == 3 else ...
            grey = image.mean(axis=-1) if colour else image
            write_overlay(overlays / f"{name}{i}.png", grey[shown], labels[shown] - 1)
    scores = {
        "dice": np.mean(dice, axis=0).round(3).tolist(),
        "ms": round(1000 * float(np.median(seconds))),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2),
    }
    return scores | ({"g_ratio_and_truth": np.round(ratios, 2).tolist()} if ratios else {})


def main() -> None:
    names = ("blood_cells", "axons", "nuclei", "brain")
    tasks = {name: partial(bands, change) for name, change in CHANGES.items()}
    tasks |= {name: partial(nested, name) for name in names}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", type=json.loads, default={}, help="settings, as JSON")
    parser.add_argument("--overlays", type=Path, help="an existing folder for pictures")
    args = parser.parse_args()
    for name in args.tasks:
        scores = tasks[name](args.seed, args.set, args.overlays)
        print(json.dumps({"task": name} | scores), flush=True)


if __name__ == "__main__":
    main()
