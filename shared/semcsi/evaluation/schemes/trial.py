"""A batch of users with their noise and interference, and the measures of an answer for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semcsi.data.mimo import MimoChannels
from semcsi.errors import InputError
from semcsi.evaluation.metrics import decibels, plain_nmse
from semcsi.evaluation.rates import group_rate, layer_sgcs, one_user_rates
from semcsi.evaluation.schemes.conditions import Conditions
from semcsi.radio.mmse import whiten
from semcsi.radio.modes import orthonormal
from semcsi.radio.noise import add_noise
from semcsi.radio.power import unit_power
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.config import ReportConfig

BATCH, BATCH_ENTRIES = 64, 2**21


@dataclass(frozen=True)
class Answer:
    """What the gNB ends up with."""

    precoders: Complex
    """[user, subband, port, layer], with a total power of 1."""
    bits: Array | None = None
    csi: Complex | None = None
    """[user, rx, port, tone], from a report of the channel."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    config: ReportConfig
    """The array, band and rank that all methods share."""
    conditions: Conditions
    estimates: Complex
    """What the UE has, [user, time, rx, port, tone]."""
    later: Complex
    """The clean channel when the report is used, [user, rx, port, tone]."""
    interference: Complex | None
    """Its covariance over the noise power, [user, tone, rx, rx]."""
    eigenvectors: bool
    """As for `MimoChannels`."""

    def __len__(self) -> int:
        return len(self.later)

    def arguments(self, history: int) -> dict[str, Any]:
        """What a UE with this many estimates gives to `report`."""
        channel = self.estimates if history > 1 else self.estimates[:, -1]
        if self.eigenvectors:
            return {"channel": _as_precoders(channel), "eigenvectors": True}
        known = {"channel": channel, "estimate_noise": self.conditions.estimate_noise}
        if self.config.rank == "auto" or self.interference is not None:
            known["noise_power"] = self.conditions.noise_power
        if self.interference is not None:
            known["interference"] = self.interference * np.float32(self.conditions.noise_power)
        return known

    def ideal(self) -> Answer:
        return self._at_equal_power(self._true, self._heard)

    def uncompressed(self, estimate: Complex) -> Answer:
        """What a report with unlimited bits would give."""
        if self.eigenvectors:
            vectors = orthonormal(estimate[..., : self.config.layers])
            return self._at_equal_power(vectors, self._heard)
        heard = self._as_heard(estimate)
        return self._at_equal_power(self._directions(heard), heard)

    def measure(self, answer: Answer) -> Iterator[tuple[str, Array]]:
        config, conditions, sent = self.config, self.conditions, answer.precoders
        similarity = layer_sgcs(self._true, sent)
        used = np.abs(sent).any(axis=(1, 2)).sum(axis=1)
        yield "sgcs", similarity.sum(axis=1) / used
        if config.rank == "auto":
            yield "rank", used
        elif config.layers > 1:
            yield from ((f"sgcs_{n}", layer) for n, layer in enumerate(similarity.T, 1))
        if answer.csi is not None:
            yield "plain_nmse", plain_nmse(self.later, answer.csi)
        if not self.eigenvectors:
            yield from zip(("rate", "scheduled_rate"), self._rates(self._heard, sent), strict=True)
            size = conditions.group
            shared = np.full(len(sent), np.nan)  # stays so for users after the last whole group
            sums = group_rate(self._heard, sent, config.subband, conditions.group_snr_db, size)
            shared[: len(sums) * size] = sums.repeat(size)
            yield "group_rate", shared
        if answer.bits is not None:
            yield "bits", answer.bits

    @cached_property
    def _heard(self) -> Complex:
        return self._as_heard(self.later)

    @cached_property
    def _true(self) -> Complex:
        """[user, subband, port, layer], and zero in a subband that was not measured."""
        if self.eigenvectors:
            return _as_precoders(self.later)[..., : self.config.layers]
        return self._directions(self._heard)

    def _as_heard(self, channel: Complex) -> Complex:
        """Whitened, so that an MMSE receiver on it is an MMSE-IRC one; and with zero tones before a
        short first subband.
        """
        if self.interference is not None:
            channel = whiten(channel, self.interference + np.eye(channel.shape[1]))
        return np.pad(channel, [(0, 0), (0, 0), (0, 0), (self.config.lead, 0)])

    def _directions(self, heard: Complex) -> Complex:
        vectors, powers = eigenmodes(heard, self.config.subband, self.config.layers)
        directions: Complex = vectors * (powers[..., :1, None] > 0)
        return directions

    def _rates(self, heard: Complex, sent: Complex) -> tuple[Real, Real]:
        config = self.config
        return one_user_rates(heard, sent, config.subband, self.conditions.snr_db, config.cqi_table)

    def _at_equal_power(self, vectors: Complex, channel: Complex) -> Answer:
        """Under `auto`, as many of the layers as carry most on `channel`."""
        config = self.config
        if config.rank != "auto":
            return Answer(vectors * np.float32(config.layers**-0.5))
        ranks = np.arange(1, min(config.layers, channel.shape[1]) + 1)[:, None]
        amplitudes = ((np.arange(config.layers) < ranks) / np.sqrt(ranks)).astype(np.float32)
        scheduled = [self._rates(channel, vectors * each)[1] for each in amplitudes]
        return Answer(vectors * amplitudes[np.argmax(scheduled, axis=0), None, None])


