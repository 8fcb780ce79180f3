"""Measurements against shapes whose answers are known, and against real truth labels."""

import os
from pathlib import Path

import dask.array as da
import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from layered import band, lattice, radius, ring
from scipy import ndimage as ndi
from scipy import stats

from napari_graphcut_priors import measure


def real(name):
    if "GRAPHCUT_PRIORS_DATA" not in os.environ:
        pytest.skip("GRAPHCUT_PRIORS_DATA is not set")
    return iio.imread(Path(os.environ["GRAPHCUT_PRIORS_DATA"]) / name)


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 1.5), (1, 0.25)])
@pytest.mark.parametrize("degrees", [0, 10, 30, 45, 70, 90])
def test_slanted_bands_are_within_two_percent_at_every_point(degrees, spacing):
    table = measure.thickness(band(degrees, 60, spacing), 2, spacing=spacing)
    assert len(table) > 150
    assert np.allclose(table["thickness"], 60, rtol=0.02)


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 1.5)])
@pytest.mark.parametrize("ids", [(3, 2, 1), (0, 2, 0), (3, 2, 0), (0, 2, 1), (4, 2, 9)])
def test_rings_are_within_two_percent_whatever_surrounds_them(ids, spacing):
    table = measure.thickness(ring(25, 70, spacing, ids), 2, spacing=spacing)
    assert np.allclose(table["thickness"], 45, rtol=0.02)
    assert table["position"].max() == pytest.approx(2 * np.pi * 47.5, rel=0.02)


@pytest.mark.parametrize("width", [2, 3, 6])
@pytest.mark.parametrize("ids", [(1, 2, 3), (0, 2, 0), (0, 2, 3)])
def test_thin_layers_are_right_on_average(width, ids):
    table = measure.thickness(band(25, width, ids=ids), 2)
    assert len(table) > 240
    assert table["thickness"].mean() == pytest.approx(width, rel=0.02)


def test_a_shell_gives_a_table_and_a_map():
    spacing = (2, 1, 1)
    labels = ring(15, 35, spacing, size=80)
    table = measure.thickness(labels, 2, spacing=spacing)
    assert list(table) == ["z", "y", "x", "thickness"]
    assert table["thickness"].mean() == pytest.approx(20, rel=0.02)
    image = measure.thickness_map(labels, 2, spacing=spacing)
    assert np.array_equal(np.isfinite(image), labels == 2)
    assert np.allclose(image[labels == 2], 20, rtol=0.06)


@pytest.mark.parametrize("above", [0, 1])
def test_a_layer_that_tapers_falls_to_zero_and_its_neighbours_stay_in_order(above):
    y, x = np.indices((120, 300))
    width = np.clip(30 - x / 6, 0, None)
    labels = np.select([y < 50 - width, y < 50, y < 80], [above, 2, 3], 4)
    table = measure.thickness(labels, 2)
    assert table["x"].max() > 295
    assert (table["thickness"][table["x"] > 185] == 0).all()
    assert np.allclose(table["thickness"], np.clip(30 - table["x"] / 6, 0, None), atol=1)
    assert np.allclose(measure.thickness(labels, 3)["thickness"], 30, rtol=0.02)
    sliced = measure.sublayers(labels, [2, 3], sublayers=4).astype(int)
    assert np.array_equal(sliced > 0, np.isin(labels, [2, 3]))
    assert (np.diff(sliced[:80], axis=0) >= 0).all()


@pytest.mark.parametrize(
    "labels",
    [
        band(10, 40, ids=(1, 2, 2)),
        band(10, 40, ids=(0, 2, 2)),
        band(10, 40, ids=(1, 3, 2)),
        band(0, 40, ids=(1, 2, 2)) * (np.arange(240) > 20),
        band(0, 40, ids=(0, 0, 2)) * (np.roll(radius(size=240), 70, axis=0) > 2),
        ring(0, 50, ids=(2, 2, 0)),
        np.full((20, 20), 2),
    ],
)
def test_a_layer_with_one_border_gets_a_message(labels):
    for call in (
        lambda: measure.thickness(labels, 2),
        lambda: measure.density(labels, 2, [(5, 5)]),
        lambda: measure.depth_profile(labels, labels, 2),
    ):
        with pytest.raises(ValueError, match="only one of its two borders"):
            call()


