"""The entries of File > Open Sample."""

from typing import Any

from ..io import samples
from ..io.synthetic import em_stack

LayerData = tuple[Any, dict[str, Any], str]


def generated_em() -> list[LayerData]:
    return [(em_stack()[0], {"name": "Generated EM"}, "image")]


def nerve_cord() -> list[LayerData]:
    image, options, kind = _layer(samples.nerve_cord())
    classes = options | {"name": "Fly nerve cord classes", "visible": False}
    return [(image, options, kind), (samples.nerve_cord_classes(), classes, "labels")]


def spinal_cord() -> list[LayerData]:
    return [_layer(samples.spinal_cord())]


def _layer(sample: samples.Sample) -> LayerData:
    options = {"name": sample.name, "scale": sample.spacing, "metadata": {"credit": sample.credit}}
    return sample.image, options | {"units": (sample.unit,) * len(sample.spacing)}, "image"
