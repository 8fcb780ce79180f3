"""The entries of File > Open Sample."""

from typing import Any

import platformdirs

from ..annotation.tools import tracer
from ..annotation.warmup.compiling import warm_up_early
from ..io.samples import downloads
from ..io.samples.mitochondria import mitochondria_stack
from ..io.samples.neuropil import faint_slice
from ..io.samples.study import write_study
from ..io.synthetic import em_stack
from .controls.file_bar import PLUGIN
from .image_reader import LayerData, read
from .viewer.napari_layers import SAMPLE_FILE

_SECTIONS: dict[str, Any] = {
    "scale": (0.05, 0.01, 0.01),
    "units": ("µm",) * 3,
    "axis_labels": ("z", "y", "x"),
}


def generated_em() -> list[LayerData]:
    warm_up_early(tracer.__name__)
    return [(em_stack()[0], {"name": "Generated EM"} | _SECTIONS, "image")]


def generated_mitochondria() -> list[LayerData]:
    warm_up_early(tracer.__name__)
    return [(mitochondria_stack()[0], {"name": "Generated mitochondria"} | _SECTIONS, "image")]


def generated_slice() -> list[LayerData]:
    warm_up_early(tracer.__name__)
    in_plane = {name: values[1:] for name, values in _SECTIONS.items()}
    return [(faint_slice()[0], {"name": "Generated slice"} | in_plane, "image")]


def generated_study() -> list[LayerData]:
    """The first scan of a folder that it writes."""
    first = write_study(platformdirs.user_data_path(PLUGIN, False) / "sample study")[0]
    ((scan, options, kind),) = read(str(first))
    options.setdefault("metadata", {})[SAMPLE_FILE] = str(first)
    return [(scan, options, kind)]


def nerve_cord() -> list[LayerData]:
    warm_up_early(tracer.__name__)
    image, options, kind = _layer(downloads.nerve_cord())
    classes = options | {"name": "Fly nerve cord classes", "visible": False}
    return [(image, options, kind), (downloads.nerve_cord_classes(), classes, "labels")]


def spinal_cord() -> list[LayerData]:
    return [_layer(downloads.spinal_cord())]


def _layer(sample: downloads.Sample) -> LayerData:
    options = {"name": sample.name, "scale": sample.spacing, "metadata": {"credit": sample.credit}}
    return sample.image, options | {"units": (sample.unit,) * len(sample.spacing)}, "image"
