"""Segment any image by the appearance of scribbled classes, or without marks."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...methods.common.prior_choices import PriorChoices
from ...methods.regions.api import segment_regions
from ...methods.regions.settings import RegionsSettings
from ..options import add_image_options, add_settings, write_output
from ..prior_options import add_prior_options, segmenter_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--seeds", type=Path, help="Class ids. Priors apply to the lowest.")
    parser.add_argument("--parts", type=Path, help="Split the classes, and write their parts here.")
    add_prior_options(parser)
    add_settings(parser, RegionsSettings, PriorChoices)


def run(options: Namespace) -> None:
    if options.parts:
        options.sub_models = True
    arguments = segmenter_arguments(options, RegionsSettings, "parts", seeded=bool(options.seeds))
    result = segment_regions(**arguments)
    write_output(options, result.labels)
    for label, own in () if options.quiet else result.classes.items():
        print(f"{label}\t{own}")
    if options.parts:
        write_output(options, result.sub_labels, "parts")
