"""Which rows of the tables apply to a symbol, given what the decoder already knows.

A symbol's frequencies are the product of three rows of `factors`, and the kernels' weights that of
two rows of `weights`. Rows come in blocks. Each constant here is a block's first row, and the sum
that defines the next one shows its size. `paths[k]` is the path being coded.
"""

import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.combining import PAIRINGS, differences, partner
from semcsi.reports.paths.formats import (
    CLASS_STARTS,
    CLASSES,
    COLUMN,
    DELAY,
    MAX_BRANCHES,
    PRECODERS,
    TURN,
    TURN_BITS,
)
from semcsi.reports.paths.rangecoder import bit_length, whole_bits_left
from semcsi.reports.paths.records import Path, Stream

Rows = tuple[int, int, int]
CLASS_OF = np.repeat(np.arange(CLASSES, dtype=np.int8), np.diff(CLASS_STARTS))
STAGES = 3  # the first path, the second, and the rest
RELATIONS = 4

# Precoders.
PRECODER_CLASSES = PRECODERS.classes
BUDGETS = 20
KINDS = 7  # rank 1, then ranks 2 to 4 under each objective
ROLES = WEAKER, TIED, OPENING = 0, 1, 2  # its peak is below the last, or equal; its layers are new
PEAK_BY_BUDGET = 0
PEAK_BY_PREVIOUS = PEAK_BY_BUDGET + STAGES * BUDGETS
PEAK_BY_KIND = PEAK_BY_PREVIOUS + 2 * PRECODER_CLASSES
LEAD_BY_PREVIOUS = PEAK_BY_KIND + KINDS * STAGES * 2
LEAD_BY_KIND = LEAD_BY_PREVIOUS + 2 * 2 * (MAX_BRANCHES + 1)
LEAD_BY_FIRST = LEAD_BY_KIND + 2 * KINDS * 5
RING_BY_PEAK = LEAD_BY_FIRST + 2 * 2 * MAX_BRANCHES
RING_BY_KIND = RING_BY_PEAK + 2 * RELATIONS * PRECODER_CLASSES
RING_BY_SIBLINGS = RING_BY_KIND + KINDS * 3 * RELATIONS
WEIGHT_BY_PEAKS = len(ROLES) * RELATIONS * 3

# The channel.
CHANNEL_BUDGETS = 24
WIDTHS = 4  # 1 branch, 2 or 3, 4 or 6, and 8
WEAK = 3  # peaks from here up share some rows
ORDINALS = 10  # octaves of k
HABITS = 9  # eighths of the peak that a branch has had so far
DISTANCES = 8  # octaves of the distance to the nearest delay
CHANNEL_PEAK_BY_BUDGET = 0
CHANNEL_PEAK_BY_PREVIOUS = CHANNEL_PEAK_BY_BUDGET + STAGES * CHANNEL_BUDGETS
CHANNEL_PEAK_BY_WIDTH = CHANNEL_PEAK_BY_PREVIOUS + 2 * CLASSES
RUN_BY_BUDGET = CHANNEL_PEAK_BY_WIDTH + WIDTHS * ORDINALS
RUN_BY_PEAK = RUN_BY_BUDGET + WEAK * CHANNEL_BUDGETS
RUN_BY_WIDTH = RUN_BY_PEAK + CLASSES * ORDINALS
CHANNEL_LEAD_BY_PAIRING = RUN_BY_WIDTH + WIDTHS * WEAK
CHANNEL_LEAD_BY_PREVIOUS = CHANNEL_LEAD_BY_PAIRING + 2 * PAIRINGS * WEAK
CHANNEL_LEAD_BY_HABIT = CHANNEL_LEAD_BY_PREVIOUS + 2 * (MAX_BRANCHES + 1)
CHANNEL_RING_BY_PEAK = CHANNEL_LEAD_BY_HABIT + 2 * MAX_BRANCHES * 3
CHANNEL_RING_BY_HABIT = CHANNEL_RING_BY_PEAK + CLASSES * 3 * RELATIONS
CHANNEL_RING_BY_SIBLING = CHANNEL_RING_BY_HABIT + CLASSES * (HABITS + 1)
SHIFT_BY_DISTANCE = CHANNEL_RING_BY_SIBLING + 3 * CLASSES + 1
SHIFT_BY_PEAK = SHIFT_BY_DISTANCE + DISTANCES
SHIFT_BY_PAIRING = SHIFT_BY_PEAK + WEAK
FIRST_DELAY_BY_TONES = SHIFT_BY_PAIRING + PAIRINGS
FIRST_DELAY_BY_PEAK = FIRST_DELAY_BY_TONES + 13
FIRST_DELAY_BY_WIDTH = FIRST_DELAY_BY_PEAK + WEAK
DELAY_SPREADS, COLUMN_SPREADS, PEAK_OCTAVES = 10, 6, 6  # octaves
CHANNEL_WEIGHT_BY_PEAKS = DELAY_SPREADS * COLUMN_SPREADS * 4


