"""Learn layers from finished images, so that `layers --model` needs no seeds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ...io import files
from ...methods.layers.learnt.api import learn_layers
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("images", type=Path, nargs="+", metavar="IMAGE")
    add("--labels", type=Path, nargs="+", required=True, help="For each IMAGE, its layers from 1.")
    add("--names", nargs="+", help="Of all layers, outermost first.")
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="The file to write.")
    add("-q", "--quiet", action="store_true", help="Print only errors.")
    shared.add_layout_options(parser)


def run(options: Namespace) -> None:
    if len(options.labels) != len(options.images):
        raise ValueError(f"--labels needs one entry for each of {len(options.images)} images.")
    shared.check_outputs(options, "output")
    layout = shared.layout(options)
    images = [shared.calibrated(options, files.open_image(path, layout)) for path in options.images]
    pairs = zip(options.labels, images, strict=True)
    spacings: Any = [image.converted("µm").spacing for image in images]
    with shared.progress_bar(options, "step") as progress:
        model = learn_layers(
            [image.array for image in images],
            [files.open_labels(path, layout, image).array for path, image in pairs],
            names=options.names,
            spacing=spacings if all(spacings) else None,
            channel_axis=images[0].channel_axis,
            progress=progress,
        )
    model.save(options.output)
