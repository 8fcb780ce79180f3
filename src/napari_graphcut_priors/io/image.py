"""An array from a file: as it is stored, and as commands get it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from ..image.geometry import SPACE, UNNAMED, Geometry


@dataclass(frozen=True, eq=False)
class StoredImage:
    array: Any
    axes: str
    """The file's letter for each."""
    described: Geometry = field(default_factory=lambda: Geometry.plain(""))
    """What the file says of size and place, by letter. It may name other axes than the array's."""
    in_order: bool = False
    """Whether `described` goes not by letter but by the order of the axes, channels apart."""
    is_located: bool = False
    """Whether the format says where in space the array lies, as NIfTI and OME-Zarr do."""

    def geometry(self, axes: str) -> Geometry:
        """With the axes called so. A size stays with the axis that the file gave it to."""
        known = self.described.axes
        if self.in_order:
            own = [at for at, a in enumerate(axes) if a not in "CS" or len(known) == len(axes)]
            entry = dict(zip(reversed(own), reversed(range(len(known))), strict=False))
        else:
            pairs = zip(self.axes, axes, strict=True)
            names = [old if old in SPACE and new in SPACE else new for old, new in pairs]
            entry = {
                at: known.index(a) for at, a in enumerate(names) if a in known and a != UNNAMED
            }
        spare = itertools.count(len(known))
        entries = [entry[at] if at in entry else next(spare) for at in range(len(axes))]
        return replace(self.described.extended(axes).part(entries), axes=axes)

    @property
    def space(self) -> Geometry | None:
        """Of its axes Z, Y and X, if it is located."""
        order = [self.axes.index(axis) for axis in SPACE if axis in self.axes]
        return self.geometry(self.axes).part(order) if self.is_located and order else None


class Storage(NamedTuple):
    """How an image lay in its file, without channels. Its masks take their axes from this."""

    shape: tuple[int, ...] = ()
    axes: str = ""
    space: Geometry | None = None


@dataclass(frozen=True, eq=False)
class FileImage:
    array: Any
    geometry: Geometry
    """Of its labels. If the array has one more axis, that is the last and holds channels."""
    stored: Storage = field(default_factory=Storage)

    @property
    def grid(self) -> str:
        """The axes of this image's labels."""
        return self.geometry.axes

    @property
    def channel_axis(self) -> int | None:
        return len(self.grid) if len(self.array.shape) > len(self.grid) else None

    @property
    def axes(self) -> str:
        return self.grid if self.channel_axis is None else f"{self.grid}C"

    @property
    def unit(self) -> str | None:
        return self.geometry.unit

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """For a segmenter, in `unit`; None if the file gives no pixel size."""
        return self.geometry.spacing if self.unit else None

    def with_spacing(self, spacing: Sequence[float], unit: str) -> Self:
        if len(spacing) != len(self.grid) or not all(0 < size < float("inf") for size in spacing):
            raise ValueError(
                f"--spacing must be {len(self.grid)} positive numbers, for the axes {self.grid}."
            )
        return replace(self, geometry=self.geometry.resized(dict(enumerate(spacing)), unit))

    def converted(self, unit: str) -> Self:
        """With the pixel size in another unit, if it has one to convert from."""
        return replace(self, geometry=self.geometry.converted(unit))

    def __str__(self) -> str:
        return f"axes {self.axes} of {' × '.join(map(str, self.array.shape))}, {self.geometry}"
