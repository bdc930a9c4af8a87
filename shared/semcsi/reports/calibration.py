"""Learns a configuration's `layout` and `calibration` from channels alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.array_fit import MIN_USERS, covariances, port_phases, stands_out
from semcsi.radio.axes import AxisNames
from semcsi.radio.layout import LAYOUTS, PortOrder
from semcsi.radio.power import unit_power
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Complex, Real
from semcsi.reports.config import ReportConfig
from semcsi.reports.gnb import precoders
from semcsi.reports.inputs import check_config, read_inputs
from semcsi.reports.ue import report

MAX_USERS = 400  # more change no phase by a degree
KEPT_ENTRIES = 2**23  # of all users' covariances and eigenvectors, which bounds time and memory
LEAST_GAIN = 0.002  # of SGCS
BEAM_OVERSAMPLING = 4  # O1 and O2 of TS 38.214
CO_PHASES = 4  # of Type I
DECIMALS = 1  # of a degree


@dataclass(frozen=True)
class Calibration:
    """What was learned. An SGCS is that of rank-1 reports, on users that no fit had seen."""

    config: ReportConfig
    users: int
    sgcs_before: float
    sgcs_after: float


def calibrate(
    channels: Any,
    config: ReportConfig,
    *,
    eigenvectors: bool = False,
    axes: AxisNames = None,
    workers: int | None = None,
) -> ReportConfig:
    """The configuration with the `layout` and `calibration` that these channels show.

    A known port order, or a phase for each port, is kept only if it clearly improves the scheme's
    reports for users that it was not fitted to. Otherwise, and with fewer than 16 users, `config`
    comes back as it is. At most 400 users are read, spread over the batch.

    Args:
        channels: of a few hundred users in different places. They and the other arguments are
            as `report` takes them.
    """
    check_config(config)
    plain = config.model_copy(update={"rank": 1})  # `auto` would ask for noise_power
    inputs = read_inputs(channels, plain, eigenvectors=eigenvectors, axes=axes)
    chosen = spread(inputs.axes.samples, config)
    samples = ((n, inputs.axes.take(inputs.array, n, n + 1)) for n in chosen)
    return learn_array(samples, config, eigenvectors=eigenvectors, workers=workers).config


def spread(samples: int, config: ReportConfig) -> list[int]:
    """Which of so many samples to learn from."""
    fitting = KEPT_ENTRIES // (config.ports * (config.ports + config.subbands))
    count = min(samples, MAX_USERS, fitting)
    return [index * samples // count for index in range(count)]


def learn_array(
    samples: Iterable[tuple[int, Complex]],
    config: ReportConfig,
    *,
    eigenvectors: bool = False,
    workers: int | None = None,
) -> Calibration:
    """`calibrate`, with what it gained.

    Args:
        samples: each one's number, and its [..., rx, port, tone] or [..., layer, port, subband]
            in the caller's order and scale. Of a history, the newest estimate is used.
    """
    users = _Users.of(samples, config, eigenvectors, workers)
    before = best = users.sgcs(config)
    learned = config
    if len(before) >= MIN_USERS:
        for candidate, sgcs in _candidates(users, config):
            if stands_out(sgcs - best, LEAST_GAIN):
                learned, best = candidate, sgcs
        if learned.calibration not in (None, config.calibration):
            learned = _on_the_grid(users, learned)
    return Calibration(learned, len(best), float(before.mean()), float(best.mean()))


def _candidates(users: _Users, config: ReportConfig) -> Iterator[tuple[ReportConfig, Real]]:
    """Configurations, the simplest first, each with the SGCS of every user."""
    layouts: dict[bytes, PortOrder] = {}
    for layout in (config.layout, *LAYOUTS):  # on some arrays, two names mean one order
        layouts.setdefault(config.panel.places(layout).tobytes(), layout)
    for layout in layouts.values():
        ordered = config.replace(layout=layout, calibration=None)
        yield ordered, users.sgcs(ordered)

    def fitted(layout: PortOrder, part: slice) -> ReportConfig:
        phases = port_phases(users.covariances[part], config.panel, layout)
        return config.replace(layout=layout, calibration=np.degrees(phases).round(DECIMALS))

    # Each half is scored by the other's phases. Neighbours in a file may be alike, so the halves
    # are not interleaved.
    middle = len(users.covariances) // 2
    first, second = slice(middle), slice(middle, None)
    for layout in layouts.values():
        scores = (
            users.sgcs(fitted(layout, second), first),
            users.sgcs(fitted(layout, first), second),
        )
        yield fitted(layout, slice(None)), np.concatenate(scores)


def _on_the_grid(users: _Users, config: ReportConfig) -> ReportConfig:
    """Try what the channels cannot show, half a step of the standard's codebooks further.

    A tilt, or a phase between the polarisations, matters only where it leaves the users' common
    direction between two of a codebook's beams or co-phases.
    """
    sides = config.polarisations, config.columns, config.rows
    steps = CO_PHASES, BEAM_OVERSAMPLING * config.columns, BEAM_OVERSAMPLING * config.rows
    best = users.sgcs(config).mean()
    for index, steps_in_a_turn in zip(np.indices(sides), steps, strict=True):
        shift = config.panel.to_layout(index.ravel() * 180 / steps_in_a_turn, config.layout, 0)
        candidate = config.replace(
            calibration=(shift + np.array(config.calibration)).round(DECIMALS)
        )
        if (sgcs := users.sgcs(candidate).mean()) > best + LEAST_GAIN:
            config, best = candidate, sgcs
    return config


@dataclass(frozen=True)
class _Users:
    """All that is kept of the channels, in the caller's order."""

    covariances: Complex
    """[user, port, port]."""
    vectors: Complex
    """Each subband's strongest eigenvector, [user, subband, port, 1], or zero if it is empty."""
    workers: int | None

    @classmethod
    def of(
        cls,
        samples: Iterable[tuple[int, Complex]],
        config: ReportConfig,
        eigenvectors: bool,
        workers: int | None,
    ) -> _Users:
        kept_covariances, kept_vectors = [], []
        for number, sample in samples:
            newest, scale = unit_power(sample.reshape(-1, *sample.shape[-3:])[-1:], number)
            if not scale.all():
                continue
            if eigenvectors:  # the channel that has them, with one tone for each subband
                channel = newest.conj()
                vectors, powers = eigenmodes(channel[:, :1], 1, 1)
            else:
                channel = np.pad(newest, [(0, 0)] * 3 + [(config.lead, 0)])
                vectors, powers = eigenmodes(channel, config.subband, 1)
            kept_covariances.append(covariances(channel))
            kept_vectors.append(vectors * (powers > 0)[:, :, None])
        if not kept_vectors:
            raise InputError("the channels are all zero, so they show nothing of the array")
        return cls(np.concatenate(kept_covariances), np.concatenate(kept_vectors), workers)

    def sgcs(self, config: ReportConfig, part: slice = slice(None)) -> Real:
        """Of each user's rank-1 report, over the subbands that were measured."""
        vectors = self.vectors[part]
        changes = {"rank": 1, "objective": "sgcs", "history": 1, "ahead": 0, "denoise": None}
        if config.objective == "channel":  # whose budget may be past that of precoders
            changes["bits"] = None
        sent = report(vectors, config.replace(**changes), eigenvectors=True, workers=self.workers)
        cosine = np.vecdot(vectors.mT, precoders(sent, workers=self.workers).mT)
        sgcs: Real = (abs(cosine) ** 2).sum(axis=(1, 2)) / vectors.any(axis=2).sum(axis=(1, 2))
        return sgcs
