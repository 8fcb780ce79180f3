"""Follow objects through a stack, from the slices on which they are known."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...io import files
from ...methods.cells.api import segment_em
from ...methods.common.settings import OutlineSettings, PropagateSettings
from ...methods.propagate.api import propagate
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--labels", type=Path, help="Outlines on some slices.")
    start.add_argument("--seeds", type=Path, help="Marks, which are outlined first as by `em`.")
    parser.add_argument("--ids", type=int, nargs="+", help="Those that travel. Default: all.")
    parser.add_argument("--axis", type=int, default=0, help="The one to travel along.")
    parser.add_argument("--confidence", type=Path, metavar="FILE.csv", help="Write it per slice.")
    shared.add_masks(parser, background="Not zero where no object may go.")
    shared.add_scheduler(parser)
    shared.add_settings(parser, PropagateSettings)


def run(options: Namespace) -> None:
    arguments = shared.tissue_arguments(options, PropagateSettings, "confidence")
    stack = arguments.pop("image")
    if options.labels:
        labels = shared.read_labels(options, options.labels)
    elif options.axis:
        raise ValueError("--seeds are outlined on slices of axis 0. For another, give --labels.")
    else:
        own = set(PropagateSettings.model_fields) - set(OutlineSettings.model_fields)
        common = {name: value for name, value in arguments.items() if name not in own}
        labels = segment_em(
            stack, shared.read_marks(options, options.seeds), extent="slice", **common
        )
    with shared.progress_bar(options, "slice") as progress:
        chosen = {"ids": options.ids, "axis": options.axis, "scheduler": options.scheduler}
        result = propagate(stack, labels, progress=progress, **chosen, **arguments)
    shared.write_output(options, result)
    if options.confidence:
        import pandas as pd

        rows = [(k, z, c) for k, by_slice in result.confidence.items() for z, c in by_slice.items()]
        files.write_table(
            options.confidence, pd.DataFrame(rows, columns=["id", "slice", "confidence"])
        )
    for stop in () if options.quiet else result.stops:
        if stop.reason not in ("end of stack", "key slice"):
            print(
                f"Object {stop.label} stops at slice {stop.slice}: {stop.reason}.", file=sys.stderr
            )
