"""Outline the objects around marks, or within boxes."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from ...base.boxes import Box
from ...methods.cells.api import segment_em
from ...methods.common.settings import EMSettings
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_image_options(parser)
    parser.add_argument("--seeds", type=Path, help="Ids at the marked pixels, or a CSV of points.")
    parser.add_argument(
        "--box",
        type=_box,
        action="append",
        default=[],
        metavar="[ID=][Z,]Y0:Y1,X0:X1",
        help="Around an object, in pixels. May be repeated; ids count up from 1 unless given.",
    )
    shared.add_masks(
        parser,
        background="Not zero at the background marks.",
        locked="Not zero on finished objects.",
    )
    shared.add_settings(parser, EMSettings)


def _box(text: str) -> tuple[int | None, Box]:
    label, _, index = text.rpartition("=")
    try:
        ends = [[int(end) for end in span.split(":")] for span in index.split(",")]
        spans = (slice(*pair) if len(pair) > 1 else slice(pair[0], pair[0] + 1) for pair in ends)
        return int(label) if label else None, tuple(spans)
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"give ranges such as 40:90,120:200, not {text!r}") from None


def run(options: Namespace) -> None:
    if not (options.seeds or options.box):
        raise ValueError("There is nothing to outline. Give --seeds, --box or both.")
    boxes = {label or n: box for n, (label, box) in enumerate(options.box, 1)}
    if len(boxes) < len(options.box) or (options.seeds and not all(n for n, _ in options.box)):
        raise ValueError("Give each --box an id of its own, such as 3=40:90,120:200.")
    arguments = shared.tissue_arguments(options, EMSettings)
    seeds = options.seeds and shared.read_marks(options, options.seeds)
    result = segment_em(seeds=seeds, boxes=boxes, **arguments)
    shared.write_output(options, result)
    if not options.quiet:
        if kinds := sorted(set(result.boundary.values())):
            print(f"Boundary: {', '.join(kinds)}.", file=sys.stderr)
        if doubtful := ", ".join(map(str, sorted(result.doubtful))):
            print(f"Check these doubtful outlines: {doubtful}.", file=sys.stderr)
