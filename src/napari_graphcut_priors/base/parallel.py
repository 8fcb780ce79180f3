"""Independent calls, run at once: on this machine's threads, or on a dask cluster."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import cache, cached_property
from typing import Any, TypeVar

T = TypeVar("T")
Spread = Callable[[Sequence[Any]], Iterator[Any]]
"""Calls one function with each item, and gives the results in order."""


_MOST_THREADS = 8


def unlocked_property(compute: Callable[[Any], T]) -> "cached_property[T]":
    """A `cached_property` without Python 3.11's lock, which all instances would wait for."""
    made = cached_property(compute)
    vars(made)["lock"] = nullcontext()
    return made


def thread_count() -> int:
    """Within this process's CPU affinity and its cgroup's quota."""
    from dask.system import cpu_count  # slow to import

    return min(cpu_count(), _MOST_THREADS)


def on_two_threads(*calls: Callable[[], Any]) -> list[Any]:
    """Their results. A second thread takes them from the end, while this one is at the first.

    It suits calls of a millisecond that are mostly kernels. None waits for a busy thread.
    """
    handed: dict[int, Future] = {}
    with suppress(RuntimeError):  # once the main thread has ended, no pool takes work
        for n in range(len(calls) - 1, 0, -1):
            handed[n] = _second_thread(os.getpid()).submit(copy_context().run, calls[n])
    try:
        return [
            call() if n not in handed or handed[n].cancel() else handed[n].result()
            for n, call in enumerate(calls)
        ]
    finally:
        for future in handed.values():
            future.cancel()


@cache
def _second_thread(process: int) -> ThreadPoolExecutor:
    """One per process, since a fork keeps no threads."""
    return ThreadPoolExecutor(1, "graphcut-priors-second")


@contextmanager
def spread(
    function: Callable[[Any], Any], scheduler: str | None, fewest: int = 2
) -> Iterator[Spread]:
    """`scheduler` is the address of a `dask.distributed` cluster, or None for threads.

    Fewer than `fewest` items are not worth sending anywhere, and run on the calling thread.
    """
    with _locally(function) if scheduler is None else _on_cluster(function, scheduler) as many:
        yield lambda items: many(items) if len(items) >= fewest else map(function, items)


@contextmanager
def _locally(function: Callable[[Any], Any]) -> Iterator[Spread]:
    def many(items: Sequence[Any]) -> Iterator[Any]:
        from dask.threaded import get  # slow to import

        threads = thread_count()
        for start in range(0, len(items), 4 * threads):  # in rounds, so that results trickle in
            batch = items[start : start + 4 * threads]
            graph = {
                f"call-{n}": (lambda item=item: function(item),) for n, item in enumerate(batch)
            }
            yield from get(graph, list(graph), num_workers=threads)

    yield many


@contextmanager
def _on_cluster(function: Callable[[Any], Any], address: str) -> Iterator[Spread]:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs `pip install distributed`.") from None

    with Client(address, set_as_default=False, timeout=10) as client:
        # Sent once, as a task and not as data, so that it outlives any worker.
        shared = client.submit(lambda: function, pure=False)

        def many(items: Sequence[Any]) -> Iterator[Any]:
            size = max(1, len(items) // (4 * max(1, sum(client.nthreads().values()))))
            size = min(size, 16)
            batches = [items[start : start + size] for start in range(0, len(items), size)]
            futures = [client.submit(_Each(batch), shared, pure=False) for batch in batches]
            return itertools.chain.from_iterable(future.result() for future in futures)

        yield many


class _Each:
    """Holds the items, so that dask does not search them for tasks."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def __call__(self, function: Callable[[Any], Any]) -> list[Any]:
        return [function(item) for item in self.items]