def _as_precoders(eigenvectors: Complex) -> Complex:
    return eigenvectors.conj().transpose(0, 3, 2, 1)


def trials(
    channels: MimoChannels, config: ReportConfig, conditions: Conditions, seed: int
) -> Iterator[Trial]:
    """Whole groups of users, whose clean estimates have a mean power of 1 on the measured tones."""
    timeline = conditions.timeline
    times_ms = timeline.estimate_ms * np.arange(channels.samples)
    if channels.times_s is not None:
        times_ms = 1e3 * np.array(channels.times_s)
    estimated, scored = timeline.choose_samples(times_ms, len(channels), seed)
    shape = channels.receivers, channels.panel.ports, channels.tones
    fitting = BATCH_ENTRIES // (max(channels.samples, timeline.history) * math.prod(shape))
    size = conditions.group * max(1, min(BATCH, fitting) // conditions.group)
    noise_rng, interference_rng = (
        np.random.default_rng([seed, 8]),
        np.random.default_rng([seed, 12]),
    )
    others = None
    for index, batch in enumerate(channels.batches(size)):
        users = len(batch)
        clean = batch.reshape(users, channels.samples, *shape)
        estimates, scale = unit_power(clean[:, estimated], index * size)
        later = clean[np.arange(users), scored[index * size :][:users]]
        if not (usable := (scale > 0) & later.any(axis=(1, 2, 3))).all():
            user = channels.ids[index * size + usable.argmin()]
            raise InputError(
                f"sample {user} of {channels.name} is all zero when it is estimated or scored"
            )
        later /= scale.astype(np.float32)[:, None, None, None]
        if conditions.estimate_noise is not None:
            estimates = _with_noise(estimates, conditions.estimate_snr_db, noise_rng)
        others = later if others is None else others
        yield Trial(
            config=config,
            conditions=conditions,
            estimates=estimates,
            later=later,
            interference=_interference(users, others, config, conditions, interference_rng),
            eigenvectors=channels.eigenvectors,
        )


def _with_noise(estimates: Complex, snr_db: float, rng: np.random.Generator) -> Complex:
    """The SNR is that of the measured tones, and the others stay zero."""
    measured = estimates.any(axis=(2, 3), keepdims=True)
    overall_db = snr_db + decibels(measured.mean(axis=(1, 2, 3, 4)))
    flat = estimates.reshape(len(estimates), -1, estimates.shape[-1])
    noisy: Complex = add_noise(flat, overall_db, rng).reshape(estimates.shape) * measured
    return noisy


def _interference(
    users: int,
    others: Complex,
    config: ReportConfig,
    conditions: Conditions,
    rng: np.random.Generator,
) -> Complex | None:
    """Σ H W Wᴴ Hᴴ [user, tone, rx, rx] over the interferers, in units of the noise power.

    An interferer's H is that of another user, drawn from `others` [user, rx, port, tone]. It serves
    users of its own, so its W is random, and changes from subband to subband.
    """
    if not conditions.interferers:
        return None
    layers = min(conditions.interferer_rank, config.ports)
    subband_of = np.searchsorted(config.starts, np.arange(config.tones), side="right") - 1
    heard = []
    for _ in range(conditions.interferers):
        other = (np.arange(users) + rng.integers(1, max(2, len(others)), users)) % len(others)
        parts = rng.standard_normal((users, config.subbands, config.ports, 2 * layers), np.float32)
        precoders = orthonormal(parts.view(np.complex64))
        gain = others[other].transpose(0, 3, 1, 2) @ precoders[:, subband_of]
        heard.append(unit_power(np.moveaxis(gain, 1, -1))[0])
    streams = np.moveaxis(np.concatenate(heard, axis=2), -1, 1)  # [user, tone, rx, stream]
    each = 10 ** (conditions.inr_db / 10) / streams.shape[3]
    return np.asarray(each * streams @ streams.conj().swapaxes(2, 3), np.complex64)
