"""Sends the same users, with the same noise, through several configurations of reports."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from semcsi.data.mimo import MimoChannels
from semcsi.errors import InputError
from semcsi.evaluation.rates import group_rate, layer_sgcs, one_user_rate
from semcsi.evaluation.results import Scores
from semcsi.evaluation.timeline import Timeline
from semcsi.radio.modes import orthonormal
from semcsi.radio.noise import add_noise
from semcsi.radio.power import rms
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Array, Complex
from semcsi.reports.config import ReportConfig
from semcsi.reports.gnb import precoders
from semcsi.reports.message import Report
from semcsi.reports.scheme import find_scheme
from semcsi.reports.ue import predict, report

BATCH, BATCH_ENTRIES = 64, 2**21
MAX_GROUP = 32
# From one layer of a file of eigenvectors to the next, so that their order survives.
LAYER_AMPLITUDE = 0.8


class Services(Protocol):
    """A `Client`."""

    def report(self, channel: Any, config: ReportConfig, *, noise_power: Any = None) -> Report: ...
    def precoders(self, report: Report) -> Complex: ...


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """An SNR is a user's mean |h|² over the noise in one entry, when the gNB sends a power of 1."""

    snr_db: float = 0.0
    """At which one user is served, and at which `auto` chooses the rank."""
    group: int = 4
    """How many users are served at once under zero forcing."""
    group_snr_db: float = 10.0
    estimate_snr_db: float = math.inf
    """Of the UE's channel estimates."""
    timeline: Timeline = field(default_factory=Timeline)

    def __post_init__(self) -> None:
        if not (abs(self.snr_db) <= 80 and abs(self.group_snr_db) <= 80):
            raise InputError("the SNRs at which users are served must be within ±80 dB")
        if not self.estimate_snr_db >= -100:
            raise InputError("the SNR of the estimates must be at least −100 dB")
        if not 2 <= self.group <= MAX_GROUP:
            raise InputError(f"a group has 2 to {MAX_GROUP} users, not {self.group}")

    def noise_power(self, config: ReportConfig) -> float | None:
        """What the UE is told: the link's noise if it chooses the rank, else its estimates'."""
        snr_db = self.snr_db if config.rank == "auto" else self.estimate_snr_db
        return 10 ** (-snr_db / 10) if math.isfinite(snr_db) else None


@dataclass(frozen=True)
class Batch:
    estimates: Complex
    """What the UE has, [user, time, rx, port, tone]."""
    later: Complex
    """The clean channel when the report is used, [user, rx, port, tone]."""

    def seen(self, config: ReportConfig) -> Complex:
        return self.estimates if config.history > 1 else self.estimates[:, -1]


