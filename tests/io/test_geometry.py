"""Axes, sizes and places, as each format's specification has them."""

import itertools
import json
from pathlib import Path

import h5py
import imageio.v3 as iio
import mrcfile
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io import files, formats
from napari_graphcut_priors.io.files import Layout

STACK = np.random.default_rng(0).integers(0, 256, (6, 20, 30)).astype(np.uint8)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(name, **layout):
    return files.open_image(Path(name), Layout(**layout))


@pytest.mark.parametrize("depth", [6, 5])
def test_each_ome_series_has_its_own_size(depth):
    positions = [(STACK[:depth], 0.65), (STACK // 2, 0.1)]
    with tifffile.TiffWriter("two.ome.tif") as file:
        for stack, size in positions:
            file.write(
                stack, metadata={"axes": "ZYX", "PhysicalSizeX": size, "PhysicalSizeY": size}
            )
    for at, (stack, size) in enumerate(positions):
        image = opened("two.ome.tif", select={"R": at})
        assert np.array_equal(image.array, stack)
        assert image.geometry.sizes == (None, size, size)
    with pytest.raises(ValueError, match="--select R=0"):
        opened("two.ome.tif")


def test_imagej_leaves_out_a_step_of_one_unit():
    metadata = {"axes": "ZYX", "unit": "micron", "xorigin": -30}
    tifffile.imwrite("a.tif", STACK, imagej=True, resolution=(10, 10), metadata=metadata)
    assert opened("a.tif").geometry == Geometry.of("ZYX", (1, 0.1, 0.1), ["um"] * 3, (0, 0, 3))


@pytest.mark.parametrize(("flags", "dtype"), [(0, np.uint8), (1, np.int8)])
def test_imod_says_whether_its_bytes_are_signed(flags, dtype):
    mrcfile.write("a.mrc", STACK.view(np.int8))
    with Path("a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(np.array([1146047817, flags], "<i4").tobytes())
    assert np.array_equal(opened("a.mrc").array, STACK.view(dtype))


@pytest.mark.parametrize(
    "name", ["cell_z{z:03}_c{c:03}.tif", "C{c}-well2-{z}.png", "a_w{c}_t{z}.tif"]
)
def test_channels_in_a_folder_are_no_slices(name):
    Path("planes").mkdir()
    for z, c in np.ndindex(3, 2):
        iio.imwrite(Path("planes", name.format(z=z + 9, c=c + 1)), STACK[2 * z + c])
    image = opened("planes")
    assert image.axes == ("TYXC" if "_t" in name else "ZYXC")
    assert np.array_equal(image.array, np.moveaxis(STACK.reshape(3, 2, 20, 30), 1, -1))
    Path("planes", name.format(z=10, c=2)).unlink()
    with pytest.raises(ValueError, match="missing"):
        opened("planes")


def test_nifti_labels_in_any_orientation_lie_on_their_image():
    affine = np.diag([0.5, -1, 3, 1])
    affine[:3, 3] = 7, 8, 9
    nibabel.save(scan := nibabel.Nifti1Image(STACK.T, affine), "image.nii")
    image = opened("image.nii")
    for order in itertools.permutations(range(3)):
        for flips in [(1, 1, 1), (-1, 1, 1), (1, -1, -1)]:
            nibabel.save(scan.as_reoriented(np.column_stack([order, flips])), "labels.nii")
            labels = files.open_labels(Path("labels.nii"), like=image)
            assert np.array_equal(labels.array, STACK)
            assert labels.geometry.coincides(image.geometry)
    nibabel.save(nibabel.Nifti1Image(STACK.T, np.eye(4)), "labels.nii")  # its place was lost
    assert np.array_equal(files.open_labels(Path("labels.nii"), like=image).array, STACK)
    affine[0, 3] += 2
    nibabel.save(nibabel.Nifti1Image(STACK.T, affine), "labels.nii")
    with pytest.raises(ValueError, match="elsewhere"):
        files.open_labels(Path("labels.nii"), like=image)


TAGS = [{"key": key, "resolution": size} for key, size in zip("zyxc", (40, 4, 4, 0), strict=True)]


@pytest.mark.parametrize(
    ("data", "attributes", "axes"),
    [
        (STACK.T, {"resolution": [4, 4, 40]}, "XYZ"),
        (STACK.T, {"resolution": [4, 4, 40], "axes": "xyz"}, None),
        (STACK[None], {"voxel_size": [40, 4, 4]}, "CZYX"),
        (STACK, {"resolution": [0.04, 4, 4], "units": ["um", "nm", "nm"]}, None),
        (STACK[..., None], {"axistags": json.dumps({"axes": TAGS})}, None),
    ],
)
def test_hdf5_sizes_follow_the_stored_axes(data, attributes, axes):
    with h5py.File("raw.h5", "w") as file:
        file.create_dataset("raw", data=data).attrs.update(attributes)
    image = opened("raw.h5", axes=axes)
    assert np.array_equal(image.array, STACK)
    assert image.spacing == (40, 4, 4)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.zarr", "a.nii"])
@pytest.mark.parametrize("orientation", [np.eye(3), [[1, 0, 0], [0, 0.8, -0.6], [0, 0.6, 0.8]]])
def test_a_geometry_survives_every_output(name, orientation):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([np.multiply(orientation, (0.002, -0.5, 0.25)), (0.01, 200, 300)])
    geometry = Geometry.of_matrix("ZYX", matrix, ("mm", "um", "um"))
    files.write_image(Path(name), STACK, geometry)
    assert opened(name).geometry.coincides(geometry)
    assert opened(name, select={"Z": 2}).geometry.coincides(geometry.part([1, 2]))


def test_several_positions_fit_a_plain_tiff_only():
    labels, geometry = STACK.reshape(3, 2, 20, 30), Geometry.plain("TRYX")
    files.write_image(Path("a.tif"), labels, geometry)
    assert np.array_equal(opened("a.tif", select={"R": 1}).array, labels[:, 1])
    with pytest.raises(ValueError, match=r"Name the output \.tif"):
        files.write_image(Path("a.zarr"), labels, geometry)


def test_other_programs_can_read_the_origin():
    geometry = Geometry.of("ZYX", (2, 0.5, 0.5), ["um"] * 3, (10, 200, 300))
    for name in ("a.zarr", "a.ome.tif"):
        files.write_image(Path(name), STACK, geometry)
    (pyramid,) = zarr.open_group("a.zarr").attrs["ome"]["multiscales"]
    assert pyramid["datasets"][0]["coordinateTransformations"][1]["translation"] == [10, 200, 300]
    xml = tifffile.tiffcomment("a.ome.tif")
    plane = tifffile.xml2dict(xml)["OME"]["Image"]["Pixels"]["Plane"][1]
    assert [plane[f"Position{axis}"] for axis in "ZYX"] == [12, 200, 300]


def test_an_output_that_a_file_browser_has_shown_can_be_written_again():
    files.write_image(Path("a.zarr"), STACK)
    Path("a.zarr/.DS_Store").write_bytes(b"Bud1")
    files.write_image(Path("a.zarr"), STACK // 2)
    assert np.array_equal(files.read_labels(Path("a.zarr")), STACK // 2)


def test_a_large_picture_is_no_attack(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    iio.imwrite("a.png", STACK[0])
    assert np.array_equal(opened("a.png").array, STACK[0])
    assert Image.MAX_IMAGE_PIXELS == 10


def hdf5(name):
    with h5py.File(name, "w") as file:
        file["raw"] = STACK


@pytest.mark.parametrize("lazy_from", [0, 2**26])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.nii.gz", lambda name: nibabel.save(nibabel.Nifti1Image(STACK.T, np.eye(4)), name)),
        ("a.nii", lambda name: nibabel.save(nibabel.Nifti1Image(STACK.T, np.eye(4)), name)),
        ("a.zarr/c/4/0/0", lambda _: zarr.create_array("a.zarr", data=STACK, chunks=(1, 20, 30))),
        ("a.tif", lambda name: tifffile.imwrite(name, STACK)),
        (
            "a.tif",
            lambda name: tifffile.imwrite(name, STACK, imagej=True, metadata={"axes": "ZYX"}),
        ),
        ("a.tif", lambda name: tifffile.imwrite(name, STACK, compression="zlib", metadata=None)),
        ("a.ome.tif", lambda name: files.write_image(Path(name), STACK)),
        ("a.mrc", lambda name: mrcfile.write(name, STACK)),
        ("a.png", lambda name: iio.imwrite(name, STACK[0])),
        ("a.h5", hdf5),
    ],
)
def test_a_file_that_is_cut_short_gets_one_line(name, write, lazy_from, monkeypatch, caplog):
    monkeypatch.setattr(formats, "LAZY_FROM", lazy_from)
    write(name)
    whole, top = Path(name).read_bytes(), Path(name).parts[0]
    for share in (0.3, 0.6):
        Path(name).write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ValueError, match=f"^{top} cannot be read: [^\n]+$"):
            np.asarray(opened(top).array)
    assert not caplog.records
