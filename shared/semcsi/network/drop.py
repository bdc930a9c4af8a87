"""One drop, slot by slot. All schemes see the same channels, errors and losses."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from semcsi.api.client import Client
from semcsi.network.channels import Channels, Geometry
from semcsi.network.estimates import AVERAGED, HISTORY, Estimates
from semcsi.network.link import Links
from semcsi.network.rays import draw_rays
from semcsi.network.receiver import receive
from semcsi.network.scheduler import TONES_PER_GROUP, Scheduler
from semcsi.network.settings import ESTIMATE_MS, GROUP_PRBS, MAX_PERIOD_MS, Network, Reporting
from semcsi.network.uplink import Knowledge, Uplink
from semcsi.radio.types import Array, Complex, Index, Real

RAYS, ESTIMATES, LOSSES, BLOCKS = range(4)  # each has its own random numbers
FORGETTING = 1 / 50  # of the scheduler's mean throughput, in each slot
LEAST_BITS = 10.0  # of that mean, so that a user who has had nothing has a finite weight

Measures = dict[str, Array]


def run_drop(
    network: Network,
    reportings: Sequence[Reporting],
    seed: int,
    drop: int,
    services: Client | None = None,
) -> list[Measures]:
    """For each reporting, the measures of each user. They do not depend on the other reportings."""

    def rng(purpose: int) -> np.random.Generator:
        return np.random.default_rng([seed, drop, purpose])

    rays = draw_rays(network, rng(RAYS))
    geometry = Geometry(rays, network)
    channels = Channels(rays, geometry, network)
    estimates = Estimates(geometry.disturbance, rng(ESTIMATES))
    runs = [
        _Run(network, geometry, Uplink(reporting, network, services), rng(LOSSES), rng(BLOCKS))
        for reporting in reportings
    ]
    # A slot is a millisecond. Before slot 0 there is no data, but the UEs measure and report.
    lead = HISTORY + (MAX_PERIOD_MS + network.delay_ms) // ESTIMATE_MS
    before = range(-lead * ESTIMATE_MS, 0, ESTIMATE_MS)
    for slot in (*before, *range(network.warmup_ms + network.duration_ms)):
        channels.move_to(slot)
        links = channels.of_links() if slot >= 0 else None
        if has_csi_rs := slot % ESTIMATE_MS == 0:
            estimates.measure(channels.of_users())
        for run in runs:
            if links is not None:
                run.transmit(slot, links)
            if has_csi_rs:
                run.report(slot, estimates)
    places = {
        "drop": np.full(network.total_users, drop),
        "indoors": rays.indoors,
        "geometry_db": 10 * np.log10(geometry.sinr),
    }
    return [run.measures() | places for run in runs]


class _Run:
    """The state of the whole network under one reporting."""

    def __init__(
        self,
        network: Network,
        geometry: Geometry,
        uplink: Uplink,
        losses: np.random.Generator,
        blocks: np.random.Generator,
    ) -> None:
        self._network, self._geometry, self._uplink = network, geometry, uplink
        self._losses, self._users = losses, np.arange(network.total_users)
        self._scheduler = Scheduler(geometry.serving, network)
        self._links = Links(network.total_users, blocks)
        self._recent_bits = np.zeros(network.total_users)
        # Before any data is sent, the interference is that of the reference signals.
        white = np.tile(np.eye(network.receivers), (network.prbs // GROUP_PRBS, 1, 1))
        self._interference = deque([np.multiply.outer(geometry.disturbance, white)], AVERAGED)
        self._arriving: dict[int, tuple[Index, Knowledge]] = {}
        self._totals: dict[str, Real] = defaultdict(lambda: np.zeros(network.total_users))

    def transmit(self, slot: int, links: Complex) -> None:
        if slot in self._arriving:
            users, known = self._arriving.pop(slot)
            self._scheduler.learn(users, *known)
        grants = self._scheduler.schedule(self._recent_bits + LEAST_BITS, self._links.trust)
        mcs, elements = self._links.choose_mcs(grants)

        received = receive(links, grants, self._geometry, self._network.max_rank)
        blocks = self._links.send(mcs, elements, received.sinr)
        self._recent_bits += FORGETTING * (blocks.bits - self._recent_bits)
        if slot % ESTIMATE_MS == 0:
            by_group = received.interference.reshape(
                -1, TONES_PER_GROUP, *received.interference.shape[1:]
            )
            self._interference.append(by_group.mean(axis=1).swapaxes(0, 1))
        layers = (received.sinr > 0).sum(axis=2).mean(axis=0)
        self._count(slot, self._users, layers=layers, **blocks._asdict())

    def report(self, slot: int, estimates: Estimates) -> None:
        """The users take turns, so that the gNB always holds reports of all ages."""
        turns, arrival = self._uplink.period_ms // ESTIMATE_MS, slot + self._uplink.delay_ms
        users = self._users[slot // ESTIMATE_MS % turns :: turns]
        arrives = self._losses.random(len(self._users))[users] >= self._uplink.loss
        if arrival <= -self._uplink.period_ms or not len(users):
            return
        known = self._send(slot, users, estimates)
        if arrival <= 0:  # a user's first report, which is never lost
            self._scheduler.learn(users, *known)
        else:
            kept = Knowledge(known.precoders[arrives], known.sinr[arrives])
            self._arriving[arrival] = users[arrives], kept

    def _send(self, slot: int, users: Index, estimates: Estimates) -> Knowledge:
        interference: Array = np.mean([each[users] for each in self._interference], axis=0)
        if self._uplink.is_ideal:
            channel = estimates.exact[users]
        else:
            channel = estimates.channel(users, self._uplink.refining)
            interference = estimates.interference(users, interference)
        made, known = self._uplink.send(channel, interference)
        self._count(slot, users, reports=1, pmi=made.bits, cqi=made.cqi_bits, rank=made.rank)
        return known

    def _count(self, slot: int, users: Index, **amounts: Any) -> None:
        if slot >= self._network.warmup_ms:
            for name, amount in amounts.items():
                self._totals[name][users] += amount

    def measures(self) -> Measures:
        totals, slots = self._totals, self._network.duration_ms
        measures = {
            "throughput_mbps": totals["bits"] / slots / 1e3,
            "blocks": totals["sent"],
            "failed_blocks": totals["failed"],
            "layers": totals["layers"] / slots,
            "rank": totals["rank"] / totals["reports"],
        }
        if not self._uplink.is_ideal:
            per_second = 1e3 / self._uplink.period_ms / totals["reports"]
            measures["pmi_bps"] = totals["pmi"] * per_second
            measures["overhead_bps"] = (totals["pmi"] + totals["cqi"]) * per_second
        return measures
