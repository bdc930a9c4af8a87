"""What the page draws, from live calls to the two services."""

import time
from typing import Any

import numpy as np

from semcsi.api.client import Client
from semcsi.data.channels import Channels
from semcsi.evaluation.metrics import eigenvectors, gain_loss_db, retimed, sgcs
from semcsi.evaluation.truth import ground_truth
from semcsi.radio.codebook import beam_powers, codebook, ramp
from semcsi.radio.grid import EARLIEST_DELAY, Grid
from semcsi.radio.noise import add_noise, normalize
from semcsi.radio.types import Complex, Index, Real

ANGLES, DELAYS = 48, 96  # pixels of a channel's picture
REPEATS = 5
View = dict[str, Any]


def picture(channel: Complex, grid: Grid) -> list[list[int]]:
    """[antenna, pilot] as power in dB below its peak, [azimuth, delay], summed over the rows."""
    across = ramp(np.linspace(-0.5, 0.5, ANGLES), np.arange(grid.columns, dtype=float)).conj()
    delays = ramp(EARLIEST_DELAY + np.arange(DELAYS) / DELAYS, np.arange(grid.pilots, dtype=float))
    parts = across @ (channel @ delays.T).reshape(grid.columns, -1)
    power = (np.abs(parts) ** 2).reshape(ANGLES, grid.rows, DELAYS).sum(axis=1)
    levels: list[list[int]] = (
        np.rint(10 * np.log10(power / power.max() + 1e-6)).astype(int).tolist()
    )
    return levels


def _outcome(
    users: Channels, grid: Grid, clean: Complex, noisy: Complex, beam: Index, csi: Complex
) -> View:
    """Each user's ideal beam, and how the model and the sweep did."""
    gains, true = ground_truth(users, grid)[0], eigenvectors(clean)
    swept = beam_powers(noisy, grid).argmax(axis=1)

    def scores(chosen: Index, vectors: Complex) -> dict[str, Real | Index]:
        return {"beam": chosen, "loss_db": gain_loss_db(gains, chosen), "sgcs": sgcs(true, vectors)}

    return {
        "ideal": gains.argmax(axis=1),
        "model": scores(beam, eigenvectors(csi)),
        "sweep": scores(swept, codebook(grid)[swept, :, None]),
    }


def campus(client: Client, users: Channels, snr_db: float, bits: int | None) -> View:
    grid = client.ue_manifest.grid
    clean = normalize(users.pilots(grid))
    noisy = add_noise(clean, snr_db, np.random.default_rng(0))
    feedback = client.encode(noisy, bits=bits)
    return _outcome(users, grid, clean, noisy, client.beam(feedback), client.csi(feedback))


def report(client: Client, user: Channels, snr_db: float, bits: int | None) -> View:
    """One report of one user, with fresh noise."""
    grid = client.ue_manifest.grid
    clean = normalize(user.pilots(grid))
    noisy = add_noise(clean, snr_db, np.random.default_rng())
    hops = []
    for _ in range(REPEATS):  # one call alone would mostly time cores waking up
        started = time.perf_counter()
        feedback = client.encode(noisy, bits=bits)
        encoded = time.perf_counter()
        beam = client.beam(feedback)
        hops.append((encoded - started, time.perf_counter() - encoded))
    ue_ms, gnb_ms = 1e3 * np.median(hops, axis=0)
    csi, ranked = client.csi(feedback), client.candidates(feedback[0], grid.beams)
    shown = csi if client.manifest.timing(feedback) == "absolute" else retimed(clean, csi)
    return _outcome(user, grid, clean, noisy, beam, csi) | {
        "embedding": feedback[0].embedding,
        "payload": feedback[0].payload,
        "beam_scores_db": ranked.scores[ranked.beams.argsort()],
        "pictures": {
            n: picture(h[0], grid) for n, h in (("noisy", noisy), ("true", clean), ("csi", shown))
        },
        "latency_ms": {"ue": ue_ms, "gnb": gnb_ms},
    }
