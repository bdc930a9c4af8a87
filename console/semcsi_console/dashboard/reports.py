"""The second view: NR reports for users of the built-in UMa sample, live from the services."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np

from semcsi.api.client import Client
from semcsi.data.mimo import Band
from semcsi.data.uma_sample import PANEL, load_uma_sample
from semcsi.evaluation.metrics import decibels, plain_nmse
from semcsi.evaluation.rates import group_rate, one_user_rate
from semcsi.radio.grid import EARLIEST_DELAY
from semcsi.radio.noise import add_noise
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Complex, Real
from semcsi.reports.framing import framing_of
from semcsi.reports.message import Report
from semcsi.reports.paths.scheme import Paths
from semcsi.reports.standard.etype2 import COMBINATIONS
from semcsi_console.dashboard.headline import Point, frontier, headline
from semcsi_console.dashboard.pictures import by_azimuth, degrees, levels_db
from semcsi_console.loadtest.traffic import sample_config

Objective = Literal["rate", "channel"]
View = dict[str, Any]
Rates = dict[str, float]
"""Mean bit/s/Hz for each of `SERVED`."""
Measured = tuple[float, Rates]
"""The mean bits of one setting of a scheme, and its rates."""

USERS = 64
BUDGETS = {
    "rate": (24, 32, 48, 64, 96, 128, 192, 256, 384),
    "channel": (64, 96, 128, 192, 256, 384, 512, 768, 1024),
}
SERVED = ("one", "four")
RIVALS = {"etype2": "eType II", "type1": "Type I"}
GROUP, GROUPINGS = 4, 3
THREADS = 2  # one point is scored while the UE works on the next
KEPT_CURVES = 128  # more than the page's controls can ask for
BAND = Band()
CONFIG = sample_config()
TONE_HZ = BAND.stride * BAND.spacing_hz


@cache
def _clean() -> Complex:
    """[user, rx, port, tone], of unit power."""
    return load_uma_sample(BAND).first(USERS).array()


def setup() -> View:
    _, receivers, ports, tones = _clean().shape
    return {
        "users": USERS,
        "budgets": BUDGETS,
        "receivers": receivers,
        "ports": ports,
        "tones": tones,
        "subbands": CONFIG.subbands,
        "band_mhz": tones * TONE_HZ / 1e6,
    }


@lru_cache(maxsize=KEPT_CURVES)
def curves(client: Client, objective: Objective, rank: int, snr_db: float) -> View:
    """For each of `SERVED`, every scheme's rate against bits, and a headline for each budget."""
    choices = [{"objective": objective, "bits": bits} for bits in BUDGETS[objective]]
    schemes = _standard(client, rank, snr_db) | {"paths": _measure(client, rank, snr_db, choices)}
    exact = _rates(_eigenvectors(_clean(), rank), snr_db)
    return {served: _comparison(schemes, served) | {"exact": exact[served]} for served in SERVED}


def one_user(
    client: Client, user: int, objective: Objective, bits: int | None, rank: int, snr_db: float
) -> View:
    """One `paths` report, and what the gNB makes of it beside the truth."""
    clean, noisy = _clean()[user][None], _estimates([user], snr_db)
    report = _report(client, noisy, snr_db, objective=objective, bits=bits, rank=rank)
    precoders = {"sent": client.precoders(report), "exact": _eigenvectors(clean, rank)}
    if objective == "channel":
        channels = {"sent": client.csi(report), "exact": clean}
        waves = {name: channel[0].T for name, channel in channels.items()}
        nmse_db = decibels(plain_nmse(clean, channels["sent"]))[0]
    else:
        # A precoder sends toward the wave whose conjugate it is.
        waves, nmse_db = {name: w[0].conj() for name, w in precoders.items()}, None
    patterns = {name: _pattern(wave) for name, wave in waves.items()}
    peak = float(max(pattern.max() for pattern in patterns.values()))
    return {
        "user": user,
        "objective": objective,
        "bits": report[0].bits,
        "payload": report[0].payload,
        **_paths(report[0]),
        "pictures": {name: levels_db(pattern, peak) for name, pattern in patterns.items()},
        "rates": {
            name: one_user_rate(clean, w, CONFIG.subband, snr_db)[0]
            for name, w in precoders.items()
        },
        "plain_nmse_db": nmse_db,
    }


def _comparison(schemes: dict[str, list[Measured]], served: str) -> View:
    points = {
        scheme: [Point(bits, rates[served]) for bits, rates in settings]
        for scheme, settings in schemes.items()
    }
    ours, rivals = points["paths"], {name: points[scheme] for scheme, name in RIVALS.items()}
    return {
        "schemes": {
            scheme: [point._asdict() | {"beaten": point not in frontier(own)} for point in own]
            for scheme, own in points.items()
        },
        "headlines": [_headline(chosen, ours, rivals) for chosen in ours],
    }


