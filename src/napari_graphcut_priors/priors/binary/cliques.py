"""Groups of sites that would rather take one label together."""

from dataclasses import dataclass

import numpy as np

from ...mincut import BinaryEnergy
from ..prior import Prior


@dataclass(frozen=True)
class Cliques(Prior):
    """The Pⁿ Potts potential (Kohli, Kumar and Torr 2007) over one partition of the sites.

    A clique pays `inside` if all its sites are inside, `outside` if none is, and else `mixed`,
    which must be the largest. With `dissent`, each site that differs adds only that share of the
    way to `mixed` (the robust form). The energy leaves out the constant sum of `outside`.
    """

    clique_of: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    mixed: np.ndarray
    dissent: np.ndarray | None = None

    def add_to(self, energy: BinaryEnergy) -> None:
        clique = energy.sites.read(self.clique_of).ravel()
        share = 1 if self.dissent is None else energy.sites.read(self.dissent).ravel()
        gain, loss = self.mixed - self.inside, self.mixed - self.outside
        if min(gain.min(), loss.min()) < 0:
            raise ValueError("Term 'cliques' rewards a mixed clique, which no cut can express.")
        sites = np.arange(clique.size)
        all_in, any_in = energy.add_nodes("cliques", -gain), energy.add_nodes("cliques", loss)
        energy.add_arcs("cliques", all_in[clique], sites, gain[clique] * share)
        energy.add_arcs("cliques", sites, any_in[clique], loss[clique] * share)
