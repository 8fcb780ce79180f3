"""The last section's outline as a prior, through cliques over overlapping oversegmentations."""

import numpy as np

from ..base.control import Cancel
from ..cues.basins import WALL, RegionGraph, basins
from ..cues.filters import resize
from ..cues.membranes import Membranes, sampled
from ..cues.merging import Judge, merge
from ..mincut import Sites, minimize, neighbourhood
from ..priors import Contrast, Prior, Regional, energy_of
from ..priors.cliques import Cliques
from .settings import PropagateSettings


def voted_members(
    maps: list[Membranes],
    prior: np.ndarray,
    barred: np.ndarray,
    fitted: Judge,
    least_odds: float,
    cancel: Cancel,
) -> np.ndarray:
    """The rough object on the grid of `prior`, from a partition at each scale of `maps`.

    The cut runs on atoms: the pieces into which the partitions divide each other.
    """
    partitions = [_partition(scaled, prior, barred, fitted, least_odds, cancel) for scaled in maps]
    near = np.any([(np.bincount(p.ravel(), prior.ravel()) > 0.5)[p] for p in partitions], axis=0)
    keys = np.ravel_multi_index(partitions, [p.max() + 1 for p in partitions])
    _, first, atom_of = np.unique(np.where(near, keys, -1), return_index=True, return_inverse=True)
    atom_of = atom_of.ravel()
    area, held = np.bincount(atom_of), np.bincount(atom_of, prior.ravel())
    priors: list[Prior] = [Regional("prior", area - 2 * held, 0.1)]
    for partition in partitions:
        clique = np.unique(partition.ravel()[first], return_inverse=True)[1]
        size = np.bincount(clique, area)
        vote = _vote(np.bincount(clique, held), size)
        priors.append(
            Cliques(clique, size * (1 - vote), size * vote, size, 2 * area / size[clique])
        )
    energy = energy_of(priors, Sites(area.shape))
    blocked = np.bincount(atom_of, resize(barred, prior.shape).ravel()) > area / 2
    energy.fix(outside=blocked | ~near.ravel()[first])
    return minimize(energy, cancel=cancel).inside[atom_of].reshape(prior.shape)


def _vote(overlap: np.ndarray, size: np.ndarray) -> np.ndarray:
    """How much each region wants to be the object, from its overlap with the prior."""
    share, total = np.clip(overlap / size, 0, 1), overlap.sum()
    # A side region is more often a neighbour moving in than a branch, so it needs more overlap.
    vote = np.where(overlap >= 0.7 * overlap.max(), share, share**3)
    # A region that inherits most of the object may be larger: it has grown, or branches joined.
    heir = (overlap > 0.65 * total) & (size < 6 * total)
    return np.where(heir, np.maximum(vote, 0.75), vote)


def _partition(
    maps: Membranes,
    prior: np.ndarray,
    barred: np.ndarray,
    fitted: Judge,
    least_odds: float,
    cancel: Cancel,
) -> np.ndarray:
    """Merged basins. A faint border counts for more where the last section had its outline."""
    grid = maps.dark.shape
    labels, graph = basins(maps, (resize(barred, grid) > 0.3) * np.uint8(WALL))
    held = np.bincount(labels.ravel(), resize(prior, grid).ravel())

    def judge(traits: np.ndarray, graph: RegionGraph, region_of: np.ndarray) -> np.ndarray:
        one, other = (np.bincount(region_of, held) / graph.regions[:, 0])[graph.ends].T
        bias = 0.5 * np.minimum(one, other) - 3 * np.abs(one - other)
        return fitted(traits, graph, region_of) + bias

    region_of, _ = merge(graph, 2, judge, least_odds, cancel=cancel)
    return sampled(region_of.take(labels), prior.shape)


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
