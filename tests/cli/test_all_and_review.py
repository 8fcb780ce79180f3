"""The commands that need no seeds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.io.synthetic import em_stack


@pytest.fixture
def tissue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (image,), (truth,) = em_stack((1, 160, 160), cell_size=45, organelles=False)
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", image)
    return image, truth


def test_all_alone_and_in_a_batch(tissue):
    expected = gc.segment_all(tissue[0])
    main(["all", "in/a.tif", "-o", "out.zarr", "--confidence", "sure.csv"])
    assert np.array_equal(zarr.open("out.zarr/0")[:], expected.labels)
    assert pd.read_csv("sure.csv")["id"].tolist() == list(expected.object_confidence)
    assert main(["batch", "all", "in", "-o", "study"]) == 0
    assert np.array_equal(tifffile.imread("study/labels/a.tif"), expected.labels)
    assert not list(Path().rglob("*.checkpoint"))


def test_review_writes_a_table_with_exact_ids(tissue):
    truth, big = tissue[1], 2**53 + 1
    cell = np.bincount(truth.ravel())[1:].argmax() + 1
    half = (truth == cell) & (np.arange(160) > np.nonzero(truth == cell)[1].mean())
    tifffile.imwrite("labels.tif", np.where(half, np.uint64(big), truth))
    main(["review", "in/a.tif", "--labels", "labels.tif", "-o", "errors.csv"])
    first = pd.read_csv("errors.csv", dtype=str).iloc[0]
    assert first["kind"] == "false split"
    assert {first["id"], first["other id"]} == {str(cell), str(big)}
    assert truth[int(first["y"]), int(first["x"])] == cell
