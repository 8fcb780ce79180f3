"""A folder of format 2, with one of everything that objects have. It is never written again."""

from pathlib import Path

import numpy as np
import pytest
from drawings import two_cells

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document import state
from napari_graphcut_priors.annotation.document.learnt import model_of
from napari_graphcut_priors.image.geometry import Geometry

FOLDER = Path(__file__).parents[1] / "saved" / "version-2.graphcut"
pytestmark = pytest.mark.filterwarnings("error:.*is damaged")


def test_it_opens_whole():
    doc = gc.load(FOLDER)
    sizes = [3780, 3856, 0, 3840, 3780, 3780, 3840, 7024, 7680]
    assert np.bincount(doc.labels.ravel())[1:].tolist() == sizes
    assert doc.image.geometry == Geometry.of("ZYX", (0.04, 4, 4), ("µm", "nm", "nm"), (2, 100, -50))
    assert (doc.appearance["name"], doc.settings(gc.EMSettings).reach) == ("Neurites", 0.25)

    assert (doc.record(1).name, doc.record(1).class_name) == ("left", "axon")
    statuses = [doc.record(label).status for label in (1, 2, 6, 9)]
    assert statuses == ["done", "flagged", "proposed", "in progress"]
    assert (doc.record(6).confidence, doc.get(state.LAST_PROPOSED).first) == (0.965, 6)
    assert [answer[0] for answer in doc.get(state.ANSWERS)] == ["missed"]

    assert (doc.current, list(doc.followed[9])) == (9, [(2, None, None)])
    assert doc.record(9).strokes[0].frame == np.s_[20:80, 81:145]
    assert (len(doc.gestures), doc.halted) == (25, True)

    lessons = model_of(doc).lessons
    assert (lessons.boundary, lessons.examples) == ("dark", 5)
    assert (doc.get(state.TAUGHT), doc.get(state.PAUSED)) == (5, True)
    assert len(doc.get(state.REJECTED)) == doc.get(state.REJECTIONS) == 1


def test_it_is_replayed():
    saved, again = gc.load(FOLDER), gc.replay(FOLDER, np.array([two_cells()[0]] * 5))
    assert (again.labels == saved.labels).mean() > 0.95
    assert again.get(state.MODEL) == saved.get(state.MODEL)
