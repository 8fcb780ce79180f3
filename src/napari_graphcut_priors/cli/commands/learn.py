"""Learn a model from finished objects, for --model."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...methods.learning.api import learn
from .. import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    parser.add_argument(
        "--labels", type=Path, nargs="+", required=True, help="One for each image, in that order."
    )
    parser.add_argument(
        "--complete", action="store_true", help="Every object is labelled, so 0 is background."
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.npz")
    parser.add_argument("-q", "--quiet", action="store_true", help="Print only errors.")
    shared.add_layout_options(parser)


def run(options: Namespace) -> None:
    if len(options.labels) != len(options.images):
        raise ValueError(f"Give {len(options.images)} files to --labels, one for each image.")
    shared.check_outputs(options, "output")
    each = [Namespace(**vars(options), image=path) for path in options.images]
    first, *others = images = [shared.input_image(own) for own in each]
    for path, image in zip(options.images[1:], others, strict=True):
        kinds = [(len(one.grid), one.channel_axis, one.unit) for one in (first, image)]
        if kinds[0] != kinds[1] or image.spacing != first.spacing:
            raise ValueError(
                f"{path} differs from {options.images[0]} in its axes or pixel size. "
                "Learn from like images, or give --spacing."
            )
    labels = [shared.read_labels(own, path) for own, path in zip(each, options.labels, strict=True)]
    with shared.progress_bar(options, "step") as progress:
        model = learn(
            [image.array for image in images],
            labels,
            complete=options.complete,
            spacing=first.spacing,
            channel_axis=first.channel_axis,
            progress=progress,
        )
    model.with_lessons(unit=first.unit or None).save(options.output)
    if not options.quiet:
        print(model.summary, file=sys.stderr)
