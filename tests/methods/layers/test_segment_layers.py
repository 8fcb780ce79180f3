import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from layered import band_seeds, border_error, rings
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.cues import features
from napari_graphcut_priors.cues.density import Density
from napari_graphcut_priors.io.synthetic_layers import layered_scan
from napari_graphcut_priors.methods.edit.nested import edit_nested


def largest_step(labels):
    return max(np.abs(np.diff(labels.astype(int), axis=a)).max() for a in range(labels.ndim))


@pytest.fixture(scope="module")
def scan():
    image, truth = layered_scan((200, 300))
    return image, truth, band_seeds(truth)


@pytest.mark.parametrize("wave", [0, 0.22])
def test_stacked_layers_keep_their_order_and_may_taper_to_nothing(wave):
    image, truth = layered_scan((200, 300), wave=wave)
    seeds = band_seeds(truth)
    result = gc.segment_layers(image, seeds, stacked_along=0)
    labels = result.labels
    assert result.optimum == "band"
    assert border_error(labels, truth) < 0.6
    assert (np.diff(labels.astype(int), axis=0) >= 0).all()
    assert (labels == seeds)[seeds > 0].all()
    gone = ndi.binary_erosion(~(truth == 3).any(axis=0), iterations=3)
    assert gone.sum() > 10
    assert not (labels == 3)[:, gone].any()


def test_stacking_works_along_any_axis_and_in_either_direction(scan):
    image, _, seeds = scan
    upright = gc.segment_layers(image, seeds, stacked_along=0).labels
    ids = np.array([0, 3, 4, 10, 300, 301, 70_000, 2**53 + 1], np.uint64)
    turned = gc.segment_layers(image[::-1].T, ids[seeds][::-1].T, stacked_along=-1).labels
    np.testing.assert_array_equal(turned, ids[upright][::-1].T)


@pytest.mark.parametrize("stacked", [True, False])
def test_bands_come_close_to_the_exact_optimum(stacked, scan):
    image, _, seeds = scan if stacked else rings(noise=0.2)
    fast, exact = (
        gc.segment_layers(image, seeds, stacked_along=0 if stacked else None, exact=exact)
        for exact in (False, True)
    )
    assert (fast.optimum, exact.optimum) == ("band", "exact")
    assert sum(exact.energy.values()) <= sum(fast.energy.values()) + 0.01
    assert (fast.labels != exact.labels).mean() < 0.002


def test_stacked_thickness_limits_are_in_physical_units(scan):
    image, _, seeds = scan
    limits = {"min_thickness": {3: 7.0}, "max_thickness": {5: 35.0}}
    free, held = (
        gc.segment_layers(image, seeds, stacked_along=0, spacing=(2, 5), **settings).labels
        for settings in ({}, limits)
    )
    assert ((free == 3).sum(axis=0).min(), (held == 3).sum(axis=0).min()) == (0, 4)
    assert (free == 5).sum(axis=0).max() > (held == 5).sum(axis=0).max() == 17
    assert (
        largest_step(gc.segment_layers(image, seeds, stacked_along=0, adjacency="strict").labels)
        == 1
    )


def test_stacked_layers_in_a_volume_and_carried_through_it():
    image, truth = layered_scan((6, 140, 200))
    moves = [0, 6, -5, 0, 9, 2]
    seeds = np.zeros_like(truth)
    seeds[3] = band_seeds(truth[3])
    assert border_error(gc.segment_layers(image, seeds, stacked_along=1).labels, truth) < 0.7
    image, truth = (
        np.array(
            [ndi.shift(s, (m, 0), order=0, mode="nearest") for s, m in zip(x, moves, strict=True)]
        )
        for x in (image, truth)
    )
    done = []
    result = gc.segment_layers(
        image, seeds, stacked_along=1, extent="slice", progress=lambda *at: done.append(at)
    )
    assert border_error(result.labels, truth) < 0.7
    assert done[-1] == (6, 6)
    known = truth * (np.arange(6) == 0)[:, None, None]
    carried = gc.carry_layers(image, known, stacked_along=1).labels
    np.testing.assert_array_equal(carried[0], truth[0])
    assert border_error(carried, truth) < 0.7


