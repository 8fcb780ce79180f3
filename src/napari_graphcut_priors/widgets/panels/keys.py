"""The keys of all panels. Each has one meaning, and napari's Labels layer uses none of them."""

from collections.abc import Callable
from enum import StrEnum, unique
from typing import Any

from napari.components import ViewerModel
from napari.utils.key_bindings import coerce_keybinding


@unique
class Key(StrEnum):
    NEXT_BRUSH = "G"
    REPAIR_BRUSH = "Shift-G"
    NEXT = "N"
    """The next object or class."""
    CLEAR = "Q"
    PICK = "U"
    EACH_CLICK = "Shift-C"
    BOX = "Shift-B"
    SAVE = "Control-S"

    FOLLOW = "H"
    """An object or layers, through the stack."""
    FOLLOW_UP = "K"
    FOLLOW_DOWN = "J"
    FOLLOW_ALL = "Shift-H"
    WORST = "W"

    JOIN = "Shift-J"
    TAKE = "Shift-T"
    SPLIT = "Shift-D"
    END_HERE = "Shift-K"
    REMOVE_PROFILE = "Shift-X"
    DELETE = "Shift-Q"

    ALONE = "Shift-O"
    SURFACES = "Shift-F"

    EVERYTHING = "Shift-E"
    ACCEPT_ALL = "Shift-N"
    SUGGEST = "Shift-R"
    YES = "Y"
    NO = "Shift-Y"

    STACK = "Shift-S"
    NEXT_IMAGE = "Shift-I"
    TEMPLATE = "Shift-U"
    TARGET = "Shift-M"


def spelled(key: str, short: bool = False) -> str:
    """As a sentence names it, or a button if `short`."""
    return key.replace("Shift-", "⇧" if short else "Shift+").replace("Control-", "Ctrl+")


class Bindings:
    """A panel's keys. While they are bound, it holds the user's own bindings for them."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.actions: dict[str, Callable[..., None]] = {}
        self._displaced: dict[str, Any] = {}

    def bind(self) -> None:
        for key in self.actions.keys() - self._displaced.keys():
            self._displaced[key] = self._viewer.bind_key(key, self.actions[key], overwrite=True)

    def release(self) -> None:
        while self._displaced:
            key, earlier = self._displaced.popitem()
            if self._viewer.keymap.get(coerce_keybinding(key)) is self.actions[key]:
                self._viewer.bind_key(key, earlier, overwrite=True)
