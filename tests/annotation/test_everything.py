"""Proposals for every object, and the review, with no window."""

import numpy as np
import pytest
from drawings import stroke
from tools import labels_of, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.document import Document
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.annotation.document.state import ANSWERS, LAST_PROPOSED
from napari_graphcut_priors.annotation.document.strokes import SPLIT_INK
from napari_graphcut_priors.annotation.storage import archive
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools import proposer as module
from napari_graphcut_priors.annotation.tools.proposer import Proposer, proposals
from napari_graphcut_priors.annotation.tools.reviewer import Reviewer
from napari_graphcut_priors.base.planes import position_of
from napari_graphcut_priors.io.synthetic import em_stack

STACK = em_stack((3, 128, 128), cell_size=40, organelles=False)[0]
IMAGE, PLANE = STACK[1], (None, None)


def test_a_run_is_one_step_and_equals_the_function_at_each_reach(monkeypatch, tmp_path):
    tool = tool_on(STACK, kind=Proposer)
    tool.propose((None,) * 3)
    first, doc = labels_of(tool), tool.document
    assert np.array_equal(first, gc.segment_all(STACK).labels)
    with monkeypatch.context() as patched:
        patched.setattr(module, "segment_all", None)  # the control reads no image
        tool.preview_reach(3, (1, None, None))
        previewed = labels_of(tool)
        tool.set_reach(3)
        coarser = labels_of(tool)
    assert np.array_equal(coarser, gc.segment_all(STACK, reach=3).labels)
    assert coarser.max() < first.max()
    assert np.array_equal(previewed, [first[0], coarser[1], first[2]])
    assert proposals(doc).tolist() == np.unique(coarser[coarser > 0]).tolist()
    Saver(doc, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, STACK).labels, coarser)
    assert gc.load(tmp_path).records == doc.records
    for expected in (first, 0):
        doc.undo()
        assert (labels_of(tool) == expected).all()
    assert not doc.records


def test_accepted_and_repaired_objects_outlast_another_run():
    tool = tool_on(IMAGE, kind=Proposer)
    tool.propose(PLANE)
    accepted = int(labels_of(tool)[20, 20])
    tool.accept(accepted)
    tool.paint(stroke((100, 100), SPLIT_INK))
    before = labels_of(tool)
    tool.set_reach(3)
    after = labels_of(tool)
    assert not np.array_equal(before, after)
    for label in (accepted, before[100, 100]):
        assert np.array_equal(after == label, before == label)
    tool.discard()
    assert {accepted, before[100, 100]} < set(np.unique(labels_of(tool)))
    assert not len(proposals(tool.document, untouched=True))


def test_a_view_gets_whole_objects_only_and_the_sure_ones_can_be_accepted():
    tool = tool_on(IMAGE, kind=Proposer)
    tool.propose(PLANE, ((0, 0), (100, 128)))
    labels, doc = labels_of(tool), tool.document
    assert labels[0].any()
    assert not labels[99:].any()
    sure = {label: record.confidence for label, record in doc.records.items()}
    tool.accept(least_confidence=max(sure.values()))
    labels_of(tool)
    assert proposals(doc).tolist() == [k for k in sure if sure[k] < max(sure.values())] != []


def test_cancel_leaves_nothing_and_strokes_on_a_proposal_are_kept():
    tracer = tool_on(IMAGE)
    tool = Proposer(tracer.document)
    tool.propose(PLANE)
    tool.scheduler.alongside(tracer.cancel)
    assert not labels_of(tool).any()
    assert not tool.document.history.done
    tool.propose(PLANE)
    label = int(labels_of(tool)[20, 20])
    tool.pick(label)
    tracer.paint(stroke((20, 20)))
    tool.pick(None)
    tool.discard()
    assert np.unique(labels_of(tool)).tolist() == [0, label]


@pytest.fixture
def flawed():
    """Labels in which two objects are cut in half, and the two ids of each."""
    labels = gc.segment_all(IMAGE).labels
    pairs = []
    for new, label in enumerate(np.argsort(-np.bincount(labels.ravel()))[:2].tolist(), 100):
        rows = np.nonzero(labels == label)[0]
        labels[(labels == label) & (np.arange(128)[:, None] > np.median(rows))] = new
        pairs.append({label, new})
    return labels, pairs


def question_of(tool):
    tool.scheduler.wait()
    return tool.question


def test_answers_are_steps_that_are_saved_and_not_asked_again(flawed, tmp_path):
    labels, pairs = flawed
    tool = tool_on(IMAGE, labels.copy(), Reviewer)
    tool.suggest(PLANE)
    refused = question_of(tool)
    tool.reply(False)
    joined = question_of(tool)
    assert sorted([sorted(refused.ids), sorted(joined.ids)]) == sorted(map(sorted, pairs))
    tool.reply(True)
    mended = np.where(labels == joined.ids[1], joined.ids[0], labels)
    assert np.array_equal(labels_of(tool), mended)

    tool.document.undo()
    assert np.array_equal(labels_of(tool), labels)
    assert tool.question is None
    tool.suggest(PLANE)
    assert question_of(tool).ids == joined.ids
    tool.reply(True)
    assert np.array_equal(labels_of(tool), mended)

    Saver(tool.document, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, IMAGE, labels).labels, mended)
    again = Reviewer(archive.load(tmp_path, tool.document.image))
    assert [answer[2] for answer in again.document.get(ANSWERS)] == [False, True]
    again.suggest(PLANE)
    assert question_of(again) is None


def test_a_review_keeps_to_the_current_object_and_sees_other_repairs(flawed):
    labels, pairs = flawed
    tool = tool_on(STACK, np.array([0 * labels, labels, 0 * labels]), Reviewer)
    tool.only_current = True
    for pair in pairs:
        tool.pick(max(pair))
        tool.suggest((0, None, None))
        question = question_of(tool)
        assert (question.ids, question.plane) == ((max(pair), min(pair)), (1, None, None))

    Proposer(tool.document).merge(min(pairs[1]))
    labels_of(tool)
    tool.only_current = False
    tool.suggest((1, None, None))
    assert set(question_of(tool).ids) == pairs[0]


@pytest.mark.parametrize("along", [1, 2])
def test_the_followed_axis_may_be_any(along, tmp_path):
    def run(axis):
        image = Image(np.moveaxis(STACK, 0, axis), np.insert([1.0, 1.0], axis, 4))
        tool = Proposer(Document(image))
        tool.propose((None,) * 3, along=axis)
        tool.set_reach(-3)
        steps, reviewer = [labels_of(tool)], Reviewer(tool.document)
        reviewer.suggest(position_of(axis, 1))
        for yes in (True, False, True):
            question = question_of(reviewer)
            assert question.plane == position_of(axis, question.place[axis])
            reviewer.reply(yes)
            steps.append(labels_of(tool))
        return np.moveaxis(steps, axis + 1, 1), tool.document

    (expected, _), (found, doc) = run(0), run(along)
    assert np.array_equal(found, expected)
    assert not np.array_equal(found[0], found[-1])
    Saver(doc, tmp_path).flush()
    assert np.array_equal(gc.replay(tmp_path, doc.image.array).labels, doc.labels)
    assert gc.load(tmp_path).get(LAST_PROPOSED).along == along
