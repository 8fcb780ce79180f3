"""Folders that each panel saved in format 1. They are never written again."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from drawings import dab, noisy, two_cells

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.annotation.document.state import SAVED_SETTINGS
from napari_graphcut_priors.cli import main

SAVED = Path(__file__).parents[1] / "saved"
CELLS, left, right = two_cells()
GIVEN = (left + 2 * right).astype(np.uint8)
GIVEN[20:40, 15:40], GIVEN[2:8, 2:8], GIVEN[2:8, 20:28] = 0, 3, 4
BANDS = noisy(np.array([50 + 70 * (np.indices((48, 48))[0] // 16)] * 2), 4)
DISC = noisy(60 + 120 * dab((48, 48), 24, 10), 4)
INPUTS = {
    "cells": (np.array([CELLS] * 3), None),
    "edit": (CELLS, GIVEN),
    "layers": (BANDS, None),
    "regions": (DISC, None),
}


def folder(panel):
    return SAVED / f"version-1-{panel}.graphcut"


@pytest.mark.parametrize(
    ("panel", "sizes", "names", "gestures", "settings"),
    [
        ("cells", [11340, 3840], {1: "left"}, 10, {"reach": 0.25}),
        ("edit", [3816, 3840, 0, 0, 0, 0, 45], {2: "right"}, 8, {"boundary": "dark", "reach": 0.5}),
        ("layers", [1536] * 3, {1: "top", 3: "deep"}, 13, {"min_thickness": {2: 8}}),
        ("regions", [317], {1: "disc"}, 9, {"smoothness": 2, "match_template": True}),
    ],
)
def test_it_opens_whole(panel, sizes, names, gestures, settings):
    doc = gc.load(folder(panel))
    assert np.bincount(doc.labels.ravel())[1:].tolist() == sizes
    assert {k: record.name for k, record in doc.records.items() if record.name} == names
    assert len(doc.gestures) == gestures
    saved = [doc.state[kind].model_dump() for kind in SAVED_SETTINGS if kind in doc.state]
    assert any(settings.items() <= values.items() for values in saved)


def test_the_one_panel_shows_the_settings_of_edit_labels():
    shown = gc.load(folder("edit")).settings(gc.EMSettings)
    assert (shown.boundary, shown.reach) == ("dark", 0.5)


@pytest.mark.parametrize("panel", INPUTS)
def test_it_is_replayed(panel):
    saved, again = gc.load(folder(panel)), gc.replay(folder(panel), *INPUTS[panel])
    assert (again.labels == saved.labels).mean() > 0.98
    assert len(again.gestures) == len(saved.gestures)


@pytest.mark.parametrize(
    ("panel", "command", "image", "points"),
    [
        ("cells", "em --seeds", CELLS, "50,45,1"),
        ("edit", "edit --labels given.tif --strokes", CELLS, "30,27,1"),
        ("layers", "layers --stacked-along 0 --seeds", BANDS[0], "8,24,1 24,24,2 40,24,3"),
        ("regions", "regions --seeds", DISC, "24,24,1 22,22,1 4,4,2 44,44,2"),
        ("regions", "shapes --seeds", DISC, "24,24,1 22,22,1"),
    ],
)
def test_it_works_as_settings(panel, command, image, points, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("image.tif", image)
    tifffile.imwrite("given.tif", GIVEN)
    Path("marks.csv").write_text("\n".join(["y,x,id", *points.split()]))
    name, *options = command.split()
    saved = ["--settings", str(folder(panel))]
    main([name, "image.tif", *options, "marks.csv", *saved, "-o", "out.tif"])
    expected = gc.load(folder(panel)).labels.reshape(-1, *image.shape)[0] == 1
    found = tifffile.imread("out.tif") == 1
    assert (found & expected).sum() > 0.9 * (found | expected).sum()


def test_its_limits_follow_an_image_in_other_units():
    path = Path(__file__).parents[1] / "saved/version-1-layers.graphcut"
    then = gc.load(path)
    image = Image(then.image.array, then.image.geometry.converted("nm"))
    assert gc.load(path, image).settings(gc.LayersSettings).min_thickness == {2: 8000}
