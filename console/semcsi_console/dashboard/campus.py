"""The first view: a bundle's feedback for users of the re-traced campus, live from the services."""

import json
import time
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from semcsi.api.client import Client
from semcsi.data.channels import Rays
from semcsi.data.sample import BASE_STATION_M, SPACING_HZ, load_sample
from semcsi.evaluation.metrics import eigenvectors, gain_loss_db, retimed, sgcs
from semcsi.evaluation.truth import ground_truth
from semcsi.feedback.bundle import SHIPPED, Bundle, shipped_name
from semcsi.feedback.manifest import Manifest
from semcsi.feedback.message import Feedback
from semcsi.radio.codebook import beam_powers, codebook, ramp
from semcsi.radio.grid import EARLIEST_DELAY, Grid
from semcsi.radio.noise import add_noise
from semcsi.radio.power import normalize
from semcsi.radio.types import Complex, Index, Real
from semcsi_console.dashboard.pictures import by_azimuth, degrees, levels_db

OUTLINE_FILE = Path(__file__).with_name("campus.json")
USERS = 1500
DELAYS = 128  # pixels up a channel's picture
CLEAR_LEAD_DB = 0.5  # of a user's best beam over the next
CLEAR_AZIMUTH = 45  # beyond it a beam is split between the two edges of the pictures
REPEATS = 5
View = dict[str, Any]


@dataclass(frozen=True)
class Truth:
    """The users' clean channels, and the answers that those give."""

    pilots: Complex
    """[user, antenna, pilot], of unit power."""
    gains: Real
    """[user, beam]."""
    vectors: Complex
    """[user, antenna, subband]."""


@cache
def _users() -> Rays:
    return load_sample().subset(USERS, seed=0)


@lru_cache(maxsize=2)
def _truth(grid: Grid) -> Truth:
    pilots = normalize(_users().pilots(grid))
    return Truth(pilots, ground_truth(_users(), grid)[0], eigenvectors(pilots))


def site() -> View:
    """The outline, buildings, gNB and users, in metres east and north."""
    positions = _users().positions
    assert positions is not None
    outline: View = json.loads(OUTLINE_FILE.read_bytes())
    return outline | {
        "station": BASE_STATION_M[:2],
        "users": positions[:, :2].round(1),
        "first_user": _typical_user(),
    }


def describe(manifest: Manifest) -> View:
    """What the page needs to know of a bundle."""
    name = shipped_name(manifest.model_id)
    # A bundle that was trained on from a shipped one may keep its encoder, and so its id.
    shipped = name and Bundle.open(SHIPPED / name).manifest.decoder_id == manifest.decoder_id
    shown = {"model_id", "decoder_id", "recipe", "site_specific"}
    shown |= {"embedding_range", "bits", "payload_fields"}
    grid = manifest.grid
    return manifest.model_dump(mode="json", include=shown) | {
        "name": name if shipped else f"{manifest.recipe} {manifest.model_id[:8]}",
        "antennas": grid.antennas,
        "pilots": grid.pilots,
        "beams": grid.beams,
    }


def whole_map(client: Client, snr_db: float, bits: int | None) -> View:
    """How every user does."""
    grid, everyone = client.ue_manifest.grid, np.arange(USERS)
    noisy = _measured(grid, everyone, snr_db)
    return _outcome(client, grid, everyone, noisy, client.encode(noisy, bits=bits))


def one_user(client: Client, user: int, snr_db: float, bits: int | None) -> View:
    """Each step of one user's feedback. It is the very feedback that `whole_map` scores."""
    manifest, chosen = client.ue_manifest, np.array([user])
    grid = manifest.grid
    noisy, hops = _measured(grid, chosen, snr_db), []
    for _ in range(REPEATS):  # one call alone would mostly time cores waking up
        started = time.perf_counter()
        feedback = client.encode(noisy, bits=bits)
        encoded = time.perf_counter()
        client.beam(feedback)
        hops.append((encoded - started, time.perf_counter() - encoded))
    ue_ms, gnb_ms = 1e3 * np.median(hops, axis=0)

    single = feedback[0]
    ranked = client.candidates(single, grid.beams)
    true, rebuilt = _truth(grid).pilots[chosen], client.csi(feedback)
    if manifest.timing(single) != "absolute":
        # With its main path at 0, a path that comes earlier would wrap round to the picture's top.
        rebuilt = retimed(true, rebuilt)
    channels = {"noisy": noisy[0], "true": true[0], "rebuilt": rebuilt[0]}
    outcome = _outcome(client, grid, chosen, noisy, feedback)
    return {
        **{who: {name: v[0] for name, v in fields.items()} for who, fields in outcome.items()},
        "user": user,
        "embedding": single.embedding,
        "paths": _paths(single, manifest),
        "payload": single.payload,
        "timing": manifest.timing(single),
        "beam_scores_db": _beam_picture(ranked.scores[ranked.beams.argsort()], grid),
        "pictures": {name: _picture(channel, grid) for name, channel in channels.items()},
        "delays_us": _microseconds(np.array([EARLIEST_DELAY, EARLIEST_DELAY + 1]), grid),
        "latency_ms": {"ue": ue_ms, "gnb": gnb_ms},
    }


