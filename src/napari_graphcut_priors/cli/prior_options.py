"""What the `regions` and `shapes` commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from ..io import files
from ..methods.prior_choices import PriorChoices, Target
from .options import add_settings, given_settings, image_arguments


def add_prior_options(parser: ArgumentParser) -> None:
    parser.add_argument("--background", type=Path, help="Not zero at the background marks.")
    parser.add_argument("--target", type=Path, help="Not zero on the priors' example object.")
    parser.add_argument("--target-image", type=Path, help="Under --target. Default: IMAGE.")
    add_settings(parser, PriorChoices)


def marked_arguments(options: Namespace) -> dict[str, Any]:
    """The image, the marks and the priors, for a segmenter."""
    arguments = image_arguments(options)
    for name in ("seeds", "background"):
        if path := getattr(options, name):
            arguments[name] = files.read_labels(path)
    image, axis, target = arguments["image"], arguments["channel_axis"], None
    if axis is not None and not -image.ndim <= axis < image.ndim:
        raise ValueError(f"--channel-axis {axis} is not an axis of the image.")
    if options.target:
        example = files.read_image(options.target_image)[0] if options.target_image else image
        example = example if axis is None else np.moveaxis(example, axis, -1)
        target = Target.of(example, files.read_labels(options.target), options.spacing)
    given = {"match_volume": options.volume is not None} | given_settings(options, PriorChoices)
    priors = PriorChoices.of(**given).priors(target, image.ndim - (axis is not None))
    if target is not None and not priors:
        raise ValueError("--target has no effect alone. Add a prior, such as --match-volume.")
    return arguments | {"priors": priors}


def check_outputs(options: Namespace, *names: str) -> None:
    """Before any work. The options `names` hold further outputs, as strings."""
    values = [v for k, v in vars(options).items() if k != "output"]
    values += [item for value in values if isinstance(value, list) for item in value]
    taken = {value.resolve() for value in values if isinstance(value, Path)}
    for path in map(Path, filter(None, (getattr(options, n) for n in ("output", *names)))):
        if path.suffix.lower() not in files.TIFF:
            raise ValueError(f"Labels are written as TIFF, so name {path.name} .tif.")
        if path.resolve() in taken:
            raise ValueError(f"{path} is an input or another output. Choose another name.")
        taken.add(path.resolve())
