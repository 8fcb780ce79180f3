"""Saving, quitting, recovering and reopening, in a real window."""

import os
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
import tifffile
from drawings import LEFT, RIGHT, noisy, tubes, two_cells
from tools import tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.storage import autosave
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.layering import LayerPainter

IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()
BANDS = noisy(50 + 70 * (np.indices((48, 48))[0] // 16), 4)
OBJECTS = "Objects"


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Sets what a kind of file dialog gives. `answer.suggested` lists where each one opened."""

    def set_answer(name, dialog="getSaveFileName"):
        def ask(*arguments):
            set_answer.suggested += map(Path, arguments[2:3])
            return str(path) if dialog == "getExistingDirectory" else (str(path), "")

        path = tmp_path / name
        monkeypatch.setattr(f"qtpy.QtWidgets.QFileDialog.{dialog}", ask)
        return path

    set_answer.suggested = []
    return set_answer


def save(window):
    window.click("Save")
    window.until(lambda: "Saved" in window.panel.status.text(), 30)


def test_save_move_the_image_and_reopen(window, tmp_path, answer):
    from driver import CTRL

    tifffile.imwrite(tmp_path / "em.tif", IMAGE)
    window.viewer.open(tmp_path / "em.tif", plugin="napari")[0].scale = (4, 4)
    panel = window.open(OBJECTS)
    window.paint(LEFT)
    window.key("N")
    window.paint(RIGHT)
    panel.form.controls["reach"].value = 1
    answer("work")
    window.key("S", CTRL)
    window.until(lambda: "Saved" in panel.status.text(), 30)
    labels, strokes = window.labels.copy(), window.strokes.copy()

    for moved in (False, True):
        window.viewer.layers.clear()
        window.settle()
        if moved:
            (tmp_path / "em.tif").rename(answer("moved.tif", "getOpenFileName"))
            answer("work.graphcut", "getExistingDirectory")
            window.click("Open…")
        else:
            window.viewer.open(tmp_path / "work.graphcut", plugin=None)  # as by drag and drop
            window.settle()
        assert np.array_equal(window.labels, labels)
        assert np.array_equal(window.strokes, strokes)
        assert panel.form.controls["reach"].value == 1
        assert panel.workspace.document.image.spacing == (4, 4)
        assert len(window.viewer.layers) == 3
    assert not autosave.leftovers()


def test_a_dropped_folder_without_its_image_shows_its_labels(window):
    path = Path(__file__).parents[1] / "saved" / "version-1-layers.graphcut"
    (layer,) = window.viewer.open(path, plugin="napari-graphcut-priors")
    assert np.array_equal(layer.data, gc.load(path).labels)


def test_recovered_work_keeps_its_project_name_and_colours(window, answer):
    window.viewer.add_image(BANDS, name="scan")
    window.open("Tissue layers")
    window.paint((8, 24))
    window.key("G")
    window.paint((24, 24))
    path = answer("work.graphcut")
    save(window)
    window.key("N")
    window.paint((40, 24))
    window.panel.workspace.labels.name = "Retina"
    labels, colour = window.labels.copy(), window.panel.workspace.labels.get_color(3)
    window.restart()
    other = tool_on(IMAGE, LEFT_CELL.astype(int), LayerPainter)
    later = autosave.Autosave(other.document)
    later.flush()
    later.close()

    window.viewer.add_image(BANDS)
    banner = window.open("Tissue layers").files.banner
    offer = window.panel.files._offer.text()
    assert banner.isVisible()
    assert f"on scan, with 3 objects, for {path}" in offer
    window.click("Recover")
    assert np.array_equal(window.labels, labels)
    assert np.array_equal(window.viewer.layers["Retina"].get_color(3), colour)
    save(window)
    assert len(answer.suggested) == 1
    assert np.array_equal(gc.load(path).labels, labels)
    window.click("Discard")
    assert not banner.isVisible()
    assert not list(autosave.folder().iterdir())
    answer("work.graphcut/inside")
    window.click("Save as…")
    assert answer.suggested[-1] == path.with_name("work-2.graphcut")
    assert not list(path.glob("inside*"))


def test_other_work_is_never_saved_over_unasked(window, answer, monkeypatch):
    asked, path = [], answer("work.graphcut")
    monkeypatch.setattr("qtpy.QtWidgets.QMessageBox.question", lambda *a: asked.append(a[2]))
    window.viewer.add_image(IMAGE)
    window.open(OBJECTS)
    window.paint(LEFT)
    save(window)
    Saver(gc.load(path), path).flush()
    window.key("N")
    window.paint(RIGHT)
    window.click("Save")
    window.until(lambda: "made elsewhere" in window.panel.status.text(), 30)
    window.click("Save as…")
    assert "work.graphcut exists" in asked[0]
    assert gc.load(path).labels[RIGHT] == 0


def test_a_save_finishes_while_the_mouse_button_is_held(window, answer, monkeypatch):
    given = np.uint16([LEFT_CELL] * 20)
    window.viewer.add_image(np.array([IMAGE] * 20))
    labels = window.viewer.add_labels(given.copy())
    window.open(OBJECTS).labels_picker.value = labels
    z, go_on = window.viewer.dims.current_step[0], threading.Event()
    monkeypatch.setattr(os, "fsync", lambda file: go_on.wait(60))
    path = answer("work.graphcut")
    window.click("Save")
    window.press((z, *RIGHT))
    window.move((z, RIGHT[0] + 5, RIGHT[1]))
    window.until(lambda: window.labels[z][RIGHT])
    go_on.set()
    window.until((path / "annotation.json").exists, 30)
    assert np.array_equal(gc.load(path).labels, given)
    window.release((z, *RIGHT))


@pytest.mark.parametrize("name", [OBJECTS, "Tissue layers", "Regions"])
def test_whatever_a_panels_keys_and_strokes_do_can_be_saved(window, answer, name):
    from driver import SHIFT

    rng, path = np.random.default_rng(0), answer("work.graphcut")
    window.viewer.add_image(np.array([BANDS] * 3))
    panel = window.open(name)
    keys = [key for key in map(str, window.viewer.keymap) if len(key.removeprefix("Shift+")) == 1]
    keys = sorted(set(keys) - {"Shift+F"})  # which leaves the 2D view
    for first in (True, False):  # each key before any stroke, then among strokes
        for key in rng.permutation(keys):
            if not first:
                window.paint((window.viewer.dims.current_step[0], *rng.integers(4, 44, 2)))
            window.point_at((1, *rng.integers(4, 44, 2)))
            window.key(key[-1], *[SHIFT] * (len(key) > 1))
        save(window)
        saved, doc = gc.load(path), panel.workspace.document
        assert np.array_equal(saved.labels, window.labels)
        assert (len(saved.gestures), saved.state) == (len(doc.gestures), doc.state)


QUITS = """
import sys
import napari
import numpy as np
from drawings import tubes
from driver import QTimer, Window
from napari._qt.qt_main_window import ConfirmCloseDialog

window = Window().__enter__()  # never left: no user's napari is tidied up
sys.excepthook = sys.__excepthook__
window.viewer.add_image(tubes(*[[(48, 40, 14)]] * 9)[0])
panel = window.open(sys.argv[2])


def paint_and_quit():
    window.press((4, 48, 40))
    window.release((4, 48, 40))
    panel.follow("both", None)
    native = window.viewer.window._qt_window
    if sys.argv[1] == "menu":
        native.close(quit_app=True)
    elif sys.argv[1] == "button":
        asked = []
        ConfirmCloseDialog.exec = lambda dialog: asked.append(dialog) or len(asked) - 1
        napari.settings.get_settings().application.confirm_close_window = True
        native.windowHandle().close()  # as the window manager does; the answer is no
        assert asked and panel.workspace
        native.windowHandle().close()


if sys.argv[1] == "script":
    paint_and_quit()
else:
    QTimer.singleShot(0, paint_and_quit)
    napari.run()
"""


@pytest.mark.parametrize("way", ["menu", "button", "script"])
def test_quitting_straight_after_a_stroke_and_during_a_run_loses_nothing(window, way):
    search = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    done = subprocess.run(
        [sys.executable, "-c", QUITS, way, OBJECTS],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(search), "NAPARI_CONFIG": ""},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    (leftover,) = autosave.leftovers()
    assert gc.load(leftover.path).labels[4, 48, 40] == 1
    window.viewer.add_image(tubes(*[[(48, 40, 14)]] * 9)[0])
    window.open(OBJECTS)
    window.click("Recover")
    assert window.labels[:, 48, 40].tolist() == [1] * 9


def test_work_that_cannot_be_autosaved_at_the_end_is_saved_elsewhere(window, answer, monkeypatch):
    answer("file").touch()
    monkeypatch.setenv("GRAPHCUT_PRIORS_AUTOSAVE", str(answer("file/autosave")))
    window.viewer.add_image(IMAGE)
    window.open(OBJECTS)
    window.paint(LEFT)
    path = answer("rescued.graphcut")
    window.viewer.layers.clear()
    window.until(path.exists, 30)
    assert gc.load(path).labels[LEFT] == 1


@pytest.mark.parametrize("name", [OBJECTS, "Regions"])
def test_removed_layers_are_freed_and_their_work_is_offered(window, name):
    window.viewer.add_image(IMAGE.copy())
    panel = window.open(name)
    window.paint(LEFT)
    doc = panel.workspace.document
    held = [weakref.ref(x) for x in (doc, doc.labels, doc.image.array)]
    del doc
    window.viewer.layers.clear()
    window.until(lambda: not any(ref() is not None for ref in held), 60)
    window.until(panel.files.banner.isVisible, 10)


def test_converting_the_data_type_keeps_strokes_and_undo(window):
    window.viewer.add_image(IMAGE)
    layer = window.open(OBJECTS).workspace.labels
    window.paint(LEFT)
    strokes = window.strokes.copy()
    layer.data = layer.data.astype(np.int64)  # as the layer's menu does
    window.settle()
    assert np.array_equal(window.strokes, strokes)
    window.undo()
    assert (window.labels.dtype, window.labels.any()) == (np.int64, False)


def test_rotating_the_layers_keeps_them_on_each_other(window):
    from driver import CTRL, Qt

    image = window.viewer.add_image(IMAGE)
    window.open(OBJECTS)
    window.key("T", CTRL | Qt.KeyboardModifier.AltModifier)
    assert image.affine.affine_matrix[1, 0] == pytest.approx(1)
    for layer in window.viewer.layers:
        assert np.allclose(layer.affine.affine_matrix, image.affine.affine_matrix)
