"""Predicts the channel from its last few estimates, with a Wiener filter for each beam and delay.

A beam-delay bin holds few paths, so its Doppler spectrum is narrow where the channel's is wide.
"""

import numpy as np

from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex
from semcsi.reports.beam_delay import bin_power, from_bins, to_bins
from semcsi.reports.doppler import covariance_of, fit_taps, mix

OWN_FILTER_SHARE = 1 / 8  # of the bins; the weaker ones share a filter
MATRIX_ENTRIES = 2**17  # of all bins together, which bounds time and memory for a long history
POOLED_SERIES = 2**13  # about twice as many as the shared filter is fitted to
TRIAL_BINS = 64  # the strongest, on which the predictor checks itself
SKILL = 0.2  # the share of the newest estimate that it must foresee


def extrapolate(history: Complex, noise: float, ahead: float, panel: Panel) -> Complex | None:
    """One sample's [time, rx, port, tone] to [rx, port, tone], `ahead` periods after the last.

    The same filter also removes the noise, whose mean variance over all entries is `noise`.
    There is no result if the older estimates say nothing about the newest.
    """
    times = len(history)
    bins = to_bins(history, panel)
    power = bin_power(bins)
    series = bins.reshape(times, -1, len(power))
    count = max(1, min(round(OWN_FILTER_SHARE * len(power)), MATRIX_ENTRIES // times**2))
    own = power.argpartition(-count)[-count:]
    strong = series.take(own, axis=2)
    if not _foresees_newest(strong[..., power[own].argsort()[-TRIAL_BINS:]], noise):
        return None
    series[..., own] = 0
    weak = series.reshape(times, -1)

    weak_bins = max(1, len(power) - count)
    some = mix(weak[:, :: 1 + 2 * (weak.shape[1] // POOLED_SERIES)])
    pooled = some.view(np.float32) @ some.view(np.float32).T
    pooled *= len(power) / some.shape[1] / weak_bins
    covariance = np.concatenate([covariance_of(strong), pooled[..., None]], axis=2)
    counts = np.r_[np.ones(count), weak_bins]
    taps = fit_taps(covariance, series.shape[1], counts, noise, ahead)

    later = (taps[:, -1] @ weak).reshape(series.shape[1:])
    later[:, own] = (taps[:, None, :-1] * strong).sum(axis=0)
    return from_bins(later, panel)


def _foresees_newest(series: Complex, noise: float) -> bool:
    """Whether the older estimates of [time, look, bin] would have told much of the newest."""
    older, newest = series[:-1], series[-1]
    signal = np.vdot(newest, newest).real - noise * newest.size

    def tells(guess: Complex) -> bool:
        return bool(abs(np.vdot(guess, newest)) ** 2 > SKILL * signal * np.vdot(guess, guess).real)

    if tells(older[-1]):
        return True
    if len(older) == 1:  # it cannot show how fast a bin turns, so that is granted
        return tells(older[0] * np.exp(1j * np.angle(np.vecdot(older[0].T, newest.T))))
    taps = fit_taps(covariance_of(older), len(newest), np.ones(series.shape[2]), noise, ahead=1)
    return tells((taps[:, None] * older).sum(axis=0))
