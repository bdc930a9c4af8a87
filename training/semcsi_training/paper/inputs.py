"""What a paper network sees: an observation of the channel, in a domain."""

from typing import Literal

import numpy as np
from torch import Tensor, nn

from semcsi.radio.grid import Grid
from semcsi.radio.types import Array, Complex, Index
from semcsi_training.algebra import real_matrix

Observation = Literal["full", "pilots", "interpolated"]
Domain = Literal["SF", "AD"]
FULL_BAND_TAPS = 64


def observed_subcarriers(grid: Grid, observation: Observation) -> Index:
    return grid.all_subcarriers if observation == "full" else grid.pilot_subcarriers


def angle_transform(grid: Grid) -> Complex:
    """The unitary DFT over columns and rows, [antenna, angle]."""
    across, up = (np.fft.fft(np.eye(n), norm="ortho") for n in (grid.columns, grid.rows))
    return np.kron(across, up)


def _frequency_transform(grid: Grid, observation: Observation, domain: Domain) -> Array | None:
    """[observed subcarrier, image column]; None where it would be the identity."""
    pilots, band = grid.pilot_subcarriers, grid.all_subcarriers
    to_taps = np.fft.ifft(np.eye(grid.subcarriers))[:, :FULL_BAND_TAPS]
    if observation == "full":
        return to_taps if domain == "AD" else None
    if observation == "pilots":
        return (
            np.fft.ifft(np.eye(grid.pilots)) if domain == "AD" else 1.0 * (pilots[:, None] == band)
        )
    filled = np.stack([np.interp(band, pilots, unit) for unit in np.eye(grid.pilots)])
    return filled @ to_taps if domain == "AD" else filled


class View(nn.Module):
    """Turns an observation [batch, antenna, subcarrier, 2] into the image X, of unit mean power."""

    over_frequency: Tensor | None
    over_antennas: Tensor | None

    def __init__(self, grid: Grid, observation: Observation, domain: Domain) -> None:
        super().__init__()
        transform = _frequency_transform(grid, observation, domain)
        self.antennas = grid.antennas
        self.width = grid.subcarriers if transform is None else transform.shape[1]
        frequency = None if transform is None else real_matrix(transform)
        antennas = real_matrix(angle_transform(grid)) if domain == "AD" else None
        self.register_buffer("over_frequency", frequency, persistent=False)
        self.register_buffer("over_antennas", antennas, persistent=False)

    def forward(self, observed: Tensor) -> Tensor:
        """X, [batch, antenna or angle, width, 2]."""
        image = observed.flatten(2)
        if self.over_frequency is not None:
            image = image @ self.over_frequency
        image = image.reshape(-1, self.antennas, self.width, 2)
        if self.over_antennas is not None:
            image = image.transpose(1, 2).flatten(2) @ self.over_antennas
            image = image.reshape(-1, self.width, self.antennas, 2).transpose(1, 2)
        return image * (2 * image.square().mean((1, 2, 3), keepdim=True)).rsqrt()
