"""Which rank to report: the one at which a gNB that follows the CQI sends most.

A gNB gives all layers one modulation and code rate, so a weak layer can cost more than it adds.
"""

from collections.abc import Callable

import numpy as np

from semcsi.radio.types import Index, Real
from semcsi.reports import cqi

TIE_BREAK = 1e-3
"""The weight of the effective SINR, far below any step of the scheduled rate."""

Trial = Callable[[int, Index], Real]
"""Makes some samples' reports at a choice of rank, and gives their SINR [sample, tone, layer]."""


def choose(trial: Trial, ranks: Index, batch: int, table: str) -> tuple[Index, Real]:
    """Each sample's place among `ranks`, and its SINR there, [batch, tone, layer]."""
    everyone = np.arange(batch)
    tried = [trial(choice, everyone) for choice in range(len(ranks))]
    if len(ranks) == 1:
        return np.zeros(batch, int), tried[0]
    sinr = np.zeros((len(ranks), *tried[-1].shape))
    for padded, each in zip(sinr, tried, strict=True):
        padded[..., : each.shape[2]] = each
    best = np.argmax([merit(each, table) for each in tried], axis=0)
    return best, sinr[best, everyone]


def merit(sinr: Real, table: str) -> Real:
    """The scheduled rate [batch] of [batch, tone, layer], with ties broken by effective SINR."""
    rank = sinr.shape[2]
    information = cqi.mean_information(sinr, np.full(len(sinr), rank))
    rate = cqi.scheduled_rate(cqi.highest(information, table), rank, table)
    return rate + TIE_BREAK * information[:, -1]
