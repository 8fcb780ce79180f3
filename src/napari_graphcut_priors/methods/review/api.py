"""The likely errors of anyone's labels, the most worthwhile first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.control import Cancel, Progress
from ...image.picture import Boundary
from ...models.object_model import ObjectModel
from ..common.inputs import as_array, read_picture
from ..common.marks import Marks, check_shape
from ..common.result import Patch
from ..dense.cue import find_cue
from ..dense.divider import Divider
from ..dense.mosaic import layout_for, mosaic_of, read_region
from ..dense.settings import BlockSettings
from ..dense.store import TileStore
from .edits import EditedLabels
from .graph import Kind, ObjectGraph
from .places import meeting_place, point_in
from .questions import Questions
from .ranking import Answer, Calibration

REGION_SIDES = {2: (16384, 16384), 3: (256, 1024, 1024)}
"""An image with more pixels than this is reviewed a region at a time."""

_REGION_OVERLAP = 1 / 16


def review(
    image: Any,
    labels: Any,
    *,
    model: ObjectModel | None = None,
    answers: Iterable[Sequence[Any]] = (),
    only: int | None = None,
    region: Any = None,
    boundary: Boundary | Any = "auto",
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> "Review":
    """Rank the likely errors of `labels` by probability times size.

    Parameters
    ----------
    image, labels
        Of one shape, 2D or 3D; NumPy, dask, zarr or the like. Neither is written to.
    answers
        The `answers` of an earlier review, whose accepted changes `labels` now holds. They are
        not asked again, and they improve the ranking.
    only
        An id, to hear of nothing but that object.
    region
        An index such as ``numpy.s_[100:200]``, to look for errors only there.
    model, boundary, spacing, channel_axis, scheduler, progress, cancel
        As for `segment_all`.
    **settings
        Those of `segment_all`, but for `reach` and `outline`.

    Returns
    -------
    Review
        An iterator of `Suggestion`. To go on without accepting one is to say no.
    """
    if "reach" in settings:
        raise ValueError("reach has no effect on a review. Leave it out.")
    options = BlockSettings.with_boundary(boundary, **settings)
    picture, pixel_size = read_picture(image, boundary, spacing, channel_axis, model)
    options.check_fit(picture)
    check_shape(labels := as_array(labels), picture.shape, "labels")
    regions, earlier = (
        _regions(read_region(region, picture.shape)),
        _read_answers(answers, picture.shape),
    )
    edited, unmarked = EditedLabels(labels, cancel), Marks(np.empty((0, len(picture.shape)), int))
    if only is not None and not edited.holds(only):
        raise ValueError(f"only is {only}, which labels does not hold. Give one of its ids.")

    def survey(box: Box) -> ObjectGraph | None:
        if (cue := find_cue(picture, box, options.given(pixel_size))) is None:
            return None
        options.applied_to(cue.picture)
        tiling = layout_for(picture, cue, box, options)
        divider = Divider(cue, tiling, unmarked, edited.snapshot(), True, False)
        mosaic = mosaic_of(divider, TileStore(None), scheduler, progress, cancel)
        return ObjectGraph(mosaic)

    return Review(edited, regions, survey, earlier, only)


class Suggestion:
    """One likely error, and the change that would mend it."""

    def __init__(self, review: "Review", candidate: np.ndarray, probability: float) -> None:
        assert review._questions is not None
        self._review, self._candidate, self._graph = review, candidate, review._questions.graph
        self._kind = Kind(int(candidate["kind"]))
        self.kind = self._kind.text
        """"false split", "false merge", "loose end", "missed" or "spurious"."""
        self.probability = probability
        self.size = float(candidate["size"])
        """What is at stake, in pixels. Suggestions come in the order of this × `probability`."""
        first, second = self._graph.ids[candidate["objects"]].tolist()
        if first == review.only:  # the object that is being finished keeps its id
            first, second = second, first
        self._changing, self._staying = first, second
        self.ids = tuple(dict.fromkeys(label for label in (second, first) if label))
        """The objects concerned. Of two, the first is the one whose id stays."""

    @cached_property
    def _sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self._graph.part(self._candidate)

    @cached_property
    def _view(self) -> tuple[tuple[int, ...], int | None]:
        return meeting_place(self._graph, *self._sides)

    @property
    def place(self) -> tuple[int, ...]:
        """The pixel to look at."""
        return self._view[0]

    @property
    def axis(self) -> int | None:
        """In a stack: the axis to hold at `place`, for the plane that shows it most clearly."""
        return self._view[1]

    @cached_property
    def patches(self) -> list[Patch]:
        """The change, given the suggestions accepted so far."""
        labels, mosaic = self._review._labels, self._graph.mosaic
        if self._kind == Kind.FALSE_MERGE:
            return labels.parted(mosaic, *self._sides, self._staying)
        if self._kind in (Kind.LOOSE_END, Kind.MISSED):
            label = self._staying or labels.largest + 1
            return labels.filled(mosaic, self._sides[0], label)
        return labels.relabelled(self._changing, self._staying * (self._kind != Kind.SPURIOUS))

    def accept(self) -> None:
        """Say yes. Later suggestions build on it; applying `patches` is up to the caller."""
        self._review._answer(self, True)

    def reject(self) -> None:
        self._review._answer(self, False)

    def skip(self) -> None:
        """Go on without an answer. Another review will ask again."""
        self._review._answer(self, None)

    def __repr__(self) -> str:
        return f"Suggestion({self.kind!r}, ids={self.ids}, probability={self.probability:.2f})"


class Review:
    """An iterator of suggestions, each the best in the light of the answers before it."""

    def __init__(
        self,
        labels: EditedLabels,
        regions: list[Box],
        survey: Callable[[Box], ObjectGraph | None],
        answers: list[Answer],
        only: int | None,
    ) -> None:
        self._labels, self._regions, self._survey = labels, regions, survey
        self.answers = answers
        """All so far, to be saved and passed to the next review."""
        self.only = only
        """The one id to hear about, or None. It may be changed at any time."""
        self._asked: Suggestion | None = None
        self._history: list[tuple[int, bool, list[Patch], Callable[[], None] | None]] = []
        self._enter(0)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Suggestion:
        if self._asked is not None:
            self._asked.reject()
        if (suggestion := self.peek()) is None:
            raise StopIteration
        return suggestion

    def peek(self) -> Suggestion | None:
        """The best suggestion now, without saying no to the last. None if there are no more."""
        start = self._region
        while not (best := self.ranked(1)):
            # Every region is visited, since `only` may have changed since an earlier one.
            following = (self._region + 1) % len(self._regions)
            if following == start:
                break
            self._enter(following)
        self._asked = best[0] if best else None
        return self._asked

    def ranked(self, count: int | None = None) -> list[Suggestion]:
        """The best suggestions of the present region, to look at and not to answer."""
        if self._questions is None:
            return []
        calibration = Calibration(self.answers)
        found = self._questions.ranked(calibration, self.only, count)
        chances = calibration.probabilities(found).tolist()
        return [Suggestion(self, *pair) for pair in zip(found, chances, strict=True)]

    def all_ranked(self, count: int | None = None) -> Iterator[Suggestion]:
        """The same for each region in turn."""
        for region in range(len(self._regions)):
            if region != self._region:
                self._enter(region)
            yield from self.ranked(count)

    def undo(self) -> None:
        """Take back the last answer or skip of this review, so that it is asked again."""
        if not self._history:
            raise ValueError("This review has no answer to take back.")
        region, answered, patches, take_back = self._history.pop()
        self._labels.take_back(patches)
        self._asked = None
        if answered:
            self.answers.pop()
        self._enter(region) if take_back is None else take_back()

    def labels_changed(self, box: Box) -> None:
        """Say that `labels`, which must hold all accepted changes, was edited by other means.

        Patches then follow the new pixels. The ranking does not, until the next review.
        """
        self._labels.reread(box)

    def _enter(self, region: int) -> None:
        self._region = region
        self._questions: Questions | None = None
        self._history = [(*entry[:3], None) for entry in self._history]  # frees the last graph
        box = self._regions[region]
        wanted = self.only is None or len(self._regions) == 1 or self._labels.holds(self.only, box)
        if wanted and (graph := self._survey(box)):
            self._questions = Questions(graph, self.answers)

    def _answer(self, suggestion: Suggestion, yes: bool | None) -> None:
        if suggestion is not self._asked or self._questions is None:
            raise ValueError("Only the latest suggestion can be answered, and only once.")
        candidate, patches = suggestion._candidate, suggestion.patches if yes else []
        new = patches[0].label if patches else suggestion._staying
        ids = new, suggestion._staying if suggestion._kind == Kind.FALSE_MERGE else new
        if yes is not None:
            mosaic = self._questions.graph.mosaic
            points = [list(point_in(mosaic, anchor)) for anchor in candidate["anchors"]]
            odds = round(float(candidate["odds"]), 3)
            self.answers.append(Answer(suggestion.kind, points, yes, odds, suggestion.size))
        # A change of no pixel leaves the objects as they are.
        take_back = self._questions.close(candidate, yes and bool(patches), ids)
        self._labels.apply(patches)
        self._history.append((self._region, yes is not None, patches, take_back))
        self._asked = None


def _regions(whole: Box) -> list[Box]:
    shape, sides = boxes.shape_of(whole), REGION_SIDES[len(whole)]
    if boxes.size_of(whole) <= np.prod(sides):
        return [whole]
    blocks, margin = Blocks(shape, sides), _REGION_OVERLAP * np.array(sides)
    return [
        boxes.grown(boxes.out_of(blocks.box(b), whole), margin, whole) for b in blocks.touching()
    ]


def _read_answers(given: Iterable[Sequence[Any]], shape: tuple[int, ...]) -> list[Answer]:
    kinds = {kind.text for kind in Kind}
    try:
        answers = [Answer(*answer) for answer in given]
        for kind, points, _, odds, size in answers:
            np.ravel_multi_index(np.reshape(points, (2, len(shape))).T, shape)
            if kind not in kinds or not np.isfinite([odds, size]).all() or size <= 0:
                raise ValueError
    except (TypeError, ValueError):
        raise ValueError("answers must be those of an earlier review of this image.") from None
    return answers