@pytest.mark.parametrize("ndim", [2, 3])
def test_rings_and_shells(ndim):
    image, truth, seeds = rings(48, 9, 16, ndim)
    image.flags.writeable = seeds.flags.writeable = False
    labels = gc.segment_layers(image, seeds).labels
    assert (labels != truth).mean() < 0.01
    assert largest_step(labels) == 1


def test_rings_are_carried():
    slices = [rings(64, 10 + z, 18 + z) for z in range(4)]
    image, truth, _ = map(np.array, zip(*slices, strict=True))
    labels = gc.carry_layers(
        image.T, (truth * np.eye(4, dtype=int)[0][:, None, None]).T, axis=2
    ).labels
    assert (truth != labels.T).mean() < 0.01


@pytest.mark.parametrize("energy", ["thesis", "fitted"])
def test_four_quadrants_get_strips_of_the_skipped_labels(energy):
    """Vu (2008), figure 5.8."""
    truth = np.kron([[1, 2], [4, 3]], np.ones((20, 20), int))
    seeds = np.zeros_like(truth)
    seeds[8::23, 8::23] = truth[8::23, 8::23]
    settings = {"energy": energy, "exact": True, "smoothness": 0.2}
    strict = gc.segment_layers(truth, seeds, **settings).labels
    assert largest_step(strict) == 1
    assert np.unique(strict[:, 3], return_counts=True)[1][1:3].tolist() == [1, 1]
    assert (strict != truth).sum() < 50
    for loose in ({"adjacency": "free"}, {"adjacency": "soft", "skip_price": 0.01}):
        np.testing.assert_array_equal(
            gc.segment_layers(truth, seeds, **settings, **loose).labels, truth
        )
    assert (
        largest_step(
            gc.segment_layers(truth, seeds, **settings, adjacency="soft", skip_price=50).labels
        )
        == 1
    )


def gap(labels, spacing=None):
    return ndi.distance_transform_edt(labels != 3, spacing)[labels == 1].min()


def test_a_margin_closes_a_broken_ring_and_a_spring_yields():
    image, _, seeds = rings()
    image[40:56, 64:] = 0.2
    assert gap(gc.segment_layers(image, seeds).labels) < 4
    held = gc.segment_layers(image, seeds, spacing=(0.5, 0.5), min_thickness={2: 3}).labels
    assert gap(held, 0.5) >= 3.5
    soft = gc.segment_layers(image, seeds, min_thickness={2: 6}, stiffness=0.1)
    assert gap(soft.labels) < 6
    assert soft.energy["repulsion"] > 0


@pytest.mark.parametrize("exact", [False, True])
def test_a_maximum_cuts_off_a_leak_and_is_reported_as_local(exact):
    image, _, seeds = rings()
    image[40:56, 70:] = 0.9

    def reach(result):
        return ndi.distance_transform_edt(result.labels != 3)[result.labels == 2].max()

    assert reach(gc.segment_layers(image, seeds)) > 25
    result = gc.segment_layers(image, seeds, max_thickness={2: 13}, exact=exact)
    assert reach(result) <= 13
    assert result.optimum == "local"
    soft = gc.segment_layers(image, seeds, max_thickness={2: 13}, stiffness=0.01)
    assert reach(soft) > 25
    assert soft.energy["attraction"] > 0


def test_siblings_share_a_parent_and_exclude_each_other():
    truth = np.ones((60, 90), np.uint8)
    truth[10:50, 10:80], truth[20:40, 20:45], truth[20:40, 45:70] = 2, 3, 4
    image = np.take([0, 0, 0.3, 0.9, 1.0], truth) + np.random.default_rng(0).normal(
        0, 0.03, (60, 90)
    )
    seeds = np.zeros_like(truth)
    for y, x in [(3, 30), (14, 30), (30, 25), (30, 55)]:
        seeds[y : y + 2, x : x + 10] = truth[y, x]
    assert (gc.segment_layers(image, seeds).labels != truth).sum() > 50
    result = gc.segment_layers(image, seeds, parents={4: 2})
    assert (result.labels != truth).sum() < 20
    assert result.optimum == "local"


