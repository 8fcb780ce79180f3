"""Energy terms, one to a file. Any of them combine in one energy."""

from .binary.cliques import Cliques
from .binary.contrast import Contrast
from .binary.flux import Flux
from .binary.regional import Regional
from .binary.shape import Shape
from .nonlinear.bin_counts import BinCounts
from .nonlinear.histogram import Histogram
from .nonlinear.moments import Moments
from .nonlinear.term import NonlinearPrior, Pixels
from .nonlinear.volume import Volume
from .prior import Prior, energy_of

__all__ = [
    "BinCounts",
    "Cliques",
    "Contrast",
    "Flux",
    "Histogram",
    "Moments",
    "NonlinearPrior",
    "Pixels",
    "Prior",
    "Regional",
    "Shape",
    "Volume",
    "energy_of",
]
