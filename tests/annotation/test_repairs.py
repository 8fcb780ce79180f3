"""Repairs of followed and imported objects, with no window."""

import numpy as np
import pytest
from drawings import LEFT, RIGHT, distance, iou, stroke, tubes, two_cells
from tools import labels_of, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.strokes import BACKGROUND_INK, ERASER
from napari_graphcut_priors.annotation.storage import archive
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.tracer import Tracer

A, B = (32, 26), (32, 70)
STACK, BOTH = tubes(*[[(*A, 14), (*B, 12)]] * 6, shape=(64, 96))
TUBE = BOTH & (np.arange(96) < 48)
IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()


def plane(z):
    return z, None, None


def slices_of(tool, label=1):
    return np.flatnonzero((labels_of(tool) == label).any(axis=(1, 2))).tolist()


@pytest.fixture
def followed():
    tracer = tool_on(STACK)
    tracer.paint(stroke(A, held=[1]))
    tracer.propagate(plane(1), "both")
    assert iou(labels_of(tracer), TUBE) > 0.9
    return tracer


def test_a_dab_in_the_middle_removes_a_profile_until_it_is_rubbed_out(followed, tmp_path):
    before = labels_of(followed)
    followed.paint(stroke(A, BACKGROUND_INK, held=[3]))
    assert slices_of(followed) == [0, 1, 2, 4, 5]
    assert [s.position for s in followed.visible_strokes()] == [plane(1), plane(3)]
    followed.propagate(plane(1), "both")
    assert slices_of(followed) == [0, 1, 2, 4, 5]

    Saver(followed.document, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, labels_of(followed))
    reopened = Tracer(archive.load(tmp_path, followed.document.image))
    reopened.paint(stroke(A, ERASER, held=[3]))
    assert np.array_equal(labels_of(reopened), before)
    assert reopened.tracker.course(plane(0)).given == {1}


def test_clear_takes_corrected_slices_too_but_gives_an_imported_outline_back(followed):
    followed.paint(stroke((32, 14), BACKGROUND_INK, held=[3]))
    assert 0.5 < iou(labels_of(followed)[3], TUBE[3]) < 1
    followed.clear()
    assert not labels_of(followed).any()

    tracer = tool_on(IMAGE, np.uint8(LEFT_CELL))
    tracer.reopen(1)
    tracer.paint(stroke(RIGHT))
    assert iou(labels_of(tracer), LEFT_CELL | RIGHT_CELL) > 0.95
    tracer.clear()
    assert np.array_equal(labels_of(tracer), LEFT_CELL)


@pytest.mark.parametrize("current", [False, True])
@pytest.mark.parametrize("joined", [False, True])
def test_a_trim_takes_its_whole_piece_and_no_more(current, joined):
    labels = np.uint8(LEFT_CELL | RIGHT_CELL)
    labels[20:80, 78:81] = joined
    tracer = tool_on(IMAGE, labels)
    tracer.configure(gc.EMSettings(boundary="dark"))
    tracer.editor.pick(1 if current else None)
    tracer.paint(stroke((45, 120), BACKGROUND_INK))
    assert not labels_of(tracer)[:, 83:].any()
    assert labels_of(tracer)[LEFT_CELL].all()


def test_a_new_key_slice_leaves_the_slices_beyond_the_first_as_they_are(followed):
    before = labels_of(followed)
    followed.paint(followed.encircled(stroke(A, radius=16, held=[0])))  # along the crest
    followed.propagate(plane(1), "both")
    assert np.array_equal(labels_of(followed)[1:], before[1:])


def test_an_object_ends_here_and_stays_so(followed):
    followed.editor.end_here(1, plane(3), -1)
    assert slices_of(followed) == [0, 1, 2, 3]
    assert labels_of(followed).max() == 1
    assert followed.tracker.course(plane(0)).stops == []
    followed.propagate(plane(1), "both")
    assert slices_of(followed) == [0, 1, 2, 3]
    followed.document.undo()
    followed.document.undo()
    assert slices_of(followed) == list(range(6))


def test_what_lies_beyond_the_end_of_an_imported_object_becomes_another():
    editor = tool_on(STACK, np.uint8(TUBE)).editor
    editor.end_here(1, plane(2), -1)
    assert (slices_of(editor), slices_of(editor, 2)) == ([2, 3, 4, 5], [0, 1])
    assert len(editor.document.history.done) == 1


def test_one_piece_of_a_profile_is_removed():
    editor = tool_on(STACK, np.uint8(BOTH)).editor
    editor.remove_profile(1, plane(2), (2, *B))
    expected = BOTH.copy()
    expected[2] = TUBE[2]
    assert np.array_equal(labels_of(editor), expected)


