"""A folder of planes as one image. The numbers in their names say where each belongs."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..image.geometry import MOST_CHANNELS, UNNAMED, letters
from .arrays import stacked
from .image import StoredImage

_NUMBER = re.compile(r"([a-z]*)[-_ =]?(\d+)")
_WORDS = {"w": "c", "chan": "c", "slice": "z", "pos": "r", "xy": "r", "r": ""}
"""What programs write before a number, besides the axes' own names. An r is a row."""


def read_folder(paths: list[Path], read: Callable[[Path], StoredImage]) -> StoredImage:
    if not paths:
        raise ValueError("the folder holds no TIFF, PNG or JPEG slices, and is no Zarr")
    if len({re.sub(r"\d+", "0", path.stem.lower()) for path in paths}) > 1:
        raise ValueError(
            "the names of its images differ in more than their numbers, so they may not be one "
            "stack. Keep one stack's slices in a folder of their own"
        )
    axes, counts, paths = _ordered(paths)
    first = read(paths[0])

    @lru_cache(2 * MOST_CHANNELS)
    def plane(at: int) -> Any:
        array = (read(paths[at]) if at else first).array
        if (array.shape, array.dtype) != (first.array.shape, first.array.dtype):
            raise ValueError(
                f"{paths[at]} is {array.dtype} of shape {array.shape}, but {paths[0].name} is "
                f"{first.array.dtype} of shape {first.array.shape}. Give slices that are alike."
            )
        return array

    def nested(counts: list[int], start: int) -> Any:
        if not counts:
            return plane(start)
        return stacked(counts[0], lambda at: nested(counts[1:], start + at * math.prod(counts[1:])))

    # A plane's own header cannot know how far away the next file is.
    own = [at for at, axis in enumerate(first.described.axes) if axis in first.axes]
    described = first.described.part(own)
    return replace(first, array=nested(counts, 0), axes=axes + first.axes, described=described)


def _ordered(paths: list[Path]) -> tuple[str, list[int], list[Path]]:
    """The axes that the names span, their lengths, and the files with the last axis fastest."""
    found = {path: _NUMBER.findall(path.stem.lower()) for path in sorted(paths)}
    numbers = {path: [int(number) for _, number in pairs] for path, pairs in found.items()}
    names = letters([_WORDS.get(word, word) for word, _ in found[paths[0]]])

    def count(fields: list[int]) -> int:
        return len({tuple(own[at] for at in fields) for own in numbers.values()})

    varying = [at for at in range(len(names)) if count([at]) > 1]
    if count(varying) < len(paths):
        raise ValueError("two of its images have the same numbers. Keep one file for each plane")
    # A number that tells all files apart makes the others, such as dates, no axes.
    whole = [at for at in varying if count([at]) == len(paths)]
    named = [at for at in (whole[:1] or varying) if names[at] in "TZCR"]
    axes = [(names[at], [at]) for at in named]
    if rest := [] if whole and named else [at for at in varying if at not in named]:
        last = count(rest[-1:])
        may_be_channels = last <= MOST_CHANNELS and 1 < count(rest[:-1]) == count(rest) / last
        groups = [rest[:-1], rest[-1:]] if may_be_channels else [rest]
        axes += [(UNNAMED, fields) for fields in groups]
    axes = axes or [(UNNAMED, [])]
    counts = [count(fields) for _, fields in axes]
    if math.prod(counts) != len(paths):
        raise ValueError(
            f"its names span {' × '.join(map(str, counts))} planes, but it holds {len(paths)}. Add "
            "those that are missing"
        )
    order = [at for _, fields in axes for at in fields]
    ordered = sorted(paths, key=lambda path: [numbers[path][at] for at in order])
    return "".join(letter for letter, _ in axes), counts, ordered
