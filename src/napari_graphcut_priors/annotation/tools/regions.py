"""The Regions panel's tool: classes by appearance, with priors and templates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.planes import Plane, Position, free_axes
from ...methods.common.marks import Marks
from ...methods.common.prior_choices import Target
from ...methods.common.result import Patch
from ...methods.common.settings import Settings
from ...methods.regions.api import segment_regions
from ...methods.regions.settings import RegionsChoices, RegionsSettings, ShapesSettings
from ...methods.shapes.api import segment_shapes
from ...priors import Volume
from ..document.document import Document
from ..document.packing import packed, unpacked
from ..document.state import HIGHEST
from .classes import MAX_CLASSES, ClassPainter, Segmenter, differences
from .scheduler import Job
from .tool import gesture

_REMEMBERED = 32


class RegionPainter(ClassPainter):
    name = "regions"
    settings_class = RegionsChoices
    fewest = 1
    hand_paint_is_stroke = True

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._overlays: dict[tuple[Position, int], list[Patch]] = {}
        """By plane, marks and settings, so that undo finds the earlier ones again."""

    @property
    def choices(self) -> RegionsChoices:
        return self.document.settings(RegionsChoices)

    @property
    def count(self) -> int:
        if self.document.get(HIGHEST) > MAX_CLASSES:  # reopened, with separate objects
            return max([2, *(k for k in self.document.records if k <= MAX_CLASSES)])
        return max(super().count, 2)

    def scope(self, position: Position) -> Position:
        return (None,) * 3 if self.choices.in_3d and len(position) == 3 else position

    def segmenter(self, position: Position) -> Segmenter:
        choices, arguments = self.choices, self.document.image.arguments(position)
        last = {"the first class": 1, "all but the last class": self.count - 1}
        last_object = last.get(choices.priors_for, self.count)

        def segment(marks: Marks, cancel: Callable[[], bool]) -> np.ndarray:
            target = Target(*unpacked(choices.target)) if choices.target else None
            objects = np.unique(marks.ids[marks.ids <= last_object]).tolist()
            priors = dict.fromkeys(objects, choices.priors(target, len(free_axes(position))))
            common: dict[str, Any] = arguments | {"priors": priors, "cancel": cancel}
            if choices.match_template and objects:
                labels, overlay = _by_templates(marks, last_object, choices, common)
            else:
                if choices.separate_objects and objects:  # the other classes are background
                    marks_used = Marks(marks.coordinates, marks.ids * (marks.ids <= last_object))
                else:
                    marks_used = marks
                result = segment_regions(
                    seeds=marks_used, **choices.arguments(RegionsSettings), **common
                )
                labels, overlay = _with_object_ids(result.labels, result.classes), result.parts
            key = position, _fingerprint(marks, choices)
            recent = list(self._overlays.items())[-_REMEMBERED:]
            self._overlays = dict(recent) | {key: [patch.lifted(position) for patch in overlay]}
            return labels

        return segment

    def overlays(self) -> list[Patch]:
        """The outlines of the aligned templates, or the parts, behind the present result."""
        patches, strokes = [], self.visible_strokes()
        for scope in dict.fromkeys(self.scope(drawn.position) for drawn in strokes):
            own = [drawn for drawn in strokes if self.scope(drawn.position) == scope]
            points = np.concatenate([drawn.lifted() for drawn in own])[:, free_axes(scope)]
            marks = Marks(points, np.concatenate([drawn.inks for drawn in own]))
            patches += self._overlays.get((scope, _fingerprint(marks, self.choices)), [])
        return patches

    @gesture("configure")
    def configure(self, settings: Settings) -> None:
        """The form's copy of the examples may be older than the document's."""
        fields = settings.model_dump(exclude={"target", "templates"})
        self.scheduler.queue(lambda: self._change(**fields))

    @gesture("add_template")
    def add_template(self, mask: str) -> None:
        """Of one packed mask. Templates with other axes than its own are dropped."""

        def command() -> None:
            (new,) = unpacked(mask)
            others = [old for old in unpacked(self.choices.templates) if old.ndim == new.ndim]
            self._change(templates=packed([*others, new]), match_template=True)

        self.scheduler.queue(command)

    @gesture("set_target")
    def set_target(self, target: str) -> None:
        """Of a packed `Target`, whose size replaces a typed one."""
        self.scheduler.queue(lambda: self._change(target=target, volume=None))

    @gesture("forget_examples")
    def forget_examples(self) -> None:
        off = {name: RegionsChoices.model_fields[name].default for name in _NEED_EXAMPLES}
        self.scheduler.queue(lambda: self._change(**off))

    @gesture("split")
    def split(self, position: Position) -> None:
        """Divide a plane that has no strokes into regions, which become classes."""

        def command() -> None:
            doc, scope, choices = self.document, self.scope(position), self.choices
            if any(self.scope(drawn.position) == scope for drawn in self.visible_strokes()):
                raise ValueError("There are strokes here. Clear them to split without strokes.")
            arguments = doc.image.arguments(scope) | choices.arguments(
                RegionsSettings, seeded=False
            )
            plane = Plane(doc.committed(), scope)

            def compute(cancel: Callable[[], bool]) -> list[Patch]:
                labels = segment_regions(**arguments, cancel=cancel).labels
                return differences(plane[boxes.whole(plane.shape)], labels, scope)

            def apply(patches: list[Patch]) -> None:
                with doc.step():
                    self._write(patches)

            self.scheduler.start(Job(compute, apply, replaceable=False))

        self.scheduler.queue(command, after_result=True)

    def _write(self, patches: list[Patch]) -> None:
        """The ids of separate objects add no classes."""
        classes = [patch.label for patch in patches if patch.label <= MAX_CLASSES]
        highest = max([self.document.get(HIGHEST), *classes])
        super()._write(patches)
        self.document.set(HIGHEST, highest)

    def _change(self, **fields: Any) -> None:
        doc, before = self.document, self.choices
        if (after := before.model_copy(update=fields)) != before:
            with doc.step():
                doc.set_settings(after)
                self._outdate()
                if before.in_3d > after.in_3d and len(doc.shape) == 3 and self.visible_strokes():
                    blocks = map(doc.blocks.box, sorted(doc.label_index.filled()))
                    self._write([Patch(box, np.array(True), 0) for box in blocks])


_NEED_EXAMPLES = (
    "target",
    "templates",
    *(name for name in RegionsChoices.model_fields if name.startswith("match_")),
)


def _with_object_ids(labels: np.ndarray, classes: dict[int, int]) -> np.ndarray:
    """Ids up to 255 are classes here, so each class's objects start at a new thousand: 1001, ..."""
    if not classes:
        return labels
    ids, last, previous = np.zeros(max(classes) + 1, np.uint32), 0, None
    for label, own in sorted(classes.items(), key=lambda item: item[::-1]):
        last = last if own == previous else 1000 * max(own, last // 1000 + 1)
        ids[label] = last = last + 1
        previous = own
    return ids[labels]


def _by_templates(
    marks: Marks, last_object: int, choices: RegionsChoices, arguments: dict[str, Any]
) -> tuple[np.ndarray, list[Patch]]:
    if not (templates := unpacked(choices.templates)):
        raise ValueError("There is no template yet. Point at an object and use it as one.")
    is_object = marks.ids <= last_object
    result = segment_shapes(
        seeds=Marks(marks.coordinates, marks.ids * is_object),
        templates=templates,
        **choices.arguments(ShapesSettings),
        **arguments,
    )
    aligned = [
        found.aligned._replace(label=result.classes.get(label, label))
        for label, found in result.objects.items()
    ]
    return _with_object_ids(result.labels, result.classes), [
        p._replace(mask=p.mask & ~ndi.binary_erosion(p.mask)) for p in aligned
    ]


def _fingerprint(marks: Marks, choices: RegionsChoices) -> int:
    rows = np.column_stack([marks.coordinates, marks.ids])
    return hash((rows[np.lexsort(rows.T)].tobytes(), choices))


def exercise() -> None:
    """Call every kernel that this tool uses."""
    disc = np.hypot(*np.indices((40, 40)) - 20) < 9
    image, marks = np.dstack([disc * np.uint8(200)] * 3), Marks([(20, 20), (2, 2)], [1, 2])
    segment_regions(image, marks, channel_axis=-1, working_pixels=400, priors=[Volume(200)])
    segment_shapes(image, Marks([(20, 20), (2, 2)], [1, 0]), disc, channel_axis=-1)
