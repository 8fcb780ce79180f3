"""Options that the commands share, and the reading and writing of the files that they name."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..image.geometry import Geometry
from ..image.units import ARBITRARY, MICROMETRES, factor, unit_of
from ..io import files
from ..io.formats import has_suffix
from ..io.text import POINT_LISTS
from ..io.writing import check_image_name
from ..methods.common.settings import EMSettings, OutlineSettings, Settings

EXTRA_OUTPUTS = {"confidence", "parts", "masks"}


def add_image_options(parser: ArgumentParser, output: str = "A .tif, .zarr or .nii.gz.") -> None:
    parser.add_argument(
        "image",
        type=Path,
        metavar="IMAGE",
        help="TIFF, PNG, JPEG, OME-Zarr, HDF5, MRC, NIfTI, or a folder of slices.",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=output)
    parser.add_argument("-q", "--quiet", action="store_true", help="Print only errors.")
    add_layout_options(parser)


def add_masks(parser: ArgumentParser, **helps: str) -> None:
    """Options for the masks that `tissue_arguments` reads."""
    for name, text in helps.items():
        parser.add_argument(f"--{name}", type=Path, help=text)
    parser.add_argument("--probabilities", type=Path, help="A map to use in place of --boundary.")
    parser.add_argument("--model", type=Path, help="From `learn`, or saved from the panel.")


def add_scheduler(parser: ArgumentParser) -> None:
    text = "Of a dask cluster that sees the same files. Default: this machine's threads."
    parser.add_argument("--scheduler", metavar="ADDRESS", help=text)


@contextmanager
def progress_bar(options: Namespace, unit: str) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(unit=unit, disable=options.quiet) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


def add_layout_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("axes and pixel size", "By default, what the file says.")
    group.add_argument("--axes", help="A letter for each stored axis, such as ZCYX.")
    group.add_argument("--channel-axis", type=int, help="The stored axis that holds channels.")
    group.add_argument(
        "--select",
        type=_selection,
        action="append",
        metavar="T=0",
        help="Keep one time point (T), position (R), slice (Z) or channel (C). May be repeated.",
    )
    group.add_argument("--spacing", type=float, nargs="+", help="The pixel size along (Z,) Y, X.")
    group.add_argument("--unit", type=_unit, help="Of --spacing, or to convert the file's to.")


def add_zone_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--zones", type=float, nargs="+", help="Distances from --centre, in the table's unit.")
    add("--centre", type=float, nargs="+", help="A pixel. Default: the pit of stacked layers.")


def zone_arguments(options: Namespace) -> dict[str, Any]:
    return {
        "zones": options.zones or (),
        "centre": options.centre or ("pit" if options.zones else None),
    }


def _selection(text: str) -> tuple[str, int]:
    axis, _, index = text.upper().partition("=")
    if len(axis) != 1 or not index.isdecimal():
        raise ArgumentTypeError(f"give an axis and an index, such as T=0, not {text!r}")
    return axis, int(index)


def _unit(text: str) -> str:
    if (unit := unit_of(text)) not in MICROMETRES:
        raise ArgumentTypeError(f"give um or one of {', '.join(MICROMETRES)}, not {text!r}")
    return unit


def layout(options: Namespace) -> files.Layout:
    return files.Layout(options.axes, options.channel_axis, dict(options.select or ()))


def calibrated(options: Namespace, image: files.FileImage) -> files.FileImage:
    """`image` with `--spacing` and `--unit` applied."""
    if options.spacing:
        return image.with_spacing(options.spacing, options.unit or ARBITRARY)
    return image.converted(options.unit) if options.unit else image


def check_outputs(options: Namespace, *names: str) -> None:
    """The options `names` are outputs, and every other path is an input that they must spare."""
    paths = [
        (name, path)
        for name, value in vars(options).items()
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, Path)
    ]
    outputs = [path for name, path in paths if name in names]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("Two outputs have the same name. Give each its own.")
    for output in outputs:
        files.check_output(output, [path for name, path in paths if name not in names])


def input_image(options: Namespace) -> files.FileImage:
    """The command's image, opened once."""
    if "opened_image" not in options:
        image = calibrated(options, files.open_image(options.image, layout(options)))
        if not getattr(options, "quiet", False):
            print(f"{options.image}: {image}", file=sys.stderr)
        options.opened_image = image
    return options.opened_image


def image_arguments(
    options: Namespace, *more_outputs: str, writes_image: bool = True
) -> dict[str, Any]:
    """`image`, `spacing` and `channel_axis` for a segmenter, once the outputs have been checked."""
    check_outputs(options, "output", *more_outputs)
    if writes_image:
        check_image_name(options.output)
    image = input_image(options)
    return {"image": image.array, "spacing": image.spacing, "channel_axis": image.channel_axis}


def tissue_arguments(
    options: Namespace, kind: type[Settings], *outputs: str, writes_image: bool = True
) -> dict[str, Any]:
    """The image, the settings and the masks, for a segmenter that follows membranes."""
    arguments = given_settings(options, kind) | image_arguments(
        options, *outputs, writes_image=writes_image
    )
    if (spacing := arguments["spacing"]) and not options.spacing:
        # The file's pixel size gives the proportions only: --membrane-width stays in pixels.
        arguments["spacing"] = [size / min(spacing) for size in spacing]
    for option, name in [("background",) * 2, ("locked",) * 2, ("probabilities", "boundary")]:
        if path := getattr(options, option, None):
            arguments[name] = read_map(options, path)
    if getattr(options, "model", None):
        arguments["model"] = _object_model(options, min(arguments["spacing"] or [1]))
    return arguments


