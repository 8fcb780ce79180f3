"""Figures for a paper. Each is a matplotlib `Figure`, which `savefig` writes as PNG, PDF or SVG."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...cues.layers.layout import stacking_of
from ...image.geometry import Geometry
from ...image.units import power
from ..groups import Groups, image_means
from ..inputs import Spacing, Table, calibration, read_ids, read_labels
from .totals import thickness_from_above

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POWERS = {"thickness": 1, "area": 2, "volume": 3, "inner_diameter": 1, "outer_diameter": 1}


def plot_groups(groups: "Groups | Table", column: str | None = None) -> "Figure":
    """Each group's mean and standard deviation by layer, over a dot for each image.

    The arguments are those of `group_means`. Zones get a panel each, and depth profiles a line.
    """
    means, column, keys, unit = image_means(groups, column)
    split = next((key for key in ("zone", "channel") if key in keys), None)
    panels = list(means.groupby(split, sort=False)) if split else [("", means)]
    figure = _figure(6.4, 1.2 + 2.4 * len(panels))
    names = list(dict.fromkeys(means["group"]))
    for (title, rows), axes in zip(
        panels, figure.subplots(len(panels), squeeze=False)[:, 0], strict=True
    ):
        along = "depth" if "depth" in keys else "layer" if "layer" in keys else None
        places = rows[along] if along else np.zeros(len(rows), int)
        ticks = list(dict.fromkeys(places))
        for number, name in enumerate(names):
            mine = (rows["group"] == name).to_numpy()
            values, at = rows[column][mine], np.asarray(places)[mine]
            spread = values.groupby(at, sort=False).agg(["mean", "std", "count"])
            style: dict[str, Any] = {
                "color": f"C{number}",
                "label": _text(f"{name} (n = {spread['count'].max()})"),
            }
            if along == "depth":
                axes.plot(spread["mean"], **style)
                low, high = spread["mean"] - spread["std"], spread["mean"] + spread["std"]
                axes.fill_between(spread.index, low, high, color=style["color"], alpha=0.2, lw=0)
                continue
            shift = 0.7 * ((number + 0.5) / len(names) - 0.5)
            jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(at)) / len(names)
            axes.plot(
                [ticks.index(x) for x in at] + jitter + shift,
                values,
                ".",
                color=style["color"],
                alpha=0.3,
                ms=3,
            )
            centres = np.add([ticks.index(x) for x in spread.index], shift)
            axes.errorbar(
                centres, spread["mean"], spread["std"], fmt="o", capsize=3, mec="black", **style
            )
        if along == "depth":
            axes.set_xlabel("Depth (layers)")
        else:
            called = dict(zip(places, rows["name"] if "name" in keys else places, strict=True))
            axes.set_xticks(
                range(len(ticks)),
                [_text(called[x]) if along else "" for x in ticks],
                rotation=30,
                ha="right",
            )
        in_unit = f" ({power(unit, _POWERS[column])})" if unit and column in _POWERS else ""
        axes.set(ylabel=_text(f"{column.replace('_', ' ').capitalize()}{in_unit}"))
        axes.set_title(_text(f"{split.title()} {title}") if split and len(panels) > 1 else "")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(title="Mean ± SD", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def plot_from_above(
    labels: Any,
    layer: Any,
    spacing: Spacing | Geometry = None,
    *,
    names: Mapping[int, str] | None = None,
    unit: str | None = None,
) -> "Figure":
    """A volume's `thickness_from_above`, to scale and with a colour bar."""
    if (labels := read_labels(labels)).ndim != 3:
        raise ValueError("labels must be a volume, for a map from above.")
    sizes, unit = calibration(spacing, unit, 3)
    thickness = thickness_from_above(labels, layer, sizes)
    height, width = np.delete(labels.shape * sizes, stacking_of(labels) or 0)
    axes = (figure := _figure(5.5, 4.5)).subplots()
    shown = axes.imshow(thickness, extent=(0, width, height, 0))
    title = " + ".join((names or {}).get(k) or f"Layer {k}" for k in read_ids(layer, "layer"))
    axes.set(title=_text(title), xlabel=unit, ylabel=unit)
    figure.colorbar(shown, label=f"Thickness ({unit})")
    return figure


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # slow to import

    return Figure((width, height), dpi=150, layout="constrained")


def _text(words: object) -> str:
    """Users' names stay text, though matplotlib reads what lies between dollars as a formula."""
    return str(words).replace("$", r"\$")
