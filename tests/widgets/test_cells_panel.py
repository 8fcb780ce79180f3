"""The Outline cells panel, in a real window."""

import threading

import dask.array as da
import numpy as np
import pytest
import tifffile
from drawings import LEFT, RIGHT, iou, ring, two_cells

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.tools import correction
from napari_graphcut_priors.cli import main

IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()


@pytest.fixture
def cells(window):
    window.viewer.add_image(IMAGE, name="EM")
    window.open("Objects")
    return window


def test_the_outline_follows_the_mouse_and_keys_do_the_rest(cells):
    cells.press(LEFT)
    cells.until(cells.labels.any)
    assert iou(cells.labels, LEFT_CELL) > 0.95
    cells.move(RIGHT)
    cells.until(lambda: cells.labels[30, 130])
    cells.release(RIGHT)
    cells.undo()
    assert not cells.labels.any()
    assert not cells.strokes.any()

    cells.paint(LEFT)
    cells.key("G")
    cells.paint((25, 20))
    assert (cells.strokes[25, 20], cells.labels[25, 20]) == (2, 0)
    strokes, labels = cells.strokes.copy(), cells.labels.copy()
    cells.key("N")
    assert not cells.strokes.any()
    cells.paint(RIGHT)
    assert iou(cells.labels == 2, RIGHT_CELL) > 0.95
    cells.key("Q")
    assert np.array_equal(cells.labels, labels)
    cells.undo()
    assert cells.labels[RIGHT] == 2
    cells.point_at(LEFT)
    cells.key("U")
    assert np.array_equal(cells.strokes, strokes)
    assert cells.panel.status.text().startswith("Object 1, ")


def test_panel_command_and_function_agree(cells, tmp_path):
    cells.paint(LEFT, (60, 60))
    cells.click("Background")
    cells.paint((25, 20))
    arrays = {
        "image": IMAGE,
        "seeds": np.uint8(cells.strokes == 1),
        "background": cells.strokes == 2,
    }
    for name, array in arrays.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", array)
    image, seeds, background, out = (str(tmp_path / f"{name}.tif") for name in [*arrays, "out"])
    main(["em", image, "--seeds", seeds, "--background", background, "-o", out])
    assert np.array_equal(cells.labels, tifffile.imread(out))
    assert np.array_equal(cells.labels, gc.segment_em(**arrays).labels)


def test_the_panel_waits_for_an_image(window):
    panel = window.open("Objects")
    window.click("Accept")
    assert panel.status.text() == "Open an image to begin."
    window.viewer.add_image(np.dstack([IMAGE] * 3))
    window.settle()
    window.paint(LEFT)
    assert iou(window.labels, LEFT_CELL) > 0.95


def test_the_pick_button_waits_for_a_click(cells):
    cells.paint(LEFT)
    cells.key("N")
    cells.panel.underMouse = lambda: True
    cells.click("Pick")
    cells.paint((30, 30))
    assert (cells.strokes[LEFT], cells.strokes[30, 30]) == (1, 0)


def test_a_setting_in_the_form_takes_effect_and_is_undone(cells):
    cells.paint(LEFT)
    control = cells.panel.form.controls["boundary"]
    control.value = "bright"
    cells.settle()
    assert np.array_equal(
        cells.labels, gc.segment_em(IMAGE, cells.strokes, boundary="bright").labels
    )
    cells.undo()
    assert control.value == "auto"
    assert iou(cells.labels, LEFT_CELL) > 0.95


