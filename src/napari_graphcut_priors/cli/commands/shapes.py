"""Outline objects that are affine copies of templates, and that may overlap."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ...io import files
from ...methods.common.prior_choices import PriorChoices
from ...methods.regions.settings import ShapesSettings
from ...methods.shapes.api import segment_shapes
from ..options import add_image_options, add_settings, write_output
from ..prior_options import add_prior_options, saved_examples, segmenter_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--seeds", type=Path, required=True, help="A stroke in each object.")
    parser.add_argument(
        "--templates",
        type=Path,
        nargs="+",
        default=[],
        help="A mask each. Default: those in --settings.",
    )
    parser.add_argument(
        "--masks", type=Path, help="Write the whole objects here as a stack, by rising id."
    )
    add_prior_options(parser)
    add_settings(parser, ShapesSettings, PriorChoices)


def run(options: Namespace) -> None:
    arguments = segmenter_arguments(options, ShapesSettings, "masks")
    templates = [files.read_labels(path) for path in options.templates]
    templates = templates or saved_examples(options, ShapesSettings, "templates")
    if not templates:
        raise ValueError("Give --templates, or --settings with an annotation that has some.")
    result = segment_shapes(**arguments, templates=templates)
    write_output(options, result.labels)
    if options.masks:
        masks = np.array([result.mask(label) for label in sorted(result.objects)], np.uint8)
        files.write_image(options.masks, masks)
    names = options.templates or range(1, len(templates) + 1)
    for label, found in () if options.quiet else result.objects.items():
        print(f"{label}\t{names[found.template]}")
