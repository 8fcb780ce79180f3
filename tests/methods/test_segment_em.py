import subprocess
import sys
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import zarr
from drawings import LEFT, RIGHT, click, dab, distance, iou, noisy, ring, two_cells
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack


@pytest.fixture(scope="module")
def tissue():
    """A generated section, and the deepest point and mask of each of its larger cells."""
    image, truth = (stack[0] for stack in em_stack((1, 320, 320), cell_size=64, seed=3))
    masks = [truth == label for label in np.unique(truth)[1:]]
    depths = [ndi.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1] for mask in masks]
    centres = [np.array(np.unravel_index(depth.argmax(), depth.shape)) for depth in depths]
    return image, [(at, mask) for at, mask in zip(centres, masks, strict=True) if mask.sum() > 1500]


@pytest.mark.parametrize("noise", [0, 8, 40])
@pytest.mark.parametrize(("radius", "width"), [(10, 2), (30, 1), (30, 3), (45, 10)])
def test_one_dab_and_no_background_gives_the_cell(radius, width, noise):
    image, cell = ring(radius=radius, width=width, noise=noise)
    assert iou(gc.segment_em(image, dab(image.shape, (62, 66))).labels, cell) > 0.88


def test_cells_keep_their_vesicles_and_mitochondria_even_when_clicked_on_one(tissue):
    image, cells = tissue
    for at, mask in cells:
        assert iou(gc.segment_em(image, click(*at), boundary="dark").labels, mask) > 0.9


@pytest.mark.parametrize("at", [(64, 50), (64, 82)], ids=["cytoplasm", "mitochondrion"])
def test_a_mitochondrion_near_the_membrane_stays_inside(at):
    image, cell = ring(radius=35, noise=0)
    image[distance(image.shape, (64, 82), (0.7, 1)) < 11] = 70
    assert iou(gc.segment_em(noisy(image), click(*at), boundary="dark").labels, cell) > 0.93


@pytest.mark.parametrize("noise", [0, 8])
@pytest.mark.parametrize("gap", [4, 10])
def test_a_gap_in_the_membrane_does_not_leak(gap, noise):
    image, left, _ = two_cells(gap, noise)
    assert iou(gc.segment_em(image, click(*LEFT)).labels, left) > 0.95


def with_hot_pixel(image):
    image = image.astype(np.uint16)
    image[::50, ::50] = 65535
    return image


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: (image.astype(np.int16) - 128) * 250,
        lambda image: (image.astype(np.uint16) * 16).astype(">u2"),
        lambda image: image * 1e-9,
        lambda image: image + 1e9,
        lambda image: (image / 255).astype(np.float16),
        lambda image: (image * 0.3 + 90).astype(np.uint8),
        np.asfortranarray,
        with_hot_pixel,
    ],
)
def test_bit_depth_contrast_and_hot_pixels_change_nothing(tissue, change):
    image, cells = tissue
    for at, _ in cells[:6]:
        before, after = (gc.segment_em(i, click(*at)).labels for i in (image, change(image)))
        assert iou(before, after) > 0.95


@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize("wedge", [False, True])
def test_padding_changes_nothing(tissue, fill, wedge):
    image, cells = tissue
    padded = np.pad(image.astype(float), 150, constant_values=fill)
    if wedge:
        padded[np.indices(padded.shape).sum(0) < 340] = fill
    for at, _ in cells:
        before = np.pad(gc.segment_em(image, click(*at)).labels, 150) & (padded > 0)
        assert iou(before, gc.segment_em(padded, click(*at + 150)).labels) > 0.95


def test_doubled_magnification_changes_nothing_but_the_width(tissue):
    image, cells = tissue
    doubled = ndi.zoom(image, 2, order=1, grid_mode=True, mode="nearest")
    for at, _ in cells:
        small = gc.segment_em(image, click(*at), boundary="dark")
        large = gc.segment_em(doubled, click(*2 * at), boundary="dark")
        assert iou(small.labels.repeat(2, 0).repeat(2, 1), large.labels) > 0.95
        widths = [result.estimates[1]["membrane_width"] for result in (small, large)]
        assert widths[1] / widths[0] == pytest.approx(2, rel=0.15)


def test_estimates_are_in_the_images_units_and_can_be_overridden():
    image, _ = ring(width=6)
    found = gc.segment_em(image, click(64, 64), spacing=(4, 4)).estimates[1]
    assert found == pytest.approx({"membrane_width": 24, "contrast": 140, "noise": 8}, rel=0.25)
    given = {"membrane_width": 16, "contrast": 100, "noise": 3}
    result = gc.segment_em(image, click(64, 64), spacing=(4, 4), **given)
    assert result.estimates[1] == pytest.approx(given)