def test_where_a_border_leaves_the_image_there_are_no_rows():
    table = measure.thickness(band(20, 40)[:150], 2)
    assert table["x"].min() > 70
    assert np.allclose(table["thickness"], 40, rtol=0.03)


@pytest.mark.parametrize("layer", [1, 2, 3])
def test_cut_ends_and_holes_are_no_borders(layer):
    labels = np.pad(np.repeat([1, 2, 3], 20)[:, None] * np.ones(200, int), 15)
    labels[20 * layer + 2 : 20 * layer + 6, 80:86] = 0
    table = measure.thickness(labels, layer)
    assert 185 < len(table) <= 204
    assert np.allclose(table["thickness"], 20, rtol=0.02)


def test_no_line_ends_on_a_large_hole():
    labels = band(0, 30)
    labels[107:132, 100:140] = 0
    table = measure.thickness(labels, 2)
    assert 180 < len(table) <= 200
    assert np.allclose(table["thickness"], 30, rtol=0.02)


def test_between_names_the_sides_and_several_ids_count_as_one():
    labels = band(0, 30, ids=(1, 5, 2))
    labels[:, 120:] = band(0, 30, ids=(7, 5, 8))[:, 120:]
    table = measure.thickness(labels, 5, between=([1, 7], [2, 8]))
    assert (len(table), set(table["thickness"].round(3))) == (240, {30})
    stack = np.repeat([1, 2, 3, 4], 10)[:, None] * np.ones(50)
    assert np.allclose(measure.thickness(stack, [2, 3])["thickness"], 20)


def test_any_labels_give_a_table_or_a_message():
    rng, tables = np.random.default_rng(0), []
    for _ in range(60):
        labels = rng.integers(0, rng.integers(2, 5), rng.integers(2, 12, rng.integers(2, 4)))
        try:
            layer = measure.Layer(labels, 1)
            tables.append(measure.thickness(layer))
        except ValueError as error:
            assert "ayer 1" in str(error)  # noqa: PT017
        else:
            assert (measure.density(layer, nuclei=labels == 1)["density"] >= 0).all()
    assert len(tables) > 20
    assert (pd.concat(tables)["thickness"] >= 0).all()


