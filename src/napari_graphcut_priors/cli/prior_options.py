"""What the `regions` and `shapes` commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from ..annotation.document.packing import unpacked
from ..io import files
from ..io.writing import check_image_name
from ..methods.common.prior_choices import PriorChoices, Target
from ..methods.common.settings import Settings
from .options import from_panel, given_settings, image_arguments, layout, read_map, read_marks


def add_prior_options(parser: ArgumentParser) -> None:
    parser.add_argument("--background", type=Path, help="Not zero at the background marks.")
    parser.add_argument("--target", type=Path, help="Not zero on the priors' example object.")
    parser.add_argument(
        "--target-image",
        type=Path,
        help="The image under --target, with the same pixel size. Default: IMAGE.",
    )


def segmenter_arguments(
    options: Namespace, kind: type[Settings], output: str, **context: bool
) -> dict[str, Any]:
    """The image, marks, priors and settings. `context` goes to `kind.unused`."""
    arguments = image_arguments(options, output)
    if path := getattr(options, output):
        check_image_name(path)
    if options.seeds:
        arguments["seeds"] = read_marks(options, options.seeds)
    if options.background:
        arguments["background"] = read_map(options, options.background)
    if options.volume is not None and options.match_volume is None:
        options.match_volume = True
    settings = given_settings(options, kind, PriorChoices, **context)
    ticks = given_settings(options, PriorChoices, kind)
    choices = PriorChoices.of(**{"match_volume": "volume" in ticks} | ticks).refusing()
    target = _target(options, arguments) if options.target else None
    if target is None and (saved := saved_examples(options, kind, "target")):
        target = Target(*saved)
    ndim = len(arguments["image"].shape) - (arguments["channel_axis"] is not None)
    priors = choices.priors(target, ndim)
    if options.target and not priors:
        raise ValueError("--target has no effect alone. Add a prior, such as --match-volume.")
    return arguments | settings | {"priors": priors}


def saved_examples(options: Namespace, kind: type[Settings], name: str) -> list[np.ndarray]:
    """The "target" or the "templates" that were taken in a panel, if `--settings` has them."""
    in_panel = options.settings is not None and options.settings.is_dir()
    return unpacked(from_panel(options, kind).get(name, "")) if in_panel else []


def _target(options: Namespace, arguments: dict[str, Any]) -> Target:
    image, axis = arguments["image"], arguments["channel_axis"]
    if options.target_image:
        other = files.open_image(options.target_image, layout(options))
        image, axis = other.array, other.channel_axis
        mask = files.open_labels(options.target, layout(options), other, ids=False).array
    else:
        mask = read_map(options, options.target)
    values = np.asarray(image) if axis is None else np.moveaxis(np.asarray(image), axis, -1)
    return Target.of(values, np.asarray(mask), arguments["spacing"])
