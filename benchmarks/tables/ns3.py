"""The table of 5G-LENA's MIMO demo."""

import numpy as np
from scipy.stats import bootstrap

from benchmarks.results import load

# Each row's label, and the rows that it is held against.
ROWS = {
    "full": ("5G-LENA's full Type I search", None, None),
    "fast": ("Its fast search", "full", None),
    "fast_tuned": ("Its fast search, with a tuned rule for the rank", "full", None),
    "type1": ("Our Type I", "full", None),
    "etype2": ("eType II 4", "full", None),
    "paths": ("`paths` on half of its bits", "full", "etype2"),
    "etype2_best": ("eType II {Combination}, R = {PrecodersPerCqi}", "full", None),
    "paths_best": ("`paths` on half of its bits", "full", "etype2_best"),
}


def lead(ours, theirs):
    """By how much one mean exceeds another, with a 95% interval from resampled seeds."""

    def excess(ours, theirs, axis=-1):
        return 100 * (ours.mean(axis) / theirs.mean(axis) - 1)

    rng = np.random.default_rng(0)
    result = bootstrap((ours, theirs), excess, paired=True, method="percentile", random_state=rng)
    low, high = result.confidence_interval
    return f"{excess(ours, theirs):+.1f}% ({low:+.1f} to {high:+.1f})".replace("-", "−")


def ns3_throughput():
    rows = load("ns3")["rows"]

    def values(name, field):
        return np.array([run[field] for run in rows[name]["runs"]])

    yield "Report", "Bits", "Mean rank", "Mbit/s", "Against the full search", "Against eType II"
    for name, (label, *references) in ROWS.items():
        throughput = values(name, "throughput")
        attributes = {key.split("::")[-1]: value for key, value in rows[name]["options"].items()}
        yield (
            label.format(**attributes),
            f"{values(name, 'bits').mean():.0f}" if "bits" in rows[name]["runs"][0] else "",
            f"{values(name, 'rank').mean():.2f}",
            f"{throughput.mean():.1f}",
            *(lead(throughput, values(row, "throughput")) if row else "" for row in references),
        )


TABLES = [ns3_throughput]
