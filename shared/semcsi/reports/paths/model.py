"""What a path is, how finely it is sent, and the layout of the tables of its probabilities.

All of this is in integers, so that every processor reads the same paths from the same bits. It is
part of the bit format: a change here needs a new `format`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from semcsi.radio.compiled import record_type
from semcsi.radio.types import Array

MAX_PATHS = 128
MAX_SLOTS = 8  # a slot is one polarisation of one layer: layer · polarisations + polarisation
MAX_SIZE = 275  # columns, rows or subbands
AXES = COLUMN, ROW, DELAY = 0, 1, 2
TURN_BITS = 24
TURN = 1 << TURN_BITS  # one cycle per column, row or subband

# Gains lie on rings, one quantiser step apart. Ring n has 6·n phases, so those are too.
RINGS = 256
PHASES_PER_RING = 6
# A ring is coded as one of these classes, then evenly within it.
CLASS_STARTS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 64, 128, RINGS])
CLASSES = len(CLASS_STARTS) - 1
CLASS_OF = np.repeat(np.arange(CLASSES), np.diff(CLASS_STARTS))
NUDGE = 0.25  # steps by which a spare bit moves a gain

PATH = record_type(
    ("place", np.float32, len(AXES)),  # cycles per column, row and subband
    ("gain", np.complex64, MAX_SLOTS),
    ("key", np.float64),  # to sort by
    # What is sent:
    ("ring", np.int64, MAX_SLOTS),
    ("phase", np.int64, MAX_SLOTS),  # in turns / the ring's number of phases
    ("cell", np.int64, len(AXES)),  # the place, in turns / `cells`
    # What follows from that:
    ("cells", np.int64, len(AXES)),
    ("spot", np.int64, len(AXES)),  # the place, in turns / TURN
    ("lead", np.int64),  # the first slot that has the path's largest ring
    ("role", np.int64),
)
Path = Any  # one record of PATH

# A path's role: its lead ring is below the last path's, or equal to it, or its layers are all new.
ROLES = WEAKER, TIED, OPENING = 0, 1, 2

# A ring's or a slot's frequency is the product of three rows of `factors`, which `amplitudes`
# picks. These are where each group of rows starts.
BUDGET_CLASSES = 20  # of the bits that are left beyond a direction's: two to an octave
KINDS = 7  # rank 1, then ranks 2 to 4 under each objective
LEAD_BY_BUDGET = 0
LEAD_BY_PREVIOUS = LEAD_BY_BUDGET + 3 * BUDGET_CLASSES
LEAD_BY_KIND = LEAD_BY_PREVIOUS + 2 * CLASSES
SLOT_BY_PREVIOUS = LEAD_BY_KIND + KINDS * 3 * 2
SLOT_BY_KIND = SLOT_BY_PREVIOUS + 2 * 2 * (MAX_SLOTS + 1)
SLOT_BY_FIRST = SLOT_BY_KIND + 2 * KINDS * 5
RING_BY_LEAD = SLOT_BY_FIRST + 2 * 2 * MAX_SLOTS
RING_BY_KIND = RING_BY_LEAD + 2 * 4 * CLASSES
RING_BY_SIBLINGS = RING_BY_KIND + KINDS * 3 * 4
FACTOR_CONTEXTS = RING_BY_SIBLINGS + 4 * 2 * 4 * 4

# A path's place is a mixture of kernels around earlier paths. A kernel's direction is centred on
# such a neighbour. Its delay is centred on that too, on zero, or on the path just before.
NEIGHBOUR, ZERO, PREVIOUS = 0, 1, 2
DELAY_CENTRES = np.array([NEIGHBOUR, NEIGHBOUR, NEIGHBOUR, ZERO, ZERO, PREVIOUS])
KERNELS = len(DELAY_CENTRES)
# A kernel's weight is the product of two rows of `weights`, which `places` picks.
WEIGHT_BY_RINGS = len(ROLES) * 4 * 3
WEIGHT_CONTEXTS = WEIGHT_BY_RINGS + 3 * CLASSES
# A kernel's density is constant between these offsets. They are in eighths of a beam or a tap, so
# that one set of kernels suits any array and band.
BINS_PER_BEAM = 8
_POSITIVE = np.array([0, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 256])
KNOTS = np.concatenate([-_POSITIVE[:0:-1], _POSITIVE])
MASS = 1 << 24  # of one kernel, over one turn
EVEN_SHARE = 128  # one part in so many is spread evenly, so that any place can be sent


class Tables(NamedTuple):
    """All that is learned."""

    factors: Array  # [context, symbol]
    weights: Array  # [context, kernel]
    kernels: Array  # [axis, kernel, interval of KNOTS]: the mass in each of its bins


# The tables, laid out for one configuration.
MODEL = record_type(
    ("factors", np.int64, (FACTOR_CONTEXTS, CLASSES)),
    ("weights", np.int64, (WEIGHT_CONTEXTS, KERNELS)),
    ("cumulative", np.int32, (len(AXES), KERNELS, BINS_PER_BEAM * MAX_SIZE + 1)),
    ("sizes", np.int64, len(AXES)),  # columns, rows and subbands
    ("spreads", np.int64, len(AXES)),  # cells for a path of amplitude one step, times 2¹⁰
    ("direction_bits", np.int64),  # about what the direction of a weak first path costs
    ("spare", np.int64),  # with fewer bits left than this, no path follows
    ("polarisations", np.int64),
    ("rank", np.int64),
    ("slots", np.int64),
    ("subspace", np.int64),  # 1 if the layers may be mixed, as under the objective `rate`
)
Model = Any  # one record of MODEL


def lay_out(
    tables: Tables, sizes: tuple[int, ...], polarisations: int, rank: int, subspace: bool
) -> Model:
    model: Model = np.zeros(1, MODEL)[0]
    for axis, size in enumerate(sizes):
        bins = BINS_PER_BEAM * size
        mass = np.zeros((KERNELS, bins), np.int64)
        unwrapped = np.repeat(tables.kernels[axis], np.diff(KNOTS), axis=1)
        np.add.at(mass.T, np.arange(KNOTS[0], KNOTS[-1]) % bins, unwrapped.T)
        below = (mass * bins + mass.sum(1, keepdims=True) // EVEN_SHARE + 1).cumsum(1)
        model.cumulative[axis, :, 1 : bins + 1] = below * MASS // below[:, -1:]
    # Moving a wave of amplitude A by f cycles changes it by 2π·σ·A·f, where σ² = (n² − 1)/12 is
    # the variance of n positions. A cell is the f for which that is one step. 2π·2¹⁰ is 6434.
    model.spreads = [math.isqrt(6434**2 * (size**2 - 1) // 12) for size in sizes]
    model.direction_bits = math.prod(2 * size - 1 for size in sizes[:DELAY]).bit_length()
    model.spare = min(7, math.prod(sizes).bit_length() + 2)
    model.factors, model.weights = tables.factors, tables.weights
    model.sizes, model.polarisations, model.rank = sizes, polarisations, rank
    model.slots, model.subspace = rank * polarisations, subspace and rank > 1
    return model
