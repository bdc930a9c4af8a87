"""Coding a path's coordinates, which tend to lie near those of the paths before it.

    P(path) = Σ_j Σ_c w_jc · K_c(column − column_j) · K_c(row − row_j) · K_c(delay − d_jc)

runs over earlier paths j and learned kernels c. The three axes are coded in turn, and after each
the weights w take in what it showed, by Bayes' rule. Loops run over MAX_KERNELS, which is quicker,
and the kernels that a format lacks have no weight.
"""

import math

import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.amplitudes import code_choice
from semcsi.reports.paths.coding import DENSITY_BITS, Coding
from semcsi.reports.paths.contexts import first_delay_rows, weight_rows
from semcsi.reports.paths.formats import (
    AXES,
    DELAY,
    FIRST,
    MASS,
    MAX_KERNELS,
    NEIGHBOUR,
    TURN,
    TURN_BITS,
)
from semcsi.reports.paths.rangecoder import PRECISION, bit_length, code_uniform, narrow, peek
from semcsi.reports.paths.records import Path, Stream

AMPLITUDE_BITS = 6  # below the point
WEIGHT_BITS = 29  # of the weights' sum
SHARE_BITS = 30
LOWER, UPPER = 0, 1  # the two halves of `stream.below`


@kernel
def count_cells(coding: Coding, path: Path) -> None:
    """Set how many cells one turn has on each axis. A stronger path has more."""
    energy = 0
    for branch in range(coding.branches):
        energy += path.ring[branch] * path.ring[branch]
    squared = energy << 2 * AMPLITUDE_BITS
    amplitude = int(math.sqrt(squared + 0.5))  # exactly ⌊√squared⌋, for any integer below 2⁴⁸
    shift = AMPLITUDE_BITS + DENSITY_BITS
    for axis in range(len(AXES)):
        count = (amplitude * coding.densities[axis] + (1 << shift - 1)) >> shift
        path.cells[axis] = min(max(count, 1), coding.max_cells)


