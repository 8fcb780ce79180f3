import os
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from drawings import dab, ring
from layered import band
from PIL import Image

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.io.files import open_labels

IMAGE, SEEDS = ring()[0], 7 * dab((128, 128), (64, 64)).astype(np.uint8)


def run(line):
    main(line.split())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("image.tif", IMAGE)
    tifffile.imwrite("seeds.tif", SEEDS)


def test_settings_reach_the_function():
    run("em image.tif --seeds seeds.tif -o out.tif --boundary edge --no-clean-up")
    expected = gc.segment_em(IMAGE, SEEDS, boundary="edge", clean_up=False)
    assert np.array_equal(tifffile.imread("out.tif"), expected.labels)


def test_grey_saved_as_colour_and_palette_seeds_give_the_same_labels():
    iio.imwrite("image.png", np.dstack([IMAGE] * 3))
    seeds = Image.fromarray(SEEDS)
    seeds.putpalette(list(range(255, 0, -1)))
    seeds.save("seeds.png")
    run("em image.png --seeds seeds.png -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), gc.segment_em(IMAGE, SEEDS).labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.tif --seeds seeds.tif -o out.tif", "missing.tif"),
        ("image.tif --seeds seeds.tif -o seeds.tif", "is an input"),
        ("image.tif --seeds seeds.tif -o out.jpg", "TIFF"),
        ("image.tif --seeds seeds.tif -o out.tif --reach 9", "reach"),
    ],
)
def test_errors_are_one_line_and_change_no_file(arguments, message, capsys, tmp_path):
    with pytest.raises(SystemExit, match="1"):
        run(f"em {arguments}")
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["image.tif", "seeds.tif"]
    assert np.array_equal(tifffile.imread("seeds.tif"), SEEDS)


def test_the_demo_without_a_window_writes_a_picture_and_says_so():
    command = [sys.executable, "-m", "napari_graphcut_priors.cli", "demo"]
    said = subprocess.check_output(command, env=os.environ | {"QT_QPA_PLATFORM": "none"}, text=True)
    assert "No window opens" in said
    assert "graphcut-priors-demo.png" in said
    picture = iio.imread("graphcut-priors-demo.png")
    assert (picture[..., 0] != picture[..., 2]).sum() > 2000


def save(name, array, size=0.5, unit="um", axes="YX"):
    metadata = {"unit": unit, "axes": axes}
    tifffile.imwrite(name, array, imagej=True, resolution=(1 / size,) * 2, metadata=metadata)


@pytest.mark.parametrize("output", ["out.ome.tif", "out.zarr"])
def test_points_settings_and_the_pixel_size_come_from_files(output):
    save("image.tif", np.stack([IMAGE[::-1] * 0, IMAGE]), axes="TYX")
    Path("seeds.csv").write_text("x,y,id\n64,64,7\n")
    Path("settings.json").write_text('{"reach": 3, "boundary": "edge", "membrane_width": 3}')
    run(
        f"em image.tif --select T=1 --seeds seeds.csv --settings settings.json "
        f"--reach 1 -o {output}"
    )
    settings = {"boundary": "edge", "reach": 1, "membrane_width": 3}
    result = open_labels(Path(output))
    assert np.array_equal(
        result.array, gc.segment_em(IMAGE, gc.Marks([(64, 64)], 7), **settings).labels
    )
    assert (result.axes, result.spacing, result.unit) == ("YX", (0.5, 0.5), "µm")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"raech": 1}', "'raech' is no setting"),
        ('{"reach": 1, "reach": 2}', "twice"),
        ('{"reach": "far"}', "reach"),
        ("[1]", "one JSON object"),
        ('{"reach": 1,}', "line 1"),
    ],
)
def test_a_wrong_settings_file_is_explained(text, message, capsys):
    Path("settings.json").write_text(text)
    with pytest.raises(SystemExit, match="1"):
        run("em image.tif --seeds seeds.tif -o out.tif --settings settings.json")
    assert message in capsys.readouterr().err


def test_groups_are_measured_in_micrometres():
    for name, width in zip("abc", (40, 44, 20), strict=True):
        save(f"{name}.tif", band(0, width).astype(np.uint8))
    save("d.tif", band(0, 24).astype(np.uint8), 500, "nm")
    run(
        "measure thickness a.tif b.tif c.tif d.tif --layers 2 --groups =x =x y y -o rows.csv "
        "--means means.csv --tests tests.csv"
    )
    rows, means, tests = (pd.read_csv(f"{name}.csv") for name in ("rows", "means", "tests"))
    assert np.allclose(rows.groupby("file")["thickness"].mean(), [20, 22, 10, 12])
    assert means[["group", "unit"]].values.tolist() == [["'=x", "µm"], ["y", "µm"]]
    assert np.allclose(tests[["difference", "t"]], [-10, -10 / np.sqrt(2)])


def test_depth_and_density_take_the_images_pixel_size():
    tifffile.imwrite("labels.tif", labels := band(0, 40))
    save("image.tif", np.uint8([labels * 10, labels]), axes="CYX")
    run("measure depth labels.tif --image image.tif --layers 2 --sublayers 4 -o o.csv --map m.tif")
    assert pd.read_csv("o.csv")["mean"].tolist() == [20] * 4 + [2] * 4
    assert np.array_equal(tifffile.imread("m.tif"), gc.measure.sublayers(labels, 2, sublayers=4))
    Path("nuclei.csv").write_text("y,x\n120,30\n120,200\n5,5\n")
    run(
        "measure density labels.tif --image image.tif --nuclei nuclei.csv "
        "--layers 2 --window 999 -o o.csv"
    )
    assert pd.read_csv("o.csv")[["count", "area"]].values.tolist() == [[2, 20 * 120]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("thickness a.tif --layers 3 -o o.csv", "a.tif: Layer 3 has only one of its two borders"),
        ("thickness a.tif b.tif --layers 2 -o o.csv", "other units"),
        ("thickness a.tif --layers 2 -o o.csv --map a.tif", "is an input"),
        ("thickness a.tif --layers 2 -o o.csv --means o.csv", "same name"),
        ("thickness a.tif --layers two -o o.csv", "ids or ranges"),
        ("depth a.tif --layers 2 -o o.csv", "--image"),
    ],
)
def test_measure_explains_and_writes_nothing(arguments, message, capsys):
    save("a.tif", band(0, 40).astype(np.uint8))
    tifffile.imwrite("b.tif", band(0, 40))
    with pytest.raises(SystemExit, match="1"):
        run(f"measure {arguments}")
    assert message in capsys.readouterr().err
    assert not Path("o.csv").exists()