def _headline(chosen: Point, ours: list[Point], rivals: dict[str, list[Point]]) -> View:
    found = headline(chosen, ours, rivals)
    return {
        "text": found.text,
        "detail": found.detail,
        "ours": chosen._asdict(),
        "theirs": found.theirs._asdict(),
    }


@lru_cache(maxsize=KEPT_CURVES)
def _standard(client: Client, rank: int, snr_db: float) -> dict[str, list[Measured]]:
    """eType II gets the better size and rates of its two objectives."""
    allowed = [number for number, c in COMBINATIONS.items() if rank <= len(c.delay_shares)]

    def etype2(objective: str) -> list[Measured]:
        choices = [{"scheme": "etype2", "combination": n, "objective": objective} for n in allowed]
        return _measure(client, rank, snr_db, choices)

    def better(one: Measured, other: Measured) -> Measured:
        rates = {served: max(one[1][served], other[1][served]) for served in SERVED}
        return min(one[0], other[0]), rates

    return {
        "etype2": list(map(better, etype2("rate"), etype2("sgcs"), strict=True)),
        "type1": _measure(client, rank, snr_db, [{"scheme": "type1"}]),
    }


def _measure(client: Client, rank: int, snr_db: float, choices: Iterable[View]) -> list[Measured]:
    """Every choice of the configuration's fields gets the same users and the same noise."""
    noisy = _estimates(range(USERS), snr_db)

    def measure(choice: View) -> Measured:
        report = _report(client, noisy, snr_db, rank=rank, **choice)
        return float(report.bits.mean()), _rates(client.precoders(report), snr_db)

    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(measure, choices))


def _report(client: Client, estimates: Complex, snr_db: float, **choice: Any) -> Report:
    return client.report(estimates, CONFIG.replace(**choice), estimate_noise=10 ** (-snr_db / 10))


def _pattern(waves: Complex) -> Real:
    """The power of [frequency, port, layer or UE antenna] at each azimuth, over the last axis."""
    split = waves.reshape(len(waves), PANEL.polarisations, PANEL.columns, -1)
    return by_azimuth(split.swapaxes(1, 2).reshape(len(waves), PANEL.columns, -1))


def _paths(report: Report) -> View:
    """What the payload says, with each path's power as a share of all."""
    framing = framing_of(report.config)
    listed = Paths().paths(framing.unpack(report.payload).bits, framing.configs[0])
    if framing.holds_channel:
        column, _, turn = listed.coordinates.T
        step_hz, earliest = TONE_HZ, EARLIEST_DELAY
    else:
        # A precoder undoes the channel's turns. Its delays count from any one of the paths.
        column, _, turn = -listed.coordinates.T
        step_hz, earliest = TONE_HZ * CONFIG.subband, -0.5
    # From one frequency to the next a channel turns by −delay, which shows it modulo one period.
    delay, period_us = (-turn - earliest) % 1 + earliest, 1e6 / step_hz
    power = (np.abs(listed.gains) ** 2).sum(axis=(1, 2))
    fields = {
        "azimuth": degrees(column),
        "delay_us": delay * period_us,
        "share": power / power.sum(),
    }
    return {
        "paths": [{name: float(v[k]) for name, v in fields.items()} for k in range(len(power))],
        "delay_period_us": period_us,
    }


def _estimates(users: Iterable[int], snr_db: float) -> Complex:
    """Noisy channels. Each user has its own draw, which is the same alone as in the curves."""
    return np.stack(
        [
            add_noise(
                _clean()[user].reshape(1, -1, BAND.tones), snr_db, np.random.default_rng(user)
            ).reshape(_clean().shape[1:])
            for user in users
        ]
    )


def _eigenvectors(clean: Complex, rank: int) -> Complex:
    """Each subband's strongest, with a total power of 1. They are no bound on the rate."""
    return eigenmodes(clean, CONFIG.subband, rank)[0] * np.float32(rank**-0.5)


def _rates(precoders: Complex, snr_db: float) -> Rates:
    """Of one user alone, and of four at once over several ways to group them."""
    clean = _clean()
    orders = [np.random.default_rng(seed).permutation(USERS) for seed in range(GROUPINGS)]
    together = [group_rate(clean[o], precoders[o], CONFIG.subband, snr_db, GROUP) for o in orders]
    return {
        "one": float(one_user_rate(clean, precoders, CONFIG.subband, snr_db).mean()),
        "four": float(np.mean(together)),
    }