def test_a_layer_is_divided_again_within_a_mask(scan):
    image, truth, seeds = scan
    mask = (truth >= 4) & (truth <= 6)
    for settings in ({"stacked_along": 0}, {}):
        labels = gc.segment_layers(image, seeds * mask, mask=mask, **settings).labels
        np.testing.assert_array_equal(labels > 0, mask)
        assert (labels != truth)[mask].mean() < 0.07


def test_probabilities_replace_the_image(scan):
    _, truth, _ = scan
    chances = 0.1 + (truth == np.arange(1, 8)[:, None, None])
    chances *= np.random.default_rng(0).uniform(0.1, 1, chances.shape) ** 2
    labels = gc.segment_layers(0 * truth, None, probabilities=chances, stacked_along=0).labels
    assert border_error(labels, truth) < 0.5


def test_cliques_keep_superpixels_whole():
    truth = 1 + (np.indices((40, 40))[1] >= 20)
    chances = np.array([truth == 1, truth == 2]) + 0.5
    chances[:, 10:13, 16:20] = chances[::-1, 10:13, 16:20]
    arguments = {"seeds": None, "probabilities": chances, "smoothness": 0}
    for along in (None, 1):
        assert (gc.segment_layers(truth, **arguments, stacked_along=along).labels != truth).any()
        result = gc.segment_layers(truth, **arguments, stacked_along=along, cliques=3)
        np.testing.assert_array_equal(result.labels, truth)
    too_small = gc.segment_layers(truth, **arguments, cliques=3, clique_size=2)
    assert (too_small.labels != truth).any()


def test_texture_is_chosen_where_grey_values_are_alike():
    rows, columns = np.indices((90, 120))
    truth = 1 + columns // 40
    image = np.sin(1.3 * np.choose(truth - 1, [rows, columns, 0.7 * (rows + columns)]))
    image += np.random.default_rng(0).normal(0, 0.2, image.shape)
    seeds = truth * (abs(columns % 40 - 14 - rows // 8) < 2) * (abs(rows - 45) < 30)
    plain, chosen = (
        gc.segment_layers(image, seeds, features=kind, nearness=0).labels
        for kind in ("colour", "auto")
    )
    assert (chosen != truth).mean() < 0.06 < (plain != truth).mean()


@pytest.mark.parametrize("channels", [3, 5])
def test_any_channel_can_tell_the_layers_apart(channels):
    grey, truth, seeds = rings()
    image = np.random.default_rng(1).normal(120, 5, (channels, *grey.shape))
    image[-1] = 40 + 150 * grey
    labels = gc.segment_layers(image.astype(np.uint8), seeds, channel_axis=0).labels
    assert (labels != truth).mean() < 0.01


def test_one_marked_object_stays_alone_and_two_find_the_rest():
    image, truth, seeds = rings(48, 9, 16)
    image, truth = np.tile(image, 3), np.tile(truth, 3)
    one = gc.segment_layers(image, np.hstack([seeds, 0 * seeds, 0 * seeds]))
    assert (one.labels[:, 48:] == 1).all()
    assert one.cleanup["dropped"] > 1000
    two = gc.segment_layers(image, np.hstack([seeds, seeds, 0 * seeds]))
    assert (two.labels != truth).mean() < 0.01


def test_a_stroke_off_the_middle_does_not_thin_a_clear_ring():
    image, truth, seeds = rings()
    radius = np.hypot(*np.indices(truth.shape) - 48)
    for at in (18, 26):
        around = np.where(abs(radius - at) < 0.6, 2, seeds * (seeds != 2))
        assert (gc.segment_layers(image, around).labels != truth).mean() < 0.01


@pytest.mark.parametrize("along", [None, 0])
@pytest.mark.parametrize("shape", [(2, 1), (9, 1), (3, 2), (30, 20), (6, 1, 5), (8, 7, 6)])
@pytest.mark.parametrize("value", [7.0, np.nan])
def test_blank_and_tiny_images_honour_single_clicks(along, shape, value):
    marks = gc.Marks([np.zeros(len(shape)), np.subtract(shape, 1)], [1, 2])
    labels = gc.segment_layers(np.full(shape, value), marks, stacked_along=along).labels
    assert labels.flat[[0, -1]].tolist() == [1, 2]
    assert labels.all()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"min_thickness": {2: 25}}, r"near \(30, \d+\) and \(48, \d+\).*layers 1 and 2"),
        ({"min_thickness": {2: 60}, "stacked_along": 0}, r"near \(\d+, \d+\)"),
        ({"min_thickness": {1: 2}}, "min_thickness is set for layer 1"),
        ({"min_thickness": {2: 9000}}, "Check its units"),
        ({"min_thickness": {2: 5}, "max_thickness": {2: 3}}, "max_thickness of layer 2"),
        ({"parents": {2: 3}}, "parents puts 2 inside 3"),
        ({"parents": {3: 1}, "stacked_along": 0}, "cannot branch"),
        ({"stacked_along": 2}, "stacked_along 2"),
        ({"mask": np.eye(96)}, r"seeds marks \(2, 44\)"),
        ({"probabilities": np.ones((96, 96, 3))}, "probabilities has shape"),
        ({"probabilities": -np.ones((3, 96, 96))}, "not negative"),
        ({"smooth": 1}, "smooth"),
    ],
)
def test_bad_input_says_what_and_where(settings, words):
    image, _, seeds = rings()
    seeds[30, 40] = 1
    with pytest.raises(ValueError, match=words):
        gc.segment_layers(image, seeds, **settings)


