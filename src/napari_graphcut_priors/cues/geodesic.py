"""Distances along the cheapest paths through an image."""

import numpy as np
from numpy.typing import ArrayLike

from ..base.jit import kernel


def geodesic(
    cost: np.ndarray, sources: np.ndarray, limit: float = np.inf, spacing: ArrayLike = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance to the non-zero `sources`, and the value of the nearest.

    A step costs its length times the mean `cost` of its ends. Pixels beyond `limit` are at
    infinity, with the value 0.
    """
    padded = np.pad(cost.astype(np.float32, order="C"), 1, constant_values=np.inf)
    nearest = np.pad(sources.astype(np.int32, order="C"), 1)
    offsets = np.argwhere(np.ones((3,) * cost.ndim)) - 1
    offsets = offsets[offsets.any(axis=1)]
    steps = offsets @ padded.strides // padded.itemsize
    halves = np.linalg.norm(offsets * np.asarray(spacing), axis=1).astype(np.float32) / 2
    distance = _dijkstra(padded.ravel(), nearest.ravel(), steps, halves, np.float32(limit))
    interior = (slice(1, -1),) * cost.ndim
    return distance.reshape(padded.shape)[interior], nearest[interior]


@kernel
def _dijkstra(
    cost: np.ndarray, nearest: np.ndarray, steps: np.ndarray, halves: np.ndarray, limit: float
) -> np.ndarray:
    """The heap holds pixels, and `place` says where, so that each is in it only once."""
    u = np.uintp
    distance = np.full(cost.size, np.inf, np.float32)
    heap, place = np.empty(cost.size, np.int32), np.full(cost.size, -1, np.int32)
    size = 0
    for pixel in range(cost.size):
        if nearest[pixel]:
            distance[pixel], heap[size], place[pixel] = 0, pixel, size
            size += 1
    while size:
        pixel, size = heap[0], size - 1
        last, at = heap[u(size)], 0
        while 2 * at + 1 < size:
            left, right = 2 * at + 1, min(2 * at + 2, size - 1)
            child = right if distance[u(heap[u(right)])] < distance[u(heap[u(left)])] else left
            if distance[u(heap[u(child)])] >= distance[u(last)]:
                break
            heap[u(at)] = heap[u(child)]
            place[u(heap[u(at)])], at = at, child
        heap[u(at)], place[u(last)] = last, at
        for k in range(steps.size):
            other = u(pixel + steps[k])
            through = distance[u(pixel)] + halves[k] * (cost[u(pixel)] + cost[other])
            if through >= distance[other] or through > limit:
                continue
            distance[other], nearest[other], at = through, nearest[u(pixel)], place[other]
            if at < 0:
                at, size = size, size + 1
            while at and distance[u(heap[u((at - 1) // 2)])] > through:
                heap[u(at)] = heap[u((at - 1) // 2)]
                place[u(heap[u(at)])], at = at, (at - 1) // 2
            heap[u(at)], place[other] = other, at
    return distance