@kernel
def code_first_coordinates(stream: Stream, coding: Coding, path: Path) -> None:
    """Any direction is as likely. Only a channel has a first delay, which is seldom far from 0."""
    for axis in range(DELAY):
        path.cell[axis] = code_uniform(stream, path.cell[axis], path.cells[axis])
        path.centre[axis] = path.cell[axis] * TURN // path.cells[axis]
    path.centre[DELAY] = 0
    if not coding.channel:
        path.cell[DELAY] = 0
        return
    # It is counted in cells from half a tap early. A later path turns the channel backward.
    cells = path.cells[DELAY]
    half_tap = max(cells // (2 * coding.sizes[DELAY]), 1)
    lateness = (half_tap - path.cell[DELAY]) % cells
    limits = 0, bit_length((cells - 1) // half_tap)
    rows = first_delay_rows(coding, path)
    octave = code_choice(stream, coding, rows, limits, bit_length(lateness // half_tap))
    start, end = (1 << octave >> 1) * half_tap, min(half_tap << octave, cells)
    lateness = start + code_uniform(stream, lateness - start, end - start)
    path.cell[DELAY] = (half_tap - lateness) % cells


@kernel
def code_coordinates(
    stream: Stream, coding: Coding, paths: Array, k: int, earliest: int, run: int
) -> None:
    """Code the cells of path k, which is not the first.

    In a channel, its delay's centre is the least of `run` that are all `earliest` or more.
    """
    path: Path = paths[k]
    total = 0
    for j in range(k):
        first, second = weight_rows(coding, paths, k, j)
        for c in range(MAX_KERNELS):
            stream.weights[j, c] = coding.weights[first, c] * coding.weights[second, c]
            total += stream.weights[j, c]
    for turn in range(len(AXES)):
        axis = (turn + DELAY * coding.channel) % len(AXES)  # a channel's delay comes first
        cells = path.cells[axis]
        if cells > 1:
            least = min(-(-earliest * cells // TURN), cells - 1) if axis == DELAY else 0
            rivals = run if axis == DELAY else 1
            total = _code_cell(stream, coding, paths, k, axis, total, (least, rivals))
        else:
            path.cell[axis] = 0
        path.centre[axis] = path.cell[axis] * TURN // cells


@kernel
def _code_cell(
    stream: Stream,
    coding: Coding,
    paths: Array,
    k: int,
    axis: int,
    total: int,
    order: tuple[int, int],
) -> int:
    """Code one axis, and update the weights. It takes their sum, and returns the new one.

    Args:
        order: the least cell that it can be, and of how many draws it is the least.
    """
    least, rivals = order
    cells, cell = paths[k].cells[axis], paths[k].cell[axis]
    excess, total = max(bit_length(total) - WEIGHT_BITS, 0), 0
    for j in range(k):
        for c in range(MAX_KERNELS):
            stream.weights[j, c] = (stream.weights[j, c] >> excess) + (c < coding.kernels)
            total += stream.weights[j, c]

    start = _mixture_below(stream, coding, paths, k, axis, 0)
    span = total * MASS
    if least:
        skipped = _mixture_below(stream, coding, paths, k, axis, least) - start
        start, span = start + skipped, span - skipped
    shift = max(bit_length(span) - PRECISION, 0)
    scale = shift, span >> shift, rivals
    whole = _frequency(coding, span, cells - least, scale)

    if stream.decoding:
        wanted, cell, above = peek(stream, whole), least, cells
        while above - cell > 1:
            middle = (cell + above) // 2
            below = _mixture_below(stream, coding, paths, k, axis, middle) - start
            if _frequency(coding, below, middle - least, scale) <= wanted:
                cell = middle
            else:
                above = middle
        paths[k].cell[axis] = cell

    low = _mixture_below(stream, coding, paths, k, axis, cell) - start
    for j in range(k):
        for c in range(MAX_KERNELS):
            stream.below[LOWER, j, c] = stream.below[UPPER, j, c]
    high = _mixture_below(stream, coding, paths, k, axis, cell + 1) - start
    lower = _frequency(coding, low, cell - least, scale)
    narrow(stream, lower, _frequency(coding, high, cell + 1 - least, scale), whole)

    for j in range(k):
        for c in range(MAX_KERNELS):
            stream.weights[j, c] *= stream.below[UPPER, j, c] - stream.below[LOWER, j, c]
    return high - low


@kernel
def _frequency(coding: Coding, mass: int, cells: int, scale: tuple[int, int, int]) -> int:
    """The cumulative frequency of so many cells, which hold this much of the mixture's mass.

    The least of n draws from a distribution F has the distribution 1 − (1 − F)ⁿ.
    """
    shift, span, rivals = scale
    if not coding.channel:
        return mass >> shift
    later = (span - (mass >> shift) << SHARE_BITS) // max(span, 1)
    all_later = 1 << SHARE_BITS
    for _ in range(rivals):
        all_later = all_later * later >> SHARE_BITS
    # Every cell gets one more, so that none is impossible.
    return (1 << SHARE_BITS) - all_later + cells if span else cells


@kernel
def _mixture_below(
    stream: Stream, coding: Coding, paths: Array, k: int, axis: int, cell: int
) -> int:
    """The cumulative distribution at a cell's edge. Each kernel's is left in `stream.below`."""
    at, total = edge(cell, paths[k].cells[axis]), 0
    for j in range(k):
        if axis != DELAY or coding.channel:  # with one centre, all kernels take one vector
            offset = at - paths[j].centre[axis]
            for c in range(MAX_KERNELS):
                stream.below[UPPER, j, c] = mass_below(coding, axis, c, offset)
        else:
            for c in range(coding.kernels):
                offset = at - kernel_centre(coding, paths, k, j, axis, c)
                stream.below[UPPER, j, c] = mass_below(coding, axis, c, offset)
        for c in range(MAX_KERNELS):
            total += stream.weights[j, c] * stream.below[UPPER, j, c]
    return total


@kernel
def edge(cell: int, cells: int) -> int:
    """Where a cell starts, in turns / TURN."""
    return (2 * cell - 1) * (TURN // 2) // cells


@kernel
def kernel_centre(coding: Coding, paths: Array, k: int, j: int, axis: int, c: int) -> int:
    """Where kernel c around path j lies on this axis, for path k."""
    if axis != DELAY or coding.delay_centres[c] == NEIGHBOUR:
        return int(paths[j].centre[axis])
    return 0 if coding.delay_centres[c] == FIRST else int(paths[k - 1].centre[axis])


@kernel
def mass_below(coding: Coding, axis: int, c: int, offset: int) -> int:
    """A kernel's cumulative distribution, which rises by MASS with every turn."""
    position = (offset & (TURN - 1)) * coding.bins[axis]
    at = np.uint64(coding.first_bin[axis] + (position >> TURN_BITS))
    low, high = coding.cumulative[at, c], coding.cumulative[at + np.uint64(1), c]
    within: int = low + ((high - low) * (position & (TURN - 1)) >> TURN_BITS)
    return within + (offset >> TURN_BITS) * MASS
