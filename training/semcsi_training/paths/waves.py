"""Plane waves as real tensors, written to export as few ONNX operators as possible.

A path is five numbers: (p, q, delay, phase, amplitude). p and q are in beams, the delay in units
of T, and the phase in turns. On an array of P × Q beams it adds

    amplitude · exp(j2π · (phase + p·column/P + q·row/Q − delay·tone))

to the channel. Columns, rows and tones count from the middle, where small errors in the first three
numbers do not turn the phase.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.radio.grid import EARLIEST_DELAY, Grid
from semcsi.radio.types import Array
from semcsi_training.algebra import QUADRATURE, Constants, Interleaved

P, Q, DELAY, PHASE, AMPLITUDE = range(5)
PATH_SIZE = 5
# A normal cyclic prefix lasts 0.84 T, so paths are never further apart than this.
MAX_DELAY_SPAN = 0.86
type Paths = Tensor
"""[batch, count · 5], unless a docstring says [batch, count, 5]."""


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


def path_table(**axes: Array | None) -> Array:
    """Every combination of the given p, q, delay or phase values as paths [combination, 5]."""
    given = (axes.get(name) for name in ("p", "q", "delay", "phase", "amplitude"))
    values = [np.zeros(1) if axis is None else axis for axis in given]
    return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, PATH_SIZE)


def beam_paths(grid: Grid) -> Array:
    """[beam, 5]."""
    return path_table(p=np.arange(grid.beam_shape[0]), q=np.arange(grid.beam_shape[1]))


def cell_offsets(grid: Grid, bits: int) -> Array:
    """2^bits paths whose p and q cover one beam's cell evenly."""
    across = bits if grid.rows == 1 else 0 if grid.columns == 1 else (bits + 1) // 2
    p, q = ((np.arange(2**n) + 0.5) / 2**n - 0.5 for n in (across, bits - across))
    return path_table(p=p, q=q)


def antenna_turns(grid: Grid) -> Array:
    """[5, antenna]: turns of phase at each antenna for one unit of each path value."""
    turns = np.zeros((PATH_SIZE, grid.columns, grid.rows))
    turns[P] = centred(grid.columns)[:, None] / grid.beam_shape[0]
    turns[Q] = centred(grid.rows) / grid.beam_shape[1]
    return turns.reshape(PATH_SIZE, -1)


class Waves(nn.Module):
    """The two factors of `count` unit paths: over the antennas, and over `tones`."""

    def __init__(self, grid: Grid, tones: Array, count: int) -> None:
        super().__init__()
        self.count, self.antennas, self.width = count, grid.antennas, 2 * len(tones)
        along = np.zeros((PATH_SIZE, len(tones)))
        along[DELAY], along[PHASE] = -tones, 1
        spatial, spectral = (
            np.kron(np.eye(count), turns).reshape(count * PATH_SIZE, count, 1, -1)
            for turns in (antenna_turns(grid), along)
        )
        self.spatial = Cosines(spatial, QUADRATURE[0, :, None])
        """To [batch, count · (real, imaginary) · antenna]."""
        self.spectral = Cosines(spectral[..., None], QUADRATURE[:, None, :])
        """To [batch, count · (s, j·s) · tone · 2]."""

    def channel(self, paths: Tensor) -> Interleaved:
        """The sum of `paths`."""
        amplitudes = paths.reshape(-1, self.count, PATH_SIZE)[..., AMPLITUDE:]
        spatial = self.spatial(paths).reshape(-1, self.count, 2 * self.antennas) * amplitudes
        spectral = self.spectral(paths).reshape(-1, 2 * self.count, self.width)
        channel: Tensor = spatial.reshape(-1, 2 * self.count, self.antennas).mT @ spectral
        return channel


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


def unwrapped(lags: Tensor, first: Tensor) -> Tensor:
    """The true delays of paths after the `first`, from their `lags` behind it modulo T.

    They are read in the delay window. Where the first lies at an edge of it, the window moves a
    little, so that a cluster is not cut in two.
    """
    earliest = (EARLIEST_DELAY - first).clamp(-MAX_DELAY_SPAN, MAX_DELAY_SPAN - 1)
    return lags - (lags - earliest).floor()
