"""What a Cancel leaves depends on timing, so the log holds the outcome itself for replay."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...methods.common.result import Patch
from .document import Document
from .gestures import CANCELLED, Gesture
from .records import ObjectState
from .state import TO_FOLLOW


def log_cancel(doc: Document, labels: Iterable[int], places: Iterable[Box] | None = None) -> None:
    """Within an amendment. Unfinished work would have changed these objects, in these places."""
    labels, places = set(labels), [boxes.whole(doc.shape)] if places is None else list(places)
    patches = tuple(
        Patch(box, np.asarray(doc.labels[box]) == label, label).packed()
        for label, box in _find(doc, labels, places)
    )
    known = {state.label: state for state in doc.object_states()}
    states = tuple(known.get(k, ObjectState(k, doc.record(k), {})) for k in sorted(labels))
    corners = tuple(boxes.corners(place) for place in places)
    doc.log(Gesture(CANCELLED, "restore", (states, corners, patches), {}))


def restore(doc: Document, gesture: Gesture) -> None:
    """Bring a replay, in which the work has finished, to where it was cancelled."""
    states, corners, patches = gesture.arguments
    places = [boxes.between(*pair) for pair in corners]
    with doc.amendment():
        for label, box in _find(doc, {state.label for state in states}, places):
            doc.write(Patch(box, np.array(True), 0), only_over=label, from_strokes=True)
        for packed in patches:
            doc.write(Patch.unpacked(*packed), from_strokes=True)
        for label, record, followed in states:
            fields: dict[str, Any] = vars(record)
            doc.update(label, **fields)
            for position in doc.followed[label].keys() | followed.keys():
                doc.set_followed(label, position, followed.get(position))
        doc.set(TO_FOLLOW, ())
        doc.log(gesture)


def _find(doc: Document, labels: set[int], places: list[Box]) -> list[tuple[int, Box]]:
    whole, index = boxes.whole(doc.shape), doc.label_index
    return [
        (label, box)
        for label in sorted(labels)
        for place in places
        for box in index.find(label, None if place == whole else place)
    ]