def batches(channels: MimoChannels, conditions: Conditions, seed: int) -> Iterator[Batch]:
    """Whole groups of users, whose clean estimates have a mean power of 1."""
    timeline = conditions.timeline
    times_ms = timeline.estimate_ms * np.arange(channels.samples)
    if channels.times_s is not None:
        times_ms = 1e3 * np.array(channels.times_s)
    measured, scored = timeline.choose_samples(times_ms, len(channels), seed)
    shape = channels.receivers, channels.panel.ports, channels.tones
    fitting = BATCH_ENTRIES // (max(channels.samples, timeline.history) * math.prod(shape))
    size = conditions.group * max(1, min(BATCH, fitting) // conditions.group)
    rng = np.random.default_rng([seed, 8])
    for index, batch in enumerate(channels.batches(size)):
        users = len(batch)
        clean = batch.reshape(users, channels.samples, *shape)
        if channels.eigenvectors:
            weights = (LAYER_AMPLITUDE ** np.arange(channels.receivers))[:, None, None]
            lengths = np.linalg.norm(clean, axis=3, keepdims=True).clip(1e-20)
            clean = (clean * weights / lengths).astype(np.complex64)
        estimates: Complex = clean[:, measured].reshape(users, -1, channels.tones)
        scale = rms(estimates).clip(1e-20)
        estimates /= scale
        if math.isfinite(conditions.estimate_snr_db):
            estimates = add_noise(estimates, conditions.estimate_snr_db, rng)
        later = clean[np.arange(users), scored[index * size :][:users]] / scale[..., None]
        yield Batch(estimates.reshape(users, -1, *shape), later)


def make_report(
    channel: Complex, config: ReportConfig, conditions: Conditions, services: Services | None
) -> Report:
    send = report if services is None else services.report
    return send(channel, config, noise_power=conditions.noise_power(config))


def read_report(sent: Report, services: Services | None) -> Complex:
    return precoders(sent) if services is None else services.precoders(sent)


def run_trials(
    channels: MimoChannels,
    base: ReportConfig,
    configs: Sequence[ReportConfig],
    conditions: Conditions,
    *,
    seed: int = 0,
    services: Services | None = None,
    advance: Callable[[int], object] = lambda users: None,
) -> list[Scores]:
    """Scores for each of `configs`, then for the precoders that no report has compressed.

    Args:
        base: the array, band and rank that all of `configs` share.
        advance: is told how many users each batch had.
    """
    results = [Scores(_labels(config)) for config in configs]
    ideal = Scores({"scheme": "ideal", "predicted": False})
    # Each way of estimating: from the last sample, and by prediction.
    views = {1: base}
    if (history := conditions.timeline.history) > 1:
        views[history] = base.replace(**conditions.timeline.prediction)
    uncompressed = {n: Scores({"scheme": "uncompressed", "predicted": n > 1}) for n in views}

    for batch in batches(channels, conditions, seed):
        judge = _Judge(batch.later, base, conditions, channels.eigenvectors)
        ideal.add(judge.measure(judge.uncompressed(batch.later)))
        estimates = {}
        for n, view in views.items():
            with uncompressed[n].timing("ue"):
                noise_power = conditions.noise_power(view)
                estimates[n] = predict(batch.seen(view), view, noise_power=noise_power)
            uncompressed[n].add(judge.measure(judge.uncompressed(estimates[n])))
        for config, scores in zip(configs, results, strict=True):
            with scores.timing("ue"):
                if services is None:
                    sent = _compress(estimates[config.history], config, conditions)
                else:
                    sent = make_report(batch.seen(config), config, conditions, services)
            with scores.timing("gnb"):
                decoded = read_report(sent, services)
            scores.add([*judge.measure(decoded), ("bits", np.asarray(sent.bits))])
            scores.labels["format"] = sent.format
        advance(len(batch.later))

    if services is None:
        for config, scores in zip(configs, results, strict=True):
            scores.seconds["ue"] += uncompressed[config.history].seconds["ue"]
            scores.size_bytes = getattr(find_scheme(config.scheme).ue, "size_bytes", None)
    impaired = conditions.timeline.is_stale or math.isfinite(conditions.estimate_snr_db)
    return [*results, *(uncompressed.values() if impaired else ()), ideal]


def _compress(estimate: Complex, config: ReportConfig, conditions: Conditions) -> Report:
    """In process, a channel is denoised and predicted once for all schemes."""
    noise_power = conditions.noise_power(config) if config.rank == "auto" else None
    plain = config.replace(history=1, ahead=0, denoise=False)
    return report(estimate, plain, noise_power=noise_power)


def _labels(config: ReportConfig) -> dict[str, Any]:
    labels = {"scheme": str(config.scheme), "predicted": config.history > 1}
    labels |= {"objective": config.objective, "budget": config.bits}
    labels |= {"combination": config.options.get("combination")}
    if config.scheme in ("etype2", "type1") and config.rank != "auto":
        labels["largest_pmi"] = find_scheme(config.scheme).ue.largest_pmi(config)
    return labels


class _Judge:
    """Measures precoders against a batch's clean channels."""

    def __init__(
        self, channel: Complex, config: ReportConfig, conditions: Conditions, eigenvectors: bool
    ) -> None:
        self._channel, self._config, self._conditions = channel, config, conditions
        self._has_gains = not eigenvectors
        self._true = self._directions(channel)

    def _directions(self, channel: Complex) -> Complex:
        if self._has_gains:
            return eigenmodes(channel, self._config.subband, self._config.layers)[0]
        return channel.conj().transpose(0, 3, 2, 1)[..., : self._config.layers]

    def uncompressed(self, channel: Complex) -> Complex:
        """The eigenvectors of `channel` at equal power; under `auto`, as many as serve it best."""
        config = self._config
        vectors = self._true if channel is self._channel else orthonormal(self._directions(channel))
        if config.rank != "auto":
            return vectors * np.float32(config.layers**-0.5)
        ranks = np.arange(1, min(config.layers, channel.shape[1]) + 1)[:, None]
        amplitudes = ((np.arange(config.layers) < ranks) / np.sqrt(ranks)).astype(np.float32)
        snr_db = self._conditions.snr_db
        rates = [one_user_rate(channel, vectors * a, config.subband, snr_db) for a in amplitudes]
        chosen: Complex = vectors * amplitudes[np.argmax(rates, axis=0), None, None]
        return chosen

    def measure(self, sent: Complex) -> Iterator[tuple[str, Array]]:
        config, conditions = self._config, self._conditions
        similarity = layer_sgcs(self._true, sent)
        used = np.abs(sent).any(axis=(1, 2)).sum(axis=1)
        yield "sgcs", similarity.sum(axis=1) / used
        if config.rank == "auto":
            yield "rank", used
        elif config.layers > 1:
            yield from ((f"sgcs_{n}", layer) for n, layer in enumerate(similarity.T, 1))
        if self._has_gains:
            yield "rate", one_user_rate(self._channel, sent, config.subband, conditions.snr_db)
            size = conditions.group
            shared = np.full(len(sent), np.nan)  # stays so for users after the last whole group
            sums = group_rate(self._channel, sent, config.subband, conditions.group_snr_db, size)
            shared[: len(sums) * size] = sums.repeat(size)
            yield "group_rate", shared