def test_huge_input_is_refused_unread_and_work_can_be_cancelled(scan):
    huge = np.broadcast_to(np.uint8(0), (2000, 2000, 2000))
    with pytest.raises(ValueError, match="GB"):
        gc.segment_layers(huge, gc.Marks([(0, 0, 0), (9, 9, 9)], [1, 2]))
    polls = iter([False, False])
    with pytest.raises(gc.Cancelled):
        gc.segment_layers(scan[0], scan[2], stacked_along=0, cancel=lambda: next(polls, True))


def test_an_edit_restores_a_dent_and_keeps_the_order():
    image, truth, _ = rings(200, 40, 55)
    labels = truth.copy()
    labels[88:112, 122:][labels[88:112, 122:] == 3] = 2
    result = edit_nested(image, labels, gc.Marks([(y, 131) for y in range(96, 105)], 3))
    assert (result.labels != truth).sum() < 0.2 * (labels != truth).sum()
    assert result.optimum == "window"
    pushed = edit_nested(image, truth, gc.Marks([(100, 157)], 3)).labels
    assert pushed[100, 157] == 3
    assert largest_step(pushed) == 1
    np.testing.assert_array_equal(pushed[:, :120], truth[:, :120])


def test_a_stacked_edit_pushes_the_layers_between_aside(scan):
    image, truth, _ = scan
    row = (truth[:, 40] <= 5).sum() - 3
    labels = edit_nested(image, truth, gc.Marks([(row, 40)], 3), stacked_along=0).labels
    assert labels[row, 40] == 3
    assert (np.diff(labels.astype(int), axis=0) >= 0).all()
    np.testing.assert_array_equal(labels[:, 100:], truth[:, 100:])


def test_density_matches_the_kernel_sum_and_luv_matches_scikit_image():
    from skimage.color import rgb2luv

    rng = np.random.default_rng(0)
    samples, classes = rng.normal([[0] * 300 + [1] * 300], 0.4), np.repeat([0, 1], 300)
    at = np.linspace(0.1, 0.9, 9)[None]
    sums = np.exp(-0.5 * ((at.T - samples) / 0.2) ** 2).reshape(9, 2, 300).sum(axis=2)
    costs = Density.fit(samples, classes, 2, 0.2).costs(at)
    np.testing.assert_allclose(costs[1] - costs[0], np.log(sums[:, 0] / sums[:, 1]), atol=0.15)
    rgb = rng.integers(0, 256, (3, 20, 20), np.uint8)
    np.testing.assert_allclose(features.colour(rgb), rgb2luv(rgb, channel_axis=0) / 100, atol=0.005)


