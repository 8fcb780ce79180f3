"""From a calibrated file of real EM to the exported labels, across a restart."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from drawings import iou
from scipy import ndimage as ndi

from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io import files

DATA = Path(os.environ.get("GRAPHCUT_PRIORS_DATA", "")) / "em-cortex"
GEOMETRY = Geometry.of("ZYX", (30, 6, 6), ("nm",) * 3, (900, 1200, -600))


@pytest.mark.skipif(not DATA.is_dir(), reason="needs GRAPHCUT_PRIORS_DATA")
def test_a_neurite_is_clicked_followed_recovered_and_exported_in_its_place(
    window, tmp_path, monkeypatch
):
    image, neurons = (tifffile.imread(DATA / f"{n}.tif")[:12] for n in ("image", "neurons3d"))
    truth = neurons == np.bincount(neurons[6][neurons[6] > 0]).argmax()
    click = np.unravel_index(ndi.distance_transform_edt(np.pad(truth[6], 1)).argmax(), (514, 514))
    files.write_image(tmp_path / "em.zarr", image, GEOMETRY)

    window.viewer.open(tmp_path / "em.zarr", plugin="napari-graphcut-priors")
    window.open("Objects")
    window.viewer.dims.set_current_step(0, 6)
    window.paint((6, *click))
    window.key("H")
    labels = window.labels.copy()
    window.restart()

    window.open("Objects")
    window.click("Recover")
    out = tmp_path / "labels.zarr"
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(out), ""))
    window.click("Export…")
    written = files.open_labels(out)
    assert np.array_equal(written.array, labels)
    assert written.geometry == GEOMETRY
    assert iou(labels > 0, truth) > 0.7
    table = pd.read_csv(tmp_path / "labels.objects.csv")
    assert table["size"].tolist() == pytest.approx([np.count_nonzero(labels) * 30 * 6 * 6])
