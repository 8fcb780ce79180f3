"""Interactive segmentation by graph cuts that know something about the tissue.

Importing this package loads neither Qt nor napari.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import measure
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

if TYPE_CHECKING:
    from .annotation.archive import load
    from .annotation.replay import replay


def __getattr__(name: str) -> Any:
    """Saved annotations need the file libraries, which most scripts should not wait for."""
    if module := {"load": "archive", "replay": "replay"}.get(name):
        return getattr(import_module(f"{__name__}.annotation.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
    "replay",
    "segment_em",
    "segment_layers",
]
