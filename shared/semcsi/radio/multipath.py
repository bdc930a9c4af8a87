"""From multipath taps to frequency responses.

A tap is a response over the antennas with one delay. Delays here are in OFDM symbols, that is
seconds × subcarrier spacing, so that h[k] = Σ tap · exp(−j2π · delay · k).
"""

import numpy as np

from semcsi.radio.codebook import ramp
from semcsi.radio.grid import Grid
from semcsi.radio.types import Complex, Index, Real


def frequency_response(taps: Complex, delays: Real, subcarriers: Index) -> Complex:
    """[batch, antenna, subcarrier] from taps [batch, antenna, tap] and delays [batch, tap]."""
    return taps @ ramp(-delays, subcarriers.astype(float))


def wideband_factor(taps: Complex, delays: Real, grid: Grid) -> Complex:
    """F [batch, antenna, tap] with F Fᴴ = Σ h hᴴ over all subcarriers, without forming h."""
    gap = delays[:, :, None].astype(np.float64) - delays[:, None, :]
    gap -= np.rint(gap)
    count = grid.subcarriers
    dirichlet = count * np.sinc(count * gap) / np.sinc(gap)
    powers, modes = np.linalg.eigh(dirichlet * np.exp(-1j * np.pi * (count - 1) * gap))
    factor: Complex = taps @ (modes * np.sqrt(powers.clip(0))[:, None, :]).astype(np.complex64)
    return factor
