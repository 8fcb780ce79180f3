"""Correct labels with strokes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ...methods.common.marks import Marks
from ...methods.common.settings import EditSettings
from ...methods.edit.api import edit
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    parser.add_argument("--labels", type=Path, required=True, help="The labels to correct.")
    parser.add_argument(
        "--strokes", type=Path, help="Ids at the marked pixels, or a CSV of points."
    )
    parser.add_argument("--nested", action="store_true", help="Keep the ids' nesting order.")
    parser.add_argument("--stacked-along", type=int, help="With --nested: the stacking axis.")
    shared.add_masks(
        parser,
        background="Not zero where a stroke trims.",
        locked="Not zero where nothing may change.",
    )
    shared.add_settings(parser, EditSettings)


def run(options: Namespace) -> None:
    if not (options.strokes or options.background):
        raise ValueError("There is nothing to do. Give --strokes, --background or both.")
    arguments = shared.tissue_arguments(options, EditSettings)
    if options.nested or options.stacked_along is not None:
        arguments |= {"nested": True, "stacked_along": options.stacked_along}
    labels = shared.read_labels(options, options.labels)
    strokes = Marks(np.empty((0, len(labels.shape)), int))
    if options.strokes:
        strokes = shared.read_marks(options, options.strokes)
    shared.write_output(options, edit(labels=labels, strokes=strokes, **arguments))
