"""The edit, propagate and batch commands, on one machine and on a cluster."""

import os
import re
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from drawings import LEFT, click, dab, iou, noisy, ring, tubes, two_cells
from tools import labels_of, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.packing import packed
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.regions import RegionPainter
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.cli.commands import em
from napari_graphcut_priors.io import files
from napari_graphcut_priors.io.synthetic import em_stack


def run(line):
    return main(line.split())


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_edit_command():
    image, left, _ = two_cells()
    half = np.uint64(left & (np.arange(160) < 45)) * np.uint64(2**53 + 1)
    tifffile.imwrite("image.tif", image)
    tifffile.imwrite("labels.tif", half)
    Path("strokes.csv").write_text(f"y,x,id\n50,60,{2**53 + 1}")
    run("edit image.tif --labels labels.tif --strokes strokes.csv --boundary dark -o out.tif")
    expected = gc.edit(image, half, click(50, 60, label=2**53 + 1), boundary="dark")
    assert np.array_equal(tifffile.imread("out.tif"), expected.labels)
    assert expected.labels[LEFT] == 2**53 + 1


def test_the_propagate_command(capsys):
    image, _ = tubes(*[[(48, 50 + 3 * z, 15)] for z in range(5)], [])
    tifffile.imwrite("image.tif", image)
    Path("seeds.csv").write_text("z,y,x\n1,48,53")
    run("propagate image.tif --seeds seeds.csv --confidence sure.csv -o out.zarr")
    expected = gc.propagate(image, gc.segment_em(image, click(1, 48, 53), extent="slice"))
    assert np.array_equal(files.open_labels(Path("out.zarr")).array, expected.labels)
    assert pd.read_csv("sure.csv")["slice"].tolist() == [0, 1, 2, 3, 4]
    assert "stops at slice 5: ended" in capsys.readouterr().err


def test_a_huge_sparse_volume_goes_from_zarr_to_zarr_without_being_scanned():
    image, truth = tubes(*[[(48, 60, 15)]] * 3)
    for name, values in (("image", image), ("labels", truth[:1])):
        array = zarr.create_array(
            f"{name}.zarr", shape=(1000, 8192, 8192), dtype="u1", chunks=(1, 256, 256)
        )
        array[: len(values), :96, :128] = values
    run("propagate image.zarr --labels labels.zarr -o out.zarr")
    assert zarr.open_array("out.zarr/0").nchunks_initialized == 3


RADII = {"a2": 20, "a10": 30, "=b": 25}


@pytest.fixture
def folder():
    """Images with bright membranes, their seeds, and an annotation whose settings say so."""
    for name in ("images", "seeds"):
        Path(name).mkdir()
    for name, radius in RADII.items():
        tifffile.imwrite(f"images/{name}.tif", 255 - ring(radius=radius)[0])
        Path(f"seeds/{name}.csv").write_text("y,x\n64,64")
    Path("images/notes.txt").touch()
    Path("images/._a2.tif").touch()
    tool = tool_on(ring()[0])
    tool.configure(gc.EMSettings(boundary="bright"))
    labels_of(tool)
    Saver(tool.document, Path("work.graphcut")).flush()
    return "batch em images --seeds seeds --settings work.graphcut -o"


def test_a_batch_goes_on_past_bad_files_and_resumes(folder, capsys, monkeypatch):
    Path("images/broken.tif").write_bytes(b"no image")
    Path("seeds/broken.csv").write_text("y,x\n64,64")
    tifffile.imwrite("images/unmarked.tif", ring()[0])
    assert run(f"{folder} out") == 1
    said = capsys.readouterr().err
    assert all(part in said for part in ("broken.tif failed", "0 files named unmarked", "5/5"))
    table = pd.read_csv("out/objects.csv")
    assert table["file"].tolist() == ["'=b.tif", "a2.tif", "a10.tif"]
    assert table["pixels"].tolist() == pytest.approx(np.pi * np.square([25, 20, 30]), rel=0.05)
    assert iio.imread("out/overlays/a2.png").shape == (128, 128, 3)

    for name in ("images/broken.tif", "images/unmarked.tif", "out/.done/a2.json"):
        Path(name).unlink()
    Path("seeds/a10.csv").write_text("y,x,id\n60,60,7")
    redone, command = [], em.run
    monkeypatch.setattr(em, "run", lambda job: redone.append(job.image.stem) or command(job))
    assert run(f"{folder} out") == 0
    assert sorted(redone) == ["a10", "a2"]
    assert pd.read_csv("out/objects.csv")["id"].tolist() == [1, 1, 7]


