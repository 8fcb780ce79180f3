"""A folder of format 3, with what that added. It is never written again."""

from pathlib import Path

import numpy as np
import pytest
from drawings import two_cells

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.state import LAST_PROPOSED
from napari_graphcut_priors.annotation.document.strokes import LOOP_INK

FOLDER = Path(__file__).parents[1] / "saved" / "version-3.graphcut"
pytestmark = pytest.mark.filterwarnings("error:.*is damaged")


def test_it_opens_whole_and_is_replayed():
    doc = gc.load(FOLDER)
    assert np.bincount(doc.labels.ravel()).tolist() == [0, 441, 12405, 12855, 22299]
    assert set(doc.record(1).strokes[0].inks) == {LOOP_INK}
    assert doc.get(LAST_PROPOSED).along == 0
    again = gc.replay(FOLDER, np.array([two_cells()[0]] * 3))
    assert np.array_equal(again.labels == 1, doc.labels == 1)
