"""Files as programs save them, read and written."""

import os
import sys
from pathlib import Path

import h5py
import imagecodecs
import imageio.v3 as iio
import mrcfile
import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from PIL import Image

from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io import files, formats
from napari_graphcut_priors.io.arrays import LazyArray
from napari_graphcut_priors.io.files import Layout

STACK = np.random.default_rng(0).integers(0, 3000, (12, 20, 30)).astype(np.uint16)
GREY = (STACK[0] % 256).astype(np.uint8)
SIZED = Geometry.of("ZYX", (2, 0.5, 0.25), ["µm"] * 3)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[False, True], ids=["small", "large"])
def lazy(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(formats, "LAZY_FROM", 0)
    return request.param


def imagej(path, **options):
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": 2}
    tifffile.imwrite(path, STACK, imagej=True, resolution=(4, 2), metadata=metadata, **options)


def ome(path):
    sizes = {"PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm"}
    sizes |= {"PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    tifffile.imwrite(path, STACK, compression="lzw", metadata={"axes": "ZYX"} | sizes)


def old_ome_zarr(path):
    axes = [{"name": "t"}, {"name": "c"}, *({"name": a, "unit": "micrometer"} for a in "zyx")]
    scale = [{"type": "scale", "scale": [1, 1, 2, 0.5, 0.25]}]
    pyramid = {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": scale}]}
    root = Path(path.parts[0])
    group = zarr.create_group(root, zarr_format=2, attributes={"multiscales": [pyramid]})
    group.create_array("s0", data=STACK[None, None])


def hdf5(path):
    with h5py.File(path.parts[0], "w") as file:
        file.create_dataset("volumes/raw", data=STACK).attrs["element_size_um"] = 2, 0.5, 0.25


def mrc(path):
    mrcfile.write(path, STACK, voxel_size=(2500, 5000, 20000))


def nifti(path):
    image = nibabel.Nifti1Image(STACK.T, np.diag([0.25e-3, 0.5e-3, 2e-3, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def folder(path):
    path.mkdir()
    (path / "._slice1.png").write_text("left by macOS")
    for number, plane in enumerate(STACK, 1):
        iio.imwrite(path / f"slice{number}.png", plane)


def page_by_page(path):
    for plane in STACK:
        tifffile.imwrite(path, plane, append=True)


def ours(path):
    files.write_image(path, STACK, SIZED)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.tif", imagej),
        ("a.TIF", lambda path: imagej(path, byteorder=">")),
        ("a.ome.tif", ome),
        ("a.zarr", old_ome_zarr),
        ("a.zarr/s0", old_ome_zarr),
        ("a.h5", hdf5),
        ("a.h5/volumes/raw", hdf5),
        ("a.mrc", mrc),
        ("a.map.gz", mrc),
        ("a.nii", nifti),
        ("a.nii.gz", nifti),
        ("a.tif", ours),
        ("a.ome.zarr", ours),
        ("a.nii.gz", ours),
        ("slices", folder),
        ("a.tif", page_by_page),
    ],
)
def test_every_format_gives_the_same_pixels_axes_and_size(name, write, lazy):
    write(Path(name))
    for image in (files.open_image(Path(name)), files.open_labels(Path(name))):
        assert isinstance(image.array, LazyArray) == lazy
        assert (image.axes, image.array.dtype) == ("ZYX", np.uint16)
        for window in (..., np.s_[3, 2:9], np.s_[1:11:3, ..., -2], np.s_[::-1], np.s_[[0, 2]]):
            assert np.array_equal(image.array[window], STACK[window])
        sized = write not in (folder, page_by_page)
        assert image.converted("µm").spacing == (pytest.approx((2, 0.5, 0.25)) if sized else None)


def test_a_large_folder_is_read_only_where_it_is_sliced(monkeypatch):
    monkeypatch.setattr(formats, "LAZY_FROM", 5000)
    folder(Path("slices"))
    iio.imwrite("slices/slice9.png", GREY[:5])
    stack = files.open_image(Path("slices")).array
    assert np.array_equal(stack[9:], STACK[9:])
    with pytest.raises(ValueError, match=r"slice9\.png"):
        stack[8]
    iio.imwrite("slices/slice1_mask.png", GREY)
    with pytest.raises(ValueError, match="may not be one stack"):
        files.open_image(Path("slices"))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
def test_grey_saved_as_colour_is_grey(name, mode):
    picture = Image.fromarray(GREY).convert(mode)
    if mode == "P":  # as an optimizer leaves it, in no order
        order = np.random.default_rng(0).permutation(256).astype(np.uint8)
        picture = Image.fromarray(np.argsort(order).astype(np.uint8)[GREY])
        picture.putpalette(order.repeat(3).tolist())
    picture.save(name)
    opened = files.open_image(Path(name))
    image, channel_axis = np.asarray(opened.array), opened.channel_axis
    assert channel_axis is None
    assert np.array_equal(image >> 8 * (image.itemsize - 1), GREY)
    assert np.array_equal(files.read_labels(Path(name)), np.array(picture) if mode == "P" else GREY)


def test_colours_keep_their_bits_and_are_no_labels():
    colours = np.ascontiguousarray(STACK[:3].transpose(1, 2, 0))
    Path("a.png").write_bytes(imagecodecs.png_encode(colours))
    assert np.array_equal(files.open_image(Path("a.png")).array, colours)
    with pytest.raises(ValueError, match="one id per pixel"):
        files.read_labels(Path("a.png"))
    iio.imwrite("a.jpg", GREY // 64)
    assert files.open_image(Path("a.jpg")).axes == "YX"
    with pytest.raises(ValueError, match="JPEG"):
        files.read_labels(Path("a.jpg"))


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_ids_are_exact(name, lazy):
    ids = np.array([[0, 2**24, 2**24 + 1, 2**53 + 1, 2**64 - 1]] * 2, np.uint64)
    files.write_image(Path(name), ids, Geometry.of("YX", (4.6, 4.6), ("nm", "nm")))
    read = files.open_labels(Path(name))
    assert (read.array[0].tolist(), read.spacing, read.unit) == (ids[0].tolist(), (4.6, 4.6), "nm")
    with pytest.raises(ValueError, match=r"\.zarr"):
        files.write_image(Path("a.ome.tif"), ids)
    tifffile.imwrite("float.tif", np.float32([[0, 1.99999, 70000]] * 2))
    assert files.read_labels(Path("float.tif"))[0].tolist() == [0, 2, 70000]
    tifffile.imwrite("float.tif", np.float32([[0, 1.5]] * 2))
    with pytest.raises(ValueError, match=r"float\.tif holds 1\.5"):
        files.read_labels(Path("float.tif"))


def test_ambiguous_axes_name_the_option(lazy):
    data = STACK.reshape(2, 6, 20, 30)
    tifffile.imwrite(path := Path("a.tif"), data)
    with pytest.raises(ValueError, match="--axes"):
        files.open_image(path)
    with pytest.raises(ValueError, match="--select T=0"):
        files.open_image(path, Layout("TZYX"))
    with pytest.raises(ValueError, match="--select T=2"):
        files.open_image(path, Layout("TZYX", select={"T": 2}))
    assert np.array_equal(files.open_image(path, Layout("TZYX", select={"T": 1})).array, data[1])
    for layout in (Layout("czyx"), Layout(channel_axis=0)):
        image = files.open_image(path, layout)
        assert image.axes == "ZYXC"
        assert np.array_equal(image.array, np.moveaxis(data, 0, -1))
    zarr.save("b.zarr", STACK[..., :3])
    with pytest.raises(ValueError, match="--axes YXC"):
        files.open_image(Path("b.zarr"))


def test_masks_are_arranged_as_their_image():
    tifffile.imwrite(path := Path("a.tif"), STACK)
    image = files.open_image(path, layout := Layout("XYZ"))
    assert np.array_equal(image.array, STACK.T)
    assert np.array_equal(files.open_labels(path, layout, image).array, STACK.T)
    tifffile.imwrite(masks := Path("b.tif"), STACK, imagej=True)
    assert np.array_equal(files.open_labels(masks, like=files.open_image(path)).array, STACK)


def test_unreadable_files_say_why(monkeypatch):
    with h5py.File("a.h5", "w") as file:
        file["raw"], file["labels"] = STACK, STACK
    with pytest.raises(ValueError, match=r"a\.h5/labels, a\.h5/raw"):
        files.open_image(Path("a.h5"))
    for name in ("a.tif", "a.png", "a.mrc", "a.nii", "b.h5"):
        Path(name).write_text("not an image")
        with pytest.raises(ValueError, match=f"{name} cannot be read"):
            files.open_image(Path(name))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ValueError, match="pip install h5py"):
        files.open_image(Path("a.h5"))


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_failed_write_leaves_the_old_result(name):
    def read(index):
        if 5 in np.atleast_1d(np.arange(len(STACK))[index[0]]):
            raise OSError("the disk is full")
        return STACK[index] + 1

    ours(Path(name))
    with pytest.raises(OSError, match="full"):
        files.write_image(Path(name), LazyArray(STACK.shape, STACK.dtype, read))
    assert np.array_equal(files.read_labels(Path(name)), STACK)
    files.write_image(Path(name), GREY)
    assert np.array_equal(files.read_labels(Path(name)), GREY)
    assert [path.name for path in Path().iterdir()] == [name]


def test_no_output_harms_an_input():
    ours(Path("a.zarr"))
    folder(Path("slices"))
    hdf5(Path("a.h5"))
    Path("link.tif").symlink_to("a.h5")
    for output, given in [
        ("a.zarr", "a.zarr/0"),
        ("a.zarr/labels.zarr", "a.zarr"),
        ("slices/out.tif", "slices"),
        ("link.tif", "a.h5/volumes/raw"),
    ]:
        with pytest.raises(ValueError, match="input"):
            files.check_output(Path(output), [Path(given)])
    old_ome_zarr(Path("other.zarr"))
    with pytest.raises(ValueError, match="other data"):
        ours(Path("other.zarr"))


def test_names_cannot_become_formulas():
    names = ["=1+1", "+a", "-b", "@c", "\t=d", " =e", "plain;=f", "µ"]
    files.write_table(Path("a.csv"), pd.DataFrame({"=name": names, "value": -1.5}))
    table = pd.read_csv("a.csv")
    assert table["'=name"].tolist() == [f"'{name}" for name in names[:6]] + names[6:]
    assert (table["value"] == -1.5).all()


@pytest.mark.parametrize(
    "text",
    [
        "y,x,id\n10,20.4,7\n30,40,9",
        "\ufeffMy cells\r\n\r\nLabel; X (px) ;Y (px);note\r\n7;20,4;10;a\r\n;;;\r\n9;40;30;\r\n",
        'index\taxis-0\taxis-1\tid\n0\t"10.0"\t20.4\t7.0\n# more\n1\t3e1\t40\t9\n',
    ],
)
def test_point_lists(text):
    Path("a.csv").write_bytes(text.encode())
    marks = files.read_points(Path("a.csv"), "YX")
    assert (marks.coordinates.tolist(), marks.ids.tolist()) == ([[10, 20], [30, 40]], [7, 9])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10,20\n", "no header"),
        ("y,x\n#DIV/0!,5\n", "line 2: y"),
        ("y,x\n10,\n", "line 2: x"),
        ("y,x\n10,5,20,5\n", "more cells"),
        ("y;x\n1,234;5\n", "thousands"),
        ("z,y,x\n1,2,3\n", "3D points"),
        ("y,x,id\n1,2,9.0072E+15\n", "no id"),
        ("name,y,x\na,32,24\nb,32,72\nTotal,64,96\n", "line 4 looks like a total"),
        ("index,y,x\n0,32,24\n1,32,72\nErgebnis,64,96\n", "line 4 looks like a total"),
    ],
)
def test_doubtful_point_lists_are_refused(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        files.read_points(Path("a.csv"), "YX")


@pytest.mark.parametrize(
    ("name", "described"),
    [
        ("EMD-3001.map", "ZYX of 25 × 43 × 73, pixels of 0.3925 × 0.4482 × 0.4587 Å"),
        ("EMD-3197.map", "ZYX of 20 × 20 × 20, pixels of 11.4 × 11.4 × 11.4 Å"),
        ("bigendian_uint16.tif", "YX of 1000 × 1200, no pixel size"),
        ("imagej_blobs.tif", "YX of 254 × 256, no pixel size"),
        ("imagej_rgb48.tif", "YXC of 512 × 672 × 3, pixels of 0.05149 × 0.05149 µm"),
        ("micromanager_hyperstack.ome.tif", "TYX of 10 × 256 × 256, pixels of ? × 5.23 × 5.23 µm"),
        ("ome_uint16.ome.tif", "YX of 1024 × 1024, pixels of 1 × 1 µm"),
        ("palette_fluorescence.TIF", "YX of 1006 × 1000, no pixel size"),
        ("palette_scribbles.png", "YXC of 371 × 513 × 3, no pixel size"),
        ("palette_stack_mri.tif", "ZYX of 27 × 128 × 128, no pixel size"),
    ],
)
def test_files_as_programs_saved_them(name, described, lazy):
    if "GRAPHCUT_PRIORS_DATA" not in os.environ:
        pytest.skip("GRAPHCUT_PRIORS_DATA is not set")
    path = Path(os.environ["GRAPHCUT_PRIORS_DATA"], "as-saved", name)
    image = files.open_image(path, Layout(select={"R": 1} if "micro" in name else {}))
    assert str(image) == f"axes {described}"
    assert np.ptp(image.array[...]) > 0
    if "scribbles" in name:
        assert np.unique(files.read_labels(path)).tolist() == [0, 1, 2]
