"""Coding a path's amplitudes: its largest ring, the slot that has it, then the other rings.

Each is drawn from a product of three learned rows, chosen by what the decoder already knows. No
ring exceeds the path's lead, and no lead exceeds the last path's.
"""

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.model import (
    BUDGET_CLASSES,
    CLASS_OF,
    CLASS_STARTS,
    CLASSES,
    KINDS,
    LEAD_BY_BUDGET,
    LEAD_BY_KIND,
    LEAD_BY_PREVIOUS,
    MAX_SLOTS,
    OPENING,
    RING_BY_KIND,
    RING_BY_LEAD,
    RING_BY_SIBLINGS,
    RINGS,
    SLOT_BY_FIRST,
    SLOT_BY_KIND,
    SLOT_BY_PREVIOUS,
    TIED,
    WEAKER,
    Model,
)
from semcsi.reports.paths.places import relation
from semcsi.reports.paths.rangecoder import bit_length, code_uniform, narrow, peek, whole_bits_left
from semcsi.reports.paths.stream import Stream


@kernel
def _code_choice(
    stream: Stream,
    model: Model,
    rows: tuple[int, int, int],
    limits: tuple[int, int],
    symbol: int,
) -> int:
    """Code a symbol within `limits`, with the frequencies that three rows of factors give."""
    factors, (a, b, c) = model.factors, rows
    total = 0
    for s in range(limits[0], limits[1] + 1):
        total += factors[a, s] * factors[b, s] * factors[c, s]
    shift = max(bit_length(total) - 30, 0)
    # Every symbol gets one more, so that none is impossible.
    whole = (total >> shift) + limits[1] + 1 - limits[0]
    wanted = peek(stream, whole) if stream.decoding else whole
    low = below = 0
    for s in range(limits[0], limits[1] + 1):
        below += factors[a, s] * factors[b, s] * factors[c, s]
        high = (below >> shift) + s + 1 - limits[0]
        if high > wanted if stream.decoding else s == symbol:
            symbol = s
            narrow(stream, low, high, whole)
            break
        low = high
    choice = stream.choices[stream.chosen]
    stream.chosen += 1
    choice.rows[0], choice.rows[1], choice.rows[2] = rows
    choice.low, choice.high, choice.made = limits[0], limits[1], symbol
    return symbol


@kernel
def _code_ring(
    stream: Stream,
    model: Model,
    rows: tuple[int, int, int],
    limits: tuple[int, int],
    ring: int,
) -> int:
    classes = CLASS_OF[limits[0]], CLASS_OF[limits[1]]
    found = _code_choice(stream, model, rows, classes, CLASS_OF[ring])
    start, end = CLASS_STARTS[found], min(CLASS_STARTS[found + 1], limits[1] + 1)
    if end - start == 1:
        return int(start)
    return int(start + code_uniform(stream, ring - start, end - start))


@kernel
def code_rings(stream: Stream, model: Model, paths: Array, k: int, used: int) -> None:
    """Code a path's amplitudes. `used` has a bit for each layer that an earlier path is on."""
    path, dual = paths[k], model.polarisations - 1
    slots, stage = model.slots, min(k, 2)
    kind = model.rank - 1 + 3 * model.subspace
    before = paths[k - 1].lead if k else MAX_SLOTS
    limit = paths[k - 1].ring[before] if k else RINGS - 1
    layers_used = (used & 1) + (used >> 1 & 1) + (used >> 2 & 1) + (used >> 3)

    room = max(whole_bits_left(stream) - model.direction_bits + 2, 1)
    budget = min(bit_length(room * room) - 1, BUDGET_CLASSES - 1)
    rows = (
        LEAD_BY_BUDGET + stage * BUDGET_CLASSES + budget,
        LEAD_BY_PREVIOUS + (k > 1) * CLASSES + (CLASS_OF[limit] if k else 0),
        LEAD_BY_KIND + (kind * 3 + stage) * 2 + (layers_used == model.rank),
    )
    top = _code_ring(stream, model, rows, (1, limit), path.ring[path.lead])

    tied = k > 0 and top == limit
    rows = (
        SLOT_BY_PREVIOUS + (dual * 2 + tied) * (MAX_SLOTS + 1) + before,
        SLOT_BY_KIND + (dual * KINDS + kind) * 5 + layers_used,
        SLOT_BY_FIRST + (dual * 2 + (top == 1)) * MAX_SLOTS + (paths[0].lead if k else 0),
    )
    lead = _code_choice(stream, model, rows, (0, slots - 1), path.lead)
    path.lead, path.ring[lead] = lead, top

    old = used >> (lead >> dual) & 1
    last = siblings = 0
    for slot in range(slots):
        if slot == lead:
            continue
        kin, known = relation(model, slot, lead), used >> (slot >> dual) & 1
        rows = (
            RING_BY_LEAD + ((k > 0) * 4 + kin) * CLASSES + CLASS_OF[top],
            RING_BY_KIND + (kind * 3 + (1 + known if k else 0)) * 4 + kin,
            RING_BY_SIBLINGS
            + ((kin * 2 + (slot < lead)) * 4 + min(last, 3)) * 4
            + min(siblings, 3),
        )
        limits = 0, top - (slot < lead)
        last = _code_ring(stream, model, rows, limits, path.ring[slot])
        path.ring[slot] = last
        siblings += last > 0
        old |= known & (last > 0)
    path.role = OPENING if not old else TIED if tied else WEAKER
