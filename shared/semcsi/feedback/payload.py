"""Bit payloads: unsigned fields, most significant bit first, written as hex."""

import re
from collections.abc import Sequence

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Index

HEX = re.compile("[0-9a-fA-F]*")


class PayloadFormat:
    def __init__(self, fields: Sequence[tuple[str, int]]) -> None:
        widths = [width for _, width in fields]
        self.bits = sum(widths)
        self._field = np.repeat(np.arange(len(widths)), widths)
        self._shift = np.concatenate([np.arange(width)[::-1] for width in widths])
        self._starts = np.cumsum([0, *widths[:-1]])

    def pack(self, fields: Index) -> list[str]:
        """Fields [batch, field] to one string for each sample."""
        bits = (fields[:, self._field] >> self._shift) & 1
        digits = self.bits // 4
        return [row.tobytes().hex()[:digits] for row in np.packbits(bits, axis=1)]

    def unpack(self, payloads: Sequence[str]) -> Index:
        digits = self.bits // 4
        for sample, payload in enumerate(payloads):
            if len(payload) != digits or not HEX.fullmatch(payload):
                raise InputError(
                    f"the payload of sample {sample} is {payload[:40]!r}; "
                    f"{self.bits} bits are {digits} hex digits"
                )
        padding = "0" * (digits % 2)
        raw = np.frombuffer(bytes.fromhex(padding.join(payloads) + padding), np.uint8)
        bits = np.unpackbits(raw.reshape(len(payloads), -1), axis=1, count=self.bits)
        return np.add.reduceat(bits.astype(np.int64) << self._shift, self._starts, axis=1)
