"""A click or a box, with nothing said about the kind of object."""

import numpy as np
import pytest
from drawings import LEFT, RIGHT, click, dab, distance, iou, noisy, ring, two_cells
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.methods.cells import search

SHAPE = (128, 128)
RING, DISC = ring()


def grainy():
    """A disc that differs from its surroundings only by its grain."""
    grain = ndi.gaussian_filter(np.random.default_rng(1).normal(0, 120, SHAPE), 1.2)
    return noisy(128 + grain * DISC, 4)


KINDS = {
    "dark": RING,
    "bright": 255 - RING,
    "edge": noisy(ndi.gaussian_filter(40.0 + 60 * DISC, 1), 30),
    "texture": grainy(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_boundary_is_chosen_and_reported(kind):
    result = gc.segment_em(KINDS[kind], click(60, 68))
    assert result.boundary == {1: kind}
    assert not result.doubtful
    assert iou(result.labels, DISC) > 0.88


@pytest.mark.parametrize("kind", KINDS)
def test_editing_and_following_choose_too(kind):
    half = DISC & (np.arange(128) < 70)
    assert iou(gc.edit(KINDS[kind], half, click(64, 82)).labels, DISC) > 0.85
    stack = np.stack([np.roll(KINDS[kind], 2 * z, 1) for z in range(3)])
    followed = gc.propagate(stack, np.stack([DISC, DISC & False, DISC & False]))
    assert iou(followed.labels[2], np.roll(DISC, 4, 1)) > 0.85


def test_each_object_gets_its_own_boundary():
    image = np.hstack([RING, noisy(190.0 - 110 * DISC)])
    result = gc.segment_em(image, gc.Marks([(64, 64), (64, 192)], [1, 2]))
    assert result.boundary[1] == "dark" != result.boundary[2]
    assert iou(result.labels, np.hstack([DISC, DISC])) > 0.9


@pytest.mark.parametrize("boundary", ["auto", "dark"])
def test_a_region_that_does_not_close_is_no_answer(boundary):
    """A step has no dark line, so the region between lines runs over the whole image."""
    disc = dab((900, 900), (450, 450), 20)
    result = gc.segment_em(noisy(100.0 + 40 * disc), click(450, 450), boundary=boundary)
    assert iou(result.labels, disc) > 0.85


@pytest.mark.parametrize("shape", [(700, 700), (60, 150, 150)])
@pytest.mark.parametrize("boundary", ["auto", "dark"])
def test_a_click_on_nothing_stays_small_and_is_doubtful(shape, boundary):
    image, seed = noisy(np.full(shape, 128.0)), click(*np.array(shape) // 2)
    result = gc.segment_em(image, seed, boundary=boundary, extent="volume")
    assert result.doubtful == {1}
    assert result.labels.mean() < 0.05


def test_the_core_of_an_organelle_means_the_organelle_and_a_second_dab_the_cell():
    (image,), (cells,) = em_stack((1, 320, 320), cell_size=64, seed=3)
    inset = ndi.distance_transform_edt(cells > 0)
    bodies = ndi.binary_opening((ndi.gaussian_filter(image, 1.5) < 135) & (inset > 4), iterations=4)
    depth = ndi.distance_transform_edt(bodies)
    core = np.unravel_index(depth.argmax(), depth.shape)
    pieces, cell = ndi.label(bodies)[0], cells == cells[core]
    organelle = pieces == pieces[core]
    assert iou(gc.segment_em(image, click(*core)).labels, organelle) > 0.7
    plasma = np.unravel_index(
        (inset * cell * ndi.distance_transform_edt(~bodies)).argmax(), cell.shape
    )
    assert iou(gc.segment_em(image, gc.Marks([core, plasma])).labels, cell) > 0.9


def test_touching_nuclei_in_a_volume_come_apart():
    shape = (70, 64, 64)
    first, second = (distance(shape, (z, 32, 32)) < 14 for z in (22, 48))
    image = noisy(ndi.gaussian_filter(30.0 + 120 * (first | second), 1), 15)
    assert iou(gc.segment_em(image, click(20, 32, 32)).labels, first) > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_a_box_is_a_prompt(kind):
    result = gc.segment_em(KINDS[kind], boxes={300: np.s_[30:97, 32:99]})
    assert iou(result.labels == 300, DISC) > 0.88


def test_a_box_holds_a_leak_and_marks_still_count():
    image, left, _ = two_cells(gap=56)
    assert iou(gc.segment_em(image, click(*LEFT)).labels, left) < 0.6
    boxes = {1: np.s_[18:82, 13:80]}
    assert iou(gc.segment_em(image, boxes=boxes).labels, left) > 0.85
    labels = gc.segment_em(image, gc.Marks([(50, 90), RIGHT], [1, 0]), boxes=boxes).labels
    assert (labels[50, 90], labels[RIGHT]) == (1, 0)


def test_a_box_on_a_slice_and_past_the_border():
    stack = np.array([ring(centre=(64, 30 + 9 * z))[0] for z in range(3)])
    labels = gc.segment_em(stack, boxes={1: np.s_[0, 30:98, -5:64]}).labels
    assert iou(labels[0], ring(centre=(64, 30))[1]) > 0.9
    assert not labels[1:].any()


@pytest.mark.parametrize(
    "boxes",
    [{1: np.s_[5:5, 0:9]}, {1: np.s_[200:300, 0:9]}, {0: np.s_[0:9, 0:9]}, {1: (3,)}, {1: 7}],
)
def test_a_bad_box_is_refused(boxes):
    with pytest.raises(ValueError, match="boxes gives id"):
        gc.segment_em(RING, boxes=boxes)


def test_outlines_along_the_middle_touch():
    image, left, right = two_cells()
    seeds = gc.Marks([LEFT, RIGHT], [1, 2])
    inner, middle = (gc.segment_em(image, seeds, outline=o).labels for o in ("inner", "middle"))
    wall = np.s_[25:75, 78:81]
    assert (inner[wall] > 0).mean() < 0.35
    assert (middle[wall] > 0).mean() > 0.9
    assert min(iou(middle == 1, left), iou(middle == 2, right)) > 0.85


def test_the_flux_leads_into_a_process_that_merging_leaves_out(monkeypatch):
    inside = dab(SHAPE, (64, 40), 25)
    inside[61:68, 40:115] = True
    image = noisy(np.where(ndi.binary_dilation(inside, iterations=3) & ~inside, 50, 190))
    process = inside & (np.arange(128) > 72)
    # Stands in for a classifier that stops at the neck.
    whole = search.find_cell

    def without_process(*arguments):
        cell = whole(*arguments)
        cell.members[:, round(68 / 128 * cell.members.shape[1]) :] = False
        return cell

    monkeypatch.setattr(search, "find_cell", without_process)
    found = [gc.segment_em(image, click(64, 40), flux_weight=w).labels for w in (0, 1)]
    assert found[0][process].mean() < 0.1
    assert found[1][process].mean() > 0.5
