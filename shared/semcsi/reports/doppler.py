"""A filter for each series in time, from the Doppler spectrum that the series itself shows.

Matrices here are [time, time, bin]: with the bins last, NumPy runs along them in one call. Doppler
shifts are in cycles a period.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from semcsi.radio import hermitian
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.denoising import wiener_gain

DOPPLERS_PER_SAMPLE = 8
MOTION = 0.15, 0.6  # change beyond the noise, over it: from a UE at rest to one surely moving
AMPLE_CHANGES = 32  # seen in a bin; fewer exceed the noise by chance more easily
LOADING = 1e-4  # of a bin's power; keeps the matrices invertible without noise
MIN_SIGNAL = 0.01  # of a bin's power, however much of it seems to be noise
HOLD_ONSET = 3  # the present's share of a prediction is this power of what cannot be foreseen
SAMPLING_LIMIT = 0.47  # the shifts from here to ½ are taken to be at the limit
FOLDING = 0.25, 0.5  # density at the limit over the mean, from a spectrum within it to one beyond
FOLD_REACH = 0.5  # the chance that a shift f was folded grows as this power of |f|
TINY = 1e-12


def mix(series: Complex) -> Complex:
    """Turn each wave exp(jφ[t]), with t counted from the middle, into the real cos φ + sin φ.

    The mix is unitary, and a stationary series then has a real covariance, which is far cheaper.
    It is symmetric too, so it also turns taps for the mixed series into taps for the plain one.
    """
    mixed: Complex = series * np.complex64(0.5 - 0.5j) + series[::-1] * np.complex64(0.5 + 0.5j)
    return mixed


def covariance_of(series: Complex) -> Real:
    """Of the mixed series of each bin, from [time, look, bin]."""
    mixed = mix(series)
    parts = np.concatenate([mixed.real, mixed.imag], axis=1)
    covariance: Real = np.einsum("ilb,jlb->ijb", parts, parts).astype(float) / series.shape[1]
    return covariance


def fit_taps(covariance: Real, looks: int, counts: Real, noise: float, ahead: float) -> Complex:
    """The predictor's taps [time, bin]; or, as far as noise explains all change, an average's.

    Noise gives a UE that stands still a small false Doppler, whose error grows with `ahead`. The
    average follows the one shift that all bins share best, such as a frequency offset.

    Args:
        covariance: of the mixed series, over `looks` looks.
        counts: how many bins each of its matrices stands for.
    """
    times = len(covariance)
    dopplers = _dopplers(times)
    total = covariance.trace()
    signal = (total / times - noise).clip(TINY)
    weights = signal / signal.sum()
    offset = dopplers.quadratic_form(covariance @ weights).argmax()
    wave = dopplers.waves[:, offset]
    along = wave @ np.tensordot(wave, covariance, 1) / times
    excess = weights @ (total - along) / (times - 1) / (noise + TINY) - 1
    evidence = np.sqrt(min(1, looks * (times - 1) / AMPLE_CHANGES))
    moving = np.interp(excess * evidence, MOTION, (0, 1))
    turn = np.exp(2j * np.pi * dopplers.shifts[offset] * ((times - 1) / 2 + ahead))
    average = np.outer(turn * wave / times, wiener_gain(along, noise, looks))
    taps: Complex = (1 - moving) * average
    if moving:
        taps += moving * _predictor_taps(covariance, counts, noise, ahead)
    return mix(taps.astype(np.complex64))


@dataclass(frozen=True)
class _Dopplers:
    """A grid of shifts |f| ≤ ½, and the mixed wave a(f) of each."""

    shifts: Real
    waves: Real
    """[time, shift]."""
    outer: Real
    """a(f)·a(f)ᵀ, as [time · time, shift]."""

    def covariance(self, spectrum: Real) -> Real:
        """Σ_f p(f)·a(f)·a(f)ᵀ, from p [shift, bin]."""
        times = len(self.waves)
        return (self.outer @ spectrum).reshape(times, times, -1)

    def quadratic_form(self, matrix: Real) -> Real:
        """a(f)ᵀ·M·a(f), as [shift, bin]."""
        form: Real = self.outer.T @ matrix.reshape(len(self.outer), -1)
        return form

    def correlation(self, spectrum: Real, turns: Complex) -> Complex:
        """Of the series with the value in which each wave has turned on from the last estimate."""
        last = np.exp(1j * np.pi * self.shifts * (len(self.waves) - 1))
        later = self.waves * (last * turns)
        real, imag = np.stack([later.real, later.imag]) @ spectrum
        correlation: Complex = real + 1j * imag
        return correlation


@lru_cache(maxsize=8)
def _dopplers(times: int) -> _Dopplers:
    shifts = np.fft.fftfreq(DOPPLERS_PER_SAMPLE * times)
    phases = 2 * np.pi * np.outer(np.arange(times) - (times - 1) / 2, shifts)
    waves = np.cos(phases) + np.sin(phases)
    return _Dopplers(shifts, waves, (waves[:, None] * waves).reshape(times**2, -1))


def _predictor_taps(covariance: Real, counts: Real, noise: float, ahead: float) -> Complex:
    """Taps w [time, bin] for which Σ_t w[t]·x[t] is the channel `ahead` past the last estimate.

    The LMMSE estimate leaves out what cannot be foreseen, so it would lower the rank and the CQI.
    That part is best guessed by the channel as it is now, which has its directions and its power.
    """
    dopplers = _dopplers(len(covariance))
    spectrum, inverse = _fit_spectrum(covariance, noise)
    with_later = dopplers.correlation(spectrum, _turns(dopplers.shifts, spectrum, ahead))
    with_now = dopplers.correlation(spectrum, np.ones(1, complex))
    later, now = _product(inverse, with_later), _product(inverse, with_now)

    power_later = np.vdot(with_later, later * counts).real
    power_now = np.vdot(with_now, now * counts).real
    overlap = np.vdot(with_now, later * counts)
    share = (1 - min(1.0, float(power_later / power_now))) ** HOLD_ONSET
    taps: Complex = later + share * np.exp(1j * np.angle(overlap)) * now

    def output_power(taps: Complex) -> float:
        return float(np.vdot(taps * counts, _product(covariance, taps)).real) + TINY

    taps *= np.sqrt(output_power(now) / output_power(taps))
    return taps


def _fit_spectrum(covariance: Real, noise: float) -> tuple[Real, Real]:
    """Each bin's Doppler spectrum p [shift, bin], and R⁻¹ for R = Σ_f p(f)·a(f)·a(f)ᵀ + N·I.

    The spectrum starts as Capon's, squared, and takes one step toward the likeliest for the sample
    covariance S: p ← p · aᵀR⁻¹SR⁻¹a / aᵀR⁻¹a. A spectrum gives the correlation at any lag.
    """
    times = len(covariance)
    dopplers = _dopplers(times)
    power = covariance.trace() / times + TINY
    floor = np.eye(times)[..., None] * (noise + LOADING * power)

    spectrum = 1 / dopplers.quadratic_form(_inverse(covariance + floor / 10)) ** 2
    spectrum *= np.maximum(power - noise, MIN_SIGNAL * power) / spectrum.sum(axis=0)

    inverse = _inverse(dopplers.covariance(spectrum) + floor)
    whitened = np.einsum("ijb,jkb->ikb", np.einsum("ijb,jkb->ikb", inverse, covariance), inverse)
    spectrum *= (dopplers.quadratic_form(whitened) / dopplers.quadratic_form(inverse)).clip(0)

    # The loading counts as a flat part of the spectrum, so that it is not filtered out as noise.
    inverse = _inverse(dopplers.covariance(spectrum) + floor)
    return spectrum + LOADING * power / len(spectrum), inverse


def _turns(shifts: Real, spectrum: Real, ahead: float) -> Complex:
    """The expected exp(j2π·f·ahead) of a wave that is seen at each shift.

    A shift beyond ±½ is seen folded, one cycle lower. That changes nothing a whole number of
    periods later, but turns the wave the wrong way in between. A spectrum that leaves no gap at ±½
    is a sign of it. A wave near ±½ is then as likely folded as not, and one near 0 is not.
    """
    # By amplitude and not power, since one strong cluster says little about the UE's speed.
    density = spectrum @ spectrum.sum(axis=0) ** -0.5
    at_limit = density[abs(shifts) > SAMPLING_LIMIT].mean() / density.mean()
    folded = np.interp(at_limit, FOLDING, (0, 0.5)) * abs(2 * shifts) ** FOLD_REACH
    as_seen = np.exp(2j * np.pi * ahead * shifts)
    unfolded = np.exp(2j * np.pi * ahead * (shifts - np.sign(shifts)))
    turns: Array = (1 - folded) * as_seen + folded * unfolded
    return turns


def _product(matrix: Real, vector: Complex) -> Complex:
    """Each bin's matrix times its vector [time, bin]."""
    product: Complex = (matrix * vector).sum(axis=1)
    return product


def _inverse(matrix: Real) -> Real:
    inverse = matrix.copy()
    hermitian.invert_each(inverse.transpose(2, 0, 1))
    return inverse
