"""The oversampled DFT codebook, and beam powers."""

from functools import cache

import numpy as np

from semcsi.radio.grid import Grid
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Real


def ramp(cycles: Real, positions: Real) -> Complex:
    """exp(j2π · cycles · position), complex64 [*cycles.shape, position]."""
    turns = np.multiply.outer(cycles.astype(np.float64), positions)
    # Whole turns go first, so that float32, whose sine is much faster, is exact enough.
    angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    phasors = np.empty(angle.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angle), np.sin(angle)
    return phasors


def steering(u: Real, v: Real, array: Grid | Panel) -> Complex:
    """Responses [..., antenna] of one polarisation, for u cycles a column and v cycles a row.

    Their entries have size 1.
    """
    across = ramp(u, np.arange(array.columns, dtype=float))
    up = ramp(v, np.arange(array.rows, dtype=float))
    return (across[..., :, None] * up[..., None, :]).reshape(*u.shape, array.columns * array.rows)


@cache
def codebook(grid: Grid) -> Complex:
    """The beams a(p, q), [beam, antenna], with unit-norm rows. A precoder is a row's conjugate."""
    across, up = grid.beam_shape
    p, q = np.divmod(np.arange(grid.beams), up)
    beams: Complex = steering(p / across, q / up, grid) / np.float32(np.sqrt(grid.antennas))
    beams.flags.writeable = False
    return beams


def beam_powers(channel: Complex, grid: Grid) -> Real:
    """Mean received power of each beam, mean_n |aᴴ h[n]|², [batch, beam].

    Args:
        channel: [batch, antenna, subcarrier], in a unit whose square fits the dtype.
    """
    received = codebook(grid).conj() @ channel
    parts = received.view(received.real.dtype)
    powers: Real = np.einsum("bkn,bkn->bk", parts, parts) / channel.shape[-1]
    return powers
