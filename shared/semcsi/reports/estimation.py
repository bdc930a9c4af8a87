"""From a UE's estimates to the channel that it reports: denoised, and predicted."""

import numpy as np

from semcsi.radio.types import Complex, Real
from semcsi.reports.config import ReportConfig
from semcsi.reports.denoising import denoise, measure_noise, measured
from semcsi.reports.history import change_floor, steady_part, usable_part
from semcsi.reports.prediction import extrapolate

ROUNDING = 1e-10  # of the power; a change or a noise below it is lost in float32


def refine(history: Complex, estimate_noise: Real | None, config: ReportConfig) -> Complex:
    """The channel `config.ahead` periods after the last estimate, [batch, rx, port, tone].

    The result is on the input's scale, and a view of it if there is nothing to do. Antennas and
    tones that the newest usable estimate lacks take no part, and stay zero.

    Args:
        history: complex64 [batch, time, rx, port, tone] in `3gpp` order. Each sample has a mean
            power of 1 over its entries that are not zero.
        estimate_noise: the variance of the error in one entry, [batch], if the caller stated it.
    """
    if config.denoise is False:
        estimate_noise = np.zeros(len(history))
    noisy = config.denoise if estimate_noise is None else estimate_noise.any()
    if config.history == 1 and not noisy:
        return history[:, 0]

    refined = np.zeros_like(history[:, 0])
    for index, sample in enumerate(history):
        usable, age = usable_part(sample)
        band = _measured_band(usable[-1])
        usable = np.ascontiguousarray(usable[..., band])
        stated = None if estimate_noise is None else float(estimate_noise[index])
        channel = _predicted(usable, stated, config.ahead + age, config)
        if channel is None or not channel.any():  # estimates of opposite sign may cancel
            channel = _denoised(usable[-1], stated, config)
        refined[index, ..., band] = channel * measured(usable[-1])
    return refined


def _measured_band(estimate: Complex) -> slice:
    """The fewest equally spaced tones that hold the measured ones: no guard bands, and no comb."""
    tones = np.flatnonzero(estimate.any(axis=(0, 1)))
    return slice(tones[0], tones[-1] + 1, max(1, np.gcd.reduce(np.diff(tones))))


def _denoised(estimate: Complex, noise: float | None, config: ReportConfig) -> Complex:
    """One estimate alone cannot tell noise from rich fading, so the caller must say it is noisy."""
    if noise is None:
        noise = measure_noise(estimate, config.panel) if config.denoise else 0.0
    return denoise(estimate, noise, config.panel) if noise > ROUNDING else estimate


def _predicted(
    history: Complex, stated: float | None, ahead: float, config: ReportConfig
) -> Complex | None:
    """One sample's prediction, or None if its history adds nothing to the newest estimate."""
    if len(history) == 1:
        return None
    noise = measure_noise(history[-1], config.panel) if stated is None else stated
    noise *= float(measured(history[-1]).mean())  # the other entries have none
    history = steady_part(history, noise, config.panel)
    change = history[:-1] - history[-1]
    if np.vdot(change, change).real <= ROUNDING * change.size:
        return None
    if stated is None and noise:
        noise = min(noise, change_floor(history))
    if not ahead and noise <= ROUNDING:
        return None
    return extrapolate(history, noise, ahead, config.panel)
