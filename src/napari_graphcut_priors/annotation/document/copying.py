"""A document on a copy of labels that cannot be written to."""

import math
from typing import Any

import numpy as np

from ...base.blocks import Block, Blocks
from ...base.stored import filled_blocks
from .document import Document, blank
from .image import Image

MAX_PIXELS = 2**33


def copied(labels: Any, image: Image) -> Document:
    shape = tuple(labels.shape)
    blocks = Blocks.of(shape)
    candidates = filled_blocks(labels, blocks)
    if len(candidates) * math.prod(blocks.sides) > MAX_PIXELS:
        raise ValueError(
            f"Labels of over {MAX_PIXELS:,} pixels are too large to copy. "
            "Open them as a writable zarr array."
        )
    copy = blank(shape, labels.dtype)
    filled: list[Block] = []
    # Slabs as deep as the source's chunks, so that each of those is read once or so.
    chunks = getattr(labels, "chunks", None) or blocks.sides
    depth = [int(np.max(sizes)) for sizes in chunks]  # dask and xarray list every chunk's size
    slabs = Blocks(shape, (*(min(n, 128) for n in depth[:-2]), *blocks.sides[-2:]))
    for slab in {s for block in candidates for s in slabs.touching(blocks.box(block))}:
        if (values := np.asarray(labels[slabs.box(slab)])).any():
            copy[slabs.box(slab)] = values
            filled += blocks.touching(slabs.box(slab))
    return Document(image, copy, filled)
