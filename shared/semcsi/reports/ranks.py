"""Which rank to report: the one at which a gNB that follows the CQI sends most.

A gNB gives all layers one modulation and code rate, so a weak layer can cost more than it adds.
Making a report is slow, so a rank is tried only while it may still beat the best so far. Its
eigenvalues say what ideal precoders would carry, and the ranks that were tried say how many dB of
effective SINR the scheme loses against those. That takes under two reports on average.
"""

from collections.abc import Callable

import numpy as np

from semcsi.radio.subbands import Modes
from semcsi.radio.types import Index, Real
from semcsi.reports import cqi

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
    trial: Trial, ranks: Index, shape: tuple[int, int], table: str, ideal_db: Real | None
) -> tuple[Index, Real]:
    """Each sample's place among `ranks`, and its SINR there, [batch, tone, layer].

    Args:
        shape: (batch, tones).
        ideal_db: from `ideal_sinr_db`. Without it every rank is tried.
    """
    everyone = np.arange(shape[0])
    if len(ranks) == 1:
        return np.zeros_like(everyone), trial(0, everyone)
    sinr = np.zeros((len(ranks), *shape, ranks[-1]))
    merits = np.full((len(ranks), len(everyone)), -np.inf)
    least_loss_db = np.zeros(merits.shape)
    if ideal_db is None:
        wanted = np.ones(merits.shape, bool)
    else:
        usual_db = ideal_db - LAYER_COST_DB * (ranks[:, None, None] - 1)
        wanted = _best(_merit(usual_db, ranks[:, None], table))

    while wanted.any():
        for choice in np.flatnonzero(wanted.any(axis=1)).tolist():
            samples, rank = np.flatnonzero(wanted[choice]), ranks[choice]
            sinr[choice, samples, :, :rank] = achieved = trial(choice, samples)
            achieved_db = cqi.effective_sinr_db(achieved, np.full(len(samples), rank))
            merits[choice, samples] = _merit(achieved_db, rank, table)
            if ideal_db is not None:
                # The densest modulation saturates last, and so shows a loss at any SINR.
                loss_db = ideal_db[choice, samples, -1] - achieved_db[:, -1]
                implied_db = _least_loss_db(loss_db, ranks - rank)
                least_loss_db[:, samples] = np.maximum(least_loss_db[:, samples], implied_db)
        if ideal_db is None:
            break
        hopes = _merit(ideal_db - least_loss_db[..., None], ranks[:, None], table)
        hopes[merits > -np.inf] = -np.inf
        wanted = _best(hopes) & (hopes > merits.max(axis=0))
    best = merits.argmax(axis=0)
    return best, sinr[best, everyone]


def ideal_sinr_db(modes: Modes, tones: Index, ranks: Index) -> Real:
    """The effective SINR along the eigenvectors, [rank, batch, modulation].

    Args:
        tones: how many were measured in each subband, [batch, subband].
    """
    assert modes.noise is not None
    batch, subbands, count = modes.powers.shape
    alone = modes.powers / (np.maximum(tones, 1) * modes.noise[:, None])[..., None]
    shared = (alone / ranks[:, None, None, None]).reshape(-1, subbands, count)
    return cqi.effective_sinr_db(shared, ranks.repeat(batch)).reshape(len(ranks), batch, -1)


def merit(sinr: Real, table: str) -> Real:
    """What `choose` maximises, [batch], for the SINR [batch, tone, layer] of one rank."""
    rank = sinr.shape[2]
    return _merit(cqi.effective_sinr_db(sinr, np.full(len(sinr), rank)), rank, table)


def _merit(effective_db: Real, rank: Index | int, table: str) -> Real:
    return cqi.scheduled_rate(cqi.highest(effective_db, table), rank, table) - TIE_BREAK * rank


def _least_loss_db(loss_db: Real, more_layers: Index) -> Real:
    """The least that each rank [rank] will lose, [rank, sample], given the loss at one of them."""
    more = more_layers[:, None]
    return np.where(more > 0, loss_db - LAYER_LUCK_DB * more, loss_db * LOSS_KEPT ** abs(more))


def _best(merits: Real) -> Index:
    """A mask of the largest in each column of [rank, batch]."""
    mask: Index = np.arange(len(merits))[:, None] == merits.argmax(axis=0)
    return mask
