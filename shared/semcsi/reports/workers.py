"""Works through a batch in parts, on several threads. No result depends on how it was cut."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral

from semcsi.errors import InputError

MOST_SAMPLES = 64
MOST_ENTRIES = 2**19
"""Of one part, so that it stays in the processor's cache."""
LEAST_ENTRIES = 2**15
"""Less work than this is not worth a thread."""


def thread_count(workers: int | None) -> int:
    """`workers`, or by default the cores that this process may use."""
    if workers is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if isinstance(workers, bool) or not isinstance(workers, Integral) or workers < 1:
        raise InputError(f"workers is {workers!r:.40}; it must be a whole number from 1 up")
    return int(workers)


def in_parts[Result](
    work: Callable[[slice], Result], samples: int, entries: int, threads: int
) -> list[Result]:
    """`work` for each part of a batch whose samples have so many entries, in order."""
    largest = max(1, min(MOST_SAMPLES, MOST_ENTRIES // entries))
    threads = max(1, min(threads, samples, samples * entries // LEAST_ENTRIES))
    rounds = -(-samples // (largest * threads))
    size = -(-samples // (rounds * threads))
    parts = [slice(start, start + size) for start in range(0, samples, size)]
    if threads == 1:
        return list(map(work, parts))
    # A pool that outlived the call would have no threads after a fork.
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))
