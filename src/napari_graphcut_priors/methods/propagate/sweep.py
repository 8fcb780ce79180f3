"""Sweeps down and up a stack, in which objects advance together and compete for pixels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import dilated
from ...base.memory import SMALLER, require
from ...base.parallel import Spread
from ..common.result import Patch, Stop
from .step import Follower, Move, Step


class Front(NamedTuple):
    """One piece of an object's outline on slice `z`, about to move on."""

    z: int
    piece: Patch
    trust: float
    """Falls with each step since the key slice, and faster with a doubtful one."""
    from_key: bool
    """False for a branch that has turned back."""


class Found(NamedTuple):
    """An object's propagated outline on one slice."""

    patch: Patch
    confidence: float
    trust: float
    direction: int
    energy: Counter[str]


def united(patches: Iterable[Patch]) -> Patch:
    first, *rest = patches
    box = reduce(boxes.union, (patch.box for patch in rest), first.box)
    require(8 * boxes.size_of(box), f"The outline of object {first.label}", SMALLER)
    mask = reduce(np.logical_or, (patch.within(box) for patch in rest), first.within(box))
    return Patch(box, mask, first.label)


def pieces(patch: Patch, least: float = 0) -> list[Patch]:
    """Its connected parts of at least `least` pixels."""
    if not patch.mask.size:
        return []
    parts, _ = ndi.label(patch.mask, np.ones((3, 3)))
    found = [
        Patch(boxes.out_of(box, patch.box), parts[box] == number, patch.label)
        for number, box in enumerate(ndi.find_objects(parts), 1)
    ]
    return [piece for piece in found if piece.mask.sum() >= least]


@dataclass
class Sweeper:
    follower: Follower
    keys: dict[int, dict[int, Patch]]
    """By id and slice."""
    slices: range
    """Those that may be filled."""
    advance: Spread
    """Gives the `Step` of each `Move`. They are independent of each other."""
    changed: Callable[[int, dict[int, Found]], None]
    cancel: Cancel
    found: dict[int, dict[int, Found]] = field(default_factory=lambda: defaultdict(dict))
    """By slice and id."""
    stops: set[Stop] = field(default_factory=set)

    def run(self, starts: dict[int, list[Front]], sweeps: int) -> None:
        """`starts` are by direction. Only first arrivals from a key replace, so this converges."""
        self._waiting: dict[int, dict[int, list[Front]]] = {d: defaultdict(list) for d in (1, -1)}
        for direction, fronts in starts.items():
            for front in fronts:
                self._waiting[direction][front.z].append(front)
        for sweep in range(sweeps):
            direction = (1, -1)[sweep % 2]
            while waiting := self._waiting[direction]:
                z = min(waiting, key=lambda z: z * direction)
                self._move(waiting.pop(z), z + direction, direction)
        for direction, waiting in self._waiting.items():
            for front in (front for fronts in waiting.values() for front in fronts):
                self._stop(front, front.z + direction, direction, "limit")

    def last_stops(self) -> list[Stop]:
        """Without the ends of side branches, where the object itself went on."""
        return sorted(
            stop for stop in self.stops if stop.label not in self.found.get(stop.slice, ())
        )

    def _stop(self, front: Front, z: int, direction: int, reason: str) -> None:
        self.stops.add(Stop(front.piece.label, z, direction, reason))  # type: ignore[arg-type]

    def _move(self, fronts: list[Front], z: int, direction: int) -> None:
        """Take fronts onto slice `z`. One that has bridged damage comes from further back."""
        stop_if(self.cancel)
        here, moving, calls = self.found[z], [], []
        for front in fronts:
            label = front.piece.label
            if z not in self.slices:
                inside = 0 <= z < self.follower.depth
                self._stop(front, z, direction, "limit" if inside else "end of stack")
            elif z in self.keys[label]:
                self._stop(front, z, direction, "key slice")
            elif not (front.from_key and label in here and here[label].trust > 1.25 * front.trust):
                met = here[label] if front.from_key and label in here else None
                hint = met and (met.patch, met.trust / (met.trust + front.trust))
                rivals = [found.patch for other, found in here.items() if other != label]
                moving.append(front)
                calls.append(Move(front.z, z, front.piece, rivals, hint))
        steps = _without_overlap(list(self.advance(calls)))

        arrivals: dict[int, list[tuple[Front, Step]]] = defaultdict(list)
        for front, step in zip(moving, steps, strict=True):
            if step.patch is None or not step.patch.mask.any():
                self._stop(front, z, direction, step.trouble or "blocked")
                continue
            arrivals[front.piece.label].append((front, step))
            if step.trouble:  # bridged: the next step starts from the last sound section again
                self._waiting[direction][z].append(front._replace(trust=0.8 * front.trust))
        for label, arrived in arrivals.items():
            self._land(label, arrived, z, direction)
        if arrivals:
            self.changed(z, {label: here[label] for label in arrivals if label in here})

    def _land(self, label: int, arrived: list[tuple[Front, Step]], z: int, direction: int) -> None:
        here, width = self.found[z], self.follower.styles[label].width
        kept = here.get(label)
        if kept and kept.direction != direction and any(front.from_key for front, _ in arrived):
            kept = None
        for front, step in sorted(arrived, key=lambda pair: -pair[1].confidence):
            assert step.patch is not None
            known = kept.patch.within(step.patch.box) if kept else np.False_
            fresh = step.patch._replace(mask=step.patch.mask & ~known)
            new = pieces(fresh, max(2 * width**2, 0.5 * step.patch.mask.sum() * known.any()))
            if kept is None and front.from_key:
                new = pieces(fresh, 2 * width**2) or pieces(fresh)
            if not new or (not front.from_key and step.confidence < 0.5):
                continue
            trust = max(0.9 * front.trust * step.confidence**0.5, 1e-300)
            kept = _joined(
                kept, Found(united(new), step.confidence, trust, direction, Counter(step.energy))
            )
            if not step.trouble:
                self._waiting[direction][z] += [Front(z, p, trust, front.from_key) for p in new]
                for branch in _unexplained(united(new), [s for _, s in arrived], width):
                    self._waiting[-direction][z].append(Front(z, branch, trust, False))
        if kept:
            here[label] = kept


