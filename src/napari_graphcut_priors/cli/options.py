"""Options that the commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from ..io import files
from ..methods.settings import Settings


def add_image_options(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.tif")
    parser.add_argument("--spacing", type=float, nargs="+", help="The pixel size along each axis.")
    parser.add_argument("--channel-axis", type=int, help="Default: what the file says.")


def image_arguments(options: Namespace) -> dict[str, Any]:
    """`image`, `spacing` and `channel_axis` for a segmenter."""
    inputs = [v for k, v in vars(options).items() if isinstance(v, Path) and k != "output"]
    if options.output.exists() and any(map(options.output.samefile, inputs)):
        raise ValueError(f"{options.output} is an input. Choose another name for the output.")
    image, channel_axis = files.read_image(options.image)
    channel_axis = channel_axis if options.channel_axis is None else options.channel_axis
    return {"image": image, "spacing": options.spacing, "channel_axis": channel_axis}


def add_settings(parser: ArgumentParser, kind: type[Settings]) -> None:
    group = parser.add_argument_group("settings")
    for field in kind.described():
        form: dict[str, Any] = {"type": field.type, "choices": field.choices}
        if field.type is bool:
            form = {"action": BooleanOptionalAction}
        default = "" if field.default is None else f" Default: {field.default}."
        text = (field.description + default).replace("%", "%%")
        group.add_argument(f"--{field.name.replace('_', '-')}", help=text, **form)


def given_settings(options: Namespace, kind: type[Settings]) -> dict[str, Any]:
    values = {name: getattr(options, name) for name in kind.model_fields}
    return {name: value for name, value in values.items() if value is not None}
