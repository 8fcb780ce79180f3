"""Interactive segmentation by graph cuts that know something about the tissue.

Importing this package loads neither Qt nor napari.
"""

from . import measure, priors
from .annotation.archive import load
from .base.control import Cancelled
from .methods.edit import edit
from .methods.em import segment_em
from .methods.fit_models import fit_models
from .methods.marks import Marks
from .methods.propagate import propagate
from .methods.regions import segment_regions
from .methods.regions_settings import RegionsSettings, ShapesSettings
from .methods.result import Patch, Result, Stop
from .methods.settings import EditSettings, EMSettings, PropagateSettings
from .methods.shapes import segment_shapes

__all__ = [
    "Cancelled",
    "EMSettings",
    "EditSettings",
    "Marks",
    "Patch",
    "PropagateSettings",
    "RegionsSettings",
    "Result",
    "ShapesSettings",
    "Stop",
    "edit",
    "fit_models",
    "load",
    "measure",
    "priors",
    "propagate",
    "segment_em",
    "segment_regions",
    "segment_shapes",
]