def _joined(old: Found | None, new: Found) -> Found:
    if old is None:
        return new
    sizes = [found.patch.mask.sum() for found in (old, new)]
    confidence = float(np.average([old.confidence, new.confidence], weights=sizes))
    old.energy.update(new.energy)
    return old._replace(patch=united([old.patch, new.patch]), confidence=confidence)


def _unexplained(patch: Patch, steps: list[Step], width: float) -> list[Patch]:
    """Large parts that the last slice did not lead to: where another branch may have joined."""
    expected = [step.expected.within(patch.box) for step in steps if step.expected]
    rest = patch.mask & ~dilated(np.any(expected, axis=0), round(1.5 * width))
    least = max(10 * width**2, 0.3 * patch.mask.sum())
    return pieces(patch._replace(mask=rest), least) if rest.sum() >= least else []


def _without_overlap(steps: list[Step]) -> list[Step]:
    """A pixel that two objects claim goes to the one expected nearer, or else to the lower id."""
    claims = [(n, step.patch) for n, step in enumerate(steps) if step.patch is not None]
    if len(claims) < 2:
        return steps
    starts, stops = (
        np.array([end(p.box) for _, p in claims]) for end in (boxes.starts, boxes.stops)
    )
    masks = {n: patch.mask.copy() for n, patch in claims}
    for row, (n, patch) in enumerate(claims):
        for column in np.flatnonzero(((starts < stops[row]) & (stops > starts[row])).all(axis=1)):
            m, other = claims[column]
            if patch.label < other.label and (both := patch.mask & other.within(patch.box)).any():
                box = boxes.union(patch.box, other.box)
                contested = Patch(patch.box, both, 0).within(box)
                wins = _distance(steps[n], box) <= _distance(steps[m], box)
                masks[n] &= ~(contested & ~wins)[boxes.within(patch.box, box)]
                masks[m] &= ~(contested & wins)[boxes.within(other.box, box)]
    return [
        step._replace(patch=step.patch._replace(mask=masks[n])) if step.patch else step
        for n, step in enumerate(steps)
    ]


def _distance(step: Step, box: Box) -> np.ndarray:
    """From the expected outline; negative inside it."""
    inside = step.expected.within(box) if step.expected else np.False_
    if not inside.any():
        return np.full(boxes.shape_of(box), np.inf)
    return ndi.distance_transform_edt(~inside) - ndi.distance_transform_edt(inside)