def test_the_command(tmp_path, scan, capsys):
    image, truth, seeds = scan
    iio.imwrite(tmp_path / "scan.png", image)
    iio.imwrite(tmp_path / "seeds.png", seeds)
    files = [tmp_path / "scan.png", "--seeds", tmp_path / "seeds.png", "-o", tmp_path / "out.tif"]
    assert main(["layers", *map(str, files), "--stacked-along", "0", "--min-thickness", "3=2"]) == 0
    labels = tifffile.imread(tmp_path / "out.tif")
    assert border_error(labels, truth) < 1
    assert (labels == 3).sum(axis=0).min() == 2
    assert "band" in capsys.readouterr().out

    maps = (truth == np.arange(1, 8)[:, None, None]).astype(np.float32)
    tifffile.imwrite(tmp_path / "maps.tif", maps[2:4], photometric="minisblack")
    files = [files[0], "--probabilities", tmp_path / "maps.tif", "--mask", tmp_path / "out.tif"]
    assert (
        main(["layers", *map(str, files), "--within", "3", "-o", str(tmp_path / "part.tif")]) == 0
    )
    part = tifffile.imread(tmp_path / "part.tif")
    np.testing.assert_array_equal(part > 0, labels == 3)
    assert (part[(labels == 3) & (truth == 3)] == 1).mean() > 0.99


@pytest.mark.parametrize("seed", range(60))
def test_random_rules_are_kept_or_refused_with_a_place(seed):
    rng = np.random.default_rng(seed)
    shape, spacing = rng.integers(8, 70, 2), rng.choice([1, 1, 1.5], 2)
    along, least, most = rng.choice([None, 0]), rng.uniform(0.5, 3), rng.uniform(5, 9)
    points = np.column_stack([np.sort(rng.choice(shape[0], 4, False)), rng.choice(shape[1], 4)])
    image = ndi.gaussian_filter(rng.normal(size=shape), 2)
    limits = {"min_thickness": {2: least}, "max_thickness": {2: most}, "adjacency": "strict"}
    try:
        labels = gc.segment_layers(
            image, gc.Marks(points, [1, 2, 3, 4]), stacked_along=along, spacing=spacing, **limits
        ).labels
    except ValueError as error:
        labels, message = None, str(error)
    if labels is None:
        assert message.startswith("The strokes near (")
        return
    assert labels[*points.T].tolist() == [1, 2, 3, 4]
    assert largest_step(labels) == 1
    to_inside = ndi.distance_transform_edt(labels < 3, spacing)
    assert to_inside[labels == 1].min() > least
    widths = to_inside[labels == 2] if along is None else (labels == 2).sum(axis=0) * spacing[0]
    assert widths.max() <= most


def test_borders_of_many_soft_objects_lie_halfway_up_their_slopes(monkeypatch):
    rows, columns = np.indices((160, 160))
    truth = np.hypot(rows % 40 - 20, columns % 40 - 20) < 9
    rng = np.random.default_rng(0)
    brightness = rng.uniform(60, 220, (4, 4))[rows // 40, columns // 40]
    image = ndi.gaussian_filter(truth * brightness, 2.5) + rng.normal(0, 2, truth.shape)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[40, :] = seeds[120, :] = 1
    seeds[20::40, (columns[0] % 40 > 16) & (columns[0] % 40 < 24)] = 2

    def error():
        return ((gc.segment_layers(image, seeds).labels == 2) != truth).sum() / truth.sum()

    assert error() < 0.16
    monkeypatch.setattr("napari_graphcut_priors.methods.layers.nested.energy._HALFWAY", 0)
    assert error() > 0.16
