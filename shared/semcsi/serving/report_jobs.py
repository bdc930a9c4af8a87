"""Where the work on reports runs, and how many samples go into one step of it.

One sample cannot be cut into steps. So slow samples have lanes of their own, where they hold up
only their like. The first step rests on a guess, and each step's own time sizes the next.
"""

from collections.abc import Callable
from typing import Any

from semcsi.reports.config import ReportConfig
from semcsi.reports.registry import BUILT_IN, find
from semcsi.serving.jobs import HUGE_LANE, LARGE_LANE, REPORT_LANE, STEP_S, Fields, Job

LARGE_SAMPLE_S, HUGE_SAMPLE_S = 0.2, 0.7
MOST_GROWTH = 4  # of a step, in case the first samples were unlike the rest
OWN_SCHEME_STEPS = 1, 64


def report_job(
    run: Callable[[range], Any],
    samples: int,
    join: Callable[[list[Any]], Fields],
    config: ReportConfig,
    seconds: float,
) -> Job:
    """A job on reports that each take about `seconds`, if their scheme is one of ours."""
    if config.scheme not in BUILT_IN:
        # It may take any time, and need not be safe to call from two threads.
        return Job(run, samples, join, f"scheme {find(config.scheme)}", *OWN_SCHEME_STEPS)
    lane = REPORT_LANE
    if seconds > LARGE_SAMPLE_S:
        lane = HUGE_LANE if seconds > HUGE_SAMPLE_S else LARGE_LANE
    first = max(1, int(STEP_S / seconds))
    return Job(run, samples, join, lane, first, MOST_GROWTH * first)
