#!/usr/bin/env python3
"""Whole jobs on layers, from the first strokes to the numbers of a paper.

python benchmarks/layer_study.py hearts folder volume
"""

import argparse
import resource
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import run
import scribble_tasks
import study_tasks
import tifffile
from data import folder
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main as command

THINNED, UNLIKE = 3, 4
"""The layer that one group has at half its thickness, and how many scans are upside down."""


def peak_gb() -> float:
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2)


def hearts(_: int) -> None:
    """People's scribbles on the middle slice alone, carried through the whole stack."""
    rows = []
    for number, case in enumerate(run.load("rings", folder() / "cardiac-acdc", 0)):
        truth, slices = case["labels"], np.flatnonzero((case["labels"] == 2).any((1, 2)))
        key, z = np.zeros_like(truth), slices[len(slices) // 2]
        seeds = np.array([0, 1, 1, 2, 3])[case["scribbles"][z]]
        key[z] = gc.segment_layers(case["image"][z], seeds).labels
        found = gc.carry_layers(case["image"], key).labels
        wall = (found == 2).sum() / (truth == 2).sum()
        rows.append((number // 2, (found == 3).sum(), (truth == 3).sum(), wall))
    table = pd.DataFrame(rows, columns=["patient", "pool", "true pool", "wall"]).groupby("patient")
    ejected = 1 - table.last() / table.first()
    print(ejected.drop(columns="wall").assign(wall=table["wall"].mean()).round(2))


def varied(case: dict, thinned: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Shifted, tilted, perhaps mirrored, and with another brightness and more noise."""
    pair = case["image"], case["labels"] + 1
    image, truth = study_tasks._thinned(*pair, THINNED) if thinned else pair
    rows, columns = np.indices(truth.shape)
    rows = rows - np.rint(rng.uniform(-30, 120) + rng.normal(0, 0.04) * (columns - 375))
    at = [rows, columns[:, :: rng.choice([1, -1])]]
    image, truth = (ndi.map_coordinates(a, at, order=0, mode="nearest") for a in (image, truth))
    image = rng.uniform(120, 255) * (image / 255) ** rng.uniform(0.75, 1.3)
    image += rng.normal(0, rng.uniform(0, 12), image.shape)
    return image.clip(0, 255).astype(np.uint8), truth


def study_folder(count: int) -> None:
    """One scan is painted by a robot. Copies of the other three make two groups."""
    first, *others = run.load("bands", folder() / "oct-nr206", 0)
    rng, truths = np.random.default_rng(0), []
    strokes = scribble_tasks.band_strokes(first["labels"], rng)
    painted = gc.segment_layers(first["image"], strokes, stacked_along=0).labels
    start, model = time.perf_counter(), gc.learn_layers(first["image"], painted)
    print(f"Learning took {time.perf_counter() - start:.1f} s.")
    with tempfile.TemporaryDirectory() as name:
        (scans := (work := Path(name)) / "scans").mkdir()
        model.save(work / "model.npz")
        for n in range(count):
            image, truth = varied(others[n % 3], bool(n % 2), rng)
            tifffile.imwrite(scans / f"{n}.tif", image[::-1] if n < UNLIKE else image)
            group = "thinned" if n % 2 else "normal"
            truths.append(gc.measure.layers(truth).assign(file=f"{n}.tif", group=group))
        (truth := pd.concat(truths))[["file", "group"]].to_csv(work / "groups.csv", index=False)
        start = time.perf_counter()
        words = "--model", work / "model.npz", "--groups", work / "groups.csv", "-o", work / "out"
        command(["batch", "layers", "-q", *map(str, (scans, *words))])
        print(f"{1000 * (time.perf_counter() - start) / count:.0f} ms a scan, {peak_gb()} GB.")
        print("Flagged:", *pd.read_csv(work / "out/layers.csv").query("flagged")["file"].unique())
        means = pd.read_csv(work / "out/means.csv").set_index(["layer", "group"])[["mean", "std"]]
    true = gc.measure.group_means(truth).set_index(["layer", "group"])["mean"]
    print(means.assign(true=true).unstack().round(1))


def volume(_: int, **settings: str) -> None:
    """128 × 496 × 512, from strokes on one slice. The slices are one scan, moved and noisier."""
    case, rng = run.load("bands", folder() / "oct-nr206", 0)[1], np.random.default_rng(0)
    shifts = np.rint(15 * np.sin(np.arange(128) / 20)).astype(int) + 15
    rows = (np.arange(496) - shifts[:, None]).clip(0)
    image, truth = (case[name][:, 120:632][rows] for name in ("image", "labels"))
    for plane in image:
        plane[...] = (plane + rng.normal(0, 10, plane.shape)).clip(0, 255)
    strokes = scribble_tasks.band_strokes(case["labels"][:496, 120:632], rng)
    points = np.argwhere(strokes)
    marks = gc.Marks(
        np.insert(points + np.array([shifts[64], 0]), 0, 64, 1), strokes[*points.T].astype("u1")
    )
    start = time.perf_counter()
    labels = gc.segment_layers(image, marks, stacked_along=1, **settings).labels
    seconds = time.perf_counter() - start
    error = np.abs(labels[::9] - (truth[::9] + 1.0)).sum(axis=1).mean() / 9
    print(f"{seconds:.1f} s, {peak_gb()} GB, border error {error:.2f} px")


if __name__ == "__main__":
    jobs = {"hearts": hearts, "folder": study_folder, "volume": volume}
    jobs["slices"] = partial(volume, extent="slice")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--scans", type=int, default=200)
    args = parser.parse_args()
    for job in args.jobs:
        jobs[job](args.scans)
