"""Fit the classifier of `partition/continuation.py`: whether a region continues an object.

    python training/fit_continuation.py

Objects are followed for a few steps through sections cut from the first half of em-medulla, along
any axis and at varied thickness and misalignment, and through generated stacks. Run it after
`fit_agglomeration.py`, whose regions it classifies.
"""

import argparse
from dataclasses import dataclass, field

import numpy as np
from data import read
from fitting import fit_in_rounds
from fitting_images import blobs, drawn, drawn_from, varied
from scipy import ndimage as ndi

from napari_graphcut_priors.base import boxes
from napari_graphcut_priors.image.grids import sampled
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.methods.common.result import Patch
from napari_graphcut_priors.methods.common.settings import PropagateSettings
from napari_graphcut_priors.methods.propagate.step import Follower, Move, style_of
from napari_graphcut_priors.methods.propagate.sweep import pieces
from napari_graphcut_priors.models.mlp import log_odds
from napari_graphcut_priors.partition.continuation import FEATURES

SECTIONS, OBJECTS = 5, 6
SHARE, HELD = FEATURES.index("overlap share"), FEATURES.index("log overlap")


def medulla(rng):
    axis, step = rng.choice(3, p=[0.5, 0.25, 0.25]), rng.choice([1, 2, 3, 4, 4, 4, 5, 5, 6, 7, 8])
    image, truth = (
        np.moveaxis(read(f"em-medulla/{name}.tif")[:125], axis, 0)[:: rng.choice([1, -1])]
        for name in ("image", "neurons3d")
    )
    reach = rng.choice([0, min(step // 2, 2)])
    slices = rng.integers(2, len(image) - 2 - SECTIONS * step) + step * np.arange(SECTIONS)
    return (
        np.array([image[z - reach : z + reach + 1].mean(0) for z in slices]),
        truth[slices],
        "dark",
    )


def generated(rng):
    width, step = rng.uniform(2, 5), rng.integers(1, 4)
    look = {"cell_size": width * rng.uniform(8, 20), "membrane_width": width}
    image, truth = em_stack((SECTIONS * step, 160, 160), **look, seed=rng.integers(1000, 10**6))
    return image[::step], truth[::step], "dark"


def shapes(rng):
    image, truth, boundary = rng.choice([drawn, blobs])(rng, volume=True)
    slices = rng.integers(10, 30) + rng.integers(1, 5) * np.arange(SECTIONS)
    return image[slices], np.where(truth > 1, truth, 0)[slices], boundary


def sections(rng):
    """Each shifted and bent on its own, with a stain and noise of its own."""
    stack, truths, boundary = drawn_from({medulla: 0.8, generated: 0.04, shapes: 0.16}, rng)
    seed, slip, pairs = rng.integers(2**32), rng.choice([0, 0, 1, 2, 4]), []
    for image, truth in zip(stack, truths, strict=True):
        bend = np.eye(2) + rng.normal(0, 0.004 * slip, (2, 2)), rng.normal(0, slip, 2)
        image = ndi.affine_transform(1.0 * image, *bend, order=1, mode="reflect")
        truth = ndi.affine_transform(truth, *bend, order=0, mode="reflect")
        image, truth = varied(image, truth, np.random.default_rng(seed))
        noise = rng.normal(0, 0.08 * slip * image.std(), image.shape)
        pairs.append((image * rng.uniform(0.9, 1.1) + noise, truth))
    return *map(np.array, zip(*pairs, strict=True)), boundary


@dataclass(frozen=True)
class Watched(Follower):
    """Notes each region that it classifies, with the right answer."""

    truth: np.ndarray = None
    weights: tuple | None = None
    rows: list = field(default_factory=list)

    def continuation(self, z, box):
        def classifier(features, regions):
            area = np.bincount(regions.ravel())
            truth = sampled(self.truth[z][box], regions.shape).ravel()
            right, wrong = (np.bincount(regions.ravel(), truth == side) for side in (1, -1))
            share = right / (right + wrong + 0.2 * (area - right - wrong))
            # Against the object's size. Even a small mistake may grow in later sections.
            matters = np.sqrt(area / (area + right.sum() + 1)) * np.abs(2 * share - 1)
            rows = np.column_stack([features.T, share > 0.5, matters])
            self.rows.append(rows[(features[HELD] > 0.4) & (area > 8)])
            return log_odds(features, *self.weights) if self.weights else 10 * features[SHARE] - 5

        return classifier


def regions_met(seed, weights):
    rng = np.random.default_rng([3, *seed])
    while not (
        ids := np.flatnonzero(np.bincount((made := sections(rng))[1][0].ravel())[1:] > 60)
    ).size:
        pass
    (stack, truth, boundary), rows = made, []
    picture = Picture(stack, boundary, (1, 1, 1))
    chances = np.bincount(truth[0].ravel())[ids + 1] ** 0.6
    for label in rng.choice(ids + 1, min(OBJECTS, ids.size), False, chances / chances.sum()):
        own = truth == label
        last = max(pieces(Patch(boxes.whole(own[0].shape), own[0], 1)), key=lambda p: p.mask.sum())
        styles = {1: style_of(picture.slice(0), last, (None, None, None))}
        sides = np.where(own, 1, -1 * ((truth > 0) | (boundary == "edge")))
        follower = Watched(picture, 0, [], styles, PropagateSettings(), sides, weights, rows)
        for z in range(1, SECTIONS):
            step = follower.follow(Move(z - 1, z, last, [], None))
            found = pieces(step.patch, 20) if step.patch and not step.trouble else []
            found = [piece for piece in found if own[z][piece.box][piece.mask].mean() > 0.6]
            if not found:
                break
            last = found[rng.integers(len(found))]
    return np.concatenate([np.zeros((0, len(FEATURES) + 2)), *rows], dtype=np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, nargs="+", default=[200, 1200], help="per round")
    fit_in_rounds("continuation", regions_met, parser.parse_args().stacks, 16, 1.0)


if __name__ == "__main__":
    main()
