"""95% confidence intervals by the bootstrap."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from semcsi.data.channels import Channels
from semcsi.data.splits import BLOCK_METRES
from semcsi.radio.types import Array

RESAMPLES = 400
MIN_BLOCKS, MAX_GROUPS = 10, 2000


class Estimate(TypedDict):
    value: float
    low: float
    high: float


class Bootstrap:
    """Resamples whole 20 m blocks where users have positions: neighbours are not independent."""

    def __init__(self, channels: Channels, seed: int) -> None:
        self._group = np.arange(len(channels)) % MAX_GROUPS
        if channels.positions is not None:
            blocks = np.floor(channels.positions[:, :2] / BLOCK_METRES)
            block = np.unique(blocks, axis=0, return_inverse=True)[1].ravel()
            if block.max() >= MIN_BLOCKS:
                self._group = block % MAX_GROUPS
        groups = int(self._group.max()) + 1
        rng = np.random.default_rng([seed, 7])
        draws = rng.multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
        # How often each group is counted; the first row is the data as it is.
        self._counts = np.vstack([np.ones(groups), draws])
        self._users = self._counts @ np.bincount(self._group)

    def mean(self, values: Array, convert: Callable[[Array], Array] = np.asarray) -> Estimate:
        return _estimate(convert(self._counts @ np.bincount(self._group, values) / self._users))

    def percentile(self, values: Array, percent: float) -> Estimate:
        order = values.argsort()
        groups = self._group[order]
        places = [
            counts[groups].cumsum().searchsorted(users * percent / 100)
            for counts, users in zip(self._counts, self._users, strict=True)
        ]
        return _estimate(values[order[places]])


def _estimate(statistics: Array) -> Estimate:
    value, low, high = (
        round(float(x), 5) for x in (statistics[0], *np.percentile(statistics[1:], [2.5, 97.5]))
    )
    return {"value": value, "low": low, "high": high}
