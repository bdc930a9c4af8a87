"""Payloads that describe several paths with indices into learned tables."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.radio.grid import PILOTS_PER_SUBBAND, Grid
from semcsi_training.algebra import Interleaved, pick, to_planar
from semcsi_training.losses import aligned_error, eigenvector_error
from semcsi_training.paths.eigenvectors import Alignment, Eigenvectors
from semcsi_training.paths.newton import MIN_AMPLITUDE, Step
from semcsi_training.paths.pursuit import Beams, FirstPath, NextPath, delay_grid
from semcsi_training.paths.spreading import PathLink
from semcsi_training.paths.survey import Survey
from semcsi_training.paths.sweep import Sweep
from semcsi_training.paths.tables import Table, checkerboard, companded, spiral
from semcsi_training.paths.waves import (
    DELAY,
    PATH_SIZE,
    PHASE,
    Paths,
    Waves,
    cell_offsets,
    centred,
    unwrapped,
    wrap,
)

CANDIDATE_BEAMS, DELAYS_PER_TAP = 8, 4
STEPS_BETWEEN = 2  # Newton steps with nothing learned, before each new path
# A payload without the `early` field has its later paths read from this lag on.
EARLIEST_LAG = -3 / 8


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
    overlap_penalty: float = 0.0
    """See `NextPath`."""
    steps_after: int = 4
    """Newton steps with nothing learned, after the last path has been found."""
    in_order: bool = True
    """Whether the payload says which period of T each path lies in."""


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


class QuantisedPaths(PathLink):
    """Fits paths, rounds where they lie, fits their gains again there, and rounds those.

    The table of delays covers one period T, which is all that the pilots show. Which period a path
    lies in matters between the pilots, and `in_order` says it in one bit: the later paths are sent
    in order of arrival, and `early` is set if the first of them comes before the first path.
    """

    units: Tensor
    origin: Tensor
    tie_breaks: Tensor

    def __init__(self, grid: Grid, bits: int, allocation: Allocation) -> None:
        per_subband = allocation.fit == "eigenvectors"
        super().__init__(grid, 1 + allocation.later, per_subband)
        self.in_order, self.steps_after = allocation.in_order, allocation.steps_after
        self.eigenvectors = Eigenvectors(grid) if per_subband else None
        tones, delays, span = centred(grid.pilots), delay_grid(DELAYS_PER_TAP * grid.pilots), 1.0
        if self.eigenvectors is not None:
            tones, span = self.eigenvectors.tones, 1 / PILOTS_PER_SUBBAND
            delays = centred(DELAYS_PER_TAP * len(tones)) * span / (DELAYS_PER_TAP * len(tones))
        self.beams, self.first_path = Beams(grid), FirstPath(grid, len(tones))
        self.residual_sweep = Sweep(grid, len(tones))
        self.next_path = NextPath(grid, tones, delays, CANDIDATE_BEAMS, allocation.overlap_penalty)
        self.models = nn.ModuleList(Waves(grid, tones, n) for n in range(1, self.count + 1))
        subband = (tones - tones[0]) // PILOTS_PER_SUBBAND
        self.alignment = None if allocation.fit == "channel" else Alignment(subband)
        self.plain_steps = nn.ModuleList(Step(grid, tones, n) for n in range(2, self.count + 1))
        self.last_step = Step(grid, tones, self.count, allocation.hidden)
        self.gain_step = Step(grid, tones, self.count, allocation.hidden)

        spare = bits - grid.beam_bits - allocation.later * sum(allocation.bits)
        offsets = cell_offsets(grid, spare)[:, :DELAY]
        self.offset = Table(checkerboard(offsets) if self.in_order else offsets, 16 / 2**spare)
        # The delay's table is in taps.
        self.periods = (*grid.beam_shape, grid.pilots * span)
        levels = map(companded, allocation.bits[:3], self.periods, allocation.finest, strict=True)
        self.levels = nn.ModuleList(
            Table(own, 2 * step**2) for own, step in zip(levels, allocation.finest, strict=True)
        )
        self.gain = Table(spiral(allocation.bits[3]), 8 / 2 ** allocation.bits[3])
        self.table("units", np.array([1, 1, 1 / grid.pilots]))
        self.table("origin", np.array([0.0, 0.0, 0.0, 0.0, 1.0]))
        self.table("tie_breaks", 1e-6 * np.arange(allocation.later))

        self.fields = {"beam": grid.beam_bits, "offset": spare - self.in_order}
        for path in range(2, self.count + 1):
            names = (f"{name}_{path}" for name in ("p", "q", "delay", "gain"))
            self.fields |= dict(zip(names, allocation.bits, strict=True))
        if self.in_order:
            self.fields["early"] = 1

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
        return (pick(self.beams.paths, beam) + pick(offsets, offset))[:, None]

    def _places(self, indices: list[Tensor]) -> Tensor:
        """The later paths' (p, q, delay) from the first's, [batch, later, 3]."""
        values = [
            functional.embedding(i, t()[:, None]) for i, t in zip(indices, self.levels, strict=True)
        ]
        return torch.cat(values, 2) * self.units

    def paths(self, message: Tensor) -> Tensor:
        first = self._first(message[:, 0], message[:, 1])
        later = message[:, 2 : 4 * self.count - 2].reshape(-1, self.count - 1, 4)
        *place, gain = later.unbind(2)
        direction, lags = torch.split(self._places(place), [DELAY, 1], 2)
        if self.in_order:
            # Each path takes the first period that does not put it before the one listed ahead.
            gaps = lags - functional.pad(lags[:, :-1], (0, 0, 1, 0))
            lags = lags - gaps.floor().cumsum(1) - message[:, -1:, None]
        else:
            lags = lags - (lags - EARLIEST_LAG).floor()
        parts = [first[..., :DELAY] + direction, lags, functional.embedding(gain, self.gain())]
        return torch.cat([first, torch.cat(parts, 2)], 1)

    def _model(self, paths: Paths) -> Interleaved:
        waves = self.models[int(paths.shape[1]) // PATH_SIZE - 1]
        assert isinstance(waves, Waves)
        return waves.channel(paths)

    def _extended(self, target: Interleaved, paths: Paths, beam: Tensor) -> Paths:
        residual = to_planar(target - self._model(paths))
        return torch.cat([paths, self.next_path(residual, self.residual_sweep(residual), beam)], 1)

    def _pursuit(self, survey: Survey) -> tuple[Interleaved, Paths]:
        """What to fit, and its paths."""
        beam, target = survey.beam, survey.pilots
        if self.eigenvectors is None:
            second = self.next_path(survey.residual, survey.residual_powers, beam)
            paths = torch.cat([survey.first, second], 1)
        else:
            # The eigenvectors have the beam's phase, so its path is at delay 0.
            target = self.eigenvectors(target, survey.received)
            tap = to_planar(target).sum(2)[:, None]
            centre, combiner = pick(self.beams.paths, beam), pick(self.beams.combiners, beam)
            paths = self._extended(target, self.first_path(centre, combiner, tap), beam)
        *growing, step = self.plain_steps
        for earlier in growing:
            for _ in range(STEPS_BETWEEN):
                paths = earlier(target, paths)
            paths = self._extended(target, paths, beam)
        for _ in range(self.steps_after):
            target = self._aligned(target, paths)
            paths = step(target, paths)
        return self._aligned(target, paths), paths

    def _aligned(self, target: Interleaved, paths: Paths) -> Interleaved:
        if self.alignment is None:
            return target
        with torch.no_grad():
            return self.alignment.forward(target, self._model(paths))

    def _with_first(self, paths: Tensor, direction: Tensor) -> Tensor:
        """`paths` [batch, count, 5], with the first one's (p, q) at `direction` [batch, 1, 2]."""
        return torch.cat([torch.cat([direction, paths[:, :1, DELAY:]], 2), paths[:, 1:]], 1)

    def _round_first(
        self, target: Interleaved, exact: Tensor, beam: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The offset [batch], and the paths [batch, count, 5] after a step to make up for it."""
        centre = pick(self.beams.paths, beam)
        offset = nearest_point(exact[:, 0, :DELAY] - centre[:, :DELAY], self.offset())
        direction = self._first(beam, offset)[..., :DELAY]
        paths = self._with_first(exact, direction).flatten(1)
        paths = self.plain_steps[-1](self._aligned(target, paths), paths)
        return offset, self._with_first(paths.reshape(-1, self.count, PATH_SIZE), direction)

    def _round_later(self, paths: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Round where the later ones of `paths` [batch, count, 5] lie.

        Returns:
            The indices of their p, q and delay [batch, later]; whether one of them is early
            [batch, 1]; and the paths as they are then.
        """
        places, gains = torch.split(paths, [PHASE, 2], 2)
        first = places[:, :1]
        gaps = places[:, 1:] - first
        place = [
            wrap((gap - levels()) / period).abs().argmin(2)
            for gap, levels, period in zip(
                torch.split(gaps / self.units, 1, 2), self.levels, self.periods, strict=True
            )
        ]
        sent = self._places(place)[..., DELAY]
        lags = sent + (unwrapped(gaps[..., DELAY], first[..., DELAY]) - sent).round()
        later_gains = gains[:, 1:]
        if self.in_order:
            order = (lags + self.tie_breaks).topk(self.count - 1, largest=False).indices
            place = [index.gather(1, order) for index in place]
            later_gains = later_gains.gather(1, torch.stack([order, order], 2))
        places = torch.cat([first, first + self._places(place)], 1)
        paths = torch.cat([places, torch.cat([gains[:, :1], later_gains], 1)], 2)
        return place, (lags.amin(1, keepdim=True) < 0).long(), paths

    def _fit(self, survey: Survey) -> tuple[Tensor, Tensor, Tensor]:
        """The fields; and paths [batch, count, 5] before any rounding, and before the gains'."""
        with torch.no_grad():
            target, paths = self._pursuit(survey)
        exact = self.last_step(target, paths).reshape(-1, self.count, PATH_SIZE)
        with torch.no_grad():
            offset, moved = self._round_first(target, exact, survey.beam)
            place, early, rounded = self._round_later(moved)
            target = self._aligned(target, rounded.flatten(1))
        refitted = self.gain_step(target, rounded.flatten(1)).reshape(-1, self.count, PATH_SIZE)
        placed = relative(torch.cat([rounded[..., :PHASE], refitted[..., PHASE:]], 2))
        wanted = cartesian(*torch.split(placed[:, 1:, PHASE:], 1, 2))
        gain = nearest_point(wanted, cartesian(*torch.split(self.gain(), 1, 1)))
        fields = [survey.beam[:, None], offset[:, None], torch.stack([*place, gain], 2).flatten(1)]
        return torch.cat(fields + [early] * self.in_order, 1), relative(exact), placed

    def encode(self, survey: Survey) -> Tensor:
        return self._fit(survey)[0]

    def beam(self, message: Tensor) -> Tensor:
        return message[:, 0]

    def loss(self, survey: Survey, clean: Interleaved) -> Tensor:
        """The error of the reconstruction.

        The tables and the gNB learn from the payload itself. Rounding has no gradient, so each
        learned step is judged by what it hands to the next rounding; passing gradients straight
        through instead lets the steps drift without bound.
        """
        message, exact, placed = self._fit(survey)
        timing = functional.pad(exact[:, :1, DELAY, None], (DELAY, 2)).detach()
        channel = self.spreading(self.paths(message) + timing, self.pilot_subcarriers)
        if exact.requires_grad:
            stages = self.spreading.waves.channel(torch.cat([exact[::2], placed[1::2]]))
            channel = torch.cat([channel, stages])
            clean = torch.cat([clean, clean[::2], clean[1::2]])
        error = eigenvector_error(channel, clean)
        return error + (0 if self.alignment else aligned_error(channel, clean) / 4)
