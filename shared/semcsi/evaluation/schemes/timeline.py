"""When a UE measures its channel, and how old its report is when the gNB uses it."""

import math
from dataclasses import dataclass

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Index, Real

MAX_LOSS = 0.5
RARE = 1e-3  # a run of lost reports that is less likely than this is cut short
USES_PER_PERIOD = 4
SAME_TIME_MS = 1e-6


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """Times are in milliseconds. Users are alike at all times, so each makes one report and is
    scored once, at an age that is drawn at random and is the same for every scheme.
    """

    history: int = 1
    """How many estimates the UE has. With more than one, it predicts."""
    estimate_ms: float = 5.0
    """From one estimate to the next."""
    delay_ms: float = 0.0
    """From the last estimate until the gNB first uses the report."""
    period_ms: float = 0.0
    """From one report to the next. A report is in use all that time; with 0, only on arrival."""
    loss: float = 0.0
    """The chance that a report is lost. The gNB then keeps the last one for another period."""
    ahead: float | None = None
    """How far the UE predicts, in estimates; by default to the middle of the report's use."""

    def __post_init__(self) -> None:
        if self.history < 1 or not self.estimate_ms > 0:
            raise InputError("history must be at least 1, and estimate_ms above 0")
        if not (0 <= self.delay_ms < math.inf and 0 <= self.period_ms < math.inf):
            raise InputError("delay_ms and period_ms must be finite, and not negative")
        if not 0 <= self.loss <= MAX_LOSS:
            raise InputError(f"loss is {self.loss}; it must be from 0 to {MAX_LOSS}")
        if self.loss and not self.period_ms:
            raise InputError("lost reports need a report period, such as --period-ms 5")
        if self.ahead and self.history == 1:
            raise InputError("ahead needs a history of at least 2 estimates to predict from")

    @property
    def is_stale(self) -> bool:
        return bool(self.delay_ms or self.period_ms)

    @property
    def prediction(self) -> dict[str, float]:
        """The fields of `ReportConfig` with which the UE predicts."""
        middle = (self.delay_ms + self.period_ms / 2) / self.estimate_ms
        return {"history": self.history, "ahead": middle if self.ahead is None else self.ahead}

    @property
    def times_ms(self) -> Real:
        """When a random model's channel must be sampled: at each estimate, and at each use."""
        times: Real = np.concatenate([self._estimates_ms, *self._uses_ms]).round(9)
        return np.unique(times)

    def choose_samples(self, times_ms: Real, users: int, seed: int) -> tuple[Index, Index]:
        """The samples that are the UE's estimates, and the one at which each user is scored.

        A channel with one sample stands still. A file's user gets the sample nearest to the moment.
        """
        if len(times_ms) == 1:
            if self.is_stale:
                raise InputError(
                    "a delay, a report period and lost reports change nothing for users who stand "
                    "still; give --speed-kmh with a random model, or a file with a time axis"
                )
            return np.zeros(self.history, int), np.zeros(users, int)
        estimates = np.array([_within(times_ms, start, 0)[0] for start in self._estimates_ms])
        uses = []
        for lost, moments in enumerate(self._uses_ms):
            in_use = _within(times_ms, self._arrival_ms + lost * self.period_ms, self.period_ms)
            uses.append(in_use[np.abs(times_ms[in_use] - moments[:, None]).argmin(axis=1)])
        rng = np.random.default_rng([seed, 11])
        losses = (rng.geometric(1 - self.loss, users) - 1).clip(max=len(uses) - 1)
        return estimates, np.array(uses)[losses, rng.integers(USES_PER_PERIOD, size=users)]

    @property
    def _estimates_ms(self) -> Real:
        return np.arange(self.history) * float(self.estimate_ms)

    @property
    def _arrival_ms(self) -> float:
        return (self.history - 1) * self.estimate_ms + self.delay_ms

    @property
    def _uses_ms(self) -> Real:
        """[reports lost since, moment]: moments spread evenly over each period of use."""
        most_losses = max(1, int(math.log(RARE, self.loss))) if self.loss else 0
        moments = (np.arange(USES_PER_PERIOD) + 0.5) / USES_PER_PERIOD
        periods: Real = np.add.outer(range(most_losses + 1), moments)
        return self._arrival_ms + self.period_ms * periods


def _within(times_ms: Real, start: float, length: float) -> Index:
    """The samples in [start, start + length); with no length, the one at `start`."""
    end = start + (length - SAME_TIME_MS if length else SAME_TIME_MS)
    found = np.flatnonzero((times_ms >= start - SAME_TIME_MS) & (times_ms < end))
    if not found.size:
        when = f"from {start:g} to {start + length:g}" if length else f"at {start:g}"
        raise InputError(
            f"the history, delay, period and losses need a sample {when} ms, but the channels have "
            f"{len(times_ms)} samples, at {times_ms[0]:g}, {times_ms[1]:g}, ... {times_ms[-1]:g} ms"
        )
    return found
