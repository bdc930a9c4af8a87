"""The precoders of the Type I single-panel codebook in mode 1 (TS 38.214 §5.2.2.2.1).

Every layer is [a; φ·a] / √2, where a is a beam across one polarisation and φ is 1, j, −1 or −j.
The wideband indices i1 choose each layer's beam, and a subband's i2 chooses the co-phases.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from semcsi.radio.types import Complex, Index
from semcsi.reports.standard.beams import dft_beams, oversampling

COPHASES = np.array([1, 1j, -1, -1j], np.complex64)
OPPOSED = {1: (0,), 2: (0, 1), 3: (0, 0, 1), 4: (0, 0, 1, 1)}
"""For each rank, the layers that take −φ in place of φ (Tables 5.2.2.2.1-5 to -8)."""


class Codebook(NamedTuple):
    beams: Complex
    """Unit vectors, [beam, element]."""
    layer_beams: Index
    """Which beam each layer has, [i1, layer]. A flat i1 counts through i11, i12 and i13."""
    cophases: Complex
    """Each layer's φ, [i2, layer]."""
    precoders: Complex
    """Of power 1, [i11, i12, i13, i2, port, layer]."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values i11, i12, i13 and i2 have."""
        return self.precoders.shape[:4]


@lru_cache(maxsize=16)
def codebook_for(columns: int, rows: int, layers: int) -> Codebook:
    """Tables 5.2.2.2.1-5 to -8. Table 5.2.2.2.1-1, for two ports, is their case of one element."""
    cophases = COPHASES[np.arange(4 if layers == 1 else 2)[:, None] + 2 * np.array(OPPOSED[layers])]
    second = np.arange(layers) % 2  # The layers alternate between two beams.
    if layers > 2 and 2 * columns * rows >= 16:
        # Both halves of the array have the same beam ṽ, and the second is turned by ±θ.
        half = dft_beams(columns // 2, rows)[:, :, None]
        turned = half * np.exp(1j * np.pi * np.arange(8) / 4)[:, None]
        beams = np.concatenate(np.broadcast_arrays(half, turned), axis=-1) / np.sqrt(2)
        numbers = np.arange(prod(beams.shape[:3])).reshape(beams.shape[:3])
        layer_beams = numbers[:, :, np.arange(4)[:, None] + 4 * second]
    else:
        beams = dft_beams(columns, rows)
        i11, i12, _, _ = np.indices((*beams.shape[:2], 1, 1), sparse=True)
        k1, k2 = np.transpose(_offsets(columns, rows, layers))[..., None] * second
        shifted = i11 + oversampling(columns) * k1, i12 + oversampling(rows) * k2
        layer_beams = np.ravel_multi_index(shifted, beams.shape[:2], mode="wrap")
    beams = beams.reshape(-1, columns * rows).astype(np.complex64)
    first = beams[layer_beams].mT[..., None, :, :] * (2 * layers) ** -0.5
    precoders = np.concatenate(np.broadcast_arrays(first, first * cophases[:, None]), axis=-2)
    flat = np.ascontiguousarray(layer_beams.reshape(-1, layers))
    return Codebook(beams, flat, cophases, np.ascontiguousarray(precoders))


def _offsets(columns: int, rows: int, layers: int) -> list[tuple[int, int]]:
    """(k1 / O1, k2 / O2) of the second beam for each i13 (Tables 5.2.2.2.1-3 and -4)."""
    if layers == 1:
        return [(0, 0)]
    if layers == 2 and rows == 1:
        return [(k1, 0) for k1 in range(min(columns, 4))]
    if layers == 2:
        return [(0, 0), (1, 0), (0, 1), (1, 1) if columns == rows else (2, 0)]
    if rows == 1:
        return [(k1, 0) for k1 in range(1, min(columns, 5))]
    return [(1, 0), (0, 1), (1, 1), (2, 0)][: columns + 1]
