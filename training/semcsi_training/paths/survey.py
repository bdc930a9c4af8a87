"""What the UE finds out before it makes any message: the beam, the first path and the noise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from semcsi.radio.grid import Grid
from semcsi_training.algebra import (
    QUADRATURE,
    Constants,
    Interleaved,
    Pairs,
    Planar,
    pick,
    real_matrix,
    to_planar,
    unit_power,
)
from semcsi_training.paths.pursuit import (
    Beams,
    FirstPath,
    delay_grid,
    delay_matrix,
    powers,
)
from semcsi_training.paths.sweep import Sweep
from semcsi_training.paths.waves import (
    AMPLITUDE,
    PHASE,
    Cosines,
    Paths,
    antenna_turns,
    centred,
    path_table,
)

DELAYS_PER_TAP = 8
# Less noise than this share of the power (an SNR of 8 dB) cannot be told from diffuse scattering,
# and is left in. Between the two shares more and more of it is taken off.
NOISE_LEFT_IN, NOISE_TAKEN_OFF = 0.13, 0.2
QUIET_DELAYS = np.linspace(0.5, 0.82, 8)
QUIET_MARGIN = 1.1  # the few quiet delays measure the noise only roughly
# Noise alone shows paths of up to some 16 times its power, after the gain of all the entries.
DETECTION = 20
# At a low SNR, this share of the paths that are not found is spread too thinly to show in a beam.
HIDDEN_SHARE = 0.3


class Survey(NamedTuple):
    """All but `power_db` are for pilots that are scaled to a mean power of 1."""

    pilots: Interleaved
    beam: Tensor
    """[batch]: the sweep's answer, which every message keeps exactly."""
    received: Tensor
    """[batch, 2, pilot]: aᴴh of that beam."""
    first: Paths
    """The strongest path within that beam's cell."""
    residual: Planar
    """The pilots without that path."""
    residual_powers: Tensor
    """[batch, beam]: the sweep of the residual."""
    power_db: Tensor
    """[batch]: the channel's mean power, without the noise."""

    def take(self, users: slice) -> Survey:
        return Survey(*(part[users] for part in self))


class SignalShare(Constants):
    """The share of the pilots' power that is not noise, as the largest of several lower bounds.

    White noise is the same in every direction and at every delay, so it is no more than in:

    - the beams that the first path leaves weakest, through the power mean (mean P⁻²)^(−½);
    - the late delays, through a Hann window, for channels that come from all directions.

    Where no path stands out of the noise, as in an i.i.d. Rayleigh channel, all of it is signal.
    """

    to_quiet: Tensor
    to_bounds: Tensor
    intercepts: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        n = grid.pilots
        window = np.hanning(n + 2)[1:-1, None]
        quiet = window * np.exp(2j * np.pi * np.outer(centred(n), QUIET_DELAYS))
        self.table("to_quiet", real_matrix(quiet / np.linalg.norm(quiet) / grid.antennas**0.5))
        # The noise in a beam is Gamma(n, σ²/n), so its mean P⁻² is n²/((n − 1)(n − 2))/σ⁴.
        by_beams = (grid.beams * n**2 / ((n - 1) * (n - 2))) ** 0.5
        steep = NOISE_TAKEN_OFF / (NOISE_TAKEN_OFF - NOISE_LEFT_IN)
        threshold = DETECTION / (grid.antennas * n)
        more = 1 / (1 - HIDDEN_SHARE)
        # Each bound is a line in (noise by beams, noise by delays, the path's power).
        lines = np.array(
            [
                [-more * by_beams, 0, 1 - more, more],
                [0, -QUIET_MARGIN, 0, 1],
                [-steep * by_beams, 0, 0, 1 + steep * NOISE_LEFT_IN],
                [0, -steep * QUIET_MARGIN, 0, 1 + steep * NOISE_LEFT_IN],
                [0, 0, -100 / threshold, 101],
                [0, 0, 1, 0],
            ]
        )
        self.table("to_bounds", lines[:, :3].T)
        self.table("intercepts", lines[:, 3])

    def forward(self, pilots: Interleaved, residual_powers: Tensor, amplitude: Tensor) -> Tensor:
        by_beams = torch.linalg.vector_norm(residual_powers.reciprocal(), dim=1, keepdim=True)
        quiet = (pilots @ self.to_quiet).flatten(1)
        by_delays = (quiet * quiet).sum(1, keepdim=True)
        evidence = torch.cat([by_beams.reciprocal(), by_delays, amplitude * amplitude], 1)
        bounds = torch.addmm(self.intercepts, evidence, self.to_bounds)
        return bounds.amax(1).clamp(max=1)


class Surveyor(Constants):
    """Pilots to their `Survey`. Nothing in it is learned, and a graph keeps only what it uses."""

    to_delays: Tensor
    delays: Tensor
    signs: Tensor
    amplitude: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid, self.sweep, self.beams = grid, Sweep(grid, grid.pilots), Beams(grid)
        self.first_path, self.signal_share = FirstPath(grid, grid.pilots), SignalShare(grid)
        tones, delays = centred(grid.pilots), delay_grid(DELAYS_PER_TAP * grid.pilots)
        self.table("to_delays", delay_matrix(tones, delays))
        self.table("delays", path_table(delay=delays))
        turns = antenna_turns(grid)
        turns[PHASE] = 1
        self.spatial = Cosines(turns[:, None, None], QUADRATURE[..., None])
        self.table("signs", np.array([[-1, -1, 1, 1]]) / (grid.antennas * grid.pilots**2))
        self.table("amplitude", torch.tensor([AMPLITUDE]))

    def forward(self, observed: Pairs) -> Survey:
        grid = self.grid
        # Tables in another order. A graph stores each once, and a runtime reorders it at loading.
        waves = self.to_delays.T.reshape(len(self.delays), 2, 2, -1)  # s and j·s, planar
        to_beams = self.beams.combiners.permute(2, 1, 0).flatten(1)

        pilots, size = unit_power(observed)
        planar = to_planar(pilots)
        beam_powers = self.sweep(planar)
        beam = beam_powers.argmax(1)
        combiner = pick(self.beams.combiners, beam)
        received = combiner @ planar
        correlations = (received.flatten(1) @ self.to_delays).reshape(-1, len(self.delays), 2)
        delay = powers(correlations).argmax(1)
        # Σ h·s* over the pilots, at that delay.
        tap = (pick(waves.mT.flatten(2), delay) @ pilots.mT).reshape(-1, 1, 2 * grid.antennas)
        start = pick(self.beams.paths, beam) + pick(self.delays, delay)
        first = self.first_path(start, combiner, tap)

        amplitude = first.index_select(1, self.amplitude)
        spatial = (self.spatial(first) * amplitude).reshape(-1, 2, 2 * grid.antennas)
        residual = planar - spatial.mT @ pick(waves[:, 0], delay)
        # The path changes one tap only, so the residual needs no sweep of its own.
        before_and_after = torch.cat([tap, tap - grid.pilots * spatial[:, :1]], 1) @ to_beams
        squares = (before_and_after * before_and_after).reshape(-1, 4, grid.beams)
        residual_powers = beam_powers + (self.signs @ squares).flatten(1)

        signal = self.signal_share(pilots, residual_powers, amplitude)
        # In float64, since a float32 logarithm's last digit would depend on the size of the batch.
        level = (size.reshape(-1) * signal.sqrt()).double()
        power_db = (level.log() * float(20 / np.log(10))).float()
        return Survey(pilots, beam, received, first, residual, residual_powers, power_db)
