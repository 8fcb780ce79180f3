"""Painting ordered layers, correcting them, and carrying them through a stack."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ...base import boxes
from ...base.control import stop_if
from ...base.planes import Plane, Position, free_axes, travel_axis
from ...cues.layout import stacking_axis
from ...methods.common.marks import Marks
from ...methods.common.result import Optimum, Patch
from ...methods.edit.nested import edit_nested
from ...methods.layers.api import segment_layers
from ...methods.layers.carry.api import carry_layers
from ...methods.layers.settings import LayersSettings
from ..document.document import Document
from ..document.state import HIGHEST
from ..document.strokes import ERASER, Stroke
from .classes import ClassPainter, Segmenter, StrokesByPlane
from .scheduler import Job
from .tool import gesture


class LayerPainter(ClassPainter):
    """Layers that did not come from a plane's strokes are corrected there, and never replaced."""

    name = "layers"
    settings_class = LayersSettings
    noun = "Layer"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.optimum: Optimum | None = None
        """Of the latest solve."""

    @property
    def settings(self) -> LayersSettings:
        return self.document.settings(LayersSettings)

    def scope(self, position: Position) -> Position:
        if self.settings.extent == "volume" and len(position) >= 3:
            volume = position[:-3] + (None,) * 3
            return volume if len(free_axes(volume)) == 3 else position
        return position

    def segmenter(self, position: Position) -> Segmenter:
        arguments, settings = self.document.image.arguments(position), self.settings

        def segment(marks: Marks, cancel: Callable[[], bool]) -> np.ndarray:
            # Limits on layers that are yet to be painted wait for them.
            own = _within(settings.among(np.unique(marks.ids).tolist()), position)
            result = segment_layers(**arguments, seeds=marks, cancel=cancel, **own)
            self.optimum = result.optimum
            return result.labels

        return segment

    @gesture("paint")
    def paint(self, stroke: Stroke) -> None:
        def command() -> None:
            strokes = self._strokes()
            planes = [p for p in stroke.by_plane() if self._is_foreign(self.scope(p[0]), strokes)]
            if planes:
                self._correct(planes)
            else:
                self._take(stroke)

        self.scheduler.queue(command)

    @gesture("change")
    def change(self, name: str, label: int, value: float | None) -> None:
        """Set or remove one layer's entry in a per-layer setting."""

        def command() -> None:
            entries = getattr(self.settings, name) | {label: value}
            kept = {k: v for k, v in entries.items() if v is not None}
            settings = LayersSettings.of(**self.settings.model_dump() | {name: kept})
            with self.document.step():
                self.document.set_settings(settings)
                self._outdate()

        self.scheduler.queue(command)

    def suggested_axis(self) -> int | None:
        """The axis along which the strokes of a plane are stacked, if that is not set yet."""
        strokes = [drawn for drawn in self.visible_strokes() if len(drawn.inks)]
        if self.settings.stacked_along is not None or not strokes:
            return None
        own = [drawn for drawn in strokes if drawn.position == strokes[-1].position]
        points, inks = (np.concatenate([getattr(s, x) for s in own]) for x in ("points", "inks"))
        axis = stacking_axis(points, inks)
        return None if axis is None else free_axes(own[0].position)[axis]

    @gesture("carry")
    def carry(self, position: Position) -> None:
        """Fill the empty slices of the stack that the plane at `position` belongs to."""
        doc = self.document

        def command() -> None:
            if (along := travel_axis(position)) is None:
                raise ValueError("This image has one slice, so there is nowhere to carry to.")
            stack = tuple(None if axis == along else at for axis, at in enumerate(position))
            arguments, labels = doc.image.arguments(stack), Plane(doc.committed(), stack)
            arguments["stack"] = arguments.pop("image")
            arguments |= _within(self.settings, stack)
            axis = free_axes(stack).index(along)

            def compute(cancel: Callable[[], bool]) -> bool:
                def progress(*state: int) -> None:
                    self.scheduler.report(cancel, lambda: self.scheduler.progressed.emit(*state))

                result = carry_layers(
                    **arguments, labels=labels, axis=axis, progress=progress, cancel=cancel
                )
                # A slice at a time, so that the window stays live; but all of them or none.
                stop_if(cancel)
                lifted = (patch.lifted(stack) for patch in result.patches)
                for done, (_, patches) in enumerate(groupby(lifted, lambda p: p.box[along])):
                    self.scheduler.report(
                        lambda: False, partial(self._commit, [*patches], done > 0)
                    )
                return bool(result.patches)

            def apply(filled: bool) -> None:
                if not filled:
                    doc.notice.emit("No slice is empty. Paint on one to correct it.")

            self.scheduler.start(Job(compute, apply, replaceable=False))

        self.scheduler.queue(command, after_result=True)

    def _correct(self, planes: list[tuple[Position, np.ndarray, np.ndarray]]) -> None:
        image, labels, settings = self.document.image, self.document.committed(), self.settings

        def compute(cancel: Callable[[], bool]) -> list[Patch]:
            patches = []
            for position, points, inks in planes:
                if len(marks := Marks(points, inks).where(inks != ERASER)):
                    arguments = image.arguments(position) | _within(settings, position)
                    plane = Plane(labels, position)
                    result = edit_nested(**arguments, labels=plane, strokes=marks, cancel=cancel)
                    patches += [patch.lifted(position) for patch in result.patches]
            return patches

        self.scheduler.start(Job(compute, self._commit, replaceable=False))

    def _commit(self, patches: list[Patch], joins_last: bool = False) -> None:
        with self.document.amendment() if joins_last else self.document.step():
            self._write(patches)

    def _is_foreign(self, scope: Position, strokes: StrokesByPlane) -> bool:
        """Whether a layer is there without strokes, as after carrying, loading or hand painting."""
        stroked = {k for k, position in strokes if self.scope(position) == scope}
        if len(stroked) == self.document.get(HIGHEST):
            return False
        plane = Plane(self.document.committed(), scope)
        return not np.isin(plane[boxes.whole(plane.shape)], [0, *stroked]).all()

    def _outdated(self, strokes: StrokesByPlane) -> list[Position]:
        stored = self._strokes()
        return [
            scope for scope in super()._outdated(strokes) if not self._is_foreign(scope, stored)
        ]

    def _renumbered(self, new_ids: dict[int, int]) -> None:
        settings, moved = self.settings, {}
        for name in ("min_thickness", "max_thickness", "parents"):
            entries = getattr(settings, name).items()
            moved[name] = {new_ids[k]: value for k, value in entries if new_ids.get(k)}
        parents = {child: new_ids.get(parent, 0) for child, parent in moved["parents"].items()}
        moved["parents"] = {
            child: parent for child, parent in parents.items() if 0 < parent < child
        }
        self.document.set_settings(settings.model_copy(update=moved))


def exercise() -> None:
    """Call every kernel that the tool uses."""
    truth = 1 + np.indices((48, 48))[0] // 16
    image = np.stack([70 * truth] * 3, axis=-1).astype(np.uint8)
    marks = Marks([(8, 24), (24, 24), (40, 24)], [1, 2, 3])
    for along in (None, 0):
        segment_layers(
            image, marks, stacked_along=along, channel_axis=-1, features="both", nearness=1
        )


def _within(settings: LayersSettings, position: Position) -> dict[str, Any]:
    """The settings as arguments for the free axes of `position`."""
    axes, axis = free_axes(position), settings.stacked_along
    if axis is not None and axis not in axes:
        raise ValueError(f"The layers are stacked along axis {axis}. Show that axis to paint them.")
    along = None if axis is None else axes.index(axis)
    return settings.in_effect() | {"stacked_along": along, "extent": "auto"}
