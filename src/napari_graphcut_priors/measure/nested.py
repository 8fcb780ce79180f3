"""A table of nested objects: axons in their myelin, or nuclei in their cells."""

from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.masks import dilated, rim
from ..image.geometry import Geometry
from .inputs import Spacing, Table, calibration, read_ids, read_labels, table


def fibres(
    labels: Any,
    inner: Any,
    sheath: Any,
    spacing: Spacing | Geometry = None,
    *,
    unit: str | None = None,
) -> Table:
    """A row per connected piece of `inner`, with the part of `sheath` that belongs to it.

    Parameters
    ----------
    labels
        2D or 3D ids. Give fibres in cross-section: in a volume, objects are measured as balls.
    inner, sheath
        An id each, or several that count as one.
    spacing, unit
        As for `layers`.

    Returns
    -------
    pandas.DataFrame
        `id`, the centre, `inner_area` and `outer_area` (or volumes), the `inner_diameter` and
        `outer_diameter` of discs of those sizes, the wall's `thickness` and `g_ratio`, which is
        the inner diameter over the outer. `at_edge` says that the image's edge cuts it off.
    """
    labels = read_labels(labels)
    sizes, unit = calibration(spacing, unit, labels.ndim)
    cores, wholes = fibre_labels(labels, inner, sheath, sizes)
    count, size = int(cores.max()), "area" if labels.ndim == 2 else "volume"
    within, whole = (np.bincount(a.ravel(), minlength=count + 1)[1:] for a in (cores, wholes))
    places = np.nonzero(cores)
    centres = [np.bincount(cores[places], along, count + 1)[1:] / within for along in places]
    unit_ball = np.pi / 4 if labels.ndim == 2 else np.pi / 6
    inside, outside = ((n * sizes.prod() / unit_ball) ** (1 / labels.ndim) for n in (within, whole))
    ids = np.arange(1, count + 1)
    return table(
        {"id": ids}
        | dict(zip("zyx"[-labels.ndim :], centres * sizes[:, None], strict=True))
        | {f"inner_{size}": within * sizes.prod(), f"outer_{size}": whole * sizes.prod()}
        | {"inner_diameter": inside, "outer_diameter": outside}
        | {"thickness": (outside - inside) / 2, "g_ratio": inside / outside}
        | {"at_edge": np.isin(ids, wholes[rim(labels.shape)]), "unit": unit}
    )


def fibre_labels(
    labels: np.ndarray, inner: Any, sheath: Any, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the insides, and of the whole objects.

    A wall that two objects share is parted in the ratio of their thicknesses where they are free.
    """
    from skimage.segmentation import watershed  # slow to import

    inner, sheath = read_ids(inner, "inner"), read_ids(sheath, "sheath")
    if set(inner) & set(sheath):
        raise ValueError("inner and sheath share an id. Give each its own.")
    core, wall = np.isin(labels, inner), np.isin(labels, sheath)
    for name, ids, mask in (("inner", inner, core), ("sheath", sheath, wall)):
        if not mask.any():
            raise ValueError(f"labels holds no id {ids[0]}. Give {name} an id that it holds.")
    cores, count = ndi.label(core)
    distance = ndi.distance_transform_edt(~core, sizes)
    nearest = watershed(distance, cores, mask=core | wall)
    free = wall & dilated(nearest == 0) & (nearest > 0)
    if not free.any():
        return cores, nearest
    ids = np.arange(1, count + 1)
    widths = np.array(ndi.median(distance[free], nearest[free], ids))
    widths[~np.isin(ids, nearest[free])] = np.median(distance[free])
    wholes, least = nearest.copy(), distance / np.append(1, widths)[nearest]
    for number, box in enumerate(ndi.find_objects(nearest), 1):
        box = boxes.grown(box, widths[number - 1] / sizes, boxes.whole(labels.shape))
        depth = ndi.distance_transform_edt(cores[box] != number, sizes) / widths[number - 1]
        # No object gains what lies beyond its own thickness, as that may be across a gap.
        gained = wall[box] & (nearest[box] > 0) & (depth < np.minimum(least[box], 1))
        wholes[box][gained], least[box][gained] = number, depth[gained]
    return cores, wholes
