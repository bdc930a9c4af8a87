"""The baseline for reports of the channel: its largest angle-delay coefficients, in real bits.

The coefficients are those of a DFT over columns, rows and tones, each turned by the fraction of a
bin that concentrates the channel most. A look is one UE antenna and polarisation, and a bin is one
beam and delay. A payload is one mixed-radix number, so no field is rounded up to whole bits:

1. the three rotations;
2. the beams in use and the delays in use, each as a window and a subset of it;
3. the bins in use among those, and the kept coefficients among those bins' looks;
4. each coefficient as a point on rings one step apart, with a word length that grows with its size.

Every subset is a count and a combinatorial index. The step is the finest that fits the budget. It
is not sent, since a report has its own scale. The constants were tuned on UMa and UMi users that no
published figure is measured on.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from math import comb

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Array, Complex, Index
from semcsi.reports.config import ReportConfig
from semcsi.reports.standard.fields import width

DEFAULT_BITS = 128
ROTATIONS = {0: 1, 32: 4, 80: 8, 400: 16}
"""From these budgets on, the rotations to choose from on each axis."""
BITS_PER_COEFFICIENT = 11
"""About; it tells how many coefficients a rotation should serve."""
LEAST_BITS_PER_COEFFICIENT = 4
FIRST_RADIUS = 1.5
"""In steps."""
PHASES_PER_RADIUS = 5.5
COEFFICIENT_PRICE, BIN_PRICE, LINE_PRICE = 0.8, 0.7, 0.6
"""The power in steps² that pays for one more coefficient, bin, and beam or delay."""
HALVINGS = 12
"""Of the range of steps."""
GAP_ROUNDS = 10

RADII = FIRST_RADIUS + np.arange(2**10)
PHASES = np.rint(PHASES_PER_RADIUS * RADII).astype(int)
FIRST_POINT = np.concatenate([[0], PHASES.cumsum()])
"""Points are numbered ring by ring."""
WORD_EDGES = FIRST_POINT[[0, *2 ** np.arange(11)]]
"""The points from one edge to the next have one word length. The rings double each time."""


class AngleDelay:
    """A scheme for `objective="channel"`."""

    title = "angle-delay"
    channel_format = "angle-delay-1"

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, int]:
        return {"bits": config.bits or DEFAULT_BITS}

    def encode(self, channel: Complex, config: ReportConfig) -> list[str]:
        assert config.bits
        basis = _Basis(config, channel.shape[1], config.bits)
        return [_encode(sample, basis, config.bits) for sample in channel]

    def decode_channel(self, payloads: list[str], config: ReportConfig) -> Complex:
        assert config.receivers and config.bits
        basis = _Basis(config, config.receivers, config.bits)
        return np.array([_decode(payload, basis) for payload in payloads])


class _Basis:
    """Between a channel [rx, port, tone] and its coefficients [beam, delay, look]."""

    def __init__(self, config: ReportConfig, receivers: int, bits: int) -> None:
        self.beams, self.delays = config.columns * config.rows, config.tones
        self.looks = receivers * config.polarisations
        self._lengths = config.columns, config.rows, config.tones
        self._shape = receivers, config.ports, config.tones
        most = max(count for least, count in ROTATIONS.items() if bits >= least)
        self.rotations = [most if length > 1 else 1 for length in self._lengths]

    def analyse(self, channel: Complex, rotation: list[int]) -> Complex:
        values = channel.reshape(self.looks, *self._lengths) * self._ramp(rotation).conj()
        return np.moveaxis(np.fft.fftn(values, axes=(1, 2, 3)), 0, -1).reshape(-1, self.looks)

    def synthesise(self, coefficients: Complex, rotation: list[int]) -> Complex:
        values = np.moveaxis(coefficients.reshape(*self._lengths, self.looks), -1, 0)
        channel: Complex = np.fft.ifftn(values, axes=(1, 2, 3)) * self._ramp(rotation)
        return channel.reshape(self._shape)

    def best_rotation(self, channel: Complex, kept: int) -> list[int]:
        """Axis by axis from the tones, the one that puts most power in `kept` coefficients."""
        values = np.fft.fftn(channel.reshape(self.looks, *self._lengths), axes=(1, 2, 3))
        kept, rotation = min(kept, values.size), [0, 0, 0]
        for axis in (2, 0, 1):
            length, choices = self._lengths[axis], self.rotations[axis]
            turns = np.outer(np.arange(choices), np.arange(length)) / (choices * length)
            ramps = np.exp(-2j * np.pi * turns).astype(np.complex64)[:, None, None, None]
            turned = np.fft.fft(np.fft.ifft(np.moveaxis(values, axis + 1, -1)) * ramps)
            power = np.abs(turned).reshape(choices, -1) ** 2
            rotation[axis] = int(np.partition(power, -kept)[:, -kept:].sum(axis=1).argmax())
            values = np.moveaxis(turned[rotation[axis]], -1, axis + 1)
        return rotation

    def _ramp(self, rotation: list[int]) -> Complex:
        places = np.ix_(*(np.arange(length) / length for length in self._lengths))
        turns = sum(p * r / n for p, r, n in zip(places, rotation, self.rotations, strict=True))
        return np.asarray(np.exp(2j * np.pi * turns), np.complex64)


@dataclass(frozen=True)
class _Coefficients:
    """Some of a channel's coefficients, in the order of beam, delay and look."""

    beam: Index
    delay: Index
    look: Index
    value: Complex

    def worth_sending(self, step: float) -> _Coefficients:
        """Those that pay for their bits, and the strongest in any case; in units of `step`."""
        value = self.value / step
        power = np.abs(value) ** 2
        gain = (power - COEFFICIENT_PRICE).clip(0)
        starts = np.diff(self.beam, prepend=-1).astype(bool) | np.diff(
            self.delay, prepend=-1
        ).astype(bool)
        bin_of = starts.cumsum() - 1
        bin_gain = (np.bincount(bin_of, gain) - BIN_PRICE).clip(0)
        kept = (gain > 0) & (bin_gain[bin_of] > 0)
        for line in (self.beam, self.delay):
            kept &= np.bincount(line[starts], bin_gain)[line] > LINE_PRICE
        kept[power.argmax()] = True
        return replace(self, value=value).take(kept)

    def take(self, kept: Array) -> _Coefficients:
        return _Coefficients(self.beam[kept], self.delay[kept], self.look[kept], self.value[kept])

    @property
    def power_sent(self) -> float:
        """By how much sending these lowers the squared error, in steps²."""
        error = self.value - _point_values(_nearest_points(self.value))
        return float(np.vdot(self.value, self.value).real - np.vdot(error, error).real)


