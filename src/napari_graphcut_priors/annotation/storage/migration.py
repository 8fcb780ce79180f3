"""Brings what earlier releases saved into today's format. Everything here is JSON values.

Version 3 only adds values to version 2, which therefore needs no change.
"""

import math
from typing import Any

from ...image.geometry import UNNAMED, Geometry

_KINDS = {"LayerPainter": "layers", "RegionPainter": "regions"}
_TOOLS = {"Tracer": "cells", "Editor": "edit", **_KINDS}
_SHARED = ("boundary", "reach", "membrane_width", "contrast", "noise")
_GESTURES: dict[tuple[str, str], str] = {}
"""Today's name for a gesture of version 1, by its tool and name then, where they differ."""


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Its "version" stays, since that tells how to read the other files."""
    if manifest["version"] > 1:
        return manifest
    settings = {name: _settings(name, values) for name, values in manifest["settings"].items()}
    if edits := settings.get("EditSettings"):  # one panel now shows these for both
        settings.setdefault("EMSettings", {name: edits[name] for name in _SHARED})
    if manifest["kind"] == "objects":  # the defaults of its two panels, where it relied on them
        settings.setdefault("EditSettings", {"boundary": "edge"})
        settings.setdefault(
            "EMSettings", {"boundary": "dark" if manifest["began blank"] else "edge"}
        )
    return manifest | {
        "kind": _KINDS.get(manifest["kind"], manifest["kind"]),
        "image": _image(manifest),
        "state": {name: manifest[name] for name in ("current", "highest")},
        "settings": settings,
    }


def upgrade_gesture(gesture: list[Any], version: int) -> list[Any]:
    if version > 1:
        return gesture
    tool, name, arguments, keywords = gesture
    match arguments:
        case [{"settings": [kind, values]}]:
            arguments = [{"settings": [kind, _settings(kind, values)]}]
    return [_TOOLS.get(tool, tool), _GESTURES.get((tool, name), name), arguments, keywords]


def _image(manifest: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has the parts of a geometry apart, and may lack all but the spacing."""
    image, spacing = dict(manifest["image"]), manifest["spacing"]
    scale = list(map(math.copysign, spacing, image.pop("scale", spacing)))
    units, origin = image.pop("units", [None] * len(scale)), image.pop("translate", None)
    geometry = Geometry.of(UNNAMED * len(scale), scale, units, origin).named(manifest["shape"])
    return image | {"geometry": geometry.to_json()}


def _settings(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """Version 1 holds every field, also those left at their defaults."""
    return values