def test_each_kind_of_boundary():
    image, cell = ring()
    seed = click(64, 64)
    assert iou(gc.segment_em(255 - image, seed, boundary="bright").labels, cell) > 0.95
    chances = ndi.gaussian_filter((ring(noise=0)[0] < 100).astype(float), 1)
    assert iou(gc.segment_em(np.zeros_like(image), seed, boundary=chances).labels, cell) > 0.93
    for inside, outside, noise in [(160, 80, 8), (80, 160, 25), (200, 0, 0)]:
        steps = noisy(np.where(cell, inside, outside), noise)
        assert iou(gc.segment_em(steps, seed, boundary="edge").labels, cell) > 0.97


def test_the_edge_of_a_dim_object_counts_beside_a_bright_one():
    dim, bright = dab((128, 128), (64, 40), 14), dab((128, 128), (64, 90), 14)
    image = noisy(ndi.gaussian_filter(20.0 + 25 * dim + 220 * bright, 1), 4)
    assert iou(gc.segment_em(image, click(64, 40), boundary="edge").labels, dim) > 0.85


def test_channels():
    image, cell = ring()
    rgba = np.dstack([image, image, image, np.full_like(image, 255)])
    grey, colour = (
        gc.segment_em(image, click(64, 64)),
        gc.segment_em(rgba, click(64, 64), channel_axis=-1),
    )
    assert np.array_equal(grey.labels, colour.labels)
    same_brightness = noisy(np.array([np.where(cell, 160, 80), np.where(cell, 80, 160)]))
    result = gc.segment_em(same_brightness, click(64, 64), boundary="edge", channel_axis=0)
    assert iou(result.labels, cell) > 0.97


def test_several_ids_share_out_the_image():
    image, left, right = two_cells(gap=40)
    seeds = np.zeros(image.shape, np.uint64)
    seeds[LEFT], seeds[RIGHT] = 2**53 + 1, 7
    result = gc.segment_em(image, seeds)
    assert result.labels.dtype == np.uint64
    assert iou(result.labels == 2**53 + 1, left) > 0.85
    assert iou(result.labels == 7, right) > 0.85
    assert sum(patch.mask.sum() for patch in result.patches) == np.count_nonzero(result.labels)


@pytest.mark.parametrize("seed", range(12))
def test_marks_are_hard_constraints_wherever_they_lie(tissue, seed):
    rng = np.random.default_rng(seed)
    image = tissue[0][: rng.integers(1, 120), : rng.integers(8, 120)]
    marks = rng.choice(4, image.shape, p=[0.997, 0.001, 0.001, 0.001])
    marks[0, :2] = 1, 3
    labels = gc.segment_em(image, marks * (marks < 3), background=marks == 3).labels
    assert np.array_equal(labels[marks > 0], marks[marks > 0] % 3)


def test_a_background_mark_stops_a_leak_and_a_second_dab_adds_a_part():
    image, left, right = two_cells(gap=56)
    assert iou(gc.segment_em(image, click(*LEFT)).labels, left) < 0.6
    stopped = gc.segment_em(image, click(*LEFT), background=dab(image.shape, RIGHT))
    assert iou(stopped.labels, left) > 0.8
    both = gc.segment_em(two_cells()[0], gc.Marks([LEFT, RIGHT]))
    assert iou(both.labels, left | right) > 0.93


def test_dense_and_sparse_marks_agree_and_inputs_stay_intact():
    image, _, _ = two_cells(gap=56)
    seeds, background = dab(image.shape, LEFT), dab(image.shape, RIGHT)
    for array in (image, seeds, background):
        array.flags.writeable = False
    points = np.argwhere(seeds | background)[::-1]
    sparse = gc.segment_em(image, gc.Marks(points, seeds[tuple(points.T)]))
    dense = gc.segment_em(image, seeds, background=background)
    assert np.array_equal(sparse.labels, dense.labels)
    assert sparse.energy == dense.energy
    assert set(dense.energy) == {"region", "darkness", "divide", "flux", "contrast"}
    assert dense.optimum == "band"


@pytest.mark.parametrize("noise", [0, 8])
def test_the_window_grows_with_the_cell(noise):
    image, cell = ring((900, 900), (450, 450), radius=380, width=4, noise=noise)
    assert iou(gc.segment_em(image, click(400, 470)).labels, cell) > 0.99


class Counting:
    """A huge blank image with the same cell at two far corners, which counts the pixels read."""

    shape, dtype, read = (60_000, 60_000), np.dtype(np.uint8), 0

    def __getitem__(self, box):
        y, x = (np.arange(span.start, span.stop) % 50_000 - 3000 for span in box)
        self.read += y.size * x.size
        return noisy(np.where(abs(np.hypot(y[:, None], x) - 21) < 1.5, 50, 190))


