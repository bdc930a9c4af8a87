"""Filling the budget: the best of several numbers of paths and quantiser steps.

1. Grow: paths are added one at a time.
2. Probe: now and then the fit is rounded, to learn how many more paths the budget can hold.
3. Tune: near that number it is rounded with a few steps, each corrected by the bits left over.
4. Polish: the best result is refined and rounded again a few times.
"""

import math
from typing import NamedTuple, Protocol

from semcsi.radio.compiled import entry, inlined, kernel
from semcsi.radio.scalars import power
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.paths.alignment import Rotations, quality, start_fit, turn_target
from semcsi.reports.paths.bitstream import code_paths, most_paths
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.contexts import WEAK, peak
from semcsi.reports.paths.pursuit import add_path, measure, refine, take, triangulate
from semcsi.reports.paths.quantiser import Rounding, choose_combining, quantise, spend_spare_bits
from semcsi.reports.paths.rangecoder import bits_left, code_uniform, finish
from semcsi.reports.paths.records import Stream, struct
from semcsi.reports.paths.spectrum import Spectrum, aim, scan, take_peak
from semcsi.reports.paths.waves import TARGET, Sampling, load, make_wave

FITS = CURRENT, UNROUNDED, BEST = 0, 1, 2

NEAR_PATHS = 2  # with room for no more than these, every count of paths is tuned
PROBE_SHARE = 0.6  # of the paths that there seems to be room for are added before the next probe
REFINED_SHARE = 6  # far from the end, all paths are refined when one in so many is new
ALIASING_GAPS = 1 / 3  # of the band

AIM = 1.5  # bits to leave over; aiming at none would overdraw half of the time
BITS_PER_OCTAVE = 1.3  # what halving the step costs, for each real number that is sent
FINER, COARSER = -2, 1  # octaves: the largest corrections of the step
FAR_BITS = 16  # a step that misses the budget by more is far off
SPARSE = 0.01  # of the strongest path's power: a last path below it may be only a remainder
MAX_REPEATS = 16  # further trials, while the step is far off
PLAIN_TRIALS = 3  # before the step is jittered
GOLDEN = 0.618  # its multiples lie evenly from 0 to 1
TUNING_JITTER, POLISH_JITTER = 0.1, 0.05  # of the step, to try other roundings
POLISH_BITS = 8  # the most bits left over that one polish tries to use


class Effort(Protocol):
    """How hard to search."""

    first_probe: int  # the count of paths
    far_sweeps: int  # Newton steps on every path, far from the end
    near_sweeps: int
    trials: int  # of the step, for each count near the end
    overdrafts: int  # counts to try after the first whose probe does not fit
    polishes: int
    weakest_path: float  # steps: a probe gives the weakest path this amplitude
    weak_gain: float  # of the newest path's power: until the step is known, weaker gains are zero
    stale_peak: (
        float  # of a spectrum's highest: below this its peaks are not used, but it is renewed
    )


class Progress(Protocol):
    strongest: float  # the largest power of one gain, in the strongest path
    weakest: float  # and in the weakest
    highest_peak: float  # of the last spectrum
    aliased: int  # 1 if so few tones were measured that each path may show several peaks

    # The best rounding so far. Its quality is negative if it does not fit.
    count: int
    quality: float
    step: float
    left: float  # bits
    combining: int
    spare: int
    cut_short: int  # 1 if it fits only because a strong path was dropped


EFFORT, PROGRESS = struct(Effort), struct(Progress)


class Work(NamedTuple):
    """All that the search reads and writes. No sample leaves anything that affects the next."""

    coding: Coding
    effort: Effort
    rounding: Rounding
    sampling: Sampling
    rotations: Rotations
    stream: Stream
    progress: Progress
    signals: Array
    fits: Array  # [fit, path] of PATH


@entry
def encode_batch(
    work: Work,
    spectrum: Spectrum,
    given: Complex,
    tones: Real,
    delays: Real,
    gaps: Real,
    digits: Array,
) -> None:
    """Write each sample's bits to `digits` [batch, bit]. The other arrays are those of `Targets`.

    The last sample's paths are left in `work.fits[BEST, : work.progress.count]`.
    """
    stream, progress = work.stream, work.progress
    for sample in range(len(given)):
        load(work.coding, work.sampling, work.signals, given[sample], tones[sample])
        aim(spectrum, tones[sample], delays[sample], gaps[sample])
        progress.aliased = gaps[sample] > ALIASING_GAPS
        _search(work, spectrum, delays[sample])

        stream.combining = progress.combining
        code_paths(stream, work.coding, work.fits[BEST], progress.count)
        code_uniform(stream, progress.spare, 1 << stream.spare_bits)
        finish(stream)
        for bit in range(stream.bits):
            digits[sample, bit] = stream.digits[stream.bits - 1 - bit]


