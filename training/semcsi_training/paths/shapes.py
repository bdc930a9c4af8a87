"""The smallest payload: the best beam, and which learned shape the channel has around it."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.evaluation.truth import MAX_RANK
from semcsi.radio.grid import Grid
from semcsi_training.algebra import constant, real_matrix
from semcsi_training.feed import Batch
from semcsi_training.paths.links import SweptLink, unit_pilots
from semcsi_training.paths.search import BestBeam, cell_offsets, pick, squared
from semcsi_training.paths.subbands import Eigenvectors
from semcsi_training.paths.waves import antenna_turns

# Each shape is chosen for few samples of a batch. Scaling the weights speeds up their training.
SCALE = 8.0
ROUNDS, SETTLING_ROUNDS, USERS_PER_SHAPE = 16, 6, 50


class Shapes(SweptLink):
    """A shape weighs each antenna of the beam. It is the same on every subcarrier.

    The beams on the horizon (q = 0) have a set of shapes to themselves: a base station stands
    above its users, so those beams' paths crowd into the lower half of the cell.
    """

    turn: Tensor
    starts: Tensor
    sets: Tensor

    def __init__(self, grid: Grid, bits: int) -> None:
        super().__init__(grid)
        self.best, self.eigenvectors = BestBeam(grid), Eigenvectors(grid)
        bits -= grid.beam_bits
        # They start as plane waves all over the beam's cell.
        angle = 2 * np.pi * cell_offsets(bits) @ antenna_turns(grid)
        waves = np.stack([np.cos(angle), np.sin(angle)], 2)
        self.shapes = nn.Parameter(constant(waves).flatten(1).repeat(2, 1) / SCALE)
        self.rank_table = nn.Parameter(torch.zeros(len(self.shapes), MAX_RANK))
        on_horizon = torch.arange(grid.beams) % grid.beam_shape[1] == 0
        self.table("starts", on_horizon * 2**bits)
        self.table("sets", torch.eye(2)[on_horizon.long(), None])
        self.fields = {"beam": grid.beam_bits, "shape": bits}
        self.table("turn", real_matrix(-1j * np.eye(grid.antennas)))  # multiplies by −j

    def _unit_shapes(self) -> Tensor:
        return self.shapes * (self.shapes * self.shapes).sum(1, keepdim=True).rsqrt()

    def tables(self) -> dict[str, Tensor]:
        others, horizon = self._unit_shapes().reshape(2, -1, self.grid.antennas, 2)
        return {"shape": others, "horizon_shape": horizon}

    def _rows(self, message: Tensor) -> Tensor:
        return pick(self.starts, message[:, 0]) + message[:, 1]

    def _steered(self, values: Tensor, beam: Tensor, sign: int) -> Tensor:
        """`values` [batch, any, antenna · 2] times the beam (sign 1) or its conjugate (−1)."""
        wave = self.best.waves.spatial(pick(self.sweep.paths, beam))
        real, imaginary = torch.split(torch.stack([wave, wave], 3).flatten(2), 1, 1)
        return values * real - (values @ self.turn) * (sign * imaginary)

    def _vectors(self, pilots: Tensor) -> tuple[Tensor, Tensor]:
        """The best beam, and the eigenvectors [batch, subband, antenna · 2] divided by it."""
        antennas, subbands = self.grid.antennas, self.grid.subbands
        beam, _, _, received = self.best(pilots)
        vectors = self.eigenvectors(pilots, received) * (antennas * subbands) ** -0.5
        vectors = vectors.reshape(-1, antennas, subbands, 2).transpose(1, 2).flatten(2)
        return beam, self._steered(vectors, beam, -1)

    def _fits(self, beam: Tensor, vectors: Tensor) -> Tensor:
        """The SGCS that each shape of the beam's set would reach, [batch, shape]."""
        shapes, count = self._unit_shapes(), len(self.shapes)
        parts = vectors @ torch.cat([shapes, shapes @ self.turn]).T
        fits = squared(parts, count).reshape(-1, self.grid.subbands, count).sum(1)
        return (pick(self.sets, beam) @ fits.reshape(-1, 2, count // 2)).flatten(1)

    @torch.no_grad()
    def redistribute(self, batches: Iterable[Batch]) -> None:
        """Rounds of k-means that move little-used shapes to users, which no gradient would do."""
        users = [self._vectors(unit_pilots(batch)) for batch in batches]
        starts, shapes = pick(self.starts, torch.cat([beam for beam, _ in users])), len(self.shapes)
        if len(starts) < USERS_PER_SHAPE * shapes:
            return  # it would learn those users by heart
        middles = torch.cat([vectors[:, self.grid.subbands // 2] for _, vectors in users])
        random = torch.Generator().manual_seed(0)
        for remaining in reversed(range(ROUNDS)):
            unit, counts = self._unit_shapes(), torch.zeros(shapes)
            sums = 1e-3 * unit
            for beam, vectors in users:
                rows = pick(self.starts, beam) + self._fits(beam, vectors).argmax(1)
                both = torch.cat([vectors, vectors @ self.turn], 1)
                # One power iteration towards the dominant eigenvector of each shape's users.
                sums.index_add_(0, rows, (unit[rows, None] @ both.mT @ both)[:, 0])
                counts += torch.bincount(rows, minlength=shapes)
            for start in (0, shapes // 2) if remaining >= SETTLING_ROUNDS else ():
                used, members = counts[start : start + shapes // 2], middles[starts == start]
                idle = start + (used < used.mean() / 4).nonzero()[:, 0]
                if len(idle):
                    sums[idle] = members[torch.randint(len(members), idle.shape, generator=random)]
            self.shapes.copy_(functional.normalize(sums) * self.grid.antennas**0.5 / SCALE)

    def encode(self, pilots: Tensor) -> Tensor:
        beam, vectors = self._vectors(pilots)
        return torch.stack([beam, self._fits(beam, vectors).argmax(1)], 1)

    def beam(self, message: Tensor) -> Tensor:
        return message[:, 0]

    def csi(self, message: Tensor, subcarriers: Tensor) -> Tensor:
        shape = pick(self._unit_shapes(), self._rows(message))[:, None]
        vector = self._steered(shape, message[:, 0], 1).reshape(-1, self.grid.antennas, 1, 2)
        return (vector * torch.ones_like(subcarriers)[:, None]).flatten(2)

    def rank_logits(self, message: Tensor) -> Tensor:
        return SCALE * pick(self.rank_table, self._rows(message))

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """1 − SGCS of the chosen shape, which makes training an online k-means; and the message."""
        beam, vectors = self._vectors(unit_pilots(batch))
        best, shape = self._fits(beam, vectors).max(1)
        return 1 - best.mean(), torch.stack([beam, shape], 1)
