"""A study's rows, and the comparison of its groups."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ... import measure
from ...io import files
from ...io.formats import stem
from ...io.writing import write_figure
from ...measure.inputs import Table, joined

Columns = dict[str, list[Any]]
"""A table as JSON values."""


def layer_rows(
    labels: Any, image: files.FileImage, names: Mapping[int, str], **options: Any
) -> Columns:
    """`options` are those of `measure.layers`. Lengths are in µm unless they say otherwise."""
    if "T" in image.grid:  # layers of a time series have no volume
        frames = [
            measure.layers(frame, image.geometry.part([1, 2]), names=names, **options)
            for frame in np.asarray(labels[...])
        ]
        return joined(dict(enumerate(frames)), "t").to_dict("list")
    geometry = image.geometry.converted("µm")
    return measure.layers(labels, geometry, names=names, **options).to_dict("list")


def study_table(images: Sequence[Mapping[str, Any]], groups: Mapping[str, str]) -> Table:
    """Each of `images` has its `file`, its `rows`, and any values that hold for all of those."""
    import pandas as pd  # slow to import

    tables = []
    for image in images:
        own = {name: value for name, value in image.items() if name not in ("file", "rows")}
        group = {"group": groups.get(stem(Path(image["file"])))} if groups else {}
        tables.append(pd.DataFrame({"file": image["file"]} | group | image["rows"] | own))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["file"])


def read_groups(path: Path, images: Sequence[Path]) -> dict[str, str]:
    """By the stem of each of `images`, from a table with the columns `file` and `group`."""
    import pandas as pd

    try:
        rows = pd.read_csv(
            path, sep=None, engine="python", dtype=str, keep_default_na=False, encoding="utf-8-sig"
        )
    except Exception as error:  # pandas and csv raise errors of many kinds
        raise ValueError(f"{path} cannot be read ({error}). Save it as CSV UTF-8.") from None
    rows = rows.rename(columns=lambda name: name.strip().lower())
    if not {"file", "group"} <= set(rows):
        raise ValueError(f"{path} needs a first line with the columns file and group.")
    stems = {stem(image) for image in images}
    groups: dict[str, str] = {}
    for file, group in rows[["file", "group"]].fillna("").map(str.strip).to_numpy():
        name = file if file in stems else stem(Path(file))
        if group and groups.setdefault(name, group) != group:
            raise ValueError(f"{path} puts {file} in two groups. Keep one.")
    if missing := sorted(stems - groups.keys()):
        raise ValueError(f"{path} gives no group for {missing[0]}. List every image.")
    return groups


def write_comparison(folder: Path, table: Table) -> None:
    """The groups' means, their figure and, if the groups are large enough, the t-tests."""
    means, unit = measure.group_means(table), table["unit"].iloc[0]
    files.write_table(folder / "means.csv", means.assign(unit=unit))
    write_figure(folder / "groups.png", measure.plot_groups(table))
    sizes = means.groupby("group")["images"].max()
    if len(sizes) > 1 and sizes.min() > 1:
        files.write_table(folder / "tests.csv", measure.t_tests(table).assign(unit=unit))
    else:
        (folder / "tests.csv").unlink(missing_ok=True)
