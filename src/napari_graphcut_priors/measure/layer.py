"""A layer of a label image, between its two borders."""

from functools import cached_property
from typing import Any

import numpy as np

from ..base import boxes
from ..base.spacing import read_spacing
from .inputs import Spacing, read_ids, read_labels
from .median import Median, find_median
from .sides import FIRST, INSIDE, SECOND, given_sides, holds, inferred_sides, neighbours


class Layer:
    """One layer, ready to be measured. Passing it in place of `labels` saves repeated work.

    Parameters
    ----------
    labels
        2D or 3D ids.
    layer
        An id, or several that count as one layer.
    spacing
        The pixel size along each axis.
    between
        The ids on the first side and the ids on the second. By default, lower ids lie on the
        first side and higher ones on the second, and the background's side follows from the
        direction in which it faces the layer.
    """

    def __init__(
        self, labels: Any, layer: Any, *, spacing: Spacing = None, between: Any = None
    ) -> None:
        self.labels = labels = read_labels(labels)
        self.spacing = read_spacing(spacing, labels.ndim)
        self.ids = read_ids(layer, "layer")
        self.name = "+".join(map(str, self.ids))
        own = holds(labels, self.ids)
        if not own.any():
            raise ValueError(f"labels holds no layer {self.name}. Give layer an id that it holds.")
        if between is None:
            sides = inferred_sides(labels, own, min(self.ids), self.spacing)
        else:
            sides = given_sides(labels, own, between)
        if sides is None:
            raise ValueError(
                f"Layer {self.name} has only one of its two borders in the image, or none. If it "
                "has both, label the tissue on each side, or name the sides' ids in between."
            )
        used = sides == INSIDE
        for axis in range(sides.ndim):  # where the sides meet, the layer has tapered to nothing
            near, far = neighbours(sides, axis)
            neighbours(used, axis)[0][near * far == FIRST * SECOND] = True
        self.box = boxes.grown(boxes.around_mask(used), 8, boxes.whole(labels.shape))
        self.sides = sides[self.box].copy()
        self.mask = self.sides == INSIDE

    @classmethod
    def of(cls, labels: Any, layer: Any, spacing: Spacing, between: Any) -> "Layer":
        if not isinstance(labels, Layer):
            return cls(labels, layer, spacing=spacing, between=between)
        if any(given is not None for given in (layer, spacing, between)):
            raise ValueError("A Layer already has its layer, spacing and between. Leave them out.")
        return labels

    @cached_property
    def median(self) -> Median:
        median = find_median(self.sides, self.spacing)
        if not (median.thickness > 0).any():
            raise ValueError(
                f"No line across layer {self.name} meets both of its borders within the image. "
                "Use a larger field, or name the sides' ids in between."
            )
        return median

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Points of the median, as pixel coordinates of the whole image."""
        return points / self.spacing + boxes.starts(self.box)