MISHAPS = {
    "rename": lambda layers, layer: setattr(layer, "name", "<b>other</b>"),
    "reorder": lambda layers, layer: layers.reverse(),
    "hide": lambda layers, layer: setattr(layer, "visible", False),
    "delete": lambda layers, layer: layers.remove(layer),
    "replace": lambda layers, layer: setattr(layer, "data", layer.data.copy()),
    "reshape": lambda layers, layer: setattr(layer, "data", layer.data[:40, :40].copy()),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_layers_can_be_changed_in_mid_solve(window, monkeypatch, mishap):
    gate = threading.Event()
    monkeypatch.setattr(correction, "segment_em", lambda **k: gate.wait() and gc.segment_em(**k))
    layers = window.viewer.layers
    for name in ("EM", "Objects", "Objects strokes"):
        layers.clear()
        bystander = window.viewer.add_labels(np.zeros(IMAGE.shape, int), translate=(9, 0))
        window.viewer.add_image(IMAGE, name="EM")
        workspace = window.open("Objects").workspace
        gate.clear()
        workspace.canvas.layer.paint(LEFT, 1)
        workspace.document.scheduler.pump()
        MISHAPS[mishap](layers, layers[name])
        gate.set()
        window.settle()
        window.click("Object")
        workspace.canvas.layer.paint(RIGHT, 1)
        window.settle()
        assert not bystander.data.any()
        if name == "EM" and mishap == "delete":
            assert window.panel.workspace is None
        elif mishap == "reshape" and name != "Objects strokes":
            assert "has shape" in window.panel.status.text()
        else:
            assert workspace.labels in layers
            assert workspace.labels.data[RIGHT]


@pytest.mark.parametrize(
    ("placement", "order"),
    [
        ({"scale": (40, 4, 4)}, (0, 1, 2)),
        ({"scale": (20000,) * 3, "translate": (1e6, -3e5, 7e5)}, (0, 1, 2)),
        ({"rotate": [[1, 0, 0], [0, 0.8, -0.6], [0, 0.6, 0.8]]}, (0, 2, 1)),
        ({"scale": (4, 40, 4), "translate": (5, 80, 9)}, (1, 2, 0)),
    ],
)
def test_the_pixel_under_the_brush_is_marked_on_a_lazy_stack(window, placement, order):
    stack = np.moveaxis(np.array([IMAGE] * 5), 0, order[0])
    at = np.insert(LEFT, order[0], 3)
    layer = window.viewer.add_image(da.from_array(stack, 32), **placement)
    window.open("Objects")
    window.viewer.dims.order = order
    window.viewer.dims.set_point(order[0], layer.data_to_world(at)[order[0]])
    window.viewer.reset_view()
    window.paint(at)
    assert np.argwhere(window.strokes).mean(axis=0) == pytest.approx(at, abs=0.6)
    assert iou(window.labels.take(3, order[0]), LEFT_CELL) > 0.95
    assert window.labels.sum() == window.labels.take(3, order[0]).sum()
    shown = window.panel.workspace.labels._slice.image.raw
    assert np.array_equal(shown, window.labels.transpose(order)[3])


def test_labels_on_another_grid_are_named(cells):
    cells.viewer.layers["EM"].scale = 3, 3  # with none, it would take that of the labels
    for labels, scale, message in [
        (LEFT_CELL[::2, ::2], 2, "has shape (50, 80)"),
        (LEFT_CELL, 2, "scale"),
    ]:
        layer = cells.viewer.add_labels(labels, scale=(scale, scale))
        cells.settle()
        cells.panel.labels_picker.value = layer
        assert message in cells.panel.status.text()


def test_a_full_uint8_layer_is_widened(cells):
    layer = cells.viewer.add_labels(LEFT_CELL * np.uint8(255))
    cells.settle()
    cells.panel.labels_picker.value = layer
    cells.paint(RIGHT)
    cells.key("N")
    assert np.unique(layer.data).tolist() == [0, 255, 256]


def test_a_stack_too_large_for_memory(window):
    image, cell = ring()
    window.viewer.add_image(
        da.broadcast_to(da.from_array(image), (200_000, 128, 128), (1, 128, 128))
    )
    workspace = window.open("Objects").workspace
    z = window.viewer.dims.current_step[0]
    window.paint((z, 64, 64))
    assert iou(workspace.labels.data[z], cell) > 0.95
    assert iou(workspace.labels._slice.image.view, cell) > 0.95


def test_keys_clash_with_none_of_naparis(cells):
    from napari.utils.key_bindings import coerce_keybinding

    viewer = cells.viewer
    kinds = [
        viewer.layers["EM"],
        viewer.layers["Objects"],
        viewer.add_points(),
        viewer.add_shapes(),
    ]
    taken = {key for owner in [viewer, *kinds] for key in owner.class_keymap}
    assert coerce_keybinding("X") in taken
    assert not taken & set(viewer.keymap)
    for count, layer in enumerate(kinds, 1):
        cells.click("Object")
        cells.key("Q")
        cells.paint(LEFT if count % 2 else RIGHT)
        viewer.layers.selection.active = layer
        cells.key("Q")
        assert not cells.labels.any()
    for name in ("Objects", "Objects strokes"):
        viewer.layers.selection.active = viewer.layers[name]
        cells.undo()
        assert cells.labels.any()
        cells.redo()
        assert not cells.labels.any()
        cells.key("1")
        assert viewer.layers[name].mode == "erase"


def test_closing_the_panel_frees_its_keys(cells):
    cells.viewer.window.remove_dock_widget(cells.panel)
    assert not cells.viewer.keymap
