"""Measures of MIMO precoders [user, subband, port, layer], on channels [user, rx, port, tone].

Tones and subbands that are all zero were not measured, and take no part.
"""

import numpy as np

from semcsi.radio.mmse import layer_sinr
from semcsi.radio.subbands import by_subband
from semcsi.radio.types import Complex, Real
from semcsi.reports import cqi

REGULARISATION = 0.05


def _unit_layers(precoders: Complex) -> Complex:
    """Each layer at a norm of 1; unused layers stay zero."""
    unit: Complex = precoders / np.linalg.norm(precoders, axis=-2, keepdims=True).clip(1e-20)
    return unit


def layer_sgcs(true: Complex, precoders: Complex) -> Real:
    """mean_subband |vᴴ w|² / (‖v‖² ‖w‖²) for each layer, [user, layer] (TR 38.843 §6.2.1)."""
    cosine = (_unit_layers(true).conj() * _unit_layers(precoders)).sum(axis=2)
    measured = true.any(axis=(2, 3)).sum(axis=1, keepdims=True)
    squared: Real = (np.abs(cosine) ** 2).sum(axis=1) / measured
    return squared


def one_user_rates(
    channel: Complex, precoders: Complex, subband: int, snr_db: float, cqi_table: str = "256qam"
) -> tuple[Real, Real]:
    """Two rates in bit/s/Hz [user] at an MMSE receiver, for precoders with a total power of 1.

    Returns:
        Shannon's, mean_tone Σ_layer log2(1 + SINR); and the scheduled rate, which is the rank times
        the efficiency of the highest CQI that this link carries.
    """
    measured = np.asarray(channel.any(axis=(1, 2)))
    sinr = layer_sinr(channel, precoders, subband, 10 ** (-snr_db / 10))
    shannon = np.log2(1 + sinr).sum(axis=(1, 2)) / measured.sum(axis=1)
    rank = precoders.any(axis=(1, 2)).sum(axis=1)
    # CQI reads an SINR of exactly zero as a tone that was not measured.
    sinr += np.finfo(float).tiny * measured[..., None]
    carried = cqi.measure(sinr, rank, sinr.shape[1], cqi_table)[0]
    return shannon, cqi.scheduled_rate(carried, rank, cqi_table)


def one_user_rate(channel: Complex, precoders: Complex, subband: int, snr_db: float) -> Real:
    """Shannon's rate alone; see `one_user_rates`."""
    return one_user_rates(channel, precoders, subband, snr_db)[0]


def group_rate(
    channel: Complex, precoders: Complex, subband: int, snr_db: float, size: int
) -> Real:
    """The sum rate in bit/s/Hz [group] of each `size` consecutive users, who are served at once.

    With the users' unit layers side by side in V, the gNB sends along V (Vᴴ V + 0.05 I)⁻¹, which is
    regularised zero forcing. The users share the power equally, as do a user's layers. Each UE sees
    G = H X and knows the interference (MMSE-IRC), so that a layer with column g of G has
    1 + SINR = 1 / (1 − gᴴ (G Gᴴ + I)⁻¹ g). Users left over after the last group are not served.
    """
    _, subbands, ports, layers = precoders.shape
    groups, (receivers, _, tones) = len(precoders) // size, channel.shape[1:]
    if not groups:
        return np.empty(0)
    own = _unit_layers(precoders[: groups * size]).reshape(groups, size, subbands, ports, layers)
    stacked = own.transpose(0, 2, 3, 1, 4).reshape(groups, subbands, ports, size * layers)
    gram = stacked.conj().swapaxes(2, 3) @ stacked
    forced = stacked @ np.linalg.inv(gram + REGULARISATION * np.eye(size * layers))
    ranks = np.abs(own).any(axis=(2, 3)).sum(axis=2).repeat(layers, axis=1)
    sent = _unit_layers(forced) * np.sqrt(10 ** (snr_db / 10) / size / ranks)[:, None, None]

    rows = by_subband(channel[: groups * size], subband)
    gain = rows.reshape(groups, size, subbands, subband * receivers, ports) @ sent[:, None]
    gain = gain.reshape(groups, size, subbands * subband, receivers, size * layers)[:, :, :tones]
    covariance = gain @ gain.conj().swapaxes(3, 4) + np.eye(receivers)
    mine = np.einsum("gutrul->gutrl", gain.reshape(*gain.shape[:4], size, layers))
    heard = (mine.conj() * np.linalg.solve(covariance, mine)).sum(axis=3).real
    measured = channel[: groups * size].any(axis=(1, 2)).sum(axis=1).reshape(groups, size)
    total: Real = (-np.log2(1 - heard).sum(axis=(2, 3)) / measured).sum(axis=1)
    return total
