"""The arrays that the standard allows, and the oversampled DFT beams that both codebooks use."""

from functools import lru_cache

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.codebook import steering
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex
from semcsi.reports.config import ReportConfig
from semcsi.reports.standard.ties import dither

Arrays = tuple[tuple[int, int], ...]

ARRAYS: Arrays = (
    *((2, 1), (2, 2), (4, 1), (3, 2), (6, 1), (4, 2), (8, 1)),
    *((4, 3), (6, 2), (12, 1), (4, 4), (8, 2), (16, 1)),
)
"""(N1, N2) for 4 to 32 ports, TS 38.214 Table 5.2.2.2.1-2."""
LARGE_ARRAYS: Arrays = ((8, 3), (6, 4), (16, 2), (8, 4), (16, 4), (8, 8))
"""Rel-19's (N1, N2) for 48 to 128 ports, TS 38.214 Table 5.2.2.2.5a-1."""
MAX_SUBBANDS = 19
"""The most that TS 38.214 Table 5.2.1.4-2 gives, with a short subband at each edge."""


def check_array(config: ReportConfig, allowed: Arrays, source: str) -> None:
    """Refuse an array that is not among those `allowed` by the clause or table `source`."""
    if config.polarisations != 2:
        raise InputError(f"{config.scheme} needs polarisations=2 (TS 38.214 {source})")
    if (config.columns, config.rows) not in allowed:
        raise InputError(
            f"{config.scheme} has no array with (columns, rows) = {config.columns, config.rows}; "
            f"TS 38.214 {source} allows {', '.join(map(str, allowed))}"
        )


def oversampling(elements: int) -> int:
    """O1 or O2, for an axis with N1 or N2 elements."""
    return 4 if elements > 1 else 1


def dft_beams(columns: int, rows: int) -> Complex:
    """v(l, m) = exp(j2π·(l·column / O1N1 + m·row / O2N2)) / √(N1N2), [l, m, element].

    An element's number is column · rows + row (TS 38.214 §5.2.2.2.1).
    """
    across, up = oversampling(columns) * columns, oversampling(rows) * rows
    l, m = np.indices((across, up))  # noqa: E741
    beams = steering(l / across, m / up, Panel(columns, rows, 1))
    return beams * np.float32((columns * rows) ** -0.5)


@lru_cache(maxsize=8)
def orthogonal_beams(columns: int, rows: int) -> Complex:
    """The DFT beams as orthonormal bases, [rotation, beam, element] (TS 38.214 §5.2.2.2.3).

    Rotation q1·O2 + q2 and beam N1·n2 + n1 is v(O1·n1 + q1, O2·n2 + q2).
    """
    size = columns * rows
    split = dft_beams(columns, rows).reshape(columns, oversampling(columns), rows, -1, size)
    bases = split.transpose(1, 3, 2, 0, 4).reshape(-1, size, size)
    bases.flags.writeable = False
    return bases


def by_element(vectors: Complex, elements: int) -> Complex:
    """[batch, subband, port, mode] as a search takes it: dithered, and with a column for each mode,
    polarisation and subband in that order, [batch, element, column].
    """
    batch, subbands, ports, count = vectors.shape
    dithered = (vectors * dither(subbands, ports)).reshape(batch, subbands, -1, elements, count)
    columns = np.ascontiguousarray(dithered.transpose(0, 3, 4, 2, 1), np.complex64)
    return columns.reshape(batch, elements, -1)
