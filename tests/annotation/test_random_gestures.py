"""Whatever the gestures, and whenever they are cancelled, a save opens and replays alike."""

import numpy as np
import pytest
from drawings import noisy, stroke
from tools import labels_of, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.tools.layering import LayerPainter
from napari_graphcut_priors.annotation.tools.regions import RegionPainter
from napari_graphcut_priors.annotation.tools.tracer import Tracer
from napari_graphcut_priors.io.synthetic import em_stack

BANDS = noisy(np.array([50 + 70 * (np.indices((48, 48))[0] // 16)] * 3), 4)


def class_gestures(tool, rng):
    def paint():
        band = rng.integers(3)
        tool.paint(stroke((8 + 16 * band, rng.integers(5, 43)), band + 1, held=[rng.integers(2)]))

    return [*[paint] * 5, tool.add, lambda: tool.move(1, 2), lambda: tool.rename(1, "é")]


def object_gestures(tool, rng):
    def paint():
        tool.paint(stroke(rng.integers(3, 87, 2), rng.choice([1, 1, 2]), held=[rng.integers(5)]))

    return [*[paint] * 4, *[lambda: tool.propagate((1, None, None), "both")] * 2, tool.accept]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [Tracer, LayerPainter, RegionPainter])
def test_replay_equals_the_save_after_any_cancel(kind, seed, tmp_path):
    image = em_stack((5, 90, 90), cell_size=35)[0] if kind is Tracer else BANDS
    rng, tool = np.random.default_rng(seed), tool_on(image, kind=kind)
    doc, saver = tool.document, Saver(tool.document, tmp_path)
    doc.scheduler.failed.disconnect()
    doc.scheduler.failed.connect(lambda e: isinstance(e, ValueError) or pytest.fail(repr(e)))
    saver.failed.connect(lambda error: pytest.fail(repr(error)))
    gestures = (object_gestures if kind is Tracer else class_gestures)(tool, rng)
    for turn in range(16):
        rng.choice([*gestures, doc.undo, saver.request])()
        doc.scheduler.wait(rng.choice([0, 0.01, 0.05]))
        if turn == 15 or rng.random() < 0.4:
            tool.cancel()
    final = labels_of(tool)
    saver.flush()
    assert np.array_equal(labels_of(kind(gc.load(tmp_path, doc.image))), final)
    assert np.array_equal(gc.replay(tmp_path, image).labels, final)
