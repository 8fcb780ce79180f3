"""The last section's outline as a prior, through cliques over overlapping oversegmentations."""

from typing import NamedTuple

import numpy as np

from ...base.control import Cancel
from ...cues.membranes import Membranes
from ...mincut import Sites, minimize
from ...models.mlp import sigmoid
from ...partition.agglomeration import MergeClassifier, merge
from ...partition.competition import Claims
from ...partition.continuation import ContinuationClassifier, PreviousSection, continuation_features
from ...partition.linking import Section
from ...partition.watershed import SIZE, WALL, RegionGraph, basins, walls_on
from ...priors import Prior, Regional, energy_of
from ...priors.binary.cliques import Cliques

SURE_ODDS, CAUTIOUS_ODDS, GUIDED_ODDS = 2.5, 2.0, -0.8
"""The log odds down to which basins merge: at first, and then in each of the two partitions."""
BOTH_INSIDE, ONE_INSIDE = 0.5, -3.5
"""What the last outline adds to a border's log odds in the guided partition."""
BEST_BIAS, OTHER_BIAS = 0.7, -0.5
"""Added to the log odds of the likeliest region, since most objects go on; and to those of the
others, since a leak spreads."""
LEAST_CHANCE = 0.02
"""A pixel with a lower mean vote is left out of the cut."""
UNARY_WEIGHT = 0.5
DISSENT = 2.0
"""A clique pays in full once 1 / `DISSENT` of it disagrees."""


class SuperpixelVotes(NamedTuple):
    """One oversegmentation of a section."""

    regions: np.ndarray
    votes: np.ndarray
    """Per region: the chance that it is the object, with the biases."""
    chances: np.ndarray
    """The same without them."""


class Votes(NamedTuple):
    partitions: list[SuperpixelVotes]
    fragments: np.ndarray
    """The regions from which both partitions are merged."""
    claims: Claims


def superpixel_votes(
    maps: Membranes,
    previous: PreviousSection,
    barred: np.ndarray,
    fitted: MergeClassifier,
    continuation: ContinuationClassifier,
    least_odds: float,
    cancel: Cancel,
) -> Votes:
    """Basins merged in two ways: by this section alone, and also by the last one's outline."""
    labels, graph = basins(maps, walls_on(barred, maps.dark.shape))
    region_of, graph = merge(graph, 2, fitted, least_odds + SURE_ODDS, cancel=cancel)
    labels = region_of.take(labels)
    held = np.bincount(labels.ravel(), previous.mask.ravel())

    def guided(features: np.ndarray, graph: RegionGraph, region_of: np.ndarray) -> np.ndarray:
        one, other = (np.bincount(region_of, held) / graph.regions[:, SIZE])[graph.ends].T
        bias = BOTH_INSIDE * np.minimum(one, other) + ONE_INSIDE * np.abs(one - other)
        return fitted(features, graph, region_of) + bias

    found: list[SuperpixelVotes] = []
    for classifier, odds in ((fitted, CAUTIOUS_ODDS), (guided, GUIDED_ODDS)):
        region_of, merged = merge(graph, 2, classifier, least_odds + odds, cancel=cancel)
        regions = region_of.take(labels)
        if not found:
            section = Section(labels, region_of, maps.dark, maps.boundary)
            claims = Claims.on(section, previous.neighbours)
        touched = (np.bincount(region_of, held) > 0.5) & (merged.owners != WALL)
        features = continuation_features(
            regions, merged, maps, previous, claims.features(region_of)
        )
        votes = np.where(touched, continuation(features, regions), -np.inf)
        bias = np.where(votes == votes.max(), BEST_BIAS, OTHER_BIAS)
        found.append(SuperpixelVotes(regions, sigmoid(votes + bias), sigmoid(votes)))
    return Votes(found, labels, claims)


class Voted(NamedTuple):
    members: np.ndarray
    """The rough object."""
    chances: np.ndarray
    """Per pixel, of being the object."""
    confidence: float
    """The IoU that they lead one to expect."""
    fork: bool
    """Whether a neighbour of the last outline also leads into it."""


def voted_members(given: Votes, cancel: Cancel) -> Voted:
    """The object that both oversegmentations best agree on.

    Each region is a robust Pⁿ clique (Kohli, Ladický and Torr 2009), as in Vu (2008), section 3.3.
    The cut runs on atoms: the pieces into which the oversegmentations divide each other.
    """
    superpixel_votes = [(regions, votes) for regions, votes, _ in given.partitions]
    chance = np.mean([votes.take(regions) for regions, votes in superpixel_votes], axis=0)
    members, near = np.zeros(chance.shape, bool), chance > LEAST_CHANCE
    if not near.any():
        return Voted(members, chance, 0.0, False)
    partitions, chance = [regions[near] for regions, _ in superpixel_votes], chance[near]
    keys = np.ravel_multi_index(partitions, [len(votes) for _, votes in superpixel_votes])
    _, first, atom_of, area = np.unique_all(keys)
    priors: list[Prior] = [Regional("prior", area * (1 - 2 * chance[first]), UNARY_WEIGHT)]
    for partition, (_, votes) in zip(partitions, superpixel_votes, strict=True):
        used, clique = np.unique(partition[first], return_inverse=True)
        size, vote = np.bincount(clique, area), votes[used]
        priors.append(
            Cliques(clique, size * (1 - vote), size * vote, size, DISSENT * area / size[clique])
        )
    cut = minimize(energy_of(priors, Sites(area.shape)), cancel=cancel)
    members[near] = inside = cut.inside[atom_of]
    plain = np.mean([chances.take(regions) for regions, _, chances in given.partitions], axis=0)
    confidence = float(plain[members].sum() / (inside.sum() + plain[near & ~members].sum() + 1e-9))
    chosen = np.zeros(given.fragments.max() + 1, bool)
    chosen[given.fragments[members]] = True
    return Voted(members, plain, confidence, given.claims.fork(chosen))