def test_a_limited_run_shows_where_it_stopped():
    tracer = tool_on(STACK)
    tracer.paint(stroke(A, held=[2]))
    tracer.propagate(plane(2), "both", 1)
    assert slices_of(tracer) == [1, 2, 3]
    assert tracer.tracker.course(plane(0)).stops == [0, 4]


def test_each_click_is_an_accepted_object_and_all_are_followed_at_once(tmp_path):
    tracer = tool_on(STACK)
    tracer.accepts_each_click, doc = True, tracer.document
    for at in (A, B):
        tracer.paint(stroke(at, held=[2]))
    tracer.propagate(plane(2), "both", everything=True)
    labels = labels_of(tracer)
    assert iou(labels == 1, TUBE) > 0.9 < iou(labels == 2, BOTH & ~TUBE)
    assert [doc.record(k).status for k in (1, 2)] == ["done"] * 2
    assert len(doc.history.done) == 3
    Saver(doc, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, labels)


def test_joining_needs_no_unlock_and_keeps_the_name_and_class():
    tracer = tool_on(IMAGE)
    tracer.paint(stroke(LEFT))
    tracer.accept()
    tracer.describe(1, name="first", class_name="axon")
    tracer.paint(stroke(RIGHT))
    tracer.editor.merge(1)
    assert iou(labels_of(tracer) == 2, LEFT_CELL | RIGHT_CELL) > 0.95
    assert [(k, r.name, r.class_name) for k, r in tracer.document.records.items()] == [
        (2, "first", "axon")
    ]


def test_the_thesis_energy_outlines_follows_and_corrects():
    tracer, settings = tool_on(STACK), gc.EMSettings(energy="thesis", flux_weight=2, reach=1)
    tracer.configure(settings)
    tracer.paint(dab := stroke(A, held=[1]))
    key = gc.segment_em(STACK[1], gc.Marks(dab.points[:, 1:]), energy="thesis", flux_weight=2)
    labels = labels_of(tracer)
    assert np.array_equal(labels[1], key.labels)
    tracer.propagate(plane(1), "up")
    expected = gc.propagate(STACK, labels, energy="thesis", direction="up")
    assert np.array_equal(labels_of(tracer), expected.labels)
    assert tracer.document.settings(gc.EditSettings).energy == "thesis"


@pytest.mark.parametrize(("ink", "x"), [(1, 80), (BACKGROUND_INK, 140)])
def test_a_stroke_that_grazes_the_outline_moves_it_only_there(ink, x):
    labels = np.uint8(LEFT_CELL)
    if ink == BACKGROUND_INK:
        labels[10:90, 10:140] = 1
    tracer = tool_on(IMAGE, labels.copy())
    tracer.reopen(1)
    tracer.paint(stroke((50, x), ink))
    changed = labels_of(tracer) != labels
    assert changed.any()
    assert distance(labels.shape, (50, x))[changed].max() < 12


def test_a_loop_replaces_the_piece_that_it_lies_on_and_else_adds(followed, tmp_path):
    def draw(centre, radius):
        followed.paint(followed.encircled(stroke(centre, radius=radius, held=[3])))
        disc = np.zeros(STACK.shape, bool)
        disc[tuple(stroke(centre, radius=radius, held=[3]).points.T)] = True
        return disc[3]

    followed.paint(stroke((32, 36), held=[3]))
    small = draw((32, 22), 8)
    assert np.array_equal(labels_of(followed)[3], small)
    lobe = draw((46, 22), 8)
    assert np.array_equal(labels_of(followed)[3], small | lobe)
    followed.paint(stroke(B, held=[3]))
    labels = labels_of(followed)
    assert np.array_equal(labels[3, :, :48], (small | lobe)[:, :48])
    assert iou(labels[3:, :, 48:], BOTH[3:, :, 48:]) > 0.9
    Saver(followed.document, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, labels)
    followed.clear()
    assert not labels_of(followed).any()


def test_a_loop_is_accepted_as_a_click_is_and_spares_its_neighbour():
    tracer = tool_on(IMAGE, np.uint8(LEFT_CELL))
    tracer.accepts_each_click = True
    tracer.paint(tracer.encircled(stroke((50, 80), radius=12)))
    labels = labels_of(tracer)
    assert np.array_equal(labels == 2, (distance(IMAGE.shape, (50, 80)) <= 12) & ~LEFT_CELL)
    assert tracer.document.record(2).status == "done"


def test_a_loop_that_is_rubbed_open_gives_the_earlier_outline_back(followed):
    before = labels_of(followed)[3]
    followed.paint(followed.encircled(stroke(A, radius=8, held=[3])))
    followed.paint(stroke((32, 34), ERASER, held=[3]))
    assert np.array_equal(labels_of(followed)[3], before)
