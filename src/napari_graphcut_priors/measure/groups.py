"""Means and t-tests across images. The image is the sample: rows within one are not independent."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .inputs import Table, joined

Groups = Mapping[str, Sequence[Table]]

_KEYS = ("channel", "layer", "name", "zone", "sublayer", "depth")
_VALUES = ("g_ratio", "thickness", "density", "mean")


class ImageMeans(NamedTuple):
    rows: Table
    """With `group`, the `keys` and the `column`."""
    column: str
    keys: list[str]
    unit: str | None


def image_means(groups: "Groups | Table", column: str | None) -> ImageMeans:
    """Each image's mean, without flagged images and without objects that an edge cuts off."""
    if not isinstance(groups, Mapping):
        if not {"file", "group"} <= set(groups):
            raise ValueError("A single table needs the columns file and group.")
        groups = {
            name: [one for _, one in rows.groupby("file", sort=False)]
            for name, rows in groups.groupby("group", sort=False)
        }
    if not groups or not all(len(tables) for tables in groups.values()):
        raise ValueError("groups must give each group's name a list of tables, one per image.")
    tables = [one for group in groups.values() for one in group]
    names = [column] if column else _VALUES
    column = next((name for name in names if all(name in one for one in tables)), None)
    if column is None:
        raise ValueError(f"Not all tables have a column {' or '.join(names)}. Set column.")
    keys = [key for key in _KEYS if all(key in one for one in tables)]
    rows = joined(
        {name: joined(dict(enumerate(group)), "_image") for name, group in groups.items()}, "_group"
    )
    for left_out in {"flagged", "at_edge"} & set(rows):
        rows = rows[~rows[left_out].eq(True)]
    if lost := [name for name in groups if name not in set(rows["_group"])]:
        raise ValueError(f"Group {lost[0]} has only flagged images or cut-off objects. Check them.")
    if len(units := rows["unit"].dropna().unique() if "unit" in rows else []) > 1:
        raise ValueError(f"The tables are in {' and '.join(units)}. Measure all in one unit.")
    if "depth" in keys and (rows.groupby(["layer", "sublayer"])["depth"].nunique() > 1).any():
        raise ValueError("The profiles differ in their layers or sublayers. Measure all alike.")
    means = rows.groupby(["_group", *keys, "_image"], sort=False)[column].mean().reset_index()
    return ImageMeans(
        means.rename(columns={"_group": "group"}), column, keys, next(iter(units), None)
    )


def group_means(groups: "Groups | Table", column: str | None = None) -> Table:
    """The mean over each group's images of each image's mean.

    Parameters
    ----------
    groups
        By the group's name, a table of one kind for each image; or one table with the columns
        `file` and `group`. Rows that are `flagged` or `at_edge` are left out.
    column
        Default: `g_ratio`, `thickness`, `density` or `mean`, the first that the tables hold.

    Returns
    -------
    pandas.DataFrame
        `group`, any of `channel`, `layer`, `name`, `zone`, `sublayer` and `depth` that the tables
        hold, then the number of `images` and their `mean`, `std` and `sem`.
    """
    rows, column, keys, _ = image_means(groups, column)
    means = rows.groupby(["group", *keys], sort=False)[column].agg(["count", "mean", "std", "sem"])
    return means.reset_index().rename(columns={"count": "images"})


def t_tests(groups: "Groups | Table", column: str | None = None) -> Table:
    """Welch's two-sided t-test on the images' means, for each pair of groups.

    Returns
    -------
    pandas.DataFrame
        `first` and `second` group, the keys of `group_means`, `difference` (second − first), `t`,
        `p`, and `p_holm`, which is corrected for the number of tests in the table.
    """
    import pandas as pd
    from scipy.stats import ttest_ind_from_stats  # slow to import

    means = group_means(groups, column)
    sizes = means.groupby("group", sort=False)["images"].max()
    if len(sizes) < 2 or sizes.min() < 2:
        raise ValueError("A t-test needs two groups or more, each of two images or more.")
    keys = [key for key in _KEYS if key in means]
    tests = []
    for names in combinations(sizes.index, 2):
        first, second = (means[means["group"] == name] for name in names)
        both = first.merge(second, on=keys or None, how="inner" if keys else "cross")
        moments = [both[f"{name}_{of}"] for of in "yx" for name in ("mean", "std", "images")]
        with np.errstate(divide="ignore", invalid="ignore"):
            t, p = ttest_ind_from_stats(*(m.to_numpy(float) for m in moments), equal_var=False)
        pair = both[["group_x", "group_y", *keys]].set_axis(["first", "second", *keys], axis=1)
        tests.append(pair.assign(difference=both["mean_y"] - both["mean_x"], t=t, p=p))
    result = pd.concat(tests, ignore_index=True)
    ranked = result["p"].dropna().sort_values()
    return result.assign(p_holm=(ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1))
