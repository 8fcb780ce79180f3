"""The Measure panel, in a real window."""

import threading

import numpy as np
import pandas as pd
import pytest
from layered import band, lattice, ring

from napari_graphcut_priors import measure
from napari_graphcut_priors.measure.survey import Survey


def opened(window):
    panel = window.viewer.window.add_plugin_dock_widget("napari-graphcut-priors", "Measure")[1]
    return settled(window, panel)


def settled(window, panel):
    from driver import wait

    wait(10)
    window.until(lambda: not panel.busy, 30)
    return panel


def click(widget, x=0.6):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    place = QPoint(int(widget.width() * x), widget.height() // 2)
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place)


def test_thickness_follows_the_labels_and_is_linked_and_exported(window, tmp_path, monkeypatch):
    threads, table = set(), Survey.table
    monkeypatch.setattr(Survey, "table", lambda s: threads.add(threading.get_ident()) or table(s))
    panel, viewer = opened(window), window.viewer
    assert "to begin" in panel.status.text()
    labels = viewer.add_labels(band(0, 40), name="=cmd()", scale=(2, 0.5), units="um")
    settled(window, panel)
    assert np.allclose(panel.chart.table["thickness"], 80)
    assert "µm" in panel.status.text()
    assert threading.get_ident() not in threads
    assert panel.minimumSizeHint().height() < 600

    click(panel.plot)
    (start, across), *_ = viewer.layers["Measured here"].data
    assert np.allclose(across, (40, 0), atol=0.1)
    assert start[1] * 0.5 == pytest.approx(panel.plot.cursor_x, abs=0.5)
    assert viewer.layers.selection.active is labels
    viewer.cursor.position = (240, 20)
    assert panel.plot.cursor_x == pytest.approx(20, abs=0.5)

    labels.fill((200, 5), 2)
    panel.ids.value = "2"
    assert "only one of its two borders" in settled(window, panel).status.text()
    assert not panel.plot.series
    labels.undo()
    settled(window, panel).export(tmp_path / "out.csv")
    settled(window, panel).show_layer()
    saved = pd.read_csv(tmp_path / "out.csv")
    assert np.allclose(saved["thickness"], 80)
    assert (saved["unit"][0], saved["labels"][0]) == ("µm", "'=cmd()")
    settled(window, panel)
    assert np.nanmean(viewer.layers["Thickness"].data) == pytest.approx(80)

    viewer.layers.remove(labels)
    assert settled(window, panel).chart is None


def test_a_stack_is_measured_by_slice_or_whole(window):
    viewer, stack = window.viewer, ring(10, 22, (1, 1, 1), size=56)
    viewer.add_image(stack * 10.0, translate=(5, 0, 9))
    viewer.add_labels(stack, translate=(5, 0, 9))
    points = lattice(stack.shape, 2)
    viewer.add_points(points + np.array([5, 0, 9]))
    viewer.dims.set_point(0, 5 + 21)
    panel = opened(window)
    assert np.allclose(panel.chart.table["thickness"], measure.thickness(stack[21], 2)["thickness"])

    panel.quantity.value, panel.nuclei.value = "density", viewer.layers[2]
    expected = measure.density(stack[21], 2, points[points[:, 0] == 21, 1:])
    assert np.allclose(settled(window, panel).chart.table["density"], expected["density"])

    panel.quantity.value = "depth"
    assert np.allclose(settled(window, panel).chart.table["mean"].dropna(), 20)
    click(panel.plot)
    sublayers = viewer.layers["Sublayers"]
    assert np.array_equal(sublayers.data[0], measure.sublayers(stack[21], 2))
    assert np.allclose(sublayers.data_to_world((0, 0, 0)), (26, 0, 9))
    assert sublayers.show_selected_label

    panel.quantity.value, panel.volume.value = "thickness", True
    chart = settled(window, panel).chart
    assert chart.table["thickness"].mean() == pytest.approx(12, rel=0.02)
    click(panel.plot, 0.8)
    assert viewer.dims.point[0] - 5 == pytest.approx(panel.plot.cursor_x, abs=1)
    assert settled(window, panel).chart is chart


