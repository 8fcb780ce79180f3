from . import measure, priors
from .annotation.replay import replay
from .annotation.storage.archive import load
from .base.control import Cancelled
from .methods.cells.api import segment_em
from .methods.common.marks import Marks
from .methods.common.result import Patch, Result, Stop
from .methods.common.settings import EditSettings, EMSettings, PropagateSettings
from .methods.dense.api import segment_all
from .methods.dense.result import DenseResult
from .methods.dense.settings import DenseSettings
from .methods.edit.api import edit
from .methods.layers.api import segment_layers
from .methods.layers.carry.api import carry_layers
from .methods.layers.learnt.api import learn_layers
from .methods.layers.settings import LayersSettings
from .methods.learning.api import learn, load_model
from .methods.model_fitting.api import fit_models
from .methods.propagate.api import propagate
from .methods.regions.api import segment_regions
from .methods.regions.settings import RegionsSettings, ShapesSettings
from .methods.review.api import Review, Suggestion, review
from .methods.shapes.api import segment_shapes
from .models.object_model import ObjectModel

__all__ = [
    "Cancelled",
    "DenseResult",
    "DenseSettings",
    "EMSettings",
    "EditSettings",
    "LayersSettings",
    "Marks",
    "ObjectModel",
    "Patch",
    "PropagateSettings",
    "RegionsSettings",
    "Result",
    "Review",
    "ShapesSettings",
    "Stop",
    "Suggestion",
    "carry_layers",
    "edit",
    "fit_models",
    "learn",
    "learn_layers",
    "load",
    "load_model",
    "measure",
    "priors",
    "propagate",
    "replay",
    "review",
    "segment_all",
    "segment_em",
    "segment_layers",
    "segment_regions",
    "segment_shapes",
]
