"""Tables, point lists and settings in text files."""

import csv
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from ..methods.common.marks import Marks
from .writing import replacing

POINT_LISTS = (".csv", ".tsv", ".txt")

_ID_NAMES = ("id", "label")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"(grand |sub)?(total|sum|mean|average|median|count):?", re.IGNORECASE)
_PIXELS = re.compile(r"\s*[(\[](px|pixels?)[)\]]$")


def write_table(path: Path, table: Any) -> None:
    """A pandas table as CSV. Text that a spreadsheet would run gets an apostrophe before it."""
    safe = table.rename(columns=_inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map({text: _inert(text) for text in safe[name].unique()})
    with replacing(path) as partial:
        # The byte-order mark makes Excel read "µm". Quotes keep a semicolon from starting a cell.
        safe.to_csv(partial, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _inert(value: Any) -> Any:
    risky = isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@]", value)
    return f"'{value}" if risky else value


def read_settings(path: Path) -> dict[str, Any]:
    """The one JSON object in a file."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, value in pairs:
            if values.setdefault(name, value) is not value and values[name] != value:
                raise ValueError(f"{name} is given twice")
        return values

    try:
        settings = json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(settings, dict):
        raise ValueError(f'{path} must hold one JSON object, such as {{"name": 1.5}}.')
    return settings


def read_points(path: Path, axes: str) -> Marks:
    """Pixel coordinates under a header of `axes` or of napari's axis-0, axis-1 and so on.

    The ids come from a column `id` or `label`. Without one, the points are numbered from 1.
    """
    points, ids, marks = [], [], set()
    for line, cells in _records(path, axes):
        for name, text in cells.items():
            if not _NUMBER.fullmatch(text):
                raise ValueError(f"{path}, line {line}: {name} is {text!r}. Give a plain number.")
            marks |= set(text) & set(".,")
        if grouped := [t for t in cells.values() if _GROUPED.fullmatch(t) and "," in marks]:
            raise ValueError(
                f"{path}, line {line}: {grouped[0]} may be a fraction or thousands. Write "
                "decimal points, and no thousands separators."
            )
        numbers = [Decimal(text.replace(",", ".")) for text in cells.values()]
        points.append([float(number) for number in numbers[: len(axes)]])
        label = numbers[-1] if len(numbers) > len(axes) else Decimal(len(points))
        # A spreadsheet shortens a long id to a form such as 9.0072E+15.
        if label != int(label) or not 0 <= label < 2**64 or int(label.as_tuple().exponent) > 0:
            raise ValueError(f"{path}, line {line}: {label} is no id. Give a whole number in full.")
        ids.append(int(label))
    return Marks(
        np.reshape(points, (-1, len(axes))), np.array(ids, np.min_scalar_type(max(ids, default=0)))
    )


def _records(path: Path, axes: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number, and its coordinates followed by its id."""
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    start, delimiter, header, wanted = _header(path, lines, axes)
    columns = {name: header.index(name) for name in wanted}
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    numbered = False
    try:
        for row in reader:
            cells, line = [cell.strip() for cell in row], start + 1 + reader.line_num
            is_comment = "".join(cells)[:1] == "#" and not any(map(_NUMBER.fullmatch, cells))
            if not any(cells) or is_comment or list(map(_name, cells)) == header:
                continue
            if any(cells[len(header) :]):
                raise ValueError(
                    f"{path}, line {line} has more cells than the header. Write decimal points."
                )
            # In any language, a spreadsheet's last row has a word where the others are numbered.
            is_number = bool(_NUMBER.fullmatch(cells[0]))
            renamed = numbered and cells[0] and not is_number and 0 not in columns.values()
            if renamed or any(map(_SUMMARY.fullmatch, cells)):
                raise ValueError(f"{path}, line {line} looks like a total, not a point. Delete it.")
            numbered = is_number
            cells += [""] * len(header)
            yield line, {name: cells[at] for name, at in columns.items()}
    except csv.Error as error:
        raise ValueError(f"{path}, line {start + 1 + reader.line_num}: {error}.") from None


def _name(cell: str) -> str:
    return _PIXELS.sub("", cell.strip("# \t\xa0").lower())


def _header(path: Path, lines: list[str], axes: str) -> tuple[int, str, list[str], list[str]]:
    """The first line that names the coordinates: its place, delimiter, names and those to read."""
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            header = list(map(_name, cells))
            for names in (list(axes.lower()), [f"axis-{n}" for n in range(len(axes))]):
                if not set(names) <= set(header):
                    continue
                if len(axes) == 2 and {"z", "axis-2"} & set(header):
                    raise ValueError(f"{path} holds 3D points, but the image is 2D. Leave out z.")
                ids = [name for name in header if name in _ID_NAMES]
                if len(ids) > 1 or any(header.count(name) > 1 for name in names):
                    raise ValueError(
                        f"{path} has two columns for one axis or for the id. Keep one."
                    )
                return start, delimiter, header, names + ids
    raise ValueError(
        f"{path} has no header that names the columns {', '.join(axes.lower())}. Add one, with "
        "coordinates in pixels, and save the file as CSV in UTF-8."
    )