@kernel
def peak(path: Path) -> int:
    """The path's largest ring."""
    return int(path.ring[path.lead])


@kernel
def peak_rows(stream: Stream, coding: Coding, paths: Array, k: int, layers_used: int) -> Rows:
    stage, budget = min(k, STAGES - 1), _budget(stream, coding)
    previous = CLASS_OF[peak(paths[k - 1])] if k else 0
    if coding.channel:
        return (
            CHANNEL_PEAK_BY_BUDGET + stage * CHANNEL_BUDGETS + budget,
            CHANNEL_PEAK_BY_PREVIOUS + (k > 1) * CLASSES + previous,
            CHANNEL_PEAK_BY_WIDTH + _width(coding) * ORDINALS + bit_length(k),
        )
    all_used = layers_used == (1 << coding.layers) - 1
    return (
        PEAK_BY_BUDGET + stage * BUDGETS + min(budget, BUDGETS - 1),
        PEAK_BY_PREVIOUS + (k > 1) * PRECODER_CLASSES + previous,
        PEAK_BY_KIND + (_kind(coding) * STAGES + stage) * 2 + all_used,
    )


@kernel
def run_rows(stream: Stream, coding: Coding, k: int, top: int) -> Rows:
    """For the number of paths, from k on, whose peak is `top`."""
    strength = min(top, WEAK) - 1
    return (
        RUN_BY_BUDGET + strength * CHANNEL_BUDGETS + _budget(stream, coding),
        RUN_BY_PEAK + CLASS_OF[top] * ORDINALS + bit_length(k),
        RUN_BY_WIDTH + _width(coding) * WEAK + strength,
    )


@kernel
def lead_rows(
    stream: Stream, coding: Coding, paths: Array, k: int, top: int, layers_used: int
) -> Rows:
    dual = coding.polarisations - 1
    previous = paths[k - 1].lead if k else MAX_BRANCHES
    if coding.channel:
        favourite = strongest = 0
        for branch in range(coding.branches):
            habit = _habit(paths, k, branch)
            if habit > strongest:
                favourite, strongest = branch, habit
        pairing = dual * PAIRINGS + stream.combining % PAIRINGS
        certainty = 0 if k == 0 else 1 if k < 4 else 2
        return (
            CHANNEL_LEAD_BY_PAIRING + pairing * WEAK + min(top, WEAK) - 1,
            CHANNEL_LEAD_BY_PREVIOUS + dual * (MAX_BRANCHES + 1) + previous,
            CHANNEL_LEAD_BY_HABIT + (dual * MAX_BRANCHES + favourite) * 3 + certainty,
        )
    tied = k > 0 and top == peak(paths[k - 1])
    layer_count = 0
    for layer in range(coding.layers):
        layer_count += layers_used >> layer & 1
    return (
        LEAD_BY_PREVIOUS + (dual * 2 + tied) * (MAX_BRANCHES + 1) + previous,
        LEAD_BY_KIND + (dual * KINDS + _kind(coding)) * 5 + layer_count,
        LEAD_BY_FIRST + (dual * 2 + (top == 1)) * MAX_BRANCHES + (paths[0].lead if k else 0),
    )


