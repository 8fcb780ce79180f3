import io
import json
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from drawings import click, distance, iou, noisy
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.methods.dense.checking import unsupported
from napari_graphcut_priors.methods.learning import api
from napari_graphcut_priors.models.network import shipped_unet
from napari_graphcut_priors.models.object_examples import TrainingImage, background_crop
from napari_graphcut_priors.models.object_model import untaught_network
from napari_graphcut_priors.models.views import Output


def haloed(seed):
    """Bright cores whose objects reach well beyond them, which only examples can tell."""
    rng, labels, image = (
        np.random.default_rng(seed),
        np.zeros((150, 200), int),
        np.zeros((150, 200)),
    )
    centres = np.indices((3, 4)).reshape(2, -1).T * 50 + 25 + rng.integers(-5, 6, (12, 2))
    for label, centre in enumerate(centres, 1):
        away = distance(labels.shape, centre)
        labels[away < 17] = label
        image += 130 * (away < 8) + 10 * (away < 17)
    return noisy(40 + image), labels, centres


IMAGE, LABELS, _ = haloed(0)
OTHER, TRUTH, CENTRES = haloed(1)


def mean_iou(image=OTHER, zoom=1, **arguments):
    truth = TRUTH.repeat(zoom, 0).repeat(zoom, 1)
    results = (gc.segment_em(image, click(*zoom * at), **arguments) for at in CENTRES[:4])
    return np.mean([iou(r.labels, truth == label) for label, r in enumerate(results, 1)])


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(api, "STEPS", {"objects": 4, "lines": 4})


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "STEPS", {"objects": 50})
        return gc.learn(IMAGE, LABELS, spacing=(2, 2))


def test_examples_teach_what_an_object_is(model):
    assert mean_iou() < 0.4
    assert mean_iou(model=model) > 0.85
    lessons = model.lessons
    assert (lessons.boundary, lessons.examples, lessons.held_aside) == ("texture", 12, 2)
    assert lessons.iou > 0.8 > lessons.iou_before
    assert "12 outlines" in model.summary


def test_a_model_labels_everything_also_in_a_batch(model, tmp_path):
    labels = gc.segment_all(OTHER, model=model).labels
    untaught, taught = (
        np.mean([iou(found == found[tuple(at)], n == TRUTH) for n, at in enumerate(CENTRES, 1)])
        for found in (gc.segment_all(OTHER).labels, labels)
    )
    assert taught > 0.55 > 0.4 > untaught
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in" / "a.tif", OTHER)
    model.save(tmp_path / "cells.model")
    folders = [str(tmp_path / name) for name in ("in", "cells.model", "out")]
    assert main(["batch", "all", folders[0], "--model", folders[1], "-o", folders[2]]) == 0
    assert np.array_equal(tifffile.imread(tmp_path / "out" / "labels" / "a.tif"), labels)


def test_a_click_supports_an_object_but_no_patch_of_background(model):
    regions = (TRUTH == 1) + 2 * (distance(TRUTH.shape, (50, 100)) < 7) * (TRUTH == 0)
    picture = Picture(OTHER, "texture", (1.0, 1.0), network=model.network)
    assert unsupported(picture, regions, 1.0, None).tolist() == [False, False, True]


def test_objects_that_nobody_looked_at_are_not_taught_as_background():
    disc, network = distance((64, 64), (32, 32)) < 16, shipped_unet("objects")
    image, unlabelled = np.float32(noisy(40 + 100 * disc))[None], np.zeros((64, 64), int)

    def push_to_background(teacher):
        scene = TrainingImage(image, unlabelled, unlabelled > 0, teacher=teacher)
        inputs, loss = background_crop(scene, 32, np.random.default_rng(0), 0, np.array([32, 32]))
        return loss(network(inputs))[1][0, Output.FOREGROUND, 28:36, 28:36].sum()

    assert push_to_background(None) > 100 * abs(push_to_background(network))


def test_editing_following_and_another_pixel_size_take_the_model(model):
    whole = TRUTH == 6
    half = whole & (np.arange(200) < CENTRES[5][1])
    stroke = gc.Marks([CENTRES[5] + (0, 4), CENTRES[5] + (0, 11)])
    assert iou(gc.edit(OTHER, half, stroke, model=model).labels, whole) > 0.8
    followed = gc.propagate(np.stack([OTHER] * 2), np.stack([whole, whole & False]), model=model)
    assert iou(followed.labels[1], whole) > 0.8
    assert mean_iou(ndi.zoom(OTHER, 3, order=1), 3, model=model, spacing=(2 / 3, 2 / 3)) > 0.8


def test_a_saved_model_gives_the_same_outline(model, tmp_path):
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1e6
    for loaded in (gc.load_model(tmp_path / "model"), gc.load_model(model.to_bytes())):
        assert loaded.lessons == model.lessons
        results = [gc.segment_em(OTHER, click(*CENTRES[0]), model=m) for m in (model, loaded)]
        assert results[0].energy == results[1].energy


