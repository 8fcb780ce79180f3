"""The two-level model: each class finds its own parts (Delong et al., EMMCVPR 2011)."""

from typing import NamedTuple

import numpy as np

from ...base.control import Cancel
from ...cues.appearance import Costs, Model, Samples, checked, clusters, gaussian, plane
from ...optimize.expansion import PottsEnergy
from ...optimize.model_selection import Candidate, select
from .grids import Grid
from .settings import RegionsSettings

_PRICE = 0.03
"""Of a part, per cell of the grid, so that their number does not depend on its size."""
_PLANE_PRICE = 1.5
_LARGEST_COST = 20.0
_PROPOSALS = 14


class Parts(NamedTuple):
    models: list[Model]
    fitted: list[Costs]
    groups: np.ndarray
    """Each part's class."""
    prices: np.ndarray

    def costs(self, samples: Samples) -> np.ndarray:
        return np.minimum([costs(samples) for costs in self.fitted], _LARGEST_COST)

    def refitted(self, samples: Samples, labels: np.ndarray) -> "Parts":
        fitted = [
            model(samples.at(labels == part)) if (labels == part).any() else self.fitted[part]
            for part, model in enumerate(self.models)
        ]
        return self._replace(fitted=fitted)


def find_parts(
    grid: Grid,
    class_costs: np.ndarray,
    classes: np.ndarray,
    model: str | Model,
    settings: RegionsSettings,
    cancel: Cancel,
) -> tuple[Parts, np.ndarray]:
    """The parts, and each cell's, from a first guess at the `classes`."""
    samples, price = grid.samples, _PRICE * settings.label_cost * classes.size
    kinds = {gaussian if isinstance(model, str) else checked(model): price}
    if settings.shading or model == "plane":
        kinds[plane] = _PLANE_PRICE * price

    def best(members: np.ndarray, group: int) -> Candidate:
        """The kind of model that describes `members` most briefly."""
        cells = np.flatnonzero(members)
        own = samples.at(cells[:: 1 + len(cells) // 2000])
        fits = {kind: kind(own) for kind in kinds}
        kind = min(fits, key=lambda kind: fits[kind](own).mean() * len(cells) + kinds[kind])
        costs = np.minimum(fits[kind](samples), _LARGEST_COST).reshape(classes.shape)
        return Candidate((kind, fits[kind]), costs + class_costs[group], kinds[kind], group)

    pool, labels = list[Candidate](), np.zeros(classes.shape, np.intp)
    places = np.vstack([samples.features, 2 * samples.positions])
    for group in range(len(class_costs)):
        if (own := classes == group).any():
            found = clusters(places[:, own.ravel()], max(_PROPOSALS // len(class_costs), 4))
            labels[own] = len(pool) + np.unique(found, return_inverse=True)[1]
            pool += [best(own & (labels == k), group) for k in np.unique(labels[own])]
    borders = PottsEnergy(grid.sites, [], grid.borders, inner_share=settings.inner_borders)
    pool, labels, _ = select(
        borders, pool, labels, lambda old, own: best(own, old.group), 5, cancel
    )
    # A class that is smaller than a cell can lose them all, but its marks still need a part.
    for group in set(range(len(class_costs))) - {candidate.group for candidate in pool}:
        pool.append(best(class_costs[group] == class_costs[group].min(), group))
    fits, _, prices, groups = zip(*pool, strict=True)
    models, fitted = map(list, zip(*fits, strict=True))
    return Parts(models, fitted, np.array(groups), np.array(prices)), labels
