"""Complex arithmetic in real tensors, since ONNX has no complex type and a slow DFT.

A complex vector of length n is 2n reals, interleaved as in complex64 memory.
"""

import numpy as np
import torch
from torch import Tensor, nn

from semcsi.radio.types import Array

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


def unit_power(pilots: Tensor) -> tuple[Tensor, Tensor]:
    """Scale [batch, antenna, subcarrier, 2] to a mean |h|² of 1.

    Returns:
        The scaled samples [batch, antenna · subcarrier · 2], and the power that they had, in dB
        [batch, 1]. It is NaN for a sample that is all zero or not finite; callers rely on that.
    """
    entries = int(pilots.shape[1]) * int(pilots.shape[2])
    flat = pilots.reshape(-1, 2 * entries)
    peak = flat.abs().amax(1, keepdim=True)  # first, or the squares could leave float32
    flat = flat / peak
    size = torch.linalg.vector_norm(flat, dim=1, keepdim=True) * entries**-0.5
    # In float64, since a float32 logarithm's last digit would depend on the size of the batch.
    return flat / size, ((size.double() * peak.double()).log() * float(20 / np.log(10))).float()