def test_small_cells_in_a_huge_image_cost_little():
    gc.segment_em(ring()[0], click(64, 64))
    image = Counting()
    tracemalloc.start()
    result = gc.segment_em(image, gc.Marks([(3000, 3000), (53_000, 53_000)]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [patch.mask.sum() for patch in result.patches] == pytest.approx([1200] * 2, rel=0.1)
    assert image.read < 2 * 560**2
    assert peak < 20e6


@pytest.mark.parametrize(
    "lazy", [lambda a: da.from_array(a, 50), lambda a: zarr.array(a, chunks=(50, 50))]
)
def test_lazy_images(lazy):
    image, _ = ring()
    eager = gc.segment_em(image, click(64, 64))
    assert np.array_equal(gc.segment_em(lazy(image), click(64, 64)).labels, eager.labels)


@pytest.mark.parametrize("neighbours", [6, 18, 26])
def test_a_volume_is_cut_in_3d_with_its_spacing(neighbours):
    spacing = (1.5, 1, 1)
    image, cell = ring((40, 64, 64), (20, 32, 32), radius=20, width=4, spacing=spacing)
    result = gc.segment_em(image, click(20, 32, 32), spacing=spacing, neighbours=neighbours)
    assert iou(result.labels, cell) > 0.88


def test_serial_sections_are_cut_one_by_one():
    stack = np.array([ring(centre=(64, 50 + 7 * z))[0] for z in range(5)])
    labels = gc.segment_em(stack, click(2, 64, 64)).labels
    assert np.array_equal(labels[2], gc.segment_em(stack[2], click(64, 64)).labels)
    assert labels.sum() == labels[2].sum()


@pytest.mark.parametrize("value", [0, 7, np.nan, np.inf])
@pytest.mark.parametrize("shape", [(64, 64), (1, 1), (5, 20, 20)])
def test_on_a_blank_image_the_marks_are_the_object(value, shape):
    seeds = dab(shape, np.array(shape) // 2)
    assert np.array_equal(gc.segment_em(np.full(shape, value), seeds).labels, seeds)


def test_scattered_nans_do_not_spoil_the_cell():
    image, cell = ring()
    image = np.where(np.random.default_rng(0).random(image.shape) < 0.002, np.nan, image)
    assert iou(gc.segment_em(image, click(64, 64)).labels, cell) > 0.95


ONES = np.ones((128, 128), int)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0 * ONES}, "seeds marks no object"),
        ({"seeds": ONES[1:]}, r"seeds has shape \(127, 128\)"),
        ({"seeds": -ONES}, "seeds holds negative"),
        ({"seeds": 1.5 * ONES}, "seeds holds 1.5"),
        ({"seeds": np.nan * ONES}, "seeds holds nan"),
        ({"seeds": click(64, 128)}, "seeds has coordinates"),
        ({"seeds": gc.Marks([(3, 4), (3, 4)], [1, 2])}, r"gives \(3, 4\) two ids"),
        ({"background": ONES}, r"both mark \(64, 64\)"),
        ({"background": ONES[1:]}, "background has shape"),
        ({"boundary": "grey"}, "boundary: Input should be 'auto'"),
        ({"boundary": ONES[1:]}, "boundary has shape"),
        ({"image": np.zeros(9)}, "image must be a 2D or 3D"),
        ({"image": np.zeros((128, 128, 3))}, "seeds has coordinates"),
        ({"spacing": (1, 0)}, "spacing must be 2 positive"),
        ({"channel_axis": 5, "image": np.zeros((9, 9, 3))}, "channel_axis 5"),
        ({"neighbours": 26}, "neighbours must be one of"),
        ({"membrane_width": -1}, "membrane_width"),
        ({"membrane_wdth": 3}, "membrane_wdth"),
    ],
)
def test_bad_input_names_the_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        gc.segment_em(**{"image": ring()[0], "seeds": click(64, 64)} | arguments)


@pytest.mark.parametrize("width", [1e-6, 1e6])
def test_an_absurd_width_still_gives_an_answer(width):
    assert gc.segment_em(ring()[0], click(64, 64), membrane_width=width).labels[64, 64] == 1


def test_an_endless_object_is_refused(monkeypatch):
    monkeypatch.setattr("napari_graphcut_priors.partition.cell.MAX_WINDOW", 300**2)
    with pytest.raises(ValueError, match="has no outline within"):
        gc.segment_em(Counting(), click(3000, 3050), boundary="dark")


def test_progress_and_cancel():
    image, seeds, steps = two_cells()[0], gc.Marks([LEFT, RIGHT], [1, 2]), []
    gc.segment_em(image, seeds, progress=lambda *step: steps.append(step))
    assert steps == [(1, 2), (2, 2)]
    with pytest.raises(gc.Cancelled):
        gc.segment_em(image, seeds, cancel=lambda: True)


def test_the_api_loads_neither_qt_nor_napari():
    code = "import sys; from napari_graphcut_priors import *; "
    code += "print({'napari', 'qtpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("boundary", ["dark", "edge"])
def test_a_hot_pixel_beside_a_nan_spoils_nothing(boundary):
    image, left, _ = two_cells()
    image = image.astype(float)
    image[30, 30:32] = np.nan, 1e6
    marks = gc.Marks([LEFT, RIGHT], [1, 0])
    assert iou(gc.segment_em(image, marks, boundary=boundary).labels, left) > 0.9
