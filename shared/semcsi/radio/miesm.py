"""One effective SINR for a codeword that spans many layers and tones.

It is the flat SINR at which a coded bit carries the same mean mutual information (MIESM), and so
depends on the modulation.
"""

from functools import cache

import numpy as np

from semcsi.radio.compiled import entry, kernel
from semcsi.radio.types import Index, Real

MODULATIONS = 2, 4, 6, 8
"""Bits for each symbol, in the order of the last axis of effective SINRs."""
LOWEST_DB, HIGHEST_DB, STEP_DB = -30.0, 40.0, 0.5
GRID_DB = np.arange(LOWEST_DB, HIGHEST_DB + STEP_DB, STEP_DB)
NO_SUBBANDS = np.zeros(0, int)


def effective_sinr_db(sinr: Real, rank: Index, starts: Index = NO_SUBBANDS) -> Real:
    """[batch, 1 + subband, modulation], with the whole band first; −inf where none is measured.

    Args:
        sinr: as a ratio, [batch, tone, layer]. A tone on which every layer has exactly zero was
            not measured, and does not count.
        rank: how many of the layers are sent, [batch].
        starts: the first tone of each subband.
    """
    result = np.zeros((len(sinr), 1 + len(starts), len(MODULATIONS)))
    integers = np.ascontiguousarray(rank, int), np.ascontiguousarray(starts, int)
    _reduce(np.ascontiguousarray(sinr, float), *integers, _curves(), result)
    return result


@entry
def _reduce(sinr: Real, rank: Index, starts: Index, curves: Real, result: Real) -> None:
    tones = sinr.shape[1]
    for sample in range(len(sinr)):
        layers, band = rank[sample], result[sample, 0]
        if not len(starts):
            count = _add_information(sinr[sample], layers, curves, band)
        else:
            count = 0
            for index in range(len(starts)):
                stop = starts[index + 1] if index + 1 < len(starts) else tones
                subband = result[sample, 1 + index]
                own = _add_information(sinr[sample, starts[index] : stop], layers, curves, subband)
                count += own
                for modulation in range(len(band)):
                    band[modulation] += subband[modulation]
                _to_flat_db(subband, own, curves)
        _to_flat_db(band, count, curves)


@kernel
def _add_information(sinr: Real, layers: int, curves: Real, sums: Real) -> int:
    """Add the measured entries of [tone, layer] to `sums` [modulation], and count them."""
    count, last = 0, curves.shape[1] - 1
    for tone in range(len(sinr)):
        total = 0.0
        for layer in range(sinr.shape[1]):
            total += sinr[tone, layer]
        if total == 0:
            continue
        count += layers
        for layer in range(layers):
            place = min(max((10 * np.log10(sinr[tone, layer]) - LOWEST_DB) / STEP_DB, 0), last)
            below = min(int(place), last - 1)
            for modulation in range(len(sums)):
                low, high = curves[modulation, below], curves[modulation, below + 1]
                sums[modulation] += low + (high - low) * (place - below)
    return count


@kernel
def _to_flat_db(sums: Real, count: int, curves: Real) -> None:
    """In place, from the sum of `count` entries' information to the SINR that has their mean."""
    for modulation in range(len(sums)):
        if count == 0:
            sums[modulation] = -np.inf
            continue
        mean, curve = sums[modulation] / count, curves[modulation]
        below, above = 0, len(curve) - 1
        while above - below > 1:
            middle = (below + above) // 2
            if curve[middle] <= mean:
                below = middle
            else:
                above = middle
        rise = curve[above] - curve[below]
        fraction = (mean - curve[below]) / rise if rise > 0 else 1.0  # the curves end flat
        sums[modulation] = LOWEST_DB + STEP_DB * (below + fraction)


@cache
def _curves() -> Real:
    return np.stack([bit_information(bits) for bits in MODULATIONS])


def bit_information(bits_per_symbol: int) -> Real:
    """The mutual information of one bit of Gray-coded QAM at each SINR of GRID_DB, 0 to 1.

    I = 1 − E log2(Σ_x p(y | x) / Σ_{x with the bit that was sent} p(y | x)). Square QAM is two
    independent PAMs, and the mean over the noise is taken by Gauss–Hermite quadrature.
    """
    bits = bits_per_symbol // 2
    numbers = np.arange(2**bits)
    levels = numbers - numbers.mean()
    labels = (numbers ^ numbers >> 1) >> np.arange(bits)[:, None] & 1
    same = labels[:, :, None] == labels[:, None]  # [bit, sent, x]
    noise, weights = np.polynomial.hermite_e.hermegauss(24)
    distances = np.multiply.outer(10 ** (GRID_DB / 20), levels[:, None] - levels) / levels.std()
    likelihoods = np.exp(-((distances[:, None] + noise[:, None, None]) ** 2) / 2)
    agreeing = np.einsum("gnsx,bsx->bgns", likelihoods, same)
    doubt = np.log2(likelihoods.sum(axis=-1) / agreeing).mean(axis=(0, 3))
    information: Real = 1 - doubt @ weights / weights.sum()
    return information
