"""Fit the weights with which `cues/merging.py` judges a border, and write them beside it.

    python benchmarks/fit_merging.py lines
    python benchmarks/fit_merging.py edges

The robot clicks in generated images and, for lines, in the first half of each data set's slices,
all at varied scale, contrast and noise. Borders met on the way are labelled from the ground truth.
Each round clicks with the weights of the round before, so the fit sees the cases that it leads to.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import robot
from data import read
from scipy import ndimage as ndi
from skimage import measure
from sklearn.neural_network import MLPClassifier

from napari_graphcut_priors.base import boxes
from napari_graphcut_priors.cues import merging
from napari_graphcut_priors.cues.basins import OBJECT, add_rows, basins
from napari_graphcut_priors.cues.cell import FIRST_REACH, SCALES
from napari_graphcut_priors.cues.filters import blur, resize
from napari_graphcut_priors.cues.membranes import estimate, membranes, on_grid, sampled
from napari_graphcut_priors.cues.picture import Picture
from napari_graphcut_priors.io.synthetic import em_stack

CLICKS_PER_IMAGE = 6


def vnc(rng):
    z, (y, x) = rng.integers(10), rng.integers(0, 1024 - 600, 2)
    at = z, slice(y, y + 600), slice(x, x + 600)
    return read("em-vnc/image.tif")[at], read("em-vnc/profiles2d.tif")[at], "dark"


def medulla(rng):
    at = [slice(125), slice(None), slice(None)]
    at[rng.choice(3, p=[0.6, 0.2, 0.2])] = rng.integers(125)
    image, truth = (read(f"em-medulla/{name}.tif")[tuple(at)] for name in ("image", "neurons3d"))
    return image, measure.label(truth, connectivity=1), "dark"


def volume(rng):
    at = tuple(slice(start, start + 90) for start in rng.integers(0, (35, 160, 160)))
    return read("em-medulla/image.tif")[at], read("em-medulla/neurons3d.tif")[at], "dark"


def generated(rng):
    width = rng.uniform(2, 5)
    image, truth = em_stack(
        (1, 300, 300),
        cell_size=width * rng.uniform(8, 30),
        membrane_width=width,
        noise=rng.uniform(0, 0.1),
        seed=rng.integers(1000, 10**6),
    )
    return image[0], truth[0], "dark"


def drawn(rng):
    """A few shapes on an empty ground, or a mosaic: outlines with gaps, or flat greys."""
    shape = (220, 220) if rng.random() < 0.8 else (56, 56, 56)
    if len(shape) == 2 and rng.random() < 0.4:
        _, truth, _ = rng.choice([vnc, generated])(rng)
        truth = robot.nearest_label(truth)[:300, :300]
    else:
        truth, grid = np.ones(shape, int), np.moveaxis(np.indices(shape), 0, -1)
        for label in range(2, rng.integers(3, 7)):
            away = np.abs(grid - rng.uniform(0.2, 0.8, len(shape)) * shape)
            away /= rng.uniform(0.08, 0.3, len(shape)) * shape
            truth[(away ** rng.choice([2, 2, 8])).sum(-1) < 1] = label
    if rng.random() < 0.4:
        greys = 40.0 + rng.permutation(truth.max() + 1) % 5 * 40
        return greys[truth], measure.label(greys[truth].astype(int), connectivity=1), "edge"
    width = rng.integers(2, 6)
    outline = ndi.maximum_filter(truth, width) != ndi.minimum_filter(truth, width)
    gaps = ndi.maximum_filter(rng.random(truth.shape) < 0.5 / 30**truth.ndim, rng.integers(3, 12))
    ground = np.where(truth == 1, rng.choice([200, 200, 150, 110, 40]), 200)
    return np.where(outline & ~gaps, 40, ground), truth * ~outline, "dark"


def blobs(rng):
    """Soft, mottled objects, each of its own brightness, some touching, on uneven ground."""
    shape = (200, 200) if rng.random() < 0.9 else (56, 56, 56)
    grid = np.moveaxis(np.indices(shape), 0, -1)
    size, soft = np.exp(rng.uniform(np.log(6), np.log(shape[0] / 4))), rng.uniform(0, 2.5)
    truth, image = np.ones(shape, int), np.zeros(shape, np.float32)

    def mottle(grain):
        field = resize(rng.normal(size=[int(n / grain) + 3 for n in shape]), shape, 0.6)
        return field / field.std()

    bumps, grain = (
        1 + rng.uniform(0, 0.15) * mottle(size),
        rng.uniform(0, 0.2) * mottle(rng.uniform(2, 6)),
    )
    for label in range(2, 3 + min(int(0.1 * np.prod(shape) / size ** len(shape)), 40)):
        away = (grid - rng.uniform(0, shape)) @ np.linalg.qr(rng.normal(size=(len(shape),) * 2))[0]
        away = np.linalg.norm(away / (size * rng.uniform(0.7, 1.4, len(shape))), axis=-1) * bumps
        if (body := away < 1).any() and (truth[body] > 1).mean() < 0.1:
            body &= truth == 1
            truth[body] = label
            dome = 1 - rng.uniform(0, 0.5) * away[body] ** 2
            image[body] = np.exp(rng.uniform(-1.8, 0)) * dome * (1 + grain[body])
    image = blur(image, soft) + 0.015 * mottle(40) + rng.normal(0, rng.uniform(0, 0.05), shape)
    image = 30 + 190 * (image if rng.random() < 0.7 else 1 - image)
    return image.clip(0), truth, "edge"


def steps(rng):
    while (made := drawn(rng))[2] != "edge":
        pass
    return made


SOURCES = {
    "lines": {vnc: 0.36, medulla: 0.38, volume: 0.03, generated: 0.08, drawn: 0.15},
    "edges": {blobs: 0.75, steps: 0.25},
}


def varied(image, truth, rng):
    zoom = np.exp(rng.uniform(-0.6, 0.2)) if rng.random() < 0.4 and image.ndim == 2 else 1
    shape = np.rint(zoom * np.array(image.shape)).astype(int).tolist()
    image = (resize(image, shape, 0.4 / zoom * (zoom < 1)) / 255) ** np.exp(rng.normal(0, 0.25))
    if rng.random() < 0.25:
        image = blur(image, rng.uniform(0.5, 1.3) * zoom)
    if rng.random() < 0.35:
        image = image + rng.normal(0, rng.uniform(0, 0.6) * image.std(), shape)
    return image, sampled(truth, shape)


def first_judge(traits):
    return 6 - 4 * traits[0] - 4 * traits[4]


def borders_met(job):
    """Rows of traits, then whether the border lies within one cell, then how much that matters."""
    seed, weights, sources = job
    rng = np.random.default_rng(seed)
    shares = np.array(list(sources.values()))
    source = rng.choice(list(sources), p=shares / shares.sum())
    image, truth, boundary = source(rng)
    image, truth = varied(image, truth, rng)
    picture, rows = Picture(image, boundary, (1,) * image.ndim), []
    areas = np.bincount(truth.ravel())
    chances = np.sqrt(areas) * (areas > 120) * (np.arange(areas.size) > 0)

    def judge_in(box, labels):
        ids, dense = np.unique(sampled(truth[box], labels.shape), return_inverse=True)
        cells = labels.ravel().astype(int) * ids.size + dense.ravel()
        overlap = np.bincount(cells, minlength=(labels.max() + 1) * ids.size).reshape(-1, ids.size)
        overlap = overlap[:, ids > 0].astype(np.float32, order="C")
        target = overlap[:, ids[ids > 0] == label].sum() + 1

        def judge(traits, graph, region_of):
            area = graph.regions[:, 0]
            pair = area[graph.ends]
            clicked = graph.owners[graph.ends] == OBJECT
            other = np.where(clicked[:, 0], pair[:, 1], pair[:, 0])
            size = pair ** (2 / image.ndim)
            weight = size.min(1) ** 0.6 * np.minimum(size.max(1) / 200, 1) / 600
            weight += (clicked[:, 0] != clicked[:, 1]) * 4 * other / (other + target)
            weight *= 0.25 if image.ndim == 3 else 1
            kept = np.flatnonzero(rng.random(len(weight)) < weight)
            mix = add_rows(region_of, overlap, len(area))
            tissue = mix.sum(1)
            cell = np.minimum(2 * tissue / area, 1)  # a region of membrane alone is no cell
            mix *= (cell / np.maximum(tissue, 1))[:, None]
            a, b = graph.ends[kept].T
            same = (mix[a] * mix[b]).sum(1)
            matters = np.maximum(weight[kept], 1) * np.maximum(cell[a], cell[b])
            rows.append(
                np.column_stack([traits.T[kept], same > 0.5, matters * (abs(same - 0.5) > 0.2)])
            )
            return first_judge(traits) if weights is None else merging.log_odds(traits, *weights)

        return judge

    for _ in range(CLICKS_PER_IMAGE if image.ndim == 2 else 2):
        label = rng.choice(areas.size, p=chances / chances.sum())
        depth = robot.depth(ndi.binary_fill_holes(truth == label))
        centre = rng.choice(np.argwhere(depth >= rng.choice([0.7, 0.7, 0.3]) * depth.max()))
        marks = np.argwhere(depth > 0)
        marks = marks[((marks - centre) ** 2).sum(1) <= rng.choice([0, 4, 9, 9])]
        if look := estimate(picture, marks):
            look = replace(look, width=look.width * rng.choice(SCALES) * rng.uniform(0.9, 1.1))
            reach = FIRST_REACH[image.ndim] * look.width
            box = boxes.union(
                boxes.around_mask(depth > 0), boxes.grown(boxes.around(marks), reach, picture.box)
            )
            window = picture.read(
                boxes.grown(box, rng.integers(30), picture.box), look.levels, marks
            )
            maps = membranes(picture, window, look)
            owners = np.zeros(maps.dark.shape, np.uint8)
            owners[on_grid(window.box, marks, owners.shape)] = OBJECT
            labels, graph = basins(maps, owners)
            merging.merge(graph, image.ndim, judge_in(window.box, labels), -0.7)
    rows = np.concatenate([np.zeros((0, merging.TRAITS + 2)), *rows], dtype=np.float32)
    return rows[rows[:, -1] > 0]


def fitted(rows, units, penalty):
    traits, same, weight = rows[:, : merging.TRAITS - 1], rows[:, -2], rows[:, -1]
    mean, spread = traits.mean(0), traits.std(0) + 1e-3
    model = MLPClassifier((units,), alpha=penalty, batch_size=2000, random_state=0)
    standard = (traits - mean) / spread
    for rate in np.geomspace(0.02, 0.0005, 16):
        model.partial_fit(standard, same, classes=[0, 1], sample_weight=weight / weight.mean())
        model._optimizer.learning_rate_init = rate  # Adam has no public schedule
    hidden = model.coefs_[0].T / spread
    hidden = np.column_stack([hidden, model.intercepts_[0] - hidden @ mean])
    return hidden.astype(np.float32, order="C"), np.append(
        model.coefs_[1], model.intercepts_[1]
    ).astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without", nargs="*", default=[], help="sources to leave out")
    parser.add_argument("--images", type=int, nargs="+", default=[100, 400, 1100], help="per round")
    parser.add_argument("kind", choices=SOURCES)
    args = parser.parse_args()
    sources = {
        s: share for s, share in SOURCES[args.kind].items() if s.__name__ not in args.without
    }
    weights, rows = None, []
    with ProcessPoolExecutor() as pool:
        for turn, count in enumerate(args.images):
            jobs = [([turn, image], weights, sources) for image in range(count)]
            rows += pool.map(borders_met, jobs, chunksize=10)
            weights = fitted(np.concatenate(rows), 48, 0.3)
            print(f"round {turn + 1}: {sum(map(len, rows))} borders", flush=True)
    hidden, output = (np.round(part.astype(float), 4).tolist() for part in weights)
    path = Path(merging.__file__).with_name(f"merging_{args.kind}.json")
    path.write_text(json.dumps({"hidden": hidden, "output": output}) + "\n")


if __name__ == "__main__":
    main()
