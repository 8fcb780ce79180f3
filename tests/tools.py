"""Annotation tools with no window."""

import numpy as np
import pytest

from napari_graphcut_priors.annotation.document.document import Document
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.annotation.tools.tracer import Tracer


def tool_on(image, labels=None, kind=Tracer):
    tool = kind(Document(Image(image, (1.0,) * image.ndim), labels))
    tool.scheduler.failed.connect(lambda error: pytest.fail(repr(error)))
    return tool


def labels_of(tool):
    tool.scheduler.wait()
    return np.array(tool.document.labels)


def paint_by_hand(document, box, label):
    """As napari's brush does: write first, then tell."""
    mask = document.labels[box] != label
    old = document.labels[box][mask]
    document.labels[box] = label
    if mask.any():
        document.painted_by_hand([(box, mask, old, label)])
