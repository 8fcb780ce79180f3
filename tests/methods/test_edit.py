import itertools

import dask.array as da
import numpy as np
import pytest
import zarr
from drawings import LEFT, RIGHT, click, dab, distance, iou, noisy, ring, two_cells
from skimage.graph import MCP_Geometric

import napari_graphcut_priors as gc

IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()
DISC = distance((128, 128), (64, 64)) < 30
STEPS = noisy(np.where(DISC, 170, 70))
COLUMN = np.arange(128)


@pytest.mark.parametrize("seed", range(8))
def test_two_labels_are_edited_to_the_exact_minimum(seed):
    rng = np.random.default_rng(seed)
    image, labels = rng.uniform(0, 40, (3, 4)), rng.integers(1, 3, (3, 4))
    strokes = np.zeros_like(labels)
    strokes[0, 0], strokes[2, 3] = 1, 2
    result = gc.edit(image, labels, strokes, energy="thesis", distance_weight=0.03)

    states = np.array(list(itertools.product([1, 2], repeat=12))).reshape(-1, 3, 4)
    states = states[(states[:, 0, 0] == 1) & (states[:, 2, 3] == 2)]
    costs = np.zeros(len(states))
    for label in (1, 2):
        paths = MCP_Geometric(np.hypot(*np.gradient(image)) + 0.01)
        away = paths.find_costs(np.argwhere(strokes == label))[0]
        costs += 0.03 * (away * (states == label) * (labels != label)).sum(axis=(1, 2))
    for p, q in itertools.combinations(np.ndindex(3, 4), 2):
        if np.abs(np.subtract(p, q)).max() == 1:
            weight = np.exp(-((image[p] - image[q]) ** 2) / 200) / np.hypot(*np.subtract(p, q))
            costs += weight * (states[:, *p] != states[:, *q])
    assert np.array_equal(result.labels, states[costs.argmin()])
    assert sum(result.energy.values()) == pytest.approx(costs.min(), rel=1e-4)
    assert result.optimum == "window"


@pytest.mark.parametrize("image", [STEPS, 255 - STEPS], ids=["bright", "dark"])
def test_a_stroke_grows_an_object_to_the_edge_and_a_background_stroke_trims_it(image):
    grown = gc.edit(image, 5 * (DISC & (COLUMN < 64)), click(64, 80, label=5)).labels
    assert iou(grown == 5, DISC) > 0.97
    leaky = DISC | dab(DISC.shape, (64, 100), 18)
    trimmed = gc.edit(image, leaky, 0 * leaky, background=dab(DISC.shape, (64, 108))).labels
    assert iou(trimmed, DISC) > 0.97


def test_a_new_id_splits_at_the_membrane_and_leaves_no_rim():
    merged = np.zeros(IMAGE.shape, np.uint8)
    merged[19:81, 14:146] = 1
    labels = gc.edit(IMAGE, merged, click(*RIGHT, label=2), boundary="dark").labels
    assert np.array_equal(labels > 0, merged > 0)
    assert (labels[LEFT_CELL] == 1).all()
    assert (labels[:, 82:] != 1).all()


def test_touching_nuclei_are_split_at_their_neck():
    one, other = dab((96, 128), (48, 45), 22), dab((96, 128), (48, 83), 22)
    labels = gc.edit(noisy(60 + 120 * (one | other)), one | other, click(48, 85, label=2)).labels
    assert iou(labels == 1, one) > 0.9
    assert iou(labels == 2, other) > 0.9


def test_a_false_split_is_mended_and_the_neighbour_spared():
    labels = LEFT_CELL * np.where(np.arange(160) < 45, 1, 2) + 3 * RIGHT_CELL
    for boundary, image in [("dark", IMAGE), ("bright", 255 - IMAGE), (IMAGE < 110, 0 * IMAGE)]:
        edited = gc.edit(image, labels, click(50, 60), boundary=boundary).labels
        assert iou(edited == 1, LEFT_CELL) > 0.97
        assert np.array_equal(edited == 3, RIGHT_CELL)


def test_a_fragment_inside_a_cell_that_fills_the_image_is_taken_whole():
    edited = gc.edit(noisy(np.full(DISC.shape, 190)), 1 + DISC, click(64, 64), boundary="dark")
    assert (edited.labels == 1).all()


def test_a_small_object_does_not_swallow_a_much_larger_one():
    labels = np.where(dab(DISC.shape, (64, 40), 7), 1, 2 * DISC)
    edited = gc.edit(STEPS, labels, click(64, 50)).labels
    assert edited[64, [48, 80]].tolist() == [1, 2]


def test_a_stroke_that_overshoots_does_not_flood_the_background():
    strokes = np.zeros(DISC.shape, int)
    strokes[63:66, 70:100] = 1
    edited = gc.edit(STEPS, DISC & (COLUMN < 64), strokes).labels
    assert iou(edited, DISC | strokes) > 0.93


@pytest.mark.parametrize("noise", [0, 8])
@pytest.mark.parametrize("ink", [0, 1])
def test_with_nothing_to_snap_to_an_edit_stays_near_its_stroke(noise, ink):
    labels = np.ones((300, 300), int) + (np.arange(300) >= 150)
    edited = gc.edit(
        noisy(np.full(labels.shape, 128), noise), labels, click(150, 156, label=ink)
    ).labels
    assert edited[150, 156] == ink
    assert distance(labels.shape, (150, 156))[edited != labels].max() < 30


def test_several_strokes_at_once():
    labels = np.where(LEFT_CELL | RIGHT_CELL, 7, 0)
    result = gc.edit(IMAGE, labels, gc.Marks([LEFT, RIGHT], [1, 2]), boundary="dark")
    assert iou(result.labels == 1, LEFT_CELL) > 0.97
    assert iou(result.labels == 2, RIGHT_CELL) > 0.97
    assert result.optimum == "local"


