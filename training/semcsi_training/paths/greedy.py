"""Finds paths one at a time, each the strongest in what the others leave."""

import numpy as np
import torch
from torch import Tensor

from semcsi.radio.grid import Grid
from semcsi.radio.types import Array
from semcsi_training.algebra import Constants, constant
from semcsi_training.paths.refine import MIN_AMPLITUDE
from semcsi_training.paths.search import (
    CELL,
    Sweep,
    delay_matrix,
    offset_matrix,
    pick,
    squared,
)
from semcsi_training.paths.waves import AMPLITUDE, PATH_SIZE, Waves, path_table


class Strongest(Constants):
    """Of many `paths`, the one that correlates best, with its phase and amplitude."""

    paths: Tensor
    rotations: Tensor
    phases: Tensor
    unit: Tensor
    parts: Tensor

    def __init__(self, paths: Tensor, entries: int) -> None:
        super().__init__()
        phases = np.arange(64) / 64  # a search, since ONNX has no atan2
        rotations = np.stack([np.cos(2 * np.pi * phases), np.sin(2 * np.pi * phases)])
        self.table("paths", paths)
        self.table("rotations", rotations / entries)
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
    """Grid searches in a response of unit power [batch, antenna, tone · 2].

    Args:
        delays: those at which later paths are looked for.
        shun: the share of the power in the best beam that does not count in choosing a later
            path's delay. A second path in that direction helps NMSE, but hardly the precoder.
    """

    to_offsets: Tensor
    delays: Tensor
    to_delays: Tensor

    def __init__(self, grid: Grid, tones: Array, delays: Array, shun: float) -> None:
        super().__init__()
        self.antennas, self.waves, self.sweep = grid.antennas, Waves(grid, tones), Sweep(grid, 2)
        self.shun = shun / grid.antennas
        inside = np.linspace(-CELL, CELL, 7)
        entries = grid.antennas * len(tones)
        self.offset = Strongest(constant(path_table(p=inside, q=inside)), entries)
        self.direction = Strongest(self.sweep.paths, entries)
        self.table("to_offsets", offset_matrix(grid, self.offset.paths))
        self.table("delays", path_table(delay=delays))
        self.table("to_delays", delay_matrix(delays, tones))

    def _at_delay(self, response: Tensor, path: Tensor) -> Tensor:
        """Σ h · conj(the path's response) over the tones, [batch, antenna, 2]."""
        return response @ self.waves.spectral(path).mT

    def first(self, response: Tensor, start: Tensor, combiner: Tensor) -> Tensor:
        """The strongest path [batch, 5] at the delay of `start`, within the cell of its beam."""
        aimed = combiner * self._at_delay(response, start).reshape(-1, 1, 2 * self.antennas)
        return start + self.offset.forward(aimed.flatten(1) @ self.to_offsets)

    def extend(self, response: Tensor, paths: Tensor, combiner: Tensor) -> Tensor:
        """`paths` [batch, count · 5] and one more, found at the strongest remaining delay."""
        residual = response - self.waves.channel(paths, int(paths.shape[1]) // PATH_SIZE)
        parts = (residual @ self.to_delays).reshape(-1, 2 * self.antennas, len(self.delays))
        profile = (parts * parts).sum(1)
        if self.shun:
            along = combiner @ parts
            profile = profile - self.shun * (along * along).sum(1)
        delay = pick(self.delays, profile.argmax(1))
        directions = self.sweep.correlate(self._at_delay(residual, delay), 1).flatten(1)
        return torch.cat([paths, delay + self.direction(directions)], 1)
