"""A learnt model's file: a NumPy `.npz` archive with a JSON header, and no pickle."""

import json
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

FORMAT, VERSION = "napari-graphcut-priors model", 1
LARGEST_BYTES = 2**28


class StoredModel(ABC):
    """What `learn` and `learn_layers` return."""

    kind: ClassVar[str]
    """Its name in the file."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its JSON values and its arrays."""

    @classmethod
    @abstractmethod
    def restored(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """From what `stored` gave. It may raise KeyError, TypeError or ValueError."""

    def to_bytes(self) -> bytes:
        values, arrays = self.stored()
        header = {"format": FORMAT, "version": VERSION, "kind": self.kind, "values": values}
        with BytesIO() as file:
            np.savez(file, header=np.array(json.dumps(header)), allow_pickle=False, **arrays)
            return file.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`. A failure leaves what was there."""
        partial = Path(path).with_name(f".{os.getpid()}.{Path(path).name}")
        try:
            partial.write_bytes(self.to_bytes())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def read_model(file: Any, name: str, kinds: list[type[StoredModel]]) -> StoredModel:
    """The model in a path or an open binary `file`, which errors call `name`."""
    damaged = f"{name} is damaged, or is no model. Learn the model again, or restore a copy."
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_BYTES:
                raise ValueError(damaged)
            arrays = {
                entry.removesuffix(".npy"): np.load(BytesIO(archive.read(entry)))
                for entry in archive.namelist()
            }
        header = json.loads(arrays.pop("header").item())
        known = {(FORMAT, kind.kind): kind for kind in kinds}
        if header["version"] <= VERSION:
            return known[header["format"], header["kind"]].restored(header["values"], arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise ValueError(damaged) from error
    raise ValueError(f"{name} was saved by a newer release. Upgrade napari-graphcut-priors.")
