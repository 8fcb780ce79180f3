"""Build and cut the same graphs with the kernel and with PyMaxflow's grid calls.

    python benchmarks/solver.py

Each solver runs in a fresh process. Memory is the growth of its peak resident size (Linux).
"""

import argparse
import json
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import maxflow
import numpy as np
from data import read
from scipy import ndimage as ndi

from napari_graphcut_priors.mincut import BinaryEnergy, Sites, minimize, neighbourhood


def contrast(smooth, count, sigma):
    """Per offset, the weight of the pair that starts at each pixel, forward and backward."""
    pairs = {}
    for offset, length in neighbourhood(count, (1,) * smooth.ndim).items():
        step = smooth - np.roll(smooth, [-o for o in offset], range(smooth.ndim))
        pairs[offset] = ((0.01 + np.exp(-(step**2) / (2 * sigma**2))) / length,) * 2
    return pairs


def dense(image, count):
    smooth = ndi.gaussian_filter(image.astype(np.float32), 1.5)
    return (smooth.mean() - smooth) / smooth.std(), contrast(smooth, count, 0.15 * smooth.std()), 0


def seeds_only(image, count):
    """A dab at the brightest central spot against the rim."""
    smooth = ndi.gaussian_filter(image.astype(np.float32), 2)
    middle = tuple(slice(n // 3, 2 * n // 3) for n in image.shape)
    broad = ndi.gaussian_filter(smooth, 4)[middle]
    centre = np.add(np.unravel_index(broad.argmax(), broad.shape), [s.start for s in middle])
    marks = np.pad(np.zeros(np.subtract(image.shape, 2), np.int8), 1, constant_values=-1)
    marks[tuple(slice(c - 4, c + 5) for c in centre)] = 1
    return np.zeros_like(smooth), contrast(smooth, count, 0.1 * smooth.std()), marks


def layered(image, truth):
    """Ordered labels as a stack of binary layers, each inside the one before."""
    smooth = ndi.gaussian_filter(image.astype(np.float32), 1)
    rows = np.arange(len(image), dtype=np.float32)[:, None]
    costs = []
    for layer in range(truth.max() + 1):
        own = smooth[truth == layer]
        away = np.abs(rows - np.nonzero(truth == layer)[0].mean()) / 20
        costs.append(np.minimum(((smooth - own.mean()) / own.std()) ** 2 / 2, 4) + away)
    unary = np.diff(costs, axis=0).astype(np.float32)
    pairs = {(0, *offset): w for offset, w in contrast(smooth, 4, 8).items()}
    return unary, pairs | {(1, 0, 0): (np.float32(0), np.float32(np.inf))}, 0


def oct_scan():
    image, truth = (read(f"oct-nr206/normal1_{name}.png") for name in ("image", "labels"))
    rows = np.flatnonzero(((truth > 0) & (truth < 9)).any(axis=1))
    return image[rows[0] - 10 : rows[-1] + 10], truth[rows[0] - 10 : rows[-1] + 10]


GRAPHS = {
    "EM 1024², dense, 8": lambda: dense(read("em-vnc/image.tif")[5], 8),
    "EM 1024², dense, 4": lambda: dense(read("em-vnc/image.tif")[15], 4),
    "EM 250², dense, 16": lambda: dense(read("em-medulla/image.tif")[99], 16),
    "EM 512², seeds only, 8": lambda: seeds_only(read("em-vnc/image.tif")[5, :512, :512], 8),
    "EM 250², seeds only, 8": lambda: seeds_only(read("em-medulla/image.tif")[99], 8),
    "EM 128³, dense, 6": lambda: dense(read("em-medulla/image.tif")[:128, :128, :128], 6),
    "EM 80³, dense, 26": lambda: dense(read("em-medulla/image.tif")[-80:, -80:, -80:], 26),
    "EM 80³, seeds only, 6": lambda: seeds_only(read("em-medulla/image.tif")[:80, :80, :80], 6),
    "OCT, 9 layers": lambda: layered(*oct_scan()),
}


def energy_of(unary, pairs, marks):
    energy = BinaryEnergy(Sites(unary.shape))
    energy.add_unary("unary", unary)
    for offset, (forward, backward) in pairs.items():
        tail = energy.sites.pairs(offset)[0]
        ahead, back = (np.broadcast_to(w, unary.shape)[tail] for w in (forward, backward))
        energy.add_pairs("pairs", offset, ahead, None if backward is forward else back)
    energy.fix(marks > 0, marks < 0)
    return energy


def kernel(unary, pairs, marks):
    return minimize(energy_of(unary, pairs, marks)).inside


def pymaxflow(unary, pairs, marks):
    graph = maxflow.GraphFloat(unary.size, unary.size * len(pairs))
    nodes = graph.add_grid_nodes(unary.shape)
    for offset, (forward, backward) in pairs.items():
        reach = max(map(abs, offset))
        structure = np.zeros((2 * reach + 1,) * unary.ndim)
        if backward is forward:
            structure[tuple(np.add(offset, reach))] = 1
            graph.add_grid_edges(nodes, forward, structure, symmetric=True)
        else:
            structure[tuple(np.subtract(reach, offset))] = 1
            graph.add_grid_edges(nodes, 1e9, structure, symmetric=False)
    cost = unary - 1e9 * marks
    graph.add_grid_tedges(nodes, np.maximum(-cost, 0), np.maximum(cost, 0))
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(solver, graph):
    solver(*dense(np.arange(64.0).reshape(8, 8), 8))
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, seconds, peak = resident("VmRSS"), [], 0
    while len(seconds) < 5 and sum(seconds) < 3:
        start = time.perf_counter()
        inside = solver(*graph)
        seconds.append(time.perf_counter() - start)
        peak = peak or resident("VmHWM") - before
    value = sum(energy_of(*graph).score(inside).values())
    return min(seconds), peak / inside.size, value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a graph's name")
    only, ratios = parser.parse_args().only, []
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in filter(lambda name: only in name, GRAPHS):
            graph = GRAPHS[name]()
            ours, theirs = (pool.submit(measure, s, graph).result() for s in (kernel, pymaxflow))
            assert np.isclose(ours[2], theirs[2], rtol=1e-5), (name, ours, theirs)
            ratios.append((theirs[0] / ours[0], ours[1] / theirs[1]))
            row = {
                "graph": name,
                "ms": [round(1000 * run[0], 1) for run in (ours, theirs)],
                "speed-up": round(ratios[-1][0], 1),
                "bytes per node": [round(run[1]) for run in (ours, theirs)],
            }
            print(json.dumps(row, ensure_ascii=False), flush=True)
    speed, memory = np.exp(np.log(ratios).mean(axis=0))
    print(f"geometric mean: {speed:.1f} times as fast, in {memory:.2f} of the memory")


if __name__ == "__main__":
    main()
