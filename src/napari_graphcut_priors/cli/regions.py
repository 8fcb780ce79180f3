"""Segment any image by the appearance of scribbled classes, or without marks."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..io import files
from ..methods.regions import segment_regions
from ..methods.regions_settings import RegionsSettings
from .options import add_image_options, add_settings, given_settings
from .prior_options import add_prior_options, check_outputs, marked_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--seeds", type=Path, help="Class ids. Priors apply to the lowest.")
    parser.add_argument("--parts", metavar="PARTS.tif", help="Split classes, and write the parts.")
    add_prior_options(parser)
    add_settings(parser, RegionsSettings)


def run(options: Namespace) -> None:
    check_outputs(options, "parts")
    settings = given_settings(options, RegionsSettings)
    if options.parts:
        settings["sub_models"] = True
    result = segment_regions(**marked_arguments(options), **settings)
    files.write_labels(options.output, result.labels)
    if options.parts:
        files.write_labels(Path(options.parts), result.sub_labels)
