import itertools

import dask.array as da
import numpy as np
import pytest
import zarr
from drawings import click, distance, iou, noisy, tubes

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.mincut import Sites, minimize
from napari_graphcut_priors.priors import Regional, energy_of
from napari_graphcut_priors.priors.binary.cliques import Cliques


def keyed(truth, *slices):
    labels = np.zeros(truth.shape, np.result_type(truth, np.uint8))
    labels[list(slices)] = truth[list(slices)]
    return labels


def worst(labels, truth):
    return min(iou(a, b) for a, b in zip(labels, truth, strict=True) if b.any())


@pytest.fixture(scope="module")
def tissue():
    """A generated stack, and the ids of the cells that are large on every slice."""
    image, truth = em_stack((7, 200, 200), cell_size=50, seed=1)
    sizes = np.min([np.bincount(plane.ravel(), minlength=99) for plane in truth], axis=0)
    return image, truth, np.flatnonzero(sizes > 900)[1:].tolist()


@pytest.mark.parametrize("seed", range(10))
def test_cliques_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    priors, masks = (
        [Regional("unary", rng.normal(size=8))],
        np.array(list(itertools.product([False, True], repeat=8))),
    )
    costs = masks @ priors[0].values
    for _ in range(2):
        clique, (inside, outside) = rng.permutation(8) % 3, rng.uniform(0, 3, (2, 3))
        priors.append(Cliques(clique, inside, outside, np.full(3, 3.0)))
        for c in range(3):
            own = masks[:, clique == c]
            costs += np.select([own.all(1), ~own.any(1)], [inside[c], outside[c]], 3) - outside[c]
    best = minimize(energy_of(priors, Sites((8,)))).inside
    assert np.array_equal(best, masks[costs.argmin()])
    assert sum(prior.score(best) for prior in priors) == pytest.approx(costs.min(), abs=1e-5)


def test_many_objects_are_followed_at_once_through_drift_and_changing_brightness(tissue):
    image, truth, ids = tissue
    shifts = np.cumsum(np.random.default_rng(0).integers(-9, 10, (7, 2)), axis=0) + 30
    image, truth = (
        np.array(
            [
                np.pad(plane, 40, "symmetric")[y : y + 200, x : x + 200]
                for plane, (y, x) in zip(stack, shifts, strict=True)
            ]
        )
        for stack in (image, truth)
    )
    image = (
        image * np.array([1, 0.5, 1, 1.5, 0.6, 1, 2])[:, None, None]
        + 40 * np.arange(7)[:, None, None]
    )
    labels = keyed(truth, 3)
    result = gc.propagate(image, labels, ids=ids)
    assert np.median([iou(result.labels == i, truth == i) for i in ids]) > 0.9
    assert np.array_equal(result.labels[3], labels[3])
    assert set(np.unique(result.labels[2])) <= {0, *ids}
    assert sum(p.mask.sum() for p in result.patches) == (result.labels != labels).sum()
    assert all(0 < c <= 1 for by_slice in result.confidence.values() for c in by_slice.values())


def test_a_sphere_ends_where_it_ends():
    away = distance((20, 96, 96), (10, 48, 48), (4, 1, 1))
    image, sphere = noisy(np.where((away >= 22) & (away < 25), 50, 190)), away < 22
    result = gc.propagate(image, keyed(sphere, 10))
    assert np.array_equal(result.labels.any(axis=(1, 2)), sphere.any(axis=(1, 2)))
    assert worst(result.labels, sphere) > 0.7
    assert (result.labels.sum(axis=(1, 2)) <= 1.2 * sphere.sum(axis=(1, 2))).all()
    assert result.stops == [gc.Stop(1, 4, -1, "ended"), gc.Stop(1, 16, 1, "ended")]


def test_an_object_that_ends_does_not_leak_into_its_neighbour():
    image, truth = tubes(*[[(48, 40, 12), (48, 80, 24)]] * 3, *[[(48, 64, 40)]] * 3)
    first = keyed(truth, 0) * (np.arange(128) < 54)
    result = gc.propagate(image, first)
    assert result.labels.any(axis=(1, 2)).tolist() == [True] * 3 + [False] * 3


def test_a_thin_tube_that_moves_further_than_its_width_is_followed():
    image, truth = tubes(*[[(48, 20 + 8 * z, 3)] for z in range(10)])
    assert worst(gc.propagate(image, keyed(truth, 0)).labels, truth) > 0.5


def test_a_moving_solid_tube_is_followed_by_its_edge():
    truth = tubes(*[[(48, 20 + 8 * z, 5)] for z in range(10)])[1]
    result = gc.propagate(noisy(40 + 160 * truth), keyed(truth, 0), boundary="edge")
    assert worst(result.labels, truth) > 0.5


