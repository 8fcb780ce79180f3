"""The Edit panel, the object list, saving and following, in a real window."""

import dask.array as da
import numpy as np
import pytest
import zarr
from drawings import LEFT, RIGHT, iou, tubes, two_cells
from driver import SHIFT

from napari_graphcut_priors.io import files
from napari_graphcut_priors.widgets.viewer.canvas import HIGHLIGHT_INK

IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()
THIRDS = np.uint32(LEFT_CELL * np.where(np.arange(160) < 45, 1, 70_000) + 3 * RIGHT_CELL)


def editing(window, labels, **options):
    window.viewer.add_image(IMAGE, name="EM")
    window.viewer.add_labels(labels, name="mine", **options)
    window.open("Objects").form.controls["boundary"].value = "dark"
    window.settle()
    return window


def rows(window, count):
    table = window.panel.objects
    table.set_active(True)
    model = table.objects
    window.until(lambda: model.rowCount() == count)
    return [[model.data(model.index(r, c)) for c in range(6)] for r in range(min(count, 9))]


def test_every_gesture_with_mouse_and_keys_and_every_object_in_the_list(window):
    editing(window, THIRDS.copy())
    window.press((50, 30))
    window.move((50, 60))
    window.until(lambda: window.labels[25, 70] == 1)
    window.release((50, 60))
    window.settle()
    assert iou(window.labels == 1, LEFT_CELL) > 0.97
    assert window.strokes.any()
    window.until(lambda: not window.strokes.any())

    window.click("Split")
    window.paint(RIGHT)
    layer = window.viewer.layers["mine"]
    layer.paint((5, 5), 500)
    window.settle()
    assert [row[0] for row in rows(window, 4)] == ["1", "3", "500", "70001"]
    for key, at in [("U", LEFT), ("J", RIGHT), ("Q", (5, 5)), ("N", LEFT)]:
        window.point_at(at)
        window.key(key, *[SHIFT] * (key in "JQ"))
    assert window.labels[RIGHT] == 1
    assert [(row[0], row[5]) for row in rows(window, 2)] == [("1", "done"), ("3", "in progress")]
    for _ in range(7):
        window.undo()
    assert np.array_equal(layer.data, THIRDS)
    assert np.array_equal(layer._slice.image.view, layer.colormap._data_to_texture(THIRDS))


def test_a_long_list_sorts_renames_and_jumps(window):
    labels = np.arange(1, 100_001).reshape(10, 100, 100)
    window.viewer.add_image(np.zeros(labels.shape))
    window.viewer.add_labels(labels)
    table = window.open("Objects").objects
    assert rows(window, 100_000)[0] == ["1", "", "", "1", "0", "in progress"]
    table.objects.setData(table.objects.index(81_234, 1), "<b>x</b>")
    window.settle()
    table.objects.sort(1, type(table.objects._sorting[1]).DescendingOrder)
    assert rows(window, 100_000)[0][:2] == ["81235", "<b>x</b>"]
    table.clicked.emit(table.objects.index(0, 0))
    assert window.viewer.dims.current_step[0] == 8
    assert window.viewer.scene.camera.center[1:] == pytest.approx((12, 34))


@pytest.mark.parametrize("kind", ["zarr", "dask", "read-only", "multiscale"])
def test_stored_labels_work_or_offer_a_writable_copy(window, tmp_path, kind):
    stored = zarr.create_array(tmp_path / "l.zarr", data=THIRDS, chunks=(32, 50))
    labels = {
        "zarr": stored,
        "dask": da.from_zarr(stored),
        "read-only": zarr.open_array(tmp_path / "l.zarr", mode="r"),
        "multiscale": [THIRDS, THIRDS[::2, ::2]],
    }[kind]
    window.viewer.add_image([IMAGE, IMAGE[::2, ::2]], multiscale=True)
    window.viewer.add_labels(labels, multiscale=kind == "multiscale")
    panel = window.open("Objects")
    if kind != "zarr":
        assert "cannot be written to" in panel.status.text()
        window.click("Make a writable copy")
    window.paint((50, 30), (50, 60))
    assert iou(window.labels == 1, LEFT_CELL) > 0.95
    assert np.array_equal(stored[:], window.labels if kind == "zarr" else THIRDS)


@pytest.mark.parametrize("kind", ["zarr", "memory map"])
def test_labels_on_disk_are_not_written_to_before_the_release(window, tmp_path, kind):
    if kind == "zarr":
        stored = zarr.create_array(tmp_path / "l.zarr", data=THIRDS)
    else:
        np.save(tmp_path / "l.npy", THIRDS)
        stored = np.load(tmp_path / "l.npy", mmap_mode="r+")
    editing(window, stored)
    window.press((50, 30))
    window.move((50, 60))
    window.settle()
    assert np.array_equal(stored[:], THIRDS)
    assert (window.strokes == HIGHLIGHT_INK).sum() > 100
    window.release((50, 60))
    window.settle()
    assert iou(stored[:] == 1, LEFT_CELL) > 0.95
    window.until(lambda: not window.strokes.any())
    window.undo()
    assert np.array_equal(stored[:], THIRDS)


def test_one_key_follows_a_cell_and_another_goes_to_the_worst_slice(window):
    stack, truth = tubes(*[[(48, 30 + 4 * z, 14)] for z in range(9)])
    stack[7] = 0
    window.viewer.add_image(stack)
    panel = window.open("Objects")
    window.paint((4, 48, 46))
    window.key("H")
    assert iou(window.labels, truth) > 0.9
    window.key("W")
    assert window.viewer.dims.current_step[0] == panel.steering.plot.cursor_x == 7
    assert panel.steering.plot.isVisible()
    window.undo()
    assert np.flatnonzero(window.labels.any(axis=(1, 2))).tolist() == [4]


def test_export_keeps_huge_ids_and_the_pixel_size(window, tmp_path, monkeypatch):
    labels = LEFT_CELL * np.uint64(2**53 + 1) + RIGHT_CELL * np.uint64(2**24 + 1)
    placed = {"scale": (4, 4), "units": ("nm", "nm")}
    window.viewer.add_image(IMAGE, **placed)
    window.viewer.add_labels(labels, **placed)
    window.open("Objects").tool.describe(2**53 + 1, name="=A1")
    monkeypatch.setattr(
        "qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(tmp_path / "x.zarr"), "")
    )
    window.click("Export…")
    written = files.open_labels(tmp_path / "x.zarr")
    assert np.array_equal(written.array, labels)
    assert (written.spacing, written.unit) == ((4, 4), "nm")
    assert (
        f'{2**53 + 1},"\'=A1","in progress",3780,60480' in (tmp_path / "x.objects.csv").read_text()
    )


def test_labels_opened_after_the_panel_take_the_place_of_its_blank_layer(window):
    window.viewer.add_image(IMAGE, name="EM")
    panel = window.open("Objects")
    layer = window.viewer.add_labels(THIRDS.copy(), name="mine")
    window.settle()
    assert panel.workspace.labels is layer
    assert [x.name for x in window.viewer.layers] == ["EM", "mine", "Objects strokes"]
