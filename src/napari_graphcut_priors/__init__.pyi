from . import measure, priors
from .annotation.archive import load
from .annotation.replay import replay
from .base.control import Cancelled
from .methods.edit import edit
from .methods.em import segment_em
from .methods.fit_models import fit_models
from .methods.layers import segment_layers
from .methods.layers_carry import carry_layers
from .methods.layers_settings import LayersSettings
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
    "LayersSettings",
    "Marks",
    "Patch",
    "PropagateSettings",
    "RegionsSettings",
    "Result",
    "ShapesSettings",
    "Stop",
    "carry_layers",
    "edit",
    "fit_models",
    "load",
    "measure",
    "priors",
    "propagate",
    "replay",
    "segment_em",
    "segment_layers",
    "segment_regions",
    "segment_shapes",
]
