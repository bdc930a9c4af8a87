"""Coding a path's place, which tends to lie near those of the paths before it.

    P(place) = Σ_j Σ_c w_jc · K_c(column − column_j) · K_c(row − row_j) · K_c(delay − centre_jc)

runs over earlier paths j and learned kernels c. The three axes are coded in turn, and after each
the weights w take in what it showed, by Bayes' rule.
"""

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.model import (
    BINS_PER_BEAM,
    CLASS_OF,
    CLASSES,
    DELAY,
    DELAY_CENTRES,
    KERNELS,
    MASS,
    NEIGHBOUR,
    TURN,
    TURN_BITS,
    WEIGHT_BY_RINGS,
    ZERO,
    Model,
    Path,
)
from semcsi.reports.paths.rangecoder import PRECISION, Coder, bit_length, narrow, peek

MAX_CELLS = 1 << 15


@kernel
def count_cells(model: Model, path: Path) -> None:
    """Set how many cells one turn has on each axis. Precision follows amplitude."""
    energy = 0
    for slot in range(model.slots):
        energy += path.ring[slot] * path.ring[slot]
    amplitude = 0  # ⌊2⁶·√energy⌋, bit by bit
    for bit in range(15, -1, -1):
        guess = amplitude + (1 << bit)
        if guess * guess <= energy << 12:
            amplitude = guess
    for axis in range(3):
        count = (amplitude * model.spreads[axis] + (1 << 15)) >> 16
        path.cells[axis] = min(max(count, 1), MAX_CELLS)


@kernel
def relation(model: Model, slot: int, other: int) -> int:
    """1 if the polarisations differ, plus 2 if the layers do."""
    shift: int = model.polarisations - 1
    return ((slot ^ other) & shift) + 2 * (slot >> shift != other >> shift)


@kernel
def weight_contexts(model: Model, paths: Array, k: int, j: int) -> tuple[int, int]:
    """The two rows of `weights` that weigh the kernels around path j, for path k."""
    path, other = paths[k], paths[j]
    which = 0 if j == 0 else 1 if j == k - 1 else 2
    kinship = (path.role * 4 + relation(model, path.lead, other.lead)) * 3 + which
    own = min(path.ring[path.lead], 3) - 1
    return kinship, WEIGHT_BY_RINGS + own * CLASSES + CLASS_OF[other.ring[other.lead]]


@kernel
def centre(paths: Array, k: int, j: int, axis: int, c: int) -> int:
    """Where kernel c around path j lies on this axis, for path k."""
    if axis != DELAY or DELAY_CENTRES[c] == NEIGHBOUR:
        return int(paths[j].spot[axis])
    return 0 if DELAY_CENTRES[c] == ZERO else int(paths[k - 1].spot[axis])


@kernel
def edge(cell: int, count: int) -> int:
    """Where a cell starts, in turns / TURN."""
    return (2 * cell - 1) * (TURN // 2) // count


@kernel
def mass_below(model: Model, axis: int, c: int, offset: int) -> int:
    """A kernel's cumulative distribution, which rises by MASS with every turn."""
    position = (offset & (TURN - 1)) * BINS_PER_BEAM * model.sizes[axis]
    low = model.cumulative[axis, c, position >> TURN_BITS]
    high = model.cumulative[axis, c, (position >> TURN_BITS) + 1]
    within: int = low + ((high - low) * (position & (TURN - 1)) >> TURN_BITS)
    return within + (offset >> TURN_BITS) * MASS


@kernel
def _mixture_below(model: Model, paths: Array, k: int, axis: int, at: int, mix: Array) -> int:
    """The mixture's cumulative distribution. It leaves each kernel's own in `mix[1]`."""
    total = 0
    for j in range(k):
        for c in range(KERNELS):
            mix[1, j, c] = mass_below(model, axis, c, at - centre(paths, k, j, axis, c))
            total += mix[0, j, c] * mix[1, j, c]
    return total


@kernel
def code_place(coder: Coder, model: Model, paths: Array, k: int, mix: Array) -> None:
    """Code the cells of path k, which is not the first. `mix` is scratch: [3, path, kernel]."""
    path, total = paths[k], 0
    for j in range(k):
        first, second = weight_contexts(model, paths, k, j)
        for c in range(KERNELS):
            mix[0, j, c] = model.weights[first, c] * model.weights[second, c]
            total += mix[0, j, c]
    for axis in range(3):
        count = path.cells[axis]
        if count == 1:
            path.cell[axis] = path.spot[axis] = 0
            continue
        # Scale the weights so that they add up to less than 2³⁰.
        excess, total = max(bit_length(total) - 29, 0), 0
        for j in range(k):
            for c in range(KERNELS):
                mix[0, j, c] = (mix[0, j, c] >> excess) + 1
                total += mix[0, j, c]
        shift = max(bit_length(total * MASS) - PRECISION, 0)
        whole = total * MASS >> shift
        start = _mixture_below(model, paths, k, axis, edge(0, count), mix)
        cell = path.cell[axis]
        if coder.decoding:
            wanted, cell, above = peek(coder, whole), 0, count
            while above - cell > 1:
                middle = (cell + above) // 2
                below = _mixture_below(model, paths, k, axis, edge(middle, count), mix)
                if (below - start) >> shift <= wanted:
                    cell = middle
                else:
                    above = middle
        low = _mixture_below(model, paths, k, axis, edge(cell, count), mix)
        for j in range(k):
            for c in range(KERNELS):
                mix[2, j, c] = mix[1, j, c]
        high = _mixture_below(model, paths, k, axis, edge(cell + 1, count), mix)
        narrow(coder, (low - start) >> shift, (high - start) >> shift, whole)
        for j in range(k):
            for c in range(KERNELS):
                mix[0, j, c] *= mix[1, j, c] - mix[2, j, c]
        total = high - low
        path.cell[axis], path.spot[axis] = cell, cell * TURN // count
