"""Labelling everything: in one piece and by blocks, free and constrained."""

from functools import cache

import dask.array as da
import numpy as np
import pytest
import zarr

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.methods.dense.divider import Divider


@cache
def tissue(depth=1):
    image, truth = em_stack((depth, 160, 160), cell_size=45, organelles=False, seed=3)
    return (image, truth) if depth > 1 else (image[0], truth[0])


def best_ious(truth, found):
    """Of each true object that is no sliver. Membranes are not judged."""
    found, truth = found[truth > 0], truth[truth > 0]
    ious = []
    for label in np.flatnonzero(np.bincount(truth) > 150):
        own = truth == label
        ids, counts = np.unique(found[own], return_counts=True)
        match = found == ids[counts.argmax()]
        ious.append((own & match).sum() / (own | match).sum() * (ids[counts.argmax()] > 0))
    return np.array(ious)


def middle_of(mask):
    points = np.argwhere(mask)
    return tuple(points[np.square(points - points.mean(0)).sum(1).argmin()].tolist())


def test_every_cell_of_a_slice_is_found_with_a_confidence():
    image, truth = tissue()
    result = gc.segment_all(image)
    assert best_ious(truth, result.labels).min() > 0.9
    assert set(result.object_confidence) == set(np.unique(result.labels)) - {0}
    assert all(0 < value <= 1 for value in result.object_confidence.values())
    assert np.array_equal(result[20:90, 31], result.labels[20:90, 31])


def test_shifted_sections_are_linked_unless_they_are_called_unrelated():
    image, truth = (
        np.array([np.roll(plane, 9 * (z % 2), 1) for z, plane in enumerate(stack)])[..., 10:]
        for stack in tissue(4)
    )
    assert np.median(best_ious(truth, gc.segment_all(image, extent="sections").labels)) > 0.9
    apart = gc.segment_all(image, extent="slice").labels
    assert np.intersect1d(apart[0], apart[1]).max(initial=0) == 0


def test_a_volume_is_divided_in_3d():
    points = np.moveaxis(np.indices((40, 64, 64)), 0, -1)
    away = np.abs(points - (19.5, 30.5, 35.5))
    truth = (1 + (points > (19.5, 30.5, 35.5)) @ (1, 2, 4)) * (away.min(axis=-1) > 1.6)
    image = np.where(truth, 190, 50) + np.random.default_rng(0).normal(0, 8, truth.shape)
    for block_size in (None, 32):
        result = gc.segment_all(image, block_size=block_size)
        assert result.hierarchy.mosaic.tiling.extent == "volume"
        assert best_ious(truth, result.labels).min() > 0.9


def test_blocks_leave_no_seams():
    image, truth = tissue(4)
    stack = np.concatenate([image, image[::-1]] * 3)[:18], np.concatenate([truth, truth[::-1]] * 3)
    for image, truth in (tissue(), (stack[0][:, :96], stack[1][:18, :96])):
        options = {"extent": "sections"} if image.ndim == 3 else {}
        whole, blocked = (gc.segment_all(image, block_size=n, **options) for n in (None, 80))
        assert len(blocked.hierarchy.mosaic.spans) >= 4
        assert best_ious(whole.labels * (truth > 0), blocked.labels).mean() > 0.95


def test_reach_trades_splits_against_merges_without_another_run():
    image = em_stack((1, 200, 200), cell_size=45, noise=0.25)[0][0]
    result = gc.segment_all(image)
    counts = [len(result.at(reach).object_confidence) for reach in (-3, 0, 3)]
    assert counts[0] >= counts[1] >= counts[2] != counts[0]
    assert np.array_equal(result.at(2).labels, gc.segment_all(image, reach=2).labels)


def test_wrong_objects_are_less_sure_than_right_ones():
    (image,), (truth,) = em_stack((1, 300, 300), cell_size=40, noise=0.33)
    result, right, wrong = gc.segment_all(image, boundary="dark"), [], []
    for label, confidence in result.object_confidence.items():
        own = (result.labels == label) & (truth > 0)
        cell = truth == np.bincount(truth[own], minlength=1).argmax()
        (right if (own & cell).sum() > 0.8 * (own | cell).sum() else wrong).append(confidence)
    assert np.mean(wrong) < np.mean(right) - 0.1


