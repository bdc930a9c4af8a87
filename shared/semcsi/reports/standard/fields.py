"""Bit fields for a whole batch at once, and the standard's numbering of subsets."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from semcsi.errors import InputError
from semcsi.radio.types import Index

MAX_PADDING = 3
"""The zeros that may follow a payload, to fill its last hexadecimal digit."""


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
        self._choices = np.ascontiguousarray(np.concatenate(tables, axis=1))
        self._widths = np.ceil(np.log2(self._choices)).astype(np.int64)
        self.lengths: list[int] = self._widths.sum(axis=1).tolist()
        """The bits of each variant."""

    def write(self, values: Sequence[Index], variants: Index) -> list[str]:
        """Each field's values [batch, entry] and the variants [batch], as strings of 0 and 1."""
        from semcsi.reports.standard import digits  # loads numba

        ends = [0, *accumulate(self.lengths[variant] for variant in variants.tolist())]
        characters = np.empty(ends[-1], np.uint8)
        entries = np.empty((len(variants), len(self._names)), np.int64)
        np.concatenate(values, axis=1, out=entries)
        digits.write(entries, self._widths, variants, characters)
        text = characters.tobytes().decode()
        return [text[start:end] for start, end in pairwise(ends)]

    def read(self, payloads: Sequence[str], variants: Index) -> list[Index]:
        """The inverse of `write`. It refuses a wrong length, and a value that a field lacks."""
        from semcsi.reports.standard import digits  # loads numba

        text = "".join(map(self._unpadded, payloads, variants.tolist(), strict=True))
        characters = np.frombuffer(text.encode(), np.uint8)
        values = np.empty((len(payloads), len(self._names)), np.int64)
        if not digits.read(characters, self._widths, self._choices, variants, values):
            choices = self._choices[variants]
            place = tuple(np.argwhere(values >= choices)[0])
            raise InputError(
                f"{self._names[place[1]]} is {values[place]}, and must be below {choices[place]}"
            )
        return [values[:, field] for field in self._slices]

    def _unpadded(self, payload: str, variant: int) -> str:
        length = self.lengths[variant]
        if len(payload) < length:
            cut = self._names[np.argmax(self._widths[variant].cumsum() > len(payload))]
            raise InputError(f"the payload's {len(payload)} bits end before {cut} does")
        if len(payload) > length + MAX_PADDING or "1" in payload[length:]:
            raise InputError(f"the payload has {len(payload)} bits, and its fields take {length}")
        return payload[:length]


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
