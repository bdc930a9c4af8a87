"""From each user's measures to rows with intervals, and to each scheme's standing against eType II.

Users of one drop share its cells, so the intervals resample whole drops, alike for every row.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from semcsi.evaluation.intervals import Bootstrap, crossing, estimate
from semcsi.evaluation.results import Row, Scores
from semcsi.network.settings import IDEAL, Network, Reporting
from semcsi.network.uplink import Uplink
from semcsi.radio.types import Real
from semcsi.reports import registry

EDGE_PERCENT = 5
REACH = np.log(1.1)  # a curve is taken as level for a tenth past its last overhead
BASELINE = "etype2"
COSTS: Sequence[str] = "overhead_bps", "pmi_bps"
THROUGHPUTS = ("mean_mbps", "edge_mbps")


def labels_of(reporting: Reporting, uplink: Uplink) -> Row:
    if uplink.is_ideal:
        return {"method": IDEAL, "setting": "", "scheme": IDEAL}
    config, scheme = uplink.config, str(uplink.config.scheme)
    entry = registry.known(config.scheme)
    options = reporting.options | {"bits": config.bits}
    words = [f"{config.bits} bits"] if options.pop("bits") else []
    words += [f"{name} {value}" for name, value in options.items() if value is not None]
    return {
        "method": getattr(entry.prototype, "title", scheme) if entry else scheme,
        "setting": ", ".join(words),
        "scheme": scheme,
    } | reporting.model_dump(exclude={"scheme", *reporting.options})


def summarise(
    scores: Sequence[Scores], network: Network, drops: int, seed: int
) -> tuple[list[Row], list[Row]]:
    """The rows, and the matches."""
    bootstrap = Bootstrap(np.arange(drops).repeat(network.total_users), seed)
    rows, resampled = [], []
    for own in scores:
        users = own.users
        throughputs = {
            "mean_mbps": bootstrap.means(users["throughput_mbps"]),
            "edge_mbps": bootstrap.percentiles(users["throughput_mbps"], EDGE_PERCENT),
        }
        means = {name: users[name].mean() for name in COSTS if name in users}
        means["bler"] = users["failed_blocks"].sum() / users["blocks"].sum()
        means["rank"] = users["rank"].mean()
        means["layers"] = users["layers"].mean() * network.users
        row = own.labels | {name: estimate(values) for name, values in throughputs.items()}
        rows.append(row | {name: round(float(value), 4) for name, value in means.items()})
        resampled.append(rows[-1] | throughputs)
    return rows, _matches(resampled)


def _matches(rows: Sequence[Row]) -> list[Row]:
    """Between a scheme's sizes, throughput is taken as linear in the logarithm of the overhead."""
    curves = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.get("overhead_bps", 0)):
        if row["scheme"] not in (BASELINE, IDEAL):
            curves[row["method"]].append(row)
    return [
        {"method": method, "measure": measure}
        | {name: rival[name] for name in ("setting", "period_ms", "overhead_bps")}
        | _against(curve, rival, measure)
        for method, curve in curves.items()
        for rival in rows
        if rival["scheme"] == BASELINE
        for measure in THROUGHPUTS
    ]


def _against(curve: Sequence[Row], rival: Row, measure: str) -> Row:
    """In percent: the `share` of the rival's overhead that matches it, the same without the CQI as
    `pmi_share`, and the `gain` at its overhead if that lies within the curve.
    """
    values, target = np.array([row[measure] for row in curve]), rival[measure]

    def relative(cost: str) -> Real:
        return np.array([100 * row[cost] / rival[cost] for row in curve])

    found = crossing(relative("overhead_bps"), values, target)
    match = {"found": found["found"], "share": found["bits"], "gain": None}
    match["pmi_share"] = crossing(relative("pmi_bps"), values, target)["bits"]
    places = np.log(relative("overhead_bps") / 100)
    if places[0] <= 0 <= places[-1] + REACH and (target > 0).all():
        level = np.array([np.interp(0, places, resample) for resample in values.T])
        match["gain"] = estimate(100 * (level / target - 1))
    return match
