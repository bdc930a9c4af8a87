"""Proportional-fair MU-MIMO scheduling with zero forcing, from reports alone.

A report gives a user's layers v, of unit norm, and the SINR γ of each when the user has the cell
to itself at rank r. The gNB takes √(γ·r)·vᴴ for the channel of a layer. If L layers V share the
power equally, zero forcing then gives layer l

    SINR = γ·r / (L · [(VᴴV)⁻¹]_ll).

In each group of PRBs, users are added one at a time, each with all its layers, for as long as
Σ log(1 + SINR) / (the user's recent throughput) grows.
"""

import math
from typing import NamedTuple

import numpy as np

from semcsi.network.settings import GROUP_PRBS, SAMPLE_PRBS, Network
from semcsi.radio.compiled import entry, kernel
from semcsi.radio.types import Complex, Index, Real

TONES_PER_GROUP = GROUP_PRBS // SAMPLE_PRBS
HIGHEST_SINR = 10 ** (26 / 10)  # the highest modulation and code rate need no more
LOADING = 1e-4  # of VᴴV's diagonal, since two users may report the very same beam


class Grants(NamedTuple):
    """What the cells send in one slot."""

    precoders: Complex
    """[cell, tone, port, layer], of total power 1. Unused layers are zero, and come last."""
    users: Index
    """Whose each layer is, [cell, tone, layer]; −1 if unused."""
    streams: Index
    """Which of its user's layers it is."""
    sinr: Real
    """What the gNB expects of it."""


class Scheduler:
    """The gNBs of all cells. A cell's users have seats, numbered from 0."""

    def __init__(self, serving: Index, network: Network) -> None:
        order = serving.argsort(kind="stable")
        self._cell, self._seat = serving, np.empty_like(serving)
        self._seat[order] = np.arange(len(serving)) - serving[order].searchsorted(serving[order])
        cells, seats, tones = network.cells, self._seat.max() + 1, network.prbs // SAMPLE_PRBS
        self._seated = np.full((cells, seats), -1)
        self._seated[serving, self._seat] = np.arange(len(serving))
        self._ranks = np.zeros((cells, seats), int)
        self._strengths = np.zeros((cells, tones, seats))
        shape = cells, tones, seats, network.max_rank, network.ports
        self._layers = np.zeros(shape, np.complex64)
        self._max_layers = min(network.max_layers, network.ports)
        self._gram: Complex | None = None

    def learn(self, users: Index, precoders: Complex, sinr: Real) -> None:
        """Take in reports.

        Args:
            precoders: [user, tone, port, layer] of total power 1, with unused layers zero.
            sinr: what the CQI stands for, as a ratio, [user, tone].
        """
        cell, seat = self._cell[users], self._seat[users]
        self._ranks[cell, seat] = ranks = precoders.any(axis=(1, 2)).sum(axis=1)
        self._strengths[cell, :, seat] = sinr * ranks[:, None]
        self._layers[cell, :, seat] = precoders.swapaxes(2, 3) * np.sqrt(ranks)[:, None, None, None]
        self._gram = None

    def schedule(self, throughput: Real, trust: Real) -> Grants:
        """One slot of all cells.

        Args:
            throughput: each user's recent mean, above 0.
            trust: by what the outer loop multiplies each user's expected SINR.
        """
        cells, tones, _, max_rank, ports = self._layers.shape
        layers = self._layers.reshape(cells, tones, -1, ports)
        if self._gram is None:
            self._gram = layers.conj() @ layers.swapaxes(2, 3)
        chosen = np.full((cells, tones, self._max_layers), -1)
        factors = np.zeros((*chosen.shape, self._max_layers), np.complex64)
        strengths = self._strengths * trust[self._seated][:, None]
        _choose(self._gram, strengths, self._ranks, 1 / throughput[self._seated], chosen, factors)

        used, (seats, streams) = chosen >= 0, np.divmod(chosen.clip(0), max_rank)
        cell, tone = np.arange(cells)[:, None, None], np.arange(tones)[:, None]
        inverse = factors.conj().swapaxes(2, 3) @ factors
        beams = inverse.swapaxes(2, 3) @ layers[cell, tone, chosen]  # V·(VᴴV)⁻¹, transposed
        # The squared norm of a beam is [(VᴴV)⁻¹]_ll, but for the loading.
        shares = used.sum(axis=2, keepdims=True, dtype=np.float32)
        costs = np.where(used, np.vecdot(beams, beams).real * shares, np.inf)
        return Grants(
            precoders=(beams * costs[..., None] ** -0.5).swapaxes(2, 3),
            users=np.where(used, self._seated[cell, seats], -1),
            streams=streams,
            sinr=self._strengths[cell, tone, seats] / costs,
        )


