"""Which rank to report: the one at which a gNB that follows the CQI sends most.

A gNB gives all layers one modulation and code rate, so a weak layer can cost more than it adds.
Making a report is slow, so a rank is tried only while it may still beat the best so far. Its
eigenvalues say what ideal precoders would carry, and the ranks that were tried say how many dB of
effective SINR the scheme loses against those. That takes under two reports on average.
"""

from collections.abc import Callable, Sequence

import numpy as np

from semcsi.radio import miesm
from semcsi.radio.compiled import entry, inlined
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Array, Index, Real
from semcsi.reports.cqi import highest, rows

NONE = -1
UNTRIED = np.inf
TIE_BREAK = 1e-6
"""Taken off for each layer. Of two ranks with one rate, the lower has the higher effective SINR."""
LAYER_COST_DB = 1.0
"""What a scheme usually loses more with each further layer. It picks the first rank to try."""
LAYER_LUCK_DB = 1.0
"""The most that it may lose less with each further layer."""
LOSS_KEPT = 0.3
"""The least share of its loss that is left with one layer fewer."""

Trial = Callable[[int, Index], Real]
"""Makes some samples' reports at a choice of rank, and gives their SINR [sample, tone, layer]."""


def choose(
    trial: Trial, ranks: Index, shape: tuple[int, ...], table: str, ideal_db: Real | None
) -> tuple[Index, Real]:
    """Each sample's place among `ranks`, and its SINR there, [batch, tone, layer].

    Args:
        shape: (batch, tones).
        ideal_db: from `ideal_sinr_db`. Without it every rank is tried.
    """
    batch, everyone = shape[0], np.arange(shape[0])
    if len(ranks) == 1:
        return np.zeros(batch, int), trial(0, everyone)
    sinr = np.zeros((len(ranks), *shape, ranks[-1]))
    achieved_db = np.full((batch, len(ranks), len(miesm.MODULATIONS)), UNTRIED)

    def attempt(choice: int, samples: Index) -> None:
        sinr[choice, samples, :, : ranks[choice]] = achieved = trial(choice, samples)
        achieved_db[samples, choice] = _effective_db(achieved)

    if ideal_db is None:
        ideal_db = achieved_db
        for choice in range(len(ranks)):
            attempt(choice, everyone)
    best, following = np.empty((2, batch), int)
    while True:
        _plan(ideal_db, achieved_db, ranks, rows(table), best, following)
        if not (choices := set(following.tolist()) - {NONE}):
            return best, sinr[best, everyone]
        for choice in sorted(choices):
            attempt(choice, (following == choice).nonzero()[0])


def ideal_sinr_db(modes: Modes, tones: Index, ranks: Index) -> Real:
    """The effective SINR along the eigenvectors, [batch, rank, modulation].

    Args:
        tones: how many were measured in each subband, [batch, subband].
    """
    assert modes.noise is not None
    batch, subbands, count = modes.powers.shape
    alone = modes.powers / (np.maximum(tones, 1) * modes.noise[:, None])[..., None]
    shared = (alone[:, None] / ranks[:, None, None]).reshape(-1, subbands, count)
    layers = ranks[None].repeat(batch, axis=0).ravel()
    return miesm.effective_sinr_db(shared, layers).reshape(batch, len(ranks), -1)


def best_of(sinrs: Sequence[Real], table: str = "256qam") -> Index:
    """The choice [batch] among rising ranks whose SINRs [batch, tone, layer] are all known."""
    ranks = np.array([sinr.shape[2] for sinr in sinrs])
    return choose(lambda choice, _: sinrs[choice], ranks, sinrs[0].shape[:2], table, None)[0]


def _effective_db(sinr: Real) -> Real:
    return miesm.effective_sinr_db(sinr, np.full(len(sinr), sinr.shape[2]))[:, 0]


@entry
def _plan(
    ideal_db: Real, achieved_db: Real, ranks: Index, table: Array, best: Index, following: Index
) -> None:
    """Fill in each sample's best choice so far, and the one to try next or NONE."""
    for sample in range(len(best)):
        ideal, achieved = ideal_db[sample], achieved_db[sample]
        best[sample], following[sample], record = NONE, NONE, -np.inf
        for choice in range(len(ranks)):
            if achieved[choice, 0] != UNTRIED:
                rate = _merit(achieved[choice], 0.0, ranks[choice], table)
                if rate > record:
                    best[sample], record = choice, rate
        for choice in range(len(ranks)):
            if achieved[choice, 0] == UNTRIED:
                if best[sample] == NONE:
                    loss_db = LAYER_COST_DB * (ranks[choice] - 1)
                else:
                    loss_db = _least_loss_db(choice, ideal, achieved, ranks)
                hope = _merit(ideal[choice], loss_db, ranks[choice], table)
                if hope > record:
                    following[sample], record = choice, hope


@inlined
def _least_loss_db(choice: int, ideal_db: Real, achieved_db: Real, ranks: Index) -> float:
    """The least that a choice will lose against the ideal, to judge by those that were tried."""
    least_db = 0.0
    for other in range(len(ranks)):
        if achieved_db[other, 0] != UNTRIED:
            # The densest modulation saturates last, and so shows a loss at any SINR.
            loss_db = ideal_db[other, -1] - achieved_db[other, -1]
            more = ranks[choice] - ranks[other]
            implied_db = loss_db - LAYER_LUCK_DB * more if more > 0 else loss_db * LOSS_KEPT**-more
            least_db = max(least_db, implied_db)
    return least_db


@inlined
def _merit(flat_db: Real, loss_db: float, rank: int, table: Array) -> float:
    efficiency: float = table[highest(flat_db, loss_db, table)].efficiency
    return rank * (efficiency - TIE_BREAK)
