"""Steps that improve all paths at once."""

import numpy as np
import torch
from torch import Tensor

from semcsi.radio.grid import Grid
from semcsi.radio.types import Array
from semcsi_training.algebra import Constants
from semcsi_training.paths.waves import (
    AMPLITUDE,
    DELAY,
    PATH_SIZE,
    PHASE,
    P,
    Q,
    Waves,
    centred,
    corrector,
    geometry,
)

MIN_AMPLITUDE = 0.01
# All paths move at once, and would overshoot where they overlap.
DAMPING = 0.8
MOMENTS = 3 * 3 * 2  # (1, column, row) × (1, pilot, pilot²) × (real, imaginary)


def step_limits(grid: Grid) -> Array:
    """The most that one step changes each path value; the amplitude's limit is relative."""
    return np.array([grid.oversampling / 2, grid.oversampling / 2, 0.5 / grid.pilots, 0.25, 1.0])


class Step(Constants):
    """A Newton step for each of `count` paths alone, plus a learned correction for them together.

    Both read low-order moments of the residual around each path, which hold the gradient of the
    fit and say how the residual is spread. With `hidden` = 0 nothing is learned.
    """

    over_antennas: Tensor
    over_pilots: Tensor
    combine: Tensor
    newton: Tensor
    limits: Tensor
    is_amplitude: Tensor
    amplitudes: Tensor

    def __init__(self, grid: Grid, count: int, hidden: int = 0) -> None:
        super().__init__()
        self.count, self.antennas, self.width = count, grid.antennas, 2 * grid.pilots
        self.waves, self.geometry = Waves(grid, centred(grid.pilots)), geometry(grid, count)
        ramps = [*np.divmod(np.arange(grid.antennas), grid.rows), np.arange(grid.pilots)]
        x, y, n = ((ramp - ramp.mean()) / ramp.std() for ramp in ramps)
        self.table("over_antennas", np.tile([x**0, x, y], 2) / grid.antennas)
        self.table("over_pilots", np.tile(np.repeat([n**0, n, n**2 - 1], 2, 1), 2) / grid.pilots)
        # Real products [antenna weight, part, pilot weight, part] to complex moments.
        conjugate = np.array([[[1, 0], [0, 1]], [[0, -1], [1, 0]]])
        combine = np.einsum("ab,de,csp->acdsbep", np.eye(3), np.eye(3), conjugate)
        self.table("combine", 4 * combine.reshape(-1, MOMENTS))

        newton = np.zeros((3, 3, 2, PATH_SIZE))
        newton[0, 0, 0, AMPLITUDE], newton[0, 0, 1, PHASE] = 1, 1 / (2 * np.pi)
        slopes = {P: (1, 0), Q: (2, 0), DELAY: (0, 1)}
        for (value, at), ramp, unit in zip(
            slopes.items(), ramps, (*grid.beam_shape, -1), strict=True
        ):
            turns = 1 / (2 * np.pi * ramp.std())
            newton[*at, 1, value] = turns * unit
            newton[*at, 1, PHASE] = turns * ((ramp.max() + 1) // 2 - ramp.mean())
        newton = DAMPING / 4 * newton.reshape(MOMENTS, PATH_SIZE) / step_limits(grid)
        self.table("newton", np.kron(np.eye(count), newton))
        is_amplitude = np.tile(np.arange(PATH_SIZE) == AMPLITUDE, count)
        self.table("limits", np.tile(step_limits(grid), count))
        self.table("is_amplitude", torch.tensor(is_amplitude))
        self.table("amplitudes", torch.tensor(np.flatnonzero(is_amplitude)))
        inputs = count * (MOMENTS + 1) + self.geometry.size
        self.correction = corrector(inputs, hidden, count * PATH_SIZE) if hidden else None

    def forward(self, pilots: Tensor, paths: Tensor) -> Tensor:
        """Better `paths` [batch, count · 5] for `pilots` [batch, antenna, pilot · 2]."""
        count, antennas, width = self.count, self.antennas, self.width
        amplitudes = paths.index_select(1, self.amplitudes).clamp(min=MIN_AMPLITUDE)
        each = amplitudes.reshape(-1, count, 1, 1)
        spatial = self.waves.spatial(paths, count)
        spectral = self.waves.spectral(paths, count).reshape(-1, count, 1, 2 * width)
        residual = pilots - spatial.mT @ (spectral * each).reshape(-1, 2 * count, width)
        left = spatial.reshape(-1, count, 1, 2 * antennas) * self.over_antennas
        received = (left.reshape(-1, 6 * count, antennas) @ residual).reshape(-1, 6, width)
        products = received @ (spectral / each * self.over_pilots).reshape(-1, 6, width).mT
        moments = (products.reshape(-1, 36) @ self.combine).reshape(-1, count * MOMENTS)
        step = moments @ self.newton
        if self.correction is not None:
            features = torch.cat([moments.tanh(), self.geometry(paths), amplitudes], 1)
            step = step + self.correction(features)
        return paths + step.tanh() * torch.where(self.is_amplitude, paths, self.limits)
