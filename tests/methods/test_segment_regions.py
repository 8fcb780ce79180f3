import dask.array as da
import numpy as np
import pytest
import tifffile
from figures import dumbbell, iou

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.priors import Regional, Volume


def scene(shape=(90, 120), noise=12, channels=3):
    """Two balls of different colours, with a stroke in each and some around them."""
    axes, rng = np.indices(shape), np.random.default_rng(0)
    truth, seeds = np.full(shape, 3), np.zeros(shape, np.uint8)
    for label, share in ((1, 0.3), (2, 0.7)):
        centre = [*(n // 2 for n in shape[:-1]), int(share * shape[-1])]
        truth[0.16 * shape[-1] > np.linalg.norm(axes.T - centre, axis=-1).T] = label
        seeds[(*centre[:-1], slice(centre[-1] - 3, centre[-1] + 4))] = label
    seeds[(*centre[:-2], [2, -3], slice(2, -2))] = 3
    colours = np.array([[0] * 5, [200, 60, 60, 9, 90], [125, 190, 70, 99, 0], [50, 70, 150, 0, 0]])
    image = colours[truth][..., :channels] + rng.normal(0, noise, (*shape, channels))
    return image.clip(0, 255).astype(np.uint8), seeds, truth


@pytest.mark.parametrize("model", ["histogram", "mixture", "gaussian", "mean", "plane"])
@pytest.mark.parametrize(
    ("shape", "channels"), [((90, 120), 3), ((200, 260), 1), ((20, 30, 50), 5)]
)
def test_three_classes(model, shape, channels):
    image, seeds, truth = scene(shape, channels=channels)
    image.flags.writeable = seeds.flags.writeable = False
    labels = gc.segment_regions(image, seeds, channel_axis=-1, model=model).labels
    assert min(iou(labels == k, truth == k) for k in (1, 2, 3)) > 0.93


@pytest.mark.parametrize("settings", [{}, {"sub_models": True}, {"priors": {2: [Volume(900)]}}])
def test_marks_hold_even_within_one_coarse_cell(settings):
    image, seeds, _ = scene()
    seeds[45, 37], seeds[46, 37], seeds[10, 60], seeds[11, 60] = 3, 2, 1, 4
    result = gc.segment_regions(image, seeds, channel_axis=-1, working_pixels=600, **settings)
    assert np.array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert np.isfinite(list(result.energy.values())).all()


def test_one_stroke_large_ids_and_background():
    image, seeds, truth = scene()
    one = gc.segment_regions(
        image, gc.Marks(np.argwhere(seeds == 1), np.uint64(2**53 + 1)), channel_axis=-1
    )
    assert iou(one.labels == np.uint64(2**53 + 1), truth == 1) > 0.95
    labels = gc.segment_regions(image, seeds % 3, background=seeds == 3, channel_axis=-1).labels
    assert (labels == truth % 3).mean() > 0.99


def test_a_small_object_in_a_huge_image_is_cut_in_a_window():
    image, left, right = dumbbell()
    huge = da.pad(da.from_array(image), 20_000, constant_values=60)
    around = [(y, x) for y in (4, 76) for x in range(4, 116)]
    marks = gc.Marks(np.add([(40, 38), (40, 72), *around], 20_000), [1, 1] + [0] * len(around))
    (patch,) = gc.segment_regions(huge, marks).patches
    assert patch.mask.sum() == pytest.approx((left | right).sum(), rel=0.03)
    with pytest.raises(ValueError, match="Crop"):
        gc.segment_regions(huge, marks, connected=False)


def test_nearness_connection_and_balloon():
    image, seeds, truth = scene(channels=1)
    image[truth == 2], seeds[seeds == 2] = image[truth == 1], 0

    def first(**settings):
        return gc.segment_regions(image[..., 0], seeds, **settings).labels == 1

    assert iou(first(), truth == 1) > 0.95
    assert iou(first(nearness=0, connected=False), truth < 3) > 0.95
    assert first(balloon=-10).sum() < 50 < 5000 < first(balloon=10).sum()


def test_the_energy_is_that_of_the_labels():
    image, seeds, _ = scene(channels=1)
    seeds[seeds == 2] = 3
    price = np.random.default_rng(0).normal(0, 1, seeds.shape)
    result = gc.segment_regions(
        image[..., 0], seeds, balloon=0.5, priors=[Regional("price", price)]
    )
    first = result.labels == 1
    assert result.optimum == "exact"
    assert result.energy["balloon"] == pytest.approx(-0.5 * first.sum())
    assert result.energy["price"] == pytest.approx(price[first].sum(), abs=1e-3)


def stripes():
    parts = np.repeat(np.arange(4), 25) + np.zeros((60, 1), int)
    return np.array([40, 200, 120, 250])[parts] + np.random.default_rng(0).normal(
        0, 8, parts.shape
    ), parts


def test_each_class_finds_its_own_number_of_parts():
    image, parts = stripes()
    seeds = np.zeros(parts.shape, np.uint8)
    seeds[30, 5:70], seeds[30, 80:95] = 1, 2
    result = gc.segment_regions(image, seeds, sub_models=True)
    assert (result.labels == 1 + (parts == 3)).mean() > 0.99
    assert [len(np.unique(result.sub_labels[result.labels == k])) for k in (1, 2)] == [3, 1]
    dear = gc.segment_regions(image, seeds, sub_models=True, label_cost=500)
    assert dear.sub_labels.max() == 2


def test_without_marks_and_with_shading():
    image, parts = stripes()
    labels = gc.segment_regions(image).labels
    assert labels.max() == 4
    assert all(iou(labels == labels[30, 12 + 25 * k], parts == k) > 0.97 for k in range(4))
    shaded = np.indices((60, 100))[0] * 3.0 + 90 * (parts > 1) + (image - image.mean(axis=0)) / 4
    assert gc.segment_regions(shaded).labels.max() > 2
    labels = gc.segment_regions(shaded, shading=True).labels
    assert labels.max() == 2
    assert iou(labels == labels[0, 0], parts < 2) > 0.97


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (2, 2), (1, 5, 5), (300, 300)])
def test_blank_and_tiny_images(shape):
    seeds = np.zeros(shape, int)
    seeds.flat[0], seeds.flat[-1] = 1, 2
    for image in (np.zeros(shape), np.full(shape, np.nan)):
        labels = gc.segment_regions(image, seeds).labels
        assert (labels.flat[0], labels.flat[-1], labels.all()) == (1, 2, True)
    assert (gc.segment_regions(np.zeros(shape)).labels == 1).all()
    assert gc.segment_regions(np.zeros(shape), seeds == 1).labels.flat[0] == 1
    assert (
        gc.segment_shapes(np.zeros(shape), seeds, np.ones((3,) * len(shape))).labels.flat[-1] == 2
    )