class _Counter:
    """Counts the bits of a payload, which is much quicker than writing it."""

    def __init__(self) -> None:
        self.choices = 1

    @property
    def bits(self) -> int:
        return width(self.choices)

    def number(self, value: int, choices: int) -> None:
        self.choices *= choices

    def numbers(self, values: Index, choices: int) -> None:
        self.choices *= choices ** len(values)

    def subset(self, members: Index, size: int) -> None:
        self.choices *= comb(size, len(members))

    def count(self, value: int, most: int) -> None:
        """From 1 to `most`; small ones take fewer bits."""
        octave = value.bit_length() - 1
        self.number(octave, most.bit_length())
        self.number(value - 2**octave, min(2**octave, most + 1 - 2**octave))


class _Writer(_Counter):
    """The first field is the least significant."""

    value = 0

    def number(self, value: int, choices: int) -> None:
        self.value += value * self.choices
        self.choices *= choices

    def numbers(self, values: Index, choices: int) -> None:
        for value in values.tolist():
            self.number(value, choices)

    def subset(self, members: Index, size: int) -> None:
        """Σ C(member, its place from 1), for rising members. It can be far past 64 bits."""
        index = sum(comb(member, place) for place, member in enumerate(members.tolist(), 1))
        self.number(index, comb(size, len(members)))


class _Reader:
    def __init__(self, payload: str) -> None:
        self._rest = int("0" + payload, 2)

    def number(self, choices: int) -> int:
        self._rest, value = divmod(self._rest, choices)
        return value

    def subset(self, size: int, count: int) -> Index:
        index, members = self.number(comb(size, count)), np.zeros(count, int)
        for place in range(count, 0, -1):
            member = bisect_right(range(size), index, key=lambda n: comb(n, place)) - 1
            index -= comb(member, place)
            members[place - 1] = size = member
        return members

    def count(self, most: int) -> int:
        least: int = 2 ** self.number(most.bit_length())
        return least + self.number(min(least, most + 1 - least))


