"""Measures the block error rate of each CQI against effective SINR, and prints the thresholds.

The blocks are those of examples/pdsch.py, sent to UMa users with eType II precoders at the rank
that `auto` would choose. Each modulation and code rate that docs/results/cqi.json lacks is
measured and added, in half a minute each; delete that file to measure all. Copy the thresholds from
there to THRESHOLDS_DB in semcsi/reports/cqi.py.
"""

import sys

import numpy as np
import torch
from scipy.optimize import brentq, minimize
from scipy.special import log_ndtr, ndtr

import semcsi
from benchmarks.results import RESULTS, ROOT, load, save
from semcsi.data.mimo import Band
from semcsi.data.tr38901 import Setup, draw_mimo
from semcsi.radio.miesm import GRID_DB, MODULATIONS, bit_information, effective_sinr_db
from semcsi.radio.mmse import layer_sinr
from semcsi.reports.cqi import CQI_TABLES
from semcsi.reports.ranks import best_of

sys.path.append(str(ROOT / "examples"))
from pdsch import delivered_bits

SEED, USERS, SNRS_EACH = 12, 192, 80
PRBS, SUBCARRIERS_PER_PRB, SUBBAND = 52, 12, 4
BLOCKS, ROUNDS = 240, 6
DITHER_DB = 1.0
# The aim is 10%. An error of two standard deviations in a midpoint adds about 2 points. So does
# `auto`, which takes a higher rank as soon as it clears a threshold.
MEAN_BLER = 0.06


class Links:
    """Many pairs of a user and an SNR, each with its best rank and that rank's SINR."""

    def __init__(self, rng):
        band = Band(tones=PRBS * SUBCARRIERS_PER_PRB, stride=1)
        self.channel = draw_mimo(Setup(band=band), USERS, SEED).array()
        estimate = self.channel[..., SUBCARRIERS_PER_PRB // 2 :: SUBCARRIERS_PER_PRB]
        config = semcsi.ReportConfig(
            columns=8, rows=2, layout="3gpp", tones=PRBS, scheme="etype2", combination=4
        )
        self.precoders = np.zeros((4, USERS, config.subbands, config.ports, 4), np.complex64)
        for rank, padded in enumerate(self.precoders, 1):
            padded[..., :rank] = semcsi.precoders(
                semcsi.report(estimate, config.replace(rank=rank))
            )

        noises = 10 ** (rng.uniform(-32, 28, (SNRS_EACH, USERS)) / 10)
        sinrs, ranks = [], []
        for noise in noises:
            each = np.stack([layer_sinr(estimate, w, SUBBAND, noise) for w in self.precoders])
            # `auto` leaves a rank just below a threshold, and the fit needs links on both sides.
            misjudged = each * 10 ** (rng.uniform(0, DITHER_DB, (USERS, 1, 1)) / 10)
            best = best_of([sinr[..., :rank] for rank, sinr in enumerate(misjudged, 1)])
            sinrs.append(each[best, np.arange(USERS)])
            ranks.append(best + 1)
        self.noise, self.sinr, self.rank = noises.ravel(), *map(np.concatenate, (sinrs, ranks))

    def lost(self, links, entry):
        """Whether one block with this entry of a CQI table is lost on each of these links."""
        users, rank = links % USERS, self.rank[links]
        precoders = self.precoders[rank - 1, users].repeat(SUBBAND * SUBCARRIERS_PER_PRB, axis=1)
        gain = self.channel[users].transpose(0, 3, 1, 2) @ precoders
        gain /= np.sqrt(self.noise[links, None, None, None])
        cqi = np.ones(len(links), int)
        return delivered_bits(torch.from_numpy(gain), rank, cqi, table={1: entry}) == 0


def fit_waterfall(sinr_db, lost):
    """The most likely midpoint and spread in dB of BLER = Φ((midpoint − SINR) / spread)."""

    def surprise(parameters):
        margin = (parameters[0] - sinr_db) / np.exp(parameters[1])
        # The weak prior of 0.3 dB keeps the spread finite while there are few blocks.
        return -log_ndtr(np.where(lost, margin, -margin)).sum() + (parameters[1] + 1.2) ** 2 / 2

    midpoint, log_spread = minimize(surprise, [sinr_db.mean(), -1.2], method="Nelder-Mead").x
    return float(midpoint), float(np.exp(log_spread))


def waterfall(links, entry, rng):
    """Send blocks in rounds, each near the midpoint that the earlier ones gave."""
    order, code_rate = entry
    effective = effective_sinr_db(links.sinr, links.rank)[:, 0, MODULATIONS.index(order)]
    # The first guess is 1.5 dB above the modulation's capacity.
    midpoint, spread = np.interp(code_rate, bit_information(order), GRID_DB) + 1.5, 0.7
    sent, lost = np.zeros(0, int), np.zeros(0, bool)
    for _ in range(ROUNDS):
        near = np.flatnonzero(np.abs(effective - midpoint) < max(2 * spread, 0.3))
        new = rng.choice(near, BLOCKS // ROUNDS)
        sent, lost = np.append(sent, new), np.append(lost, links.lost(new, entry))
        midpoint, spread = fit_waterfall(effective[sent], lost)
    print(f"{entry} loses half of its blocks at {midpoint:.2f} dB", file=sys.stderr)
    return {"midpoint_db": round(midpoint, 3), "spread_db": round(spread, 3)}


def with_thresholds(rows):
    """Start each CQI where its blocks have MEAN_BLER, for SINRs spread evenly up to the next."""

    def excess(start, row, step):
        sinr_db = np.linspace(start, start + step, 1001)
        return ndtr((row["midpoint_db"] - sinr_db) / row["spread_db"]).mean() - MEAN_BLER

    steps = np.diff([row["midpoint_db"] for row in rows])
    return [
        row | {"threshold_db": round(brentq(excess, -30, 40, (row, step)), 2)}
        for row, step in zip(rows, [*steps, steps[-1]], strict=True)
    ]


def main():
    stored = load("cqi")["tables"] if (RESULTS / "cqi.json").exists() else {}
    measured = {
        CQI_TABLES[table][row["cqi"]]: {name: row[name] for name in ("midpoint_db", "spread_db")}
        for table, rows in stored.items()
        for row in rows
    }
    rng = np.random.default_rng(SEED)
    links, tables = Links(rng), {}
    for table, entries in CQI_TABLES.items():
        for entry in entries.values():
            measured[entry] = measured.get(entry) or waterfall(links, entry, rng)
        tables[table] = with_thresholds([{"cqi": n} | measured[e] for n, e in entries.items()])
    save("cqi", {"blocks": BLOCKS, "users": USERS, "seed": SEED, "tables": tables})


if __name__ == "__main__":
    main()