@pytest.mark.parametrize("block_size", [None, 64])
def test_labels_and_marks_are_hard_constraints(block_size):
    image, truth = tissue()
    a, b, c, d, e = (truth == i for i in 1 + np.argsort(-np.bincount(truth.ravel())[1:])[:5])
    kept, big = a * np.uint64(2**53 + 1), 2**53 + 1
    y, x = middle_of(b)
    points = [(y, x - 8), (y, x + 8), middle_of(c), middle_of(d), middle_of(e)]
    seeds = gc.Marks(points, [5, 6, 7, 7, 0])
    labels = gc.segment_all(image, labels=kept, seeds=seeds, reach=3, block_size=block_size).labels
    assert np.array_equal(labels == big, a)
    assert labels[tuple(seeds.coordinates.T)].tolist() == [5, 6, 7, 7, 0]
    assert (labels[c | d] == 7).mean() > 0.9
    assert (labels[e] == 0).mean() > 0.9
    assert np.isin(labels[b], [5, 6]).mean() > 0.9
    assert set(np.unique(labels[labels < big]).tolist()) == {0, 5, 6, 7}
    with pytest.raises(ValueError, match="another object at the mark"):
        gc.segment_all(image, labels=kept, seeds=gc.Marks([middle_of(a)], 5))


def test_a_region_is_labelled_alone_with_ids_that_are_free_everywhere():
    image, truth = tissue(4)
    kept = np.zeros(image.shape, np.uint8)
    kept[3, :4, :4] = 200
    labels = gc.segment_all(image, labels=kept, region=np.s_[1, 20:120]).labels
    assert labels[1, 20:120].min(initial=255, where=labels[1, 20:120] > 0) == 201
    assert best_ious(truth[1, 20:120], labels[1, 20:120]).mean() > 0.9
    labels[1, 20:120] = 0
    assert np.array_equal(labels, kept)


def test_inner_outlines_leave_the_membranes_out():
    image, truth = tissue()
    middle, inner = (gc.segment_all(image, outline=way).labels for way in ("middle", "inner"))
    assert (middle[truth == 0] > 0).mean() > 0.9 > 0.25 > (inner[truth == 0] > 0).mean()
    assert best_ious(truth, inner).mean() > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (90, 90), (300, 200), (4, 64, 64)])
@pytest.mark.parametrize("spread", [0, 20])
def test_blank_tiny_and_noisy_images_hold_no_objects(shape, spread):
    result = gc.segment_all(np.random.default_rng(0).normal(100, spread, shape))
    assert not result.labels.any()
    assert not result.at(1).object_confidence


def test_an_interrupted_run_goes_on_and_notices_a_changed_image(tmp_path, monkeypatch):
    image, made, tile = tissue()[0].copy(), [], Divider._tile
    monkeypatch.setattr(Divider, "_tile", lambda *args: made.append(args[1]) or tile(*args))
    out = zarr.create_array(tmp_path / "out.zarr", shape=image.shape, dtype="u4", chunks=(50, 50))

    def interrupted():
        seen = []
        options = {"progress": lambda *_: seen.append(1), "cancel": lambda: len(seen) > 2}
        with pytest.raises(gc.Cancelled):
            gc.segment_all(da.from_array(image, 64), out=out, block_size=80, **options)
        made.clear()

    interrupted()
    result = gc.segment_all(da.from_array(image, 64), out=out, block_size=80)
    assert made == [(1, 1)]
    assert np.array_equal(out[:], gc.segment_all(image, block_size=80).labels)
    assert np.array_equal(result.labels, out[:])
    assert [path.name for path in tmp_path.iterdir()] == ["out.zarr"]
    interrupted()
    image[:] = image[::-1]
    gc.segment_all(image, out=out, block_size=80)
    assert len(made) == 4


def test_colour_needs_its_axis():
    colour = np.dstack([tissue()[0]] * 3)
    with pytest.raises(ValueError, match="channel_axis"):
        gc.segment_all(colour)
    assert best_ious(tissue()[1], gc.segment_all(colour, channel_axis=-1).labels).min() > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": np.zeros((160, 160))}, "out, of float64"),
        ({"out": np.zeros((160, 160), np.int8), "seeds": gc.Marks([(9, 9)], 127)}, "cannot hold"),
        ({"out": np.zeros((9, 9), int)}, "out has shape"),
        ({"out": "out.zarr"}, "out must be an array"),
        (dict.fromkeys(["out", "labels"], np.zeros((160, 160), int)), "also an input"),
        ({"region": np.s_[500:600]}, "region must"),
        ({"extent": "volume"}, "needs a stack"),
        ({"reach": 9}, "reach"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gc.segment_all(tissue()[0], **arguments)


def test_the_fringe_of_a_kept_object_is_no_object():
    away = np.tile(np.hypot(*np.indices((56, 56)) - 28), (2, 2))
    image = np.where(away < 15, 190.0, 30) + np.random.default_rng(0).normal(0, 8, away.shape)
    kept = np.zeros(away.shape, np.uint8)
    kept[:56, :56] = away[:56, :56] < 13.5
    labels = gc.segment_all(image, labels=kept, boundary="texture").labels
    assert len(np.unique(labels)) - 1 == 4
