"""Sionna's outer loop and PHY abstraction: from SINRs to transport blocks that arrive or not."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import torch
from sionna.sys import EESM, OuterLoopLinkAdaptation, PHYAbstraction

from semcsi.data.mimo import SUBCARRIERS_PER_PRB
from semcsi.network.scheduler import Grants
from semcsi.network.seeds import LOCK, seeded
from semcsi.network.settings import SAMPLE_PRBS
from semcsi.radio.types import Index, Real

DATA_SYMBOLS = 10  # of a slot's 14; two carry control, and two the reference signals of 12 layers
ELEMENTS_PER_TONE = SAMPLE_PRBS * SUBCARRIERS_PER_PRB * DATA_SYMBOLS
TARGET_BLER = 0.1
PDSCH_256QAM = {"mcs_table_index": 2, "mcs_category": 1}


class Blocks(NamedTuple):
    """Each user's transport block of one slot."""

    bits: Index
    """That arrived."""
    sent: Index
    failed: Index


@cache
def _abstraction() -> tuple[Any, Any]:
    table = files("sionna.sys") / "bler_tables" / "PDSCH_table2.json"
    return PHYAbstraction(load_bler_tables_from=str(table), device="cpu"), EESM(device="cpu")


class Links:
    """A user gets one block in a slot, at one MCS. Its acknowledgement is back by the next slot."""

    def __init__(self, users: int, rng: np.random.Generator) -> None:
        self._phy, self._effective_sinr = _abstraction()
        self._loop = OuterLoopLinkAdaptation(self._phy, users, TARGET_BLER, device="cpu")
        self._users, self._rng, self._acknowledged = users, rng, None

    @property
    def trust(self) -> Real:
        """The outer loop's correction to each user's SINR, as a ratio."""
        ratio: Real = 10 ** (-self._loop.offset.numpy() / 10)
        return ratio

    def choose_mcs(self, grants: Grants) -> tuple[Any, Any]:
        """The gNB's side: each user's MCS and number of resource elements."""
        used = grants.users >= 0
        tones = np.bincount(grants.users[used], minlength=self._users)
        nats = np.bincount(grants.users[used], np.log1p(grants.sinr[used]), self._users)
        expected = torch.tensor(np.expm1(nats / tones.clip(1)))
        elements = torch.tensor(tones * ELEMENTS_PER_TONE)
        with LOCK:
            return self._loop(elements, self._acknowledged, expected, **PDSCH_256QAM), elements

    def send(self, mcs: Any, elements: Any, sinr: Real) -> Blocks:
        """The UE's side, at the true `sinr` [tone, user, layer]."""
        effective = self._effective_sinr(torch.from_numpy(sinr[None]), mcs, **PDSCH_256QAM)
        with seeded(self._rng):
            bits, outcome, *_ = self._phy(
                mcs, sinr_eff=effective, num_allocated_re=elements, **PDSCH_256QAM
            )
        self._acknowledged = outcome
        return Blocks(bits.numpy(), outcome.numpy() >= 0, outcome.numpy() == 0)
