import numpy as np
import pytest
from driver import SHIFT
from layered import band_seeds, border_error, rings
from tools import labels_of, paint_by_hand, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.strokes import Stroke
from napari_graphcut_priors.annotation.storage import archive
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.layering import LayerPainter
from napari_graphcut_priors.io.synthetic_layers import layered_scan
from napari_graphcut_priors.methods.layers.settings import LayersSettings


def paint(tool, points, ink):
    points = np.array(points)
    axes = tuple(range(points.shape[1]))[-2:]
    tool.paint(Stroke(points, np.full(len(points), ink, np.uint8), axes))
    return labels_of(tool)


def painted(image, seeds):
    tool = tool_on(image, kind=LayerPainter)
    for k in range(1, seeds.max() + 1):
        paint(tool, np.argwhere(seeds == k), k)
    return tool


@pytest.fixture
def ring():
    image, truth, seeds = rings()
    return painted(image, seeds), truth


def test_erasing_or_undoing_a_stroke_gives_the_result_without_it(ring):
    tool, truth = ring
    before = labels_of(tool)
    assert (before != truth).mean() < 0.01
    stroke = [(80, x) for x in range(75, 90)]
    assert paint(tool, stroke, 2)[80, 80] == 2
    np.testing.assert_array_equal(paint(tool, stroke, 0), before)
    tool.document.undo()
    assert labels_of(tool)[80, 80] == 2
    tool.document.undo()
    np.testing.assert_array_equal(labels_of(tool), before)
    tool.clear()
    assert not labels_of(tool).any()


def test_a_layer_moves_with_its_name_strokes_and_limits():
    image, truth, seeds = rings()
    tool = painted(image, np.take([0, 1, 3, 2], seeds))
    tool.rename(3, "<b>wall</b>")
    tool.change("min_thickness", 3, 2.0)
    tool.move(3, 2)
    assert (labels_of(tool) != truth).mean() < 0.01
    assert tool.names == ["Layer 1", "<b>wall</b>", "Layer 3"]
    assert tool.settings.min_thickness == {2: 2.0}
    tool.remove(2)
    assert np.unique(labels_of(tool)).tolist() == [1, 2]
    assert tool.settings.min_thickness == {}
    tool.document.undo()
    assert (labels_of(tool) != truth).mean() < 0.01


def test_names_strokes_and_limits_are_saved(ring, tmp_path):
    tool, _ = ring
    tool.add("spare")
    tool.configure(LayersSettings(min_thickness={2: 3}, max_thickness={2: 11}, parents={4: 2}))
    labels_of(tool)
    Saver(tool.document, tmp_path / "a.graphcut").flush()
    again = LayerPainter(archive.load(tmp_path / "a.graphcut", tool.document.image))
    assert (again.names, again.settings) == (tool.names, tool.settings)
    np.testing.assert_array_equal(paint(again, [(48, 74)], 2), paint(tool, [(48, 74)], 2))


def test_work_by_hand_survives_later_strokes_and_settings(ring):
    tool, _ = ring
    paint_by_hand(tool.document, np.s_[85:92, 5:12], 2)
    tool.configure(LayersSettings(smoothness=2))
    labels = paint(tool, [(48, 79)], 2)
    assert labels[48, 79] == 2
    assert (labels[85:92, 5:12] == 2).all()


def test_a_contradiction_is_told_and_the_strokes_stay(ring):
    tool, _ = ring
    notices, before = [], labels_of(tool)
    tool.document.notice.connect(notices.append)
    np.testing.assert_array_equal(paint(tool, [(47, 48)], 1), before)
    assert "(47, 48)" in notices[-1]
    notices.clear()
    np.testing.assert_array_equal(paint(tool, [(47, 48)], 0), before)
    assert not notices


def test_layers_are_suggested_carried_and_corrected_in_a_stack(ring):
    paint(ring[0], np.argwhere(np.rint(np.hypot(*np.indices((96, 96)) - 48)) == 22), 2)
    labels_of(ring[0])
    assert ring[0].suggested_axis() is None
    image, truth = layered_scan((3, 140, 200))
    tool = painted(image, band_seeds(truth[1]) * np.eye(3, dtype=int)[1][:, None, None])
    assert tool.suggested_axis() == 1
    tool.configure(LayersSettings(stacked_along=1))
    tool.carry((1, None, None))
    carried = labels_of(tool)
    assert border_error(carried, truth) < 0.7
    row = (carried[2, :, 30] <= 4).sum() + 2
    corrected = paint(tool, [(2, row, 30)], 4)
    assert corrected[2, row, 30] == 4
    assert 0 < (corrected != carried).sum() < 200
    tool.document.undo()
    tool.document.undo()
    assert not labels_of(tool)[[0, 2]].any()


def test_strokes_on_one_slice_can_decide_the_volume():
    image, truth, seeds = rings(40, 8, 14, 3)
    tool = painted(image, seeds)
    assert not labels_of(tool)[19].any()
    tool.configure(LayersSettings(extent="volume"))
    assert (labels_of(tool) != truth).mean() < 0.01


