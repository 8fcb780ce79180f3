"""Correcting and following objects, with no window."""

import threading

import numpy as np
import pytest
from drawings import LEFT, RIGHT, distance, iou, noisy, stroke, tubes, two_cells
from tools import labels_of, paint_by_hand, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.strokes import (
    BACKGROUND_INK,
    OBJECT_INK,
    SPLIT_INK,
    TAKE_INK,
)
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.editor import Editor
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.methods.propagate.step import Follower

IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()
THIRDS = LEFT_CELL * np.where(np.arange(160) < 45, 1, 2) + 3 * RIGHT_CELL


def editor_on(labels, image=IMAGE):
    editor = tool_on(image, labels.copy(), Editor)
    editor.configure(gc.EditSettings(boundary="dark"))
    return editor


def test_each_gesture_is_one_step_also_around_the_users_own_brush():
    editor = editor_on(THIRDS)
    doc, states = editor.document, [labels_of(editor)]
    editor.pick(1)
    for gesture in (
        lambda: editor.paint(stroke((50, 60))),
        lambda: paint_by_hand(doc, np.s_[40:60, 70:90], 9),
        lambda: editor.paint(stroke(RIGHT, SPLIT_INK)),
        lambda: editor.merge(3),
        lambda: editor.paint(stroke((25, 20), BACKGROUND_INK)),
        lambda: editor.delete(1),
    ):
        gesture()
        states.append(labels_of(editor))
        assert not np.array_equal(*states[-2:])
    assert iou(states[1] == 1, LEFT_CELL) > 0.97
    assert states[3][RIGHT] == 10
    assert np.unique(states[-1]).tolist() == [0, 9, 10]
    for move, expected in [(doc.undo, states[-2::-1]), (doc.redo, states[1:])]:
        for state in expected:
            move()
            assert np.array_equal(labels_of(editor), state)


def test_previews_do_not_feed_into_the_result():
    plain, previewed = editor_on(THIRDS), editor_on(THIRDS)
    for at in (LEFT, (30, 100)):
        previewed.preview(stroke(at, SPLIT_INK))
        assert labels_of(previewed)[at] == 4
    for editor in (plain, previewed):
        editor.paint(stroke(RIGHT, SPLIT_INK))
    assert np.array_equal(labels_of(plain), labels_of(previewed))


def test_an_accepted_object_gives_way_only_to_a_repair_that_is_aimed_at_it():
    for ink in (OBJECT_INK, BACKGROUND_INK, SPLIT_INK):
        editor = editor_on(THIRDS)
        editor.toggle_lock(2)
        editor.paint(stroke((50, 43), ink, radius=5))
        assert np.array_equal(labels_of(editor) == 2, THIRDS == 2)
    editor = editor_on(THIRDS)
    editor.toggle_lock(3)
    editor.pick(2)
    editor.paint(stroke(RIGHT, TAKE_INK))
    assert iou(labels_of(editor)[:, 80:] == 2, RIGHT_CELL[:, 80:]) > 0.95


def test_a_split_and_a_merge_across_slices_are_undone_at_once():
    balls = [distance((24, 48, 80), (12, 24, x)) < 10 for x in (28, 51)]
    merged = np.uint64(balls[0] | balls[1]) * np.uint64(2**53 + 1)
    editor = tool_on(noisy(70 + 100 * (merged > 0)), merged.copy(), Editor)
    editor.paint(stroke((24, 51), SPLIT_INK, held=[12]))
    split = labels_of(editor)
    assert iou(split == 2**53 + 2, balls[1]) > 0.97
    editor.pick(2**53 + 1)
    editor.merge(2**53 + 2)
    assert np.array_equal(labels_of(editor), merged)
    editor.document.undo()
    assert np.array_equal(labels_of(editor), split)


def test_undoing_a_merge_brings_the_strokes_back():
    tracer = tool_on(np.array([IMAGE] * 3))
    for at in (LEFT, RIGHT):
        tracer.accept()
        for z in range(3):
            tracer.paint(stroke(at, held=[z]))
    before, doc = labels_of(tracer), tracer.document
    records, editor = dict(doc.records), Editor(doc)
    editor.merge(1)
    assert np.array_equal(labels_of(editor), 2 * (before > 0))
    assert not doc.record(2).strokes
    doc.undo()
    assert np.array_equal(labels_of(editor), before)
    assert [doc.record(k).strokes for k in (1, 2)] == [records[k].strokes for k in (1, 2)]


def test_a_stroke_on_an_outline_from_elsewhere_keeps_the_rest_of_it():
    tracer = tool_on(IMAGE, THIRDS * (THIRDS != 2))
    paint_by_hand(tracer.document, np.s_[0:5, 0:5], 1)
    tracer.reopen(1)
    tracer.paint(stroke((50, 60)))
    labels = labels_of(tracer)
    assert iou(labels == 1, LEFT_CELL) > 0.95
    assert labels[2, 2] == 1


def test_the_history_is_bounded_in_bytes():
    editor = editor_on(np.arange(IMAGE.size).reshape(IMAGE.shape))
    labels_of(editor)
    history = editor.document.history
    history.max_bytes = 50_000
    for row in range(100):
        paint_by_hand(editor.document, np.s_[row : row + 1, 0:160], 1)
    assert 40_000 < history.nbytes <= 50_000
    assert 10 < len(history.done) < 100


STACK, TUBE = tubes(*[[(48, 30 + 4 * z, 14)] for z in range(10)])


