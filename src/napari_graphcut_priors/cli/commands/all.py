"""Label every object, with no seeds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...io import files
from ...methods.dense.api import segment_all
from ...methods.dense.settings import DenseSettings
from ...methods.dense.store import TileStore
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    parser.add_argument("--labels", type=Path, help="Finished objects, which stay as they are.")
    parser.add_argument("--seeds", type=Path, help="Marks, whose objects get their ids.")
    parser.add_argument("--confidence", type=Path, metavar="FILE.csv", help="Write it per object.")
    shared.add_masks(parser, background="Not zero in what is to be left out.")
    shared.add_scheduler(parser)
    shared.add_settings(parser, DenseSettings)


def run(options: Namespace) -> None:
    arguments = shared.tissue_arguments(options, DenseSettings, "confidence")
    if options.labels:
        arguments["labels"] = shared.read_labels(options, options.labels)
    if options.seeds:
        arguments["seeds"] = shared.read_marks(options, options.seeds)
    checkpoint = options.output.with_name(f"{options.output.name}.checkpoint")
    with shared.progress_bar(options, "block") as progress:
        result = segment_all(
            checkpoint=checkpoint, scheduler=options.scheduler, progress=progress, **arguments
        )
    shared.write_output(options, result)
    if options.confidence:
        import pandas as pd

        table = pd.DataFrame(result.object_confidence.items(), columns=["id", "confidence"])
        files.write_table(options.confidence, table.round(3))
    TileStore(checkpoint).clear()
