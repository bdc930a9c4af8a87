"""Rounding a fit to what the format can send, with one step for everything.

Paths are rounded strongest first, and each is fitted again to what the rounded ones leave, so that
it makes up for some of their error.
"""

import math

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.model import DELAY, NUDGE, PHASES_PER_RING, RINGS, Model, Path
from semcsi.reports.paths.places import count_cells
from semcsi.reports.paths.pursuit import measure, release, shift
from semcsi.reports.paths.waves import add_wave, correlate, make_wave, power

# Amplitudes in steps. Each was tuned for the best quality at equal bits.
LEAST_GAIN = 0.68  # that is worth a ring and a phase
LEAST_PATH = 0.85  # that is worth a place as well
THRIFT = 0.24  # a smaller ring costs fewer bits, so ring n reaches THRIFT/(n + 1) past halfway


@kernel
def _sort(paths: Array, start: int, end: int) -> None:
    """An insertion sort by key, which uses the array's last entry as room."""
    for k in range(start + 1, end):
        paths[-1] = paths[k]
        while k > start and paths[k - 1].key > paths[-1].key:
            paths[k] = paths[k - 1]
            k -= 1
        paths[k] = paths[-1]


@kernel
def _round_amplitudes(model: Model, path: Path, step: float, limit: int) -> float:
    """Choose the rings, up to `limit`. Returns the power above LEAST_GAIN, in steps²."""
    path.lead, surplus = 0, 0.0
    for slot in range(model.slots):
        amplitude, ring = math.sqrt(power(path.gain[slot])) / step, 0
        if amplitude > LEAST_GAIN:
            ring = min(max(int(amplitude + 0.5 - THRIFT / (amplitude + 0.5)), 1), limit)
            surplus += amplitude * amplitude - LEAST_GAIN**2
        path.ring[slot] = ring
        if ring > path.ring[path.lead]:
            path.lead = slot
    return surplus


@kernel
def _round_place(model: Model, path: Path, origin: float) -> None:
    """`origin` is the delay that counts as zero."""
    count_cells(model, path)
    for axis in range(3):
        cells, zero = path.cells[axis], origin if axis == DELAY else 0.0
        cell = path.cell[axis] = math.floor((path.place[axis] - zero) * cells + 0.5) % cells
        path.place[axis] = zero + (cell - cells * (2 * cell >= cells)) / cells
    # Paths on one ring could come in any order. Fixing one lets the tables learn it.
    path.key = -16 * path.ring[path.lead] + path.lead + path.place[DELAY] - origin


@kernel
def _round_phases(model: Model, path: Path, step: float, references: Array, used: int) -> int:
    """A layer's first gain sets its reference phase, and its bit in `used`, which is returned."""
    for slot in range(model.slots):
        ring, layer, gain = path.ring[slot], slot // model.polarisations, path.gain[slot]
        path.gain[slot] = path.phase[slot] = 0
        if ring:
            angle, phases = math.atan2(gain.imag, gain.real), PHASES_PER_RING * ring
            if not used >> layer & 1:
                references[layer], used = angle, used | 1 << layer
            turns = (angle - references[layer]) / (2 * math.pi)
            path.phase[slot] = math.floor(turns * phases + 0.5) % phases
            angle = references[layer] + 2 * math.pi * path.phase[slot] / phases
            path.gain[slot] = step * ring * complex(math.cos(angle), math.sin(angle))
    return used


@inlined
def quantise(
    model: Model, signals: Array, paths: Array, count: int, step: float, references: Array
) -> tuple[int, float]:
    """Round paths in place. Returns how many are worth keeping, and the step that was used."""
    for k in range(count):
        paths[k].key = 0
        for slot in range(model.slots):
            paths[k].key = min(paths[k].key, -power(paths[k].gain[slot]))
    _sort(paths, 0, count)
    used = kept = fixed = 0
    limit, origin = RINGS - 1, 0.0
    for k in range(count):
        paths[kept] = paths[k]
        path = paths[kept]
        release(model, signals, path)
        largest = math.sqrt(measure(model, signals, path))
        if not k:
            step = min(max(step, largest / limit), 0.999 * largest / LEAST_GAIN) + 1e-20
            origin = path.place[DELAY]
        surplus = _round_amplitudes(model, path, step, limit)
        if k and surplus <= LEAST_PATH**2 - LEAST_GAIN**2:
            continue
        limit = path.ring[path.lead] = max(path.ring[path.lead], 1)
        _round_place(model, path, origin)
        measure(model, signals, path)
        now_used = _round_phases(model, path, step, references, used)
        shift(model, signals, path, -1.0)
        kept += 1
        if now_used != used:  # a path that gives a layer its reference must stay where it is
            used, fixed = now_used, kept
    _sort(paths, fixed, kept)
    return kept, step


@inlined
def nudge(model: Model, signals: Array, paths: Array, bits: int) -> int:
    """Move the last paths' gains outward or inward, then either way round. Returns the signs."""
    signs = done = 0
    for k in range(len(paths) - 1, -1, -1):
        path = paths[k]
        if done < bits:
            make_wave(signals, path)
        for slot in range(model.slots):
            if path.ring[slot] and done < bits:
                unit = path.gain[slot] * (NUDGE / path.ring[slot])
                error = correlate(signals, slot) * unit.conjugate()
                outward, onward = error.real > 0, error.imag > 0
                move = unit * complex(2 * outward - 1, (2 * onward - 1) * (done + 1 < bits))
                signs |= outward << done | onward << (done + 1)
                done += 2
                path.gain[slot] += move
                add_wave(signals, slot, -move)
    return signs % (1 << bits)
