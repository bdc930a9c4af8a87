"""What an eType II PMI holds, and the precoders that it stands for (TS 38.214 §5.2.2.2.5)."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from semcsi.radio.codebook import ramp
from semcsi.radio.types import Array, Complex, Index
from semcsi.reports.standard.beams import orthogonal_beams, oversampling

REFERENCE_AMPLITUDES = (2 ** ((np.arange(16) - 15) / 4)).astype(np.float32)
"""p⁽¹⁾ for each k⁽¹⁾, in steps of 1.5 dB (Table 5.2.2.2.5-2). k⁽¹⁾ = 0 is reserved."""
AMPLITUDES = (2 ** ((np.arange(8) - 7) / 2)).astype(np.float32)
"""p⁽²⁾ for each k⁽²⁾, in steps of 3 dB (Table 5.2.2.2.5-3)."""
PHASES = np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex64)
"""φ for each c."""
CANCELLED = 1e-5
"""The norm below which a layer is taken to be zero in a subband."""


@dataclass(frozen=True)
class Codebook:
    """The sizes of one codebook. The standard always has two polarisations and a bitmap."""

    columns: int
    rows: int
    subbands: int
    """N3."""
    layers: int
    beams: int
    """L, which all layers and polarisations share."""
    delays: int
    """M, the frequency-domain basis vectors that each layer chooses."""
    layer_limit: int
    """K0, the most non-zero coefficients of one layer. All layers together have at most 2·K0."""
    windowed: bool
    """Whether the delays must lie among 2M neighbours, as they must for N3 > 19."""
    max_rank: int = 1
    """The highest rank that the UE may report, which sets the width of K_NZ."""
    polarisations: int = 2
    bitmap: bool = True
    """Without one, no coefficient can be zero."""

    @property
    def rotations(self) -> int:
        return oversampling(self.columns) * oversampling(self.rows)

    @property
    def total_limit(self) -> int:
        return min(self.layers, 2) * self.layer_limit

    @property
    def reach(self) -> int:
        """How many delays a layer chooses from."""
        return 2 * self.delays if self.windowed else self.subbands

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of one PMI's coefficients: [layer, f, i]."""
        return self.layers, self.delays, self.polarisations * self.beams


class Pmi(NamedTuple):
    """A batch of PMIs.

    Coefficient (f, i) is that of the layer's f-th delay, and beam i mod L on polarisation ⌊i / L⌋.
    Where the bitmap has a zero, so have the amplitudes and the phases.
    """

    rotation: Index
    """q1·O2 + q2, [batch]."""
    beams: Index
    """N1·n2 + n1, rising, [batch, L]."""
    window: Index
    """M_initial, from 1 − 2M to 0, [batch]."""
    delays: Index
    """n3, rising from 0, [batch, layer, f]."""
    strongest: Index
    """i*, the coefficient at delay 0 that is exactly 1, [batch, layer]."""
    references: Index
    """k⁽¹⁾, [batch, layer, polarisation]."""
    present: Array
    """The bitmap k⁽³⁾, [batch, layer, f, i]."""
    amplitudes: Index
    """k⁽²⁾, [batch, layer, f, i]."""
    phases: Index
    """c, [batch, layer, f, i]."""


def precoders(pmi: Pmi, codebook: Codebook) -> Complex:
    """The matrices of Table 5.2.2.2.5-5, [batch, subband, port, layer], of total power 1.

    The layers need not be orthogonal.
    """
    batch = len(pmi.beams)
    weights = beam_weights(pmi, codebook).reshape(batch, -1, codebook.beams)
    beams = orthogonal_beams(codebook.columns, codebook.rows)[pmi.rotation[:, None], pmi.beams]
    by_port: Complex = weights @ (beams * np.float32(codebook.layers**-0.5))
    return by_port.reshape(batch, codebook.layers, codebook.subbands, -1).transpose(0, 2, 3, 1)


def beam_weights(pmi: Pmi, codebook: Codebook) -> Complex:
    """p⁽¹⁾ᵢ·Σ_f exp(j2π·t·n3_f / N3)·p⁽²⁾ᵢ_f·φᵢ_f at unit norm, [batch, layer, subband t, i]."""
    references = REFERENCE_AMPLITUDES[pmi.references].repeat(codebook.beams, axis=-1)[:, :, None]
    coefficients = pmi.present * references * AMPLITUDES[pmi.amplitudes] * PHASES[pmi.phases]
    weights: Complex = delay_vectors(codebook.subbands)[pmi.delays].mT @ coefficients
    norms = np.sqrt(np.vecdot(weights, weights).real)
    if (cancelled := norms < CANCELLED).any():
        # The standard divides by zero here. Send the layer's strongest beam.
        sample, layer, _ = np.nonzero(cancelled)
        weights[cancelled] = np.eye(weights.shape[-1])[pmi.strongest[sample, layer]]
        norms[cancelled] = 1
    weights *= 1 / norms[..., None]
    return weights


@lru_cache(maxsize=8)
def delay_vectors(subbands: int) -> Complex:
    """y = exp(j2π·t·n3 / N3), [n3, subband t]."""
    numbers = np.arange(subbands)
    return ramp(numbers / subbands, numbers.astype(float))
