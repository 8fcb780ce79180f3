"""A drop-down list of the viewer's layers, for every panel."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from magicgui import widgets
from napari import layers
from napari.components import ViewerModel

from ...image.sample import looks_like_labels
from ..viewer.calibration import place_bare_labels
from ..viewer.layer_choices import Choices
from ..viewer.napari_layers import finest, keep_source, placement
from ..viewer.workspace import Workspace

_LOOKED_AT: WeakKeyDictionary[layers.Layer, tuple[int, bool]] = WeakKeyDictionary()


def users_layers(viewer: ViewerModel, *kinds: type) -> list[Any]:
    """Without the strokes and other layers that the panels add only to be looked at."""
    found = (x for x in viewer.layers if isinstance(x, kinds))
    return [x for x in found if not (Workspace.is_canvas(x) or Choices.of(x).is_overlay)]


def layer_picker(
    viewer: ViewerModel,
    label: str,
    tooltip: str,
    *kinds: type,
    first: tuple[str, ...] = (),
    last: tuple[str, ...] = (),
    kept: Callable[[], Iterable[layers.Layer]] = tuple,
) -> Any:
    """Call its `reset_choices` when layers come and go. `kept` are offered even once removed.

    Where labels are wanted, it also offers the images that look like labels.
    """

    def choices(_: Any) -> list[tuple[str, Any]]:
        found = dict.fromkeys([*users_layers(viewer, *kinds), *kept()])
        images = users_layers(viewer, layers.Image)
        if layers.Labels in kinds:
            others = [(f"{x.name} (as labels)", x) for x in images if may_be_labels(x)]
        else:
            others = []
        if kinds == (layers.Image,):  # the first is the default, so real images come first
            found = dict.fromkeys(sorted(found, key=may_be_labels))
        named = [(x.name, x) for x in found]
        return [*((x, x) for x in first), *named, *others, *((x, x) for x in last)]

    return widgets.ComboBox(label=label, tooltip=tooltip, choices=choices)


def place_loose_labels(viewer: ViewerModel) -> None:
    """Labels often come with no scale, and would then lie beside their image."""
    found = [x for x in users_layers(viewer, layers.Labels) if not Workspace.of(x)]
    place_bare_labels(viewer, found)


def may_be_labels(layer: layers.Image) -> bool:
    data = finest(layer)
    if _LOOKED_AT.get(layer, (None,))[0] != id(data):
        _LOOKED_AT[layer] = id(data), False
        with suppress(ValueError, OSError):  # a damaged file is reported where it is used
            _LOOKED_AT[layer] = id(data), not layer.rgb and looks_like_labels(data)
    return _LOOKED_AT[layer][1]


def as_labels(viewer: ViewerModel, image: layers.Image) -> layers.Labels:
    """A labels layer takes the image's place."""
    data = list(image.data) if image.multiscale else image.data
    labels = layers.Labels(data, name=image.name, metadata=image.metadata, **placement(image))
    keep_source(image, labels)
    viewer.layers.remove(image)
    viewer.layers.append(labels)
    return labels
