"""Energy terms, one to a file. Any of them combine in one energy."""

from .bin_counts import BinCounts
from .contrast import Contrast
from .flux import Flux
from .histogram import Histogram
from .moments import Moments
from .nonlinear import NonlinearPrior, Pixels
from .prior import Prior, energy_of
from .regional import Regional
from .shape import Shape
from .volume import Volume

__all__ = [
    "BinCounts",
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
