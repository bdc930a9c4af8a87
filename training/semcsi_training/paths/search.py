"""Grid searches for the strongest beam, delay and direction."""

import math

import numpy as np
import torch
from torch import Tensor

from semcsi.radio.grid import EARLIEST_DELAY, Grid
from semcsi.radio.types import Array
from semcsi_training.algebra import Constants, real_matrix
from semcsi_training.paths.waves import Waves, antenna_turns, centred, path_table

# How far, in beams, the first path may lie from the best beam. Short of ½, so that rounding the
# embedding to 8 bits still leaves the beam as it was.
CELL = 0.467


def delay_grid(count: int) -> Array:
    """`count` delays that cover the window, with one at zero."""
    return (np.arange(count) + math.ceil(EARLIEST_DELAY * count)) / count


def cell_offsets(bits: int) -> Array:
    """2^bits paths whose p and q cover one beam's cell evenly."""
    p, q = ((np.arange(2**n) + 0.5) / 2**n - 0.5 for n in ((bits + 1) // 2, bits // 2))
    return path_table(p=p, q=q)


def coarse(matrix: Tensor) -> Tensor:
    """Rounded to float16, which is ample for a search and is stored in half the space."""
    return matrix.half().float()


def planar(matrix: Tensor) -> Tensor:
    """Reorder interleaved columns into all real parts, then all imaginary parts."""
    return torch.cat([matrix[:, 0::2], matrix[:, 1::2]], 1)


def delay_matrix(delays: Array, tones: Array) -> Tensor:
    """Correlates an interleaved response with each delay: [tone · 2, 2 · delay]."""
    return coarse(planar(real_matrix(np.exp(2j * np.pi * np.outer(tones, delays)))))


def squared(parts: Tensor, count: int) -> Tensor:
    """|z|² [batch, count] of planar [batch, 2 · count]."""
    return (parts * parts).reshape(-1, 2, count).sum(1)


def pick(table: Tensor, index: Tensor) -> Tensor:
    """Rows of `table`; plain indexing exports as several operators."""
    return table.index_select(0, index)


class Sweep(Constants):
    """The power in each direction of the codebook, or of a grid `finer` times as fine."""

    across: Tensor
    up: Tensor
    paths: Tensor

    def __init__(self, grid: Grid, finer: int = 1) -> None:
        super().__init__()
        p, q = (np.arange(count * finer) / finer for count in grid.beam_shape)
        self.grid, self.count = grid, len(p) * len(q)
        for name, values, size in (("across", p, grid.columns), ("up", q, grid.rows)):
            turns = np.outer(centred(size), values) / (size * grid.oversampling)
            self.table(name, planar(real_matrix(np.exp(-2j * np.pi * turns))).T.contiguous())
        self.table("paths", path_table(p=p, q=q))

    def correlate(self, values: Tensor, tones: int) -> Tensor:
        """aᴴh as planar [batch, 2 · p, q · tone], for `values` [batch, antenna, 2, tone].

        Over the rows and then the columns, which takes far less than all antennas at once.
        """
        columns, rows = self.grid.columns, self.grid.rows
        half = self.up @ values.reshape(-1, columns, 2 * rows, tones)
        return self.across @ half.reshape(-1, 2 * columns, len(self.up) // 2 * tones)

    def forward(self, values: Tensor, tones: int) -> Tensor:
        """Σ |aᴴh|² [batch, direction] over the tones of `values` [batch, antenna, 2, tone]."""
        parts = self.correlate(values, tones)
        return (
            (parts * parts)
            .reshape(-1, 2 * self.count, tones)
            .sum(2)
            .reshape(-1, 2, self.count)
            .sum(1)
        )


class BestBeam(Constants):
    """The sweep's answer, which every encoder keeps exactly."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid, self.sweep, self.waves = grid, Sweep(grid), Waves(grid, centred(grid.pilots))

    def forward(self, pilots: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Search `pilots` [batch, antenna, pilot · 2].

        Returns:
            The beam [batch], the same as a path, its combiner, and what it receives
            [batch, 2, pilot].
        """
        antennas, count = self.grid.antennas, self.grid.pilots
        split = pilots.reshape(-1, antennas, count, 2).transpose(2, 3)
        beam = self.sweep(split, count).argmax(1)
        path = pick(self.sweep.paths, beam)
        combiner = self.waves.combiner(path)
        return beam, path, combiner, combiner @ split.reshape(-1, 2 * antennas, count)


class BestDelay(Constants):
    """The strongest delay in what one beam receives."""

    matrix: Tensor
    paths: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        delays = delay_grid(8 * grid.pilots)
        self.table("matrix", planar(delay_matrix(delays, centred(grid.pilots)).T).T.contiguous())
        self.table("paths", path_table(delay=delays))

    def forward(self, received: Tensor) -> Tensor:
        """[batch, 2, pilot] to a path [batch, 5] that has only that delay."""
        parts = received.flatten(1) @ self.matrix
        return pick(self.paths, squared(parts, len(self.paths)).argmax(1))


def offset_matrix(grid: Grid, offsets: Tensor) -> Tensor:
    """[antenna · 4, 2 · offset]: (combiner ⊙ h) @ this is aᴴh at the combiner's path + offsets."""
    turns = torch.tensor(antenna_turns(grid), dtype=offsets.dtype, device=offsets.device)
    angle = 2 * np.pi * (offsets @ turns).T.repeat_interleave(2, 0)
    cos, sin = angle.cos(), angle.sin()
    return coarse(torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)]))
