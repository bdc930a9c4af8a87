"""The channel quality indicator of TS 38.214 §5.2.2.1, for every scheme alike.

One codeword spans all layers and tones. Their SINRs are reduced to one by the mean mutual
information of a coded bit (MIESM), which depends on the modulation.
"""

from functools import lru_cache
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


CQI_TABLE = {
    cqi: CqiEntry(bits_per_symbol, rate / 1024)
    for cqi, (bits_per_symbol, rate) in enumerate(
        [
            *((2, 78), (2, 193), (2, 449)),
            *((4, 378), (4, 490), (4, 616)),
            *((6, 466), (6, 567), (6, 666), (6, 772), (6, 873)),
            *((8, 711), (8, 797), (8, 885), (8, 948)),
        ],
        start=1,
    )
}
"""CQI 1 to 15 of the 256-QAM table, 5.2.2.1-3. CQI 0 means that none of them would get through."""

THRESHOLDS_DB = (
    *(-7.6, -4.12, 0.13, 4.0, 5.85, 7.64, 9.57, 11.23),
    *(13.26, 15.62, 17.81, 19.37, 21.31, 23.99, 25.58),
)
"""The least effective SINR for CQI 1 to 15, from benchmarks/quality/calibrate_cqi.py.

Of all blocks that are sent at one CQI, just under 10% are lost. Most of those are on links just
above the threshold, since LDPC goes from failure to success in a small part of one CQI's range.
"""

WIDEBAND_BITS, SUBBAND_BITS = 4, 2
SUBBAND_OFFSETS = -1, 2
"""The least and most that a subband's two bits can add to the wideband CQI (Table 5.2.2.1-1)."""
GRID_DB = np.arange(-30, 40.25, 0.5)


def cqi_bits(subbands: int) -> int:
    """What a wideband CQI and its subbands' offsets take to send (TS 38.212 §6.3.2.1.2)."""
    return WIDEBAND_BITS + SUBBAND_BITS * subbands


def measure(sinr: Real, rank: Index, subband: int) -> tuple[Index, Index]:
    """The highest CQI whose threshold is met: wideband [batch], and [batch, subband].

    The subbands' are those that the gNB reads, so they lie from 1 below the wideband CQI to 2
    above it. A subband at the lower end may be worse than it says.

    Args:
        sinr: after the receiver, as a ratio, [batch, tone, layer].
        rank: how many of the layers are sent, [batch].
        subband: tones in a subband.
    """
    tones = sinr.shape[1]
    starts = np.arange(0, tones, subband)
    widths = np.diff(starts, append=tones)
    means = {}
    for bits in {entry.bits_per_symbol for entry in CQI_TABLE.values()}:
        sums = np.add.reduceat(_information(sinr, rank, bits), starts, axis=1)
        means[bits] = np.column_stack([sums.sum(axis=1) / tones, sums / widths])
    highest = np.zeros((len(sinr), 1 + len(starts)), int)
    for (cqi, (bits, _)), threshold_db in zip(CQI_TABLE.items(), THRESHOLDS_DB, strict=True):
        highest[means[bits] >= np.interp(threshold_db, GRID_DB, bit_information(bits))] = cqi
    wideband = highest[:, :1]
    return wideband[:, 0], wideband + (highest[:, 1:] - wideband).clip(*SUBBAND_OFFSETS)


def effective_sinr_db(sinr: Real, rank: Index, bits_per_symbol: int) -> Real:
    """The flat SINR [batch] that carries as much with this modulation; see `measure`."""
    mean = _information(sinr, rank, bits_per_symbol).mean(axis=1)
    flat_db: Real = np.interp(mean, bit_information(bits_per_symbol), GRID_DB)
    return flat_db


def _information(sinr: Real, rank: Index, bits_per_symbol: int) -> Real:
    """The mean over the layers that are sent, [batch, tone]."""
    each = np.interp(10 * np.log10(sinr + 1e-30), GRID_DB, bit_information(bits_per_symbol))
    sent = np.arange(sinr.shape[2]) < rank[:, None, None]
    mean: Real = (each * sent).sum(axis=2) / rank[:, None]
    return mean


@lru_cache(maxsize=4)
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