def _typical_user() -> int:
    """Of the users whose best beam is no near tie, the one whose channel it matches as well as a
    best beam does at the median. That rests on no model.
    """
    grid = Grid()
    truth = _truth(grid)
    second, best = np.sort(truth.gains, axis=1)[:, -2:].T
    beams = truth.gains.argmax(axis=1)
    match = sgcs(truth.vectors, codebook(grid)[beams, :, None])
    azimuth = degrees(beams // grid.beam_shape[1] / grid.beam_shape[0])
    clear = (10 * np.log10(best / second) > CLEAR_LEAD_DB) & (np.abs(azimuth) < CLEAR_AZIMUTH)
    return int(np.where(clear, np.abs(match - np.median(match)), np.inf).argmin())


def _measured(grid: Grid, users: Index, snr_db: float) -> Complex:
    """Noisy pilots. Each user has its own draw, which is the same alone as in the whole map."""
    pilots = _truth(grid).pilots
    return np.concatenate(
        [add_noise(pilots[user][None], snr_db, np.random.default_rng(user)) for user in users]
    )


def _outcome(client: Client, grid: Grid, users: Index, noisy: Complex, feedback: Feedback) -> View:
    """For each of `users`, the best beam, and how the model and the sweep did."""
    gains, true = _truth(grid).gains[users], _truth(grid).vectors[users]
    across, up = grid.beam_shape

    def direction(beam: Index) -> View:
        p, q = np.divmod(beam, up)
        return {"beam": beam, "azimuth": degrees(p / across), "elevation": degrees(q / up)}

    def scores(beam: Index, vectors: Complex) -> View:
        return direction(beam) | {"loss_db": gain_loss_db(gains, beam), "sgcs": sgcs(true, vectors)}

    swept = beam_powers(noisy, grid).argmax(axis=1)
    return {
        "best": direction(gains.argmax(axis=1)),
        "model": scores(np.asarray(client.beam(feedback)), eigenvectors(client.csi(feedback))),
        "sweep": scores(swept, codebook(grid)[swept, :, None]),
    }


def _microseconds(periods: Real, grid: Grid) -> Real:
    """Delays in units of T = 1 / (pilot spacing in Hz), in µs."""
    return periods * 1e6 / (grid.pilot_spacing * SPACING_HZ)


def _paths(feedback: Feedback, manifest: Manifest) -> list[View] | None:
    """The two paths that the default recipe's 8 floats describe, in the page's units."""
    if feedback.embedding is None or manifest.recipe != "paths":
        return None
    grid, values = manifest.grid, feedback.embedding.astype(float)
    p, q, delay = values[:6].reshape(2, 3).T
    fields: View = {
        "azimuth": degrees(p / grid.beam_shape[0]),
        "elevation": degrees(q / grid.beam_shape[1]),
        "delay_us": _microseconds(delay, grid),
        "phase": [None, 360 * values[6]],
        "amplitude": [None, values[7]],
    }
    return [{name: both[path] for name, both in fields.items()} for path in (0, 1)]


def _picture(channel: Complex, grid: Grid) -> list[list[float]]:
    """[antenna, pilot] as power in dB below its peak, [delay, azimuth]."""
    delays = EARLIEST_DELAY + (np.arange(DELAYS) + 0.5) / DELAYS
    taps = ramp(delays, np.arange(grid.pilots, dtype=float)) @ channel.T
    power = by_azimuth(taps.reshape(DELAYS, grid.columns, grid.rows))
    return levels_db(power, float(power.max()))


def _beam_picture(scores_db: Real, grid: Grid) -> Real:
    """[beam] as [elevation, azimuth], at two pixels a beam so that the array's normal, which is
    the middle of beam 0, falls on the middle of the picture.
    """
    across, up = grid.beam_shape
    pixels = scores_db.reshape(across, up).T.repeat(2, axis=0).repeat(2, axis=1)
    return np.ascontiguousarray(np.roll(pixels, (up - 1, across - 1), axis=(0, 1)))
