"""Where the work on reports runs, and how many samples go into one step of it.

One sample cannot be cut into steps. So slow samples have lanes of their own, where they hold up
only their like. The times here are rough guesses for one core; each step's own time corrects them.
"""

from collections.abc import Callable
from typing import Any

from semcsi.api.limits import channel_entries, precoder_entries
from semcsi.reports.config import ReportConfig
from semcsi.reports.registry import BUILT_IN, find
from semcsi.serving.jobs import HUGE_LANE, LARGE_LANE, REPORT_LANE, STEP_S, Fields, Job

LARGE_SAMPLE_S, HUGE_SAMPLE_S = 0.2, 0.7
MOST_GROWTH = 4  # of a step, in case the first samples were unlike the rest
OWN_SCHEME_STEPS = 1, 64

ENCODE_S, DECODE_S = 1e-3, 2e-4
"""What any sample takes."""
ENTRY_S = 2e-7
"""For each entry of a channel that is denoised, whitened and scored."""
HISTORY_S = 2e-5
"""For each entry of the predictor's time × time matrices."""
EIGENVECTORS_S = 5e-9
"""For each subband, times the cube of its covariance's size."""
SEARCH_S, REBUILD_S = 1e-8, 2e-10
"""For each entry that is coded, times the bits."""


def encoding_seconds(config: ReportConfig, receivers: int) -> float:
    entries = receivers * config.ports * config.tones
    coded = entries if config.objective == "channel" else precoder_entries(config)
    return (
        ENCODE_S
        + ENTRY_S * entries * config.history
        + HISTORY_S * config.history**2
        + _eigenvector_seconds(config, receivers)
        + SEARCH_S * coded * (config.bits or 0)
    )


def decoding_seconds(config: ReportConfig) -> float:
    coded = channel_entries(config) + precoder_entries(config)
    return (
        DECODE_S
        + _eigenvector_seconds(config, config.receivers or 0)
        + (ENTRY_S / 4 + REBUILD_S * (config.bits or 0)) * coded
    )


def _eigenvector_seconds(config: ReportConfig, receivers: int) -> float:
    size = min(config.ports, receivers * config.subband)
    return EIGENVECTORS_S * config.subbands * size**3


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
