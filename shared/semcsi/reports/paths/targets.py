"""What the encoder fits its paths to: weighted eigenvectors, or some tones of the channel."""

import math
from typing import NamedTuple

import numpy as np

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
    count = _whole_blocks(OVERSAMPLING * subbands) if subbands > 1 else 1
    return _packed(
        given.reshape(batch, subbands, rank * polarisations, -1),
        (np.arange(subbands) - (subbands - 1) / 2)[None].repeat(batch, 0),
        ((np.arange(count) - count // 2) / count)[None].repeat(batch, 0),
        (share[..., 0] == 0).sum(1) / subbands,
    )


def of_channel(channel: Complex, polarisations: int, bits: int) -> Targets:
    """From [batch, rx, port, tone]."""
    batch, receivers, ports, tones = channel.shape
    branches = channel.reshape(batch, receivers * polarisations, -1, tones)
    measured = branches.any(axis=(1, 2))
    count = min(tones, max(ENTRIES * polarisations // ports, MIN_TONES))
    chosen = np.array([_some_tones(heard, count) for heard in measured])
    return _packed(
        branches[np.arange(batch)[:, None], :, :, chosen],
        chosen - (tones - 1) / 2,
        _strongest_delays(channel, bits),
        1 - measured.sum(1) / tones,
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


def _strongest_delays(channel: Complex, bits: int) -> Real:
    """[batch, delay], from each sample's power-delay profile."""
    batch, _, _, tones = channel.shape
    if tones == 1:
        return np.zeros((batch, 1))
    wanted = _whole_blocks(min(max(bits / BITS_PER_DELAY, tones / TONES_PER_DELAY), MAX_DELAYS))
    size = _whole_blocks(OVERSAMPLING * tones)
    if size > wanted:
        size = max(math.ceil(OVERSAMPLING * tones / 8) * 8, wanted)
    # The window keeps a strong path's side lobes from crowding out the weak paths.
    window = np.hamming(tones).astype(np.float32)
    spectra = np.fft.fft(channel.reshape(batch, -1, tones) * window, size)
    profile = np.vecdot(spectra, spectra, axis=1).real
    delays: Real = np.fft.fftfreq(size)[np.argsort(-profile, stable=True)[:, :wanted]]
    return delays


def _whole_blocks(count: float) -> int:
    return math.ceil(count / BLOCK) * BLOCK


def _packed(given: Complex, *others: Real) -> Targets:
    """In the one form that the search is compiled for."""
    reals = (np.ascontiguousarray(other, np.float32) for other in others)
    return Targets(np.ascontiguousarray(given, np.complex64), *reals)
