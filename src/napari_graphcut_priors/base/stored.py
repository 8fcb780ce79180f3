"""Which parts of an array can hold anything but zeros."""

import re
import sys
from typing import Any

from . import boxes
from .blocks import Block, Blocks


def filled_blocks(array: Any, blocks: Blocks) -> set[Block]:
    """For zarr, those that touch a stored chunk, so that an empty terabyte costs nothing."""
    if own := getattr(array, "filled_blocks", None):
        return own(blocks)
    zarr = sys.modules.get("zarr")
    if zarr is None or not isinstance(array, zarr.Array) or array.fill_value:
        return set(blocks.touching())
    prefix = f"{array.path}/" if array.path else ""

    async def keys() -> list[str]:
        return [key.removeprefix(prefix) async for key in array.store.list_prefix(prefix)]

    chunks = Blocks(array.shape, array.shards or array.chunks)
    found: set[Block] = set()
    for key in zarr.core.sync.sync(keys()):
        if re.fullmatch(r"(c[./])?\d+([./]\d+)*", key):
            box = chunks.box(tuple(map(int, re.findall(r"\d+", key))))
            found.update(blocks.touching(boxes.overlap(box, boxes.whole(array.shape))))
    return found
