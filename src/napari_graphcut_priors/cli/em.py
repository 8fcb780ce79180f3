"""Outline the cells around marks in an electron micrograph."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..methods.em import segment_em
from ..methods.settings import EMSettings
from .options import (
    add_image_options,
    add_settings,
    given_settings,
    image_arguments,
    read_map,
    read_marks,
    write_output,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument(
        "--seeds", type=Path, required=True, help="Ids at the marked pixels, or a CSV of points."
    )
    parser.add_argument("--background", type=Path, help="Not zero at the background marks.")
    parser.add_argument("--locked", type=Path, help="Not zero on finished objects.")
    parser.add_argument("--probabilities", type=Path, help="A map to use in place of --boundary.")
    add_settings(parser, EMSettings)


def run(options: Namespace) -> None:
    arguments = given_settings(options, EMSettings) | image_arguments(options)
    if (spacing := arguments["spacing"]) and not options.spacing:
        # The file's pixel size gives the proportions only: --membrane-width stays in pixels.
        arguments["spacing"] = [size / min(spacing) for size in spacing]
    arguments["seeds"] = read_marks(options, options.seeds)
    masks = {"background": options.background, "locked": options.locked}
    for name, path in (masks | {"boundary": options.probabilities}).items():
        if path:
            arguments[name] = read_map(options, path)
    write_output(options, segment_em(**arguments).labels)
