"""What the user painted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...base.boxes import Box, around
from ...base.planes import Position, crosses, free_axes, lift_points
from ...image.pyramid import Factors
from ...methods.common.result import Patch

ERASER, OBJECT_INK, BACKGROUND_INK, SPLIT_INK, TAKE_INK, BOX_INK, LOOP_INK = range(7)


@dataclass(frozen=True, eq=False)
class Stroke:
    """Painted pixels, a row of `points` each, with their `inks`. `axes` were on the screen."""

    points: np.ndarray
    inks: np.ndarray
    axes: tuple[int, ...]
    factors: Factors = ()
    """Of the level of a multiscale image that suits the zoom at which it was painted."""

    def lies_in(self, position: Position) -> np.ndarray:
        """Which of its points lie in a plane."""
        held = [axis for axis, index in enumerate(position) if index is not None]
        return np.asarray((self.points[:, held] == [position[axis] for axis in held]).all(axis=1))

    def by_plane(self) -> Iterator[tuple[Position, np.ndarray, np.ndarray]]:
        """Each plane that it touches, with the points in that plane's own axes, and their inks."""
        axes = range(self.points.shape[1])
        held = np.where(np.isin(axes, self.axes), -1, self.points)
        flat = (held == held[:1]).all()
        for plane in held[:1] if flat else np.unique(held, axis=0):
            position = tuple(None if index < 0 else index for index in plane.tolist())
            here = (held == plane).all(axis=1)
            yield position, self.points[here][:, free_axes(position)], self.inks[here]


def box_stroke(corners: np.ndarray, position: Position, width: int = 1) -> Stroke:
    """The sides of the box between two opposite `corners`, which are in the plane's own axes."""
    rows, columns = (np.arange(ends.min(), ends.max() + 1) for ends in corners.T)
    outer_rows, outer_columns = (np.union1d(x[:width], x[-width:]) for x in (rows, columns))
    sides = [(rows, outer_columns), (outer_rows, columns)]
    points = np.vstack([np.stack(np.meshgrid(*side), axis=-1).reshape(-1, 2) for side in sides])
    inks = np.full(len(points), BOX_INK, np.uint8)
    return Stroke(lift_points(points, position), inks, tuple(free_axes(position)))


@dataclass(frozen=True, eq=False)
class PlaneStrokes:
    """One object's strokes on one plane. Its outline there follows from them and `base`."""

    position: Position
    points: np.ndarray
    inks: np.ndarray
    boxes: tuple[Box, ...] = ()
    """Around the outline that is now in the labels."""
    solved: bool = False
    """Whether that outline is up to date."""
    base: Patch | None = None
    """The outline that the strokes correct, in the whole array's axes, if there was one."""
    followed: tuple[float, int] | None = None
    """The confidence and direction of `base`, if it was propagated."""
    boundary: str | None = None
    """What bounds the outline, if it was made anew: a kind of boundary, or "model"."""
    doubtful: bool = False
    factors: Factors = ()
    """Of the level of a multiscale image on which the outline is made: the first stroke's."""

    @classmethod
    def blank(cls, position: Position) -> "PlaneStrokes":
        return cls(
            position, np.empty((0, len(free_axes(position))), np.intp), np.empty(0, np.uint8)
        )

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.inks.nbytes + (self.base.mask.nbytes if self.base else 0)

    def painted(self, points: np.ndarray, inks: np.ndarray) -> "PlaneStrokes":
        """With new paint on top; the latest paint on a pixel counts. There is one box."""
        if BOX_INK in inks and BOX_INK in self.inks:
            rest = self.inks != BOX_INK
            return replace(self, points=self.points[rest], inks=self.inks[rest]).painted(
                points, inks
            )
        points, inks = np.vstack([self.points, points])[::-1], np.append(self.inks, inks)[::-1]
        flat = np.ravel_multi_index(tuple(points.T), points.max(axis=0, initial=0) + 1)
        top = np.unique(flat, return_index=True)[1]
        top = top[inks[top] != ERASER]
        return replace(self, points=points[top], inks=inks[top].astype(np.uint8), solved=False)

    @property
    def frame(self) -> Box | None:
        """The box that the user has dragged around the object, in the plane's own axes."""
        return around(self.points[self.inks == BOX_INK]) if BOX_INK in self.inks else None

    @property
    def says_absent(self) -> bool:
        """Whether they mark the object as not being on this plane."""
        return bool(self.solved and len(self.points) and not self.boxes)

    def same_paint(self, other: "PlaneStrokes") -> bool:
        same_place = self.position == other.position and np.array_equal(self.points, other.points)
        return (
            same_place and np.array_equal(self.inks, other.inks) and self.factors == other.factors
        )

    def crosses(self, box: Box) -> bool:
        return crosses(self.position, box)

    def lifted(self) -> np.ndarray:
        return lift_points(self.points, self.position)
