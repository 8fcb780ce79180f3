"""The demo and the sample study, as a newcomer meets them."""

from pathlib import Path

import numpy as np

from napari_graphcut_priors.cli import main
from napari_graphcut_priors.methods.learning.api import STEPS


def test_the_demo_clicks_learns_labels_everything_and_asks(window, monkeypatch):
    monkeypatch.setitem(STEPS, "lines", 4)
    monkeypatch.setitem(STEPS, "objects", 4)
    monkeypatch.setattr("napari.Viewer", lambda: window.viewer)
    monkeypatch.setattr("napari.run", lambda: None)
    monkeypatch.setattr("napari_graphcut_priors.widgets.demo._STEP_MILLISECONDS", 20)
    main(["demo"])
    panel = window.open("Objects")
    window.until(lambda: panel.review.question is not None)
    assert panel.learning.line.text().startswith("Learnt from 5")
    assert len(np.unique(window.labels)) > 40


def test_the_sample_study_opens_a_file_of_its_folder(window, monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_: tmp_path)
    window.viewer.open_sample("napari-graphcut-priors", "generated_study")
    (layer,) = window.viewer.layers
    source = window.open("Tissue layers").workspace.document.image.source
    scans = Path(source["path"]).parent
    groups = (scans.parent / "groups.csv").read_text("utf-8")
    assert [scan.name in groups for scan in scans.iterdir()] == [True] * 8
    assert np.allclose(layer.scale, (3.5, 6))
