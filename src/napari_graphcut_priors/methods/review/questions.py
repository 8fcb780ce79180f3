"""The open candidates of one region, kept up to date as answers come in."""

from collections.abc import Callable, Iterable

import numpy as np

from .graph import Kind, ObjectGraph
from .ranking import LEAST_PROBABILITY, Answer, Calibration

_LEAST_ODDS = -3.5
"""Less likely candidates are forgotten, whatever the answers may teach."""

_SHORTLIST = 20_000
"""Only this many candidates are ranked again after each answer: the best before any."""

_JOINS = (Kind.FALSE_SPLIT, Kind.LOOSE_END)


class Questions:
    def __init__(self, graph: ObjectGraph, answers: Iterable[Answer]) -> None:
        self.graph = graph
        self._settled = np.empty((0, 3), int)
        """A row per answer: its kind, and a fragment on each side."""
        kinds = {kind.text: kind for kind in Kind}
        for answer in answers:
            anchors = [graph.mosaic.fragment_at(np.array(point)) for point in answer.points]
            if None not in anchors:
                self._settle(kinds[answer.kind], anchors, answer.yes)
        found = self._fresh(np.arange(len(graph.ids)))
        worth = Calibration([]).probabilities(found) * found["size"]
        self._first, self._later = found[np.argsort(-worth, kind="stable")], found[:0]
        self._open = np.ones(len(found), bool)
        self._changed = np.zeros(len(graph.ids), bool)
        """Per object: whether its first candidates are out of date."""

    def ranked(self, calibration: Calibration, only: int | None, count: int | None) -> np.ndarray:
        """The best `count` candidates, of all objects or of `only` one id."""
        rows = np.flatnonzero(self._open)
        if only is not None:
            rows = rows[(self.graph.ids[self._first["objects"][rows]] == only).any(axis=1)]
        later = self._later
        if only is not None:
            later = later[(self.graph.ids[later["objects"]] == only).any(axis=1)]
        for reach in (count and max(count, _SHORTLIST), None):
            first = self._first[rows[:reach]]
            outdated = self._changed[first["objects"]]
            found = np.concatenate([first[~(outdated[:, 0] | outdated[:, 1])], later])
            chances = calibration.probabilities(found)
            worth = np.where(chances >= LEAST_PROBABILITY, chances * found["size"], 0)
            if worth.any():
                break
        order = worth.argmax(0, keepdims=True) if count == 1 and len(worth) else np.argsort(-worth)
        return found[order[worth[order] > 0][:count]]

    def close(
        self, candidate: np.ndarray, yes: bool | None, ids: tuple[int, int]
    ) -> Callable[[], None]:
        """Take an answer, or None for a skip. With yes, the two sides get the `ids`.

        It returns a function that takes this back.
        """
        graph, before = self.graph, dict(vars(self))
        part, rest = graph.part(candidate) if yes else (np.empty(0, int),) * 2
        both = np.union1d(part, rest)
        objects, old_ids = graph.object_of[both], graph.ids[both]
        self._settle(Kind(int(candidate["kind"])), candidate["anchors"].tolist(), bool(yes))
        if yes:
            first = np.isin(both, part, kind="table")
            apart = candidate["kind"] == Kind.FALSE_MERGE
            numbers = np.where(first, part[0], rest[0]) if apart else both[:1]
            graph.regroup(both, numbers, np.where(first, np.uint64(ids[0]), np.uint64(ids[1])))
            self._changed = self._changed.copy()
            self._changed[objects] = True
            kept = self._later[~np.isin(self._later["objects"], np.unique(objects)).any(axis=1)]
            self._later = np.concatenate([kept, self._fresh(both)])
        else:
            self._later = self._later[self._unsettled(self._later, self._settled[-1:])]
            rows = np.flatnonzero(self._first["objects"] == candidate["objects"][0]) // 2
            self._open = self._open.copy()
            self._open[rows] &= self._unsettled(self._first[rows], self._settled[-1:])

        def take_back() -> None:
            vars(self).update(before)
            graph.regroup(both, objects, old_ids)

        return take_back

    def _settle(self, kind: Kind, anchors: list, yes: bool) -> None:
        """A yes rules out the opposite change, and a no the same one."""
        opposite = {Kind.FALSE_MERGE: Kind.FALSE_SPLIT, Kind.MISSED: Kind.SPURIOUS}
        opposite |= {Kind.SPURIOUS: Kind.MISSED} | dict.fromkeys(_JOINS, Kind.FALSE_MERGE)
        self._settled = np.vstack([self._settled, [opposite[kind] if yes else kind, *anchors]])

    def _fresh(self, fragments: np.ndarray) -> np.ndarray:
        found = self.graph.candidates(fragments)
        found = found[found["odds"] > _LEAST_ODDS]
        involved = np.isin(self._settled[:, 1:], fragments).any(axis=1)
        return found[self._unsettled(found, self._settled[involved])]

    def _unsettled(self, candidates: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """Per candidate: whether it asks something that no row of `settled` has answered."""
        count, kinds = len(self.graph.ids), candidates["kind"]

        def keys(kinds: np.ndarray, objects: np.ndarray) -> np.ndarray:
            low, high = np.sort(objects, axis=1).T.astype(np.int64)
            return (
                np.where(kinds == Kind.LOOSE_END, Kind.FALSE_SPLIT, kinds) * np.int64(count) + low
            ) * count + high

        answered = keys(settled[:, 0], self.graph.object_of[settled[:, 1:]])
        same = np.isin(keys(kinds, candidates["objects"]), answered, kind="sort")
        # An object may be parted in many ways. Those are closed that part the same two places.
        whole = settled[settled[:, 0] == Kind.FALSE_MERGE, 1:]
        parts = np.isin(candidates["anchors"][:, 0], whole)
        return ~(same & ((kinds != Kind.FALSE_MERGE) | parts))
