"""What the default model's messages have in common."""

import numpy as np
import torch
from torch import Tensor

from semcsi.radio.grid import Grid
from semcsi_training.algebra import Constants, unit_power
from semcsi_training.feed import Batch
from semcsi_training.model import Link
from semcsi_training.paths.search import Sweep
from semcsi_training.paths.spreading import RankHead, Spreading

SPREADING_HIDDEN = 128
SCORE_FLOOR = 1e-4  # of the strongest beam's power: a few paths say nothing about their nulls


def unit_pilots(batch: Batch) -> Tensor:
    return unit_power(batch.noisy)[0].reshape(len(batch), batch.noisy.shape[1], -1)


class SweptLink(Link, Constants):
    """Ranks the beams by sweeping the channel that it reconstructs."""

    pilot_subcarriers: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid, self.sweep = grid, Sweep(grid)
        self.table("pilot_subcarriers", grid.pilot_subcarriers)

    def beam_scores(self, channel: Tensor) -> Tensor:
        grid = self.grid
        split = channel.reshape(-1, grid.antennas, grid.pilots, 2).transpose(2, 3)
        powers = self.sweep(split, grid.pilots)
        return float(10 / np.log(10)) * torch.log(
            powers / powers.amax(1, keepdim=True) + SCORE_FLOOR
        )

    def scores(self, message: Tensor) -> Tensor:
        return self.beam_scores(self.csi(message, self.pilot_subcarriers))


class PathLink(SweptLink):
    """A message that describes `count` paths, with delays read from `earliest` on."""

    def __init__(self, grid: Grid, count: int, earliest: float, per_subband: bool = False) -> None:
        super().__init__(grid)
        self.count = count
        self.spreading = Spreading(grid, count, SPREADING_HIDDEN, earliest, per_subband)
        self.rank_head = RankHead(grid, count)

    def paths(self, message: Tensor) -> Tensor:
        """[batch, count, 5]."""
        raise NotImplementedError

    def csi(self, message: Tensor, subcarriers: Tensor) -> Tensor:
        return self.spreading.forward(self.paths(message), subcarriers)

    def rank_logits(self, message: Tensor) -> Tensor:
        return self.rank_head.forward(self.paths(message).detach())
