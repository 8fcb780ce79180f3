"""The last section's outline as a prior, through cliques over overlapping oversegmentations."""

from typing import NamedTuple

import numpy as np

from ...base.control import Cancel
from ...cues.membranes import Membranes
from ...image.filters import resize
from ...mincut import Sites, minimize, neighbourhood
from ...models.mlp import sigmoid
from ...partition.agglomeration import MergeClassifier, merge
from ...partition.continuation import ContinuationClassifier, PreviousSection, continuation_features
from ...partition.watershed import WALL, RegionGraph, basins
from ...priors import Contrast, Prior, Regional, energy_of
from ...priors.binary.cliques import Cliques
from ..common.settings import PropagateSettings


class SuperpixelVotes(NamedTuple):
    """One oversegmentation of a section."""

    regions: np.ndarray
    votes: np.ndarray
    """Per region: the chance that it is the object."""


def superpixel_votes(
    maps: Membranes,
    previous: PreviousSection,
    barred: np.ndarray,
    fitted: MergeClassifier,
    continuation: ContinuationClassifier,
    least_odds: float,
    cancel: Cancel,
) -> list[SuperpixelVotes]:
    """Basins merged in two ways: by this section alone, and also by the last one's outline."""
    labels, graph = basins(maps, (resize(barred, maps.dark.shape) > 0.3) * np.uint8(WALL))
    region_of, graph = merge(graph, 2, fitted, least_odds + 2.5, cancel=cancel)
    labels = region_of.take(labels)
    held = np.bincount(labels.ravel(), previous.mask.ravel())

    def guided(features: np.ndarray, graph: RegionGraph, region_of: np.ndarray) -> np.ndarray:
        one, other = (np.bincount(region_of, held) / graph.regions[:, 0])[graph.ends].T
        bias = 0.5 * np.minimum(one, other) - 3.5 * np.abs(one - other)
        return fitted(features, graph, region_of) + bias

    found = []
    for classifier, odds in ((fitted, 2.0), (guided, -0.8)):
        region_of, merged = merge(graph, 2, classifier, least_odds + odds, cancel=cancel)
        regions = region_of.take(labels)
        touched = (np.bincount(region_of, held) > 0.5) & (merged.owners != WALL)
        votes = np.where(
            touched,
            continuation(continuation_features(regions, merged, maps, previous), regions),
            -np.inf,
        )
        # Most objects go on. But a leak spreads, so a second branch must be more certain.
        votes += np.where(votes == votes.max(), 0.7, -1.7)
        found.append(SuperpixelVotes(regions, sigmoid(votes)))
    return found


def voted_members(
    superpixel_votes: list[SuperpixelVotes], cancel: Cancel
) -> tuple[np.ndarray, float]:
    """The rough object, and the IoU that the votes lead one to expect.

    The cut runs on atoms: the pieces into which the oversegmentations divide each other.
    """
    chance = np.mean([votes.take(regions) for regions, votes in superpixel_votes], axis=0)
    members, near = np.zeros(chance.shape, bool), chance > 0.02
    if not near.any():
        return members, 0.0
    partitions, chance = [regions[near] for regions, _ in superpixel_votes], chance[near]
    keys = np.ravel_multi_index(partitions, [len(votes) for _, votes in superpixel_votes])
    _, first, atom_of, area = np.unique_all(keys)
    priors: list[Prior] = [Regional("prior", area * (1 - 2 * chance[first]), 0.5)]
    for partition, (_, votes) in zip(partitions, superpixel_votes, strict=True):
        used, clique = np.unique(partition[first], return_inverse=True)
        size, vote = np.bincount(clique, area), votes[used]
        priors.append(
            Cliques(clique, size * (1 - vote), size * vote, size, 2 * area / size[clique])
        )
    cut = minimize(energy_of(priors, Sites(area.shape)), cancel=cancel)
    members[near] = inside = cut.inside[atom_of]
    return members, float(chance[inside].sum() / (inside.sum() + chance[~inside].sum()))


def thesis_priors(
    grey: np.ndarray, was: np.ndarray, spacing: tuple[float, ...], settings: PropagateSettings
) -> list[Prior]:
    """Vu (2008), eqs. 3.11 to 3.13, with Felzenszwalb's superpixels in place of mean shift's."""
    from skimage.segmentation import felzenszwalb  # slow to import

    priors: list[Prior] = [Contrast([grey], settings.contrast_sigma, neighbourhood(8, spacing))]
    for scale in (30, 100):
        clique = felzenszwalb((grey - grey.min()) / (np.ptp(grey) or 1), scale, 1.0, 20)
        size = np.bincount(clique.ravel())
        share, mean, square = (
            np.bincount(clique.ravel(), v.ravel()) / size for v in (was, grey, grey**2)
        )
        quality = 1 / np.sqrt(np.maximum(square - mean**2, 1))  # a flat clique has no deviation
        costs = (quality * (1 + settings.prior_weight * theta) for theta in (1 - share, share, 1))
        priors.append(Cliques(clique, *costs))
    return priors
