"""Complex arithmetic in real tensors, since ONNX has no complex type and a slow DFT."""

import numpy as np
import torch
from torch import Tensor, nn

from semcsi.radio.types import Array

# The three ways in which a real tensor holds a complex channel.
type Pairs = Tensor
"""[batch, antenna, tone, 2]: the form of the graphs' inputs and outputs."""
type Interleaved = Tensor
"""[batch, antenna, tone · 2]: the same memory, ready for a product over the tones."""
type Planar = Tensor
"""[batch, 2 · antenna, tone], real parts first: ready for a product over the antennas."""

# cos(θ + QUADRATURE[s, c]) is part c (real, imaginary) of exp(jθ) for s = 0, and of j·exp(jθ) for
# s = 1. Multiplying by those two rows is a complex product.
QUADRATURE = np.array([[0, -1], [1, 0]]) * np.pi / 2


class Constants(nn.Module):
    """A module with tables that follow from the grid, and so are not saved with the weights."""

    def table(self, name: str, values: Array | Tensor) -> None:
        tensor = values if isinstance(values, Tensor) else constant(values)
        self.register_buffer(name, tensor, persistent=False)


def constant(values: Array) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32)


def real_matrix(matrix: Array) -> Tensor:
    """R [2n, 2m] such that interleaved x @ R is the interleaved x @ matrix, for matrix [n, m]."""
    return constant(np.kron(matrix.real, np.eye(2)) + np.kron(matrix.imag, [[0, 1], [-1, 0]]))


def planar_matrix(matrix: Array) -> Tensor:
    """As `real_matrix`, for a planar x: all its real parts, then all its imaginary parts.

    The product is still interleaved.
    """
    rows = real_matrix(matrix)
    return torch.cat([rows[0::2], rows[1::2]])


def to_planar(channel: Interleaved) -> Planar:
    antennas, tones = int(channel.shape[1]), int(channel.shape[2]) // 2
    return channel.reshape(-1, antennas * tones, 2).mT.reshape(-1, 2 * antennas, tones)


def pick(table: Tensor, index: Tensor) -> Tensor:
    """Rows of `table`, in the shape of `index`. Plain indexing exports as several operators."""
    return table.index_select(0, index) if index.ndim == 1 else torch.embedding(table, index)


def unit_power(pilots: Pairs) -> tuple[Interleaved, Tensor]:
    """Scale each sample to a mean |h|² of 1.

    Returns:
        The scaled samples, and the root of the mean power that they had [batch, 1, 1].
        That is NaN for a sample that is all zero or not finite; callers rely on it.
    """
    antennas, tones = int(pilots.shape[1]), int(pilots.shape[2])
    channel = pilots.reshape(-1, antennas, 2 * tones)
    peak = channel.abs().amax((1, 2), keepdim=True)  # first, or the squares could leave float32
    channel = channel / peak
    scale = (antennas * tones / (channel * channel).sum((1, 2), keepdim=True)).sqrt()
    return channel * scale, peak / scale