@pytest.mark.parametrize("damage", ["blank", "black", "noise", "fold"])
def test_a_damaged_section_is_bridged_with_low_confidence(tissue, damage):
    image, truth, ids = tissue
    image = image.copy()
    image[3] = {
        "blank": 200,
        "black": 0,
        "noise": noisy(np.full((200, 200), 150)),
        "fold": image[3].T // 2,
    }[damage]
    result = gc.propagate(image, keyed(truth, 0), ids=ids[:3])
    for label in ids[:3]:
        assert iou(result.labels[4:] == label, truth[4:] == label) > 0.85
        assert iou(result.labels[3] == label, truth[3] == label) > 0.6
        assert min(result.confidence[label], key=result.confidence[label].get) == 3


def test_too_many_damaged_sections_stop_it_with_the_reason():
    image, truth = tubes(*[[(48, 60, 15)]] * 8)
    image[3:6] = 0
    result = gc.propagate(image, keyed(truth, 0))
    assert gc.Stop(1, 3, 1, "damaged sections") in result.stops
    assert not result.labels[3:].any()
    assert worst(gc.propagate(image, keyed(truth, 0), max_gap=3).labels, truth) > 0.85


FORK = [[(48, 64 - gap, 13), (48, 64 + gap, 13)] for gap in (0, 4, 8, 12, 16, 19, 22, 22)]


def test_both_branches_of_a_fork_are_followed():
    image, truth = tubes(*FORK)
    assert worst(gc.propagate(image, keyed(truth, 0)).labels, truth) > 0.8


def test_a_later_sweep_picks_up_a_branch_that_turns_back():
    image, truth = tubes(*FORK[::-1])
    labels = np.pad(keyed(truth, 0) * (np.arange(128) < 64), [(0, 0)] * 3)
    assert iou(gc.propagate(image, labels, direction="down", sweeps=1).labels[1], truth[1]) < 0.6
    result = gc.propagate(image, labels)
    assert worst(result.labels[1:], truth[1:]) > 0.8
    assert np.array_equal(result.labels[0], labels[0])


def test_two_objects_that_merge_share_the_profile():
    image, truth = tubes(*FORK[::-1])
    result = gc.propagate(image, keyed(truth, 0) * np.where(np.arange(128) < 64, 1, 2))
    assert worst(result.labels, truth) > 0.8
    assert result.labels[4, 48, [52, 76]].tolist() == [1, 2]


def test_other_labels_and_background_are_walls():
    image, truth = tubes(*[[(48, 60, 15)]] * 7)
    labels = keyed(truth, 3) + 9 * keyed(truth, 5)
    result = gc.propagate(image, labels, ids=[1], background=keyed(truth, 1))
    assert result.labels[:, 48, 60].tolist() == [0, 0, 1, 1, 1, 9, 0]
    assert {stop.reason for stop in result.stops} == {"blocked"}


def test_a_second_key_slice_corrects_the_slices_before_it():
    """The object jumps to the right at slice 2, just as a look-alike takes its place."""
    both = [(48, 40, 12), (48, 90, 12)]
    image, truth = tubes(*[both] * 9)
    right = truth & (np.arange(128) > 64)
    labels = keyed(truth & ~right, 0)
    assert iou(gc.propagate(image, labels).labels[7], right[7]) == 0
    result = gc.propagate(image, labels + keyed(right, 8))
    assert worst(result.labels[6:], right[6:]) > 0.85
    assert worst(result.labels[:3], (truth & ~right)[:3]) > 0.85


def test_the_outline_keeps_the_key_slices_convention():
    image, inside = tubes(*[[(48, 60, 15)]] * 3)
    crest = tubes(*[[(48, 60, 16.5)]] * 3)[1]
    for truth in (inside, crest):
        assert gc.propagate(image, keyed(truth, 0)).labels[2].sum() == pytest.approx(
            truth[2].sum(), rel=0.08
        )


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("kind", ["dask", "zarr", "memmap"])
def test_any_array_along_any_axis_straight_into_zarr(kind, axis, tmp_path):
    image, truth = tubes(*[[(48, 50 + 3 * z, 15)] for z in range(4)])
    expected = np.moveaxis(gc.propagate(image, keyed(truth, 1)).labels, 0, axis)
    image, labels = (np.moveaxis(array, 0, axis) for array in (image, keyed(truth, 1)))
    np.save(tmp_path / "image.npy", image)
    stack = {
        "dask": da.from_array(image, 40),
        "zarr": zarr.array(image),
        "memmap": np.load(tmp_path / "image.npy", "r"),
    }[kind]
    stored, out = zarr.array(labels, chunks=(30, 30, 30)), zarr.array(9 + 0 * labels)
    gc.propagate(stack, stored, axis=axis, out=out)
    assert np.array_equal(stored[:], labels)
    gc.propagate(stack, stored, axis=axis, out=stored)
    assert np.array_equal(out[:], expected)
    assert np.array_equal(stored[:], expected)


