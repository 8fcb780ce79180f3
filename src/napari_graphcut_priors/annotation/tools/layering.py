"""Painting ordered layers, correcting them, and carrying them through a stack."""

import math
import zlib
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

import numpy as np

from ...base import boxes
from ...base.memory import SMALLER, require
from ...base.planes import Plane, Position, free_axes
from ...cues.layers.layout import stacking_axis
from ...methods.common.marks import Marks
from ...methods.common.result import Optimum, Patch
from ...methods.edit.nested import edit_nested
from ...methods.layers.api import segment_layers
from ...methods.layers.settings import LayersSettings
from ..document.document import Document
from ..document.state import CARRIED, HIGHEST, LAYER_MASK, TO_FOLLOW, Direction
from ..document.strokes import ERASER, Stroke
from .carrying import Carrier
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
        self.carrier = Carrier(document, self._carrying)

    @property
    def settings(self) -> LayersSettings:
        return self.document.settings(LayersSettings)

    def scope(self, position: Position) -> Position:
        if self.settings.extent == "volume" and len(position) >= 3:
            volume = position[:-3] + (None,) * 3
            return volume if len(free_axes(volume)) == 3 else position
        return position

    def segmenter(self, position: Position) -> Segmenter:
        settings = self.settings
        arguments = self._arguments(position, LayersSettings())

        def segment(marks: Marks, cancel: Callable[[], bool]) -> np.ndarray:
            marks = _held(marks, arguments["mask"])
            # Limits on layers that are yet to be painted wait for them.
            own = _within(settings.among(np.unique(marks.ids).tolist() or [0]), position)
            result = segment_layers(**arguments | own, seeds=marks, cancel=cancel)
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
    def carry(
        self, position: Position, direction: Direction = "both", max_slices: int | None = None
    ) -> None:
        """Through the stack at `position`, from the slices that the user has made or mended."""

        def command() -> None:
            with self.document.step():
                self.carrier.start(position, direction, max_slices)

        self.scheduler.queue(command, after_result=True)

    @gesture("take over")
    def take_over(
        self,
        names: tuple[tuple[int, str], ...],
        settings: LayersSettings,
        mask: bytes | None = None,
    ) -> None:
        """Begin with the layers' names and settings from elsewhere, and perhaps within a mask."""

        def command() -> None:
            with (doc := self.document).step():
                for label, name in names:
                    doc.update(label, name=name)
                    doc.set(HIGHEST, max(doc.get(HIGHEST), label))
                doc.set_settings(settings)
                doc.set(LAYER_MASK, mask)

        self.scheduler.queue(command)

    def packed_mask(self, label: int) -> bytes:
        """Of one layer, for `take_over`."""
        shape = self.document.shape
        require(3 * math.prod(shape), "A layer's mask", SMALLER)
        if not (mask := self.document.committed()[boxes.whole(shape)] == label).any():
            raise ValueError(f"{self.names[label - 1]} is nowhere yet. Paint the layers first.")
        return zlib.compress(np.packbits(mask).tobytes(), 1)

    def cancel(self) -> None:
        super().cancel()
        self.carrier.give_up()

    def _unfinished(self) -> tuple[Collection[int], list[boxes.Box] | None]:
        return (
            (range(1, self.count + 1), None)
            if self.document.get(TO_FOLLOW)
            else super()._unfinished()
        )

    def _arguments(self, position: Position, settings: LayersSettings) -> dict[str, Any]:
        """For a segmenter, on the free axes of `position`."""
        packed, shape = self.document.get(LAYER_MASK), self.document.shape
        mask = None if packed is None else Plane(_unpacked(packed, shape), position)
        return (
            self.document.image.arguments(position) | _within(settings, position) | {"mask": mask}
        )

    def _carrying(self, stack: Position) -> dict[str, Any]:
        arguments, unused = (
            self._arguments(stack, self.settings),
            self.settings.unused_in_carrying(),
        )
        arguments["stack"] = arguments.pop("image")
        return {name: value for name, value in arguments.items() if name not in unused}

    def _settle(self) -> None:
        super()._settle() if self._outdated(self._strokes()) else self.carrier.resume()

    def _solve(
        self,
        strokes: StrokesByPlane,
        apply: Callable[[list[Patch], StrokesByPlane], None],
        quiet: bool = False,
    ) -> None:
        def apply_and_carry(patches: list[Patch], solved: StrokesByPlane) -> None:
            apply(patches, solved)
            if not quiet:
                with self.document.amendment():
                    self.carrier.outdate({self.scope(at) for _, at in solved} if patches else ())
                self.carrier.resume()

        super()._solve(strokes, apply_and_carry, quiet)

    def _reorder(self, order: list[int]) -> None:
        untouched = self.carrier.untouched()
        super()._reorder(order)
        with self.document.amendment():
            self.carrier.restamp(untouched)

    def _correct(self, planes: list[tuple[Position, np.ndarray, np.ndarray]]) -> None:
        labels = self.document.committed()
        arguments = {position: self._arguments(position, self.settings) for position, *_ in planes}

        def compute(cancel: Callable[[], bool]) -> list[Patch]:
            patches = []
            for position, points, inks in planes:
                own, plane = arguments[position], Plane(labels, position)
                if len(marks := _held(Marks(points, inks).where(inks != ERASER), own["mask"])):
                    result = edit_nested(**own, labels=plane, strokes=marks, cancel=cancel)
                    patches += [patch.lifted(position) for patch in result.patches]
            return patches

        def commit(patches: list[Patch]) -> None:
            with self.document.step():
                self._write(patches)
                self.carrier.outdate(arguments if patches else ())
            self.carrier.resume()

        self.scheduler.start(Job(compute, commit, replaceable=False))

    def _is_foreign(self, scope: Position, strokes: StrokesByPlane) -> bool:
        """Whether a layer is there without strokes, as after carrying, loading or hand painting."""
        stroked = {k for k, position in strokes if self.scope(position) == scope}
        if len(stroked) == self.document.get(HIGHEST):
            return False
        plane = Plane(self.document.committed(), scope)
        values = plane[boxes.whole(plane.shape)]
        ended = any(c.ended and c.position == scope for c in self.document.get(CARRIED))
        return not np.isin(values, [0, *stroked, *[1] * ended]).all()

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


@lru_cache(1)
def _unpacked(mask: bytes, shape: tuple[int, ...]) -> np.ndarray:
    bits = np.frombuffer(zlib.decompress(mask), np.uint8)
    return np.unpackbits(bits, count=math.prod(shape)).view(bool).reshape(shape)


def _held(marks: Marks, mask: Any) -> Marks:
    """A stroke may stray over the mask's edge."""
    if mask is None:
        return marks
    return marks.where(np.asarray(mask[boxes.whole(mask.shape)])[*marks.coordinates.T])


def _within(settings: LayersSettings, position: Position) -> dict[str, Any]:
    """The settings as arguments for the free axes of `position`."""
    axes, axis = free_axes(position), settings.stacked_along
    if axis is not None and axis not in axes:
        raise ValueError(f"The layers are stacked along axis {axis}. Show that axis to paint them.")
    along = None if axis is None else axes.index(axis)
    return settings.in_effect() | {"stacked_along": along, "extent": "auto"}
