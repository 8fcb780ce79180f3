"""Maximum flow by two search trees (Boykov and Kolmogorov, TPAMI 2004), compiled by numba."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..base.control import Cancel, stop_if
from ..base.jit import kernel
from ..base.parallel import thread_count
from .network import FINITE_RANGE, Network

_SOURCE, _FREE, _SINK = 1, 0, -1
_ROOT, _ORPHAN = -1, -2
_UNKNOWN = -1
"""In place of the number of active nodes."""
_WIDE, _SEEDED = FINITE_RANGE // 256, 0.2
"""Where under that share of the nodes has a supply, paths are long, and those with this capacity
are filled first (Juan and Boykov, ICCV 2007). Elsewhere a second search costs more than it saves.
"""
_WORK_BETWEEN_POLLS = 1_000_000
_LEAST_SLAB = 25_000
"""In nodes. A smaller part of a lattice is not worth a thread."""
_SEAMS_PER_SLAB = 8
"""A slab is at least this many times as thick as the reach of an arc."""


def source_side(network: Network, cancel: Cancel) -> np.ndarray:
    """The smallest source side of a minimum cut. The network is left as the residual one.

    A large lattice is first solved in slabs, a thread each, and the search then goes on from
    their trees across the seams (Liu and Sun, CVPR 2010). The result is the same.
    """
    count, guard = network.supply.size, network.guard
    tree, queued = np.zeros(count, np.int8), np.zeros(count, bool)
    parent, depth, stamp = (np.zeros(count, np.int32) for _ in range(3))
    is_seeded = np.count_nonzero(network.supply) < _SEEDED * count

    def search(start: int, stop: int, awake: np.ndarray | None = None, now: int = 0) -> int:
        """Among the nodes from `start` to `stop`: anew, or on from those that are `awake`."""
        active, orphans = np.empty((2, stop - start), np.int32)
        counters = np.array([start, 0, _UNKNOWN, now], np.int64)
        if awake is not None:
            active[: awake.size], queued[awake], counters[:3] = awake, True, (stop, 0, awake.size)
        state = tree, queued, parent, depth, stamp, active, orphans, counters
        for least in (_WIDE, 1) if is_seeded and awake is None else (1,):
            while not _advance(*network[:-1], start, stop, least, *state):
                stop_if(cancel)
            counters[1:3] = 0, _UNKNOWN
        return int(counters[3])

    slabs = count // max(_LEAST_SLAB, _SEAMS_PER_SLAB * guard) if guard else 1
    if slabs < 2 or (slabs := min(slabs, thread_count())) < 2:
        search(guard, count - guard)
    else:
        ends = np.linspace(guard, count - guard, slabs + 1).astype(int).tolist()
        arcs = network.capacity.reshape(count, -1)
        seams = [
            arcs[min(end - step, end) : max(end - step, end), k]
            for end in ends[1:-1]
            for k, step in enumerate(network.steps.tolist())
        ]
        held_back = [seam.copy() for seam in seams]
        for seam in seams:
            seam[:] = 0
        with ThreadPoolExecutor(slabs) as pool:
            now = max(pool.map(search, ends[:-1], ends[1:]))
        for seam, capacity in zip(seams, held_back, strict=True):
            seam[:] = capacity
        awake = np.add.outer(ends[1:-1], np.arange(-guard, guard)).ravel()
        search(guard, count - guard, awake, now)
    return tree[guard : count - guard] == _SOURCE


@kernel
def _advance(
    supply: np.ndarray,
    capacity: np.ndarray,
    steps: np.ndarray,
    first: Any,
    heads: Any,
    sisters: Any,
    start: int,
    last: int,
    least: int,
    tree: np.ndarray,
    queued: np.ndarray,
    parent: np.ndarray,
    depth: np.ndarray,
    stamp: np.ndarray,
    active: np.ndarray,
    orphans: np.ndarray,
    counters: np.ndarray,
) -> bool:
    """Do a few milliseconds' work, and return whether no path is left whose arcs have `least`.

    It touches only the nodes from `start` to before `last`, which no arc with capacity leaves.

    `parent` holds a node's arc to its parent, counted among the node's own arcs. `depth` is its
    distance from its root, as last checked at the time `stamp`. `active` and `orphans` are
    rings. numba inlines the inner functions, and drops the branch that does not fit `first`.
    """
    count, degree = active.size, steps.size
    planted, front, waiting, now = counters[0], counters[1], counters[2], counters[3]
    u = np.uintp  # unsigned indexes spare numba's check for negative ones

    def arcs_of(node: int) -> tuple[int, int]:
        if first is None:
            return node * degree, degree
        return first[u(node)], first[u(node + 1)] - first[u(node)]

    def follow(node: int, k: int) -> tuple[Any, Any, Any]:
        """A node's `k`th neighbour, the arc there, and the arc back."""
        if first is None:
            other = node + steps[u(k)]
            return other, u(node * degree + k), u(other * degree + (k ^ 1))
        arc = u(first[u(node)] + k)
        return int(heads[arc]), arc, u(sisters[arc])

    def among_own(node: int, arc: Any) -> Any:
        return np.intp(arc) - arcs_of(node)[0]

    def wrap(position: int) -> int:
        return position - count if position >= count else position

    # Most flow only has to cross one arc. Sending it first leaves far fewer trees to repair.
    if planted < last:
        for node in range(planted, min(planted + _WORK_BETWEEN_POLLS, last)):
            if supply[u(node)] > 0:
                for k in range(arcs_of(node)[1]):
                    other, out, back = follow(node, k)
                    amount = max(0, min(supply[u(node)], -supply[u(other)], capacity[out]))
                    other = other if amount else node  # it may be another thread's
                    supply[u(node)] -= amount
                    supply[u(other)] += amount
                    capacity[out] -= amount
                    capacity[back] += amount
        counters[0] += _WORK_BETWEEN_POLLS
        if counters[0] < last:
            return False
        for node in range(start, last):
            tree[u(node)] = (supply[u(node)] > 0) - (supply[u(node)] < 0)
            parent[u(node)] = _ROOT
    if waiting == _UNKNOWN:
        waiting = 0
        for node in range(start, last):
            if tree[u(node)] != _FREE:
                for k in range(arcs_of(node)[1]):
                    other, out, back = follow(node, k)
                    way = out if tree[u(node)] == _SOURCE else back
                    if tree[u(other)] != tree[u(node)] and capacity[way] >= least:
                        active[u(waiting)], queued[u(node)] = node, True
                        waiting += 1
                        break

    work = 0
    while waiting:
        if work > _WORK_BETWEEN_POLLS:
            counters[1], counters[2], counters[3] = front, waiting, now
            return False

        # Grow a tree from the first active node, until it meets the other tree.
        node = int(active[u(front)])
        side, meeting = tree[u(node)], -1
        work += 1
        if side != _FREE:
            for k in range(arcs_of(node)[1]):
                other, out, back = follow(node, k)
                if capacity[out if side == _SOURCE else back] < least:
                    continue
                if tree[u(other)] == -side:
                    meeting = k
                    break
                if tree[u(other)] == _FREE:
                    tree[u(other)] = side
                    if not queued[u(other)]:
                        active[u(wrap(front + waiting))], queued[u(other)] = other, True
                        waiting += 1
                elif stamp[u(other)] > stamp[u(node)] or depth[u(other)] <= depth[u(node)] + 1:
                    continue
                parent[u(other)] = among_own(other, back)
                stamp[u(other)], depth[u(other)] = stamp[u(node)], depth[u(node)] + 1
        if meeting < 0:
            queued[u(node)] = False
            front, waiting = wrap(front + 1), waiting - 1
            continue

        # Saturate the path from root to root. Nodes below a full arc become orphans.
        other, out, back = follow(node, meeting)
        if side == _SINK:
            node, other, out, back = other, node, back, out
        amount = capacity[out]
        for side, walker in ((_SOURCE, node), (_SINK, other)):
            while parent[u(walker)] != _ROOT:
                walker, up, down = follow(walker, parent[u(walker)])
                amount = min(amount, capacity[down if side == _SOURCE else up])
                work += 1
            amount = min(amount, side * supply[u(walker)])
        capacity[out] -= amount
        capacity[back] += amount
        lost = 0
        for side, walker in ((_SOURCE, node), (_SINK, other)):
            while parent[u(walker)] != _ROOT:
                above, up, down = follow(walker, parent[u(walker)])
                along, against = (down, up) if side == _SOURCE else (up, down)
                capacity[along] -= amount
                capacity[against] += amount
                if capacity[along] < least:
                    orphans[u(lost)], parent[u(walker)] = walker, _ORPHAN
                    lost += 1
                walker = above
            supply[u(walker)] -= side * amount
            if supply[u(walker)] == 0:
                orphans[u(lost)], parent[u(walker)] = walker, _ORPHAN
                lost += 1

        # Give each orphan the neighbour nearest a root as its parent, or else set it free.
        now += 1
        if now == 2**31 - 1:
            now = 1
            for node in range(start, last):
                stamp[node] = depth[node] = 0
        next_orphan = 0
        while lost:
            node = int(orphans[u(next_orphan)])
            next_orphan, lost = wrap(next_orphan + 1), lost - 1
            side, best, best_depth = tree[u(node)], -1, count
            work += 4
            for k in range(arcs_of(node)[1]):
                other, out, back = follow(node, k)
                if tree[u(other)] != side or capacity[back if side == _SOURCE else out] < least:
                    continue
                walker, length = other, 0
                while stamp[u(walker)] != now and parent[u(walker)] >= 0:
                    walker = follow(walker, parent[u(walker)])[0]
                    length += 1
                work += length
                if parent[u(walker)] == _ORPHAN:
                    continue
                if parent[u(walker)] != _ROOT:
                    length += depth[u(walker)]
                if length < best_depth:
                    best, best_depth = k, length
                while other != walker:
                    stamp[u(other)], depth[u(other)] = now, length
                    other = follow(other, parent[u(other)])[0]
                    length -= 1
                stamp[u(walker)], depth[u(walker)] = now, length
                if best_depth < max(depth[u(node)], 1):  # as good as the parent it lost
                    break
            if best >= 0:
                parent[u(node)], stamp[u(node)], depth[u(node)] = best, now, best_depth + 1
                continue
            tree[u(node)] = _FREE
            for k in range(arcs_of(node)[1]):
                other, out, back = follow(node, k)
                if tree[u(other)] != side:
                    continue
                if capacity[back if side == _SOURCE else out] >= least and not queued[u(other)]:
                    active[u(wrap(front + waiting))], queued[u(other)] = other, True
                    waiting += 1
                if parent[u(other)] == among_own(other, back):
                    orphans[u(wrap(next_orphan + lost))], parent[u(other)] = other, _ORPHAN
                    lost += 1
    counters[3] = now
    return True
