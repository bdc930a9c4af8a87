"""95% confidence intervals by the bootstrap."""

from typing import Any, TypedDict

import numpy as np

from semcsi.data.splits import BLOCK_METRES
from semcsi.radio.types import Array, Index, Real

RESAMPLES = 400
MIN_BLOCKS, MAX_UNITS = 10, 2000
STUDENT_OVER_NORMAL = 1, 1.2104, 1.4401, 1.3040, 0.8110
"""t / z at 97.5%, as a series in 1 / degrees of freedom (Cornish and Fisher's expansion)."""


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def independent_units(users: int, positions: Real | None) -> Index:
    """Each user's 20 m block where users have positions, since neighbours are not independent."""
    if positions is not None:
        blocks = np.floor(positions[:, :2] / BLOCK_METRES)
        block: Index = np.unique(blocks, axis=0, return_inverse=True)[1].ravel()
        if block.max() >= MIN_BLOCKS:
            return block
    return np.arange(users)


class Bootstrap:
    """Resamples whole units of users. Every call uses the same resamples, so results are paired.

    Args:
        units: [user], the number of each user's unit, from 0.
    """

    def __init__(self, units: Index, seed: int) -> None:
        self._unit = units % MAX_UNITS
        count = int(self._unit.max()) + 1
        rng = np.random.default_rng([seed, 7])
        draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        # How often each unit is counted; the first row is the data as it is.
        self._counts = np.vstack([np.ones(count), draws])
        self._users = self._counts @ np.bincount(self._unit)
        self._widening = _widening(count)

    def means(self, values: Array) -> Real:
        """The mean of `values` [user], and then its mean in each resample."""
        return self._widened(self._counts @ np.bincount(self._unit, values) / self._users, values)

    def percentiles(self, values: Array, percent: float) -> Real:
        """A percentile of `values` [user], and then that of each resample."""
        order = values.argsort()
        units = self._unit[order]
        places = [
            counts[units].cumsum().searchsorted(users * percent / 100)
            for counts, users in zip(self._counts, self._users, strict=True)
        ]
        return self._widened(values[order[places]], values)

    def _widened(self, statistics: Array, values: Array) -> Real:
        spread = statistics[0] + self._widening * (statistics - statistics[0])
        return np.asarray(spread.clip(values.min(), values.max()), float)


def _widening(units: int) -> float:
    """Resamples of n units spread too little, by √(n / (n − 1)) · t / z, where t and z are the
    97.5% points of Student's law and of the normal one.
    """
    if units == 1:
        return 1.0
    t_over_z = np.polynomial.polynomial.polyval(1 / (units - 1), STUDENT_OVER_NORMAL)
    return float(t_over_z * (units / (units - 1)) ** 0.5)


def estimate(statistics: Array) -> Estimate:
    """From a statistic of the data as it is, followed by that of each resample."""
    ends = np.percentile(statistics[1:], [2.5, 97.5], method="nearest")
    value, low, high = (round(float(x), 5) for x in (statistics[0], *ends))
    return {"value": value, "low": low, "high": high}


def crossing(bits: Real, values: Real, target: Real) -> dict[str, Any]:
    """Where a curve [size, resample] first reaches `target` [resample], in log bits between sizes.

    Curves of quality against log bits bend downwards, so this errs towards too many bits.

    Returns:
        `bits`, an `Estimate` with None where the target is not reached; and `found`, which is
        `between` two sizes, `at most` the smallest, or `not reached`.
    """
    reached, resamples = values >= target, np.arange(len(target))
    above = reached.argmax(axis=0)
    below = (above - 1).clip(0)
    low, high = values[below, resamples], values[above, resamples]
    share = (target - low) / np.where(above > 0, high - low, np.inf)
    needed = bits[below] * (bits[above] / bits[below].clip(1)) ** share
    ends: dict[str, Any] = dict(estimate(np.where(reached.any(axis=0), needed, np.inf)))
    kind = "not reached" if not reached[:, 0].any() else "between" if above[0] else "at most"
    finite = {name: None if np.isinf(end) else round(end, 1) for name, end in ends.items()}
    return {"found": kind, "bits": finite}
