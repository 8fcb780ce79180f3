"""One block's fragments and their graph, as they are stored and drawn."""

from io import BytesIO
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.jit import kernel
from ...partition.linkage import Edges


class Nodes(NamedTuple):
    """An entry per fragment."""

    sizes: np.ndarray
    """In the image's pixels. Those beyond the block's core do not count."""
    owned: np.ndarray
    """Whether marks, or the labels under review, give it an id."""
    ids: np.ndarray
    walls: np.ndarray
    """Whether it lies where no object may go."""
    substance: np.ndarray
    """How likely its pixels are to lie inside an object, and not on membrane or background."""


class Tile(NamedTuple):
    labels: np.ndarray
    """The fragments, on the working grid."""
    origin: np.ndarray
    """Where that grid's corner lies in the image."""
    steps: np.ndarray
    interior: np.ndarray
    """A bit per pixel of the core: whether the cut puts it inside. Empty if no cut was made."""
    largest_kept: np.ndarray
    """The largest id that the given labels hold here."""
    nodes: Nodes
    borders: Edges
    links: Edges
    """Between sections."""

    def packed(self) -> bytes:
        from imagecodecs import zstd_encode  # slow to import

        with BytesIO() as file:
            np.savez(file, *self[:-3], *self.nodes, *self.borders, *self.links)
            return bytes(zstd_encode(file.getvalue(), 1))

    @classmethod
    def unpacked(cls, data: bytes) -> "Tile":
        from imagecodecs import zstd_decode

        arrays = iter(np.load(BytesIO(zstd_decode(data))).values())
        plain = [next(arrays) for _ in cls._fields[:-3]]
        groups = [kind._make(next(arrays) for _ in kind._fields) for kind in (Nodes, Edges, Edges)]
        return cls._make([*plain, *groups])

    def on_grid(self, box: Box, strides: np.ndarray | None = None) -> list[np.ndarray]:
        """Per axis: where the pixels of `box` lie on the working grid, whose centres are whole."""
        strides = np.ones(len(box)) if strides is None else strides
        axes = zip(box, strides, self.origin, self.steps, self.labels.shape, strict=True)
        return [
            ((np.arange(span.start, span.stop, stride) + 0.5 - first) / step - 0.5).clip(0, n - 1)
            for span, stride, first, step, n in axes
        ]

    def nearest(self, box: Box, strides: np.ndarray | None = None) -> np.ndarray:
        """The fragments at the pixels of `box`."""
        return self.labels[np.ix_(*(np.rint(at).astype(int) for at in self.on_grid(box, strides)))]

    def in_image(self, cell: np.ndarray) -> np.ndarray:
        """The pixel at the centre of one of the working grid."""
        return (self.origin + (cell + 0.5) * self.steps).astype(int)

    def drawn(self, box: Box, values: np.ndarray) -> np.ndarray:
        """Each fragment's value over `box`, with smooth outlines. Zero yields to its neighbours."""
        places = [np.zeros(1), *self.on_grid(box)][-3:]
        labels = self.labels.reshape(-1, *self.labels.shape[-2:])
        return _interpolated(labels, values, *places).reshape(boxes.shape_of(box))


@kernel
def _interpolated(
    labels: np.ndarray, values: np.ndarray, zs: np.ndarray, ys: np.ndarray, xs: np.ndarray
) -> np.ndarray:
    """Each pixel takes the value that has most weight in linear interpolation."""
    result = np.empty((zs.size, ys.size, xs.size), values.dtype)
    width, lefts = labels.shape[2], xs.astype(np.uintp)
    first, last = int(xs[0]), min(int(xs[-1]) + 2, width)
    rows, row_weights = np.zeros((4, width + 1), values.dtype), np.empty(4)
    plain = np.empty(width, np.bool_)
    for k, z in enumerate(zs):
        for j, y in enumerate(ys):
            count = 0
            for corner in range(4):
                down, on = corner // 2, corner % 2
                weight = abs(1 - down - z % 1) * abs(1 - on - y % 1)
                if weight > 0:
                    line, row = labels[int(z) + down, int(y) + on], rows[count]
                    for x in range(first, last):
                        row[x] = values[line[x]]
                    row[last], row_weights[count] = row[last - 1], weight
                    count += 1
            plain[first:last] = True
            for r in range(count):
                for x in range(first, last):
                    plain[x] &= (rows[r, x] == rows[0, x]) & (rows[r, x + 1] == rows[0, x])
            for i in range(xs.size):
                x = lefts[i]
                best, most = rows[0, x], 0.0
                if not plain[x]:
                    right = xs[i] - x
                    for corner in range(2 * count):
                        value, total = rows[corner // 2, np.intp(x) + corner % 2], 0.0
                        for r in range(count):
                            share = (1 - right) * (rows[r, x] == value)
                            total += row_weights[r] * (share + right * (rows[r, x + 1] == value))
                        if value != 0 and total > most:
                            best, most = value, total
                result[k, j, i] = best
    return result
