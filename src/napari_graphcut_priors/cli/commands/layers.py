"""Divide an image into ordered layers, from a stroke in each."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import numpy as np

from ...io import files
from ...methods.layers.api import segment_layers
from ...methods.layers.settings import LayersSettings
from .. import options as shared

_PER_LAYER = {"min_thickness": "ID=SIZE", "max_thickness": "ID=SIZE", "parents": "ID=ID"}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    parser.add_argument("--seeds", type=Path, help="Ids at the marked pixels, outermost first.")
    parser.add_argument("--mask", type=Path, help="Not zero where the layers are.")
    parser.add_argument("--within", type=int, metavar="ID", help="Use only this id of --mask.")
    parser.add_argument("--probabilities", type=Path, help="A stack with one map per layer.")
    shared.add_settings(parser, LayersSettings)
    for name, form in _PER_LAYER.items():
        text = LayersSettings.model_fields[name].description
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=_pair, nargs="+", metavar=form, help=text
        )


def run(options: Namespace) -> None:
    if not (options.seeds or options.probabilities):
        raise ValueError("Give --seeds, --probabilities or both.")
    if options.within is not None and not options.mask:
        raise ValueError("--within picks an id of --mask. Give that too.")
    arguments = shared.image_arguments(options) | shared.given_settings(options, LayersSettings)
    arguments |= {name: dict(arguments[name]) for name in _PER_LAYER if name in arguments}
    seeds = shared.read_marks(options, options.seeds) if options.seeds else None
    if options.mask:
        mask = np.asarray(shared.read_labels(options, options.mask)[...])
        arguments["mask"] = mask if options.within is None else mask == options.within
    if options.probabilities:
        maps = files.open_image(options.probabilities)
        arguments["probabilities"] = np.moveaxis(
            np.asarray(maps.array[...]), maps.channel_axis or 0, 0
        )
    shared.write_output(options, result := segment_layers(seeds=seeds, **arguments))
    if not options.quiet:
        print(f"Wrote {options.output}. Optimum: {result.optimum}.")


def _pair(text: str) -> tuple[str, str]:
    layer, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write {text!r} as a layer's id and its value, such as 2=5")
    return layer, value
