"""Filling the budget: the best of several numbers of paths and quantiser steps.

Paths are added one at a time. Near the number that the budget can hold, each fit is rounded with a
few steps, and each step is corrected by the bits that the last left over. The best result is then
refined and rounded again a few times.
"""

import math
from typing import Any

import numpy as np

from semcsi.radio.compiled import entry, inlined, kernel, record_type
from semcsi.radio.types import Array
from semcsi.reports.config import MAX_RANK
from semcsi.reports.paths.alignment import Turns, quality, start_fit, turn_target
from semcsi.reports.paths.bitstream import code_paths
from semcsi.reports.paths.grid import Grid, strongest_place
from semcsi.reports.paths.model import MAX_PATHS, RINGS, Model
from semcsi.reports.paths.pursuit import measure, refine, shift, take, triangulate
from semcsi.reports.paths.quantiser import LEAST_GAIN, nudge, quantise
from semcsi.reports.paths.rangecoder import bits_left, code_uniform, finish
from semcsi.reports.paths.stream import Stream
from semcsi.reports.paths.waves import BEST, EXACT, TARGET, make_wave, power

WEAK_GAIN = 0.3  # of the newest path's power: until the step is known, weaker gains are zero
WEAKEST_PATH = 1.1  # steps: the first guess at the step gives the weakest path this amplitude
AIM = 1.5  # bits to leave over; aiming at none would overdraw half of the time
SPARSE = 0.01  # of the strongest path's power: a last path below it may be only a remainder
MAX_REPEATS = 8  # further trials, while the step is still far from filling the budget
BITS_PER_OCTAVE = 1.3  # what halving the step costs, for each real number that is sent

# The best rounding so far.
CHOSEN = record_type(
    ("count", np.int64),
    ("quality", np.float64),
    ("step", np.float64),
    ("left", np.float64),  # bits
    ("signs", np.int64),
    ("references", np.float64, MAX_RANK),  # room for `quantise`
)
Chosen = Any  # one record of CHOSEN


@kernel
def _copy(signals: Array, fits: Array, count: int, source: int, to: int) -> None:
    """Copy a fit: `count` paths, the target and the residual."""
    for k in range(count):
        fits[to, k] = fits[source, k]
    for row in range(4 * signals.shape[1]):
        group, slot, part = row & 1, row >> 2, row >> 1 & 1
        for n in range(signals.shape[3]):
            signals[to + group, slot, part, n] = signals[source + group, slot, part, n]


@kernel
def _unknowns(model: Model, paths: Array) -> int:
    """How many real numbers there are to send."""
    total = len(paths) * ((model.sizes[0] > 1) + (model.sizes[1] > 1) + (model.sizes[2] > 1))
    for k in range(len(paths)):
        for slot in range(model.slots):
            total += 2 * (power(paths[k].gain[slot]) > 0)
    return max(int(total), 1)


@inlined
def _add_path(
    model: Model,
    grid: Grid,
    signals: Array,
    paths: Array,
    turns: Turns,
    weakest: float,
    sweeps: int,
) -> float:
    """Find the last of `paths`, and refine them all, or with no sweeps that one alone.

    Returns the largest power of the weakest path that was refined.
    """
    path, first = paths[-1], len(paths) == 1
    strongest_place(grid, signals, model.slots, WEAK_GAIN * weakest, path)
    threshold = 0.0 if first else WEAK_GAIN * measure(model, signals, path)
    take(model, signals, path, threshold)
    for sweep in range(max(sweeps, 1)):
        weakest = refine(model, signals, paths[0 if sweeps else -1 :], threshold)
        if first and model.subspace and not sweep:
            shift(model, signals, path, 1.0)
            triangulate(model, path)
            shift(model, signals, path, -1.0)
        quality(model, signals, turns)
        turn_target(model, signals, turns)
    return weakest


