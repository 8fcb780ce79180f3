"""Outline objects that are affine copies of templates, and that may overlap."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..io import files
from ..methods.prior_choices import PriorChoices
from ..methods.regions_settings import ShapesSettings
from ..methods.shapes import segment_shapes
from .options import add_image_options, add_settings, write_output
from .prior_options import add_prior_options, segmenter_arguments


class _Options(PriorChoices, ShapesSettings):
    pass


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--seeds", type=Path, required=True, help="A stroke in each object.")
    parser.add_argument("--templates", type=Path, nargs="+", required=True, help="A mask each.")
    parser.add_argument(
        "--masks", type=Path, help="Write the whole objects here as a stack, by rising id."
    )
    add_prior_options(parser)
    add_settings(parser, _Options)


def run(options: Namespace) -> None:
    arguments = segmenter_arguments(options, _Options, "masks")
    templates = [files.read_labels(path) for path in options.templates]
    result = segment_shapes(**arguments, templates=templates)
    write_output(options, result.labels)
    if options.masks:
        masks = np.array([result.mask(label) for label in sorted(result.objects)], np.uint8)
        files.write_labels(options.masks, masks)
    for label, found in result.objects.items():
        print(f"{label}\t{options.templates[found.template]}")
