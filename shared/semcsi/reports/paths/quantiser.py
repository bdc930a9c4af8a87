"""Rounding a fit to what the format can send, with one step for everything.

Paths are rounded strongest first, and each is fitted again to what the rounded ones leave, so that
it makes up for some of their error.
"""

import math
from typing import Annotated, Protocol

import numpy as np

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.scalars import power, scaled
from semcsi.radio.types import Array
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.combining import (
    PAIRINGS,
    combine,
    differences,
    pairings,
    separate,
)
from semcsi.reports.paths.contexts import peak
from semcsi.reports.paths.coordinates import count_cells
from semcsi.reports.paths.formats import (
    AXES,
    DELAY,
    MAX_BRANCHES,
    MAX_LAYERS,
    PHASE_SHIFTS,
    PHASES_PER_RING,
    SPARE_BIT_MOVE,
    TURN,
)
from semcsi.reports.paths.pursuit import TINY, add_path, measure, release
from semcsi.reports.paths.records import Path, struct
from semcsi.reports.paths.waves import Sampling, make_wave

FIRST_PATH_MARGIN = 0.999  # keeps the first path's peak above the least gain
KEYS_PER_RING = 2 * MAX_BRANCHES  # leaves room for a path's lead and delay, to break ties
PHASE_SHIFT_BITS = 3.0  # about what one costs


class Rounding(Protocol):
    # Amplitudes in steps, tuned for the best quality at equal bits.
    least_gain: float  # that is worth a ring and a phase
    least_path: float  # that is worth coordinates as well
    thrift: float  # a smaller ring costs fewer bits, so ring n reaches this/(n + 1) past halfway

    step: float
    combining: int
    references: Annotated[Array, np.float64, MAX_LAYERS]  # the angle that counts as phase 0
    gains: Annotated[Array, np.complex64, MAX_BRANCHES]  # room


ROUNDING = struct(Rounding)


@kernel
def quantise(
    coding: Coding, sampling: Sampling, rounding: Rounding, signals: Array, paths: Array, count: int
) -> int:
    """Round paths in place, and return how many are worth keeping. It may change the step."""
    for k in range(count):
        _combine_into(coding, rounding, rounding.combining, paths[k])
        paths[k].key = -_largest_power(coding, rounding.gains)
    _sort(paths, 0, count)

    layers_used = (1 << coding.layers) - 1 if coding.channel else 0
    limit, origin = coding.max_ring, 0.0
    kept = fixed = 0
    for k in range(count):
        paths[kept] = paths[k]
        path: Path = paths[kept]
        release(sampling, signals, path)
        measure(sampling, signals, path)
        combine(coding, rounding.combining, path.phase_shift, path.gain)
        if not k:
            largest = math.sqrt(_largest_power(coding, path.gain))
            coarsest = FIRST_PATH_MARGIN * largest / rounding.least_gain
            rounding.step = min(max(rounding.step, largest / limit), coarsest) + TINY
            origin = 0.0 if coding.channel else path.coordinates[DELAY]
        surplus = _round_amplitudes(coding, rounding, path, limit)
        if k and surplus <= rounding.least_path**2 - rounding.least_gain**2:
            continue
        path.ring[path.lead] = max(peak(path), 1)
        _round_coordinates(coding, path, origin)

        measure(sampling, signals, path)
        combine(coding, rounding.combining, path.phase_shift, path.gain)
        now_used = _round_phases(coding, rounding, path, layers_used)
        separate(coding, rounding.combining, path.phase_shift, path.gain)
        add_path(sampling, signals, path, -1.0)

        kept += 1
        if not k:
            origin = path.coordinates[DELAY]
        # The first path, and any that gives a layer its reference, must stay where it is.
        if now_used != layers_used or not k:
            layers_used, fixed = now_used, kept
        if not (coding.channel and k):
            limit = peak(path)
    _sort(paths, fixed, kept)
    return kept


@kernel
def spend_spare_bits(
    coding: Coding, sampling: Sampling, rounding: Rounding, signals: Array, paths: Array, bits: int
) -> int:
    """Move the last paths' gains outward or inward, then either way round. Returns the bits."""
    spare = spent = 0
    rounded = rounding.gains
    for k in range(len(paths) - 1, -1, -1):
        if spent >= bits:
            break
        path: Path = paths[k]
        make_wave(signals, path)
        add_path(sampling, signals, path, 1.0)
        _combine_into(coding, rounding, rounding.combining, path)
        measure(sampling, signals, path)
        combine(coding, rounding.combining, path.phase_shift, path.gain)
        for branch in range(coding.branches):
            wanted, path.gain[branch] = path.gain[branch], rounded[branch]
            if path.ring[branch] and spent < bits:
                unit = scaled(rounded[branch], SPARE_BIT_MOVE / path.ring[branch])
                error = (wanted - rounded[branch]) * unit.conjugate()
                outward, onward = error.real > 0, error.imag > 0
                across = (2.0 * onward - 1) * (spent + 1 < bits)
                path.gain[branch] += unit * complex(2.0 * outward - 1, across)
                spare |= outward << spent | onward << (spent + 1)
                spent += 2
        separate(coding, rounding.combining, path.phase_shift, path.gain)
        add_path(sampling, signals, path, -1.0)
    return spare % (1 << bits)


