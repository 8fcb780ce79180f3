import os
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from drawings import dab, ring
from PIL import Image

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main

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