@pytest.mark.parametrize(("output", "message"), [("images/out", "mix with"), (".", "other files")])
def test_a_batch_writes_only_to_a_folder_of_its_own(folder, capsys, output, message):
    with pytest.raises(SystemExit):
        run(f"{folder} {output}")
    assert message in capsys.readouterr().err


def test_a_cluster_that_loses_a_worker_gives_the_results_of_one_process(folder, tmp_path):
    from distributed import LocalCluster

    image, truth = em_stack((5, 160, 160), cell_size=45)
    truth[1:] = 0
    stack, labels = (
        zarr.create_array(tmp_path / n, data=a) for n, a in (("i", image), ("l", truth))
    )
    alone = gc.propagate(image, truth)
    run(f"{folder} alone")
    layout = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**layout) as cluster:
        victims = [next(iter(cluster.workers.values())).pid]

        def kill_one(done, total):
            if done == 2:
                os.kill(victims.pop(), 9)

        address = cluster.scheduler_address
        shared = gc.propagate(stack, labels, scheduler=address, progress=kill_one)
        assert run(f"{folder} shared --scheduler {address}") == 0
        everything = gc.segment_all(stack, block_size=96, scheduler=address).labels
    assert np.array_equal(everything, gc.segment_all(image, block_size=96).labels)
    assert not victims
    assert np.array_equal(shared.labels, alone.labels)
    assert shared.confidence == alone.confidence
    assert Path("shared/objects.csv").read_text() == Path("alone/objects.csv").read_text()


CAPPED = """
import resource, numpy as np, psutil, napari_graphcut_priors as gc
side = 30_000
image = np.lib.stride_tricks.as_strided(np.random.rand(2 * side), (side, side), (8, 8))
line = gc.Marks([(n, n) for n in range(0, side, 100)], np.arange(side // 100) // 150 + 1)
blank = np.broadcast_to(np.uint8(0), image.shape)
two = gc.Marks([(9, 9), (8900, 8900)], [1, 2])
dot = np.ones((1, 1, 1), bool)
corners = [gc.Patch(np.s_[0:1, n : n + 1, n : n + 1], dot, 1) for n in (0, side - 1)]
calls = [
    lambda: gc.segment_em(image, line),
    lambda: gc.edit(image, blank, line),
    lambda: gc.edit(image, blank, gc.Marks([(9, 9)])).labels,
    lambda: gc.propagate(image[None], gc.Result((1, side, side), "u1", "local", corners)),
    lambda: gc.segment_layers(image[:9000, :9000], two),
    lambda: gc.segment_regions(image[:9000, :9000], two),
    lambda: gc.segment_shapes(image[:4000, :4000], gc.Marks([(9, 9), (3900, 3900)]), np.eye(9) < 1),
    lambda: gc.measure.thickness(blank[:9000, :9000], 1),
]
[getattr(gc, name) for name in gc.__all__], gc.edit(image, blank, gc.Marks([(9, 9)]))
limit = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for call in calls:
    try:
        call()
        print("done")
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_under_a_memory_cap_each_method_refuses_with_a_remedy():
    lines = subprocess.check_output([sys.executable, "-c", CAPPED], text=True).splitlines()
    assert len(lines) == 8
    assert all(re.search(r"needs .* GB.*\. (Crop|Edit less|Use)", line) for line in lines), lines


def test_layers_regions_and_shapes_run_in_a_batch_with_a_panels_settings():
    disc = dab((96, 96), (48, 48), 20)
    for name in ("images", "seeds", "one"):
        Path(name).mkdir()
    tifffile.imwrite("images/a.tif", noisy(60 + 120 * disc))
    Path("seeds/a.csv").write_text("y,x,id\n48,48,2\n44,44,2\n5,5,1\n90,90,1\n5,90,1")
    Path("one/a.csv").write_text("y,x,id\n48,48,2\n44,44,2")
    tool = tool_on(disc, kind=RegionPainter)
    tool.add_template(packed([disc]))
    labels_of(tool)
    Saver(tool.document, Path("work.graphcut")).flush()
    for command, seeds in [("layers", "seeds"), ("regions", "seeds"), ("shapes", "one")]:
        assert (
            run(f"batch {command} images --seeds {seeds} --settings work.graphcut -o {command}")
            == 0
        )
        assert iou(tifffile.imread(f"{command}/labels/a.tif") == 2, disc) > 0.9
