"""The channel quality indicator of TS 38.214 §5.2.2.1, for every scheme alike."""

from functools import cache
from numbers import Integral
from typing import NamedTuple

import numpy as np

from semcsi.radio import miesm
from semcsi.radio.compiled import entry, kernel, record_type
from semcsi.radio.types import Array, Index, Real
from semcsi.reports.cqi_fields import SUBBAND_OFFSETS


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
        *(-7.71, -4.06, 0.19, 4.03, 5.78, 7.89, 9.59, 11.35),
        *(13.38, 15.68, 17.83, 19.51, 21.1, 24.18, 25.49),
    ),
    "64qam": (
        *(-7.38, -5.47, -3.84, -1.56, 0.37, 2.3, 4.03, 5.78),
        *(7.89, 9.59, 11.35, 13.38, 15.68, 17.76, 19.76),
    ),
}
"""The least effective SINR for CQI 1 to 15, from benchmarks/quality/calibrate_cqi.py.

Of all blocks that are sent at one CQI, just under 10% are lost. Most of those are on links just
above the threshold, since LDPC goes from failure to success in a small part of one CQI's range.
"""

ROW = record_type(("modulation", np.int64), ("threshold_db", float), ("efficiency", float))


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
    starts = np.arange(0, sinr.shape[1], subband) if isinstance(subband, Integral) else subband
    flat_db = miesm.effective_sinr_db(sinr, rank, np.asarray(starts))
    cqi = np.empty(flat_db.shape[:2], int)
    _report(flat_db, rows(table), cqi)
    return cqi[:, 0], cqi[:, 1:]


def scheduled_rate(cqi: Index, rank: Index | int, table: str = "256qam") -> Real:
    """rank × the CQI's efficiency in bit/s/Hz: what a gNB that follows the report sends."""
    rate: Real = rows(table)["efficiency"][cqi] * rank
    return rate


@cache
def rows(table: str) -> Array:
    """A table as compiled code reads it, from CQI 0."""
    entries = zip(CQI_TABLES[table].values(), THRESHOLDS_DB[table], strict=True)
    listed = [
        (miesm.MODULATIONS.index(row.bits_per_symbol), threshold_db, row.efficiency)
        for row, threshold_db in entries
    ]
    return np.array([(0, -np.inf, 0), *listed], ROW)


@kernel
def highest(flat_db: Real, loss_db: float, table: Array) -> int:
    """The CQI that effective SINRs [modulation] allow, once `loss_db` is taken off them."""
    for cqi in range(len(table) - 1, 0, -1):
        if flat_db[table[cqi].modulation] - loss_db >= table[cqi].threshold_db:
            return cqi
    return 0


@entry
def _report(flat_db: Real, table: Array, cqi: Index) -> None:
    """Fill `cqi` [batch, 1 + subband] as the gNB will read it."""
    for sample in range(len(cqi)):
        wideband = cqi[sample, 0] = highest(flat_db[sample, 0], 0.0, table)
        for part in range(1, cqi.shape[1]):
            offset = 0
            if flat_db[sample, part, 0] != -np.inf:
                offset = highest(flat_db[sample, part], 0.0, table) - wideband
            cqi[sample, part] = wideband + min(max(offset, SUBBAND_OFFSETS[0]), SUBBAND_OFFSETS[1])
