"""What a UE with a linear MMSE receiver gets from its precoded layers."""

import numpy as np

from semcsi.radio import hermitian
from semcsi.radio.subbands import by_subband
from semcsi.radio.types import Complex, Index, Real

CONDITION = 1e-12
"""The least eigenvalue of a covariance that is believed, as a share of its largest."""


def layer_sinr(
    channel: Complex, precoders: Complex, subband: int, noise_power: float | Real
) -> Real:
    """SINR_l = 1 / [(I + Gᴴ G / N)⁻¹]_ll − 1 with G = H W, as a ratio [batch, tone, layer].

    Args:
        channel: [batch, rx, port, tone].
        precoders: [batch, subband, port, layer], at the power that is sent. A layer of zeros has
            an SINR of zero.
        subband: tones in a subband.
        noise_power: N of one receive antenna and tone; one value, or one for each sample.
    """
    sinr = grouped_sinr(by_subband(channel, subband), precoders, noise_power)
    return sinr[:, : channel.shape[-1]]


def grouped_sinr(grouped: Complex, precoders: Complex, noise_power: float | Real) -> Real:
    """As `layer_sinr`, for a channel as `by_subband` gives it."""
    batch, subbands, _, receivers, ports = grouped.shape
    layers = precoders.shape[-1]
    gains = grouped.reshape(batch, subbands, -1, ports) @ precoders
    gains = np.ascontiguousarray(gains, complex).reshape(batch, -1, receivers, layers)
    errors = np.empty((batch, gains.shape[1], layers))
    noise = np.full(batch, np.ravel(noise_power), float)
    hermitian.mmse_errors(gains, noise, errors, np.empty((layers, layers), complex))
    sinr: Real = np.maximum(1 / errors - 1, 0)
    return sinr


def whiten(channel: Complex, covariance: Complex, places: Index | None = None) -> Complex:
    """R^(−1/2) H. With noise of power 1 on that, an MMSE receiver gets what MMSE-IRC does on H.

    Args:
        channel: H, [batch, rx, port, tone].
        covariance: R of the noise and the interference together, [batch, n, rx, rx].
        places: which of the n each tone has, [tone], unless n is 1 or the number of tones.
    """
    powers, directions = np.linalg.eigh(covariance)
    powers = np.maximum(powers, CONDITION * powers[..., -1:])
    root = (directions * powers[..., None, :] ** -0.5) @ directions.conj().swapaxes(2, 3)
    root = root.astype(channel.dtype)
    by_tone = np.ascontiguousarray(channel.transpose(0, 3, 1, 2))
    whitened: Complex = (root if places is None else root[:, places]) @ by_tone
    return whitened.transpose(0, 2, 3, 1)


def rate(sinr: Real) -> Real:
    """mean_tone Σ_layer log2(1 + SINR) in bit/s/Hz, [batch] from [batch, tone, layer]."""
    bits: Real = np.log2(1 + sinr).sum(axis=2).mean(axis=1)
    return bits
