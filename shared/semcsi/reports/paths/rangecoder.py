"""Range coding (Martin, 1979) into a fixed number of bits, in exact integers.

A payload of B bits is a number below 2ᴮ. Each symbol narrows the range of such numbers to its own
share, and a message fits for as long as one number is left. So no bit is spent on ending the code.
The coder holds only the top 31 bits of the range; `unread` counts the bits below those.

One set of functions serves both directions. They take the symbol to write and return it, or, when
decoding, ignore it and return the symbol that they read.
"""

import math

from semcsi.radio.compiled import kernel
from semcsi.reports.paths.records import Stream

PRECISION = 31  # of the range, and of any total of frequencies, so that products fit 63 bits


@kernel
def bit_length(value: int) -> int:
    length = 0
    while value >> length >> 8:
        length += 8
    while value >> length:
        length += 1
    return length


@kernel
def _refill(stream: Stream) -> None:
    while stream.range <= 1 << (PRECISION - 1) and stream.unread != 0:
        stream.range *= 2
        stream.unread -= 1
        if stream.decoding:
            stream.offset = 2 * stream.offset + stream.digits[stream.unread]


@kernel
def overdraw(stream: Stream) -> None:
    """Go on past the budget with a negative `unread`, to learn how far too long a message is."""
    if stream.unread >= 0:
        stream.unread = -1
        stream.range = min(2 * stream.range, 1 << PRECISION)
        _refill(stream)


@kernel
def _keep(stream: Stream, start: int, size: int) -> None:
    if stream.decoding:
        stream.offset -= start
    elif stream.unread >= 0:
        stream.digits[stream.unread] += start
    stream.range = size
    _refill(stream)


@kernel
def begin(stream: Stream) -> None:
    stream.range, stream.unread, stream.offset = 1, stream.bits, 0
    if not stream.decoding:
        for i in range(stream.bits + 1):
            stream.digits[i] = 0
    _refill(stream)


@kernel
def finish(stream: Stream) -> None:
    for i in range(stream.bits):
        stream.digits[i + 1] += stream.digits[i] >> 1
        stream.digits[i] &= 1


@kernel
def narrow(stream: Stream, low: int, high: int, total: int) -> None:
    """Keep the part from low/total to high/total of the range."""
    start, end = stream.range * low // total, stream.range * high // total
    if start == end:
        # No number is left for the symbol. The digits go to the nearest one, and stay there.
        if stream.unread >= 0:
            stream.digits[stream.unread] += start
        overdraw(stream)
        start, end = stream.range * low // total, stream.range * high // total
    _keep(stream, start, max(end - start, 1))


@kernel
def peek(stream: Stream, total: int) -> int:
    """A cumulative frequency that lies within the next symbol's share of `total`."""
    position: int = ((stream.offset + 1) * total - 1) // stream.range
    return position


@kernel
def code_uniform(stream: Stream, symbol: int, count: int) -> int:
    if stream.decoding:
        symbol = peek(stream, count)
    narrow(stream, symbol, symbol + 1, count)
    return symbol


@kernel
def code_more(stream: Stream, more: bool) -> bool:
    """Whether the message goes on. Only the range's first number says that it ends.

    The range must hold at least two numbers.
    """
    if stream.decoding:
        more = stream.offset > 0
    if more:
        _keep(stream, 1, stream.range - 1)
    return more


@kernel
def whole_bits_left(stream: Stream) -> int:
    left: int = max(stream.unread + bit_length(stream.range) - 1, 0)
    return left


@kernel
def bits_left(stream: Stream) -> float:
    """For the encoder's search alone. A message fits if `unread` is not negative."""
    left: float = stream.unread + math.log2(stream.range)
    return left
