"""A stack with its followed axis first, where `segment_all` and `review` expect it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...base.planes import Position, free_axes
from ...io.arrays import arranged
from ...methods.common.result import Patch

T = TypeVar("T")


class Turn(NamedTuple):
    order: tuple[int, ...]
    """For each axis after the turn, which it was before."""

    @classmethod
    def of(cls, position: Position, along: int | None) -> "Turn":
        """Puts the whole array's axis `along` first among the free axes of a stack."""
        axes = free_axes(position)
        first = axes.index(along) if along in axes and len(axes) == 3 else 0
        return cls((first, *(axis for axis in range(len(axes)) if axis != first)))

    @property
    def back(self) -> "Turn":
        return Turn(tuple(np.argsort(self.order).tolist()))

    def each(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        """A box, a point or a spacing."""
        return tuple(per_axis[axis] for axis in self.order)

    def array(self, array: Any) -> Any:
        """Unread. Any axis of channels stays last."""
        if not self.order[0]:
            return array
        return arranged(array, {}, (*self.order, *range(len(self.order), len(array.shape))))

    def patch(self, patch: Patch) -> Patch:
        return Patch(self.each(patch.box), patch.mask.transpose(self.order), patch.label)
