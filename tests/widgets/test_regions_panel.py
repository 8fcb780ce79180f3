"""The Regions panel, in a real window."""

import numpy as np
from drawings import dab, noisy
from driver import SHIFT
from figures import TEMPLATES, dumbbell, iou, occluded

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.document import Document
from napari_graphcut_priors.annotation.document.packing import unpacked
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.regions import RegionPainter
from napari_graphcut_priors.methods.regions.settings import RegionsChoices


def tick(window, name, value):
    window.panel.form.controls[name].value = value
    window.settle()


def test_strokes_a_typed_size_and_a_target(window):
    image, left, _ = dumbbell()
    window.viewer.add_image(image, scale=(0.5, 0.5))
    panel = window.open("Regions")
    tick(window, "volume_tolerance", 0)
    window.paint((40, 30), (40, 40))
    assert window.labels[40, 35] == 1
    window.key("G")
    window.paint((6, 6), (6, 110), (74, 110), (74, 6))
    free = window.labels.copy()
    assert np.array_equal(free, gc.segment_regions(image, window.strokes).labels)
    assert iou(free == 1, left) < 0.7

    tick(window, "match_volume", True)
    assert "needs a target" in panel.status.text()
    tick(window, "volume", left.sum() / 4)
    assert iou(window.labels == 1, left) > 0.85
    window.point_at((40, 35))
    window.key("M", SHIFT)
    assert "Target size" in panel.examples.text()
    assert iou(window.labels == 1, left) > 0.85
    choices = panel.tool.choices
    assert RegionsChoices.model_validate_json(choices.model_dump_json()) == choices
    for _ in range(3):
        window.undo()
    assert np.array_equal(window.labels, free)

    tick(window, "sub_models", True)
    assert panel.overlay.data.all()
    assert panel.workspace.ink == 2
    window.undo()
    assert not panel.overlay.data.any()


def test_an_object_of_another_layer_becomes_the_template(window, tmp_path, monkeypatch):
    image, truth, seen = occluded("leaf", 1, 10, bar=70)
    window.viewer.add_image(image)
    source = window.viewer.add_labels(np.pad(TEMPLATES["leaf"], (0, 155)).astype(np.uint8))
    panel = window.open("Regions")
    panel.source_picker.value = source
    window.point_at((250, 250))
    window.key("U", SHIFT)
    assert "no object" in panel.status.text()
    window.point_at((50, 50))
    window.key("U", SHIFT)
    assert unpacked(panel.tool.choices.templates)[0].sum() == TEMPLATES["leaf"].sum()

    window.paint(np.argwhere(seen)[seen.sum() // 4])
    assert iou(window.labels == 1, truth) > 0.93
    outline = panel.overlay.data > 0
    assert 0.8 < truth[outline].mean() <= 1
    assert outline.sum() < 0.1 * truth.sum()
    panel.forget()
    window.settle()
    assert not panel.overlay.data.any()
    window.undo()
    assert np.array_equal(panel.overlay.data > 0, outline)

    Saver(panel.tool.document, path := tmp_path / "work.graphcut").flush()
    assert gc.load(path).settings(RegionsChoices) == panel.tool.choices
    assert np.array_equal(gc.replay(path, image).labels, window.labels)


def test_a_stack_by_slices_in_3d_and_without_strokes(window):
    image, left, right = dumbbell()
    window.viewer.add_image(np.stack([image] * 3))
    panel = window.open("Regions")
    panel.split()
    window.settle()
    assert [len(np.unique(plane)) for plane in window.labels] == [1, 2, 1]
    window.undo()
    window.paint((1, 40, 30), (1, 40, 80))
    flat = window.labels.copy()
    assert flat.any(axis=(1, 2)).tolist() == [False, True, False]
    tick(window, "in_3d", True)
    assert iou(window.labels[0] == 1, left | right) > 0.9
    tick(window, "in_3d", False)
    assert np.array_equal(window.labels, flat)

    panel.use_strokes()
    window.settle()
    assert f"Target size: {np.count_nonzero(window.strokes)}." in panel.examples.text()
    panel.split()
    window.settle()
    assert "Clear them" in panel.status.text()


def test_paint_on_the_labels_themselves_outlasts_the_next_stroke(window):
    disc = dab((96, 96), (48, 48), 20)
    window.viewer.add_image(noisy(60 + 120 * disc))
    panel = window.open("Regions")
    window.paint((48, 48))
    window.key("G")
    window.paint((8, 8), (8, 80))
    before = window.labels.copy()
    panel.workspace.labels.paint((85, 85), 1)
    window.settle()
    window.paint((85, 10))
    assert window.labels[[48, 85, 8], [48, 85, 8]].tolist() == [1, 1, 2]
    window.undo()
    window.undo()
    assert np.array_equal(window.labels, before)


def test_each_object_gets_an_id_and_a_template_greys_what_it_leaves_idle(window):
    discs = [dab((70, 130), (35, x), 14) for x in (25, 50, 100)]
    window.viewer.add_image(noisy(60 + 120 * np.any(discs, axis=0)))
    panel = window.open("Regions")
    for x in (25, 50, 100):
        window.paint((35, x))
    together = window.labels.copy()
    tick(window, "separate_objects", True)
    assert window.labels[35, [25, 50, 100, 75]].tolist() == [1001, 1002, 1003, 0]
    assert panel.tool.count == 2
    assert RegionPainter(Document(panel.tool.document.image, window.labels.copy())).count == 2

    window.point_at((35, 100))
    panel.use_as_template()
    window.settle()
    assert min(iou(window.labels == 1001 + k, disc) for k, disc in enumerate(discs)) > 0.85
    controls = panel.form.controls
    assert not any(controls[name].enabled for name in ("model", "nearness", "connected"))
    window.undo()
    assert controls["model"].enabled
    window.undo()
    assert np.array_equal(window.labels, together)
