"""Energy terms, one to a file. Any of them combine in one energy."""

from .contrast import Contrast
from .flux import Flux
from .prior import Prior, energy_of
from .regional import Regional

__all__ = ["Contrast", "Flux", "Prior", "Regional", "energy_of"]
