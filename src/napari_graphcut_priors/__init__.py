"""Interactive segmentation by graph cuts that know something about the tissue.

Importing this package loads neither Qt nor napari.
"""

from .base.control import Cancelled
from .methods.em import segment_em
from .methods.layers import segment_layers
from .methods.layers_carry import carry_layers
from .methods.layers_settings import LayersSettings
from .methods.marks import Marks
from .methods.result import Patch, Result
from .methods.settings import EMSettings

__all__ = [
    "Cancelled",
    "EMSettings",
    "LayersSettings",
    "Marks",
    "Patch",
    "Result",
    "carry_layers",
    "segment_em",
    "segment_layers",
]
