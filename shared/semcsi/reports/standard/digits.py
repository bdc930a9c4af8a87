"""Compiled loops between the entries of fields and the characters 0 and 1.

`widths` is [variant, entry], `values` [batch, entry], and `text` holds the batch's payloads one
after another.
"""

from semcsi.radio.compiled import entry
from semcsi.radio.types import Index

ZERO = ord("0")


@entry
def write(values: Index, widths: Index, variants: Index, text: Index) -> None:
    place = 0
    for sample in range(len(values)):
        for field in range(values.shape[1]):
            for bit in range(widths[variants[sample], field] - 1, -1, -1):
                text[place] = ZERO + (values[sample, field] >> bit & 1)
                place += 1


@entry
def read(text: Index, widths: Index, choices: Index, variants: Index, values: Index) -> bool:
    """Returns whether every value is below its number of `choices`, [variant, entry]."""
    place, valid = 0, True
    for sample in range(len(values)):
        for field in range(values.shape[1]):
            value = 0
            for _ in range(widths[variants[sample], field]):
                value = 2 * value + text[place] - ZERO
                place += 1
            values[sample, field] = value
            valid &= value < choices[variants[sample], field]
    return valid
