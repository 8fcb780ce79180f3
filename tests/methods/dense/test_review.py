"""Reviewing labels into which one error of each kind has been put."""

import json
from functools import cache
from itertools import islice

import dask.array as da
import numpy as np
import pytest

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.methods.review import api
from napari_graphcut_priors.methods.review.graph import CANDIDATE, Kind
from napari_graphcut_priors.methods.review.ranking import Answer, Calibration

BIG = 2**53 + 1


@cache
def flawed():
    """An image, its truth, labels with errors, and the true ids of the cells with each error."""
    (image,), (truth,) = em_stack((1, 200, 200), cell_size=50, organelles=False, seed=3)
    labels, columns = truth.astype(np.uint64), np.arange(200)
    pairs = np.column_stack([truth[:, :-7].ravel(), truth[:, 7:].ravel()])
    pairs, counts = np.unique(
        pairs[pairs.all(1) & np.not_equal(*pairs.T)], axis=0, return_counts=True
    )
    merged = pairs[counts.argmax()].tolist()
    labels[truth == merged[1]] = merged[0]
    by_size = 1 + np.argsort(-np.bincount(truth.ravel())[1:])
    split, short, missed = [int(i) for i in by_size if i not in merged][:3]
    for cell, label in ((split, BIG), (short, 0)):
        labels[(truth == cell) & (columns > np.nonzero(truth == cell)[1].mean())] = label
    labels[truth == missed] = 0
    return (
        image,
        truth,
        labels,
        {"split": split, "short": short, "missed": missed, "merged": merged},
    )


def applied(labels, suggestion):
    edited = labels.copy()
    for box, mask, label in suggestion.patches:
        edited[box][mask] = label
    return edited


def agreement(truth, labels):
    """The least IoU of a true cell with the object that holds most of it."""
    ious = []
    for cell in np.flatnonzero(np.bincount(truth.ravel())[1:] > 200) + 1:
        ids, counts = np.unique(labels[truth == cell], return_counts=True)
        found = (labels == ids[counts.argmax()]) & (labels > 0) & (truth > 0)
        ious.append((found & (truth == cell)).sum() / (found | (truth == cell)).sum())
    return min(ious)


def test_the_first_suggestions_mend_every_error_and_write_nothing():
    image, truth, labels, cells = flawed()
    given, edited, kinds = labels.copy(), labels, []
    for suggestion in islice(gc.review(image, given), 4):
        kinds.append(suggestion.kind)
        y, x = suggestion.place
        near = truth[max(y - 5, 0) : y + 6, max(x - 5, 0) : x + 6]
        key = {"false split": "split", "loose end": "short", "false merge": "merged"}
        assert np.isin(cells[key.get(suggestion.kind, "missed")], near).all()
        edited = applied(edited, suggestion)
        suggestion.accept()
    assert sorted(kinds) == ["false merge", "false split", "loose end", "missed"]
    assert agreement(truth, edited) > 0.9
    assert np.array_equal(given, labels)


def test_saved_answers_are_not_asked_again_and_a_yes_is_not_reversed():
    image, truth, labels, _ = flawed()
    first = gc.review(image, labels)
    refused = [(s.kind, s.ids) for s in islice(first, 2)]
    next(first)
    again = gc.review(image, labels, answers=json.loads(json.dumps(first.answers)))
    assert not {(s.kind, s.ids) for s in again.ranked(2)} & set(refused)
    merged = flawed()[3]["merged"]
    points = [np.argwhere(truth == cell).mean(axis=0).astype(int).tolist() for cell in merged]
    said = [("false split", points, True, 0.0, 100.0)]
    assert "false merge" in [s.kind for s in gc.review(image, labels, only=merged[0])]
    assert "false merge" not in [
        s.kind for s in gc.review(image, labels, only=merged[0], answers=said)
    ]


def test_undo_asks_again_and_restores_what_follows():
    image, _, labels, _ = flawed()
    review = gc.review(image, labels)
    before = [(s.kind, s.ids, applied(labels, s).tobytes()) for s in review.ranked(4)]
    for answer in ("accept", "reject", "accept", "skip"):
        getattr(last := review.peek(), answer)()
    with pytest.raises(ValueError, match="only once"):
        last.accept()
    assert [answer.yes for answer in review.answers] == [True, False, True]
    for _ in range(4):
        review.undo()
    assert [(s.kind, s.ids, applied(labels, s).tobytes()) for s in review.ranked(4)] == before
    with pytest.raises(ValueError, match="no answer"):
        review.undo()


def test_one_object_can_be_finished_and_keeps_its_id():
    image, truth, labels, cells = flawed()
    for only in (BIG, cells["split"]):
        review = gc.review(image, labels, only=only)
        assert all(only in suggestion.ids for suggestion in review.ranked())
        assert (applied(labels, next(review))[truth == cells["split"]] == only).all()


def test_a_large_lazy_stack_is_reviewed_by_regions_and_merges_reach_beyond_them(monkeypatch):
    monkeypatch.setitem(api.REGION_SIDES, 3, (3, 128, 128))
    image, truth = em_stack((6, 128, 128), cell_size=50, organelles=False, seed=3)
    labels, cell = truth.copy(), np.bincount(truth.ravel())[1:].argmax() + 1
    labels[5:][labels[5:] == cell] = 900
    labels[:1][labels[:1] == cell] = 901
    review = gc.review(da.from_array(image, 64), da.from_array(labels, 64), extent="sections")
    for suggestion in review:
        if suggestion.kind == "false split" and max(suggestion.ids) >= 900:
            assert suggestion.axis in (0, 1, 2)
            labels = applied(labels, suggestion)
            suggestion.accept()
    assert len(np.unique(labels[truth == cell])) == 1
    assert np.array_equal(labels[truth != cell], truth[truth != cell])


def test_answers_move_the_ranking_of_their_own_kind():
    candidates = np.zeros(2, CANDIDATE)
    candidates["kind"], candidates["size"] = (Kind.FALSE_SPLIT, Kind.MISSED), 500
    noes = [Answer("missed", [[0, 0]] * 2, False, 0.0, 500.0)] * 8
    assert Calibration([]).probabilities(candidates).tolist() == [0.5, 0.5]
    assert Calibration(noes).probabilities(candidates) == pytest.approx([0.5, 0.24], abs=0.03)


def test_a_blank_image_gives_no_suggestions_and_bad_input_an_error():
    image, _, labels, _ = flawed()
    assert not list(gc.review(np.zeros_like(image), labels))
    assert {s.kind for s in gc.review(image, np.zeros_like(labels))} == {"missed"}
    for name, value in {"only": 777, "answers": [("missed",)], "reach": 1, "region": "a"}.items():
        with pytest.raises(ValueError, match=name):
            gc.review(image, labels, **{name: value})
    with pytest.raises(ValueError, match="labels has shape"):
        gc.review(image, labels[1:])
