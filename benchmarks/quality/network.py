"""Throughput of the dense urban network against overhead, for docs/network.md.

`choose` tries each scheme's sizes, periods, precoder sizes and prediction on two drops. `measure`
runs the chosen ones on other drops, and `earlier` does so with the channels of TR 38.901 V16.1.
`geometry` and `far-cells` check the simulator itself. Finished drops stay in --folder, so a run
that was stopped goes on.
"""

import argparse
import itertools
from functools import partial

import numpy as np

from benchmarks.results import load, save
from semcsi.evaluation.intervals import Bootstrap, estimate
from semcsi.network.channels import Geometry
from semcsi.network.pool import process_pool
from semcsi.network.rays import draw_rays
from semcsi.network.settings import Network, Reporting
from semcsi.network.simulation import run_drops, simulate

CHOOSING_SEED, MEASURING_SEED, CHECKING_SEED = 1, 4, 3
EARLIER_RELEASE = "16.1"  # of TR 38.901, with wider angles for indoor users
PERIODS_MS = 20, 40, 80
SIZES = {
    "paths": [{"bits": bits} for bits in (32, 64, 128, 256, 512)],
    "etype2": [{"combination": number} for number in range(1, 9)],
    "type1": [{}],
}
# The precoder's size and the prediction are chosen at one of the larger sizes, where they matter.
TYPICAL = {"paths": {"bits": 256}, "etype2": {"combination": 6}, "type1": {}}
# These also try a report every 10 ms, and these CQI subbands of 8 PRBs.
OFTEN = [{"bits": 256}, {"combination": 3}, {"combination": 6}, {}]
COARSE = [{"bits": 32}, {"bits": 64}, *({"combination": number} for number in (1, 3, 4, 6)), {}]
# Each of these lies close to a neighbour.
NOT_MEASURED = [{"combination": number} for number in (2, 5, 8)]
WIDEST_OCTAVES = 1.5
# Also measured at the usual period, whether or not that is their best.
USUAL, USUAL_MS = [{"combination": number} for number in (3, 6)], 20
CDF_PERCENTS = np.linspace(0, 100, 51)

# TR 38.901 §7.8.2, UMa at 6 GHz with antenna configuration 2: the median of the companies' wideband
# SIR in R1-165975, in dB at these percentiles, as QuaDRiGa's calib_3GPP_ref_data.m lists it.
CALIBRATION_DB = {5: -3.7, 10: -2.6, 25: -0.4, 50: 2.9, 75: 8.1, 90: 14.2, 95: 18.1}
# At that power, the noise plays no part.
CALIBRATION = Network(
    sites=19, distance_m=500, users=2, carrier_ghz=6, stacked=1, power_dbm=60, noise_figure_db=0
)


def choose(drops, **where):
    """The best setting of each size of each scheme."""

    def trial(reportings):
        """Each one's log2 of the overhead in kbit/s, and its mean throughput."""
        scores = run_drops(reportings, Network(), drops, CHOOSING_SEED, **where)
        return {
            each: (np.log2(users["overhead_bps"].mean() / 1e3), users["throughput_mbps"].mean())
            for each, users in zip(reportings, (own.users for own in scores), strict=True)
        }

    def listed(points):
        return [
            " ".join(map(str, [*each.model_dump().values(), f"{2**x:.2f} kbit/s {y:.2f} Mbit/s"]))
            for each, (x, y) in points.items()
        ]

    shaped = trial([each for scheme in SIZES for each in shapes(scheme)])
    best = (max(shapes(scheme), key=lambda each: shaped[each][1]) for scheme in SIZES)
    points = trial([each for shape in best for each in grid(shape)])
    chosen = [
        each
        for scheme in SIZES
        for each in curve({each: at for each, at in points.items() if each.scheme == scheme})
    ]
    return {
        "seed": CHOOSING_SEED,
        "drops": drops,
        "chosen": [each.model_dump() for each in chosen],
        "shapes": listed(shaped),
        "grid": listed(points),
    }


def shapes(scheme):
    """Choices that cost next to no bits."""
    plain = Reporting(scheme=scheme, period_ms=40, **TYPICAL[scheme])
    finer = [] if scheme == "type1" else [plain.replace(subband=2)]
    other_aim = [plain.replace(objective="sgcs")] if scheme == "etype2" else []
    return [plain, plain.replace(predict=False), *finer, *other_aim]


