"""The channel quality indicator of TS 38.214 §5.2.2.1, for every scheme alike.

One codeword spans all layers and tones. Their SINRs are reduced to one by the mean mutual
information of a coded bit (MIESM), which depends on the modulation.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from semcsi.radio.types import Index, Real


class CqiEntry(NamedTuple):
    bits_per_symbol: int
    """2 for QPSK, up to 8 for 256-QAM."""
    code_rate: float

    @property
    def efficiency(self) -> float:
        """Information bits for each symbol of each layer."""
        return self.bits_per_symbol * self.code_rate


def _table(rates: dict[int, tuple[int, ...]]) -> dict[int, CqiEntry]:
    """From each modulation's code rates × 1024."""
    entries = [CqiEntry(bits, rate / 1024) for bits in rates for rate in rates[bits]]
    return dict(enumerate(entries, start=1))


CQI_TABLES = {
    "256qam": _table(
        {
            2: (78, 193, 449),
            4: (378, 490, 616),
            6: (466, 567, 666, 772, 873),
            8: (711, 797, 885, 948),
        }
    ),
    "64qam": _table(
        {
            2: (78, 120, 193, 308, 449, 602),
            4: (378, 490, 616),
            6: (466, 567, 666, 772, 873, 948),
        }
    ),
}
"""CQI 1 to 15 of Tables 5.2.2.1-3 and -2. CQI 0 means that none of them would get through."""
CQI_TABLE = CQI_TABLES["256qam"]

THRESHOLDS_DB = {
    "256qam": (
        *(-7.42, -3.99, 0.23, 4.07, 5.91, 7.69, 9.62, 11.28),
        *(13.33, 15.7, 17.9, 19.46, 21.4, 24.11, 25.67),
    ),
    "64qam": (
        *(-7.02, -5.56, -3.74, -1.8, 0.42, 2.23, 4.07, 5.91),
        *(7.69, 9.62, 11.28, 13.33, 15.7, 17.83, 19.83),
    ),
}
"""The least effective SINR for CQI 1 to 15, from benchmarks/quality/calibrate_cqi.py.

Of all blocks that are sent at one CQI, just under 10% are lost. Most of those are on links just
above the threshold, since LDPC goes from failure to success in a small part of one CQI's range.
"""

WIDEBAND_BITS, SUBBAND_BITS = 4, 2
SUBBAND_OFFSETS = -1, 2
"""The least and most that a subband's two bits can add to the wideband CQI (Table 5.2.2.1-1)."""
MODULATIONS = 2, 4, 6, 8
"""Bits for each symbol, in the order of the last axis of effective SINRs."""
STEP_DB = 0.5
GRID_DB = np.arange(-30, 40 + STEP_DB, STEP_DB)
GRID_RANGE = 10 ** (GRID_DB[0] / 10), 10 ** (GRID_DB[-1] / 10)


def cqi_bits(subbands: int) -> int:
    """What a wideband CQI and any subbands' offsets take to send (TS 38.212 §6.3.2.1.2)."""
    return WIDEBAND_BITS + (SUBBAND_BITS * subbands if subbands > 1 else 0)


def measure(
    sinr: Real, rank: Index, subband: int | Index, table: str = "256qam"
) -> tuple[Index, Index]:
    """The highest CQI whose threshold is met: wideband [batch], and [batch, subband].

    The subbands' are those that the gNB reads, so they lie from 1 below the wideband CQI to 2
    above it. A subband at the lower end may be worse than it says. One that was not measured has
    the wideband CQI.

    Args:
        sinr: after the receiver, as a ratio, [batch, tone, layer]. A tone on which every layer has
            exactly zero was not measured, and does not count.
        rank: how many of the layers are sent, [batch].
        subband: tones in a subband, or the first tone of each.
    """
    starts = subband if np.ndim(subband) else np.arange(0, sinr.shape[1], subband)
    sums = np.add.reduceat(_information(sinr, rank), starts, axis=1)
    counts = np.add.reduceat(sinr.any(axis=2), starts, axis=1, dtype=int)
    # The whole band goes first, and the subbands after it.
    sums = np.concatenate([sums.sum(axis=1, keepdims=True), sums], axis=1)
    counts = np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
    cqi = highest(_flat_db(sums / np.maximum(counts, 1)[..., None]), table)
    wideband = cqi[:, :1]
    offsets = (cqi[:, 1:] - wideband).clip(*SUBBAND_OFFSETS) * (counts[:, 1:] > 0)
    return wideband[:, 0], wideband + offsets


def effective_sinr_db(sinr: Real, rank: Index) -> Real:
    """The flat SINR that carries as much with each modulation, [batch, modulation].

    The arguments are those of `measure`.
    """
    counts = np.maximum(sinr.any(axis=2).sum(axis=1), 1)
    return _flat_db(_information(sinr, rank).sum(axis=1) / counts[:, None])


def highest(effective_db: Real, table: str) -> Index:
    """The CQI [...] that effective SINRs [..., modulation] allow."""
    modulations, thresholds_db, indices = _columns(table)
    cqi: Index = ((effective_db[..., modulations] >= thresholds_db) * indices).max(axis=-1)
    return cqi


def scheduled_rate(cqi: Index, rank: Index | int, table: str = "256qam") -> Real:
    """rank × the CQI's efficiency in bit/s/Hz: what a gNB that follows the report sends."""
    return _efficiencies(table)[cqi] * rank


def _flat_db(information: Real) -> Real:
    """The inverse of `bit_information`, for [..., modulation]."""
    flat_db = np.empty(information.shape)
    for place, bits in enumerate(MODULATIONS):
        flat_db[..., place] = np.interp(information[..., place], bit_information(bits), GRID_DB)
    return flat_db


def _information(sinr: Real, rank: Index) -> Real:
    """The mean over the layers that are sent, [batch, tone, modulation]; 0 where the SINR is."""
    # The grid is even, so one look-up serves all modulations with no search.
    place = (10 * np.log10(sinr.clip(*GRID_RANGE)) - GRID_DB[0]) / STEP_DB
    below = place.astype(int)
    values, slopes = _curves()
    each = values.take(below, axis=0) + slopes.take(below, axis=0) * (place - below)[..., None]
    sent = (sinr > 0) & (np.arange(sinr.shape[2]) < rank[:, None, None])
    mean: Real = np.einsum("btl,btlm->btm", sent / rank[:, None, None], each)
    return mean


@cache
def _curves() -> tuple[Real, Real]:
    """`bit_information` as [SINR, modulation], and its rise to the next SINR."""
    values = np.column_stack([bit_information(bits) for bits in MODULATIONS])
    return values, np.diff(values, axis=0, append=values[-1:])


@cache
def _columns(table: str) -> tuple[Index, Real, Index]:
    """For each row of a table: the place of its modulation, its threshold, and its CQI."""
    places = [MODULATIONS.index(entry.bits_per_symbol) for entry in CQI_TABLES[table].values()]
    return np.array(places), np.array(THRESHOLDS_DB[table]), np.array(list(CQI_TABLES[table]))


@cache
def _efficiencies(table: str) -> Real:
    return np.array([0, *(entry.efficiency for entry in CQI_TABLES[table].values())])


@cache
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
