"""What `learn` returns."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from .file import StoredModel
from .network import UNet, shipped_unet
from .views import Input

Length = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Lessons(BaseModel):
    """What the examples showed, apart from the network's weights."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    boundary: Literal["dark", "bright", "texture"]
    """Lines, or "texture" for objects that are told by their whole appearance."""
    outline: Literal["inner", "middle"] = "inner"
    """Where on a line the examples' outlines lie."""
    scale: Length
    """In pixels: a line's width, or else a typical object's length."""
    pixel_size: Length | None = None
    """Of the examples, if they had a spacing."""
    unit: str | None = None
    """Of `pixel_size`, if the examples' file or layer named one."""
    channels: int = Field(ge=1)
    examples: int = Field(ge=1)
    """How many outlines it learnt from."""
    held_aside: int = Field(default=0, ge=0)
    """How many of them it was checked on, before it learnt from those too."""
    iou: Share | None = None
    """The mean IoU of one click on each of those."""
    iou_before: Share | None = None
    """The same, before this round of learning."""


@dataclass(frozen=True, eq=False, repr=False)
class ObjectModel(StoredModel):
    """A network that has learnt one kind of object. Pass it as ``model=``."""

    kind = "objects"
    lessons: Lessons
    network: UNet

    @property
    def has_lines(self) -> bool:
        return self.lessons.boundary != "texture"

    @property
    def summary(self) -> str:
        """One line on what it learnt from, and how well it does."""
        lessons = self.lessons
        text = f"Learnt from {lessons.examples} outline{'s' * (lessons.examples > 1)}."
        if lessons.iou is None:
            return text
        return f"{text} Tested on {lessons.held_aside}, a click matches yours by {lessons.iou:.0%}."

    def with_lessons(self, **changes: Any) -> Self:
        return replace(self, lessons=Lessons(**self.lessons.model_dump() | changes))

    def __repr__(self) -> str:
        return f"ObjectModel({self.lessons})"

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {f"layer_{n:02}": array for n, array in enumerate(self.network.halved())}
        return self.lessons.model_dump(), arrays

    @classmethod
    def restored(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        model = cls(Lessons(**values), UNet.of([arrays[name] for name in sorted(arrays)]))
        like = untaught_network(model.lessons)
        if (model.network.inputs, model.network.outputs) != (like.inputs, like.outputs):
            raise ValueError("The network does not suit the model.")
        return model


def untaught_network(lessons: Lessons) -> UNet:
    """The shipped network that learning starts from."""
    if lessons.boundary != "texture":
        return shipped_unet("lines")
    own_channels = lessons.channels if lessons.channels > 1 else 0
    return shipped_unet("objects").with_inputs(Input.GREY + 1 + own_channels)
