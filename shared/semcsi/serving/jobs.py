"""The work of a request, cut into steps so that long jobs take turns and can be given up."""

import heapq
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from time import perf_counter
from typing import Any

from semcsi.api.limits import MAX_BATCH
from semcsi.errors import SemcsiError

STEP_S = 0.1
# The names of lanes. A scheme of the user's own has one more.
FEEDBACK_LANE, REPORT_LANE = "feedback", "reports"
LARGE_LANE, HUGE_LANE = "large samples and bodies", "huge samples"
Fields = dict[str, Any]
Step = Callable[[], None]


@dataclass(slots=True)
class Job:
    """The work that a request asks for, once it has been checked against the limits."""

    run: Callable[[range], Any]
    """Works on the samples at these places in the batch."""
    samples: int
    join: Callable[[list[Any]], Fields] = itemgetter(0)
    """Makes the reply's fields, with NumPy arrays among them, from the results of `run`."""
    lane: str | None = None
    """Where it runs if it is too long for the event loop."""
    first_step: int = MAX_BATCH
    """In samples."""
    largest_step: int = MAX_BATCH
    entries: int = 0
    """Of the reply's largest array, where that can be large."""

    def at_once(self) -> Fields:
        return self.join([self.run(range(self.samples))])

    def in_steps(self) -> Generator[float, None, Fields]:
        """Pause about every `STEP_S`, and yield how many seconds of work are left."""
        results, start, size = [], 0, self.first_step
        while True:
            span, began = range(start, min(start + size, self.samples)), perf_counter()
            try:
                results.append(self.run(span))
            except SemcsiError as error:
                raise error.counted_from(start) from error.__cause__
            if span.stop == self.samples:
                return self.join(results)
            seconds, start = perf_counter() - began, span.stop
            yield seconds / size * (self.samples - start)
            if seconds < STEP_S / 2:
                size = min(2 * size, self.largest_step)
            elif seconds > 2 * STEP_S:
                size = max(size // 2, 1)


class Lane:
    """A thread that runs steps in rounds: the first of each new job, then one of an older job.

    That is the older job with the least work left. If all advanced together, then under overload
    all would finish too late.
    """

    def __init__(self) -> None:
        self._thread, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._new: list[Step] = []
        self._older: list[tuple[float, int, Step]] = []
        self._round: deque[Step] = deque()
        self._tickets = count()

    def add(self, step: Step, seconds_left: float | None = None) -> None:
        """Queue a job's first step, or with `seconds_left` its next one."""
        with self._lock:
            if seconds_left is None:
                self._new.append(step)
            else:
                heapq.heappush(self._older, (seconds_left, next(self._tickets), step))
        self._thread.submit(self._run_one)

    def _run_one(self) -> None:
        if not self._round:
            with self._lock:
                self._round, self._new = deque(self._new), []
                if self._older:
                    self._round.append(heapq.heappop(self._older)[-1])
        self._round.popleft()()
