import imageio.v3 as iio
import numpy as np
import pandas as pd
import tifffile
from driver import SHIFT
from layered import border_error

from napari_graphcut_priors.io.synthetic_layers import layered_scan


def test_one_image_leads_through_a_folder(window, tmp_path, scan_model, monkeypatch):
    taught = []
    monkeypatch.setattr(
        "napari_graphcut_priors.annotation.study.folder.learn_layers",
        lambda images, *_, **__: taught.append(len(images)) or scan_model,
    )
    (folder := tmp_path / "scans").mkdir()
    scans = [layered_scan((160, 240), seed=seed) for seed in range(3)]
    for name, image in zip("abcd", [*(scan[0] for scan in scans), ~scans[0][0]], strict=True):
        iio.imwrite(folder / f"{name}.{'png' if name == 'd' else 'tif'}", image)
    window.viewer.open(folder / "a.tif", plugin="napari-graphcut-priors")
    labels = window.viewer.add_labels(scans[0][1].copy())
    panel = window.open("Tissue layers")
    panel.labels_picker.value = labels
    window.settle()
    panel.classes.item(5).setText("Pigment")
    window.key("S", SHIFT)
    panel.study_section.expand(False)

    def table():
        window.until(lambda: not panel.study.busy)
        window.settle()
        return (
            pd.read_csv(tmp_path / "scans-layers/layers.csv")
            .query("name == 'Pigment'")
            .set_index("file")
        )

    panel.study.start(folder)
    assert table()["flagged"].tolist() == [False, False, False, True]
    window.click("Next image")
    table()
    assert "d.png" in panel.status.text()
    assert "unlike" in panel.status.text()
    window.key("I", SHIFT)
    before, name = table(), panel.workspace.image.name
    truth = scans["abc".index(name)][1]
    assert (len(window.viewer.layers), panel.tool.names[5]) == (3, "Pigment")
    assert border_error(window.labels, truth) < 0.6

    panel.classes.itemClicked.emit(panel.classes.item(5))
    window.paint(*(((truth[:, x] <= 6).sum() + 4, x) for x in (30, 50, 70)))
    after, corrected = table(), window.labels.copy()
    assert after["area"][f"{name}.tif"] == (corrected == 6).sum() > before["area"][f"{name}.tif"]
    assert after["flagged"]["d.png"]
    window.click("Learn again")
    table()
    assert taught == [1, 2]
    window.click("Plot")
    assert panel.study.figure.isVisible()

    window.restart()
    panel = window.open("Tissue layers")
    panel.study.start(folder)
    window.until(lambda: not panel.study.busy)
    assert "3 checked and 1 left out" in panel.study.status.text()
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / f"scans-layers/labels/{name}.tif"), corrected
    )