def test_a_damaged_or_newer_file_is_refused(model, tmp_path):
    data = model.to_bytes()
    arrays = dict(np.load(io.BytesIO(data)))
    newer = json.loads(arrays["header"].item()) | {"version": 99}
    np.savez(tmp_path / "newer.npz", **arrays | {"header": json.dumps(newer)})
    np.savez(tmp_path / "odd.npz", **arrays | {"layer_03": np.zeros(3)})
    (tmp_path / "cut.npz").write_bytes(data[:9000])
    for name, fault in [("newer", "newer release"), ("odd", "damaged"), ("cut", "damaged")]:
        with pytest.raises(ValueError, match=f"{name}.npz .*{fault}"):
            gc.load_model(tmp_path / f"{name}.npz")


def test_learning_is_seeded_and_leaves_its_inputs_alone():
    image, labels = IMAGE.copy(), LABELS.copy()
    image.flags.writeable = labels.flags.writeable = False
    first, second = gc.learn(image, labels), gc.learn([da.from_array(image)], [labels * 1.0])
    assert all(map(np.array_equal, first.network.parameters, second.network.parameters))


def test_learning_that_does_harm_is_dropped(monkeypatch):
    monkeypatch.setattr(api, "RATES", {"objects": 0.3})
    model = gc.learn(IMAGE, LABELS * (IMAGE > 110))
    assert model.lessons.iou == model.lessons.iou_before > 0.8
    shipped = untaught_network(model.lessons)
    assert all(map(np.array_equal, model.network.parameters, shipped.parameters))


def test_learning_goes_on_from_a_model(model):
    assert mean_iou(model=gc.learn(IMAGE, LABELS)) < 0.8
    assert mean_iou(model=gc.learn(IMAGE, LABELS, model=model)) > 0.85


@pytest.mark.parametrize(("polarity", "outline"), [("dark", "inner"), ("bright", "middle")])
def test_polarity_and_convention_come_from_the_examples(polarity, outline):
    image, cells = em_stack((2, 200, 200), cell_size=50, seed=2)
    image = image if polarity == "dark" else 255 - image
    if outline == "middle":
        nearest = (ndi.distance_transform_edt(c == 0, None, False, True) for c in cells)
        cells = np.array([c[tuple(at)] for c, at in zip(cells, nearest, strict=True)])
    lessons = gc.learn(image, cells).lessons
    assert (lessons.boundary, lessons.outline) == (polarity, outline)


def test_the_channel_that_matters_is_learnt(monkeypatch):
    monkeypatch.setattr(api, "STEPS", {"objects": 50})

    def with_decoy(image, labels):
        return np.dstack([image, noisy(40 + 25 * (labels > 0))])

    model = gc.learn(with_decoy(IMAGE, LABELS), LABELS, channel_axis=-1)
    assert mean_iou(with_decoy(OTHER, TRUTH), model=model, channel_axis=-1) > 0.85
    with pytest.raises(ValueError, match="learnt from 2 channel"):
        mean_iou(model=model)


def test_a_huge_image_costs_little_memory():
    image, labels = (
        zarr.zeros((9, 20_000, 20_000), chunks=(1, 512, 512), dtype="u1") for _ in "ab"
    )
    image[4, 9000:9150, 9000:9200], labels[4, 9000:9150, 9000:9200] = IMAGE, LABELS
    tracemalloc.start()
    assert gc.learn(image, labels).lessons.examples >= 12
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": 0 * LABELS}, "holds no object"),
        ({"images": [], "labels": []}, "holds no object"),
        ({"labels": [LABELS] * 2}, "labels has 2 arrays"),
        ({"labels": LABELS[1:]}, "labels has shape"),
        ({"complete": LABELS[1:] > 0}, "complete has shape"),
        ({"images": np.zeros_like(IMAGE)}, "blank"),
        ({"model": "model.npz"}, "gc.load_model"),
    ],
)
def test_bad_examples_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gc.learn(**{"images": IMAGE, "labels": LABELS} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"boundary": "dark"}, "its own boundary"),
        ({"energy": "thesis"}, "needs energy='regions'"),
        ({"spacing": (0.002, 0.002)}, "same unit"),
    ],
)
def test_what_clashes_with_a_model_is_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        mean_iou(model=model, **arguments)


def test_progress_and_cancel():
    steps = []
    gc.learn(IMAGE, LABELS, progress=lambda *step: steps.append(step))
    assert steps[0] == (1, 4)
    assert steps[-1] == (4, 4)
    with pytest.raises(gc.Cancelled):
        gc.learn(IMAGE, LABELS, cancel=lambda: len(steps) > 0)


def test_the_commands_make_and_take_a_model(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    tifffile.imwrite("in/a.tif", OTHER)
    tifffile.imwrite("labels.tif", TRUTH.astype(np.uint8))
    assert main(["learn", "in/a.tif", "--labels", "labels.tif", "--complete", "-o", "new.npz"]) == 0
    assert gc.load_model("new.npz").lessons.examples == 12
    model.save("model.npz")
    (tmp_path / "seeds.csv").write_text("y,x,id\n{},{},1".format(*CENTRES[0]))
    assert (
        main(["batch", "em", "in", "--seeds", "seeds.csv", "--model", "model.npz", "-o", "out"])
        == 0
    )
    assert iou(tifffile.imread("out/labels/a.tif"), TRUTH == 1) > 0.8
    y, x = CENTRES[5]
    box = f"7={y - 19}:{y + 19},{x - 19}:{x + 19}"
    assert main(f"em in/a.tif --box {box} --model model.npz -o box.tif".split()) == 0
    assert iou(tifffile.imread("box.tif") == 7, TRUTH == 6) > 0.8
