"""A layered problem, checked and turned so that any stacking ascends along axis 0."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...cues import features
from ...mincut import Offset, neighbourhood
from ...mincut.links import Contradiction, Link
from ...priors.layered import nesting
from ...priors.layered.cliques import LayerCliques
from ...priors.layered.max_thickness import MaxThickness, max_thickness_along_axis
from ...priors.layered.min_thickness import min_thickness
from ..common.result import Optimum, Patch
from .settings import LayersSettings


class LayerCut(NamedTuple):
    labels: np.ndarray
    """Counted from 0."""
    terms: dict[str, float]
    optimum: Optimum
    dropped: int = 0
    """Pixels that lost their label after the cut."""


@dataclass(frozen=True)
class Orientation:
    """How a scene lies in the caller's arrays."""

    box: Box
    axis: int = 0
    flipped: bool = False

    def turned(self, array: np.ndarray) -> np.ndarray:
        """An array that covers the box, perhaps after a channel axis, as the scene has it."""
        first = array.ndim - len(self.box)
        array = np.moveaxis(array, first + self.axis, first)
        return np.flip(array, first) if self.flipped else array

    def turned_points(self, points: np.ndarray) -> np.ndarray:
        points = (points - boxes.starts(self.box))[:, self.order]
        if self.flipped:
            points[:, 0] = boxes.shape_of(self.box)[self.axis] - 1 - points[:, 0]
        return points

    def restored(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array[::-1] if self.flipped else array, 0, self.axis)

    def restored_point(self, point: Sequence[int]) -> tuple[int, ...]:
        row, *rest = point
        size = boxes.shape_of(self.box)[self.axis]
        rest.insert(self.axis, size - 1 - row if self.flipped else row)
        return tuple((boxes.starts(self.box) + rest).tolist())

    @property
    def order(self) -> list[int]:
        return [self.axis, *(axis for axis in range(len(self.box)) if axis != self.axis)]


@dataclass(frozen=True)
class Scene:
    orientation: Orientation
    channels: np.ndarray
    spacing: tuple[float, ...]
    ids: list[int]
    """The caller's id of each label."""
    points: np.ndarray
    classes: np.ndarray
    """The label at each of the marked `points`."""
    settings: LayersSettings
    mask: np.ndarray | None = None
    given: np.ndarray | None = None
    """Costs by label, from the caller's probabilities."""

    @classmethod
    def of(cls, orientation: Orientation, unturned: "Scene") -> "Scene":
        mask, given = unturned.mask, unturned.given
        return replace(
            unturned,
            orientation=orientation,
            spacing=tuple(unturned.spacing[axis] for axis in orientation.order),
            points=orientation.turned_points(unturned.points),
            channels=orientation.turned(unturned.channels),
            mask=None if mask is None else orientation.turned(mask),
            given=None if given is None else orientation.turned(given),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels.shape[1:]

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def stacked(self) -> bool:
        return self.settings.stacked_along is not None

    @property
    def steps(self) -> np.ndarray:
        """The spacing, relative to the finest axis."""
        return np.divide(self.spacing, min(self.spacing))

    @cached_property
    def colour(self) -> np.ndarray:
        return features.colour(self.channels)

    @cached_property
    def neighbours(self) -> dict[Offset, float]:
        return neighbourhood(self.settings.neighbours, self.steps.tolist())

    @cached_property
    def parents(self) -> list[int]:
        """The label around each label from 1 on."""
        parents = list(range(self.count - 1))
        for child, parent in self.settings.parents.items():
            if not (child in self.ids and parent in self.ids and parent < child):
                raise ValueError(
                    f"parents puts {child} inside {parent}. Both must be among the layers "
                    f"{self.ids}, and the outer one must have the lower id."
                )
            parents[self.ids.index(child) - 1] = self.ids.index(parent)
        if self.stacked and parents != list(range(self.count - 1)):
            raise ValueError("Stacked layers cannot branch. Leave out parents or stacked_along.")
        return parents

    def rules(self) -> list[Link]:
        """Inclusion, adjacency, and the limits on thickness that one cut can hold."""
        settings, ndim = self.settings, len(self.shape)
        links, stiffness = nesting.inclusion(self.parents, ndim), settings.stiffness or np.inf
        if settings.adjacency != "free" and not (settings.adjacency == "auto" and self.stacked):
            price = settings.skip_price if settings.adjacency == "soft" else np.inf
            links += nesting.adjacency(self.parents, self.neighbours, price)
        depth = self.shape[0] if self.stacked else None
        for outer, inner, thickness in self._limits("min_thickness"):
            for k in inner:
                links += min_thickness(k, outer, thickness, self.spacing, depth, stiffness)
        for outer, inner, thickness in self._limits("max_thickness"):
            layer, size = (
                self.ids[outer + 1],
                self.spacing[0] if self.stacked else min(self.spacing),
            )
            rows = int(thickness / size + 1e-6)
            if rows < max(settings.min_thickness.get(layer, 0) / size - 1e-6, 1):
                raise ValueError(
                    f"max_thickness of layer {layer} must be at least a pixel and at least its "
                    f"min_thickness, in whole pixels of {size:g}."
                )
            if self.stacked and rows < self.shape[0]:
                links.append(max_thickness_along_axis(outer, inner[0], rows, ndim, stiffness))
        return links

    def max_thicknesses(self) -> list[MaxThickness]:
        """The limits on thickness that take several cuts."""
        limits = [] if self.stacked else self._limits("max_thickness")
        return [MaxThickness(*x, self.spacing, self.settings.stiffness or np.inf) for x in limits]

    def cliques(self) -> list[LayerCliques]:
        if not self.settings.cliques:
            return []
        from skimage.segmentation import slic  # slow to import

        count = self.colour[0].size // self.settings.clique_size ** len(self.shape) + 1
        found = slic(
            self.colour, count, 0.2, sigma=1, spacing=self.steps, convert2lab=False, channel_axis=0
        )
        found = found if self.mask is None else found * self.mask
        return [LayerCliques(found, self.settings.cliques, self.count - 1)]

    def patches(self, labels: np.ndarray, where: np.ndarray | None) -> list[Patch]:
        patches = []
        for k, label in enumerate(self.ids):
            mask = self.orientation.restored(
                labels == k if where is None else (labels == k) & where
            )
            if (patch := Patch(self.orientation.box, mask, label).tight()).mask.size:
                patches.append(patch)
        return patches

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Put a contradiction in the caller's terms."""
        try:
            yield
        except Contradiction as error:
            places = " and ".join(
                str(self.orientation.restored_point(p)) for p in dict.fromkeys(error.places)
            )
            outer, inner = self.ids[self.parents[error.level]], self.ids[error.level + 1]
            raise ValueError(
                f"The strokes near {places} leave no place for the border between layers {outer} "
                f"and {inner}. Erase a stroke there, check the order of the layers, or relax "
                "the thickness limits or the adjacency."
            ) from None

    def _limits(self, name: str) -> list[tuple[int, list[int], float]]:
        """For each layer with that limit: its set, the sets just within it, and the limit."""
        limits = []
        for layer, thickness in getattr(self.settings, name).items():
            label = self.ids.index(layer) if layer in self.ids else 0
            inner = [k for k, parent in enumerate(self.parents) if parent == label]
            if not label or not inner:
                raise ValueError(
                    f"{name} is set for layer {layer}, which does not lie between two of the "
                    f"layers {self.ids}. Mark a layer on each side of it, or remove the limit."
                )
            limits.append((label - 1, inner, thickness))
        return limits
