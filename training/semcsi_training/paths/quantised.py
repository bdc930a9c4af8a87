"""Payloads that describe several paths with indices into learned tables."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.radio.grid import PILOTS_PER_SUBBAND, Grid
from semcsi.radio.types import Array
from semcsi_training.algebra import Constants
from semcsi_training.feed import Batch
from semcsi_training.paths.greedy import Greedy
from semcsi_training.paths.links import PathLink, unit_pilots
from semcsi_training.paths.losses import aligned_error, eigenvector_error
from semcsi_training.paths.refine import MIN_AMPLITUDE, Step
from semcsi_training.paths.search import BestBeam, BestDelay, cell_offsets, delay_grid, pick
from semcsi_training.paths.subbands import Alignment, Eigenvectors
from semcsi_training.paths.waves import DELAY, PATH_SIZE, PHASE, centred, wrap

# A payload is timed from its first path, the strongest, and others may arrive before it.
EARLIEST_RELATIVE_DELAY = -3 / 8


@dataclass(frozen=True)
class Allocation:
    """How a payload spends its bits, and where its tables start.

    The beam comes first, and the first path's offset from it takes the bits that are left over.
    """

    later: int
    """How many paths follow the first."""
    bits: tuple[int, int, int, int]
    """For each one's p, q, delay and gain, all relative to the first path."""
    finest: tuple[float, float, float]
    """The steps of p, q (in beams) and delay (in taps) near zero."""
    hidden: int
    """The width of the learned steps; 0 for none."""
    fit: Literal["channel", "aligned", "eigenvectors"]
    """The channel; that, finished with a free factor on each subband; or only the eigenvectors."""
    shun: float = 0.0
    """See `Greedy`."""


def companded(bits: int, period: float, finest: float) -> Array:
    """2^bits offsets over one period: one at zero, and `finest` apart there if the rest allows."""
    x = np.arange(2**bits) / 2 ** (bits - 1) - 1
    linear = min(1.0, finest * 2**bits / period)
    levels: Array = period / 2 * (linear * x + (1 - linear) * x**3)
    return levels


def spiral(bits: int) -> Array:
    """2^bits gains as (phase, amplitude), spread evenly in phase and denser near zero."""
    index = np.arange(2**bits)
    return np.stack([index * (3 - 5**0.5) / 2 % 1, ((index + 1) / 2**bits) ** 0.9], 1)


def cartesian(phase: Tensor, amplitude: Tensor) -> Tensor:
    angle = 2 * np.pi * phase
    return torch.cat([angle.cos(), angle.sin()], -1) * amplitude


def relative(paths: Tensor) -> Tensor:
    """`paths` [batch, count, 5] with their gains divided by the first's."""
    places, phase, amplitude = torch.split(paths, [PHASE, 1, 1], 2)
    ratio = amplitude / amplitude[:, :1].clamp(min=MIN_AMPLITUDE)
    return torch.cat([places, phase - phase[:, :1], ratio], 2)


def nearest_point(points: Tensor, table: Tensor) -> Tensor:
    """The row of `table` [entry, 2] that is nearest to each of `points` [..., 2]."""
    return (points @ table.T - (table * table).sum(1) / 2).argmax(-1)


class Table(Constants):
    """Values that training moves at `pace` times its usual rate.

    At the usual rate the entries of a fine table would wander across each other.
    """

    start: Tensor

    def __init__(self, start: Array, pace: float) -> None:
        super().__init__()
        self.table("start", start)
        self.change, self.pace = nn.Parameter(torch.zeros(start.shape)), pace

    def forward(self) -> Tensor:
        return self.start + self.pace * self.change


