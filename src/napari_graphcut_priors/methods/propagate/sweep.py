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
from ...base.memory import SMALLER, require
from ...base.parallel import Spread
from ...cues.membranes import Seen
from ..common.result import Patch, Stop
from .step import Follower, Move, Step

_LEAST_PIECE = 2  # in squared membrane widths
_LEAST_BELIEF = 0.5
_SOUND_CHANCE, _SOUND_GROWTH = 0.85, 2.0
"""A piece that is as likely, and at most so many times as large as the last, casts no doubt."""
_DOUBT_KEPT = 0.97
"""Per step, so that slight doubts do not add up over a long stack."""


class Front(NamedTuple):
    """One piece of an object's outline on slice `z`, about to move on."""

    z: int
    piece: Patch
    trust: float
    """Falls with each step since the key slice, and faster with a doubtful one."""
    from_key: bool
    """False for a branch that has turned back."""
    belief: float = 1.0
    """From 0 to 1: that no step since the key slice has left the cell."""
    seen: Seen | None = None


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
                calls.append(Move(front.z, z, front.piece, rivals, hint, front.seen))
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
            new = _new_pieces(step.patch, kept and kept.patch, _LEAST_PIECE * width**2)
            if kept is None and front.from_key:
                new = new or pieces(step.patch)
            beliefs = [_belief(front, step, piece) for piece in new]
            believed = [(p, b) for p, b in zip(new, beliefs, strict=True) if b >= _LEAST_BELIEF]
            if new and not believed:
                self._stop(front, z, direction, "unsure")
            if not (new := [piece for piece, _ in believed]):
                continue
            confidence = step.confidence * front.belief
            trust = max(0.9 * front.trust * step.confidence**0.5, 1e-300)
            kept = _joined(
                kept, Found(united(new), confidence, trust, direction, Counter(step.energy))
            )
            if not step.trouble:
                fronts = [
                    Front(z, p, trust, front.from_key, belief, step.seen) for p, belief in believed
                ]
                self._waiting[direction][z] += fronts
                if step.fork:
                    self._waiting[-direction][z] += [f._replace(from_key=False) for f in fronts]
        if kept:
            here[label] = kept


def _joined(old: Found | None, new: Found) -> Found:
    if old is None:
        return new
    sizes = [found.patch.mask.sum() for found in (old, new)]
    confidence = float(np.average([old.confidence, new.confidence], weights=sizes))
    old.energy.update(new.energy)
    return old._replace(patch=united([old.patch, new.patch]), confidence=confidence)


def _belief(front: Front, step: Step, piece: Patch) -> float:
    """That `piece`, to which a step has led from `front`, is still the object."""
    if step.chances is None:  # bridged, or by the thesis's energy
        return front.belief
    growth = np.count_nonzero(piece.mask) / np.count_nonzero(front.piece.mask)
    sound = min(step.chance_of(piece) / _SOUND_CHANCE, 1) * min(_SOUND_GROWTH / growth, 1) ** 0.5
    return front.belief**_DOUBT_KEPT * sound


def _new_pieces(patch: Patch, known: Patch | None, least: float) -> list[Patch]:
    """What `patch` adds to `known`. A mere fringe of what is known does not count."""
    found = []
    for piece in pieces(patch, least):
        fresh = piece._replace(mask=piece.mask & ~known.within(piece.box)) if known else piece
        found += [piece] if fresh is piece else pieces(fresh, max(least, piece.mask.sum() / 2))
    return found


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
