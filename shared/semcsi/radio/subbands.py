"""Subbands of a MIMO channel, and their eigenmodes."""

from typing import Any, NamedTuple

import numpy as np

from semcsi.radio.axes import as_array
from semcsi.radio.types import Complex, Index, Real


class Modes(NamedTuple):
    """Each subband's strongest eigenmodes, as a scheme's `encode_modes` gets them."""

    vectors: Complex
    """Orthonormal, [batch, subband, port, mode]; zero in a subband that was not measured."""
    powers: Real
    """Eigenvalues of Σ_tone Hᴴ H, [batch, subband, mode]; 0 for a mode that the channel lacks."""
    noise: Real | None = None
    """The noise power of one received entry, [batch], where the UE chooses the rank."""

    def take(self, samples: Index) -> Modes:
        noise = None if self.noise is None else self.noise[samples]
        return Modes(self.vectors[samples], self.powers[samples], noise)


def by_subband(channel: Complex, subband: int, lead: int = 0) -> Complex:
    """[batch, rx, port, tone] as [batch, subband, tone of it, rx, port].

    `lead` zero tones come first, and zeros fill the last subband.
    """
    batch, rx, ports, tones = channel.shape
    end = lead + tones
    grouped = np.zeros((batch, end + -end % subband, rx, ports), channel.dtype)
    grouped[:, lead:end] = channel.transpose(0, 3, 1, 2)
    return grouped.reshape(batch, -1, subband, rx, ports)


def eigenmodes(channel: Any, subband: int, layers: int) -> tuple[Complex, Real]:
    """The strongest eigenvectors and eigenvalues of each subband's Σ_tone Hᴴ H.

    Args:
        channel: [batch, rx, port, tone], in a unit whose square fits the dtype; a NumPy array or a
            torch tensor.

    Returns:
        Orthonormal vectors [batch, subband, port, layer], and powers [batch, subband, layer].
        A subband that is all zero has powers of 0, and the vectors of the nearest that is not.
    """
    grouped = by_subband(as_array(channel, "channel"), subband)
    rows = grouped.reshape(*grouped.shape[:2], -1, grouped.shape[-1])
    adjoint = rows.conj().swapaxes(2, 3)
    # The smaller Gram matrix has the same modes, and is quicker to decompose.
    wide = layers <= rows.shape[2] < rows.shape[3]
    powers, modes = np.linalg.eigh(rows @ adjoint if wide else adjoint @ rows)
    strongest = modes[..., : -layers - 1 : -1]
    vectors = exact_orthonormal(adjoint @ strongest) if wide else strongest
    empty = powers[..., -1] <= 0
    if empty.any():
        places = np.arange(empty.shape[1])
        distance = np.where(empty[:, None], len(places), abs(places[:, None] - places))
        vectors = np.take_along_axis(vectors, distance.argmin(axis=2)[..., None, None], axis=1)
    return vectors, powers[..., : -layers - 1 : -1].clip(0)


def exact_orthonormal(columns: Complex) -> Complex:
    """Gram–Schmidt on [..., port, layer] in its own precision. A zero column gets a direction."""
    q, r = np.linalg.qr(columns)
    # LAPACK leaves R's diagonal real, but of either sign.
    unit: Complex = np.where(r.diagonal(0, -2, -1).real[..., None, :] < 0, -q, q)
    return unit