@inlined
def _search(work: Work, spectrum: Spectrum, delays: Real) -> None:
    coding, effort, progress, bits = work.coding, work.effort, work.progress, work.stream.bits
    progress.strongest = progress.weakest = 0.0
    progress.highest_peak, progress.quality = 0.0, -math.inf
    start_fit(coding, work.sampling, work.signals)
    _align(work)

    most, next_probe, overdrafts = most_paths(coding, bits), effort.first_probe, 0
    for count in range(1, most + 1):
        _grow(work, spectrum, delays, count, count >= next_probe)
        finest = math.sqrt(progress.strongest) / (coding.max_ring + 1)
        exhausted = (
            count == most or math.sqrt(progress.weakest) <= work.rounding.least_gain * finest
        )
        if count < next_probe and not exhausted:
            continue

        step = max(math.sqrt(progress.weakest) / effort.weakest_path, finest)
        if coding.channel:
            choose_combining(coding, work.rounding, work.fits[CURRENT, :count], step)
        _copy_fit(work.signals, work.fits, count, CURRENT, UNROUNDED)
        left = _try_step(work, count, step)
        _copy_fit(work.signals, work.fits, count, UNROUNDED, CURRENT)
        overdrafts += left < 0
        last = exhausted or overdrafts > effort.overdrafts
        room = left * count / max(bits - left, 1)  # in paths
        if room > NEAR_PATHS and not last:
            next_probe = count + int(PROBE_SHARE * room)
            continue

        _tune_step(work, count, step, left)
        if last:
            break
    _polish(work)


