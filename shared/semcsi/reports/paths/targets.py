"""What the encoder fits its paths to: weighted eigenvectors, or some tones of the channel."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Array, Complex, Index, Real
from semcsi.reports.config import MAX_SUBBANDS
from semcsi.reports.paths.spectrum import OVERSAMPLING
from semcsi.reports.paths.waves import BLOCK

# Under `rate` a mode's power counts as (λ/λ₁) to this exponent. 1 would keep the most energy, and 0
# would suit a rate that is all logarithm.
EMPHASIS = 0.7
NEGLIGIBLE = 1e-5  # of the strongest mode's power: no more than rounding leaves
TINY = np.float32(1e-37)

# A channel is fitted on this many entries of a branch, but on no fewer tones than there are PRBs.
ENTRIES, MIN_TONES = 8192, MAX_SUBBANDS
# Paths are sought among a channel's strongest delays: one for so many bits, or so many tones.
BITS_PER_DELAY, TONES_PER_DELAY, MAX_DELAYS = 16, 3, 256
FFT_FACTOR = 8  # of the FFT's size, which makes it quick


class Targets(NamedTuple):
    given: Complex
    """[batch, tone, branch, element], zero on a tone that was not measured."""
    tones: Real
    """[batch, tone]: where each lies, counted from the middle of the band."""
    delays: Real
    """[batch, delay]: those at which to look for paths, in cycles per tone."""
    gaps: Real
    """[batch]: the share of the band that was not measured."""


def of_modes(modes: Modes, polarisations: int, rank: int, subspace: bool) -> Targets:
    """Each subband's strongest eigenvectors, weighted for the objective."""
    batch, subbands = modes.powers.shape[:2]
    share = modes.powers[..., :rank] / (modes.powers[..., :1] + TINY)
    weights = (share > NEGLIGIBLE) * share ** (EMPHASIS / 2 if subspace else 0)
    given = modes.vectors[..., :rank].swapaxes(2, 3) * weights[..., None]
    tones, delays = _subbands_and_delays(subbands)
    return _packed(
        given.reshape(batch, subbands, rank * polarisations, -1),
        tones.repeat(batch, 0),
        delays.repeat(batch, 0),
        (share[..., 0] == 0).sum(1) / subbands,
    )


@lru_cache(maxsize=16)
def _subbands_and_delays(subbands: int) -> tuple[Real, Real]:
    """Each [1, n]. The target is turned as the fit goes on, so any delay may come to matter."""
    count = _whole_blocks(OVERSAMPLING * subbands) if subbands > 1 else 1
    delays = (np.arange(count) - count // 2) / count
    return (np.arange(subbands) - (subbands - 1) / 2)[None], delays[None]


def of_channel(channel: Complex, polarisations: int, bits: int) -> Targets:
    """From [batch, rx, port, tone]."""
    batch, receivers, ports, tones = channel.shape
    branches = channel.reshape(batch, receivers * polarisations, -1, tones)
    measured: Array = np.asarray(branches.any(axis=(1, 2)))
    count = min(tones, max(ENTRIES * polarisations // ports, MIN_TONES))
    chosen = np.array([_some_tones(heard, count) for heard in measured])
    gaps = 1 - measured.sum(1) / tones
    return _packed(
        branches[np.arange(batch)[:, None], :, :, chosen],
        chosen - (tones - 1) / 2,
        _strongest_delays(channel, bits, gaps),
        gaps,
    )


def _some_tones(measured: Array, count: int) -> Index:
    """All the measured tones and some others, or one from each of `count` groups of them.

    Evenly spaced ones would make long delays look like short ones.
    """
    heard = np.flatnonzero(measured)
    if len(heard) <= count:
        return np.argsort(~measured, stable=True)[:count]
    edges = np.arange(count + 1) * len(heard) // count
    return heard[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def _strongest_delays(channel: Complex, bits: int, gaps: Real) -> Real:
    """[batch, delay], from each sample's power-delay profile."""
    batch, _, _, tones = channel.shape
    if tones == 1:
        return np.zeros((batch, 1))
    wanted = _whole_blocks(min(max(bits / BITS_PER_DELAY, tones / TONES_PER_DELAY), MAX_DELAYS))
    wanted = min(wanted, _whole_blocks(OVERSAMPLING * tones))
    size = max(math.ceil(OVERSAMPLING * tones / FFT_FACTOR) * FFT_FACTOR, wanted)
    # The window keeps a strong path's side lobes from crowding out the weak paths.
    window = np.hamming(tones).astype(np.float32)
    spectra = np.fft.fft(channel.reshape(batch, -1, tones) * window, size)
    profile = (spectra.real**2 + spectra.imag**2).sum(axis=1)
    delays = np.fft.fftfreq(size)
    profile *= (1 - 2 * gaps[:, None] * abs(delays)) ** 2  # the preference of `spectrum.aim`
    strongest: Real = delays[np.argsort(-profile, stable=True)[:, :wanted]]
    return strongest


def _whole_blocks(count: float) -> int:
    return math.ceil(count / BLOCK) * BLOCK


def _packed(given: Complex, tones: Real, delays: Real, gaps: Real) -> Targets:
    """In the one form that the search is compiled for."""
    if (gaps == 1).any() or not np.isfinite(given.sum()):
        raise InputError("a sample is all zero, or has NaN or Inf")
    reals = (np.ascontiguousarray(values, np.float32) for values in (tones, delays, gaps))
    return Targets(np.ascontiguousarray(given, np.complex64), *reals)
