"""The eigenmodes that reports are made from, and the layers that a gNB sends."""

import numpy as np

from semcsi.radio import hermitian
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Complex

NEGLIGIBLE = 1e-6
"""Of a subband's strongest mode's power: no more than float32's rounding leaves."""


def strongest_modes(grouped: Complex, count: int) -> Modes:
    """As `eigenmodes` in single precision, several times as fast and alike on every BLAS.

    Args:
        grouped: complex64 as `by_subband` gives it, of a power near 1.
    """
    batch, subbands, _, _, ports = grouped.shape
    rows = grouped.reshape(batch * subbands, -1, ports)
    adjoint = rows.conj().swapaxes(1, 2)
    wide = rows.shape[1] < ports  # then the smaller Gram matrix has the same modes
    grams = rows @ adjoint if wide else adjoint @ rows
    size = grams.shape[1]
    powers = np.zeros((len(grams), count), np.float32)
    vectors = np.zeros((len(grams), size, count), np.complex64)
    work = np.empty((size + 2, size), complex), np.empty((size + 2, size))
    hermitian.strongest_eigenpairs(grams, powers, vectors, *work)

    present = powers > NEGLIGIBLE * powers[:, :1]
    vectors *= present[:, None]
    powers *= present
    layers = orthonormal(adjoint @ vectors if wide else vectors)
    return Modes(layers.reshape(batch, subbands, ports, -1), powers.reshape(batch, subbands, -1))


def orthonormal(layers: Complex) -> Complex:
    """The columns of [..., port, layer] made orthonormal, first to last, as complex64.

    One that is zero or depends on the others gets a direction, unless the first is zero.
    """
    result = np.array(layers, np.complex64, order="C")
    ports, count = result.shape[-2:]
    hermitian.orthonormalise(result.reshape(-1, ports, count), np.empty((count, ports), complex))
    return result
