"""Outline objects that are affine copies of templates, and that may overlap."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..io import files
from ..methods.regions_settings import ShapesSettings
from ..methods.shapes import segment_shapes
from .options import add_image_options, add_settings, given_settings
from .prior_options import add_prior_options, check_outputs, marked_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--seeds", type=Path, required=True, help="A stroke in each object.")
    parser.add_argument("--templates", type=Path, nargs="+", required=True, help="A mask each.")
    parser.add_argument(
        "--masks", metavar="MASKS.tif", help="Write each whole object as a page, by rising id."
    )
    add_prior_options(parser)
    add_settings(parser, ShapesSettings)


def run(options: Namespace) -> None:
    check_outputs(options, "masks")
    result = segment_shapes(
        **marked_arguments(options),
        templates=[files.read_labels(path) for path in options.templates],
        **given_settings(options, ShapesSettings),
    )
    files.write_labels(options.output, result.labels)
    if options.masks:
        masks = np.array([result.mask(label) for label in sorted(result.objects)], np.uint8)
        files.write_labels(Path(options.masks), masks)
    for label, found in result.objects.items():
        print(f"{label}\t{options.templates[found.template]}")
