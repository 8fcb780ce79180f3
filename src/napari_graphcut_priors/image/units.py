"""Units of length and time, by their symbols."""

from typing import Any

ARBITRARY = "arbitrary"
"""The unit of a pixel size that came without one."""

PIXEL = "pixel"
"""The unit of measurements on an image with no pixel size."""

MICROMETRES = {"Å": 1e-4, "pm": 1e-6, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
TIMES = ("ns", "µs", "ms", "s", "min", "h", "d")

NAMES = {
    "Å": "angstrom",
    "pm": "picometer",
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
    "ns": "nanosecond",
    "µs": "microsecond",
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
    "h": "hour",
    "d": "day",
}
"""As OME-Zarr and napari spell them."""

_SPELLINGS = (
    {spelling: unit for unit, name in NAMES.items() for spelling in (name, f"{name}s")}
    | {unit.casefold(): unit for unit in NAMES}
    | {"um": "µm", "micron": "µm", "microns": "µm", "\\u00b5m": "µm", "\\u00c5": "Å"}
    | {"us": "µs", "usec": "µs", "msec": "ms", "sec": "s", "hr": "h"}
)


def unit_of(text: Any) -> str | None:
    """The symbol of a unit of length or time, however files spell it; None if it is neither."""
    return _SPELLINGS.get(str(text).strip().casefold().replace("metre", "meter"))


def factor(unit: str | None, to: str | None) -> float:
    """What converts a length to another unit; 1 unless both are units of length."""
    if unit in MICROMETRES and to in MICROMETRES:
        return MICROMETRES[unit] / MICROMETRES[to]
    return 1.0


def power(unit: str, exponent: int) -> str:
    """Such as "µm²"."""
    return unit + {1: "", 2: "²", 3: "³"}[exponent]
