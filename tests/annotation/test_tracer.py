"""The cell-outlining tool and its history, with no window."""

import threading

import numpy as np
import pytest
from drawings import LEFT, RIGHT, iou, stroke, two_cells
from tools import labels_of, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.strokes import BACKGROUND_INK, ERASER
from napari_graphcut_priors.annotation.tools import correction
from napari_graphcut_priors.models.network import UNet


def after(image, *strokes):
    tracer = tool_on(image)
    for one in strokes:
        tracer.paint(one)
    return labels_of(tracer)


@pytest.mark.parametrize("wait", [False, True])
@pytest.mark.parametrize("removal", ["erase", "undo"])
def test_a_removed_stroke_leaves_no_trace(removal, wait):
    image = two_cells()[0]
    a, b, c = stroke(LEFT), stroke(RIGHT), stroke((30, 30), ink=BACKGROUND_INK)
    tracer = tool_on(image)
    for one in (a, b):
        tracer.paint(one)
        if wait:
            assert labels_of(tracer)[tuple(one.points[0])] == 1
    tracer.paint(stroke(RIGHT, ink=ERASER)) if removal == "erase" else tracer.document.undo()
    tracer.paint(c)
    assert np.array_equal(labels_of(tracer), after(image, a, c))


def test_an_accepted_object_keeps_every_pixel():
    image, _, right = two_cells(gap=10)
    tracer, notices = tool_on(image), []
    tracer.document.notice.connect(notices.append)
    tracer.paint(stroke(LEFT))
    tracer.accept()
    first = labels_of(tracer) == 1
    tracer.paint(stroke(RIGHT))
    tracer.paint(stroke(LEFT))
    tracer.paint(stroke((50, 78), radius=8))
    assert np.array_equal(labels_of(tracer) == 1, first)
    assert iou(labels_of(tracer) == 2, right) > 0.9
    assert [notice.split(".")[0] for notice in notices] == ["That is object 1"]


def test_a_new_setting_honours_the_marks_and_spares_accepted_objects():
    tracer = tool_on(two_cells()[0])
    tracer.paint(stroke(LEFT))
    tracer.accept()
    tracer.paint(stroke(RIGHT))
    tracer.paint(stroke((25, 140), ink=BACKGROUND_INK))
    before = labels_of(tracer)
    tracer.configure(gc.EMSettings(boundary="edge", membrane_width=12))
    now = labels_of(tracer)
    assert (now[RIGHT], now[25, 140]) == (2, 0)
    assert np.array_equal(now == 1, before == 1)
    assert not np.array_equal(now, before)


def test_a_reopened_object_keeps_its_id_and_strokes():
    tracer = tool_on(two_cells()[0])
    for at in (LEFT, RIGHT):
        tracer.paint(stroke(at))
        tracer.accept()
    before = labels_of(tracer)
    tracer.reopen(1)
    tracer.paint(stroke((92, 30)))
    now = labels_of(tracer)
    assert now[92, 30] == now[LEFT] == 1
    assert np.array_equal(now == 2, before == 2)
    tracer.accept()
    tracer.scheduler.wait()
    assert tracer.document.current == 3


def test_ids_outgrow_the_labels_type_without_wrapping():
    image, left, _ = two_cells()
    tracer = tool_on(image, left * np.uint8(255))
    tracer.paint(stroke(RIGHT))
    tracer.accept()
    assert np.unique(labels_of(tracer)).tolist() == [0, 255, 256]


@pytest.mark.parametrize("seed", range(6))
def test_undo_and_redo_retrace_any_sequence_of_gestures(seed):
    rng, tracer = np.random.default_rng(seed), tool_on(two_cells(gap=10)[0])
    doc = tracer.document

    def state():
        strokes = [(s.points.tolist(), s.inks.tolist()) for s in tracer.visible_strokes()]
        return labels_of(tracer).tolist(), doc.current, doc.settings(gc.EMSettings), strokes

    def settled_state():
        tracer.scheduler.wait()
        return state()

    states = {0: settled_state()}
    for _ in range(14):
        at = rng.integers(5, 95, 2) * (1, 1.6)
        match rng.integers(8):
            case 0:
                tracer.accept()
            case 1:
                tracer.clear()
            case 2:
                tracer.reopen(1)
            case 3:
                tracer.configure(gc.EMSettings(reach=rng.integers(-2, 3)))
            case 4:
                tracer.preview(stroke(at))
                tracer.scheduler.wait()
                tracer.paint(stroke(at, radius=4))
            case _:
                tracer.paint(stroke(at, ink=rng.choice([1, 1, 2])))
        now = settled_state()
        states[len(doc.history.done)] = now
    for move in [doc.undo] * 15 + [doc.redo] * 15:
        move()
        assert settled_state() == states[len(doc.history.done)]


def test_the_newest_stroke_wins_and_undo_solves_what_it_skipped(monkeypatch):
    image, gate, calls = two_cells()[0], threading.Event(), []
    strokes = stroke(LEFT), stroke(RIGHT)
    expected = [after(image, *strokes[:count]) for count in (1, 2)]

    def slow(**arguments):
        calls.append(threading.current_thread())
        gate.wait()
        return gc.segment_em(**arguments)

    monkeypatch.setattr(correction, "segment_em", slow)
    tracer = tool_on(image)
    for one in strokes:
        tracer.paint(one)
        tracer.scheduler.pump()
    gate.set()
    assert np.array_equal(labels_of(tracer), expected[1])
    for move, labels in [
        ("undo", expected[0]),
        ("redo", expected[1]),
        ("undo", expected[0]),
        ("undo", 0),
    ]:
        getattr(tracer.document, move)()
        assert (labels_of(tracer) == labels).all()
    assert threading.main_thread() not in calls


def test_a_preview_leaves_no_step_and_no_pixels():
    image = two_cells()[0]
    tracer = tool_on(image)
    for at in (LEFT, RIGHT):
        tracer.preview(stroke(at))
        assert np.array_equal(labels_of(tracer), after(image, stroke(at)))
    tracer.document.drop_preview()
    assert not labels_of(tracer).any()
    assert not tracer.document.history.done


def test_each_slice_of_an_object_has_its_own_outline():
    image = two_cells()[0]
    tracer = tool_on(np.array([image] * 3))
    tracer.paint(stroke(LEFT, held=[0]))
    tracer.paint(stroke(RIGHT, held=[2]))
    assert np.array_equal(
        labels_of(tracer), [after(image, stroke(LEFT)), 0 * image, after(image, stroke(RIGHT))]
    )


def test_a_second_click_in_one_place_asks_no_network_and_gives_the_same(monkeypatch):
    image, passes, forward = two_cells()[0], [], UNet.forward
    monkeypatch.setattr(UNet, "forward", lambda *a, **k: passes.append(1) or forward(*a, **k))
    tool, dab = tool_on(image), stroke(LEFT)
    tool.paint(dab)
    cold, count = labels_of(tool), len(passes)
    tool.clear()
    assert not labels_of(tool).any()
    tool.paint(dab)
    assert np.array_equal(labels_of(tool), cold)
    assert len(passes) == count > 0
