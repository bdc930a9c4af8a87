"""The mean power of channels."""

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Complex, Real


def rms(channel: Complex) -> Real:
    """√mean |h|² of each sample of [batch, ...], as float32 with 1 for each of the other axes."""
    _, peak, size = _against_peak(channel)
    amplitude: Real = (peak * size).clip(np.finfo(np.float32).tiny).astype(np.float32)
    return amplitude.reshape(-1, *[1] * (channel.ndim - 1))


def normalize(channel: Complex) -> Complex:
    """Each sample of a bundle's [batch, antenna, subcarrier] at a mean power of 1."""
    return channel * (1 / rms(channel))


def unit_power(channel: Complex, first: int = 0) -> tuple[Complex, Real]:
    """Scale each sample of a MIMO channel to a mean |h|² of 1 over its measured tones.

    A tone that is zero on all antennas was not measured. A sample with no other stays zero.

    Args:
        channel: [batch, ..., rx, port, tone], at any scale.
        first: the number by which an error names the first sample.

    Returns:
        The samples as complex64, and the amplitude that each had, float64 [batch].
    """
    parts, peak, size = _against_peak(channel)
    if not (finite := np.isfinite(peak)).all():
        raise InputError(f"sample {first + finite.argmin()} has NaN or Inf")
    # One antenna pair mostly shows that every tone was measured, which saves a pass over all.
    if not channel[..., 0, 0, :].all():
        share = channel.any(axis=(-3, -2)).reshape(len(channel), -1).mean(axis=1)
        size[share > 0] /= np.sqrt(share[share > 0])
    parts /= np.where(size > 0, size, 1)[:, None]
    return parts.view(np.complex64).reshape(channel.shape), peak.astype(float) * size


def _against_peak(channel: Complex) -> tuple[Real, Real, Real]:
    """Each sample's real and imaginary parts over the largest, that peak, and the rms over it.

    Ray-traced entries go so low that their own squares would vanish in float32.
    """
    flat = np.ascontiguousarray(channel, channel.dtype.newbyteorder("=")).reshape(len(channel), -1)
    parts = flat.view(flat.real.dtype)
    peak = np.maximum(parts.max(axis=1), -parts.min(axis=1))
    with np.errstate(invalid="ignore"):  # a peak that is not finite tells the caller
        scaled = (parts / np.where(peak > 0, peak, 1)[:, None]).astype(np.float32, copy=False)
    return scaled, peak, np.sqrt(np.vecdot(scaled, scaled) / flat.shape[1])
