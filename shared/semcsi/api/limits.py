"""The stated limits of one request."""

from semcsi.errors import TooLargeError
from semcsi.reports.config import ReportConfig

COMPLEX_BYTES = 8
MAX_BATCH = 1024
MAX_UE_BODY_BYTES = 32 * 2**20
MAX_GNB_BODY_BYTES = 2**20
MAX_JSON_NUMBERS = 6_000_000
"""A whole batch of pilots has 5.6 million."""
MAX_CHANNEL_ENTRIES = 2**19
"""Time × rx × ports × tones, of one sample for a report."""
MAX_REPLY_ENTRIES = 2**22
"""Complex entries in one reply: the CSI of 1,024 samples on the pilots, or 128 on all tones."""
MAX_PRECODER_ENTRIES = 2**21
"""Samples × subbands × ports × layers, of the reports in one request."""
MAX_REPORT_WORK = 2**28
"""Precoder entries × bits, which the time of a search follows."""


def check_batch(samples: int, most: int = MAX_BATCH) -> None:
    if samples > most:
        raise TooLargeError(f"the batch has {samples} samples; send at most {most} at once")


def check_sample(entries: int) -> None:
    if entries > MAX_CHANNEL_ENTRIES:
        raise TooLargeError(
            f"one sample has {entries} entries, and a service takes {MAX_CHANNEL_ENTRIES}; "
            "send one tone for each PRB, or call semcsi.report in process"
        )


def precoder_entries(config: ReportConfig) -> int:
    return config.subbands * config.ports * config.layers


def channel_entries(config: ReportConfig) -> int:
    """Of the channel that one report holds, or 0 if it holds none."""
    return (config.receivers or 0) * config.ports * config.tones


def report_batch(config: ReportConfig) -> int:
    """The most samples in one request for reports, at either service. It is at least 1."""
    # A small array is not much quicker to search than one of 32 ports.
    entries = max(precoder_entries(config), 1024)
    work = entries * (config.bits or 256) * (2 if config.rank == "auto" else 1)
    return max(1, min(MAX_BATCH, MAX_PRECODER_ENTRIES // entries, MAX_REPORT_WORK // work))
