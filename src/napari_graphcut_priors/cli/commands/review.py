"""List the likely errors of a segmentation, the most worthwhile first."""

import heapq
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ...io import files
from ...methods.dense.settings import BlockSettings
from ...methods.review.api import Suggestion, review
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser, "A table: .csv.")
    parser.add_argument("--labels", type=Path, required=True, help="The segmentation to check.")
    parser.add_argument("--only", type=int, metavar="ID", help="List only this object's errors.")
    parser.add_argument("--count", type=int, default=1000, help="At most. Default: 1000.")
    shared.add_masks(parser)
    shared.add_scheduler(parser)
    shared.add_settings(parser, BlockSettings)


def run(options: Namespace) -> None:
    import pandas as pd

    if options.count < 1:
        raise ValueError(f"--count must be 1 or more, not {options.count}.")
    if options.output.suffix.lower() != ".csv":
        raise ValueError(f"The list is a table, so name it .csv, not {options.output.name}.")
    arguments = shared.tissue_arguments(options, BlockSettings, writes_image=False)
    labels, axes = shared.read_labels(options, options.labels), shared.input_image(options).grid
    with shared.progress_bar(options, "block") as progress:
        chosen = {"only": options.only, "scheduler": options.scheduler, "progress": progress}
        found = review(labels=labels, **chosen, **arguments).all_ranked(options.count)
        rows = heapq.nlargest(options.count, map(_row, found), key=lambda row: row[3] * row[4])
    columns = ["kind", "id", "other id", "probability", "pixels at stake", *axes.lower()]
    table = pd.DataFrame(rows, columns=columns, dtype=object)  # which keeps large ids exact
    files.write_table(
        options.output, table.drop_duplicates(["kind", "id", "other id", *axes.lower()])
    )


def _row(found: Suggestion) -> tuple[Any, ...]:
    ids = (*found.ids, None, None)[:2]
    return found.kind, *ids, round(found.probability, 3), round(found.size), *found.place