def grid(best):
    for size in SIZES[best.scheme]:
        sized = best.replace(**size)
        if size.get("combination", 0) > 6:  # these have no R = 2
            sized = sized.replace(subband=4)
        periods = (10,) * (size in OFTEN) + PERIODS_MS
        yield from (sized.replace(period_ms=period) for period in periods)
        if size in COARSE:
            coarse = sized.replace(subband=2 * sized.subband, cqi_subband=8)
            yield from (coarse.replace(period_ms=period) for period in PERIODS_MS[1:])


def curve(points):
    """Of one scheme's points (log2 of the overhead, throughput), those that are worth measuring.

    More reports always carry more, so a size's best setting is the one that lies highest over the
    trend of the scheme's front: the points that no other beats in both.
    """
    front = {
        key: (x, y)
        for key, (x, y) in points.items()
        if not any(a <= x and b > y for a, b in points.values())
    }
    slope, _ = np.polyfit(*zip(*front.values(), strict=True), 1)

    def best(keys):
        return max(keys, key=lambda key: points[key][1] - slope * points[key][0])

    sizes = (size for size in SIZES[next(iter(points)).scheme] if size not in NOT_MEASURED)
    kept = [best(key for key in points if size.items() <= key.options.items()) for size in sizes]
    # A line across a wide gap may pass over what any setting reaches.
    for left, right in itertools.pairwise(sorted(points[key][0] for key in kept)):
        if right - left > WIDEST_OCTAVES:
            kept.append(min(front, key=lambda key: abs(front[key][0] - (left + right) / 2)))
    if len(kept) > 1:  # so that the curve reaches down to the other's smallest settings
        kept.append(min(points, key=points.get))
    kept += [key for key in points if key.options in USUAL and key.period_ms == USUAL_MS]
    return sorted(set(kept), key=points.get)


def measure(drops, network=None, **where):
    choice = load("network_choice")
    reportings = [*(Reporting(**each) for each in choice["chosen"]), Reporting(scheme="ideal")]
    result = simulate(reportings, network, drops=drops, seed=MEASURING_SEED, **where)
    for row, scores in zip(result.rows, result.scores, strict=True):
        row["cdf"] = np.percentile(scores.users["throughput_mbps"], CDF_PERCENTS).round(2).tolist()
    return result.to_json()


def geometry(drops, **_):
    """The geometry SINR beside 3GPP's, which is older than Release 19's changes to UMa."""
    ours = {}
    for release in (EARLIER_RELEASE, Network().release):
        network = CALIBRATION.replace(release=release)
        rngs = (np.random.default_rng([CHECKING_SEED, drop]) for drop in range(drops))
        sinr = [Geometry(draw_rays(network, rng), network).sinr for rng in rngs]
        ours[release] = np.percentile(10 * np.log10(sinr), list(CALIBRATION_DB)).round(2).tolist()
    return {"users": drops * CALIBRATION.total_users, "3gpp": CALIBRATION_DB, "ours": ours}


def far_cells(drops, **where):
    """What changes when far cells are taken as noise."""
    network = Network()
    pair = [
        Reporting(bits=128, period_ms=40),
        Reporting(scheme="etype2", combination=3, period_ms=40),
    ]
    near, every = (
        run_drops(pair, each, drops, CHECKING_SEED, **where)
        for each in (network, network.replace(interferers=network.cells - 1))
    )
    bootstrap = Bootstrap(np.arange(drops).repeat(network.total_users), CHECKING_SEED)

    def change(statistic, *scores):
        ours, exact = (statistic(each.users["throughput_mbps"]) for each in scores)
        return estimate(100 * (ours / exact - 1))

    return {
        "drops": drops,
        "rows": [
            both[0].labels
            | {"mean": change(bootstrap.means, *both)}
            | {"edge": change(lambda values: bootstrap.percentiles(values, 5), *both)}
            for both in zip(near, every, strict=True)
        ],
    }


STEPS = {
    "choose": (choose, 2, "network_choice"),
    "measure": (measure, 24, "network"),
    "earlier": (partial(measure, network=Network(release=EARLIER_RELEASE)), 8, "network_earlier"),
    "geometry": (geometry, 10, "network_geometry"),
    "far-cells": (far_cells, 4, "network_far_cells"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--drops", type=int)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--folder", default="runs/network")
    options = parser.parse_args()
    step, drops, name = STEPS[options.step]
    with process_pool(options.workers) as pool:
        save(name, step(options.drops or drops, executor=pool, folder=options.folder))


if __name__ == "__main__":
    main()
