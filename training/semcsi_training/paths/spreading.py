"""The gNB's half: spreads a few paths into the clusters that they stand for."""

import numpy as np
import torch
from torch import Tensor, nn

from semcsi.evaluation.truth import MAX_RANK
from semcsi.radio.grid import PILOTS_PER_SUBBAND, Grid
from semcsi_training.algebra import QUADRATURE, Constants
from semcsi_training.paths.waves import (
    AMPLITUDE,
    DELAY,
    PATH_SIZE,
    PHASE,
    Cosines,
    P,
    Q,
    Waves,
    corrector,
    geometry,
    wrap,
)


class Describe(nn.Module):
    """What a gNB network reads of `count` paths [batch, count, 5]."""

    def __init__(self, grid: Grid, count: int) -> None:
        super().__init__()
        self.geometry = geometry(grid, count)
        # The first path's own direction. Training at large shifts it at random, so only
        # fine-tuning on one site finds any use for it.
        turns = np.zeros((count * PATH_SIZE, 2, 3, 1))
        turns[P, 0, :, 0], turns[Q, 1, :, 0] = (np.array([1, 2, 4]) / n for n in grid.beam_shape)
        self.bearing = Cosines(turns, QUADRATURE[0])
        self.size = self.geometry.size + self.bearing.size + count

    def forward(self, paths: Tensor) -> Tensor:
        return torch.cat([self.geometry(paths), self.bearing(paths), paths[..., AMPLITUDE]], 1)


class RankHead(nn.Module):
    """Paths to logits [batch, rank − 1]."""

    def __init__(self, grid: Grid, count: int) -> None:
        super().__init__()
        self.describe = Describe(grid, count)
        self.logits = corrector(self.describe.size, 64, MAX_RANK)

    def forward(self, paths: Tensor) -> Tensor:
        logits: Tensor = self.logits(self.describe(paths))
        return logits


class Spreading(Constants):
    """Paths to a channel.

    A network moves each path a little, and tapers it across the array and the band: what is
    known of a cluster fades with distance from where its phase was measured.
    """

    reach: Tensor
    shapes: Tensor
    quadrature: Tensor

    def __init__(
        self, grid: Grid, count: int, hidden: int, earliest: float, per_subband: bool
    ) -> None:
        super().__init__()
        self.grid, self.count, self.earliest = grid, count, earliest
        self.per_subband = per_subband
        tones = self._tones(torch.from_numpy(grid.pilot_subcarriers)).numpy()
        self.waves, self.describe = Waves(grid, tones), Describe(grid, count)
        self.correction = corrector(self.describe.size, hidden, count * (PATH_SIZE + 6))
        x, y = np.meshgrid(
            *(np.linspace(-1, 1, n) for n in (grid.columns, grid.rows)), indexing="ij"
        )
        self.table("shapes", np.stack([x, y, x**2, y**2]).reshape(4, -1))
        self.table("reach", np.array([1.0, 1.0, 0.5 / grid.pilots, 0.25, 0.0]))
        self.table("quadrature", QUADRATURE[:, None, :])

    def _tones(self, subcarriers: Tensor) -> Tensor:
        """In pilots from the middle. Paths that were fitted to subbands hold across each one."""
        grid = self.grid
        if self.per_subband:
            subband = ((subcarriers + 0.5) / (grid.pilot_spacing * PILOTS_PER_SUBBAND)).floor()
            return (subband - grid.subbands // 2) * PILOTS_PER_SUBBAND
        return subcarriers / grid.pilot_spacing - grid.pilots // 2

    def plain(self, paths: Tensor) -> Tensor:
        """The paths' sum on the pilots, with nothing learned."""
        return self.waves.channel(paths, self.count)

    def forward(self, paths: Tensor, subcarriers: Tensor) -> Tensor:
        """Paths [batch, count, 5] to a channel [batch, antenna, subcarrier · 2], at any scale."""
        grid, count = self.grid, self.count
        change = torch.tanh(self.correction(self.describe(paths))).reshape(-1, count, PATH_SIZE + 6)
        moved = paths + change[..., :PATH_SIZE] * self.reach
        level, taper, tilt, bend = torch.split(change[..., AMPLITUDE:, None], [1, 4, 1, 1], 2)

        spatial = self.waves.spatial(moved, count).reshape(-1, count, 2, grid.antennas)
        spatial = spatial * torch.exp(taper.mT @ self.shapes)

        tones = self._tones(subcarriers)
        edge = tones * (2 / grid.pilots)
        size = paths[..., AMPLITUDE, None, None] * torch.exp(level + edge * (tilt + edge * bend))
        # Between the pilots it matters which period a delay is read in.
        middle = self.earliest + 0.5
        delay = middle + wrap(moved[..., DELAY, None, None] - middle)
        angle = 2 * np.pi * (moved[..., PHASE, None, None] - delay * tones)
        spectral = size[..., None] * torch.cos(angle[..., None] + self.quadrature)
        return spatial.flatten(1, 2).mT @ spectral.flatten(3).flatten(1, 2)
