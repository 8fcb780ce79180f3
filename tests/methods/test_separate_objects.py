"""An id for each object of a class, with priors and templates on each."""

import numpy as np
import pytest
import tifffile
from drawings import distance, noisy
from figures import iou

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main
from napari_graphcut_priors.priors import Volume

SHAPE, CENTRES = (80, 150), [(40, 25), (40, 51), (40, 115)]
DISCS = [distance(SHAPE, centre) < 15 for centre in CENTRES]
IMAGE = noisy(50 + 130 * np.any(DISCS, axis=0))
SEEDS = np.zeros(SHAPE, np.uint8)
SEEDS[*np.transpose(CENTRES)], SEEDS[[3, -3], 3:-3] = 4, 9


def overlaps(labels):
    return [iou(labels == labels[at], disc) for at, disc in zip(CENTRES, DISCS, strict=True)]


def test_touching_objects_come_apart_whether_marked_or_not():
    assert max(overlaps(gc.segment_regions(IMAGE, SEEDS).labels)) < 0.5
    one = np.where(np.indices(SHAPE)[1] > 100, SEEDS, SEEDS * (SEEDS == 9))
    for seeds, others in ((SEEDS, {}), (one, {"connected": False, "nearness": 0})):
        result = gc.segment_regions(IMAGE, seeds, separate_objects=True, **others)
        assert min(overlaps(result.labels)) > 0.9
        assert result.classes == {1: 4, 2: 4, 3: 4}
        assert not result.labels[seeds == 9].any()


def test_a_stroke_across_a_neck_joins_and_two_strokes_in_one_object_do_not_split():
    seeds = SEEDS.copy()
    seeds[40, 25:52], seeds[34, 110:120] = 4, 4
    assert gc.segment_regions(IMAGE, seeds, separate_objects=True).labels.max() == 2


@pytest.mark.parametrize("size", [400, 700])
def test_a_size_is_that_of_each_object(size):
    priors = [Volume(size, weight=10)]
    together = gc.segment_regions(IMAGE, SEEDS, priors=priors).labels
    assert (together == 4).sum() < 2 * size
    labels = gc.segment_regions(IMAGE, SEEDS, priors=priors, separate_objects=True).labels
    assert np.bincount(labels.ravel())[1:] == pytest.approx([size] * 3, rel=0.15)


def test_a_template_is_that_of_each_stroke():
    seeds = SEEDS * (SEEDS == 4)
    assert max(overlaps(gc.segment_shapes(IMAGE, seeds, DISCS[0]).labels)) < 0.7
    result = gc.segment_shapes(IMAGE, seeds, {4: DISCS[0]}, separate_objects=True)
    assert min(overlaps(result.labels)) > 0.88
    assert result.classes == {1: 4, 2: 4, 3: 4}


def test_balls_in_a_volume_of_thick_slices():
    balls = [distance((14, 40, 64), (7, 20, x), (2, 1, 1)) < 11 for x in (22, 41)]
    marks = gc.Marks([(7, 20, 22), (7, 20, 41)])
    image = noisy(50 + 130 * np.any(balls, axis=0))
    labels = gc.segment_regions(image, marks, spacing=(2, 1, 1), separate_objects=True).labels
    assert min(iou(labels == k, ball) for k, ball in enumerate(balls, 1)) > 0.85


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("image.tif", IMAGE)
    tifffile.imwrite("seeds.tif", SEEDS)
    files = ["image.tif", "--seeds", "seeds.tif", "-o", "out.tif"]
    main(["regions", *files, "--separate-objects", "--volume", "700"])
    assert min(overlaps(tifffile.imread("out.tif"))) > 0.9
    assert capsys.readouterr().out == "1\t4\n2\t4\n3\t4\n"