class QuantisedPaths(PathLink):
    """Fits paths, rounds where they lie, fits their gains again there, and rounds those."""

    units: Tensor
    origin: Tensor

    def __init__(self, grid: Grid, bits: int, allocation: Allocation) -> None:
        eigenvectors = allocation.fit == "eigenvectors"
        super().__init__(grid, 1 + allocation.later, EARLIEST_RELATIVE_DELAY, eigenvectors)
        self.best_beam, self.best_delay = BestBeam(grid), BestDelay(grid)
        self.eigenvectors = Eigenvectors(grid) if eigenvectors else None
        tones, delays, span = centred(grid.pilots), delay_grid(2 * grid.pilots), 1.0
        if self.eigenvectors is not None:
            span = 1 / PILOTS_PER_SUBBAND
            tones, delays = (
                self.eigenvectors.tones,
                centred(4 * grid.subbands) * span / (4 * grid.subbands),
            )
        self.greedy = Greedy(grid, tones, delays, allocation.shun)
        subband = (tones - tones[0]) // PILOTS_PER_SUBBAND
        self.alignment = None if allocation.fit == "channel" else Alignment(subband)
        step = partial(Step, grid, tones)
        self.growing = nn.ModuleList(map(step, range(2, self.count)))
        self.steps = nn.ModuleList(step(self.count, hidden) for hidden in (0, 0, allocation.hidden))
        self.settle = step(self.count, allocation.hidden)

        offset_bits = bits - grid.beam_bits - allocation.later * sum(allocation.bits)
        self.offset = Table(cell_offsets(offset_bits)[:, :DELAY], 16 / 2**offset_bits)
        # The delay's table is in taps.
        self.periods = (*grid.beam_shape, grid.pilots * span)
        levels = map(companded, allocation.bits, self.periods, allocation.finest)
        self.levels = nn.ModuleList(map(Table, levels, (2 * step**2 for step in allocation.finest)))
        self.gain = Table(spiral(allocation.bits[3]), 8 / 2 ** allocation.bits[3])
        self.table("units", np.array([1, 1, 1 / grid.pilots]))
        self.table("origin", np.array([0.0, 0.0, 0.0, 0.0, 1.0]))

        self.fields = {"beam": grid.beam_bits, "offset": offset_bits}
        for path in range(2, self.count + 1):
            names = (f"{name}_{path}" for name in ("p", "q", "delay", "gain"))
            self.fields |= dict(zip(names, allocation.bits, strict=True))

    def tables(self) -> dict[str, Tensor]:
        p, q, taps = (table() for table in self.levels)
        return {
            "offset": self.offset(),
            "p": p,
            "q": q,
            "delay": taps * self.units[DELAY],
            "gain": self.gain(),
        }

    def _first(self, beam: Tensor, offset: Tensor) -> Tensor:
        """[batch, 1, 5], at delay 0 with a gain of 1."""
        offsets = functional.pad(self.offset(), (0, 3)) + self.origin
        return (pick(self.sweep.paths, beam) + pick(offsets, offset))[:, None]

    def _places(self, indices: list[Tensor]) -> Tensor:
        """The later paths' (p, q, delay) from the first's, [batch, later, 3]."""
        values = [
            functional.embedding(i, t()[:, None]) for i, t in zip(indices, self.levels, strict=True)
        ]
        return torch.cat(values, 2) * self.units

    def paths(self, message: Tensor) -> Tensor:
        first = self._first(message[:, 0], message[:, 1])
        *place, gain = message[:, 2:].reshape(-1, self.count - 1, 4).unbind(2)
        later = [first[..., :PHASE] + self._places(place), functional.embedding(gain, self.gain())]
        return torch.cat([first, torch.cat(later, 2)], 1)

    def _aligned(self, target: Tensor, paths: Tensor) -> Tensor:
        if self.alignment is None:
            return target
        with torch.no_grad():
            return self.alignment.forward(target, self.greedy.waves.channel(paths, self.count))

    def _fit(self, pilots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The fields; and paths [batch, count, 5] before any rounding, and before the gains'."""
        beam, centre, combiner, received = self.best_beam(pilots)
        if self.eigenvectors is None:
            target, start = pilots, centre + self.best_delay(received)
        else:
            target, start = self.eigenvectors(pilots, received), centre
        paths = self.greedy.first(target, start, combiner)
        for step in self.growing:
            paths = step(target, self.greedy.extend(target, paths, combiner))
        paths = self.greedy.extend(target, paths, combiner)
        for step in self.steps:
            target = self._aligned(target, paths)
            paths = step(target, paths)
        exact = paths.reshape(-1, self.count, PATH_SIZE)

        with torch.no_grad():
            places, gains = torch.split(exact, [PHASE, 2], 2)
            offset = nearest_point(places[:, 0, :DELAY] - centre[:, :DELAY], self.offset())
            first = torch.cat([self._first(beam, offset)[..., :DELAY], places[:, :1, DELAY:]], 2)
            gaps = torch.split(((places[:, 1:] - first) / self.units), 1, 2)
            place = [
                wrap((gap - levels()) / period).abs().argmin(2)
                for gap, levels, period in zip(gaps, self.levels, self.periods, strict=True)
            ]
            places = torch.cat([first, first + self._places(place)], 1)
            paths = torch.cat([places, gains], 2).flatten(1)
            target = self._aligned(target, paths)
        gains = self.settle(target, paths).reshape(-1, self.count, PATH_SIZE)[..., PHASE:]
        placed = relative(torch.cat([places, gains], 2))
        wanted = cartesian(*torch.split(placed[:, 1:, PHASE:], 1, 2))
        gain = nearest_point(wanted, cartesian(*torch.split(self.gain(), 1, 1)))
        later = torch.stack([*place, gain], 2).flatten(1)
        return torch.cat([beam[:, None], offset[:, None], later], 1), relative(exact), placed

    def encode(self, pilots: Tensor) -> Tensor:
        return self._fit(pilots)[0]

    def beam(self, message: Tensor) -> Tensor:
        return message[:, 0]

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The error of the reconstruction, and the message.

        The tables and the gNB learn from the payload itself. Rounding has no gradient, so each
        learned step is judged by what it hands to the next rounding; passing gradients straight
        through instead lets the steps drift without bound.
        """
        message, exact, placed = self._fit(unit_pilots(batch))
        timing = functional.pad(exact[:, :1, DELAY, None], (DELAY, 2)).detach()
        sent = self.spreading(self.paths(message) + timing, self.pilot_subcarriers)
        stages = self.spreading.plain(torch.cat([exact[::2], placed[1::2]]))
        channel = torch.cat([sent, stages])
        clean = torch.cat([batch.clean, batch.clean[::2], batch.clean[1::2]]).flatten(2)
        error = eigenvector_error(channel, clean)
        return error + (0 if self.alignment else aligned_error(channel, clean) / 4), message
