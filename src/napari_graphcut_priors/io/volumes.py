"""MRC, of electron microscopes, and NIfTI, of scanners. The caller imports their libraries."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..image.geometry import SPACE, UNNAMED, Geometry
from ..image.units import MICROMETRES, TIMES
from .arrays import LazyArray
from .image import StoredImage

_IMOD_STAMP = 1146047817
_IMOD_FIELDS = slice(152, 160)
"""The bytes of the header that hold imodStamp and imodFlags."""
_NIFTI_UNITS = {"µm": "micron", "mm": "mm", "m": "meter", "s": "sec", "ms": "msec", "µs": "usec"}


def read_mrc(mrcfile: Any, path: Path) -> StoredImage:
    opened = mrcfile.open if path.suffix.lower() == ".gz" else mrcfile.mmap
    with warnings.catch_warnings(action="ignore"), opened(path, permissive=True) as file:
        array, header, cell = file.data, file.header, file.voxel_size.item()
        if array is None:
            raise ValueError("its header does not fit its data")
        if isinstance(array, np.memmap):  # closing the file closes its own map
            array = np.memmap(path, array.dtype, "r", array.offset, array.shape)
    stamp, flags = np.frombuffer(header.tobytes()[_IMOD_FIELDS], header.mode.dtype)
    if array.dtype == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
        array = array.view(np.uint8)
    # Sections, rows and columns may run along any axes of the crystal's cell.
    along = [int(header[name]) for name in ("maps", "mapr", "mapc")]
    along = along if sorted(along) == [1, 2, 3] else [3, 2, 1]
    sizes, origin = ([values[n - 1] for n in along] for values in (cell, header.origin.item()))
    if stamp == _IMOD_STAMP and not flags & 4:  # IMOD's sign is the opposite of the standard's
        origin = [-at for at in origin]
    return StoredImage(array, "TZYX"[-array.ndim :], Geometry.of(SPACE, sizes, "ÅÅÅ", origin))


def read_nifti(nibabel: Any, path: Path) -> StoredImage:
    file = nibabel.load(path)
    stored, header = file.dataobj, file.header
    scaled_type = np.asarray(stored[(slice(0, 1),) * stored.ndim]).dtype
    array = LazyArray(stored.shape, scaled_type, stored.__getitem__)
    length, time = header.get_xyzt_units()
    zooms = (*header.get_zooms(), 1, 1, 1)[:4]
    matrix = np.diag([*zooms, 1.0])
    if is_located := bool(header["sform_code"] or header["qform_code"]):
        matrix[:3, [0, 1, 2, 4]] = file.affine[:3]
    matrix[3, 3] = matrix[3, 3] or 1
    described = Geometry.of_matrix("XYZT", matrix, [length] * 3 + [time])
    axes = "XYZTC".ljust(array.ndim, UNNAMED)[: array.ndim]
    return StoredImage(array, axes, described, is_located=is_located)


def write_nifti(nibabel: Any, path: Path, array: Any, geometry: Geometry) -> None:
    """The axes are in the order T, Z, Y, X, and any of them may be missing."""
    missing = "".join(axis for axis in "TZYX" if axis not in geometry.axes)
    full = geometry.extended(missing)
    full = full.part([full.axes.index(axis) for axis in "XYZT"])
    if full.unit in MICROMETRES:
        full = full.converted(full.unit if full.unit in _NIFTI_UNITS else "µm")
    values = np.asarray(array[(slice(None),)]).T
    values = values[:, :, None] if "Z" in missing and "T" not in missing else values
    affine = np.delete(np.delete(full.matrix, 3, 0), 3, 1)
    image = nibabel.Nifti1Image(values, affine, dtype=values.dtype)
    time = full.units[3] if full.units[3] in TIMES else None
    image.header.set_xyzt_units(_NIFTI_UNITS.get(full.unit or ""), _NIFTI_UNITS.get(time or ""))
    image.header["pixdim"][4] = abs(full.scale[3])
    nibabel.save(image, path)
