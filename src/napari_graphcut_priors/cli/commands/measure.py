"""Measure objects, fibres or layers, or thickness, density or depth profiles along layers."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import measure
from ...image.geometry import SPACE
from ...image.units import ARBITRARY
from ...io import files
from ...io.formats import has_suffix
from ...io.meshes import check_mesh_name, write_meshes
from ...io.text import POINT_LISTS
from ...io.writing import check_figure_name, check_image_name, write_figure
from ...measure.inputs import Table, parse_ids
from ...measure.objects import with_records
from ...measure.settings import MeasureSettings
from ...measure.survey import QUANTITIES, Survey
from ..options import (
    add_layout_options,
    add_settings,
    add_zone_options,
    calibrated,
    check_outputs,
    given_settings,
    layout,
    zone_arguments,
)

_ALONG = {
    "layers",
    "together",
    "between",
    "nuclei",
    "map",
    "settings",
    *MeasureSettings.model_fields,
}
_COMPARED = {"means", "tests", "figure"}
_OPTIONS = dict.fromkeys(QUANTITIES, _ALONG | _COMPARED) | {
    "objects": {"meshes"},
    "layers": {"layers", "names", "zones", "centre", "above"} | _COMPARED,
    "fibres": {"inner", "sheath"} | _COMPARED,
}
"""By quantity: its options, of those that not every quantity has."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    many: dict[str, Any] = {"type": Path, "nargs": "+"}
    add("quantity", choices=list(_OPTIONS))
    add(
        "labels",
        metavar="LABELS",
        help="One label image or more; for objects, also .graphcut folders.",
        **many,
    )
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv", help="Every row.")
    add("--layers", nargs="+", help="Ids or ranges, such as 2 or 1-4. Not for objects.")
    add("--together", action="store_true", help="Measure the layers as one.")
    add("--between", nargs=2, metavar="IDS", help="The ids on each side, such as 0,1 3.")
    add("--image", help="For each LABELS, its image: for its values, or to find nuclei in.", **many)
    add("--nuclei", help="For each LABELS, its nuclei: a CSV of points, or labels.", **many)
    add("--groups", nargs="+", help="For each LABELS, the name of its group.")
    add("--means", type=Path, metavar="OUT.csv", help="Write the means of the groups.")
    add("--tests", type=Path, metavar="OUT.csv", help="Write t-tests between the groups.")
    add("--map", help="For each LABELS, write its thickness map or its sublayers.", **many)
    add("--meshes", help="For each LABELS, write its objects as .glb, .obj, .ply or .stl.", **many)
    add("--figure", type=Path, metavar="OUT.png", help="Plot the groups, as PNG, PDF or SVG.")
    add("--names", nargs="+", metavar="ID=NAME", help="For layers: their names.")
    add("--above", help="For each volume, draw --layers' thickness from above.", **many)
    add("--inner", nargs="+", help="For fibres: the ids of the insides.")
    add("--sheath", nargs="+", help="For fibres: the ids of the walls.")
    add_zone_options(parser)
    add_layout_options(parser)
    add_settings(parser, MeasureSettings)


def run(options: Namespace) -> None:
    import pandas as pd  # slow to import

    _check(options)
    if options.quantity == "objects":
        found = [_objects(options, at) for at in range(len(options.labels))]
        files.write_table(options.output, pd.concat(found))
        return
    settings = MeasureSettings.of(**given_settings(options, MeasureSettings))
    groups: dict[str, list[Table]] = {}
    tables, unit = [], None
    for at, path in enumerate(options.labels):
        grid, image, _ = _opened(options, at)
        if unit not in (None, unit := grid.unit or "pixel") and options.quantity != "depth":
            raise ValueError(f"{path} is in other units ({unit}) than those before. Set --spacing.")
        try:
            table = _measured(options, at, settings, grid, image)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        groups.setdefault(options.groups[at] if options.groups else "all", []).append(table)
        tables.append(_with_file(options, at, table))
    units = {} if options.quantity == "depth" else {"unit": unit}
    files.write_table(options.output, pd.concat(tables).assign(**units))
    means = measure.group_means(groups).assign(**units)
    if options.means:
        files.write_table(options.means, means)
    if options.tests:
        files.write_table(options.tests, measure.t_tests(groups).assign(**units))
    if options.figure:
        in_units = {name: [t.assign(**units) for t in own] for name, own in groups.items()}
        write_figure(options.figure, measure.plot_groups(in_units))
    if units:
        print(means.dropna(axis=1, how="all").to_string(index=False))


def _with_file(options: Namespace, at: int, table: Table) -> Table:
    names = {"file": str(options.labels[at])}
    names |= {"group": options.groups[at]} if options.groups else {}
    return table.assign(**names)[[*names, *table]]


