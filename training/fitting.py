"""Fits the weights of `models/mlp.py` in rounds, each on cases met with the last round's."""

import argparse
import json

import numpy as np
from sklearn.neural_network import MLPClassifier

from napari_graphcut_priors.image.grids import sampled

from .descent import WEIGHTS

EPOCHS = 24


def parser_for(description, counts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--images", type=int, nargs="+", default=counts, help="per round")
    return parser


def overlap_table(regions, truth, ids=None):
    """Per region of a working grid: its pixels in each of `ids`, by default all but 0."""
    truth = sampled(truth, regions.shape).ravel()
    ids = np.unique(truth[truth > 0]) if ids is None else ids
    cells = regions.ravel()[truth > 0] * np.intp(len(ids)) + np.searchsorted(ids, truth[truth > 0])
    count = regions.max() + 1
    return np.bincount(cells, minlength=count * len(ids)).reshape(count, -1).astype(np.float32)


def shares(table, area):
    """Each region's mix of objects, and how far it is an object at all, and not membrane alone."""
    tissue = table.sum(1)
    cell = np.minimum(2 * tissue / area, 1)
    return table * (cell / np.maximum(tissue, 1))[:, None], cell


def cases(features, same, matters):
    """Rows for `fitted`. A pair that is neither clearly one object nor clearly two is left out."""
    rows = np.column_stack([features.T, same > 0.5, matters]).astype(np.float32)
    return rows[(abs(same - 0.5) > 0.2) & (matters > 0)]


def fitted(rows, units, penalty):
    """A row has the features, of which the last is 1; the right answer; and how much it matters."""
    features, same, weight = rows[:, :-3], rows[:, -2], rows[:, -1]
    mean, spread = features.mean(0), features.std(0) + 1e-3
    batch = min(2000, len(rows) // 50)
    model = MLPClassifier((units,), alpha=penalty, batch_size=batch, random_state=0)
    standard = (features - mean) / spread
    for rate in np.geomspace(0.02, 0.0003, EPOCHS):
        model.partial_fit(standard, same, classes=[0, 1], sample_weight=weight / weight.mean())
        model._optimizer.learning_rate_init = rate  # Adam has no public schedule
    hidden = model.coefs_[0].T / spread * (features.std(0) > 1e-4)
    hidden = np.column_stack([hidden, model.intercepts_[0] - hidden @ mean])
    output = np.append(model.coefs_[1], model.intercepts_[1])
    return hidden.astype(np.float32, order="C"), output.astype(np.float32)


def fit_in_rounds(name, cases_met, counts, units, penalty):
    """`cases_met(rng, weights)` gives arrays of rows for an image. Round one has no weights."""
    weights, rows = None, []
    for turn, count in enumerate(counts):
        for image in range(count):
            rows += cases_met(np.random.default_rng([turn, image]), weights)
        weights = fitted(np.concatenate(rows), units, penalty)
        print(f"round {turn + 1}: {sum(map(len, rows))} cases", flush=True)
    hidden, output = (np.round(part.astype(float), 4).tolist() for part in weights)
    (WEIGHTS / f"{name}.json").write_text(json.dumps({"hidden": hidden, "output": output}) + "\n")
