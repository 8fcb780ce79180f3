"""Opens any supported file as it is stored. Each format's library is imported on first use."""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import LazyArray, stacked
from .containers import is_zarr, read_hdf5, read_zarr
from .image import UNNAMED, FileImage
from .tiff import read_tiff

LAZY_FROM = 64 * 2**20
"""In bytes. Smaller images are quicker to read whole than window by window."""

TIFF = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk")
JPEG = (".jpg", ".jpeg")
PICTURES = (".png", ".bmp", *JPEG)
HDF5 = (".h5", ".hdf5", ".hdf")
MRC = (".mrc", ".mrcs", ".map", ".rec", ".st", ".mrc.gz", ".map.gz")
NIFTI = (".nii", ".nii.gz")


def has_suffix(path: Path, suffixes: str | tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def is_image(path: Path) -> bool:
    """By its name; a folder may be a zarr array or hold slices."""
    return path.is_dir() or has_suffix(path, TIFF + PICTURES + HDF5 + MRC + NIFTI)


def on_disk(path: Path) -> Path:
    """The HDF5 file that a path such as `data.h5/volumes/raw` leads into; else the path."""
    return next((p for p in path.parents if has_suffix(p, HDF5) and p.is_file()), path)


def read_stored(path: Path, is_labels: bool) -> FileImage:
    if not on_disk(path).exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        return _read(path, is_labels)
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"{path} cannot be read: {str(error).rstrip('.')}.") from error


def _read(path: Path, is_labels: bool) -> FileImage:
    if path.is_dir():
        return read_zarr(path) if is_zarr(path) else _read_folder(path, is_labels)
    if has_suffix(file := on_disk(path), HDF5):
        return read_hdf5(_extra("h5py"), file, "/".join(path.relative_to(file).parts))
    if has_suffix(path, TIFF):
        return read_tiff(path, is_labels, LAZY_FROM)
    if has_suffix(path, MRC):
        return _read_mrc(path)
    if has_suffix(path, NIFTI):
        return _read_nifti(path)
    return _read_picture(path, is_labels)


def _extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ValueError(f"this format needs {name}, which `pip install {name}` adds") from None


def _read_picture(path: Path, is_labels: bool) -> FileImage:
    from PIL import Image

    if is_labels and has_suffix(path, JPEG):
        raise ValueError("JPEG compression changes ids. Save labels and marks as PNG or TIFF")
    with Image.open(path) as picture:
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
            import imagecodecs

            array = imagecodecs.png_decode(path.read_bytes())  # Pillow would cut 16 bits to 8
        elif picture.mode in ("CMYK", "YCbCr") or (picture.mode == "P" and not is_labels):
            array = np.array(picture.convert("RGB"))
        else:
            array = np.array(picture)
    return FileImage(array, "YXS"[: array.ndim])


def _read_folder(path: Path, is_labels: bool) -> FileImage:
    from natsort import natsorted, ns

    found = [p for p in path.iterdir() if has_suffix(p, TIFF + PICTURES) and p.name[0] != "."]
    if not (slices := natsorted(found, key=lambda p: p.stem, alg=ns.IGNORECASE)):
        raise ValueError("the folder holds no TIFF, PNG or JPEG slices, and is no Zarr")
    if len({"".join(c for c in p.stem.lower() if not c.isdigit()) for p in slices}) > 1:
        raise ValueError(
            "the names of its images differ in more than their numbers, so they may not be one "
            "stack. Keep one stack's slices in a folder of their own"
        )
    first = read_stored(slices[0], is_labels)

    @lru_cache(4)
    def part(at: int) -> Any:
        array = (read_stored(slices[at], is_labels) if at else first).array
        if (array.shape, array.dtype) != (first.array.shape, first.array.dtype):
            raise ValueError(
                f"{slices[at]} is {array.dtype} of shape {array.shape}, but {slices[0].name} is "
                f"{first.array.dtype} of shape {first.array.shape}. Give slices that are alike."
            )
        return array

    sizes = {axis: size for axis, size in first.sizes.items() if axis in first.axes}
    return replace(first, array=stacked(len(slices), part), axes=UNNAMED + first.axes, sizes=sizes)


def _read_mrc(path: Path) -> FileImage:
    mrcfile = _extra("mrcfile")
    with (mrcfile.open if has_suffix(path, ".gz") else mrcfile.mmap)(path, permissive=True) as file:
        array, header, cell = file.data, file.header, file.voxel_size.item()
        if array is None:
            raise ValueError("its header does not fit its data")
        if isinstance(array, np.memmap):  # closing the file closes its own map
            array = np.memmap(path, array.dtype, "r", array.offset, array.shape)
    # Sections, rows and columns may run along any axes of the crystal's cell.
    along = [int(header[name]) for name in ("maps", "mapr", "mapc")]
    along = along if sorted(along) == [1, 2, 3] else [3, 2, 1]
    lengths = {axis: (cell[n - 1], "Å") for axis, n in zip("ZYX", along, strict=True)}
    return FileImage.of(array, "TZYX"[-array.ndim :], lengths)


def _read_nifti(path: Path) -> FileImage:
    file = _extra("nibabel").load(path)
    stored, unit = file.dataobj, file.header.get_xyzt_units()[0]
    scaled_type = np.asarray(stored[(slice(0, 1),) * stored.ndim]).dtype
    zooms = zip("XYZ", file.header.get_zooms(), strict=False)
    array = LazyArray(stored.shape, scaled_type, stored.__getitem__)
    axes = "XYZTC".ljust(array.ndim, UNNAMED)[: array.ndim]
    return FileImage.of(array, axes, {axis: (size, unit) for axis, size in zooms})
