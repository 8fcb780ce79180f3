"""What an array's axes mean, and where its pixels lie."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from .units import ARBITRARY, MICROMETRES, PIXEL, TIMES, factor, unit_of

SPACE = "ZYX"
UNNAMED = "Q"
"""The letter of an axis whose meaning is not known."""

MOST_CHANNELS = 4
"""An unnamed axis that is longer is not guessed to hold channels."""

_LETTERS = {name: name[0].upper() for name in ("z", "y", "x", "t", "time", "c", "channel")}
_LETTERS |= {"ch": "C", "channels": "C", "c^": "C", "frame": "T", "r": "R", "position": "R"}


def letters(names: Sequence[Any]) -> str:
    """The axes' letters, from their names in a file or a layer."""
    return "".join(_LETTERS.get(str(name).strip().lower(), UNNAMED) for name in names)


@dataclass(frozen=True)
class Geometry:
    """The centre of the pixel at `index` lies at `origin + orientation @ (scale * index)`."""

    axes: str
    """A letter for each: Z, Y, X, T for time, C for channels, S for colours, R for positions."""
    scale: tuple[float, ...]
    """The step along each axis, in that axis's unit. It is negative where the axis is flipped."""
    units: tuple[str | None, ...]
    """A symbol from `units`, or None where the step is not known."""
    origin: tuple[float, ...]
    orientation: tuple[tuple[float, ...], ...] | None = None
    """A matrix whose columns are the axes' directions, unless that is the identity."""

    @classmethod
    def plain(cls, axes: str) -> Self:
        """With no pixel size."""
        return cls(axes, (1.0,) * len(axes), (None,) * len(axes), (0.0,) * len(axes))

    @classmethod
    def of(
        cls,
        axes: str,
        scale: Sequence[Any],
        units: Sequence[Any],
        origin: Sequence[float] | None = None,
    ) -> Self:
        """From a step and a unit per axis as files and layers give them. Any may be missing."""
        known = [step is not None and 0 < abs(float(step)) < math.inf for step in scale]
        steps = [float(step) if ok else 1.0 for step, ok in zip(scale, known, strict=True)]
        symbols = [unit_of(unit) if ok else None for unit, ok in zip(units, known, strict=True)]
        axes = "".join(
            "T" if unit in TIMES and axis in (UNNAMED, "Z") and "T" not in axes else axis
            for axis, unit in zip(axes, symbols, strict=True)
        )
        bare = [at for at, a in enumerate(axes) if a in SPACE + UNNAMED and known[at]]
        bare = [at for at in bare if symbols[at] is None]
        # Programs write a step of 1 with no unit when they know none.
        stretched = [at for at in bare if not math.isclose(abs(steps[at]), 1)]
        for at in bare if stretched and not MICROMETRES.keys() & symbols else stretched:
            symbols[at] = ARBITRARY
        start = [0.0] * len(axes) if origin is None else map(float, origin)
        return cls(axes, tuple(steps), tuple(symbols), tuple(start))

    @classmethod
    def by_letter(
        cls, steps: Mapping[str, tuple[Any, Any]], origin: Mapping[str, float] | None = None
    ) -> Self:
        """From a step and its unit by axis. The `origin` is in those units."""
        scale, units = zip(*steps.values(), strict=True)
        return cls.of("".join(steps), scale, units, [(origin or {}).get(a, 0) for a in steps])

    @classmethod
    def of_matrix(cls, axes: str, matrix: np.ndarray, units: Sequence[Any]) -> Self:
        """From the homogeneous matrix that takes an index to a position."""
        linear = matrix[:-1, :-1]
        scale = np.linalg.norm(linear, axis=0) * np.where(np.diag(linear) < -1e-12, -1, 1)
        found = cls.of(axes, scale.tolist(), units, matrix[:-1, -1].tolist())
        return found._turned(linear / found.scale)

    @classmethod
    def of_spacing(cls, spacing: Sequence[float], shape: Sequence[int]) -> Self:
        """From steps with no unit. The axes' names are guessed."""
        return cls.of(UNNAMED * len(spacing), spacing, [None] * len(spacing)).named(shape)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        rows = saved.get("orientation")
        fields = (tuple(saved[name]) for name in ("scale", "units", "origin"))
        return cls(saved["axes"], *fields, rows and tuple(map(tuple, rows)))  # type: ignore

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def matrix(self) -> np.ndarray:
        """Homogeneous, from an index to a position."""
        matrix = np.eye(len(self.axes) + 1)
        matrix[:-1, :-1] = np.multiply(self.orientation or matrix[:-1, :-1], self.scale)
        matrix[:-1, -1] = self.origin
        return matrix

    @property
    def spatial(self) -> list[int]:
        return [at for at, axis in enumerate(self.axes) if axis in SPACE]

    @property
    def unit(self) -> str | None:
        """That of `spacing`: the last unit of length, else `ARBITRARY`, else None."""
        lengths = [unit for unit in self.units if unit in MICROMETRES]
        return lengths[-1] if lengths else ARBITRARY if ARBITRARY in self.units else None

    @property
    def sizes(self) -> tuple[float | None, ...]:
        """The pixel's length along each axis, in `unit`; None where it has none, as in time."""
        return tuple(
            _rounded(abs(step) * factor(unit, self.unit)) if unit and unit not in TIMES else None
            for step, unit in zip(self.scale, self.units, strict=True)
        )

    @property
    def spacing(self) -> tuple[float, ...]:
        """For a segmenter. Along an axis with no length, slices are taken to be a pixel apart."""
        finest = min(filter(None, sizes := self.sizes), default=1.0)
        return tuple(size or finest for size in sizes)

    @property
    def is_calibrated(self) -> bool:
        """Whether all axes of space have a size in like units, so that lengths can be given."""
        units = {self.units[at] for at in self.spatial}
        return units <= MICROMETRES.keys() or units == {ARBITRARY}

    @property
    def is_placed(self) -> bool:
        """Whether it is moved, flipped or turned."""
        return any(self.origin) or min(self.scale) < 0 or self.orientation is not None

    def for_measuring(self) -> tuple[tuple[float, ...], str]:
        """The pixel size along the axes of space, and its unit. If any is unknown, in pixels."""
        space = self.part(self.spatial)
        if self.is_calibrated and space.unit:
            return space.spacing, space.unit
        return (1.0,) * len(space.axes), PIXEL

    def part(self, axes: Sequence[int], held: Mapping[int, int] | None = None) -> Self:
        """Of these axes in this order, with others `held` at an index."""
        start = [(held or {}).get(at, 0) for at in range(len(self.axes))]
        origin = self.matrix @ [*start, 1]
        part = type(self)(
            "".join(self.axes[at] for at in axes),
            tuple(self.scale[at] for at in axes),
            tuple(self.units[at] for at in axes),
            tuple(float(origin[at]) for at in axes),
        )
        if self.orientation is None or not axes:
            return part
        directions = np.array(self.orientation)[np.ix_(axes, axes)]
        # A tilted plane has no orientation in its own axes.
        keeps_lengths = np.allclose(np.linalg.norm(directions, axis=0), 1)
        return part._turned(directions) if keeps_lengths else part

    def extended(self, axes: str) -> Self:
        """With further axes at the end, of which nothing is known."""
        more, own = self.plain(axes), len(self.axes)
        directions = np.eye(own + len(axes))
        directions[:own, :own] = self.orientation or np.eye(own)
        return type(self)(
            self.axes + axes,
            self.scale + more.scale,
            self.units + more.units,
            self.origin + more.origin,
        )._turned(directions)

    def converted(self, unit: str) -> Self:
        """With all lengths in one unit."""
        if unit not in MICROMETRES:
            return self
        factors = [factor(own, unit) for own in self.units]
        return replace(
            self,
            scale=tuple(_rounded(x * by) for x, by in zip(self.scale, factors, strict=True)),
            units=tuple(unit if own in MICROMETRES else own for own in self.units),
            origin=tuple(_rounded(x * by) for x, by in zip(self.origin, factors, strict=True)),
        )

    def resized(self, sizes: Mapping[int, float], unit: str | None) -> Self:
        """With another pixel size along some axes. Flips stay, and so does the offset in pixels."""
        scale, units = list(self.scale), list(self.units)
        for at, size in sizes.items():
            scale[at], units[at] = math.copysign(size, scale[at]), unit
        sized = replace(self, scale=tuple(scale), units=tuple(units))
        offset = np.linalg.solve(self.matrix[:-1, :-1], self.origin)
        return replace(sized, origin=tuple(map(_rounded, sized.matrix[:-1, :-1] @ offset)))

    def sized_as(self, other: "Geometry") -> Self:
        """With the pixel size and the units of `other`."""
        return replace(
            self.resized(dict(enumerate(map(abs, other.scale))), None), units=other.units
        )

    def indices_in(self, other: "Geometry") -> np.ndarray:
        """The homogeneous matrix that takes an index here to one in `other`."""
        return np.linalg.solve(other.converted("µm").matrix, self.converted("µm").matrix)

    def coincides(self, other: "Geometry") -> bool:
        """Whether pixels of one index lie in one place. A size with no unit fits any unit."""
        if len(self.axes) != len(other.axes):
            return False
        has_units = self.unit in MICROMETRES and other.unit in MICROMETRES
        moved = self.indices_in(other) if has_units else np.linalg.solve(other.matrix, self.matrix)
        error = np.abs(moved - np.eye(len(moved)))
        return bool(error[:, :-1].max() < 1e-4 and error[:, -1].max() < 0.01)

    def named(self, shape: Sequence[int]) -> Self:
        """With a guess for each unnamed axis, by its place, its unit and its length."""
        axes = list(self.axes)

        def name(letter: str, candidates: list[int]) -> None:
            free = [at for at in candidates if axes[at] == UNNAMED]
            if free and letter not in axes:
                axes[free[-1]] = letter

        every = list(range(len(axes)))
        name("X", every)
        name("Y", every)
        name("Z", [at for at in every if self.units[at] in MICROMETRES and shape[at] > 1])
        name("Z", sorted(every, key=lambda at: min(shape[at], MOST_CHANNELS + 1)))
        name("T", [at for at in every if shape[at] > MOST_CHANNELS])
        for letter in "CTR":
            name(letter, every)
        kept = zip(axes, self.axes, self.units, strict=True)
        units = (None if old != new and new not in SPACE else unit for new, old, unit in kept)
        return replace(self, axes="".join(axes), units=tuple(units))

    def _turned(self, directions: np.ndarray) -> Self:
        if np.allclose(directions, np.eye(len(directions)), atol=1e-6):
            return self
        return replace(self, orientation=tuple(map(tuple, directions.tolist())))

    def __str__(self) -> str:
        sizes = " × ".join(f"{size:.4g}" if size else "?" for size in self.sizes)
        return f"pixels of {sizes} {self.unit}" if self.unit else "no pixel size"


def _rounded(length: float) -> float:
    """Without the last digits' noise, so that 0.04 µm is 40 nm."""
    return float(f"{length:.12g}")
