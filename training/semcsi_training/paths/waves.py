"""Plane waves as real tensors, written to export as few ONNX operators as possible.

A path is five numbers: (p, q, delay, phase, amplitude). p and q are in beams, the delay in units
of T, and the phase in turns. The phase is taken at the middle antenna and the middle pilot, where
small errors in the first three do not turn it.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.radio.grid import Grid
from semcsi.radio.types import Array
from semcsi_training.algebra import QUADRATURE, Constants

P, Q, DELAY, PHASE, AMPLITUDE = range(5)
PATH_SIZE = 5


class Cosines(Constants):
    """cos(2π · x @ turns + offset), where `offset` broadcasts with the axes of `turns[i]`."""

    weight: Tensor
    bias: Tensor

    def __init__(self, turns: Array, offset: Array) -> None:
        super().__init__()
        turns, offset = np.broadcast_arrays(turns, offset)
        self.inputs, self.size = len(turns), turns[0].size
        self.table("weight", 2 * np.pi * turns.reshape(self.inputs, -1).T)
        self.table("bias", offset[0].ravel())

    def forward(self, values: Tensor) -> Tensor:
        """[..., inputs] to [rows, size], with the leading axes flattened into rows."""
        return functional.linear(values.reshape(-1, self.inputs), self.weight, self.bias).cos()


def centred(count: int) -> Array:
    """Whole-number positions around the middle, which keep every wave periodic."""
    return np.arange(count) - count // 2


def path_table(**axes: Array) -> Array:
    """Every combination of the given p, q, delay or phase values as paths [combination, 5]."""
    values = [axes.get(name, np.zeros(1)) for name in ("p", "q", "delay", "phase", "amplitude")]
    return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, PATH_SIZE)


def antenna_turns(grid: Grid) -> Array:
    """[5, antenna]: turns of phase at each antenna for one unit of each path value."""
    turns = np.zeros((PATH_SIZE, grid.columns, grid.rows))
    turns[P] = centred(grid.columns)[:, None] / grid.beam_shape[0]
    turns[Q] = centred(grid.rows) / grid.beam_shape[1]
    return turns.reshape(PATH_SIZE, -1)


class Waves(nn.Module):
    """The factors of unit paths over the antennas, and over `tones` (in pilots from the middle)."""

    def __init__(self, grid: Grid, tones: Array) -> None:
        super().__init__()
        self.antennas, self.width = grid.antennas, 2 * len(tones)
        across, along = antenna_turns(grid), np.zeros((PATH_SIZE, len(tones)))
        along[DELAY], along[PHASE] = -tones, 1
        self._spatial = Cosines(across[:, None, :], QUADRATURE[0, :, None])
        self._combiner = Cosines(across[:, None, :, None], QUADRATURE[:, None, :])
        self._spectral = Cosines(along[:, None, :, None], QUADRATURE[:, None, :])

    def spatial(self, paths: Tensor, count: int = 1) -> Tensor:
        """[batch, count · (real, imaginary), antenna]."""
        return self._spatial.forward(paths).reshape(-1, 2 * count, self.antennas)

    def spectral(self, paths: Tensor, count: int = 1) -> Tensor:
        """[batch, count · 2, tone · 2]; `spatial`ᵀ @ this is the sum of the paths."""
        return self._spectral.forward(paths).reshape(-1, 2 * count, self.width)

    def channel(self, paths: Tensor, count: int) -> Tensor:
        """The sum of `paths` [batch, count · 5], as [batch, antenna, tone · 2]."""
        amplitudes = paths.reshape(-1, count, PATH_SIZE)[..., AMPLITUDE:]
        scaled = self._spectral(paths).reshape(-1, count, 2 * self.width) * amplitudes
        channel: Tensor = self.spatial(paths, count).mT @ scaled.reshape(-1, 2 * count, self.width)
        return channel

    def combiner(self, path: Tensor) -> Tensor:
        """[batch, 2, antenna · 2]; this @ an interleaved h is aᴴh as (real, imaginary)."""
        return self._combiner.forward(path).reshape(-1, 2, 2 * self.antennas)


def geometry(grid: Grid, count: int) -> Cosines:
    """Periodic features of how `count` paths lie to the first, and the first within its beam.

    None says where the first path points or when it arrives, so none can tell the site.
    """
    across, up = grid.beam_shape
    harmonics = [(P, k / across) for k in (1, 2, 3, 5)] + [(Q, k / up) for k in (1, 2, 3, 5)]
    harmonics += [(DELAY, k * grid.pilots // 43 or 1) for k in (1, 3, 6, 12, 24)] + [(PHASE, 1)]
    turns = np.zeros((count, PATH_SIZE, 2 + (count - 1) * len(harmonics)))
    turns[0, P, 0] = turns[0, Q, 1] = 1
    for path in range(1, count):
        for column, (value, rate) in enumerate(harmonics, 2 + (path - 1) * len(harmonics)):
            turns[path, value, column], turns[0, value, column] = rate, -rate
    return Cosines(turns.reshape(count * PATH_SIZE, -1, 1), QUADRATURE[0])


def corrector(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """A small network that starts at zero, so that the untrained model is the physics alone."""
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), last
    )


def wrap(turns: Tensor) -> Tensor:
    """Into [−½, ½]."""
    return turns - torch.round(turns)
