"""Encodes single samples that arrive together as one batch, which takes half as long for each.

Nothing waits for company: only requests that are already in the process share a batch.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from semcsi.api.wire import dumps, feedback_json
from semcsi.errors import InputError
from semcsi.feedback.encoder import SLICE, Encoder
from semcsi.feedback.message import Feedback
from semcsi.radio.types import Array


def ignores_the_batch(encoder: Encoder) -> bool:
    """Whether feedback is the same to the last bit, alone or in a batch, on this processor.

    If it is not, requests must not share: an answer would depend on who else was calling.
    """
    grid = encoder.manifest.grid
    samples = np.random.default_rng(0).normal(size=(SLICE, grid.antennas, grid.pilots, 2))
    together = encoder.encode(samples)
    return all(
        dumps(feedback_json(encoder.encode(sample))) == dumps(feedback_json(together[index]))
        for index, sample in enumerate(samples)
    )


@dataclass(slots=True)
class Group:
    samples: list[Array] = field(default_factory=list)
    closed: bool = False
    feedback: Feedback | None = None


class Coalescer:
    """For use on the event loop only."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._open: dict[tuple[str, int | None], Group] = {}

    def add(self, pilots: Array, layout: str, bits: int | None) -> Callable[[], Feedback]:
        """Queue complex [antenna, pilot] or [1, antenna, pilot]. The first result that is asked
        for encodes its whole group.
        """
        self._encoder.manifest.check_bits(bits)  # or callers could fill `_open` with keys
        key, encode = (layout, bits), self._encoder.encode
        group = self._open.get(key)
        if group is None or group.closed or len(group.samples) == SLICE:
            group = self._open[key] = Group()
        index = len(group.samples)
        group.samples.append(pilots if pilots.ndim == 3 else pilots[None])

        def result() -> Feedback:
            if not group.closed:
                group.closed = True
                if len(group.samples) > 1:
                    # After an error each is tried alone, and only the bad one fails.
                    with suppress(InputError):
                        group.feedback = encode(
                            np.concatenate(group.samples), layout=layout, bits=bits
                        )
            if group.feedback is None:
                return encode(pilots, layout=layout, bits=bits)
            return group.feedback[index if pilots.ndim == 2 else slice(index, index + 1)]

        return result