def test_a_preview_is_shown_and_taken_back(ring):
    tool, _ = ring
    before = labels_of(tool)
    tool.preview(Stroke(np.array([(48, 80)]), np.array([2], np.uint8), (0, 1)))
    assert labels_of(tool)[48, 80] == 2
    tool.document.drop_preview()
    np.testing.assert_array_equal(labels_of(tool), before)


def test_the_panel_from_the_sample_to_ordered_layers(window):
    window.viewer.open_sample("napari-graphcut-priors", "generated_layers")
    panel, truth = window.open("Tissue layers"), layered_scan()[1]
    panel.workspace.canvas.layer.brush_size = 2
    for k in range(1, 8):
        if k > 1:
            window.key("G" if k == 2 else "N")
        rows = {x: np.flatnonzero(truth[:, x] == k) for x in (60, 75, 90)}
        window.paint(*((row[len(row) // 2], x) for x, row in rows.items()))
    assert "stacked" in panel.status.text()
    window.key("S", SHIFT)
    assert panel.stacking.current_choice == "top to bottom"
    assert border_error(window.labels, truth) < 1
    assert panel.workspace.labels.name == "Layers"

    panel.classes.item(2).setText("Plexiform")
    panel.classes.itemClicked.emit(panel.classes.item(2))
    panel.per_layer["min_thickness"].value = 14
    window.settle()
    assert panel.tool.names[2] == "Plexiform"
    assert (window.labels == 3).sum(axis=0).min() == 4
    window.undo()
    assert panel.per_layer["min_thickness"].value == 0
    assert (window.labels == 3).sum(axis=0).min() == 0


def test_a_corrected_slice_is_carried_on_and_work_by_hand_is_kept(tmp_path):
    image, truth, seeds = map(np.array, zip(*(rings(64, 10, 18) for _ in range(6)), strict=True))
    tool = painted(image, seeds * (np.arange(6) == 0)[:, None, None])
    tool.carry((0, None, None), "down", 4)
    assert labels_of(tool).all(axis=(1, 2)).tolist() == [True] * 5 + [False]
    course = tool.carrier.course((0, None, None))
    assert (list(course.confidence), course.given, course.stops) == ([1, 2, 3, 4], {0}, [5])

    paint_by_hand(tool.document, np.s_[4:5, 2:5, 2:5], 2)
    before = labels_of(tool)
    after = paint(tool, [(2, y, x) for y in range(22, 42) for x in range(50, 56)], 2)
    assert (after != before).any(axis=(1, 2)).tolist()[:3] == [False, False, True]
    assert tool.carrier.course((0, None, None)).given == {0, 2}
    np.testing.assert_array_equal(after[4:], before[4:])
    tool.carry((0, None, None))
    again = labels_of(tool)
    np.testing.assert_array_equal(again[[2, 4]], after[[2, 4]])
    assert (again[5] != truth[5]).mean() < 0.02

    Saver(tool.document, tmp_path / "a.graphcut").flush()
    loaded = LayerPainter(archive.load(tmp_path / "a.graphcut", tool.document.image))
    assert loaded.carrier.course((0, None, None)) == tool.carrier.course((0, None, None))
    np.testing.assert_array_equal(gc.replay(tmp_path / "a.graphcut", image).labels, again)


def test_a_change_to_the_key_slice_reaches_the_slices_carried_from_it():
    image, _, seeds = map(np.array, zip(*(rings(64, 10, 18) for _ in range(3)), strict=True))
    seeds[1:] = 0
    tool = painted(image, seeds.clip(0, 2))
    tool.carry((0, None, None))
    assert labels_of(tool).max() == 2
    assert paint(tool, np.argwhere(seeds == 3), 3)[2, 32, 32] == 3
    tool.document.undo()
    assert labels_of(tool).max() == 2


def test_the_panel_divides_one_layer_again_and_steers_through_a_stack(window):
    image, truth = layered_scan((3, 140, 200), wave=0)
    window.viewer.add_image(image)
    labels = window.viewer.add_labels(np.array([0, 1, 1, 1, 2, 2, 3, 3])[truth])
    panel = window.open("Tissue layers")
    panel.labels_picker.value = labels
    window.key("S", SHIFT)
    window.key("G")
    window.click("Divide")
    for k in (4, 5):
        window.paint(*((1, np.flatnonzero(truth[1, :, x] == k).mean(), x) for x in (30, 60, 150)))
        window.key("G")
    window.key("H")
    inside = (truth == 4) | (truth == 5)
    np.testing.assert_array_equal(window.labels > 0, inside)
    assert (window.labels + 3 != truth)[inside].mean() < 0.06
    window.key("W")
    assert "confidence" in panel.status.text()
    z = window.viewer.dims.current_step[0]
    row = np.flatnonzero(truth[z, :, 100] == 5)[4]
    window.paint((z, row, 100))
    assert window.labels[z, row, 100] == 1
    np.testing.assert_array_equal(window.labels > 0, inside)


def test_a_stroke_and_n_in_turn_skip_no_layer(window):
    window.viewer.add_image(np.repeat([0.0, 1, 2], 20)[:, None] * np.ones(60))
    panel = window.open("Tissue layers")
    for row in (10, 30):
        window.paint((row, 10), (row, 50))
        window.key("N")
    window.paint((50, 10), (50, 50))
    assert (panel.tool.count, window.labels[10::20, 30].tolist()) == (3, [1, 2, 3])
