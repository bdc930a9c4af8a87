"""Range coding (Martin, 1979) into a fixed number of bits, in exact integers.

A payload of B bits is a number below 2ᴮ. Each symbol narrows the range of such numbers to its own
share, and a message fits for as long as one number is left. So no bit is spent on ending the code.
The coder holds only the top 31 bits of the range; `unread` counts the bits below those.

One set of functions serves both directions. They take the symbol to write and return it, or, when
decoding, ignore it and return the symbol that they read.
"""

import math
from typing import Any

import numpy as np

from semcsi.radio.compiled import kernel

PRECISION = 31  # of the range, and of any total of frequencies, so that products fit 63 bits
MAX_BITS = 1024
CODER_FIELDS = (
    *((name, np.int64) for name in ("bits", "decoding", "range", "unread", "offset")),
    ("digits", np.int64, MAX_BITS + 1),  # digit i has the weight 2ⁱ; an encoder's carry in `finish`
)
Coder = Any  # a record with those fields


@kernel
def bit_length(value: int) -> int:
    length = 0
    while value >> length >> 8:
        length += 8
    while value >> length:
        length += 1
    return length


@kernel
def _refill(coder: Coder) -> None:
    while coder.range <= 1 << (PRECISION - 1) and coder.unread != 0:
        coder.range *= 2
        coder.unread -= 1
        if coder.decoding:
            coder.offset = 2 * coder.offset + coder.digits[coder.unread]


@kernel
def overdraw(coder: Coder) -> None:
    """Go on past the budget with a negative `unread`, to learn how far too long a message is."""
    if coder.unread >= 0:
        coder.unread = -1
        coder.range = min(2 * coder.range, 1 << PRECISION)
        _refill(coder)


@kernel
def _keep(coder: Coder, start: int, size: int) -> None:
    if coder.decoding:
        coder.offset -= start
    elif coder.unread >= 0:
        coder.digits[coder.unread] += start
    coder.range = size
    _refill(coder)


@kernel
def begin(coder: Coder) -> None:
    coder.range, coder.unread, coder.offset = 1, coder.bits, 0
    if not coder.decoding:
        for i in range(coder.bits + 1):
            coder.digits[i] = 0
    _refill(coder)


@kernel
def finish(coder: Coder) -> None:
    for i in range(coder.bits):
        coder.digits[i + 1] += coder.digits[i] >> 1
        coder.digits[i] &= 1


@kernel
def narrow(coder: Coder, low: int, high: int, total: int) -> None:
    """Keep the part from low/total to high/total of the range."""
    start, end = coder.range * low // total, coder.range * high // total
    if start == end:
        # No number is left for the symbol. The digits go to the nearest one, and stay there.
        if coder.unread >= 0:
            coder.digits[coder.unread] += start
        overdraw(coder)
        start, end = coder.range * low // total, coder.range * high // total
    _keep(coder, start, max(end - start, 1))


@kernel
def peek(coder: Coder, total: int) -> int:
    """A cumulative frequency that lies within the next symbol's share of `total`."""
    position: int = ((coder.offset + 1) * total - 1) // coder.range
    return position


@kernel
def code_uniform(coder: Coder, symbol: int, count: int) -> int:
    if coder.decoding:
        symbol = peek(coder, count)
    narrow(coder, symbol, symbol + 1, count)
    return symbol


@kernel
def code_more(coder: Coder, more: bool) -> bool:
    """Whether the message goes on. Only the range's first number says that it ends.

    The range must hold at least two numbers.
    """
    if coder.decoding:
        more = coder.offset > 0
    if more:
        _keep(coder, 1, coder.range - 1)
    return more


@kernel
def whole_bits_left(coder: Coder) -> int:
    left: int = max(coder.unread + bit_length(coder.range) - 1, 0)
    return left


@kernel
def bits_left(coder: Coder) -> float:
    """For the encoder's search alone. A message fits if `unread` is not negative."""
    left: float = coder.unread + math.log2(coder.range)
    return left