@kernel
def ring_rows(
    stream: Stream, coding: Coding, paths: Array, k: int, branch: int, layers_used: int
) -> Rows:
    """For a branch that is not the lead. Its siblings are those before it, but for the lead."""
    path: Path = paths[k]
    top, related = CLASS_OF[peak(path)], _relation(coding, branch, path.lead)
    siblings = sounding = last = total = 0
    for sibling in range(branch):
        if sibling != path.lead:
            last = int(path.ring[sibling])
            siblings, sounding, total = siblings + 1, sounding + (last > 0), total + last
    if coding.channel:
        order = differences(coding, stream.combining, branch)
        if order:
            known = CLASSES + CLASS_OF[path.ring[partner(coding, stream.combining, branch)]]
        elif siblings:
            known = CLASS_OF[(total + siblings // 2) // siblings] + (siblings > 1) * 2 * CLASSES
        else:
            known = 3 * CLASSES
        habit = 1 + _habit(paths, k, branch) if k else 0
        return (
            CHANNEL_RING_BY_PEAK + (top * 3 + order) * RELATIONS + related,
            CHANNEL_RING_BY_HABIT + top * (HABITS + 1) + habit,
            CHANNEL_RING_BY_SIBLING + known,
        )
    novelty = 1 + (layers_used >> (branch // coding.polarisations) & 1) if k else 0
    side = related * 2 + (branch < path.lead)
    return (
        RING_BY_PEAK + ((k > 0) * RELATIONS + related) * PRECODER_CLASSES + top,
        RING_BY_KIND + (_kind(coding) * 3 + novelty) * RELATIONS + related,
        RING_BY_SIBLINGS + (side * 4 + min(last, 3)) * 4 + min(sounding, 3),
    )


@kernel
def phase_shift_rows(stream: Stream, coding: Coding, paths: Array, k: int) -> tuple[Rows, int]:
    """Also the phase shift of the earlier path that is nearest in delay, to count from."""
    nearest, least = 0, TURN
    for j in range(k):
        distance = _distance(paths[k], paths[j], DELAY)
        if distance < least:
            nearest, least = j, distance
    eighths = 8 * least * coding.sizes[DELAY] >> TURN_BITS  # of a tap
    rows = (
        SHIFT_BY_DISTANCE + min(bit_length(eighths), DISTANCES - 1),
        SHIFT_BY_PEAK + min(peak(paths[k]), WEAK) - 1,
        SHIFT_BY_PAIRING + stream.combining % PAIRINGS,
    )
    return rows, paths[nearest].phase_shift


@kernel
def first_delay_rows(coding: Coding, path: Path) -> Rows:
    return (
        FIRST_DELAY_BY_TONES + bit_length(coding.sizes[DELAY]) - 1,
        FIRST_DELAY_BY_PEAK + min(peak(path), WEAK) - 1,
        FIRST_DELAY_BY_WIDTH + _width(coding),
    )


@kernel
def weight_context(coding: Coding, paths: Array, k: int, layers_used: int) -> int:
    """What `weight_rows` needs to know of path k, which is not the first."""
    if coding.channel:
        delays = columns = 0  # how far the earlier paths lie from the first
        for j in range(k):
            delays += _distance(paths[j], paths[0], DELAY)
            columns += _distance(paths[j], paths[0], COLUMN)
        # The mean distances, in octaves of half a tap and of a quarter of a beam.
        delay = bit_length(2 * delays * coding.sizes[DELAY] // k >> TURN_BITS)
        column = bit_length(4 * columns * coding.sizes[COLUMN] // k >> TURN_BITS)
        spreads = min(delay, DELAY_SPREADS - 1) * COLUMN_SPREADS + min(column, COLUMN_SPREADS - 1)
        return spreads * 4 + (k > 1) + (k > 3) + (k > 11)
    for branch in range(coding.branches):
        if paths[k].ring[branch] and layers_used >> (branch // coding.polarisations) & 1:
            return TIED if peak(paths[k]) == peak(paths[k - 1]) else WEAKER
    return OPENING


@kernel
def weight_rows(coding: Coding, paths: Array, k: int, j: int) -> tuple[int, int]:
    """For the kernels around path j."""
    path: Path = paths[k]
    neighbour = CLASS_OF[peak(paths[j])]
    if coding.channel:
        octave = min(bit_length(peak(path) - 1), PEAK_OCTAVES - 1)
        likeness = 0 if j == 0 else 1 if path.lead == paths[j].lead else 2
        return path.context, CHANNEL_WEIGHT_BY_PEAKS + (octave * 3 + likeness) * CLASSES + neighbour
    strength = min(peak(path), WEAK) - 1
    which = 0 if j == 0 else 1 if j == k - 1 else 2
    related = _relation(coding, path.lead, paths[j].lead)
    return (
        (path.context * RELATIONS + related) * 3 + which,
        WEIGHT_BY_PEAKS + strength * PRECODER_CLASSES + neighbour,
    )


@kernel
def _budget(stream: Stream, coding: Coding) -> int:
    """The bits that are left beyond a direction's, in half octaves."""
    room = max(whole_bits_left(stream) - coding.direction_bits + 2, 1)
    return min(bit_length(room * room), CHANNEL_BUDGETS) - 1


@kernel
def _kind(coding: Coding) -> int:
    return coding.layers - 1 + 3 * coding.subspace


@kernel
def _width(coding: Coding) -> int:
    return bit_length(coding.branches) - 1


@kernel
def _relation(coding: Coding, branch: int, other: int) -> int:
    """1 if the polarisations differ, plus 2 if the layers do."""
    dual = coding.polarisations - 1
    return ((branch ^ other) & dual) + 2 * (branch >> dual != other >> dual)


@kernel
def _habit(paths: Array, k: int, branch: int) -> int:
    """The branch's mean ring so far, in eighths of each path's peak, drawn toward a half."""
    total = 4
    for j in range(k):
        total += 8 * paths[j].ring[branch] // peak(paths[j])
    return (2 * total + k + 1) // (2 * k + 2)


@kernel
def _distance(path: Path, other: Path, axis: int) -> int:
    """The shorter way round, in turns / TURN."""
    onward: int = (path.centre[axis] - other.centre[axis]) & (TURN - 1)
    return min(onward, TURN - onward)
