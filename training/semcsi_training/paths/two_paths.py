"""The embedding: a greedy fit of two paths, then learned steps that refine both at once."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.radio.grid import EARLIEST_DELAY, Grid
from semcsi_training.feed import Batch
from semcsi_training.paths.greedy import Greedy
from semcsi_training.paths.links import PathLink, unit_pilots
from semcsi_training.paths.losses import aligned_error, eigenvector_error
from semcsi_training.paths.refine import MIN_AMPLITUDE, Step, step_limits
from semcsi_training.paths.search import CELL, BestBeam, BestDelay, delay_grid
from semcsi_training.paths.waves import AMPLITUDE, PATH_SIZE, centred, wrap

STEPS = 2
HIDDEN = 112
SHUN = 0.15
MAX_RATIO = 3.0  # of the second path's amplitude to the first's
ANY = 1e3  # a bound that is never reached
# The best beam travels exactly, so cross-entropy only has the runners-up to put in order.
BEAM_WEIGHT = 0.002


def embedding_range(grid: Grid) -> list[tuple[float, float]]:
    """Of p, q and delay for each path, then of the second's relative phase and amplitude."""
    across, up = grid.beam_shape
    reach, _, late, *_ = (STEPS * step_limits(grid)).tolist()
    delay = (EARLIEST_DELAY - late, EARLIEST_DELAY + 1 + late)
    first = [(-0.5, across - 0.5), (-0.5, up - 0.5), delay]
    second = [(-reach, across + reach), (-reach, up + reach), delay]
    return [*first, *second, (-0.5, 0.5), (0.0, MAX_RATIO)]


class TwoPaths(PathLink):
    lowest: Tensor
    highest: Tensor
    to_first: Tensor
    to_paths: Tensor
    unit: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid, 2, EARLIEST_DELAY)
        tones = centred(grid.pilots)
        self.best_beam, self.best_delay = BestBeam(grid), BestDelay(grid)
        self.greedy = Greedy(grid, tones, delay_grid(2 * grid.pilots), SHUN)
        self.steps = nn.ModuleList(Step(grid, tones, 2, HIDDEN) for _ in range(STEPS))
        self.sharpness = nn.Parameter(torch.tensor(1.0))
        free = [-ANY, -ANY, -ANY, -ANY, MIN_AMPLITUDE]
        self.table("lowest", np.array([-CELL, -CELL, *free[2:], *free]))
        self.table("highest", np.array([CELL, CELL] + [ANY] * 8))
        self.table("to_first", np.eye(PATH_SIZE, 2 * PATH_SIZE))
        self.table("to_paths", np.eye(2 * PATH_SIZE)[[0, 1, 2, 5, 6, 7, 8, 9]])
        self.table("unit", np.eye(2 * PATH_SIZE)[AMPLITUDE])

    def encode(self, pilots: Tensor) -> Tensor:
        _, centre, combiner, received = self.best_beam(pilots)
        first = self.greedy.first(pilots, centre + self.best_delay(received), combiner)
        paths = self.greedy.extend(pilots, first, combiner)
        lowest, highest = (
            torch.addmm(b, centre, self.to_first) for b in (self.lowest, self.highest)
        )
        for step in self.steps:
            paths = step(pilots, paths).maximum(lowest).minimum(highest)
        first, phase, amplitude, second, phase_2, amplitude_2 = torch.split(
            paths, [3, 1, 1, 3, 1, 1], 1
        )
        ratio = (amplitude_2 / amplitude).clamp(max=MAX_RATIO)
        return torch.cat([first, second, wrap(phase_2 - phase), ratio], 1)

    def paths(self, message: Tensor) -> Tensor:
        return torch.addmm(self.unit, message, self.to_paths).reshape(-1, 2, PATH_SIZE)

    def beam(self, message: Tensor) -> Tensor:
        across, up = self.grid.beam_shape
        p, q = message[:, :2].round().unbind(1)
        return (p.clamp(0, across - 1) * up + q.clamp(0, up - 1)).long()

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The joint loss of reconstruction and beam, and the message."""
        message, clean = self.encode(unit_pilots(batch)), batch.clean.flatten(2)
        channel = self.csi(message, self.pilot_subcarriers)
        beam = functional.cross_entropy(self.sharpness * self.beam_scores(channel), batch.beam)
        error = 2 * aligned_error(channel, clean) + eigenvector_error(channel, clean)
        return error + BEAM_WEIGHT * beam, message