@kernel
def choose_combining(coding: Coding, rounding: Rounding, paths: Array, step: float) -> None:
    """Set the combining under which a channel's gains look cheapest, and the phase shifts."""
    least = math.inf
    for pairing in range(pairings(coding)):
        _choose_phase_shifts(coding, rounding, pairing, paths)
        for polarised in range(coding.polarisations):
            combining = pairing + PAIRINGS * polarised
            bits = PHASE_SHIFT_BITS * len(paths) * (pairing > 0)
            for k in range(len(paths)):
                _combine_into(coding, rounding, combining, paths[k])
                cells = 1.0  # about how many points of the rings lie within these gains
                for branch in range(coding.branches):
                    cells *= 1 + math.pi * power(rounding.gains[branch]) / step**2
                bits += math.log2(cells)
            if bits < least:
                least, rounding.combining = bits, combining
    _choose_phase_shifts(coding, rounding, rounding.combining % PAIRINGS, paths)


@kernel
def _choose_phase_shifts(coding: Coding, rounding: Rounding, pairing: int, paths: Array) -> None:
    """Those that leave the most power in the sums."""
    for k in range(len(paths) if pairing else 0):
        path: Path = paths[k]
        most, chosen = -1.0, 0
        for phase_shift in range(PHASE_SHIFTS):
            path.phase_shift, total = phase_shift, 0.0
            _combine_into(coding, rounding, pairing, path)
            for branch in range(coding.branches):
                if not differences(coding, pairing, branch):
                    total += power(rounding.gains[branch])
            if total > most:
                most, chosen = total, phase_shift
        path.phase_shift = chosen


@kernel
def _combine_into(coding: Coding, rounding: Rounding, combining: int, path: Path) -> None:
    """Leave the path's gains, as they would be sent, in `rounding.gains`."""
    for branch in range(coding.branches):
        rounding.gains[branch] = path.gain[branch]
    combine(coding, combining, path.phase_shift, rounding.gains)


@kernel
def _largest_power(coding: Coding, gains: Array) -> float:
    largest = 0.0
    for branch in range(coding.branches):
        largest = max(largest, power(gains[branch]))
    return largest


@kernel
def _sort(paths: Array, start: int, end: int) -> None:
    """An insertion sort by key, which uses the array's last entry as room."""
    for k in range(start + 1, end):
        paths[-1] = paths[k]
        while k > start and paths[k - 1].key > paths[-1].key:
            paths[k] = paths[k - 1]
            k -= 1
        paths[k] = paths[-1]


@inlined
def _round_amplitudes(coding: Coding, rounding: Rounding, path: Path, limit: int) -> float:
    """Choose the rings, up to `limit`. Returns the power above the least gain's, in steps²."""
    path.lead, surplus = 0, 0.0
    for branch in range(coding.branches):
        amplitude, ring = math.sqrt(power(path.gain[branch])) / rounding.step, 0
        if amplitude > rounding.least_gain:
            ring = min(max(int(amplitude + 0.5 - rounding.thrift / (amplitude + 0.5)), 1), limit)
            surplus += amplitude * amplitude - rounding.least_gain**2
        path.ring[branch] = ring
        if ring > peak(path):
            path.lead = branch
    return surplus


@inlined
def _round_coordinates(coding: Coding, path: Path, origin: float) -> None:
    """`origin` is the delay that counts as zero."""
    count_cells(coding, path)
    for axis in range(len(AXES)):
        cells, zero = path.cells[axis], origin if axis == DELAY else 0.0
        cell = path.cell[axis] = math.floor((path.coordinates[axis] - zero) * cells + 0.5) % cells
        path.coordinates[axis] = zero + (cell - cells * (2 * cell >= cells)) / cells
    # Paths with one peak could come in any order. A channel's format demands this one, and for
    # precoders fixing one lets the tables learn it.
    if coding.channel:
        within = path.cell[DELAY] * TURN // path.cells[DELAY] / TURN
    else:
        within = path.lead + path.coordinates[DELAY] - origin
    path.key = within - KEYS_PER_RING * peak(path)


@inlined
def _round_phases(coding: Coding, rounding: Rounding, path: Path, layers_used: int) -> int:
    """The first gain on a layer that is not yet used sets its reference. Returns those now used."""
    references = rounding.references
    for branch in range(coding.branches):
        ring, layer, gain = path.ring[branch], branch // coding.polarisations, path.gain[branch]
        path.gain[branch] = path.phase[branch] = 0
        if ring:
            angle, phases = math.atan2(gain.imag, gain.real), PHASES_PER_RING * ring
            if not layers_used >> layer & 1:
                references[layer], layers_used = angle, layers_used | 1 << layer
            turns = (angle - references[layer]) / (2 * math.pi)
            path.phase[branch] = math.floor(turns * phases + 0.5) % phases
            angle = references[layer] + 2 * math.pi * path.phase[branch] / phases
            radius = rounding.step * ring
            path.gain[branch] = complex(radius * math.cos(angle), radius * math.sin(angle))
    return layers_used
