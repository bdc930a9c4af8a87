"""Coding a path's amplitudes: its peak ring, the branch that has it, then the other rings."""

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.contexts import CLASS_OF, Rows, lead_rows, ring_rows
from semcsi.reports.paths.formats import CLASS_STARTS
from semcsi.reports.paths.rangecoder import PRECISION, bit_length, code_uniform, narrow, peek
from semcsi.reports.paths.records import Choice, Path, Stream


@kernel
def code_choice(
    stream: Stream, coding: Coding, rows: Rows, limits: tuple[int, int], symbol: int
) -> int:
    """Code a symbol from `limits[0]` to `limits[1]`, by the product of three rows of factors."""
    first, last = limits
    if first == last:
        return first
    factors, (a, b, c) = coding.factors, rows
    total = 0
    for candidate in range(first, last + 1):
        total += factors[a, candidate] * factors[b, candidate] * factors[c, candidate]
    shift = max(bit_length(total) - (PRECISION - 1), 0)
    # Every symbol gets one more, so that none is impossible.
    whole = (total >> shift) + last + 1 - first
    wanted = peek(stream, whole) if stream.decoding else whole
    low = below = 0
    for candidate in range(first, last + 1):
        below += factors[a, candidate] * factors[b, candidate] * factors[c, candidate]
        high = (below >> shift) + candidate + 1 - first
        if high > wanted if stream.decoding else candidate == symbol:
            symbol = candidate
            narrow(stream, low, high, whole)
            break
        low = high
    choice: Choice = stream.choices[stream.choice_count]
    stream.choice_count += 1
    choice.rows[0], choice.rows[1], choice.rows[2] = rows
    choice.low, choice.high, choice.made = first, last, symbol
    return symbol


@kernel
def code_number(
    stream: Stream, coding: Coding, rows: Rows, limits: tuple[int, int], number: int
) -> int:
    """Code a ring or a count, as its class and then evenly within that."""
    classes = CLASS_OF[limits[0]] + 0, CLASS_OF[limits[1]] + 0
    found = code_choice(stream, coding, rows, classes, CLASS_OF[number] + 0)
    start, end = CLASS_STARTS[found], min(CLASS_STARTS[found + 1], limits[1] + 1)
    if end - start == 1:
        return int(start)
    return int(start + code_uniform(stream, number - start, end - start))


@kernel
def code_rings(
    stream: Stream, coding: Coding, paths: Array, k: int, top: int, layers_used: int
) -> None:
    """Code the lead and the other rings of a path whose peak is `top`."""
    path: Path = paths[k]
    rows = lead_rows(stream, coding, paths, k, top, layers_used)
    path.lead = code_choice(stream, coding, rows, (0, coding.branches - 1), path.lead)
    path.ring[path.lead] = top
    for branch in range(coding.branches):
        if branch != path.lead:
            rows = ring_rows(stream, coding, paths, k, branch, layers_used)
            limits = 0, top - (branch < path.lead)
            path.ring[branch] = code_number(stream, coding, rows, limits, path.ring[branch] + 0)