def test_it_follows_the_image_in_use_and_edits_on_other_slices(window):
    viewer, stack = window.viewer, np.stack([band(0, 20, size=60)] * 9).astype(np.uint8)
    image = viewer.add_image(stack * 10.0)
    labels = viewer.add_labels(stack.copy())
    panel = opened(window)
    panel.quantity.value, panel.volume.value = "depth", True
    settled(window, panel)
    image.data = stack * 5.0
    assert np.allclose(settled(window, panel).chart.table["mean"], 10)

    window.open("Objects").open(image, labels)
    from napari_graphcut_priors.widgets.viewer.workspace import Workspace

    workspace = Workspace.of(labels)
    settled(window, panel)
    labels.data[0, 40:] = labels.data[0, 39]
    workspace.document.changed.emit()
    assert settled(window, panel).chart.table["pixels"].sum() == (labels.data == 2).sum() > 10_800
    window.settle()


def test_a_typed_pixel_size_gives_micrometres_and_keeps_the_layers_together(window):
    bands = np.digitize(np.indices((60, 80))[0], [20, 30]) + 1
    window.viewer.add_image(50 * bands, translate=(6, 0))
    objects = window.open("Objects")
    labels = window.viewer.add_labels(bands, translate=(6, 0))
    panel = opened(window)
    panel.labels.value, panel.quantity.value = labels, "thickness"
    size = panel.inputs.pixel_size
    for typed, said in [(["1,000"], "positive number"), (["2", "5,0"], "averages 20 µm")]:
        for axis, text in zip("YX", typed, strict=False):
            size.fields[axis].setText(text)
        settled(window, panel).inputs.pixel_size.fields["Y"].editingFinished.emit()
        assert said in settled(window, panel).status.text()
    assert objects.workspace.document.image.spacing == (2, 5)
    assert {(*layer.scale, *layer.translate) for layer in window.viewer.layers} == {(1, 1, 6, 0)}
    size.to_scale.click()
    assert "averages 20 µm" in settled(window, panel).status.text()
    assert {(*layer.scale, *layer.translate) for layer in window.viewer.layers} == {(2, 5, 12, 0)}
    assert objects.workspace.document.image.spacing == (2, 5)


def test_a_bar_of_the_histogram_leads_to_each_of_its_objects(window, tmp_path):
    labels = np.zeros((9, 40, 60), np.uint16)
    labels[1:3, 2:6, 2:6], labels[4, 20:30, 5:25], labels[7, 10:20, 30:50] = 3, 5, 8
    placed = {"scale": (0.05, 4, 4), "units": ("um", "nm", "nm")}
    window.viewer.add_image(labels * 2.0, **placed)
    window.viewer.add_image(labels, name="ids", **placed)
    panel = opened(window)
    assert panel.labels.current_choice == "ids (as labels)"
    panel.quantity.value = "objects"
    assert "3 objects" in settled(window, panel).status.text()
    for z, middle in [(4, (24.5, 14.5)), (7, (14.5, 39.5)), (4, (24.5, 14.5))]:
        click(panel.plot, 0.9)
        assert settled(window, panel).viewer.dims.current_step[0] == z
        assert window.viewer.scene.camera.center[-2:] == pytest.approx(4 * np.array(middle))
    panel.export(tmp_path / "out.csv")
    settled(window, panel)
    saved = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert saved[["size", "unit", "mean"]].tolist() == [32 * 800, "nm³", 6]


def test_tables_of_fibres_and_of_layers_in_their_colours(window):
    labels = window.viewer.add_labels(np.tile(ring(30, 50), 2), scale=(0.5, 0.5), units="um")
    panel = opened(window)
    panel.quantity.value = "fibres"
    assert settled(window, panel).chart.table["g_ratio"].tolist() == pytest.approx([0.6] * 2, 0.01)
    click(panel.plot)
    assert "Measured here" in window.viewer.layers

    window.viewer.layers.clear()
    labels = window.viewer.add_labels(
        np.array([band(0, 40)] * 3), scale=(4, 2, 1), units=["um"] * 3
    )
    panel.quantity.value, panel.volume.value, panel.options.unit.value = "layers", True, "mm"
    assert settled(window, panel).chart.table["thickness"].tolist() == pytest.approx([0.08])
    colour = np.array(list(bytes.fromhex(panel.plot.series[0].colour[1:]))) / 255
    np.testing.assert_allclose(colour, labels.get_color(2)[:3], atol=0.01)
    panel.show_layer()
    assert settled(window, panel).figure.isVisible()
