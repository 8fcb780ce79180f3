"""What a prior is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from ..mincut import BinaryEnergy, Sites
from ..mincut.substitution import best_score


class Prior(ABC):
    """One term of the energy of an object's mask. Its arrays have the shape of that mask."""

    @abstractmethod
    def add_to(self, energy: BinaryEnergy) -> None: ...

    def score(self, mask: np.ndarray) -> float:
        return sum(best_score(energy_of([self], Sites(mask.shape)), mask).values())


def energy_of(priors: Iterable[Prior], sites: Sites) -> BinaryEnergy:
    energy = BinaryEnergy(sites)
    for prior in priors:
        prior.add_to(energy)
    return energy
