"""The preview under the mouse, reading ahead and coarser levels, in a real window."""

import threading

import numpy as np
import pytest
from drawings import iou, two_cells
from driver import wait

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.io.arrays import LazyArray
from napari_graphcut_priors.widgets.viewer.overlay import borders

IMAGE, LEFT, RIGHT = two_cells()
A, B = (50, 46), (50, 110)


def lazy(array, on_read):
    """`on_read` gets the indices that are read off the main thread, so not napari's own."""

    def read(index):
        if threading.current_thread() is not threading.main_thread():
            on_read(index)
        return array[index].copy()

    return LazyArray(array.shape, array.dtype, read)


def preview(window, point):
    window.move(point)
    window.until(lambda: len(window.panel.hover.outline.points), 30)
    return window.panel.hover.outline.points


def test_the_preview_is_the_clicks_outline_and_pixels_are_read_once_until_they_change(window):
    stack, reads = np.array([IMAGE] * 7), []
    image = window.viewer.add_image(lazy(stack, reads.append))
    panel = window.open("Objects")
    window.until(panel.workspace.ready.done)
    doc, line = panel.workspace.document, panel.hover.outline
    shown = preview(window, (3, *A))
    window.until(lambda: len(reads) == 5, 30)
    assert [index[0].start for index in reads] == [3, 4, 2, 5, 1]
    assert (window.labels.any(), doc.gestures, doc.records) == (False, {}, {})
    window.paint((3, *A))
    assert np.array_equal(shown, borders(window.labels[3]))
    assert not len(line.points)

    panel.previews.value = False
    window.key("N")
    window.viewer.dims.set_current_step(0, 4)
    window.paint((4, *A))
    assert np.array_equal(window.labels[4] > 0, window.labels[3] > 0)
    assert len(reads) == 5
    window.undo()

    stack[4] = np.roll(IMAGE, 5, axis=0)
    image.refresh()
    window.paint((4, *A))
    centres = [np.argwhere(window.labels[z])[:, 0].mean() for z in (3, 4)]
    assert round(centres[1] - centres[0]) == 5
    window.key("N")
    window.move((4, *B))
    wait(200)
    assert not len(line.points)


def test_a_click_does_not_wait_for_a_preview_that_is_stuck_reading(window):
    stuck, free = threading.Event(), threading.Event()

    def on_read(_):
        if not stuck.is_set():
            stuck.set()
            free.wait(30)

    window.viewer.add_image(lazy(IMAGE, on_read))
    panel = window.open("Objects")
    window.until(panel.workspace.ready.done)
    window.move(A)
    window.until(stuck.is_set, 30)
    window.move(B)
    window.press(B)
    window.release(B)
    window.until(lambda: window.labels[B], 20)
    free.set()
    wait(100)
    assert not window.labels[A]
    assert not len(panel.hover.outline.points)


def magnified(array, factor):
    return array.repeat(factor, 0).repeat(factor, 1)


def test_zoomed_out_a_coarser_level_is_outlined_saved_and_replayed(window, tmp_path):
    reads = []
    coarse = np.pad(IMAGE, ((0, 200), (0, 340)), "symmetric").astype(np.uint8)
    levels = [lazy(magnified(coarse, 8)[:-3, :-3], reads.append), magnified(coarse, 2), coarse]
    window.viewer.add_image(levels, multiscale=True)
    panel = window.open("Objects")
    window.viewer.scene.camera.zoom = 0.06
    window.paint((400, 370))
    assert "at 1/8 resolution" in panel.status.text()
    window.key("N")
    window.viewer.scene.camera.zoom = 0.12
    window.paint((400, 900))
    assert "at 1/4 resolution" in panel.status.text()
    assert not reads
    for label, cell in enumerate((LEFT, RIGHT), 1):
        assert iou(window.labels[:800, :1280] == label, magnified(cell, 8)) > 0.9

    Saver(panel.workspace.document, path := tmp_path / "work.graphcut").flush()
    assert gc.load(path).record(2).strokes[0].factors == (4, 4)
    assert np.array_equal(gc.replay(path, levels).labels, window.labels)
    with pytest.raises(ValueError, match="list of the multiscale image's levels"):
        gc.replay(path, levels[0])