@inlined
def _grow(work: Work, spectrum: Spectrum, delays: Real, count: int, near_end: bool) -> None:
    """Add the last of `count` paths, and refine it or all of them."""
    sampling, signals, effort, progress = work.sampling, work.signals, work.effort, work.progress
    paths = work.fits[CURRENT, :count]
    path, first = paths[-1], count == 1

    # A spectrum is dear, and its lower peaks stay good for a while.
    may_reuse = effort.stale_peak < 1 and not (first or near_end or progress.aliased)
    height = take_peak(spectrum.scores, sampling, delays, path) if may_reuse else 0.0
    if height <= effort.stale_peak * progress.highest_peak:
        scan(spectrum, sampling, signals, effort.weak_gain * progress.weakest)
        progress.highest_peak = take_peak(spectrum.scores, sampling, delays, path)
    threshold = 0.0 if first else effort.weak_gain * measure(sampling, signals, path)
    take(sampling, signals, path, threshold)

    # Far from the end, many paths are refined only now and then, to keep the time linear.
    sweeps = effort.near_sweeps if near_end else effort.far_sweeps
    if not near_end and count % (count // REFINED_SHARE + 1):
        paths, sweeps = paths[-1:], 1
    for sweep in range(sweeps):
        progress.weakest = refine(sampling, signals, paths, threshold)
        if first and work.coding.subspace and not sweep:
            add_path(sampling, signals, path, 1.0)
            triangulate(work.coding, path)
            add_path(sampling, signals, path, -1.0)
        _align(work)
    progress.strongest = max(progress.strongest, progress.weakest)


@inlined
def _tune_step(work: Work, count: int, step: float, left: float) -> None:
    """Go on from a probe with this step, which left so many bits."""
    trials, progress = work.effort.trials, work.progress
    # On a channel of a few clean paths, the probe's step can be several octaves too fine.
    # What fits is then only some of them, so the trials go on until all do.
    sparse = progress.weakest < SPARSE * progress.strongest
    for trial in range(1, trials + MAX_REPEATS):
        if trial >= trials and progress.quality >= 0:
            if trial == trials and not (progress.cut_short or (sparse and left < -FAR_BITS)):
                break
            if trial > trials and 0 <= left <= FAR_BITS:
                break
        unknowns = _unknowns(work.sampling, work.fits[CURRENT, :count], _threshold(work, step))
        step *= 2 ** min(max((AIM - left) / (BITS_PER_OCTAVE * unknowns), FINER), COARSER)
        if PLAIN_TRIALS <= trial < trials:
            step *= 1 + TUNING_JITTER * _jitter(trial - 1)
        left = _try_step(work, count, step)
        _copy_fit(work.signals, work.fits, count, UNROUNDED, CURRENT)


@inlined
def _polish(work: Work) -> None:
    effort, progress = work.effort, work.progress
    for polish in range(effort.polishes if progress.quality >= 0 else 0):
        count, unused = progress.count, min(progress.left, POLISH_BITS) / work.stream.bits
        step = progress.step * (1 + POLISH_JITTER * _jitter(effort.trials + polish) - unused)
        _copy_fit(work.signals, work.fits, count, BEST, CURRENT)
        work.rounding.combining = progress.combining
        least = 0.0 if work.coding.channel else work.rounding.least_gain * progress.step
        refine(work.sampling, work.signals, work.fits[CURRENT, :count], least * least)
        _try_step(work, count, step)


@kernel
def _try_step(work: Work, count: int, step: float) -> float:
    """Round the fit, and keep it if it is the best. Returns the bits left, perhaps below zero."""
    coding, sampling, rounding, stream = work.coding, work.sampling, work.rounding, work.stream
    signals, paths, best = work.signals, work.fits[CURRENT], work.progress
    rounding.step = step
    count = quantise(coding, sampling, rounding, signals, paths, count)
    stream.combining = rounding.combining
    fitting = code_paths(stream, coding, paths, count)
    left = bits_left(stream)

    # Dropping more than one path seldom gives the best result, but it gives a first one.
    cut_short = fitting < count and peak(paths[fitting]) > WEAK
    while 0 < fitting < count and (fitting == count - 1 or best.quality < 0):
        for k in range(fitting, count):
            make_wave(signals, paths[k])
            add_path(sampling, signals, paths[k], 1.0)
        count = fitting
        fitting = code_paths(stream, coding, paths, count)

    spare, score = 0, -math.inf
    if fitting == count:
        spare = spend_spare_bits(
            coding, sampling, rounding, signals, paths[:count], stream.spare_bits
        )
        score = quality(coding, signals, work.rotations)
    elif not fitting:
        # In the smallest budgets not even one path may fit. The coder then sends one near it.
        count, score = 1, min(left, 0.0) - 1
    if score > best.quality:
        best.count, best.quality, best.step, best.left = count, score, rounding.step, left
        best.combining, best.spare, best.cut_short = rounding.combining, spare, cut_short
        if fitting:
            turn_target(coding, signals, work.rotations)
        _copy_fit(signals, work.fits, count, CURRENT, BEST)
    return left


@inlined
def _threshold(work: Work, step: float) -> float:
    """The power below which a gain of the fit will not be sent. Precoders have zeroed theirs."""
    return (work.rounding.least_gain * step) ** 2 if work.coding.channel else 0.0


@inlined
def _align(work: Work) -> None:
    if not work.coding.channel:
        quality(work.coding, work.signals, work.rotations)
        turn_target(work.coding, work.signals, work.rotations)


@kernel
def _jitter(trial: int) -> float:
    """From −1 to 1."""
    return 2 * (trial * GOLDEN % 1) - 1


@kernel
def _copy_fit(signals: Array, fits: Array, count: int, source: int, to: int) -> None:
    """Copy `count` paths, the target and the residual."""
    for k in range(count):
        fits[to, k] = fits[source, k]
    for group in range(TARGET, TARGET + 2):
        for branch in range(signals.shape[1]):
            for part in range(2):
                old = signals[group + 2 * source, branch, part]
                new = signals[group + 2 * to, branch, part]
                for index in range(len(new)):
                    new[index] = old[index]


@kernel
def _unknowns(sampling: Sampling, paths: Array, threshold: float) -> int:
    """How many real numbers there are to send, if gains up to this power are not."""
    total = axes = 0
    for axis in range(len(sampling.reach)):
        axes += sampling.reach[axis] < 1
    for k in range(len(paths)):
        gains = 0
        for branch in range(sampling.branches):
            gains += power(paths[k].gain[branch]) > threshold
        total += 2 * gains + axes * (gains > 0)
    return max(total, 1)
