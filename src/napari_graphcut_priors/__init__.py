"""Interactive segmentation by graph cuts that know something about the tissue.

Importing this package loads neither Qt nor napari.
"""

from . import measure
from .annotation.archive import load
from .base.control import Cancelled
from .methods.edit import edit
from .methods.em import segment_em
from .methods.layers import segment_layers
from .methods.layers_carry import carry_layers
from .methods.layers_settings import LayersSettings
from .methods.marks import Marks
from .methods.propagate import propagate
from .methods.result import Patch, Result, Stop
from .methods.settings import EditSettings, EMSettings, PropagateSettings

__all__ = [
    "Cancelled",
    "EMSettings",
    "EditSettings",
    "LayersSettings",
    "Marks",
    "Patch",
    "PropagateSettings",
    "Result",
    "Stop",
    "carry_layers",
    "edit",
    "load",
    "measure",
    "propagate",
    "segment_em",
    "segment_layers",
]
