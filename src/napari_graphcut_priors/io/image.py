"""An array from a file, with its axes and pixel size."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

UNNAMED = "Q"
"""The letter of an axis that the file does not name."""

ARBITRARY = "arbitrary"
"""The unit of a pixel size that came without one."""

MICROMETRES = {"Å": 1e-4, "pm": 1e-6, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
UNIT_NAMES = {
    "Å": "angstrom",
    "pm": "picometer",
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
}
_SPELLINGS = (
    {name: unit for unit, name in UNIT_NAMES.items()}
    | {unit.casefold(): unit for unit in UNIT_NAMES}
    | {"um": "µm", "micron": "µm", "\\u00b5m": "µm", "\\u00c5": "Å"}
)


def unit_of(text: Any) -> str | None:
    """The symbol of a unit of length, however files spell it; None if it is none."""
    return _SPELLINGS.get(str(text).strip().casefold().replace("metre", "meter").removesuffix("s"))


@dataclass(frozen=True, eq=False)
class FileImage:
    array: Any
    axes: str
    """A letter for each: Z, Y, X, T for time, C for channels, S for colours, R for positions."""
    sizes: dict[str, float] = field(default_factory=dict)
    """The pixel size along those axes for which it is known."""
    unit: str | None = None
    stored: tuple[tuple[int, ...], str] = ((), "")
    """The shape and axes in the file, without channels, from which its masks take their axes."""

    @classmethod
    def of(cls, array: Any, axes: str, lengths: dict[str, tuple[Any, Any]]) -> Self:
        """With a size and a unit by axis, as files give them. Either may be missing."""
        known = {
            axis: (float(size), unit_of(unit))
            for axis, (size, unit) in lengths.items()
            if axis in "ZYX" and size is not None and 0 < float(size) < float("inf")
        }
        if "X" not in known or "Y" not in known:
            return cls(array, axes)
        if (common := known["X"][1]) is None:
            sizes = {axis: size for axis, (size, _) in known.items()}
            flat = set(sizes.values()) == {1}  # what programs write when they know no size
            return cls(array, axes) if flat else cls(array, axes, sizes, ARBITRARY)
        factors = {
            axis: MICROMETRES[u] / MICROMETRES[common] for axis, (_, u) in known.items() if u
        }
        sizes = {axis: float(f"{known[axis][0] * by:.7g}") for axis, by in factors.items()}
        return cls(array, axes, sizes, common)

    @property
    def channel_axis(self) -> int | None:
        return self.axes.index("C") if "C" in self.axes else None

    @property
    def grid(self) -> str:
        """The axes of this image's labels."""
        return self.axes.replace("C", "")

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """For a segmenter. Along an axis of unknown size, slices are taken to be a pixel apart."""
        if not self.sizes:
            return None
        return tuple(self.sizes.get(axis, min(self.sizes.values())) for axis in self.grid)

    def with_spacing(self, spacing: Sequence[float], unit: str) -> Self:
        if len(spacing) != len(self.grid) or not all(0 < size < float("inf") for size in spacing):
            raise ValueError(
                f"--spacing must be {len(self.grid)} positive numbers, for the axes {self.grid}."
            )
        return replace(self, sizes=dict(zip(self.grid, spacing, strict=True)), unit=unit)

    def converted(self, unit: str) -> Self:
        """With the pixel size in another unit, if it has one to convert from."""
        if self.unit not in MICROMETRES:
            return self
        factor = MICROMETRES[self.unit] / MICROMETRES[unit]
        return replace(self, sizes={a: size * factor for a, size in self.sizes.items()}, unit=unit)

    def __str__(self) -> str:
        text = f"axes {self.axes} of {' × '.join(map(str, self.array.shape))}"
        sizes = " × ".join(f"{self.sizes[a]:.4g}" if a in self.sizes else "?" for a in self.grid)
        return f"{text}, pixels of {sizes} {self.unit}" if self.sizes else f"{text}, no pixel size"
