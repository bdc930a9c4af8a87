"""Checks a history before it is predicted from: it must be one channel, changing steadily.

A history is one sample's [time, rx, port, tone], oldest first. A step leads from one estimate to
the next. `noise` is the mean variance of an entry's error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Real
from semcsi.reports.beam_delay import to_delays
from semcsi.reports.denoising import denoise, measured

TIMING_OVERSAMPLING = 8
TIMING_STEPS = 2  # of Newton's method, which take an exact channel's timing to float32's precision
JUMP = 4.0  # times the change in a calm step
JUMP_RANGE = 0.01, 0.3  # of correlation; a smaller fall is never a jump, and a larger always
DEEPEST_FADE = 0.75  # of the correlation that noise leaves
JITTER = 0.5  # times the change that no phase, timing or gain explains
SMALLEST_JITTER = 1e-6  # of the power
CHANCE_SIGMAS = 4.0
TINY = 1e-20


@dataclass(frozen=True)
class _Steps:
    """How each estimate follows from the one before."""

    entries: int
    """Of one estimate."""
    older: Real
    newer: Real
    """The mean power on each side of the step, [step]."""
    products: Complex
    """Σ_port conj(older)·newer, over `entries`, [step, rx, tone]."""
    turns: Complex
    """The phase and timing that fit them best, of modulus 1."""

    @cached_property
    def correlation(self) -> Real:
        """Of the two estimates once they are turned alike, from 0 to 1."""
        matched = np.vecdot(self.turns, self.products).real.sum(axis=1)
        correlation: Real = matched / np.sqrt(self.older * self.newer)
        return correlation

    def error_of(self, correlation: float | np.floating) -> float:
        """The standard deviation with which a correlation is measured."""
        return float(np.sqrt(max(0, 1 - correlation**2) / self.entries))

    @property
    def are_clear(self) -> bool:
        """Whether the turns mean anything: fitting finds some correlation in noise too."""
        weakest, receivers = self.correlation.min(), self.products.shape[1]
        return bool(weakest >= (receivers**0.5 + CHANCE_SIGMAS / 2) * self.error_of(weakest))


def _steps_of(history: Complex) -> _Steps:
    flat = history.reshape(len(history), -1)
    entries = flat.shape[1]
    power = np.vecdot(flat, flat).real.astype(float) / entries + TINY
    products = np.vecdot(history[:-1].mT, history[1:].mT).astype(complex) / entries
    return _Steps(entries, power[:-1], power[1:], products, _phase_and_timing(products))


def usable_part(history: Complex) -> tuple[Complex, int]:
    """The newest run of estimates with none missing, and how many periods ago it ended.

    An older estimate must have all antennas and tones of the newest, and is cut down to them.
    """
    if history.all():
        return history, 0
    end = int(np.flatnonzero(history.any(axis=(1, 2, 3)))[-1]) + 1
    wanted = measured(history[end - 1])
    start = end - 1
    while start and measured(history[start - 1])[wanted].all():
        start -= 1
    return history[start:end] * wanted, len(history) - end


def steady_part(history: Complex, noise: float, panel: Panel) -> Complex:
    """The newest estimates, back to the last jump, and without the receiver's jitter.

    A jump is a step that changes the channel far more than the others: a handover, a blockage, or
    an estimate hit by interference. Jitter is a phase, timing or gain that differs at random from
    one estimate to the next. It moves no precoder, but a predictor would take it for Doppler. So
    where it is much of the change, all estimates get the phase, timing and gain of the newest.
    """
    if len(history) == 1:
        return history
    steps = _steps_of(history)
    if start := _after_last_jump(steps, noise):
        return steady_part(history[start:], noise, panel)
    gains = np.sqrt(steps.newer[-1] / steps.older)
    if not steps.are_clear and noise > steps.newer[-1] / 2:  # the turns may show without the noise
        steps, noise = _steps_of(np.stack([denoise(each, noise, panel) for each in history])), 0.0
    if not (steps.are_clear and _jitters(steps, noise)):
        return history
    to_newest = np.cumprod(steps.turns[::-1], axis=0)[::-1] * gains[:, None, None]
    aligned = history.copy()
    aligned[:-1] *= to_newest[:, :, None].astype(np.complex64)
    return aligned


def _phase_and_timing(products: Complex) -> Complex:
    """The best exp(j·(φ + θ·tone)). Each UE antenna has its own phase φ, and all share θ."""
    tones = np.arange(products.shape[-1])

    def with_best_phases(slope: Real) -> Complex:
        ramp = np.exp(1j * slope[:, None, None] * tones)
        turns: Complex = ramp * np.exp(1j * np.angle(np.vecdot(ramp, products)))[..., None]
        return turns

    profile = abs(to_delays(products, TIMING_OVERSAMPLING)).sum(axis=1)
    slope = 2 * np.pi * profile.argmax(axis=1) / profile.shape[1]
    weights = abs(products).sum(axis=1)
    offsets = tones - (weights @ tones / (weights.sum(axis=1) + TINY))[:, None]
    for _ in range(TIMING_STEPS):
        left = np.vecdot(with_best_phases(slope).mT, products.mT)
        slope += np.vecdot(left.imag, offsets) / (np.vecdot(abs(left), offsets**2) + TINY)
    return with_best_phases(slope)


def _after_last_jump(steps: _Steps, noise: float) -> int:
    """The first estimate that no jump parts from the newest."""
    correlation = steps.correlation
    # Noise alone lowers it to this ceiling, more so in a fade. An estimate that is nothing but
    # noise is no fade, and must not pass for one.
    ceiling = np.sqrt((1 - noise / steps.older).clip(0) * (1 - noise / steps.newer).clip(0))
    change = ceiling.clip(DEEPEST_FADE * ceiling.max()) - correlation
    calm = np.sort(change)[(len(change) - 1) // 4]  # the lower quartile
    chance = CHANCE_SIGMAS * steps.error_of(correlation.max())
    jumps = np.flatnonzero(change - calm > np.clip((JUMP - 1) * calm, *JUMP_RANGE) + chance)
    return int(jumps[-1]) + 1 if len(jumps) else 0


def _jitters(steps: _Steps, noise: float) -> bool:
    """Whether phase, timing and gain change more than noise and motion can account for."""
    correlation, receivers = steps.correlation, steps.products.shape[1]
    # Mean powers of a step's change. A turn and a gain that are alike in all steps are motion.
    steady = abs(steps.products.sum(axis=(0, 2))).sum() / len(correlation)
    change = 2 * (np.sqrt(steps.older.mean() * steps.newer.mean()) - steady)
    unexplained = 2 * (np.sqrt(steps.older * steps.newer) * (1 - correlation)).mean()
    by_motion = np.maximum(0, unexplained - 2 * noise)
    fitted = receivers + 2  # the phases, the timing and the gain
    by_chance = CHANCE_SIGMAS * fitted * noise * (1 + noise) / steps.entries
    return bool(change - unexplained > JITTER * by_motion + by_chance + SMALLEST_JITTER)


def change_floor(history: Complex) -> float:
    """A bound on `noise`, from the weakest mode of the history in time.

    It is near zero for an exact channel that changes slowly, however rich its fading.
    """
    flat = history.reshape(len(history), -1)
    times, entries = flat.shape
    weakest = np.linalg.eigvalsh(flat @ flat.conj().T)[0] / entries
    # By the Marchenko–Pastur law, noise alone leaves this share of its power in that mode.
    share = (1 - min(1, times / entries) ** 0.5) ** 2
    return max(0.0, float(weakest / (share + TINY)))
