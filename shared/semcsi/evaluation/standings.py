"""From each user's measures to rows with intervals, leads over a baseline, and matching bits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from semcsi.evaluation.intervals import Bootstrap, crossing, estimate, independent_units
from semcsi.evaluation.metrics import decibels
from semcsi.evaluation.results import Row, Scores
from semcsi.radio.types import Real

PERCENTAGES = ("top1", "top3", "top5", "within_1db", "rank_accuracy")
ERROR_RATIOS = ("nmse", "nmse_all", "plain_nmse")
"""These are averaged before they are put in dB."""
MATCHED = {"plain_nmse_db": -1, "group_rate": 1, "rate": 1, "sgcs": 1}
"""The measures on which bits are matched, the weightiest first, with the sign of a gain."""
CONDITIONS = ("predicted", "snr_db")
"""Only rows that agree in these labels are held against each other."""


@dataclass(frozen=True, eq=False)
class _Entry:
    scores: Scores
    labels: Row
    """With the bits that were counted."""
    statistics: dict[str, Real]
    """Of each measure: that of the users as they are, and then that of each resample."""

    @property
    def bits(self) -> int:
        return int(self.labels.get("bits") or 0)


Curve = list[_Entry]
"""One method's sizes, from the smallest."""


class Standings:
    """All intervals come from the same resamples of the users, so differences are paired.

    Args:
        positions: [user, 3], where neighbours are not independent.
        group: how many consecutive users share each `group_rate`.
    """

    def __init__(
        self, results: Sequence[Scores], positions: Real | None, seed: int, group: int = 1
    ) -> None:
        users = len(results[0].users["sgcs"])
        self._group = group
        self._by_user = Bootstrap(independent_units(users, positions), seed)
        self._by_group = Bootstrap(np.arange(users // group), seed) if users >= group > 1 else None
        self._entries = [
            _Entry(scores, scores.labels | _bit_counts(scores), dict(self._statistics(scores)))
            for scores in results
        ]

    def rows(self) -> list[Row]:
        """`versus` gives a row's lead over the smallest baseline that has at least its bits.

        Where there is no baseline, the first method stands in.
        """
        rows = []
        for entry in self._entries:
            row = entry.labels | {name: estimate(v) for name, v in entry.statistics.items()}
            baselines = self._baselines(entry) or self._rivals(entry)[:1]
            if entry.bits and not any(entry in curve for curve in baselines):
                curve = max(baselines, key=lambda curve: len(_common(entry, curve[0])))
                rival = next((other for other in curve if other.bits >= entry.bits), curve[-1])
                row["versus"] = rival.scores.name | {
                    name: estimate(entry.statistics[name] - rival.statistics[name])
                    for name in _common(entry, rival)
                }
            rows.append(row)
        return rows

    def matches(self) -> list[Row]:
        """For each method, measure and size of a baseline, the fewest bits that do as well.

        A measure's baseline is the first that has it.
        """
        found = []
        for curve in _curves(entry for entry in self._entries if not entry.scores.is_baseline):
            baselines = self._baselines(curve[0])
            for measure in MATCHED:
                rivals = next((b for b in baselines if measure in _common(curve[0], b[0])), [])
                found += [_match(curve, rival, measure) for rival in rivals]
        return found

    def _statistics(self, scores: Scores) -> Iterator[tuple[str, Real]]:
        for name, values in scores.users.items():
            if name == "group_rate":
                if self._by_group:
                    yield name, self._by_group.means(values[self._group - 1 :: self._group])
            elif name in ERROR_RATIOS:
                yield f"{name}_db", decibels(self._by_user.means(values))
            elif name in PERCENTAGES:
                yield name, self._by_user.means(100.0 * values)
            elif name != "bits":
                yield name, self._by_user.means(values)
            if name == "gain_loss_db":
                yield "gain_loss_p95_db", self._by_user.percentiles(values, 95)

    def _rivals(self, entry: _Entry) -> list[Curve]:
        return _curves(
            other
            for other in self._entries
            if all(other.labels.get(name) == entry.labels.get(name) for name in CONDITIONS)
        )

    def _baselines(self, entry: _Entry) -> list[Curve]:
        return [curve for curve in self._rivals(entry) if curve[0].scores.is_baseline]


def _curves(entries: Iterable[_Entry]) -> list[Curve]:
    by_method = defaultdict(list)
    for entry in entries:
        if entry.bits:
            by_method[entry.labels["method"]].append(entry)
    return [sorted(curve, key=lambda entry: entry.bits) for curve in by_method.values()]


def _common(entry: _Entry, other: _Entry) -> list[str]:
    return [name for name in entry.statistics if name in other.statistics]


def _match(curve: Curve, rival: _Entry, measure: str) -> Row:
    sign, theirs = MATCHED[measure], rival.labels
    bits = np.array([entry.bits for entry in curve], float)
    values = np.array([entry.statistics[measure] for entry in curve])
    return {
        "method": curve[0].labels["method"],
        "measure": measure,
        "baseline": theirs["method"],
        "setting": theirs["setting"],
        "baseline_bits": rival.bits,
        # As scripts for earlier results read them, such as `etype2_bits`.
        "combination": theirs.get("combination"),
        f"{theirs['scheme']}_bits": rival.bits,
    } | crossing(bits, sign * values, sign * rival.statistics[measure])


def _bit_counts(scores: Scores) -> Row:
    """`bits` is what a method is charged: its largest report, and for a standard scheme no more
    than its largest PMI, which leaves out the count of coefficients.
    """
    sizes = scores.users.get("bits")
    if sizes is None:
        return {}
    largest = int(sizes.max())
    charged = min(largest, scores.labels.get("largest_pmi", largest))
    return {"bits": charged, "mean_bits": round(float(sizes.mean()), 2), "largest_bits": largest}
