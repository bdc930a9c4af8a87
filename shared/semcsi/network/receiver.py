"""What the UEs really receive in a slot, with MMSE-IRC receivers."""

from typing import NamedTuple

import numpy as np

from semcsi.network.channels import Geometry
from semcsi.network.scheduler import Grants
from semcsi.radio.compiled import entry
from semcsi.radio.types import Complex, Index, Real


class Reception(NamedTuple):
    sinr: Real
    """[tone, user, layer] as a ratio; 0 where nothing was sent."""
    interference: Complex
    """The covariance of the other cells and the noise, [tone, user, rx, rx]."""


def receive(links: Complex, grants: Grants, geometry: Geometry, max_rank: int) -> Reception:
    """SINR = x / (1 − x) with x = gᴴ R⁻¹ g, for a layer's gain g and the total covariance R.

    Args:
        links: the channels, [tone, link, rx, port].
    """
    tones, _, rx, ports = links.shape
    layers = grants.users.shape[2]
    interference = np.zeros((tones, len(geometry.serving), rx, rx), np.complex128)
    interference += geometry.floor[:, None, None] * np.eye(rx)
    inside = np.zeros_like(interference)
    wanted = np.zeros((*inside.shape[:3], max_rank), np.complex128)
    starts = geometry.cells.searchsorted(np.arange(len(grants.users) + 1))
    for cell, precoders in enumerate(grants.precoders):
        heard = slice(starts[cell], starts[cell + 1])
        users = geometry.users[heard]
        gains = links[:, heard].reshape(tones, -1, ports) @ precoders
        gains = gains.reshape(tones, len(users), rx, layers)
        is_own = geometry.serving[users] == cell
        _add_covariances(gains, users, is_own, inside, interference)
        tone, layer = np.nonzero(grants.users[cell] >= 0)
        user, stream = grants.users[cell, tone, layer], grants.streams[cell, tone, layer]
        wanted[tone, user, :, stream] = gains[tone, users.searchsorted(user), :, layer]

    served = wanted.any(axis=(2, 3))
    gain, total = wanted[served], interference[served] + inside[served]
    share = (gain.conj() * np.linalg.solve(total, gain)).real.sum(axis=1)
    sinr = np.zeros((*served.shape, max_rank), np.float32)
    sinr[served] = share / (1 - share)
    return Reception(sinr, interference)


@entry
def _add_covariances(
    gains: Complex, users: Index, is_own: Index, inside: Complex, outside: Complex
) -> None:
    """Add G·Gᴴ of one cell's gains [tone, link, rx, layer] to each link's user."""
    tones, links, rx, layers = gains.shape
    for tone in range(tones):
        for link in range(links):
            total = (inside if is_own[link] else outside)[tone, users[link]]
            for row in range(rx):
                for column in range(row + 1):
                    product = 0j
                    for layer in range(layers):
                        other = np.complex128(gains[tone, link, column, layer])
                        product += gains[tone, link, row, layer] * other.conjugate()
                    total[row, column] += product
                    total[column, row] = total[row, column].conjugate()