def test_bad_input_and_cancelling():
    image, seeds, _ = scene()
    for change, named in [
        ({"channel_axis": None}, "seeds"),
        ({"seeds": 0 * seeds}, "seeds"),
        ({"background": seeds}, "background"),
        ({"model": "forest"}, "model"),
        ({"model": lambda _: lambda pixels: 1.0}, "model"),
        ({"priors": {7: [Volume(5)]}}, "priors"),
        ({"priors": ["volume"]}, "priors"),
        ({"smoothness": -1}, "smoothness"),
    ]:
        with pytest.raises(ValueError, match=named):
            gc.segment_regions(**{"image": image, "seeds": seeds, "channel_axis": -1} | change)
    with pytest.raises(gc.Cancelled):
        gc.segment_regions(image, seeds, channel_axis=-1, cancel=lambda: True)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, left, _ = dumbbell()
    seeds = np.zeros(image.shape, np.uint8)
    seeds[40, 28:44], seeds[[4, -4], 4:-4] = 1, 2
    for name, array in {"image": image, "seeds": seeds, "left": np.uint8(left)}.items():
        tifffile.imwrite(f"{name}.tif", array)
    common = ["regions", "image.tif", "--seeds", "seeds.tif", "-o", "out.tif"]
    main([*common, "--target", "left.tif", "--match-volume"])
    expected = gc.segment_regions(image, seeds, priors=[Volume.of(left, tolerance=0.1)])
    assert np.array_equal(tifffile.imread("out.tif"), expected.labels)
    main([*common, "--parts", "parts.tif"])
    assert tifffile.imread("parts.tif").max() == 2
    with pytest.raises(SystemExit):
        main([*common, "--parts", "seeds.tif"])
    assert np.array_equal(tifffile.imread("seeds.tif"), seeds)


@pytest.mark.parametrize("margin", [4, 30, 300])
def test_without_background_marks_the_frame_does_not_decide(margin):
    away = np.hypot(*np.indices((90, 90)) - 45)
    cell = np.select([away < 22, away < 42], [40, 150], 190)
    image = np.pad(cell, margin, constant_values=190)
    image = image + np.random.default_rng(0).normal(0, 5, image.shape)
    marks = gc.Marks([(45 + margin, x + margin) for x in range(18, 72)])
    assert iou(gc.segment_regions(image, marks).labels == 1, np.pad(away < 42, margin)) > 0.95


def test_a_dab_finds_an_outline_that_is_far_away():
    disc = np.hypot(*np.indices((800, 800)) - 400) < 300
    image = 100.0 * disc + np.random.default_rng(0).normal(0, 5, disc.shape)
    assert iou(gc.segment_regions(image, gc.Marks([(400, 400)])).labels == 1, disc) > 0.95
