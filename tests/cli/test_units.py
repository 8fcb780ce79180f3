"""Sizes and places, from a command's inputs to its outputs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import trimesh
from drawings import ROUND_CENTRES, round_cells, round_cells_labels

from napari_graphcut_priors.cli import main
from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io import files

SAVED = Path(__file__).parents[1] / "saved"


def run(line):
    return main(line.split())


def refusal(line, capsys):
    with pytest.raises(SystemExit):
        run(line)
    return capsys.readouterr().err


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("seeds.csv").write_text("z,y,x\n2,32,24\n")


def test_outputs_lie_where_a_cutout_lies():
    geometry = Geometry.of("ZYX", (2, 0.5, 0.5), ["um"] * 3, (10, 200, 300))
    files.write_image(Path("cutout.zarr"), round_cells(5), geometry)
    run("em cutout.zarr --seeds seeds.csv --extent slice -o labels.zarr")
    assert files.open_labels(Path("labels.zarr")).geometry == geometry
    run("measure objects labels.zarr --image cutout.zarr -o rows.csv --meshes cell.ply")
    row, middle = pd.read_csv("rows.csv").iloc[0], (312, 216, 14)
    assert row[["centroid x", "centroid y", "centroid z"]].tolist() == pytest.approx(
        middle, abs=0.3
    )
    assert (row["unit"], row["size"], row["mean"] > 150) == ("µm³", row["pixels"] / 2, True)
    assert trimesh.load("cell.ply").center_mass == pytest.approx(middle, abs=0.3)


def test_the_objects_of_an_annotation_have_their_names(capsys):
    shutil.copytree(SAVED / "version-1.graphcut", "work.graphcut")
    run("measure objects work.graphcut -o rows.csv")
    assert pd.read_csv("rows.csv")["name"].notna().any()
    assert "--layers" in refusal("measure objects work.graphcut --layers 2 -o rows.csv", capsys)


@pytest.mark.parametrize("size", [None, (3.9, 11.7, "um"), (3900, 11700, "nm")])
def test_limits_saved_in_micrometres_are_converted(size):
    truth = np.repeat(np.uint8([1, 2, 3]), [30, 6, 30])[:, None].repeat(80, axis=1)
    scan = np.take([0, 40, 200, 110], truth) + np.random.default_rng(0).normal(0, 5, truth.shape)
    files.write_image(
        Path("scan.tif"), np.uint8(scan), size and Geometry.of("YX", size[:2], size[2:] * 2)
    )
    tifffile.imwrite("seeds.tif", truth * np.isin(np.arange(66), [5, 33, 60])[:, None])
    manifest = json.loads((SAVED / "version-1-layers.graphcut/annotation.json").read_text())
    manifest["spacing"] = manifest["image"]["scale"] = [1, 3.9, 11.7]
    manifest["settings"] = {"LayersSettings": {"stacked_along": 1, "min_thickness": {"2": 39}}}
    Path("work.graphcut").mkdir()
    Path("work.graphcut/annotation.json").write_text(json.dumps(manifest))
    run("layers scan.tif --seeds seeds.tif --settings work.graphcut --stacked-along 0 -o out.tif")
    assert np.median((tifffile.imread("out.tif") == 2).sum(axis=0)) == pytest.approx(10, abs=1)


def test_very_uneven_spacing_is_outlined_by_slice_or_refused(capsys):
    tifffile.imwrite("stack.tif", round_cells(6))
    line = "em stack.tif --seeds seeds.csv -o out.tif --spacing 1 0.0046 0.0046"
    run(line)
    assert tifffile.imread("out.tif")[:, 32, 24].tolist() == [0, 0, 1, 0, 0, 0]
    assert "too uneven" in refusal(f"{line} --extent volume", capsys)


def test_a_batch_is_redone_after_a_change_inside_an_hdf5_file():
    Path("images").mkdir()
    tifffile.imwrite("images/a.tif", round_cells())
    for click in ROUND_CENTRES:
        with h5py.File("marks.h5", "w") as file:
            file.create_dataset("seeds", (64, 96), np.uint8)[click] = 1
        run("batch em images --seeds marks.h5/seeds -o results")
    assert set(round_cells_labels()[tifffile.imread("results/labels/a.tif") > 0]) <= {0, 2}


def test_help_can_be_printed_in_a_windows_code_page():
    command = [sys.executable, "-m", "napari_graphcut_priors.cli", "measure", "--help"]
    assert b"--smoothing" in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