def _object_model(options: Namespace, pixel_size: float) -> Any:
    """With its examples' pixel size in the terms in which the image's is `pixel_size`."""
    from ..methods.learning.api import ObjectModel, load_model  # slow to import

    if not isinstance(model := load_model(options.model), ObjectModel):
        raise ValueError(f"{options.model} is a model of layers. Use it with `layers`.")
    then, now = model.lessons, input_image(options).geometry
    if then.pixel_size and then.unit in MICROMETRES and now.unit in MICROMETRES:
        in_pixels = then.pixel_size * factor(then.unit, now.unit) / min(now.spacing)
        return model.with_lessons(pixel_size=in_pixels * pixel_size)
    return model if options.spacing else model.with_lessons(pixel_size=None)


def read_labels(options: Namespace, path: Path) -> Any:
    """Ids on the image's grid, lazy if they are large."""
    return files.open_labels(path, layout(options), input_image(options)).array


def read_map(options: Namespace, path: Path) -> Any:
    """A mask or a map of any numbers on the image's grid, lazy if it is large."""
    return files.open_labels(path, layout(options), input_image(options), ids=False).array


def read_marks(options: Namespace, path: Path) -> Any:
    """`Marks` from a point list; otherwise as `read_labels`."""
    if has_suffix(path, POINT_LISTS):
        return files.read_points(path, input_image(options).grid)
    return read_labels(options, path)


def write_output(options: Namespace, labels: Any, name: str = "output") -> None:
    """Write a result where the option `name` says, with the image's axes and pixel size."""
    check_outputs(options, name)
    files.write_image(getattr(options, name), labels, input_image(options))


def add_settings(parser: ArgumentParser, *kinds: type[Settings]) -> None:
    group = parser.add_argument_group("settings")
    group.add_argument(
        "--settings",
        type=Path,
        metavar="FILE",
        help="JSON with any of these, or a saved annotation. Options win.",
    )
    for field in (field for kind in kinds for field in kind.described()):
        form: dict[str, Any] = {"type": field.type, "choices": field.choices}
        if field.type is bool:
            form = {"action": BooleanOptionalAction}
        default = "" if field.default is None else f" Default: {field.default}."
        text = (field.description + default).replace("%", "%%")
        group.add_argument(f"--{field.name.replace('_', '-')}", help=text, **form)


def from_panel(options: Namespace, kind: type[Settings]) -> dict[str, Any]:
    """The settings for `kind` in a saved annotation."""
    from ..annotation.document.lengths import LIMITS
    from ..annotation.document.state import SAVED_SETTINGS
    from ..annotation.storage.archive import read_manifest  # slow to import

    manifest = read_manifest(options.settings)
    panel = next((panel for panel in SAVED_SETTINGS if issubclass(panel, kind)), None)
    if panel is None and issubclass(kind, OutlineSettings):  # following uses the cells' settings
        saved = EMSettings(**manifest["settings"].get(SAVED_SETTINGS[EMSettings], {})).in_common(
            kind
        )
    else:
        saved = manifest["settings"].get(SAVED_SETTINGS[panel], {}) if panel else {}
    then = Geometry.from_json(manifest["image"]["geometry"])
    if width := saved.get("membrane_width"):
        # In pixels, unless --spacing is given.
        saved["membrane_width"] = width / min(then.spacing) * min(options.spacing or [1])
    for name in LIMITS:
        if saved.get(name) and name in kind.model_fields and getattr(options, name) is None:
            by = _conversion(options, then, saved.get("stacked_along"))
            saved[name] = {label: length * by for label, length in saved[name].items()}
    return saved


def _conversion(options: Namespace, then: Geometry, along: int | None) -> float:
    """What turns lengths that were set on an image with that geometry into the command's units.

    If only one of the two images has a pixel size, their pixels are taken to be alike.
    """
    now = input_image(options).geometry
    if now.unit in MICROMETRES and then.unit in MICROMETRES:
        return factor(then.unit, now.unit)
    if options.spacing and then.unit:
        return 1.0
    pairs = zip(now.spacing[::-1], then.spacing[::-1], strict=False)
    ratios = [new / old for new, old in pairs]
    if now.unit == then.unit or np.allclose(ratios, 1):
        return 1.0
    if not (now.unit and then.unit):
        if along is not None and (from_last := len(then.axes) - 1 - along) in range(len(ratios)):
            return ratios[from_last]
        if np.isclose(ratios[0], ratios[1]):
            return ratios[0]
    raise ValueError(
        f"The thickness limits in {options.settings} were set on an image with {then}, and "
        f"{options.image} has {now}. Give --spacing in the limits' unit, or give them as options."
    )


def given_settings(
    options: Namespace, kind: type[Settings], *others: type[Settings], **context: bool
) -> dict[str, Any]:
    """Those in the `--settings` file, overridden by those given as options.

    The file may also hold those of the `others`. `context` goes to `kind.unused`.
    """
    values = {name: getattr(options, name) for name in kind.model_fields}
    given = {name: value for name, value in values.items() if value is not None}
    if options.settings is None:
        return given
    if options.settings.is_dir():
        saved = from_panel(options, kind)
    else:
        saved = {k.replace("-", "_"): v for k, v in files.read_settings(options.settings).items()}
        known = [name for one in (kind, *others) for name in one.model_fields]
        if unknown := sorted(set(saved) - set(known)):
            raise ValueError(
                f"{options.settings}: {unknown[0]!r} is no setting. Use any of {', '.join(known)}."
            )
    saved = {name: saved[name] for name in saved.keys() & values.keys()}
    checked = kind.of(**saved | given)
    # A panel remembers the values of its greyed-out controls too.
    idle = checked.unused(**context).keys() - given.keys() if options.settings.is_dir() else ()
    return {name: getattr(checked, name) for name in saved | given if name not in idle}
