"""Outline the cells around marks in an electron micrograph."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...methods.cells.api import segment_em
from ...methods.common.settings import EMSettings
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    parser.add_argument(
        "--seeds", type=Path, required=True, help="Ids at the marked pixels, or a CSV of points."
    )
    shared.add_masks(
        parser,
        background="Not zero at the background marks.",
        locked="Not zero on finished objects.",
    )
    shared.add_settings(parser, EMSettings)


def run(options: Namespace) -> None:
    arguments = shared.tissue_arguments(options, EMSettings)
    seeds = shared.read_marks(options, options.seeds)
    shared.write_output(options, segment_em(seeds=seeds, **arguments))