def traced(z=3):
    tracer = tool_on(STACK)
    tracer.paint(stroke((48, 30 + 4 * z), held=[z]))
    return tracer, labels_of(tracer)


@pytest.mark.parametrize(
    ("direction", "slices"), [("both", range(10)), ("up", range(4)), ("down", range(3, 10))]
)
def test_a_run_is_one_step_and_equals_the_function(direction, slices):
    tracer, key = traced()
    tracer.propagate((3, None, None), direction)
    labels = labels_of(tracer)
    assert np.flatnonzero(labels.any(axis=(1, 2))).tolist() == list(slices)
    assert np.array_equal(labels, gc.propagate(STACK, key, direction=direction).labels)
    assert set(tracer.tracker.course((3, None, None)).confidence) == set(slices) - {3}
    tracer.document.undo()
    assert np.array_equal(labels_of(tracer), key)
    tracer.document.redo()
    assert np.array_equal(labels_of(tracer), labels)


def test_a_slice_painted_by_hand_is_kept():
    tracer, _ = traced()
    tracer.propagate((3, None, None), "down")
    labels_of(tracer)
    paint_by_hand(tracer.document, np.s_[7:8, 0:9, 0:9], 1)
    painted = labels_of(tracer)[7]
    tracer.propagate((3, None, None), "both")
    tracer.accept()
    assert np.array_equal(labels_of(tracer)[7], painted)


def test_a_correction_makes_a_key_slice_and_reruns_only_what_depends_on_it(monkeypatch):
    stack, truth = tubes(*[[(48, 40, 14)]] * 5, *[[(48, 40, 14), (48, 95, 12)]] * 5)
    tracer, targets, follow = tool_on(stack), [], Follower.follow
    tracer.paint(stroke((48, 40), held=[2]))
    tracer.propagate((2, None, None), "both")
    before = labels_of(tracer)
    monkeypatch.setattr(
        Follower, "follow", lambda s, m, cancel: targets.append(m.target) or follow(s, m)
    )
    tracer.paint(stroke((48, 95), held=[6]))
    after = labels_of(tracer)
    assert set(targets) == {7, 8, 9}
    assert np.array_equal(after[:6], before[:6])
    assert iou(after[6:], truth[6:]) > 0.9
    assert 6 not in tracer.tracker.course((6, None, None)).confidence
    tracer.propagate((2, None, None), "both")
    assert np.array_equal(labels_of(tracer)[6], after[6])
    tracer.document.undo()
    tracer.document.undo()
    assert np.array_equal(labels_of(tracer), before)


def test_slices_appear_as_they_finish_and_cancel_keeps_them(monkeypatch, tmp_path):
    (tracer, key), follow = traced(0), Follower.follow
    arrived, gate = threading.Event(), threading.Event()

    def stalling(self, move, cancel):
        if move.target == 4:
            arrived.set()
            gate.wait()
        return follow(self, move)

    monkeypatch.setattr(Follower, "follow", stalling)
    tracer.propagate((0, None, None), "down")
    tracer.scheduler.pump()
    arrived.wait()
    tracer.scheduler.wait(0.2)
    tracer.cancel()
    gate.set()
    assert labels_of(tracer).any(axis=(1, 2)).tolist() == [True] * 4 + [False] * 6
    Saver(tracer.document, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, labels_of(tracer))
    tracer.document.undo()
    assert np.array_equal(labels_of(tracer), key)


def test_clear_removes_followed_slices_too():
    tracer, _ = traced()
    tracer.propagate((3, None, None), "both")
    labels_of(tracer)
    tracer.clear()
    assert not labels_of(tracer).any()


@pytest.mark.parametrize("seed", range(4))
def test_hurried_gestures_of_every_kind_can_be_undone_redone_and_replayed(seed, tmp_path):
    rng, stack = np.random.default_rng(seed), em_stack((4, 90, 90), cell_size=35)[0]
    tracer = tool_on(stack)
    doc, editor = tracer.document, Editor(tracer.document)
    doc.scheduler.failed.disconnect()
    doc.scheduler.failed.connect(lambda e: isinstance(e, ValueError) or pytest.fail(repr(e)))

    def dab(inks):
        return stroke(rng.integers(3, 87, 2), rng.choice(inks), held=[rng.integers(4)])

    def drag():
        tracer.preview(painted := dab([1]))
        doc.scheduler.wait(0.01)
        tracer.paint(painted)

    def by_hand():
        doc.scheduler.wait()
        paint_by_hand(doc, np.s_[1:2, 5:20, (x := rng.integers(80)) : x + 9], doc.current)

    gestures = [
        *[lambda: tracer.paint(dab([1, 1, 1, 2]))] * 4,
        *[lambda: tracer.propagate((1, None, None), "both")] * 2,
        drag,
        lambda: editor.paint(dab([1, 2, 3])),
        lambda: editor.delete(2),
        lambda: tracer.reopen(1),
        lambda: tracer.describe(1, name="one"),
        tracer.accept,
        tracer.clear,
        doc.undo,
        doc.undo,
        doc.redo,
        by_hand,
    ]
    for _ in range(30):
        rng.choice(gestures)()
        doc.scheduler.wait(rng.choice([0, 0.003, 0.02]))
    tracer.describe(1, name="last")
    final, steps = labels_of(tracer), len(doc.history.done)
    Saver(doc, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, stack).labels, final)
    for move, expected in [(doc.undo, 0), (doc.redo, final)]:
        for _ in range(steps):
            move()
            doc.scheduler.wait(rng.choice([0, 0.02]))
        assert (labels_of(tracer) == expected).all()
