"""The second view: NR reports for users of the built-in UMa sample, live from the services."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from semcsi.api.client import Client
from semcsi.data.mimo import Band
from semcsi.data.uma_sample import PANEL, load_uma_sample
from semcsi.evaluation.rates import group_rate, one_user_rate
from semcsi.radio.noise import add_noise
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Complex, Real
from semcsi.reports.framing import framing_of
from semcsi.reports.message import Report
from semcsi.reports.paths.scheme import Paths
from semcsi.reports.standard.etype2 import COMBINATIONS
from semcsi_console.dashboard.pictures import by_azimuth, degrees, levels_db
from semcsi_console.loadtest.traffic import sample_config

USERS = 64
BUDGETS = (24, 32, 48, 64, 96, 128, 192, 256, 384)
GROUP, GROUPINGS = 4, 3
BAND = Band()
CONFIG = sample_config()
TONE_HZ = BAND.stride * BAND.spacing_hz
DELAY_PERIOD_US = 1e6 / (TONE_HZ * CONFIG.subband)
View = dict[str, Any]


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


def curves(client: Client, rank: int, snr_db: float) -> View:
    """Mean bits and rates of every scheme, on the same users and the same noise."""
    clean, noisy = _clean(), _estimates(range(USERS), snr_db)

    def point(**choice: Any) -> dict[str, float]:
        report = _report(client, noisy, snr_db, rank=rank, **choice)
        return {"bits": float(report.bits.mean())} | _rates(clean, client.precoders(report), snr_db)

    def best_etype2(combination: int) -> View:
        """The baseline gets whichever objective does better, for each rate."""
        points = [
            point(scheme="etype2", combination=combination, objective=objective)
            for objective in ("rate", "sgcs")
        ]
        best = {name: max(found[name] for found in points) for name in ("one", "four")}
        return best | {"bits": min(found["bits"] for found in points), "combination": combination}

    allowed = [number for number, c in COMBINATIONS.items() if rank <= len(c.delay_shares)]
    with ThreadPoolExecutor(2) as threads:  # one point is scored while the UE works on the next
        paths = threads.map(lambda bits: point(bits=bits) | {"budget": bits}, BUDGETS)
        etype2 = threads.map(best_etype2, allowed)
        return {
            "paths": list(paths),
            "etype2": list(etype2),
            "type1": point(scheme="type1"),
            "ideal": _rates(clean, _ideal(clean, rank), snr_db),
        }


def one_user(client: Client, user: int, bits: int | None, rank: int, snr_db: float) -> View:
    """One `paths` report, and the precoder that it gives beside the ideal one."""
    clean = _clean()[user][None]
    report = _report(client, _estimates([user], snr_db), snr_db, bits=bits, rank=rank)
    precoders = {"sent": client.precoders(report), "ideal": _ideal(clean, rank)}
    patterns = {name: _pattern(w[0]) for name, w in precoders.items()}
    peak = float(max(pattern.max() for pattern in patterns.values()))
    return {
        "user": user,
        "bits": report[0].bits,
        "payload": report[0].payload,
        "paths": _paths(report[0]),
        "pictures": {name: levels_db(pattern, peak) for name, pattern in patterns.items()},
        "rates": {
            name: one_user_rate(clean, w, CONFIG.subband, snr_db)[0]
            for name, w in precoders.items()
        },
    }


def _report(client: Client, estimates: Complex, snr_db: float, **choice: Any) -> Report:
    return client.report(estimates, CONFIG.replace(**choice), estimate_noise=10 ** (-snr_db / 10))


def _pattern(precoders: Complex) -> Real:
    """The power that [subband, port, layer] sends toward each azimuth, over all layers."""
    # A precoder sends toward the wave whose conjugate it is.
    split = precoders.conj().reshape(CONFIG.subbands, PANEL.polarisations, PANEL.columns, -1)
    return by_azimuth(split.swapaxes(1, 2).reshape(CONFIG.subbands, PANEL.columns, -1))


def _paths(report: Report) -> list[View]:
    """What the payload says, with each path's power as a share of all."""
    bits = framing_of(report.config).unpack(report.payload).bits
    listed = Paths().paths(bits, report.config)
    # The places are the precoder's, which undoes the channel's turn across the array. In
    # frequency the channel turns by −delay, so the precoder turns by +delay.
    column, row, delay = listed.places.T
    power = (np.abs(listed.gains) ** 2).sum(axis=(1, 2))
    fields = {
        "azimuth": degrees(-column),
        "elevation": degrees(-row),
        "delay_us": delay * DELAY_PERIOD_US,
        "share": power / power.sum(),
    }
    return [{name: float(v[path]) for name, v in fields.items()} for path in range(len(power))]


def _estimates(users: range | list[int], snr_db: float) -> Complex:
    """Noisy channels. Each user has its own draw, which is the same alone as in the curves."""
    return np.stack(
        [
            add_noise(
                _clean()[user].reshape(1, -1, BAND.tones), snr_db, np.random.default_rng(user)
            ).reshape(_clean().shape[1:])
            for user in users
        ]
    )


def _ideal(clean: Complex, rank: int) -> Complex:
    """Each subband's strongest eigenvectors, with a total power of 1."""
    return eigenmodes(clean, CONFIG.subband, rank)[0] * np.float32(rank**-0.5)


def _rates(clean: Complex, precoders: Complex, snr_db: float) -> dict[str, float]:
    """Mean bit/s/Hz of one user alone, and of four at once over several ways to group them."""
    orders = [np.random.default_rng(seed).permutation(USERS) for seed in range(GROUPINGS)]
    together = [group_rate(clean[o], precoders[o], CONFIG.subband, snr_db, GROUP) for o in orders]
    return {
        "one": float(one_user_rate(clean, precoders, CONFIG.subband, snr_db).mean()),
        "four": float(np.mean(together)),
    }
