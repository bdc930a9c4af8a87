"""Sets of MIMO channels, made a batch at a time so that memory does not grow with the users."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from semcsi.data.channels import Described, Rays
from semcsi.errors import InputError, ShapeError
from semcsi.radio.axes import as_array
from semcsi.radio.codebook import ramp
from semcsi.radio.panel import Panel
from semcsi.radio.power import unit_power
from semcsi.radio.types import Array, Complex, Index, Real

SUBCARRIERS_PER_PRB = 12
# The most that is made or read at once.
BLOCK = 64
BLOCK_ENTRIES = 2**20


def block_users(entries: int) -> int:
    """How many users make a block, if each has so many entries."""
    return max(1, min(BLOCK, BLOCK_ENTRIES // entries))


@dataclass(frozen=True)
class Band:
    """Equally spaced tones about the carrier; by default one in each PRB of 10 MHz at 15 kHz."""

    tones: int = 52
    spacing_hz: float = 15e3
    """Between subcarriers."""
    stride: int = SUBCARRIERS_PER_PRB
    """Subcarriers from one tone to the next."""

    @property
    def frequencies_hz(self) -> Real:
        places: Real = np.arange(self.tones) - (self.tones - 1) / 2
        return places * self.stride * self.spacing_hz

    def response(self, taps: Complex, delays_s: Real) -> Complex:
        """h(f) = Σ tap · exp(−j2π · delay · f).

        Args:
            taps: [user, ..., tap].
            delays_s: [user, tap].

        Returns:
            [user, ..., tone].
        """
        flat = taps.reshape(len(taps), -1, taps.shape[-1]) @ ramp(-delays_s, self.frequencies_hz)
        response: Complex = flat.reshape(*taps.shape[:-1], self.tones)
        return response

    def responses(self, taps: Complex, delays_s: Real) -> Iterator[Complex]:
        """`response` in blocks, since a wide band has far more tones than taps."""
        size = block_users(math.prod(taps.shape[1:-1]) * self.tones)
        for start in range(0, len(taps), size):
            yield self.response(taps[start : start + size], delays_s[start : start + size])


@dataclass(frozen=True, kw_only=True)
class MimoChannels(Described):
    """Clean downlink channels [user, rx, port, tone], with the ports in `3gpp` order.

    With `samples` above 1 they are [user, time, rx, port, tone].
    """

    panel: Panel
    users: int
    receivers: int
    tones: int
    blocks: Callable[[], Iterable[Complex]]
    """Yields the users in order, in blocks of any size and at any scale, alike at every call.
    Users past `users` are not read."""
    samples: int = 1
    times_s: Sequence[float] | None = None
    """Of the samples, where they are known."""
    eigenvectors: bool = False
    """Whether the rx axis holds each subband's precoding vectors, conjugated and strongest first,
    and the tones are subbands. Such a set has directions and no gains, so it gives no rates."""
    positions: Real | None = None
    """[user, 3] in metres, where neighbours are not independent."""
    places: Index | None = None
    """Each user's place in the file or array, where some were left out."""

    @classmethod
    def of(
        cls, channel: Any, panel: Panel | Sequence[int], layout: Any, name: str = "array"
    ) -> Self:
        """From [user, rx, port, tone] or [user, time, rx, port, tone] in memory or mapped.

        Users whose channel is all zero are left out.

        Args:
            panel: (columns, rows, polarisations).
            layout: the order of the ports, as in `ReportConfig`.
        """
        array, panel = as_array(channel, "channel"), _as_panel(panel)
        shape = array.shape
        if len(shape) not in (4, 5) or shape[-2] != panel.ports or 0 in shape:
            raise ShapeError(
                f"the channels have shape {list(shape)}; they must be [user, rx, port, tone] or "
                f"[user, time, rx, port, tone], with {panel.ports} ports"
            )
        if array.dtype.kind != "c":
            raise InputError(f"the channels are {array.dtype}; they must be complex")
        places = panel.places(tuple(layout) if np.ndim(layout) else layout)
        values = array[:, 0] if len(shape) == 5 and shape[1] == 1 else array
        size = block_users(math.prod(shape[1:]))
        return cls(
            name=name,
            panel=panel,
            users=shape[0],
            receivers=shape[-3],
            tones=shape[-1],
            samples=shape[1] if len(shape) == 5 else 1,
            blocks=lambda: (
                values[start : start + size].take(places, -2) for start in range(0, shape[0], size)
            ),
        ).with_paths()

    @classmethod
    def of_rays(cls, rays: Rays, panel: Panel, band: Band) -> Self:
        """For one polarisation and one UE antenna. The rays' delays are at `band`'s spacing."""

        def blocks() -> Iterator[Complex]:
            for users in rays.batches(BLOCK):
                delays_s = users.delays / band.spacing_hz
                yield from band.responses(users.taps(panel)[:, None], delays_s)

        return cls(
            name=rays.name,
            panel=panel,
            users=len(rays),
            receivers=1,
            tones=band.tones,
            blocks=blocks,
            positions=rays.positions,
        )

    def __len__(self) -> int:
        return self.users

    @property
    def ids(self) -> Index:
        """Each user's place in its source."""
        return np.arange(self.users) if self.places is None else self.places[: self.users]

    def first(self, users: int | None) -> Self:
        """At most the first `users` users."""
        if users is None or users >= self.users:
            return self
        positions = None if self.positions is None else self.positions[:users]
        return replace(self, users=users, positions=positions)

    def with_paths(self) -> Self:
        """Without the users whose channel is all zero, which have no direction to score."""
        found: list[Array] = []
        blocks = iter(self.blocks())
        while sum(map(len, found)) < self.users:
            found.append(_has_paths(next(blocks)))
        places = np.flatnonzero(np.concatenate(found)[: self.users])
        if len(places) == self.users:
            return self
        if not len(places):
            raise InputError(f"every sample of {self.name} is all zero")
        return replace(
            self,
            parameters=self.parameters | {"users_without_paths": self.users - len(places)},
            users=len(places),
            places=places,
            blocks=lambda: (block[_has_paths(block)] for block in self.blocks()),
        )

    def batches(self, size: int | None = None) -> Iterator[Complex]:
        """`size` users at a time, by default a few megabytes of them.

        They are complex64, each with a mean |h|² of 1 over its measured tones.
        """
        size = size or block_users(self.samples * self.receivers * self.panel.ports * self.tones)
        blocks, ids = iter(self.blocks()), self.ids
        held: list[Complex] = []
        for start in range(0, self.users, size):
            wanted = min(size, self.users - start)
            while sum(map(len, held)) < wanted:
                held.append(next(blocks))
            joined = np.concatenate(held) if len(held) > 1 else held[0]
            batch, held = joined[:wanted], [joined[wanted:]]
            if not (finite := np.isfinite(batch).reshape(wanted, -1).all(axis=1)).all():
                faulty = ids[start + finite.argmin()]
                raise InputError(f"sample {faulty} of {self.name} has values that are not finite")
            yield unit_power(batch)[0]

    def array(self) -> Complex:
        """All users at once."""
        return np.concatenate(list(self.batches()))


def _has_paths(block: Complex) -> Array:
    return np.asarray(block.reshape(len(block), -1).any(axis=1))


def _as_panel(sizes: Any) -> Panel:
    if isinstance(sizes, Panel):
        return sizes
    counts = np.asarray(sizes)
    if counts.shape != (3,) or counts.dtype.kind not in "iu" or counts.min() < 1 or counts[2] > 2:
        raise InputError(
            f"panel is {sizes!r:.60}; it must be (columns, rows, polarisations), such as (8, 2, 2)"
        )
    return Panel(*counts.tolist())
