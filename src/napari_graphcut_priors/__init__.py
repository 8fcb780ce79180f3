"""Interactive segmentation by graph cuts that know something about the tissue.

Importing this package loads neither Qt nor napari.
"""

from . import measure
from .base.control import Cancelled
from .methods.em import segment_em
from .methods.marks import Marks
from .methods.result import Patch, Result
from .methods.settings import EMSettings

__all__ = ["Cancelled", "EMSettings", "Marks", "Patch", "Result", "measure", "segment_em"]