def test_colour_edges_count_where_brightness_has_none():
    image = noisy(np.where(DISC[..., None], [160, 80, 120], [80, 160, 120]))
    edited = gc.edit(image, DISC & (COLUMN < 64), click(64, 80), channel_axis=-1).labels
    assert iou(edited, DISC) > 0.97


def test_a_stroke_on_one_slice_of_a_volume_mends_its_neighbours():
    ball = distance((30, 64, 64), (15, 32, 32), (1.5, 1, 1)) < 18
    half = ball & (np.arange(64) < 32)
    edited = gc.edit(noisy(70 + 100 * ball), half, click(15, 32, 42), spacing=(1.5, 1, 1)).labels
    assert iou(edited, ball) > 0.93
    flat = gc.edit(noisy(70 + 100 * ball), half, click(15, 32, 42), extent="slice").labels
    assert np.flatnonzero((flat != half).any(axis=(1, 2))).tolist() == [15]


def test_huge_ids_stay_exact():
    ids = np.array([2**24, 2**24 + 1, 2**53 + 1, 2**64 - 1], np.uint64)
    labels = np.select(
        [LEFT_CELL & (np.arange(160) < 45), LEFT_CELL, RIGHT_CELL], ids[[2, 1, 0]], ids[3]
    )
    edited = gc.edit(IMAGE, labels, click(50, 60, label=ids[2]), boundary="dark").labels
    assert edited.dtype == np.uint64
    assert edited[50, [0, 30, 70, 100]].tolist() == ids[[3, 2, 2, 0]].tolist()


def test_the_type_is_kept_unless_a_new_id_needs_more():
    labels = DISC * np.uint8(255)
    assert gc.edit(STEPS, labels, click(64, 80, label=np.int64(3))).labels.dtype == np.uint8
    assert gc.edit(STEPS, labels, click(64, 80, label=256)).labels[64, 80] == 256


def test_labels_stored_as_floats():
    half = DISC & (COLUMN < 64)
    edited = gc.edit(STEPS, 1.99999 * half, click(64, 80, label=2)).labels
    assert np.array_equal(edited, gc.edit(STEPS, 2 * half, click(64, 80, label=2)).labels)
    with pytest.raises(ValueError, match=r"labels holds 1\.5"):
        gc.edit(STEPS, 1.5 * half, click(64, 80))


def test_lazy_read_only_labels_across_chunk_borders(tmp_path):
    half = np.uint16(DISC & (COLUMN < 64))
    zarr.create_array(tmp_path / "l.zarr", data=half, chunks=(40, 40))
    lazy = da.from_zarr(zarr.open_array(tmp_path / "l.zarr", mode="r"))
    marks = gc.Marks([(64, x) for x in range(70, 90)])
    assert np.array_equal(gc.edit(STEPS, lazy, marks).labels, gc.edit(STEPS, half, marks).labels)


def test_only_a_window_of_the_labels_is_read():
    image, cell = ring()
    huge = []
    for values in (image, np.uint8(cell & (COLUMN < 64))):
        layout = {"shape": (10**6, 10**6), "chunks": (256, 256), "fill_value": values[0, 0]}
        huge.append(zarr.create_array({}, dtype="u1", **layout))
        huge[-1][:128, :128] = values
    result = gc.edit(*huge, click(64, 80), boundary="dark")
    assert iou(result[slice(0, 128), slice(0, 128)], cell) > 0.95


def test_locked_pixels_never_change():
    labels = np.where(COLUMN < 64, 1, 2) * DISC
    locked = DISC & (COLUMN > 84)
    edited = gc.edit(STEPS, labels, click(64, 72), locked=locked).labels
    assert (edited[locked] == 2).all()
    assert edited[50, 75] == 1
    with pytest.raises(ValueError, match="locked"):
        gc.edit(STEPS, labels, click(64, 90), locked=locked)


def test_no_strokes_change_nothing_and_conflicts_are_named():
    assert np.array_equal(gc.edit(STEPS, DISC, 0 * DISC).labels, DISC)
    with pytest.raises(ValueError, match="strokes and background both mark"):
        gc.edit(STEPS, DISC, DISC, background=DISC)
    with pytest.raises(ValueError, match="labels has shape"):
        gc.edit(STEPS, DISC[1:], DISC)


@pytest.mark.parametrize("seed", range(10))
def test_marks_hold_wherever_they_lie(seed):
    rng = np.random.default_rng(seed)
    image = IMAGE[: rng.integers(1, 100), : rng.integers(4, 160)]
    labels = np.indices(image.shape).sum(0) // rng.integers(3, 40)
    points = np.unique(rng.integers(0, image.shape, (5, 2)), axis=0)
    ids = rng.integers(0, 4, len(points))
    edited = gc.edit(
        image, labels, gc.Marks(points, ids), boundary=["dark", "edge"][seed % 2]
    ).labels
    assert np.array_equal(edited[tuple(points.T)], ids)
    assert set(edited[edited != labels]) <= set(ids)


def test_a_nested_edit_keeps_a_layer_between_its_neighbours():
    labels = np.digitize(np.indices((60, 60))[0], [20, 26]) + 1
    image, stroke = noisy(60 * labels), gc.Marks([(28, x) for x in range(25, 35)], 1)
    skips = [
        np.abs(np.diff(gc.edit(image, labels, stroke, nested=nested).labels, axis=0)).max()
        for nested in (False, True)
    ]
    assert skips == [2, 1]
