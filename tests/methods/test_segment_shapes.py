import itertools

import numpy as np
import pytest
import tifffile
from figures import TEMPLATES, copy_of, dumbbell, iou, occluded, overlapping, stroke_in

import napari_graphcut_priors as gc
from napari_graphcut_priors.base.boxes import moved
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.cues.templates import Template
from napari_graphcut_priors.optimize.multiphase import Phase, data_cost, unary_of
from napari_graphcut_priors.priors import Shape, Volume
from napari_graphcut_priors.priors.binary.shape import template_weights


def test_the_shape_distance_and_weights_follow_the_thesis():
    a, b, mask = np.random.default_rng(0).random((3, 5, 6)) < 0.5
    assert Shape(a).score(b) == Shape(b).score(a) == (a != b).sum()
    blend = 0.3 * (a != mask).sum() + 0.7 * (b != mask).sum()
    assert Shape(0.3 * a + 0.7 * b, 2).score(mask) == pytest.approx(2 * blend)
    alphas = np.exp(-np.array([3, 8]) / (2 * 2**2))
    trust, shares = template_weights([3, 8], sigma=2, extent=12)
    assert (trust, *shares) == pytest.approx((alphas[0], *alphas / alphas.sum()))


@pytest.mark.parametrize("seed", range(4))
def test_a_phase_pays_what_the_occlusion_model_charges(seed):
    rng, whole = np.random.default_rng(seed), np.s_[0:3, 0:5]
    phases = [
        Phase(np.s_[0:3, k : k + 3], rng.random((3, 3)) < 0.6, rng.normal(size=(3, 3)))
        for k in range(3)
    ]
    shown = np.zeros((3, 5))
    for phase in reversed(phases):
        np.copyto(shown[phase.box], phase.cost, where=phase.mask)
    assert data_cost(phases) == pytest.approx(shown.sum())
    assert moved(phases[1].cost, phases[1].box, whole)[:, 1:4] == pytest.approx(phases[1].cost)
    for phase, at in itertools.product(phases, np.ndindex(3, 3)):
        unary, before = unary_of(phase, phases)[at], data_cost(phases)
        phase.mask[at] ^= True
        assert data_cost(phases) - before == pytest.approx(unary if phase.mask[at] else -unary)


@pytest.mark.parametrize("name", TEMPLATES)
def test_moments_align_mirrored_and_symmetric_shapes(name):
    copy, template = (
        copy_of(TEMPLATES[name][::-1], np.random.default_rng(1)),
        Template(TEMPLATES[name]),
    )
    assert (
        iou(template.drawn(template.poses_on(copy, True, 1, 120)[0], copy.shape) > 0.5, copy) > 0.9
    )


@pytest.mark.parametrize(("noise", "bar"), [(0, 70), (10, 160), (20, 245), (30, 70)])
def test_an_occluded_copy_from_five_starts(noise, bar):
    image, truth, seen = occluded("leaf", noise, noise, bar)
    for start in range(5):
        stroke = stroke_in(seen, np.random.default_rng(start))
        assert iou(gc.segment_shapes(image, stroke, TEMPLATES["leaf"]).labels == 1, truth) > 0.93
    without = gc.segment_shapes(image, stroke, TEMPLATES["leaf"], shape_weight=0)
    assert iou(without.labels == 1, truth) < 0.9


def test_the_thesis_settings():
    image, truth, seen = occluded("leaf", 0, 20, 70)
    stroke = stroke_in(seen, np.random.default_rng(0))
    options = {"alignment": "moments", "shape_sigma": 3, "tolerance": 0}
    assert iou(gc.segment_shapes(image, stroke, TEMPLATES["leaf"], **options).mask(1), truth) > 0.85


def test_three_overlapping_objects_from_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    image, seeds, masks = overlapping(0)
    for name, array in {"image": image, "seeds": seeds, **TEMPLATES}.items():
        tifffile.imwrite(f"{name}.tif", array)
    files = ["image.tif", "--seeds", "seeds.tif", "-o", "out.tif", "--masks", "masks.tif"]
    main(["shapes", *files, "--templates", *(f"{name}.tif" for name in TEMPLATES)])
    assert min(map(iou, tifffile.imread("masks.tif") > 0, masks)) > 0.93
    shown = np.max([k * mask for k, mask in enumerate(masks, 1)], axis=0)
    assert (tifffile.imread("out.tif") == shown).mean() > 0.99
    assert sorted(capsys.readouterr().out.splitlines()) == [
        "1\tleaf.tif",
        "2\tcross.tif",
        "3\tell.tif",
    ]


def test_touching_objects_of_one_colour_and_a_volume():
    image, left, right = dumbbell()
    marks = gc.Marks([(40, 35), (40, 75), (40, 10)], [5, 9, 0])
    result = gc.segment_shapes(image, marks, {5: left, 9: [left]})
    assert min(iou(result.mask(5), left), iou(result.mask(9), right)) > 0.9
    assert result.labels[tuple(marks.coordinates.T)].tolist() == [5, 9, 0]
    small = gc.segment_shapes(image, marks, left, priors={9: [Volume(800, weight=3)]})
    assert small.mask(9).sum() == pytest.approx(800, rel=0.1)


def test_a_cut_ellipsoid_in_3d():
    z, y, x = np.indices((24, 56, 56)) - np.array([12, 28, 28])[:, None, None, None]
    truth = np.sqrt((z / 8) ** 2 + (y / 14) ** 2 + ((x + y / 3) / 19) ** 2) < 1
    image = 100.0 * (truth & (abs(x - 3) > 2)) + np.random.default_rng(0).normal(0, 15, truth.shape)
    ball = np.linalg.norm(np.indices((21,) * 3) - 10, axis=0) < 9
    result = gc.segment_shapes(
        image, gc.Marks([(12, 28, 20), (12, 28, 21)]), ball, spacing=(2, 1, 1)
    )
    assert iou(result.labels == 1, truth) > 0.9


@pytest.mark.parametrize(
    "templates", [[], np.zeros((5, 5)), np.ones(5), {2: np.ones((5, 5))}, None]
)
def test_bad_templates_are_named(templates):
    with pytest.raises(ValueError, match="templates"):
        gc.segment_shapes(np.zeros((9, 9)), gc.Marks([(4, 4)]), templates)


@pytest.mark.parametrize("nucleus", [10, 60, 250])
@pytest.mark.parametrize("columns", [np.s_[25:70], np.s_[38:66], np.s_[22:30]])
def test_a_cell_with_a_nucleus_of_another_grey(nucleus, columns):
    y, x = np.indices((100, 110))
    cell = np.hypot((y - 50) / 26, (x - 52) / 36) < 1
    image = np.where(np.hypot(y - 48, x - 58) < 16, nucleus, np.where(cell, 150, 70))
    seeds = np.zeros(cell.shape, np.uint8)
    seeds[50, columns] = 1
    image = image + np.random.default_rng(0).normal(0, 8, cell.shape)
    assert iou(gc.segment_shapes(image, seeds, np.hypot(y - 50, x - 50) < 20).mask(1), cell) > 0.93
