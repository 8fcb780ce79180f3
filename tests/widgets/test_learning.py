"""Boxes, and learning in the background, in a real window."""

import numpy as np
from drawings import LEFT, RIGHT, iou, two_cells

from napari_graphcut_priors.annotation.document.strokes import BOX_INK, OBJECT_INK
from napari_graphcut_priors.methods.learning import api

IMAGE, LEFT_CELL, _ = two_cells()


def test_a_dragged_box_is_a_prompt_and_the_panel_says_what_bounds_the_outline(window):
    from driver import SHIFT

    window.viewer.add_image(IMAGE, scale=(2, 2), translate=(50, -30))
    panel, pixels = window.open("Objects"), np.argwhere(LEFT_CELL)
    centre = window.viewer.scene.camera.center
    window.key("B", SHIFT)
    window.press(pixels.min(0))
    window.move(pixels.max(0))
    assert (window.strokes == BOX_INK).sum() > 200
    window.release(pixels.max(0))
    window.settle()
    assert iou(window.labels, LEFT_CELL) > 0.85
    assert (window.viewer.scene.camera.center, panel.workspace.ink) == (centre, OBJECT_INK)
    assert "within dark lines" in panel.status.text()
    window.undo()
    assert not window.labels.any()
    assert not window.strokes.any()


def test_a_doubtful_outline_is_said_to_be_and_is_not_accepted_by_its_click(window):
    from driver import SHIFT

    window.viewer.add_image(np.zeros((64, 64)))
    panel = window.open("Objects")
    window.paint((20, 20))
    assert "doubtful" in panel.status.text()
    window.undo()
    window.key("C", SHIFT)
    window.paint((20, 20))
    assert panel.tool.document.record(1).status == "flagged"
    assert "flagged" in panel.status.text()


def test_the_panel_learns_by_itself_and_can_be_paused_and_reset(window, monkeypatch):
    from driver import SHIFT

    monkeypatch.setattr(api, "STEPS", {"objects": 4, "lines": 4})
    window.viewer.add_image(np.vstack([IMAGE] * 3))
    line = window.open("Objects").learning.line
    window.key("C", SHIFT)
    for row, (y, x) in [(row, at) for row in range(3) for at in (LEFT, RIGHT)][:5]:
        window.paint((y + row * len(IMAGE), x))
    labels = window.labels.copy()
    window.until(lambda: line.text().startswith("Learnt from 5 outlines"))
    assert np.array_equal(window.labels, labels)
    window.click("Pause")
    window.click("Reset")
    window.until(lambda: line.text() == "Learning is paused.")
    window.undo()
    window.until(lambda: "Learnt" in line.text())


def test_labelling_everything_waits_for_the_first_model(window, monkeypatch):
    from driver import SHIFT

    monkeypatch.setattr(api, "STEPS", {"objects": 4, "lines": 4})
    given = np.vstack([LEFT_CELL * label for label in range(1, 6)])
    window.viewer.add_image(np.vstack([IMAGE] * 5))
    window.viewer.add_labels(given)
    tool = window.open("Objects").tool
    tool.describe(*range(1, 6), status="done")
    window.key("E", SHIFT)
    assert [done.name for done in tool.document.gestures.values()] == ["describe", "use", "propose"]
    assert window.labels[RIGHT] > 5
