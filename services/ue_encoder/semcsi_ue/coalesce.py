"""Encodes single samples that arrive together as one batch, which takes half as long for each.

No request is held back to fill a batch: only those that are already in the process share a batch.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from semcsi.api.wire import dumps
from semcsi.errors import InputError
from semcsi.feedback.encoder import SLICE, Encoder
from semcsi.radio.types import Array
from semcsi.serving.jobs import Fields


def ignores_the_batch(encoder: Encoder) -> bool:
    """Whether feedback is the same to the last bit, alone or in a batch, on this processor.

    If it is not, requests must not share: an answer would depend on who else was calling.
    """
    grid = encoder.manifest.grid
    samples = np.random.default_rng(0).normal(size=(SLICE, grid.antennas, grid.pilots, 2))
    together = encoder.encode(samples)
    return all(
        dumps(encoder.encode(sample).fields()) == dumps(together[index].fields())
        for index, sample in enumerate(samples)
    )


@dataclass(slots=True)
class Group:
    samples: list[Array] = field(default_factory=list)
    result: Fields | None = None
    """Once it has run: the reply for the whole batch, or nothing if that failed."""


class Coalescer(threading.local):
    """Each thread has its own groups, and so needs no lock."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._open: dict[tuple[str | None, int | None], Group] = {}

    def add(self, pilots: Array, layout: str | None, bits: int | None) -> Callable[[range], Fields]:
        """Queue complex [antenna, pilot] or [1, antenna, pilot]. The first result that is asked
        for encodes its whole group.
        """
        encoder, groups, key = self._encoder, self._open, (layout, bits)
        group = groups.get(key)
        if group is None or group.result is not None or len(group.samples) == SLICE:
            encoder.manifest.check_bits(bits)  # or callers could fill `_open` with keys
            group = groups[key] = Group()
        index = len(group.samples)
        group.samples.append(pilots if pilots.ndim == 3 else pilots[None])

        def result(_: range) -> Fields:
            if group.result is None:
                group.result = {}
                if len(group.samples) > 1:
                    # After an error each is tried alone, and only the bad one fails.
                    with suppress(InputError):
                        batch = np.concatenate(group.samples)
                        group.result = encoder.encode(batch, layout=layout, bits=bits).fields()
                group.samples = []
            if not group.result:
                return encoder.encode(pilots, layout=layout, bits=bits).fields()
            own, message = group.result.copy(), "payload" if bits else "embedding"
            part = index if pilots.ndim == 2 else slice(index, index + 1)
            own[message], power_db = own[message][part], own["power_db"][part]
            own["power_db"] = float(power_db) if pilots.ndim == 2 else power_db
            return own

        return result
