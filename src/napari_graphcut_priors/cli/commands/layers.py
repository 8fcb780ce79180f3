"""Divide an image into ordered layers, from a stroke in each."""

import re
import sys
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from ...annotation.study import tables
from ...io import files
from ...methods.layers.api import UnlikeExamples, segment_layers
from ...methods.layers.learnt.model import LayersModel
from ...methods.layers.learnt.segment import FLAGGED_BELOW
from ...methods.layers.settings import LayersSettings
from .. import options as shared
from ..options import add_zone_options, zone_arguments

_PER_LAYER = {"min_thickness": "ID=SIZE", "max_thickness": "ID=SIZE", "parents": "ID=ID"}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    parser.add_argument("--seeds", type=Path, help="Ids at the marked pixels, outermost first.")
    parser.add_argument("--mask", type=Path, help="Not zero where the layers are.")
    parser.add_argument("--within", type=int, metavar="ID", help="Use only this id of --mask.")
    parser.add_argument("--probabilities", type=Path, help="A stack with one map per layer.")
    parser.add_argument("--model", type=Path, help="From learn-layers. Seeds are then optional.")
    shared.add_settings(parser, LayersSettings)
    for name, form in _PER_LAYER.items():
        text = LayersSettings.model_fields[name].description
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=_pair, nargs="+", metavar=form, help=text
        )


def run(options: Namespace) -> None:
    if not (options.seeds or options.probabilities or options.model):
        raise ValueError("Give --seeds, --model or --probabilities.")
    if options.within is not None and not options.mask:
        raise ValueError("--within picks an id of --mask. Give that too.")
    arguments = shared.image_arguments(options) | shared.given_settings(options, LayersSettings)
    arguments |= {name: dict(arguments[name]) for name in _PER_LAYER if name in arguments}
    seeds = shared.read_marks(options, options.seeds) if options.seeds else None
    if options.mask:
        mask = np.asarray(shared.read_labels(options, options.mask)[...])
        arguments["mask"] = mask if options.within is None else mask == options.within
    if options.probabilities:
        maps = files.open_image(options.probabilities)
        arguments["probabilities"] = np.moveaxis(
            np.asarray(maps.array[...]), maps.channel_axis or 0, 0
        )
    if options.model:
        arguments["model"] = LayersModel.load(options.model)
        warnings.filterwarnings("ignore", category=UnlikeExamples, module=re.escape(__name__))
        if not options.settings and not arguments.keys() & _PER_LAYER.keys():
            arguments["spacing"] = shared.input_image(options).converted("µm").spacing
    shared.write_output(options, result := segment_layers(seeds=seeds, **arguments))
    options.confidence = result.lowest_confidence if options.model else None
    if options.model and options.confidence < FLAGGED_BELOW:
        print(f"\n{options.image.name} is unlike the model's examples: check it.", file=sys.stderr)
    if not options.quiet:
        sure = f" Confidence: {options.confidence:.2f}." if options.model else ""
        print(f"Wrote {options.output}. Optimum: {result.optimum}.{sure}")


def add_study_arguments(parser: ArgumentParser) -> None:
    """For a batch."""
    add_zone_options(parser)
    parser.add_argument("--groups", metavar="CSV", help="With the columns file and group.")


def groups_of(options: Namespace, images: list[Path]) -> dict[str, str]:
    given = getattr(options, "groups", None)
    return tables.read_groups(Path(given), images) if given else {}


def study_entry(job: Namespace, labels: Any) -> dict[str, Any]:
    """Of an image that `run` has just divided."""
    names = LayersModel.load(job.model).names if job.model else {}
    rows = tables.layer_rows(
        labels, shared.input_image(job), names, unit=job.unit, **zone_arguments(job)
    )
    if job.confidence is None:
        return {"rows": rows}
    return {"rows": rows, "confidence": job.confidence, "flagged": job.confidence < FLAGGED_BELOW}


def write_study(folder: Path, entries: list[dict[str, Any]], groups: dict[str, str]) -> None:
    files.write_table(folder / "layers.csv", table := tables.study_table(entries, groups))
    if flagged := sum(entry.get("flagged", False) for entry in entries):
        print(f"{flagged} flagged in layers.csv, and left out of any comparison.", file=sys.stderr)
    if groups and entries:
        tables.write_comparison(folder, table)


def _pair(text: str) -> tuple[str, str]:
    layer, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write {text!r} as a layer's id and its value, such as 2=5")
    return layer, value
