"""Counts and latency histograms of one load test."""

from collections import Counter, defaultdict
from typing import Any

from hdrh.histogram import HdrHistogram

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9}
LONGEST_US = 3600 * 10**6
Summary = dict[str, Any]


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.times: dict[str, Any] = defaultdict(lambda: HdrHistogram(1, LONGEST_US, 3))

    def time(self, name: str, seconds: float) -> None:
        self.times[name].record_value(min(max(round(1e6 * seconds), 0), LONGEST_US))

    def percentiles(
        self, name: str, ranks: dict[str, float] = PERCENTILES
    ) -> dict[str, float | None]:
        """In ms; None where nothing was timed."""
        histogram = self.times.get(name)
        if histogram is None or not histogram.get_total_count():
            return dict.fromkeys([*ranks, "max"])
        values = histogram.get_percentile_to_value_dict(list(ranks.values()))
        found: dict[str, float | None] = {
            label: values[rank] / 1e3 for label, rank in ranks.items()
        }
        return found | {"max": histogram.get_max_value() / 1e3}