@entry
def _choose(
    gram: Complex, strengths: Real, ranks: Index, weights: Real, chosen: Index, factors: Complex
) -> None:
    """Fill `chosen` with rows of `gram`, and `factors` with M, where MᴴM = (VᴴV)⁻¹ for those.

    Args:
        gram: of all layers of all seats, [cell, tone, row, row].
        strengths: γ·r, [cell, tone, seat].
        ranks, weights: [cell, seat].
    """
    for cell in range(len(gram)):
        for first in range(0, gram.shape[1], TONES_PER_GROUP):
            at = cell, first
            count = _pack(
                gram[at], strengths[at], ranks[cell], weights[cell], chosen[at], factors[at]
            )
            for tone in range(first, first + TONES_PER_GROUP):
                for layer in range(count):
                    chosen[cell, tone, layer] = chosen[cell, first, layer]
                    _extend(gram[cell, tone], chosen[cell, tone], layer, factors[cell, tone])


@kernel
def _pack(
    gram: Complex, strengths: Real, ranks: Index, weights: Real, chosen: Index, factor: Complex
) -> int:
    """The greedy choice in one group of PRBs. Returns how many layers it has."""
    max_rank = len(gram) // len(ranks)
    count, best_value = 0, 0.0
    while True:
        best = -1
        for seat in range(len(ranks)):
            total = count + ranks[seat]
            if count < total <= len(chosen) and seat * max_rank not in chosen[:count]:
                _seat(gram, seat * max_rank, count, total, chosen, factor)
                value = _value(strengths, weights, chosen[:total], factor, max_rank)
                if value > best_value:
                    best, best_value = seat, value
        if best < 0:
            chosen[count:] = -1
            factor[count:] = 0
            return count
        _seat(gram, best * max_rank, count, count + ranks[best], chosen, factor)
        count += ranks[best]


@kernel
def _seat(gram: Complex, row: int, start: int, stop: int, chosen: Index, factor: Complex) -> None:
    """Make a user's layers, which begin at `row`, the layers `start` to `stop`."""
    for layer in range(start, stop):
        chosen[layer] = row + layer - start
        _extend(gram, chosen, layer, factor)


@kernel
def _extend(gram: Complex, chosen: Index, last: int, factor: Complex) -> None:
    """Add row `last` to the inverse of the Cholesky factor. The rows before it stay as they are."""
    rest = 1 + LOADING  # the part of the new layer's power that is outside the others' span
    for column in range(last):
        factor[last, column] = 0
    for row in range(last):
        overlap = np.complex64(0)
        for column in range(row + 1):
            overlap += factor[row, column] * gram[chosen[column], chosen[last]]
        rest -= float(overlap.real**2 + overlap.imag**2)
        for column in range(row + 1):
            factor[last, column] -= overlap.conjugate() * factor[row, column]
    factor[last, last] = 1
    scale = max(rest, LOADING) ** -0.5
    for column in range(last + 1):
        factor[last, column] *= scale


@kernel
def _value(strengths: Real, weights: Real, chosen: Index, factor: Complex, max_rank: int) -> float:
    value = 0.0
    for layer in range(len(chosen)):
        cost = 0.0
        for row in range(layer, len(chosen)):
            cost += factor[row, layer].real ** 2 + factor[row, layer].imag ** 2
        seat = chosen[layer] // max_rank
        sinr = min(strengths[seat] / (len(chosen) * cost), HIGHEST_SINR)
        value += weights[seat] * math.log1p(sinr)
    return value
