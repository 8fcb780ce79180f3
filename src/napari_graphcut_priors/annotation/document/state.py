"""What an annotation holds besides labels and objects. The names here are in users' files."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ...base.planes import Position
from ...methods.common.settings import EditSettings, EMSettings, Settings
from ...methods.dense.settings import DenseSettings
from ...methods.layers.settings import LayersSettings
from ...methods.regions.settings import RegionsChoices

T = TypeVar("T")
Direction = Literal["both", "down", "up"]


@dataclass(frozen=True, eq=False)
class StateKey(Generic[T]):
    """One value of a document. Values are immutable, and of a `type` that pydantic can check.

    Any `bytes` in a value are saved as a file of their own.
    """

    name: str
    type: Any
    default: T


class Run(NamedTuple):
    """Propagation that is still to be done, along `axis` from the plane at `position`."""

    position: Position
    axis: int
    direction: Direction
    to_next_key: bool
    """Whether it covers only what lies between that plane and the next key slice."""
    labels: tuple[int, ...] = ()
    """The objects that travel; by default the current one."""
    max_slices: int | None = None

    def at(self, z: int | None) -> Position:
        return (*self.position[: self.axis], z, *self.position[self.axis + 1 :])


class Carried(NamedTuple):
    """A slice of layers that was carried or, with the defaults, carried from."""

    position: Position
    confidence: float = 1.0
    direction: int = 0
    ended: bool = False
    """The inner layers do not reach it."""
    checksum: int | None = None
    """Of its labels, as they were carried."""


class Proposed(NamedTuple):
    """Where everything was labelled: a box in the free axes of `position`."""

    position: Position
    corners: tuple[tuple[int, ...], tuple[int, ...]]
    first: int
    """The lowest id that its proposals may have."""
    along: int | None = None
    """The axis that numbers a stack's slices; by default its first."""


SavedAnswer = tuple[str, tuple[tuple[int, ...], ...], bool, float, float]
"""As a review's `Answer`, with its points in the whole array's axes."""

CURRENT: StateKey[int | None] = StateKey("current", int | None, None)
"""The object being worked on."""
HIGHEST: StateKey[int] = StateKey("highest", int, 0)
"""The highest id used so far."""
TO_FOLLOW: StateKey[tuple[Run, ...]] = StateKey("to follow", tuple[Run, ...], ())
LAST_PROPOSED: StateKey[Proposed | None] = StateKey("last proposed", Proposed | None, None)
ANSWERS: StateKey[tuple[SavedAnswer, ...]] = StateKey("answers", tuple[SavedAnswer, ...], ())
CARRIED: StateKey[tuple[Carried, ...]] = StateKey("carried", tuple[Carried, ...], ())
LAYER_MASK: StateKey[bytes | None] = StateKey("layer mask", bytes | None, None)
"""Where there are layers, if not everywhere: packed bits, compressed by zlib."""

PackedMask = tuple[tuple[int, ...], tuple[int, ...], str]
"""A box's starts and stops, and a mask over it, as `Patch.packed` gives them."""

MODEL: StateKey[bytes | None] = StateKey("model", bytes | None, None)
"""As in a model file."""
TAUGHT: StateKey[int] = StateKey("taught", int, 0)
"""The count of accepted objects and rejections when the model was last learnt or reset."""
PAUSED: StateKey[bool] = StateKey("learning paused", bool, False)
REJECTED: StateKey[tuple[PackedMask, ...]] = StateKey("rejected", tuple[PackedMask, ...], ())
"""What the user has lately deleted or trimmed off."""
REJECTIONS: StateKey[int] = StateKey("rejections", int, 0)
"""How many gestures did so."""

SAVED_KEYS: tuple[StateKey[Any], ...] = (
    *(CURRENT, HIGHEST, TO_FOLLOW, LAST_PROPOSED, ANSWERS),
    *(MODEL, TAUGHT, PAUSED, REJECTED, REJECTIONS),
    *(CARRIED, LAYER_MASK),
)

SAVED_SETTINGS: dict[type[Settings], str] = {
    EMSettings: "EMSettings",
    EditSettings: "EditSettings",
    DenseSettings: "DenseSettings",
    LayersSettings: "LayersSettings",
    RegionsChoices: "RegionsChoices",
}
