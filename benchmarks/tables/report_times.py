"""The table of the time that a report takes."""

from benchmarks.results import load

COLUMNS = {
    "UE, alone": ("ue", "alone"),
    "In a batch": ("ue", "batch"),
    "On two cores": ("ue", "two_cores"),
    "gNB, alone": ("gnb", "alone"),
    "gNB, in a batch": ("gnb", "batch"),
}


def report_times():
    measured = load("reports_timing")
    yield "ms for one user", *COLUMNS
    for name, ratios in measured["ratios"].items():
        cells = [ratios.get(side, {}).get(case) for side, case in COLUMNS.values()]
        yield name, *(f"{ratio * measured['reference_ms']:.2f}" if ratio else "" for ratio in cells)


TABLES = [report_times]
