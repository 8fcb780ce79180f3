"""Opens any supported file as it is stored. Each format's library is imported on first use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..base.memory import SMALLER, require
from ..base.stored import filled_blocks
from ..image.geometry import Geometry
from .arrays import Index, LazyArray
from .containers import contents, is_zarr, read_hdf5, read_zarr
from .folders import read_folder
from .image import StoredImage
from .tiff import read_tiff
from .volumes import read_mrc, read_nifti

LAZY_FROM = 64 * 2**20
"""In bytes. Smaller images are quicker to read whole than window by window."""

TIFF = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk")
JPEG = (".jpg", ".jpeg")
PICTURES = (".png", ".bmp", *JPEG)
HDF5 = (".h5", ".hdf5", ".hdf")
MRC = (".mrc", ".mrcs", ".map", ".rec", ".st", ".mrc.gz", ".map.gz")
NIFTI = (".nii", ".nii.gz")

_PILLOW = threading.Lock()


def has_suffix(path: Path, suffixes: str | tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def stem(path: Path) -> str:
    """Without any of an ending such as .ome.tif or .nii.gz."""
    return Path(path.name.removesuffix(".gz")).stem.removesuffix(".ome")


def is_image(path: Path) -> bool:
    """By its name; a folder may be a zarr array or hold slices."""
    return path.is_dir() or has_suffix(path, TIFF + PICTURES + HDF5 + MRC + NIFTI)


def on_disk(path: Path) -> Path:
    """The HDF5 file that a path such as `data.h5/volumes/raw` leads into; else the path."""
    return next((p for p in path.parents if has_suffix(p, HDF5) and p.is_file()), path)


def read_stored(path: Path, is_labels: bool, position: int | None = None) -> StoredImage:
    """`position` is the only index that will be used along an axis R."""
    if not on_disk(path).exists():
        raise FileNotFoundError(f"{path} does not exist.")
    with _naming(path):
        stored = _read(path, is_labels, position)
    source = stored.array

    def read(index: Index) -> Any:
        with _naming(path):
            return source[index]

    shape, filled = tuple(map(int, source.shape)), partial(filled_blocks, source)
    return replace(stored, array=LazyArray(shape, np.dtype(source.dtype), read, filled))


def images_in(path: Path) -> Iterator[list[Path]]:
    """For each image that a file holds, the paths of its levels, finest first."""
    with _naming(path):
        if has_suffix(path, HDF5):
            with extra("h5py").File(path, "r") as file:
                yield from contents(file, path)
        elif is_zarr(path):
            yield from contents(extra("zarr").open(path, mode="r"), path)
        else:
            yield [path]


def geometry_in_header(path: Path, shape: tuple[int, ...]) -> Geometry | None:
    """Of a TIFF or a Zarr that another reader has opened, if it has that `shape`, colours apart."""
    with suppress(OSError):
        return _geometry_in_header(path, path.stat().st_mtime_ns, shape)
    return None


@lru_cache(32)
def _geometry_in_header(path: Path, _modified: int, shape: tuple[int, ...]) -> Geometry | None:
    with suppress(ValueError), _naming(path):
        stored = read_zarr(path) if path.is_dir() else read_tiff(path, False, 0, 0)
        sizes = list(enumerate(stored.array.shape))
        # The layer may be the first of several positions, or one of the channels.
        for left_out in ("", "S", "R", "RS", "RSC"):
            kept = [(at, size) for at, size in sizes if stored.axes[at] not in left_out]
            if tuple(size for _, size in kept) == shape:
                return stored.geometry(stored.axes.replace("S", "C")).part([at for at, _ in kept])
    return None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        why = " ".join(str(error).split()).rstrip(".") or "it is damaged"
        raise ValueError(f"{path} cannot be read: {why}.") from error


def _read(path: Path, is_labels: bool, position: int | None) -> StoredImage:
    if path.is_dir() and is_zarr(path):
        return read_zarr(path)
    if path.is_dir():
        planes = [p for p in path.iterdir() if has_suffix(p, TIFF + PICTURES) and p.name[0] != "."]
        return read_folder(planes, partial(read_stored, is_labels=is_labels))
    if has_suffix(file := on_disk(path), HDF5):
        return read_hdf5(extra("h5py"), file, "/".join(path.relative_to(file).parts))
    if has_suffix(path, TIFF):
        return read_tiff(path, is_labels, LAZY_FROM, position)
    if has_suffix(path, MRC):
        return read_mrc(extra("mrcfile"), path)
    if has_suffix(path, NIFTI):
        return read_nifti(extra("nibabel"), path)
    return _read_picture(path, is_labels)


def extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ValueError(f"this format needs {name}, which `pip install {name}` adds") from None


def _read_picture(path: Path, is_labels: bool) -> StoredImage:
    from PIL import Image

    if is_labels and has_suffix(path, JPEG):
        raise ValueError("JPEG compression changes ids. Save labels and marks as PNG or TIFF")
    with _PILLOW:  # its limit on pixels is a web server's. Ours is the free memory
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            picture = Image.open(path)
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    with picture:
        require(4 * picture.width * picture.height * len(picture.getbands()), "it", SMALLER)
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
            import imagecodecs

            array = imagecodecs.png_decode(path.read_bytes())  # Pillow would cut 16 bits to 8
        elif picture.mode in ("CMYK", "YCbCr") or (picture.mode == "P" and not is_labels):
            array = np.array(picture.convert("RGB"))
        else:
            array = np.array(picture)
    return StoredImage(array, "YXS"[: array.ndim])
