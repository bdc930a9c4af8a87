"""Bit fields for a whole batch at once, and the standard's numbering of subsets."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from semcsi.errors import InputError
from semcsi.radio.types import Index

MAX_PADDING = 3
"""The zeros that may follow a payload, to fill its last hexadecimal digit."""
ZERO = ord("0")


def width(choices: int) -> int:
    """⌈log2(choices)⌉, the bits of a field with that many values."""
    return (choices - 1).bit_length()


class Fields:
    """The fields of a payload in the order in which they are sent, most significant bit first.

    Payloads of several lengths are its variants. An entry that a variant leaves out has only one
    choice there, so it takes no bits and reads as 0.

    Args:
        fields: each one's name, and how many values each of its entries has, [variant, entry].
    """

    def __init__(self, fields: Sequence[tuple[str, ArrayLike]], variants: int = 1) -> None:
        tables = [np.ones((variants, 1), np.int64) * np.asarray(choices) for _, choices in fields]
        entries = [table.shape[1] for table in tables]
        self._names = np.repeat([name for name, _ in fields], entries)
        self._slices = [slice(*ends) for ends in pairwise(np.cumsum([0, *entries]).tolist())]
        self._choices = np.concatenate(tables, axis=1)
        self._widths = np.ceil(np.log2(self._choices)).astype(np.int64)
        self.lengths: Index = self._widths.sum(axis=1)
        """The bits of each variant."""

    def write(self, values: Sequence[Index], variants: Index) -> list[str]:
        """Each field's values [batch, entry] and the variants [batch], as strings of 0 and 1."""
        widths = self._widths[variants].ravel()
        entries = np.concatenate(values, axis=1).ravel()
        bits = entries.repeat(widths) >> _significance(widths) & 1
        text = (bits + ZERO).astype(np.uint8).tobytes().decode()
        ends = self.lengths[variants].cumsum().tolist()
        return [text[start:end] for start, end in pairwise([0, *ends])]

    def read(self, payloads: Sequence[str], variants: Index) -> list[Index]:
        """The inverse of `write`. It refuses a wrong length, and a value that a field lacks."""
        text = "".join(map(self._unpadded, payloads, variants.tolist()))
        bits = np.frombuffer(text.encode(), np.uint8) - ZERO
        widths = self._widths[variants].ravel()
        running = np.zeros(len(bits) + 1, np.int64)
        (bits << _significance(widths)).cumsum(out=running[1:])
        ends = widths.cumsum()
        values = (running[ends] - running[ends - widths]).reshape(len(payloads), -1)
        choices = self._choices[variants]
        if (values >= choices).any():
            place = tuple(np.argwhere(values >= choices)[0])
            raise InputError(
                f"{self._names[place[1]]} is {values[place]}, and must be below {choices[place]}"
            )
        return [values[:, field] for field in self._slices]

    def _unpadded(self, payload: str, variant: int) -> str:
        length = int(self.lengths[variant])
        if len(payload) < length:
            cut = self._names[np.argmax(self._widths[variant].cumsum() > len(payload))]
            raise InputError(f"the payload's {len(payload)} bits end before {cut} does")
        if len(payload) > length + MAX_PADDING or "1" in payload[length:]:
            raise InputError(f"the payload has {len(payload)} bits, and its fields take {length}")
        return payload[:length]


def _significance(widths: Index) -> Index:
    """The power of two that each bit stands for, when entries of these widths follow each other."""
    ends = widths.cumsum().repeat(widths)
    powers: Index = ends - np.arange(1, len(ends) + 1)
    return powers


def subset_index(members: Index, size: int) -> Index:
    """Σᵢ C(size − 1 − members[i], count − i), for rising members [..., count] of range(size).

    This is TS 38.214 §5.2.2.2.3.
    """
    count = members.shape[-1]
    index: Index = _binomials(size, count)[np.arange(count), size - 1 - members].sum(axis=-1)
    return index


def subset(index: Index, size: int, count: int) -> Index:
    """The inverse of `subset_index`: [...] to [..., count]."""
    members = np.empty((*index.shape, count), np.int64)
    for i, binomials in enumerate(_binomials(size, count)):
        largest = binomials.searchsorted(index, "right") - 1
        members[..., i] = size - 1 - largest
        index = index - binomials[largest]
    return members


@lru_cache(maxsize=64)
def _binomials(size: int, count: int) -> Index:
    """C(x, count − i), [i, x]."""
    table = [[comb(x, count - i) for x in range(size)] for i in range(count)]
    return np.array(table, np.int64).reshape(count, size)
