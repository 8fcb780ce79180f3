"""Outline the cells around marks in an electron micrograph."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..io import files
from ..methods.em import segment_em
from ..methods.settings import EMSettings
from .options import add_image_options, add_settings, given_settings, image_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--seeds", type=Path, required=True, help="Ids at the marked pixels.")
    parser.add_argument("--background", type=Path, help="Not zero at the background marks.")
    parser.add_argument("--locked", type=Path, help="Not zero on finished objects.")
    parser.add_argument("--probabilities", type=Path, help="A map to use in place of --boundary.")
    add_settings(parser, EMSettings)


def run(options: Namespace) -> None:
    arguments = image_arguments(options) | given_settings(options, EMSettings)
    for name in ("seeds", "background", "locked"):
        if path := getattr(options, name):
            arguments[name] = files.read_labels(path)
    if options.probabilities:
        arguments["boundary"] = files.read_image(options.probabilities)[0]
    files.write_labels(options.output, segment_em(**arguments).labels)
