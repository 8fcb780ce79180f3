"""Every setting changes the result, or is refused where it cannot."""

from functools import cache, partial

import numpy as np
import pytest
from drawings import click, distance, noisy, tubes

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack

STACK, CELLS = em_stack((4, 96, 96), cell_size=40, seed=1)
# The faint membranes of another tissue give doubtful borders.
STACK = noisy(0.7 * STACK + 0.3 * em_stack(STACK.shape, cell_size=20, seed=2)[0])
IMAGE = STACK[0]
CELL = CELLS[0] == np.bincount(CELLS[0][CELLS[0] > 0]).argmax()
INSIDE = np.argwhere(CELL).mean(axis=0).round().astype(int).tolist()
THESIS = {"energy": "thesis"}


def pierced(shape):
    """A prior that leaves a hole of one pixel."""
    cost = np.zeros(shape)
    cost[..., *INSIDE] = 50
    return [gc.priors.Regional("hole", np.roll(cost, 3, -1))]


def cells(stack=False, hole=False, **settings):
    settings["priors"] = pierced(IMAGE.shape) if hole else ()
    if stack:
        return gc.segment_em(STACK, click(1, *INSIDE), **settings)
    return gc.segment_em(IMAGE, click(*INSIDE), **settings)


def edited(stack=False, **settings):
    image, marks = (STACK, click(1, *INSIDE)) if stack else (IMAGE, click(*INSIDE))
    labels = np.broadcast_to(distance(IMAGE.shape, INSIDE) < 3, image.shape)
    return gc.edit(image, labels, marks, **{"boundary": "dark"} | settings)


def followed(scene="tissue", hole=False, **settings):
    settings["priors"] = pierced(STACK.shape) if hole else ()
    if scene == "tissue":
        stack, key = STACK[[1, 0, 2, 3]], CELL
    else:
        stack, inside = tubes(*[[(48, 64, 20)]] * 5)
        key = inside[1]
        if scene == "gap":
            stack[2] = 128
    labels = np.zeros(stack.shape, np.uint8)
    labels[1] = key
    return gc.propagate(stack, labels, **settings)


def regions(**settings):
    shading = np.indices((48, 64))[1] * 1.0
    discs = (distance((48, 64), (24, 18)) < 11) | (distance((48, 64), (24, 48)) < 7)
    image = noisy(60 + shading + 90 * discs + 40 * (distance((48, 64), (24, 14)) < 6), 14)
    seeds = gc.Marks([(24, 16), (24, 22), (2, 2), (45, 2), (2, 60), (45, 60)], [1, 1, 2, 2, 2, 2])
    return gc.segment_regions(image, seeds, **settings)


def shapes(**settings):
    hook = np.zeros((64, 64), bool)
    hook[14:50, 20:30] = hook[40:50, 20:46] = hook[27:33, 20:38] = True
    image = np.where(hook[:, ::-1] & (np.indices(hook.shape)[0] > 18), 180, 60)
    return gc.segment_shapes(noisy(image, 20), click(36, 39, label=5), hook, **settings)


CUE = {
    "boundary": ("bright", {}),
    "reach": (3, {"reach": -3}),
    "membrane_width": (7, {}),
    "contrast": (20, {}),
    "noise": (90, {}),
    "energy": ("thesis", {}),
    "contrast_sigma": (40, THESIS),
}
CASES = {
    (gc.EMSettings, cells): CUE
    | {
        "outline": ("middle", {}),
        "flux_weight": (8, {}),
        "clean_up": (False, {"hole": True}),
        "extent": ("volume", {"stack": True, "extent": "slice"}),
        "neighbours": (4, {}),
        "flux_sigma": (1, THESIS),
        "smoothing": (2, THESIS),
    },
    (gc.EditSettings, edited): CUE
    | {"extent": ("volume", {"stack": True, "extent": "slice"}), "distance_weight": (1e-6, THESIS)},
    (gc.PropagateSettings, followed): CUE
    | {
        "outline": ("middle", {}),
        "flux_weight": (8, {}),
        "clean_up": (False, {"hole": True}),
        "direction": ("up", {}),
        "max_slices": (1, {}),
        "max_gap": (0, {"scene": "gap"}),
        "sweeps": (1, {}),
        "prior_weight": (1, THESIS),
    },
    (gc.RegionsSettings, regions): {
        "model": ("gaussian", {}),
        "smoothness": (30, {}),
        "nearness": (0, {}),
        "connected": (False, {"nearness": 0}),
        "balloon": (5, {}),
        "sub_models": (True, {}),
        "label_cost": (30, {"sub_models": True}),
        "shading": (True, {"sub_models": True}),
        "inner_borders": (0, {"sub_models": True}),
        "refits": (0, {}),
        "separate_objects": (True, {}),
        "working_pixels": (300, {}),
    },
    (gc.ShapesSettings, shapes): {
        "shape_weight": (0, {}),
        "smoothness": (30, {}),
        "shape_sigma": (0.01, {}),
        "tolerance": (8, {}),
        "mirror": (False, {}),
        "separate_objects": (True, {}),
        "alignment": ("moments", {}),
        "iterations": (1, {"alignment": "moments"}),
    },
}


@cache
def outcome(run, **settings):
    result = run(**settings)
    return result.labels.tobytes(), result.energy


@pytest.mark.parametrize(
    ("kind", "run", "name"),
    [(kind, run, name) for kind, run in CASES for name in kind.model_fields],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_a_setting_changes_the_result(kind, run, name):
    value, others = CASES[kind, run][name]
    assert outcome(run, **others) != outcome(run, **others | {name: value})


@pytest.mark.parametrize(
    ("run", "settings"),
    [
        (cells, {"contrast_sigma": 5}),
        (cells, {"flux_sigma": 1}),
        (cells, {"smoothing": 1}),
        (cells, {"reach": 1, **THESIS}),
        (cells, {"flux_weight": 2, "boundary": "edge"}),
        (edited, {"distance_weight": 1}),
        (edited, {"noise": 1, **THESIS}),
        (regions, {"label_cost": 2}),
        (partial(gc.segment_regions, IMAGE), {"nearness": 2}),
        (followed, {"prior_weight": 1}),
        (followed, {"max_gap": 0, **THESIS}),
    ],
)
def test_a_setting_without_effect_is_refused(run, settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} has no effect"):
        run(**settings)


def test_a_nested_edit_reports_its_progress():
    labels, calls = (np.indices((20, 20))[0] > 9).astype(np.uint8), []
    gc.edit(labels, labels, click(8, 8), nested=True, progress=lambda *step: calls.append(step))
    assert calls == [(1, 1)]
