"""From a UE's measurements to what its gNB learns, through `report` and `precoders`."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from semcsi.api.client import Client
from semcsi.errors import InputError
from semcsi.network.estimates import HISTORY
from semcsi.network.settings import ESTIMATE_MS, GROUP_PRBS, IDEAL, SAMPLE_PRBS, Network, Reporting
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Complex, Real, from_pairs
from semcsi.reports import cqi
from semcsi.reports.config import ReportConfig
from semcsi.reports.gnb import precoders
from semcsi.reports.message import Report
from semcsi.reports.scheme import load_scheme
from semcsi.reports.ue import report

FREE_FIELDS = {"bits", "objective", "denoise"}  # of `ReportConfig`; the simulator sets the rest
PROBE_USERS = 8
OUT_OF_RANGE_DB = -10  # what the gNB takes CQI 0 for
CQI_SINR = 10 ** (np.array([OUT_OF_RANGE_DB, *cqi.THRESHOLDS_DB["256qam"]]) / 10)


class Knowledge(NamedTuple):
    """What a gNB reads from reports, on the tones where the SINR is taken."""

    precoders: Complex
    """[user, tone, port, layer]."""
    sinr: Real
    """[user, tone]."""


class Eigenvectors:
    """The ideal scheme: it sends no more than where it has put the eigenvectors."""

    def __init__(self) -> None:
        self.table: list[Complex] = []  # the UE's and the gNB's copies share it

    def encode_modes(self, modes: Modes, config: ReportConfig) -> list[str]:
        first = len(self.table)
        self.table.extend(modes.vectors[..., : config.layers])
        return [f"{row:b}" for row in range(first, len(self.table))]

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        return np.stack([self.table[int(payload, 2)] for payload in payloads])


class Uplink:
    """One `Reporting` in one network.

    Attributes:
        config: of the reports.
        refining: with which the UE denoises and predicts. It is the same for every scheme.
    """

    def __init__(self, reporting: Reporting, network: Network, services: Client | None) -> None:
        self.is_ideal, self._ideal = reporting.scheme == IDEAL, Eigenvectors()
        self.delay_ms, self.loss = network.delay_ms, network.loss
        self._receivers = network.receivers
        scheme: Any = reporting.scheme
        if self.is_ideal:
            reporting = Reporting(period_ms=ESTIMATE_MS, subband=2)
            scheme, services, self.delay_ms, self.loss = self._ideal, None, 1, 0.0
        elif isinstance(scheme, str):
            # A service knows a user's scheme by the name of its class.
            scheme = scheme.rpartition(":")[2] if services else load_scheme(scheme)
        if fixed := reporting.options.keys() & ReportConfig.model_fields.keys() - FREE_FIELDS:
            raise InputError(f"the simulator sets {min(fixed)}; see Network and Reporting")

        self.period_ms, options = reporting.period_ms, reporting.options
        array = {"columns": network.columns, "rows": network.rows, "layout": "sionna"}
        # A report is used in the slots from the delay to one short of a period after it.
        middle_ms = self.delay_ms + (self.period_ms - 1) / 2
        prediction = {"history": HISTORY, "ahead": middle_ms / ESTIMATE_MS}
        self.refining = ReportConfig(
            **array,
            **prediction if reporting.predict else {},
            tones=network.prbs,
            denoise=options.pop("denoise", None),
        )
        self.config = ReportConfig(
            **array,
            **options,
            scheme=scheme,
            tones=network.prbs,
            subband=reporting.subband,
            precoders_per_cqi=reporting.cqi_subband // reporting.subband,
            rank="auto",
            max_rank=network.max_rank,
        )
        self._report = partial(services.report if services else report, workers=1)
        self._precoders = partial(services.precoders if services else precoders, workers=1)

    def send(self, channel: Complex, interference: Complex) -> tuple[Report, Knowledge]:
        """The reports of some users, and what the gNB makes of them.

        Args:
            channel: [user, rx, port, PRB].
            interference: with the noise in it, [user, group of PRBs, rx, rx].
        """
        config = self.config
        sums = np.add.reduceat(interference.repeat(GROUP_PRBS, axis=1), config.starts, axis=1)
        widths = np.diff(config.starts, append=config.tones)[:, None, None]
        made = self._report(channel, config, noise_power=0, interference=sums / widths)

        prbs = np.arange(0, config.tones, SAMPLE_PRBS)
        known = Knowledge(
            precoders=self._precoders(made)[:, prbs // config.subband],
            sinr=CQI_SINR[made.subband_cqi[:, prbs // config.cqi_subband]],
        )
        self._ideal.table.clear()
        return made, known

    def probe(self) -> tuple[Report, Knowledge]:
        """`send` for a few fixed channels, which shows whether the scheme works, and how."""
        rx, config = self._receivers, self.config
        shape = PROBE_USERS, rx, config.ports, config.tones, 2
        channel = from_pairs(np.random.default_rng(0).standard_normal(shape))
        return self.send(
            channel, np.tile(np.eye(rx), (PROBE_USERS, config.tones // GROUP_PRBS, 1, 1))
        )