def test_huge_ids_stay_apart():
    labels = band(0, 30, ids=np.uint64(2**53) + np.arange(3, dtype=np.uint64))
    assert np.allclose(measure.thickness(labels, 2**53 + 1)["thickness"], 30)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layer": 9}, "no layer 9"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"smoothing": -1}, "smoothing"),
        ({"between": (1, 1)}, "both sides"),
        ({"labels": band(0, 30) / 2}, "no id"),
        ({"labels": da.zeros((10**5, 10**5), dtype=np.uint8)}, "Crop it"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        measure.thickness(**{"labels": band(0, 30), "layer": 2} | arguments)


def test_density_follows_a_step_and_is_the_same_from_points_labels_and_an_image():
    labels, points = band(0, 60), lattice((240, 240), 12)
    points = points[(points[:, 1] < 120) | (points[:, 1] % 24 == 6)] + np.array([6, 0])
    points = points[points[:, 0] < 235]
    seeds = np.zeros(labels.shape, int)
    seeds[tuple(points.T)] = np.arange(len(points)) + 1
    instances = ndi.grey_dilation(seeds, footprint=radius(size=8)[1:, 1:] < 3.4)
    noise = np.random.default_rng(0).normal(0, 0.1, labels.shape)
    common = {"window": 24, "spacing": (0.5, 0.5)}
    table = measure.density(labels, 2, points, **common)
    assert np.allclose(table["density"][table["x"] < 45], 1 / 36)
    assert np.allclose(table["density"][table["x"] > 75], 1 / 72)
    assert table.equals(measure.density(labels, 2, ndi.grey_dilation(seeds, 3), **common))
    assert table.equals(measure.density(labels, 2, ndi.grey_dilation(seeds, 3) > 0, **common))
    detected = measure.density(labels, 2, image=(instances > 0) + noise, **common)
    assert detected["density"].mean() == pytest.approx(table["density"].mean(), rel=0.02)


@pytest.mark.parametrize("spacing", [(1, 1), (1, 1, 1)])
def test_density_goes_all_round_a_ring_and_a_shell(spacing):
    labels = ring(20, 36, spacing, size=80)
    table = measure.density(labels, 2, lattice(labels.shape, 2), spacing=spacing)
    assert np.ptp(table["x"]) > 50
    assert np.allclose(table["density"], 0.5 ** len(spacing), rtol=0.1)


def test_noise_holds_no_nuclei_and_stray_points_are_refused():
    assert len(measure.find_nuclei(np.random.default_rng(0).normal(size=(200, 200)))) < 3
    assert len(measure.find_nuclei(np.full((50, 50), 7))) == 0
    assert (measure.density(band(0, 30), 2, [])["density"] == 0).all()
    with pytest.raises(ValueError, match="pixel coordinates"):
        measure.density(band(0, 30), 2, [(10, 900)])


@pytest.mark.parametrize(("spacing", "size"), [((1, 1), 160), ((0.5, 1), 160), ((2, 1, 1), 80)])
def test_sublayers_solve_laplaces_equation(spacing, size):
    inner, outer, r = size / 6, size / 2.2, radius(spacing, size)
    law = np.log if len(spacing) == 2 else np.reciprocal
    exact = (law(r) - law(outer)) / (law(inner) - law(outer))
    labels = ring(inner, outer, spacing, size=size)
    table = measure.depth_profile(exact, labels, 2, sublayers=5, spacing=spacing)
    assert np.allclose(table["mean"], table["depth"], atol=0.025)
    assert table["pixels"].sum() == (labels == 2).sum()


def test_depth_is_comparable_between_images_and_follows_the_order_given():
    def profile(widths, layers=(2, 3)):
        labels = np.repeat([1, 2, 3, 4], [5, *widths, 5])[:, None] * np.ones(30, int)
        ramp = np.concatenate([[0] * 5, *((np.arange(n) + 0.5) / n for n in widths), [0] * 5])
        image = np.dstack([labels - 2 + ramp[:, None], 7 * labels])
        return measure.depth_profile(image, labels, layers, sublayers=[4, 2], channel_axis=-1)

    thin, thick = profile((8, 12)), profile((40, 20))
    assert np.allclose(thin["mean"], thick["mean"])
    assert np.allclose(thin["mean"], [*thin["depth"][:6], 14, 14, 14, 14, 21, 21])
    assert np.allclose(thick["std"][:4], np.std(np.arange(10) / 40))
    backwards = profile((8, 12), (3, 2))[:6]
    assert np.allclose(backwards["mean"], 2 - backwards["depth"])


def test_groups_count_images_and_not_rows():
    means = {"normal": [66, 70, 64, 68], "detached": [50, 47, 53], "healed": [65, 60, 69]}
    groups = {
        name: [pd.DataFrame({"thickness": [m - 1, m + 1] * m}) for m in values]
        for name, values in means.items()
    }
    summary = measure.group_means(groups)
    assert summary.iloc[1].tolist()[:4] == ["detached", 3, 50, 3]
    tests = measure.t_tests(groups)
    expected = stats.ttest_ind(means["detached"], means["normal"], equal_var=False)
    assert np.allclose(tests.loc[0, ["difference", "t", "p"]].tolist(), [-17, *expected])
    assert tests["p_holm"][0] == pytest.approx(3 * expected.pvalue)
    with pytest.raises(ValueError, match="two images"):
        measure.t_tests({name: tables[:1] for name, tables in groups.items()})


@pytest.mark.parametrize("layer", range(1, 9))
def test_real_retinal_layers_agree_with_their_columns(layer):
    labels = real("oct-nr206/normal1_labels.png")
    table = measure.thickness(labels, layer)
    assert np.ptp(table["x"]) > 735
    assert table["thickness"].mean() == pytest.approx((labels == layer).sum() / 750, rel=0.04)


def test_real_nuclei_are_counted():
    found = measure.find_nuclei(real("nuclei-dsb/image.tif"))
    hit = real("nuclei-dsb/labels.tif")[tuple(found.T)]
    assert len(set(hit) - {0}) > 0.85 * max(125, len(found))
