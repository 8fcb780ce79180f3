"""Fit the classifier of `partition/continuation.py`: whether a region continues an object.

    python -m training.fit_continuation

Objects are followed for a few steps through sections cut from the first half of em-medulla, along
any axis and at varied thickness and misalignment, and through generated stacks. Run it after
`fit_agglomeration` and `fit_linking`, whose regions and links it reads.
"""

from dataclasses import dataclass, field

import numpy as np

from napari_graphcut_priors.base import boxes
from napari_graphcut_priors.image.grids import sampled
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.methods.common.result import Patch
from napari_graphcut_priors.methods.common.settings import PropagateSettings
from napari_graphcut_priors.methods.propagate.step import Follower, Move, style_of
from napari_graphcut_priors.methods.propagate.sweep import pieces
from napari_graphcut_priors.models.mlp import log_odds
from napari_graphcut_priors.partition.continuation import FEATURES

from .fitting import fit_in_rounds, parser_for
from .stacks import SECTIONS, generated, medulla, sections, shapes

SOURCES = {medulla: 0.8, generated: 0.04, shapes: 0.16}
OBJECTS = 6
SHARE, HELD = FEATURES.index("overlap share"), FEATURES.index("log overlap")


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


def regions_met(rng, weights):
    (stack, truth, boundary), rows = sections(SOURCES, rng), []
    if not (ids := np.flatnonzero(np.bincount(truth[0].ravel())[1:] > 60)).size:
        return rows
    picture = Picture(stack, boundary, (1, 1, 1))
    chances = np.bincount(truth[0].ravel())[ids + 1] ** 0.6
    styles = None
    for label in rng.choice(ids + 1, min(OBJECTS, ids.size), False, chances / chances.sum()):
        own = truth == label
        last = max(pieces(Patch(boxes.whole(own[0].shape), own[0], 1)), key=lambda p: p.mask.sum())
        if styles is None or boundary == "edge":
            styles = {1: style_of(picture.slice(0), last, (None, None, None))}
        sides = np.where(own, 1, -1 * ((truth > 0) | (boundary == "edge")))
        follower = Watched(
            picture, 0, [], styles, PropagateSettings(max_gap=0), sides, weights, rows
        )
        for z in range(1, SECTIONS):
            step = follower.follow(Move(z - 1, z, last, [], None))
            found = pieces(step.patch, 20) if step.patch and not step.trouble else []
            found = [piece for piece in found if own[z][piece.box][piece.mask].mean() > 0.6]
            if not found:
                break
            last = found[rng.integers(len(found))]
    return rows


def main():
    counts = parser_for(__doc__, [40, 160]).parse_args().images
    fit_in_rounds("continuation", regions_met, counts, 16, 1.0)


if __name__ == "__main__":
    main()
