"""Scaling, and white noise at a given SNR."""

import numpy as np

from semcsi.radio.types import Complex, Real, as_pairs


def rms(channel: Complex) -> Real:
    """√mean |h|² of each sample of [batch, antenna, subcarrier], as float32 [batch, 1, 1]."""
    parts = as_pairs(channel).reshape(len(channel), -1)
    # Ray-traced entries go so low that their squares would vanish in float32.
    peak = np.maximum(parts.max(axis=1), -parts.min(axis=1)).clip(np.finfo(np.float32).tiny)
    scaled = parts / peak[:, None]
    size: Real = peak * np.sqrt(2 * np.einsum("bi,bi->b", scaled, scaled) / parts.shape[1])
    return size[:, None, None]


def normalize(channel: Complex) -> Complex:
    """Each sample at a mean power of 1."""
    return channel * (1 / rms(channel))


def add_noise(channel: Complex, snr_db: float | Real, rng: np.random.Generator) -> Complex:
    """Add CN(0, σ²) to each entry, with σ² = the sample's mean |h|² / SNR.

    Args:
        channel: [batch, antenna, subcarrier].
        snr_db: one value, or one for each sample; infinity adds nothing.
    """
    ratio = 10 ** (-np.reshape(snr_db, (-1, 1, 1)) / 20)
    # CN(0, 1) is an exponential power at a uniform phase, which is faster to draw than normals.
    power, phase = rng.random((2, *channel.shape), np.float32)
    size = np.sqrt(-np.log(1 - power)) * (rms(channel) * ratio).astype(np.float32)
    phase *= 2 * np.pi
    noise = np.empty(channel.shape, np.complex64)
    noise.real, noise.imag = size * np.cos(phase), size * np.sin(phase)
    noise += channel
    return noise
