"""The search for the highest rate at which nearly all reports meet the deadline."""

from collections.abc import Callable
from dataclasses import replace

from semcsi_console.loadtest.run import Load
from semcsi_console.loadtest.tally import Summary

HOLDING_SHARE = 0.99
MAX_DOUBLINGS, BISECTIONS = 10, 3


def holds(run: Summary) -> bool:
    return bool(run["within_deadline"] >= HOLDING_SHARE)


def best_run(runs: list[Summary]) -> Summary | None:
    """The one with the highest rate that held, if any did."""
    return max(filter(holds, runs), key=lambda run: run["offered_rate"], default=None)


def sweep_rates(load: Load, run: Callable[[Load], Summary]) -> list[Summary]:
    """Double or halve the rate until the outcome changes, then bisect."""
    runs: list[Summary] = []

    def attempt(rate: float) -> bool:
        ues = 1 if load.ues == 1 else max(1, round(load.ues * rate / load.rate))
        runs.append(run(replace(load, rate=rate, ues=ues)))
        return holds(runs[-1])

    rate, first = load.rate, attempt(load.rate)
    for _ in range(MAX_DOUBLINGS if first else BISECTIONS):
        previous, rate = rate, rate * (2 if first else 0.5)
        if attempt(rate) != first:
            low, high = sorted((previous, rate))
            for _ in range(BISECTIONS):
                middle = (low + high) / 2
                low, high = (middle, high) if attempt(middle) else (low, middle)
            break
    return runs
