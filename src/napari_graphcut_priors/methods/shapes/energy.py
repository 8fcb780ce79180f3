"""One object of `segment_shapes`: its templates' poses, its energy and its cut."""

from collections.abc import Sequence

import numpy as np

from ...base import boxes
from ...base.boxes import moved
from ...base.control import Cancel, stop_if
from ...cues.template_fit import EdgeEvidence, fit
from ...cues.templates import Normalization, Template
from ...image.filters import blur
from ...image.picture import Picture
from ...mincut import Sites, neighbourhood
from ...mincut.substitution import best_score
from ...mincut.warm import WarmCut
from ...optimize.multiphase import Phase
from ...optimize.trust_region import descend
from ...priors import Contrast, Shape, energy_of
from ...priors.binary.shape import template_weights
from ..common.given_priors import ObjectPriors, Place, apply_priors
from ..common.marks import Marks
from ..regions.settings import ShapesSettings
from .start import background_around, likeness_to, median_colour, start_of

_OVER_A_MARK = 200.0
"""The cost of hiding another object's mark. It steers the depth order, which then obeys marks."""


class ShapedObject:
    def __init__(
        self,
        picture: Picture,
        pixel_size: float,
        marks: Marks,
        label: int,
        templates: Sequence[Template],
        priors: ObjectPriors,
        settings: ShapesSettings,
        cancel: Cancel,
    ) -> None:
        self.label, self._templates, self._settings = label, templates, settings
        self._spacing, self._pixel_size, self._cancel = (
            np.array(picture.spacing),
            pixel_size,
            cancel,
        )
        start = start_of(picture, marks, label, cancel)
        hull = boxes.out_of(boxes.around_mask(np.any(start.guesses, axis=0)), start.box)
        # What is seen may be a small part of the object, so its box leaves ample room.
        room = (0.35 + 0.35 * start.hidden.any()) * (self._spacing * boxes.shape_of(hull)).max()
        self._size = priors.size / float((self._spacing * pixel_size).prod())
        radius = 0.6 * priors.size ** (1 / len(hull)) / pixel_size
        room = max(room, radius)
        box = boxes.grown(hull, room / self._spacing + 4, picture.box)
        known = boxes.overlap(box, start.box)
        beyond = zip(
            boxes.starts(known) - boxes.starts(box),
            boxes.stops(box) - boxes.stops(known),
            strict=True,
        )
        part = start.features[(slice(None), *boxes.within(known, start.box))]
        self._features = np.pad(part, [(0, 0), *beyond], "edge")
        self._background, self._hidden = start.background, moved(start.hidden, start.box, box)
        self._guesses = [moved(guess, start.box, box) for guess in start.guesses]
        self._marked = moved(start.marked, start.box, box)
        if radius:  # a ball of the expected size, for an object that the image does not set apart
            offsets = np.indices(self._marked.shape).T - np.argwhere(self._marked).mean(axis=0)
            self._guesses.append(radius > np.linalg.norm(offsets * self._spacing, axis=-1).T)
            self._guesses[-1] |= self._marked
        self._barred = marks.where(marks.ids == 0).mask(box)
        self.rivals = marks.where((marks.ids != label) & (marks.ids > 0)).mask(box)
        self._colour = median_colour(self._features, self._marked)
        by_moments = settings.alignment == "moments"  # those of a fragment would mislead
        first = max(self._guesses, key=np.count_nonzero) if by_moments else self._guesses[0]
        self.phase = Phase(box, first, np.zeros(0))
        self._poses: list[np.ndarray] = []
        self._update_cost()

        contrast = float(np.linalg.norm(self._colour - self._background)) + 1e-6
        neighbours = neighbourhood(None, picture.spacing)
        weight = 1.5 * settings.smoothness
        edges = Contrast(list(self._features), 0.2 * contrast, neighbours, weight, 0.1, True)
        energy = energy_of([edges], Sites(self._marked.shape))
        energy.fix(self._marked, self._barred)
        place = Place(picture, pixel_size, marks.coordinates[marks.ids == label].mean(axis=0))
        self._given = apply_priors(priors, place, box, energy.sites, int(first.sum()))
        energy.include(self._given.linear)
        self._cutter = WarmCut(energy)

    def align(self) -> None:
        """Pose each template on the object, and blend them by how like it they are."""
        settings, mask, seen = self._settings, self.phase.mask, ~self._hidden
        evidence = EdgeEvidence(
            np.where(seen, self._likeness, np.float32(0)),
            self._hidden.view(np.uint8),
            np.argwhere(self._marked),
            self._size,
        )
        poses, misfits = [], []
        for n, template in enumerate(self._templates):
            stop_if(self._cancel)
            if settings.alignment == "moments":
                poses.append(template.poses_on(mask, settings.mirror, 1, sweep=120)[0])
                misfits.append(0.0)
                continue
            count = 4 if self._poses else 50 if self._hidden.any() else 25
            tries = [template.poses_on(guess, settings.mirror, count) for guess in self._guesses]
            tries += [pose[None] for pose in self._poses[n : n + 1]]
            pose, misfit = fit(template, np.concatenate(tries), evidence)
            poses.append(pose)
            misfits.append(misfit)
        drawn = np.array(
            [
                t.drawn(pose, mask.shape) > 0.5
                for t, pose in zip(self._templates, poses, strict=True)
            ]
        )
        if not self._poses and settings.alignment == "edges":
            mask = min(
                self._guesses,
                key=lambda g: min(np.count_nonzero(g != d) / g.sum() for d in drawn & seen),
            )
        self._poses, scale = poses, Normalization.of(mask).scale
        distances = [np.count_nonzero((one != mask) & seen) / scale for one in drawn]
        trust, shares = template_weights(
            distances, settings.shape_sigma, np.count_nonzero(mask) / scale
        )
        self.best = int(shares.argmax())
        self.aligned, self.shares = drawn[self.best], shares
        given = settings.tolerance
        self.tolerance = 2 * misfits[self.best] if given is None else given / self._pixel_size
        # Blurring averages the distance over slightly misplaced templates.
        blend = blur(np.tensordot(shares, drawn, 1), self.tolerance / self._spacing)
        self.shape, self.trust = Shape(blend, settings.shape_weight * trust), trust

    def cut(self, data: np.ndarray) -> float:
        """Given each pixel's data cost. Returns the share of the object that changed."""
        unary, before = data + self.shape.unary, self.phase.mask
        mask = self._cutter.cut(unary, self._cancel)
        if self._given.terms:
            mask = descend(
                self._cutter, self._given.terms, mask, self._spacing.tolist(), unary, self._cancel
            ).inside
        self.phase.mask, self._guesses = mask, [mask]
        return np.count_nonzero(mask != before) / np.count_nonzero(mask)

    def refit(self, visible: np.ndarray) -> None:
        """Learn both colours again."""
        if (own := visible & (self._likeness > 0) & ~self._hidden).any():
            self._colour = median_colour(self._features, own)
        background = background_around(
            self._features, self.phase.mask, self._hidden | (self._likeness > 0)
        )
        self._background = self._background if background is None else background
        self._update_cost()

    def energy(self) -> dict[str, float]:
        """All but the data term, which the objects share."""
        mask = self.phase.mask
        terms = self._given.scores(mask) | best_score(self._cutter.energy, mask)
        return terms | {"shape": terms.get("shape", 0.0) + self.shape.score(mask)}

    def _update_cost(self) -> None:
        self._likeness = likeness_to(self._features, self._colour, self._background)
        cost = np.where(self._hidden, np.maximum(-self._likeness, 0.2), -self._likeness)
        self.phase.cost = np.where(self.rivals, _OVER_A_MARK, cost).astype(np.float32)
