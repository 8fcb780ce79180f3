"""Gestures, objects and state as JSON values, and back. `bytes` are left to the file's writer."""

from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ...base import boxes
from ...methods.common.result import Patch
from ...methods.common.settings import Settings
from ..document.records import SAVED_FIELDS, Followed, ObjectState, Record
from ..document.state import SAVED_KEYS, SAVED_SETTINGS, StateKey
from ..document.strokes import PlaneStrokes, Stroke


def encode_argument(value: Any) -> Any:
    """A gesture, or any of its arguments."""
    if isinstance(value, Stroke):
        points, inks = value.points.T.tolist(), value.inks.tolist()
        level = {"factors": value.factors} if value.factors else {}
        return {"stroke": {"points": points, "inks": inks, "axes": value.axes, **level}}
    if isinstance(value, Settings):
        return {"settings": [SAVED_SETTINGS[type(value)], _fields(value)]}
    if isinstance(value, ObjectState):
        return {"object": encode_object(value)}
    if isinstance(value, dict):
        return {"keywords": {name: encode_argument(part) for name, part in value.items()}}
    if isinstance(value, tuple | list):
        return [encode_argument(part) for part in value]
    return value


def decode_argument(value: Any) -> Any:
    match value:
        case {"stroke": {"points": points, "inks": inks, "axes": axes}}:
            factors = tuple(value["stroke"].get("factors", ()))
            return Stroke(np.array(points, np.intp).T, np.array(inks), tuple(axes), factors)
        case {"settings": [name, values]}:
            return decode_settings(name, values)
        case {"object": saved}:
            return decode_object(saved)
        case {"keywords": keywords}:
            return {name: decode_argument(part) for name, part in keywords.items()}
        case list():
            return tuple(map(decode_argument, value))
    return value


def _fields(settings: Settings) -> dict[str, Any]:
    """Not in pydantic's JSON mode, which refuses the NumPy numbers that `model_copy` lets in."""
    return settings.model_dump(warnings=False)


def decode_settings(name: str, values: dict[str, Any]) -> Settings:
    for kind, saved_name in SAVED_SETTINGS.items():
        if saved_name == name:
            return kind.of(**values)
    raise ValueError(f"This release has no {name}. Update napari-graphcut-priors.")


def encode_state(state: dict[Any, Any]) -> dict[str, Any]:
    """The manifest's "state" and "settings"."""
    return {
        "state": {
            key.name: TypeAdapter(key.type).dump_python(state[key], warnings=False)
            for key in SAVED_KEYS
            if key in state
        },
        "settings": {
            name: _fields(state[kind]) for kind, name in SAVED_SETTINGS.items() if kind in state
        },
    }


def decode_value(key: StateKey[Any], saved: Any) -> Any:
    return TypeAdapter(key.type).validate_python(saved)


def encode_object(entry: ObjectState) -> dict[str, Any]:
    label, record, followed = entry
    return {
        "id": label,
        **{name: getattr(record, field) for field, name in SAVED_FIELDS.items()},
        "strokes": [
            {
                "plane": plane.position,
                "points": plane.points.T.tolist(),
                "inks": plane.inks.tolist(),
                "boxes": [boxes.corners(box) for box in plane.boxes],
                "solved": plane.solved,
                "base": plane.base and plane.base.packed(),
                "followed": plane.followed,
                "boundary": plane.boundary,
                "doubtful": plane.doubtful,
                "factors": plane.factors,
            }
            for plane in record.strokes
        ],
        "followed": [
            {
                "plane": at,
                "box": boxes.corners(box),
                "confidence": confidence,
                "direction": direction,
            }
            for at, (box, confidence, direction) in followed.items()
        ],
    }


def decode_object(saved: dict[str, Any]) -> ObjectState:
    fields = {field: saved[name] for field, name in SAVED_FIELDS.items() if name in saved}
    followed = {
        tuple(f["plane"]): Followed(boxes.between(*f["box"]), f["confidence"], f["direction"])
        for f in saved["followed"]
    }
    record = Record(**fields, strokes=tuple(map(_strokes, saved["strokes"])))
    return ObjectState(saved["id"], record, followed)


def _strokes(saved: dict[str, Any]) -> PlaneStrokes:
    points, inks = np.array(saved["points"], np.intp).T, np.array(saved["inks"], np.uint8)
    places = tuple(boxes.between(*corners) for corners in saved["boxes"])
    base = Patch.unpacked(*saved["base"]) if saved.get("base") else None
    followed = tuple(saved.get("followed") or ()) or None
    rest = saved["solved"], base, followed, saved.get("boundary"), saved.get("doubtful", False)
    factors = tuple(saved.get("factors", ()))
    return PlaneStrokes(tuple(saved["plane"]), points, inks, places, *rest, factors)
