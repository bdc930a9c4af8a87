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
# Moments are small; this brings them to the size that a network expects.
MOMENT_SCALE = 4


def step_limits(grid: Grid) -> Array:
    """The most that one step changes each path value; the amplitude's limit is relative."""
    return np.array([grid.oversampling / 2, grid.oversampling / 2, 0.5 / grid.pilots, 0.25, 1.0])


class Step(Constants):
    """A Newton step for each of `count` paths alone, plus a learned correction for them together.

    Both read moments of the residual: its correlation with one path's direction times (1, column,
    row), and with one path's delay times (1, tone, tone²). They hold the gradient of the fit, and
    say how the residual is spread. With `hidden` = 0 nothing is learned.
    """

    over_antennas: Tensor
    over_tones: Tensor
    newton: Tensor
    limits: Tensor
    is_amplitude: Tensor
    amplitudes: Tensor

    def __init__(self, grid: Grid, tones: Array, count: int, hidden: int = 0) -> None:
        super().__init__()
        self.count, self.antennas, self.width = count, grid.antennas, 2 * len(tones)
        self.waves, self.geometry = Waves(grid, tones), geometry(grid, count)
        ramps = [
            np.repeat(centred(grid.columns), grid.rows),
            np.tile(centred(grid.rows), grid.columns),
            tones,
        ]
        x, y, n = ((ramp - ramp.mean()) / ramp.std() for ramp in ramps)
        self.table("over_antennas", np.tile([x**0, x, y], 2) * MOMENT_SCALE / grid.antennas)
        self.table("over_tones", np.tile(np.repeat([n**0, n, n**2 - 1], 2, 1), 2) / len(tones))

        # From one path's complex moments [antenna weight, tone weight, part] to its step.
        newton = np.zeros((3, 3, 2, PATH_SIZE))
        newton[0, 0, 0, AMPLITUDE], newton[0, 0, 1, PHASE] = 1, 1 / (2 * np.pi)
        slopes = {P: (1, 0), Q: (2, 0), DELAY: (0, 1)}
        for (value, at), ramp, unit in zip(
            slopes.items(), ramps, (*grid.beam_shape, -1), strict=True
        ):
            turns = 1 / (2 * np.pi * ramp.std())
            newton[*at, 1, value], newton[*at, 1, PHASE] = turns * unit, -turns * ramp.mean()
        newton *= DAMPING / MOMENT_SCALE / step_limits(grid)
        # The moments come as four real products each, for every pair of paths.
        conjugate, own = np.array([[[1, 0], [0, 1]], [[0, -1], [1, 0]]]), np.eye(count)
        newton = np.einsum("kl,km,xnpv,csp->kxclnsmv", own, own, newton, conjugate)
        self.table("newton", newton.reshape(-1, count * PATH_SIZE))

        is_amplitude = np.tile(np.arange(PATH_SIZE) == AMPLITUDE, count)
        self.table("limits", np.tile(step_limits(grid), count))
        self.table("is_amplitude", torch.tensor(is_amplitude))
        self.table("amplitudes", torch.tensor(np.flatnonzero(is_amplitude)))
        inputs = len(self.newton) + self.geometry.size + count
        self.correction = corrector(inputs, hidden, count * PATH_SIZE) if hidden else None

    def forward(self, response: Tensor, paths: Tensor) -> Tensor:
        """Better `paths` [batch, count · 5] for `response` [batch, antenna, tone · 2]."""
        count, antennas, width = self.count, self.antennas, self.width
        amplitudes = paths.index_select(1, self.amplitudes).clamp(min=MIN_AMPLITUDE)
        each = amplitudes.reshape(-1, count, 1, 1)
        spatial = self.waves.spatial(paths, count)
        spectral = self.waves.spectral(paths, count).reshape(-1, count, 1, 2 * width)
        residual = response - spatial.mT @ (spectral * each).reshape(-1, 2 * count, width)
        left = spatial.reshape(-1, count, 1, 2 * antennas) * self.over_antennas
        right = (spectral / each * self.over_tones).reshape(-1, 6 * count, width)
        moments = (left.reshape(-1, 6 * count, antennas) @ residual @ right.mT).flatten(1)
        if self.correction is None:
            step = moments @ self.newton
        else:
            features = torch.cat([moments.tanh(), self.geometry(paths), amplitudes], 1)
            step = torch.addmm(self.correction(features), moments, self.newton)
        return paths + step.tanh() * torch.where(self.is_amplitude, paths, self.limits)
