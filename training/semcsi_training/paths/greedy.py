"""Finds paths one at a time, each the strongest in what the others leave."""

import numpy as np
import torch
from torch import Tensor

from semcsi.radio.grid import Grid
from semcsi_training.algebra import Constants
from semcsi_training.paths.refine import MIN_AMPLITUDE
from semcsi_training.paths.search import (
    CELL,
    BestBeam,
    BestDelay,
    Sweep,
    delay_grid,
    delay_matrix,
    offset_matrix,
    pick,
    squared,
)
from semcsi_training.paths.waves import AMPLITUDE, DELAY, PATH_SIZE, Waves, centred, path_table


class Strongest(Constants):
    """Of many `paths`, the one that correlates best, with its phase and amplitude."""

    paths: Tensor
    rotations: Tensor
    phases: Tensor
    unit: Tensor
    parts: Tensor

    def __init__(self, grid: Grid, paths: Tensor) -> None:
        super().__init__()
        phases = np.arange(64) / 64  # a search, since ONNX has no atan2
        rotations = np.stack([np.cos(2 * np.pi * phases), np.sin(2 * np.pi * phases)])
        self.table("paths", paths)
        self.table("rotations", rotations / (grid.antennas * grid.pilots))
        self.table("phases", path_table(phase=phases))
        self.table("unit", np.eye(PATH_SIZE)[None, AMPLITUDE])
        self.table("parts", torch.arange(2 * len(paths)).reshape(2, -1).T.contiguous())

    def forward(self, correlations: Tensor) -> Tensor:
        """Planar [batch, 2 · path] to a path [batch, 5]."""
        best = squared(correlations, len(self.paths)).argmax(1)
        turned = correlations.gather(1, pick(self.parts, best)) @ self.rotations
        path = pick(self.paths, best) + pick(self.phases, turned.argmax(1))
        return torch.addmm(path, turned.amax(1, keepdim=True).clamp(min=MIN_AMPLITUDE), self.unit)


class Greedy(Constants):
    """Grid searches on pilots of unit power [batch, antenna, pilot · 2]."""

    to_offsets: Tensor
    delays: Tensor
    to_delays: Tensor

    def __init__(self, grid: Grid, for_precoding: bool = False) -> None:
        super().__init__()
        self.for_precoding = for_precoding
        self.antennas, tones = grid.antennas, centred(grid.pilots)
        self.waves, self.beam, self.delay = Waves(grid, tones), BestBeam(grid), BestDelay(grid, 8)
        self.sweep = Sweep(grid, finer=2)
        inside, delays = np.linspace(-CELL, CELL, 7), delay_grid(2 * grid.pilots)
        self.offset = Strongest(grid, torch.tensor(path_table(p=inside, q=inside)).float())
        self.direction = Strongest(grid, self.sweep.paths)
        self.table("to_offsets", offset_matrix(grid, self.offset.paths))
        self.table("delays", path_table(delay=delays))
        self.table("to_delays", delay_matrix(delays, tones))

    def _at_delay(self, response: Tensor, path: Tensor) -> Tensor:
        """Σ h · conj(the path's response) over the pilots, [batch, antenna, 2]."""
        return response @ self.waves.spectral(path).mT

    def first(self, pilots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The best beam [batch], the same as a path, and the strongest path in its cell."""
        beam, centre, combiner, received = self.beam(pilots)
        delay = self.delay(received)
        aimed = combiner * self._at_delay(pilots, delay).reshape(-1, 1, 2 * self.antennas)
        return beam, centre, centre + delay + self.offset(aimed.flatten(1) @ self.to_offsets)

    def extend(self, pilots: Tensor, paths: Tensor) -> Tensor:
        """`paths` [batch, count · 5] and one more, found at the strongest remaining delay."""
        residual = pilots - self.waves.channel(paths, int(paths.shape[1]) // PATH_SIZE)
        if self.for_precoding:
            # A path in the first one's direction hardly changes the best precoder.
            first = self.waves.combiner(paths[:, :PATH_SIZE])
            split = residual.reshape(-1, self.antennas, self.waves.width // 2, 2).transpose(2, 3)
            along = first.mT @ (first @ split.flatten(1, 2)) * (0.5 / self.antennas)
            residual = (split - along.unflatten(1, (-1, 2))).transpose(2, 3).flatten(2)
        parts = residual @ self.to_delays
        profile = (parts * parts).reshape(-1, 2 * self.antennas, len(self.delays)).sum(1)
        if self.for_precoding:
            # Nor does one so much later or earlier that it cancels itself within a subband.
            gap = self.delays[:, DELAY] - paths[:, DELAY, None]
            profile = profile * ((1 + torch.cos(2 * np.pi * gap)) / 2) ** 6
        delay = pick(self.delays, profile.argmax(1))
        directions = self.sweep.correlate(self._at_delay(residual, delay), 1).flatten(1)
        return torch.cat([paths, delay + self.direction(directions)], 1)
