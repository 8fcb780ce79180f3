"""Where tiles wait until all blocks are done: in memory, or in a folder that outlasts a crash."""

import os
import re
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ...base.blocks import Block
from .tile import Tile

_MOST_HELD, _MOST_BYTES = 64, 2**29
_NAME = re.compile(r"(?P<block>[\d-]+)\.(?P<digest>[0-9a-f]{16})\.(?P<state>tile|partial)")


class TileStore:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._tiles: dict[Block, bytes | Path] = {}
        self._stored: dict[str, set[str]] = defaultdict(set)
        self._unpacked: dict[Block, Tile] = {}
        """The most recently used come last."""
        self._lock = threading.Lock()
        if folder is not None:
            for found in self._files():
                if found["state"] == "tile":
                    self._stored[found["block"]].add(found["digest"])

    def digests(self, block: Block) -> set[str] | None:
        """Of the tiles that earlier runs left for this block. None if tiles are not stored."""
        return None if self.folder is None else self._stored[_name(block)]

    def put(self, block: Block, digest: str, packed: bytes) -> None:
        """An empty tile stands for the stored one with that digest."""
        if self.folder is None:
            self._tiles[block] = packed
            return
        self._tiles[block] = path = self.folder / f"{_name(block)}.{digest}.tile"
        if packed:
            self.folder.mkdir(exist_ok=True)
            with (partial := path.with_suffix(".partial")).open("wb") as file:
                file.write(packed)
                file.flush()
                os.fsync(file)
            partial.replace(path)

    def __getitem__(self, block: Block) -> Tile:
        with self._lock:
            held = self._unpacked
            held[block] = held.pop(block) if block in held else self._load(block)
            while (
                len(held) > _MOST_HELD or sum(t.labels.nbytes for t in held.values()) > _MOST_BYTES
            ):
                del held[next(iter(held))]
            return held[block]

    def clear(self) -> None:
        """Remove the folder's tiles, and the folder if it holds nothing else."""
        if self.folder is not None:
            for found in self._files():
                (self.folder / found.string).unlink()
            with suppress(OSError):
                self.folder.rmdir()

    def _load(self, block: Block) -> Tile:
        tile = self._tiles[block]
        return Tile.unpacked(tile.read_bytes() if isinstance(tile, Path) else tile)

    def _files(self) -> list[re.Match[str]]:
        assert self.folder is not None
        return [found for path in self.folder.glob("*") if (found := _NAME.fullmatch(path.name))]


def _name(block: Block) -> str:
    return "-".join(map(str, block))