def _check(options: Namespace) -> None:
    for name in sorted(set().union(*_OPTIONS.values()) - _OPTIONS[options.quantity]):
        if getattr(options, name) is not None and getattr(options, name) is not False:
            raise ValueError(f"--{name} has no effect on {options.quantity}. Leave it out.")
    if options.quantity == "fibres" and not (options.inner and options.sheath):
        raise ValueError("Say which ids the fibres have, as with --inner 3 --sheath 2.")
    for path in filter(None, (options.figure, *(options.above or ()))):
        check_figure_name(path)
    if (options.quantity in QUANTITIES or options.above) and not options.layers:
        raise ValueError("Say which layers to measure, as with --layers 1-4.")
    for path in options.meshes or ():
        check_mesh_name(path)
    for name in ("image", "nuclei", "groups", "map", "meshes", "above"):
        if (given := getattr(options, name)) and len(given) != len(options.labels):
            raise ValueError(f"--{name} needs one entry for each of {len(options.labels)} LABELS.")
    if options.quantity == "depth" and not options.image:
        raise ValueError("A depth profile needs --image.")
    if options.quantity == "density" and not (options.image or options.nuclei):
        raise ValueError("A density needs --nuclei, or --image to find them in.")
    if options.quantity == "density" and options.map:
        raise ValueError("A density has no map. Leave out --map.")
    names = options.groups or []
    if options.tests and (len(set(names)) < 2 or min(map(names.count, names)) < 2):
        raise ValueError("--tests needs --groups with two groups or more of two images or more.")
    check_outputs(options, "output", "means", "tests", "map", "meshes", "figure", "above")
    for path in filter(None, (options.output, options.means, options.tests)):
        if not has_suffix(path, ".csv"):
            raise ValueError(f"Tables are written as CSV, so name {path.name} .csv.")
    for path in options.map or ():
        check_image_name(path)


def _opened(options: Namespace, at: int) -> tuple[files.FileImage, files.FileImage | None, Any]:
    """The labels with their final geometry, their image, and their annotation if they are one."""
    path, document = options.labels[at], None
    image = files.open_image(options.image[at], layout(options)) if options.image else None
    if options.quantity == "objects" and has_suffix(path, ".graphcut"):
        from ...annotation.storage.archive import load  # slow to import

        grid = files.FileImage((document := load(path)).labels, document.image.geometry)
    else:
        grid = files.open_labels(path, layout(options), image)
    if image is not None:
        grid = _with_size_of(image, grid, path, check=not options.spacing)
    grid = calibrated(options, grid).converted(options.unit or "µm")
    print(f"{path}: {grid}", file=sys.stderr)
    if grid.unit and not grid.geometry.is_calibrated:
        raise ValueError(f"{path} does not say how far apart its slices are. Set --spacing Z Y X.")
    return grid, image, document


def _objects(options: Namespace, at: int) -> Table:
    grid, image, document = _opened(options, at)
    values: Any = {"image": image.array, "channel_axis": image.channel_axis} if image else {}
    try:
        table = measure.objects(grid.array, spacing=grid.geometry, **values)
        if options.meshes:
            if sorted(grid.grid) != sorted(SPACE):
                raise ValueError(f"meshes need the axes ZYX, not {grid.grid}. Leave out --meshes.")
            meshes = {str(label): mesh for label, mesh in measure.meshes(grid.array).items()}
            write_meshes(options.meshes[at], meshes, grid.geometry)
    except ValueError as error:
        raise ValueError(f"{options.labels[at]}: {error}") from error
    return _with_file(options, at, with_records(table, document.record) if document else table)


def _layers(options: Namespace, at: int, grid: files.FileImage) -> Table:
    pairs = [text.partition("=") for text in options.names or ()]
    if not all(label.isdecimal() and name for label, _, name in pairs):
        raise ValueError("write --names as ids and their names, such as 2=RNFL.")
    names = {int(label): name for label, _, name in pairs}
    table = measure.layers(grid.array, grid.geometry, names=names, **zone_arguments(options))
    ids = parse_ids(" ".join(options.layers)) if options.layers else table["layer"].tolist()
    if missing := set(ids) - set(table["layer"]):
        raise ValueError(f"it has no layer {min(missing)} within the tissue.")
    if options.above:
        figure = measure.plot_from_above(grid.array, ids, grid.geometry, names=names)
        write_figure(options.above[at], figure)
    return table[table["layer"].isin(ids)]


def _measured(
    options: Namespace,
    at: int,
    settings: MeasureSettings,
    grid: files.FileImage,
    image: files.FileImage | None,
) -> Table:
    if "T" in grid.axes:
        raise ValueError(
            "it is a time series. Pick one frame with --select T=0 or, if it is "
            "a volume, set --axes ZYX."
        )
    if options.quantity == "layers":
        return _layers(options, at, grid)
    if options.quantity == "fibres":
        inner, sheath = (parse_ids(" ".join(ids)) for ids in (options.inner, options.sheath))
        return measure.fibres(grid.array, inner, sheath, grid.geometry)
    nuclei = None
    if options.nuclei and has_suffix(options.nuclei[at], POINT_LISTS):
        nuclei = files.read_points(options.nuclei[at], grid.axes)
    elif options.nuclei:
        nuclei = files.open_labels(options.nuclei[at], layout(options), grid).array
    survey = Survey(
        options.quantity,
        grid.array,
        parse_ids(" ".join(options.layers)),
        settings,
        spacing=grid.spacing,
        together=options.together,
        between=options.between and [parse_ids(side) for side in options.between],
        image=image and image.array,
        channel_axis=image.channel_axis if image else None,
        nuclei=nuclei,
    )
    table = survey.table()
    if options.map:
        files.write_image(options.map[at], survey.map(), grid)
    return table


def _with_size_of(
    image: files.FileImage, labels: files.FileImage, path: Path, check: bool
) -> files.FileImage:
    """Labels often lose their pixel size on the way, and then take the image's."""
    if len(labels.grid) != len(image.grid):
        return labels  # refused later, by its shape
    if labels.unit in (None, ARBITRARY) and image.unit:
        return replace(labels, geometry=image.geometry)
    pairs = zip(*(x.converted("µm").geometry.sizes for x in (labels, image)), strict=True)
    if check and not all(np.isclose(a, b, 0.01, 0) for a, b in pairs if a and b):
        raise ValueError(f"{path} and its image differ in pixel size. Set --spacing and --unit.")
    return labels
