"""What the NR view says of one size of `paths`, against the standard's schemes.

Where a curve is flat, a trace of rate is worth hundreds of bits. So rates within `TIE` of each
other count as the same, a rival is never charged for the last `TIE` of its own best rate, and it
gets the straight lines between its settings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

TIE = 0.01


class Point(NamedTuple):
    bits: float
    rate: float


class Outcome(IntEnum):
    """From the worst for `paths` to the best."""

    LOSES = 0
    """The rival has a higher rate at the same size."""
    TIES = 1
    """It has the same rate, with no more bits."""
    TRADES = 2
    """Its smallest report is larger, and has a higher rate."""
    SAVES = 3
    """It needs more bits for the same rate."""
    LEADS = 4
    """It has a lower rate at every size."""


@dataclass(frozen=True)
class Headline:
    outcome: Outcome
    theirs: Point
    """The rival's report that the text speaks of."""
    text: str
    detail: str


def frontier(points: Sequence[Point]) -> list[Point]:
    """In order of size, the points whose rate no smaller report reaches."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: (point.bits, -point.rate)):
        if not kept or point.rate > kept[-1].rate:
            kept.append(point)
    return kept


def headline(
    chosen: Point, paths: Sequence[Point], rivals: Mapping[str, Sequence[Point]]
) -> Headline:
    """Sets `chosen`, one of `paths`, against whichever rival makes it look worst."""
    each = [_against(chosen, paths, name, frontier(points)) for name, points in rivals.items()]
    return min(each, key=_merit)


def _merit(found: Headline) -> tuple[int, float]:
    if found.outcome in (Outcome.LOSES, Outcome.LEADS):
        return found.outcome, -found.theirs.rate
    return found.outcome, found.theirs.bits


def _against(ours: Point, paths: Sequence[Point], rival: str, line: list[Point]) -> Headline:
    def says(outcome: Outcome, theirs: Point, text: str, remark: str = "") -> Headline:
        detail = f"paths gives {_rate_from(ours)}, and {rival} {_rate_from(theirs)}. {remark}"
        return Headline(outcome, theirs, text, detail.strip())

    size, smallest, best = f"{ours.bits:.0f} bits", line[0], line[-1]
    no_larger = [point for point in line if point.bits <= ours.bits]
    if no_larger and _above(no_larger[-1].rate, ours.rate):
        lead = _lead(no_larger[-1], ours)
        text = f"{rival} wins: it gives {lead} more rate than paths' {size}, with no more bits."
        return says(Outcome.LOSES, no_larger[-1], text)

    if _above(smallest.rate, ours.rate):
        gap = f"gives {_lead(smallest, ours)} more rate than paths' {size}"
        as_large = _at(smallest.bits, frontier(paths))
        if _above(smallest.rate, as_large.rate):
            text = f"{rival} wins: it {gap}, and {_lead(smallest, as_large)} more at equal size."
            return says(Outcome.LOSES, smallest, text)
        return says(Outcome.TRADES, smallest, f"{rival}'s smallest report is larger, and {gap}.")

    if _above(ours.rate, best.rate):
        text = f"With {size}, paths gives {_lead(ours, best)} more rate than {rival}'s best"
        return says(Outcome.LEADS, best, f"{text}, which takes {best.bits:.0f}.")

    theirs = _cheapest(min(ours.rate, best.rate) / (1 + TIE), line)
    remark = f"{rival} is allowed up to {2 * TIE:.0%} less rate, since that can save it many bits."
    if theirs not in line:
        remark += " This size lies between two of its settings."
    needs = f"{rival} needs {theirs.bits:.0f} for nearly the same rate"
    if round(theirs.bits) <= ours.bits:
        return says(Outcome.TIES, theirs, f"No saving at {size}: {needs}.", remark)
    share = f"{ours.bits / theirs.bits:.0%} of the bits"
    return says(Outcome.SAVES, theirs, f"{share}: paths sends {size} where {needs}.", remark)


def _above(rate: float, other: float) -> bool:
    return rate > (1 + TIE) * other


def _lead(higher: Point, lower: Point) -> str:
    return f"{higher.rate / lower.rate - 1:.0%}"


def _rate_from(point: Point) -> str:
    return f"{point.rate:.2f} bit/s/Hz from {point.bits:.0f} bits"


def _at(bits: float, line: list[Point]) -> Point:
    sizes, rates = zip(*line, strict=True)
    return Point(bits, float(np.interp(bits, sizes, rates)))


def _cheapest(rate: float, line: list[Point]) -> Point:
    """The smallest report on `line` with at least this rate."""
    sizes, rates = zip(*line, strict=True)
    return Point(float(np.interp(rate, rates, sizes)), max(rate, rates[0]))
