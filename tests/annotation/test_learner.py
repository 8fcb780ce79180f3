import threading

import numpy as np
import pytest
from drawings import LEFT, RIGHT, iou, stroke, two_cells
from tools import labels_of, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.annotation.document.learnt import model_of, with_model
from napari_graphcut_priors.annotation.document.state import MODEL
from napari_graphcut_priors.annotation.document.strokes import box_stroke
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools import learner
from napari_graphcut_priors.annotation.tools.examples import Examples
from napari_graphcut_priors.annotation.tools.tracer import Tracer
from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.methods.learning import api

PAIR, LEFT_CELL, RIGHT_CELL = two_cells()
STACK = np.array([PAIR] * 5)
CELLS = [stroke(at, held=[z]) for z in range(5) for at in (LEFT, RIGHT)]


@pytest.fixture(autouse=True)
def brief_rounds(monkeypatch):
    monkeypatch.setattr(api, "STEPS", {"objects": 4, "lines": 4})
    monkeypatch.setattr(api, "_CHECK_CLICKS", 1)


def accepting(tracer, strokes):
    for painted in strokes:
        tracer.paint(painted)
        tracer.accept()
    return attended(tracer)


def attended(tracer):
    """Do as the panel does, until nothing runs."""
    tracer.scheduler.wait()
    tracer.learner.attend()
    while tracer.learner.learning:
        tracer.learner._round.future.exception()
    tracer.learner.attend()
    return tracer


def test_it_learns_by_itself_and_undo_saving_and_replay_stay_exact(tmp_path, monkeypatch):
    tracer = accepting(tool_on(STACK), CELLS[:4])
    doc = tracer.document
    assert "Accept 1 more" in tracer.learner.summary
    tracer.paint(CELLS[4])
    tracer.accept()
    before, steps = labels_of(tracer), len(doc.history.done)
    assert attended(tracer).learner.summary.startswith("Learnt from 5 outlines.")
    assert np.array_equal(labels_of(tracer), before)
    assert len(doc.history.done) == steps
    first = doc.get(MODEL)
    doc.undo()
    assert attended(tracer).document.get(MODEL) is None
    doc.redo()
    assert attended(tracer).document.get(MODEL) is first

    starts = []
    monkeypatch.setattr(learner, "learn", lambda **k: starts.append(k["model"]) or api.learn(**k))
    accepting(tracer, CELLS[5:8])
    assert [model.to_bytes() for model in starts] == [first]
    assert model_of(doc).lessons.examples == 8
    tracer.paint(CELLS[8])
    tracer.propagate((4, None, None), "up")
    labels_of(tracer)
    assert doc.record(9).strokes[0].boundary == "model"
    Saver(doc, tmp_path).flush()
    assert attended(Tracer(gc.load(tmp_path, doc.image))).document.get(MODEL) == doc.get(MODEL)
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, doc.labels)
    assert len(starts) == 1


def test_a_round_gives_way_to_clicks_and_its_model_waits_for_the_next_object(monkeypatch):
    tracer, asked = tool_on(STACK), threading.Event()
    tracer.learner.pause(True)
    assert "paused" in accepting(tracer, CELLS[:5]).learner.summary
    tracer.learner.pause(False)
    tracer.scheduler.wait()
    monkeypatch.setattr(learner, "learn", lambda **k: asked.set() or api.learn(**k))
    tracer.paint(CELLS[5])  # which stays in the queue
    tracer.learner.attend()
    assert not asked.wait(0.3)
    assert "waits" in attended(tracer).learner.summary
    tracer.accept()
    assert attended(tracer).document.get(MODEL)
    tracer.learner.reset()
    assert attended(tracer).document.get(MODEL) is None
    assert accepting(tracer, CELLS[6:7]).document.get(MODEL)


def test_only_accepted_objects_teach_and_corrections_and_rejections_are_background():
    given = np.uint8([LEFT_CELL + 2 * RIGHT_CELL] * 3) + 0
    given[0, :6, :6], given[1], given[2] = 3, 4, 0
    tracer = tool_on(STACK[:3], given)
    tracer.editor.delete(3, 4)
    tracer.describe(1, status="done")
    tracer.paint(stroke(RIGHT, held=[2]))
    tracer.paint(stroke((5, 150), ink=2, held=[2]))
    tracer.accept()
    labels = labels_of(tracer)
    found = Examples(tracer.document).read(None)
    assert np.array_equal(found["labels"], [labels[2], LEFT_CELL, 0 * LEFT_CELL])
    assert [mask.sum() for mask in found["complete"]] == [13, 36, 0]  # the last was a flood


def test_a_model_file_keeps_its_size_in_the_tissue_and_yields_to_another_boundary(tmp_path):
    tracer, other = accepting(tool_on(STACK), CELLS[:5]), tool_on(STACK)
    for tool, size, unit in ((tracer, 8, "nm"), (other, 0.004, "µm")):
        tool.document.image = Image(STACK, Geometry.of("ZYX", (size,) * 3, (unit,) * 3))
    tracer.learner.save(tmp_path / "model.npz")
    other.learner.load(tmp_path / "model.npz")
    scales = [model_of(attended(tool).document).lessons.scale for tool in (tracer, other)]
    assert scales[1] == pytest.approx(2 * scales[0])
    other.configure(edges := gc.EMSettings(boundary="edge"))
    assert "not used" in attended(other).learner.summary
    assert "model" not in with_model(other.document, edges)
    other.document.image = Image(np.stack([STACK] * 2, -1), (1, 1, 1), colour=True)
    with pytest.raises(ValueError, match="1 channel"):
        other.learner.load(tmp_path / "model.npz")


def test_a_box_outlines_an_object_and_a_second_box_takes_its_place(tmp_path):
    tracer = tool_on(STACK)
    for cell in (LEFT_CELL, RIGHT_CELL):
        pixels = np.argwhere(cell)
        tracer.paint(box_stroke(np.array([pixels.max(0), pixels.min(0)]), (1, None, None)))
        assert iou(labels_of(tracer)[1], cell) > 0.85
    Saver(tracer.document, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, tracer.document.labels)
    tracer.document.undo()
    assert iou(labels_of(tracer)[1], LEFT_CELL) > 0.85