@inlined
def _try_step(
    model: Model,
    signals: Array,
    fits: Array,
    stream: Stream,
    turns: Turns,
    best: Chosen,
    count: int,
    step: float,
) -> float:
    """Round the fit, and keep it if it is the best. Returns the bits left, perhaps below zero."""
    paths = fits[TARGET]
    count, step = quantise(model, signals, paths, count, step, best.references)
    fitting = code_paths(stream, model, paths, count)
    left = bits_left(stream)
    # Dropping more than one path seldom gives the best result, but it gives a first one.
    if 0 < fitting < count and (fitting == count - 1 or best.quality < 0):
        code_paths(stream, model, paths, fitting)
        for k in range(fitting, count):
            make_wave(signals, paths[k])
            shift(model, signals, paths[k], 1.0)
        count = fitting
    signs, score = 0, -math.inf
    if fitting == count:
        signs = nudge(model, signals, paths[:count], stream.nudges)
        score = quality(model, signals, turns)
    elif not fitting:
        # In the smallest budgets not even one path may fit. The coder then sends one near it.
        count, score = 1, min(left, 0.0) - 1
    if score > best.quality:
        best.count, best.quality, best.step, best.left, best.signs = count, score, step, left, signs
        if fitting:
            turn_target(model, signals, turns)
        _copy(signals, fits, count, TARGET, BEST)
    return left


@entry
def search(
    model: Model,
    grid: Grid,
    signals: Array,
    fits: Array,
    stream: Stream,
    turns: Turns,
    best: Chosen,
) -> None:
    """Find paths for the modes, and write them. They are left in `fits[BEST, : best.count]`."""
    paths, bits = fits[TARGET], stream.bits
    best.count, best.quality = 0, -math.inf
    # A small report is quick to try, and gains the most from a lucky rounding.
    effort = min(max(256 / (bits * model.rank), 1.0), 4.0)
    trials, polishes, counts_over = int(1 + 2.3 * effort), int(2 + 2 * effort), int(effort / 1.7)
    start_fit(model, signals)
    quality(model, signals, turns)
    turn_target(model, signals, turns)
    strongest = weakest = 0.0
    next_try = bits // (24 + 4 * model.slots)  # few paths cost as much as that
    for count in range(1, MAX_PATHS + 1):
        # Far from the end, many paths are refined only now and then, to keep the time linear.
        sweeps = (
            int(2.5 + 0.7 * effort) if count >= next_try else 2 * (count % (count // 6 + 1) == 0)
        )
        weakest = _add_path(model, grid, signals, paths[:count], turns, weakest, sweeps)
        strongest = max(strongest, weakest)
        last = count == MAX_PATHS or weakest * RINGS**2 <= strongest * LEAST_GAIN**2
        if count < next_try and not last:
            continue
        octave = BITS_PER_OCTAVE * _unknowns(model, paths[:count])
        step = max(math.sqrt(weakest) / WEAKEST_PATH, math.sqrt(strongest) / RINGS)
        _copy(signals, fits, count, TARGET, EXACT)
        trial = repeats = 0
        while trial < trials + polishes:
            jitter, kept = 2 * (trial * 0.618 % 1) - 1, count  # spread evenly from −1 to 1
            if trial >= trials and best.quality >= 0:
                if not last:
                    break
                kept, step = best.count, best.step * (1 + 0.05 * jitter - min(best.left, 8) / bits)
                _copy(signals, fits, kept, BEST, TARGET)
                refine(model, signals, paths[:kept], (LEAST_GAIN * best.step) ** 2)
            left = _try_step(model, signals, fits, stream, turns, best, kept, step)
            _copy(signals, fits, count, EXACT, TARGET)
            if not trial:
                counts_over -= left < 0
                last = last or counts_over < 0
                paths_left = left * count / max(bits - left, 1)
                if not last and paths_left > 2:
                    next_try = count + int(0.6 * paths_left)
                    break
            step *= 2 ** min(max((AIM - left) / octave, -2), 1) * (1 + 0.1 * jitter * (trial > 1))
            # On a channel of a few clean paths, the first guess can be several octaves too fine.
            astray = not 0 <= left <= 16 if repeats else left < -16 and weakest < SPARSE * strongest
            if trial == trials - 1 and astray and repeats < MAX_REPEATS:
                repeats += 1
            else:
                trial += 1
        if last:
            break
    code_paths(stream, model, fits[BEST], best.count)
    code_uniform(stream, best.signs, 1 << stream.nudges)
    finish(stream)
