import itertools
import warnings

import numpy as np
import pytest
from layered import border_error, rings
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic_layers import layered_scan
from napari_graphcut_priors.methods.layers.api import UnlikeExamples
from napari_graphcut_priors.optimize.surfaces import cheapest_heights, labels_below

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def other():
    return layered_scan((160, 240), seed=1)


def test_another_scan_needs_no_strokes_whatever_its_side_place_and_brightness(scan_model, other):
    image, truth = other
    result = gc.segment_layers(image, None, model=scan_model)
    assert border_error(result.labels, truth) < 0.6
    assert list(result.confidence) == list(range(1, 8))
    assert result.lowest_confidence > 0.7
    moved, truth = (np.pad(a[:-20, ::-1], ((20, 0), (0, 0)), "edge") for a in other)
    labels = gc.segment_layers(900 + 7.0 * moved, None, model=scan_model).labels
    assert border_error(labels, truth) < 0.6


@pytest.mark.parametrize("spacing", [(2, 5), None])
def test_another_pixel_size_is_told_or_found(scan_model, other, spacing):
    image, truth = (ndi.zoom(a, 2, order=order) for a, order in zip(other, (1, 0), strict=True))
    labels = gc.segment_layers(image, None, model=scan_model, spacing=spacing).labels
    assert border_error(labels, truth) < 1.4


def test_a_layer_at_half_its_thickness_is_measured_as_such(scan_model, other):
    image, truth = other
    gone = (truth == 5) & ((truth == 5).cumsum(axis=0) % 2 == 0)
    rows = np.argsort(~gone, axis=0, kind="stable")
    thinned = np.take_along_axis(np.where(gone, image[0], image), rows, 0)
    labels = gc.segment_layers(thinned, None, model=scan_model).labels
    assert (labels == 5).sum() / (truth == 5).sum() == pytest.approx(0.5, abs=0.08)


def test_strokes_and_rules_hold_and_a_stroke_counts_beside_itself(scan_model, other):
    image, truth = other
    plain = gc.segment_layers(image, None, model=scan_model).labels
    row = (truth[:, 30] <= 6).sum() + 6
    marks = gc.Marks([(row, x) for x in range(25, 35)], 6)
    labels = gc.segment_layers(image, marks, model=scan_model, min_thickness={3: 2}).labels
    assert (labels[row, 25:35] == 6).all()
    assert (labels[:, 38] <= 6).sum() >= (plain[:, 38] <= 6).sum() + 3
    np.testing.assert_array_equal(labels[:, 200:], plain[:, 200:])
    assert (plain == 3).sum(axis=0).min() == 0
    assert (labels == 3).sum(axis=0).min() == 2


@pytest.mark.parametrize("change", [np.flipud, np.invert, np.zeros_like, np.transpose])
def test_an_image_unlike_the_examples_is_flagged(scan_model, other, change):
    with pytest.warns(UnlikeExamples):
        assert gc.segment_layers(change(other[0]), None, model=scan_model).lowest_confidence < 0.5


def test_a_volume_has_a_confidence_by_slice(scan_model):
    image, truth = layered_scan((4, 160, 240), seed=2)
    image[3] = 0
    with pytest.warns(UnlikeExamples):
        result = gc.segment_layers(image, None, model=scan_model)
    assert border_error(result.labels[:3], truth[:3]) < 0.6
    assert [sure > 0.5 for sure in result.confidence[1].values()] == [True, True, True, False]


def test_a_saved_model_gives_the_same_result(scan_model, other, tmp_path):
    scan_model.save(tmp_path / "model")
    loaded = gc.load_model(tmp_path / "model")
    assert loaded.names == scan_model.names
    assert loaded.names[2] == "Fibres"
    first, second = (
        gc.segment_layers(other[0], None, model=m).labels for m in (scan_model, loaded)
    )
    np.testing.assert_array_equal(first, second)


def test_rings_are_learnt_too(monkeypatch):
    monkeypatch.setattr("napari_graphcut_priors.methods.layers.learnt.api._STEPS", 150)
    image, truth, _ = rings(64, 10, 18)
    model = gc.learn_layers(image, 10 * truth)
    image, truth, _ = rings(80, 14, 20)
    with warnings.catch_warnings(action="ignore"):
        labels = gc.segment_layers(image, None, model=model).labels
    assert (labels != 10 * truth).mean() < 0.02


def test_bad_input_says_what_to_do(scan_model, other):
    image, truth = other
    for arguments, words in [
        ({"labels": truth - 1}, "from 1"),
        ({"labels": truth[:9]}, "labels"),
        ({"names": ["one"]}, "names must"),
        ({"stacked_along": 1}, "not stacked"),
        ({"images": [image] * 2}, "same length"),
    ]:
        with pytest.raises(ValueError, match=words):
            gc.learn_layers(**{"images": image, "labels": truth} | arguments)
    for arguments, words in [
        ({"model": "model.npz"}, "learn_layers"),
        ({"seeds": gc.Marks([(3, 3)], 9)}, "id 9"),
        ({"features": "texture"}, "no effect"),
        ({"image": np.dstack([image] * 2), "channel_axis": -1}, "channels"),
    ]:
        with pytest.raises(ValueError, match=words):
            gc.segment_layers(**{"image": image, "seeds": None, "model": scan_model} | arguments)


def test_cheapest_heights_match_brute_force():
    costs = np.random.default_rng(0).random((4, 5, 30), np.float32)

    def paid(heights):
        return np.take_along_axis(costs, labels_below(heights, 5)[None], 0)[0].sum(axis=0)

    options = itertools.combinations_with_replacement(range(6), 3)
    least = np.min([paid(np.tile(np.c_[list(h)], 30)) for h in options], axis=0)
    np.testing.assert_allclose(paid(cheapest_heights(costs)), least, rtol=1e-5)
