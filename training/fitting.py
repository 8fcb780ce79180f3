"""Fits the weights of `models/mlp.py` in rounds, each on cases met with the last round's."""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from napari_graphcut_priors import models

WEIGHTS = Path(models.__file__).with_name("weights")


def fitted(rows, units, penalty):
    """A row has the features, of which the last is 1; the right answer; and how much it matters."""
    features, same, weight = rows[:, :-3], rows[:, -2], rows[:, -1]
    mean, spread = features.mean(0), features.std(0) + 1e-3
    model = MLPClassifier((units,), alpha=penalty, batch_size=2000, random_state=0)
    standard = (features - mean) / spread
    for rate in np.geomspace(0.02, 0.0003, 24):
        model.partial_fit(standard, same, classes=[0, 1], sample_weight=weight / weight.mean())
        model._optimizer.learning_rate_init = rate  # Adam has no public schedule
    hidden = model.coefs_[0].T / spread
    hidden = np.column_stack([hidden, model.intercepts_[0] - hidden @ mean])
    return hidden.astype(np.float32, order="C"), np.append(
        model.coefs_[1], model.intercepts_[1]
    ).astype(np.float32)


def fit_in_rounds(name, cases_met, counts, units, penalty):
    """`cases_met(seed, weights)` gives the rows of one image. The first round has no weights."""
    weights, rows = None, []
    with ProcessPoolExecutor() as pool:
        for turn, count in enumerate(counts):
            seeds = [[turn, image] for image in range(count)]
            rows += pool.map(cases_met, seeds, [weights] * count, chunksize=10)
            weights = fitted(np.concatenate(rows), units, penalty)
            print(f"round {turn + 1}: {sum(map(len, rows))} cases", flush=True)
    hidden, output = (np.round(part.astype(float), 4).tolist() for part in weights)
    (WEIGHTS / f"{name}.json").write_text(json.dumps({"hidden": hidden, "output": output}) + "\n")
