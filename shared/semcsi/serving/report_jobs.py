"""Where the work on reports runs, and how many samples go into one step of it."""

from collections.abc import Callable
from typing import Any

from semcsi.reports.config import ReportConfig
from semcsi.reports.registry import BUILT_IN
from semcsi.reports.scheme import find_scheme
from semcsi.serving.jobs import LARGE_LANE, REPORT_LANE, Fields, Job

USUAL_ENTRIES, USUAL_BITS = 4 * 32 * 52, 128
"""The unit of effort: a report of this size takes a millisecond or two."""
FIRST_EFFORT, LARGEST_EFFORT = 32, 256
LARGE_SAMPLE_EFFORT = 128
OWN_SCHEME_STEPS = 1, 64


def report_job(
    run: Callable[[range], Any],
    samples: int,
    join: Callable[[list[Any]], Fields],
    config: ReportConfig,
    entries: int,
) -> Job:
    """A job on reports whose samples each have about `entries` complex numbers.

    The effort is only a rough guess, which the time of each step then corrects. But one sample
    cannot be cut, so large ones go to a lane where they hold up no ordinary report.
    """
    if config.scheme not in BUILT_IN:
        # It may take any time, and need not be safe to call from two threads.
        return Job(run, samples, join, f"scheme {find_scheme(config.scheme)}", *OWN_SCHEME_STEPS)
    size = max(entries * config.history / USUAL_ENTRIES, 1)
    effort = size * max((config.bits or 0) / USUAL_BITS, 1)
    lane = LARGE_LANE if effort > LARGE_SAMPLE_EFFORT else REPORT_LANE
    first, largest = (max(1, int(most / effort)) for most in (FIRST_EFFORT, LARGEST_EFFORT))
    return Job(run, samples, join, lane, first, largest)