def _encode(channel: Complex, basis: _Basis, bits: int) -> str:
    rotation, values = _transform(channel, basis, bits // BITS_PER_COEFFICIENT + 1)
    places = np.sort(_largest(values, bits // LEAST_BITS_PER_COEFFICIENT + 1))
    beam, delay, look = np.unravel_index(places, (basis.beams, basis.delays, basis.looks))
    candidates = _Coefficients(beam, delay, look, values[places])

    def fits(kept: _Coefficients) -> bool:
        return _write(_Counter(), rotation, kept, basis).bits <= bits

    coarse = float(np.abs(candidates.value).max())
    fine = coarse / RADII[-1]
    for _ in range(HALVINGS):
        step = (coarse * fine) ** 0.5
        coarse, fine = (step, fine) if fits(candidates.worth_sending(step)) else (coarse, step)
    # One more bin can cost many bits, so the step that is just too fine is thinned out to fit.
    whole, thinned = candidates.worth_sending(coarse), candidates.worth_sending(fine)
    while len(thinned.value) > 1 and not fits(thinned):
        thinned = thinned.take(np.arange(len(thinned.value)) != np.abs(thinned.value).argmin())
    is_better = fits(thinned) and thinned.power_sent * fine**2 > whole.power_sent * coarse**2
    writer = _Writer()
    if _write(writer, rotation, thinned if is_better else whole, basis).bits > bits:
        raise InputError(
            f"one angle-delay coefficient takes {writer.bits} bits, and {bits} are left"
        )
    return f"{writer.value:0{writer.bits}b}"


def _transform(channel: Complex, basis: _Basis, kept: int) -> tuple[list[int], Complex]:
    """The rotation, and all coefficients. Unmeasured tones take the values that suit the `kept`
    largest coefficients, since zeros there would spread the channel over all delays.
    """
    measured = channel.any(axis=(0, 1))
    rotation = basis.best_rotation(channel, kept)
    values = basis.analyse(channel, rotation).ravel()
    for _ in range(0 if measured.all() else GAP_ROUNDS):
        sparse, places = np.zeros_like(values), _largest(values, kept)
        sparse[places] = values[places]
        filled = np.where(measured, channel, basis.synthesise(sparse, rotation))
        values = basis.analyse(filled, rotation).ravel()
    return rotation, values


def _largest(values: Complex, count: int) -> Index:
    count = min(count, len(values))
    return np.argpartition(np.abs(values), -count)[-count:]


def _write(out: _Counter, rotation: list[int], kept: _Coefficients, basis: _Basis) -> _Counter:
    for choice, choices in zip(rotation, basis.rotations, strict=True):
        out.number(choice, choices)
    beams, beam_of = np.unique(kept.beam, return_inverse=True)
    delays, delay_of = np.unique(kept.delay, return_inverse=True)
    _write_lines(out, beams, basis.beams)
    _write_lines(out, delays, basis.delays)
    bins, bin_of = np.unique(beam_of * len(delays) + delay_of, return_inverse=True)
    _write_some(out, bins, len(beams) * len(delays), least=max(len(beams), len(delays)))
    _write_some(out, bin_of * basis.looks + kept.look, len(bins) * basis.looks, least=len(bins))
    _write_points(out, _nearest_points(kept.value))
    return out


def _decode(payload: str, basis: _Basis) -> Complex:
    reader = _Reader(payload)
    rotation = [reader.number(choices) for choices in basis.rotations]
    beams, delays = _read_lines(reader, basis.beams), _read_lines(reader, basis.delays)
    bins = _read_some(reader, len(beams) * len(delays), least=max(len(beams), len(delays)))
    kept = _read_some(reader, len(bins) * basis.looks, least=len(bins))
    bin_of, look = np.divmod(kept, basis.looks)
    beam_of, delay_of = np.divmod(bins[bin_of], len(delays))
    values = np.zeros((basis.beams, basis.delays, basis.looks), np.complex64)
    values[beams[beam_of], delays[delay_of], look] = _point_values(_read_points(reader, len(kept)))
    return basis.synthesise(values, rotation)


def _write_lines(out: _Counter, used: Index, size: int) -> None:
    """The shortest cyclic window that holds the beams or delays in use, and those inside it."""
    start = int(used[np.diff(used, prepend=used[-1] - size).argmax()])
    offsets = np.sort((used - start) % size)
    length = int(offsets[-1]) + 1
    out.number(start, size)
    out.count(length, size)
    if length > 2:
        out.number(len(offsets) - 2, length - 1)
        out.subset(offsets[1:-1] - 1, length - 2)


def _read_lines(reader: _Reader, size: int) -> Index:
    start, length = reader.number(size), reader.count(size)
    offsets = [0, length - 1]
    if length > 2:
        offsets.extend(reader.subset(length - 2, reader.number(length - 1)) + 1)
    used: Index = np.unique((start + np.array(offsets)) % size)
    return used


def _write_some(out: _Counter, members: Index, size: int, least: int) -> None:
    out.count(len(members) - least + 1, size - least + 1)
    out.subset(members, size)


def _read_some(reader: _Reader, size: int, least: int) -> Index:
    return reader.subset(size, reader.count(size - least + 1) + least - 1)


def _write_points(out: _Counter, points: Index) -> None:
    """For each word length, which points need a longer one, and then the words of the others."""
    for first, end in pairwise(WORD_EDGES.tolist()):
        longer = points >= end
        out.number(int(longer.sum()), len(points) + 1)
        out.subset(np.flatnonzero(longer), len(points))
        out.numbers(points[~longer] - first, end - first)
        if not longer.any():
            break
        points = points[longer]


def _read_points(reader: _Reader, count: int) -> Index:
    points = np.zeros(count, int)
    waiting: Index = np.arange(count)
    for first, end in pairwise(WORD_EDGES.tolist()):
        longer = reader.subset(len(waiting), reader.number(len(waiting) + 1))
        for place in np.delete(waiting, longer):
            points[place] = first + reader.number(end - first)
        waiting = waiting[longer]
    return points


def _nearest_points(values: Complex) -> Index:
    ring = np.rint(np.abs(values) - FIRST_RADIUS).astype(int).clip(0, len(RADII) - 1)
    phase = np.rint(np.angle(values) / (2 * np.pi) * PHASES[ring]).astype(int) % PHASES[ring]
    points: Index = FIRST_POINT[ring] + phase
    return points


def _point_values(points: Index) -> Complex:
    ring = FIRST_POINT.searchsorted(points, side="right") - 1
    values: Complex = RADII[ring] * np.exp(2j * np.pi * (points - FIRST_POINT[ring]) / PHASES[ring])
    return values
