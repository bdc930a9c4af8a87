"""From some of the caller's samples to the channel that a scheme is given."""

from typing import NamedTuple

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.mmse import CONDITION, whiten
from semcsi.radio.modes import orthonormal
from semcsi.radio.power import unit_power
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports import ports
from semcsi.reports.config import ReportConfig
from semcsi.reports.estimation import refine
from semcsi.reports.inputs import Inputs, check_covariance, covariance_places

NOISE_RANGE = 1e-10, 1e10
"""Relative to the channel. Beyond ±100 dB no choice changes, and matrices turn singular."""
LAYER_STEP = 0.95
"""Each eigenvector's amplitude over that of the one before, which is enough to keep their order."""


class Link(NamedTuple):
    channel: Complex
    """[batch, rx, port, tone] of unit power, in `3gpp` order."""
    noise: Real | None
    """The power of white noise relative to it, [batch]."""


def estimate(inputs: Inputs, part: slice, config: ReportConfig) -> tuple[Complex, Real]:
    """The channel to report, of unit power in `3gpp` order, and the amplitude that it had.

    A user without paths has an amplitude of zero, and a flat channel for the scheme to work on.
    """
    taken = inputs.axes.take(inputs.array, part.start, part.stop)
    history, scale = unit_power(taken, part.start)
    if not scale.all():
        if inputs.noise_power is None:
            raise InputError(
                f"sample {part.start + scale.argmin()} is all zero, as for a user without paths; "
                "with noise_power, such a user gets CQI 0"
            )
        history[scale == 0] = 1
    if inputs.eigenvectors:
        history = _channel_with_modes(history[:, 0], config, part.start)[:, None]
    history = ports.channel_from_caller(history, config)

    stated = inputs.estimate_noise
    noise = None if stated is None else _relative(stated[part], scale).clip(max=NOISE_RANGE[1])
    channel = refine(history, noise, config)
    if config.history == 1 and np.may_share_memory(channel, history):  # it passed unchanged
        return channel, scale
    channel, gain = unit_power(channel, part.start)
    return channel, scale * gain


def link(channel: Complex, scale: Real, inputs: Inputs, part: slice, config: ReportConfig) -> Link:
    """What the receiver works with: `estimate`'s channel, whitened if there is interference."""
    if inputs.noise_power is None:
        return Link(channel, None)
    noise = inputs.noise_power[part]
    if inputs.interference is not None:
        covariance, noise = _total_covariance(inputs.interference[part], noise, part.start)
        places = covariance_places(covariance.shape[1], config)
        channel, gain = unit_power(whiten(channel, covariance, places), part.start)
        scale = scale * gain
    return Link(channel, _relative(noise, scale).clip(*NOISE_RANGE))


def _total_covariance(interference: Array, noise: Real, first: int) -> tuple[Complex, Real]:
    """R + N·I at a mean diagonal of 1, [batch, n, rx, rx], and the power that was divided out."""
    covariance = interference.astype(complex)
    check_covariance(covariance, first)
    identity = np.eye(covariance.shape[-1])
    covariance += noise[:, None, None, None] * identity
    power = covariance.diagonal(0, 2, 3).real.mean(axis=(1, 2))
    covariance /= np.where(power > 0, power, 1)[:, None, None, None]
    return covariance + CONDITION * identity, power


def _relative(power: Real, scale: Real) -> Real:
    """power / scale², which is infinite for a user without paths."""
    with np.errstate(over="ignore"):
        ratio = np.divide(power, scale, out=np.full(len(scale), np.inf), where=scale > 0)
        relative: Real = np.divide(ratio, scale, out=ratio, where=scale > 0)
    return relative


def _channel_with_modes(vectors: Complex, config: ReportConfig, first: int) -> Complex:
    """A channel [batch, layer, port, tone] whose eigenvectors are [batch, layer, port, subband]."""
    layers = vectors[:, : config.layers].transpose(0, 3, 2, 1)
    given = np.asarray(layers.any(axis=2, keepdims=True))
    if not (usable := given[..., 0].any(axis=(1, 2))).all():
        raise InputError(f"the first layer of sample {first + usable.argmin()} is all zero")
    amplitudes = given * LAYER_STEP ** np.arange(config.layers, dtype=np.float32)
    rows = (orthonormal(layers).conj() * amplitudes).transpose(0, 3, 2, 1)
    return unit_power(rows.repeat(np.diff(config.starts, append=config.tones), axis=3))[0]