def test_a_huge_stack_is_read_only_around_the_object():
    plane, read = tubes([(48, 60, 15)], shape=(256, 256))[0][0], []

    class Huge:
        shape, dtype = (1000, 8192, 8192), plane.dtype

        def __getitem__(self, index):
            read.append(np.pad(plane, (0, 300), "reflect")[index[1:]])
            return read[-1]

    labels = zarr.create_array({}, shape=Huge.shape, dtype="u1", chunks=(1, 256, 256))
    labels[500, :96, :128] = tubes([(48, 60, 15)])[1][0]
    result = gc.propagate(Huge(), labels, out=labels, max_slices=4)
    assert labels.nchunks_initialized == 9
    assert sum(window.size for window in read) < 1e6
    assert {stop.reason for stop in result.stops} == {"limit"}


def test_a_click_can_be_handed_on_as_it_is():
    image, truth = tubes(*[[(48, 50 + 5 * z, 15)] for z in range(4)])
    clicked = gc.segment_em(image, click(0, 48, 50), extent="slice")
    assert worst(gc.propagate(image, clicked).labels, truth) > 0.9


def test_the_published_energy_follows_a_slow_object_only_by_its_cliques():
    image, truth = tubes(*[[(48, 50 + 2 * z, 18)] for z in range(4)], noise=3)
    assert worst(gc.propagate(image, keyed(truth, 0), energy="thesis").labels, truth) > 0.8
    assert not gc.propagate(image, keyed(truth, 0), energy="thesis", prior_weight=1e-6).patches


def test_bad_input_and_cancel():
    image, truth = tubes(*[[(48, 60, 15)]] * 3)
    for arguments, message in [
        ({"stack": image[0], "labels": truth[0]}, "stack must be 3D"),
        ({"labels": truth[1:]}, "labels has shape"),
        ({"labels": 0 * truth}, "no object"),
        ({"ids": [4]}, "ids has 4"),
        ({"labels": 300 * truth, "out": np.zeros(truth.shape, "u1")}, "cannot hold id 300"),
    ]:
        with pytest.raises(ValueError, match=message):
            gc.propagate(**{"stack": image, "labels": keyed(truth, 0)} | arguments)
    with pytest.raises(gc.Cancelled):
        gc.propagate(image, keyed(truth, 0), cancel=lambda: True)


def followed_from_the_top(stack, key, **settings):
    labels = np.zeros(stack.shape, np.uint8)
    labels[0] = key
    return gc.propagate(stack, labels, boundary="dark", direction="down", **settings)


def test_an_object_that_one_sound_section_lacks_is_found_again():
    others = [(22, 20, 14), (74, 22, 14), (22, 88, 14), (74, 90, 14)]
    stack, _ = tubes(*[others + [(48, 54, 12)] * (z != 2) for z in range(5)])
    key = tubes([(48, 54, 12)])[1][0]
    assert sorted(followed_from_the_top(stack, key, max_gap=0).confidence[1]) == [0, 1]
    result = followed_from_the_top(stack, key)
    assert iou(result.labels[4] > 0, key) > 0.85
    assert result.confidence[1][2] < 0.2


def test_a_run_does_not_take_over_the_neighbour_that_closes_over_it():
    stack, _ = tubes(*[[(48, 24, 9), (48, 70, 33)]] * 2, *[[(48, 56, 40)]] * 2)
    result = followed_from_the_top(stack, tubes([(48, 24, 9)])[1][0])
    assert sorted(result.confidence[1]) == [0, 1]


def test_what_two_near_keys_agree_on_is_kept_between_them():
    """Both keys hold a lobe beyond the membrane, which no run would keep."""
    image, truth = tubes(*[[(48, 40 + 2 * z, 14)] for z in range(5)])
    meant = truth | [distance(truth.shape[1:], (66, 40 + 2 * z)) < 8 for z in range(5)]
    assert worst(gc.propagate(image, keyed(meant, 0)).labels, meant) < 0.85
    wall = np.zeros_like(truth)
    wall[2, 70] = True
    labels = gc.propagate(image, keyed(meant, 0, 4), background=wall).labels
    assert worst(labels, meant) > 0.9
    assert not labels[wall].any()
