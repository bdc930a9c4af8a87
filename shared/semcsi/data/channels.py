"""Sets of users whose channels are made a batch at a time."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from semcsi.radio.codebook import steering
from semcsi.radio.grid import Grid
from semcsi.radio.multipath import frequency_response, wideband_factor
from semcsi.radio.panel import Panel
from semcsi.radio.types import Array, Complex, Index, Real

# How a source's parameters are printed, in this order.
PHRASES = {
    "columns": "{columns} × {rows} × {polarisations} ports",
    "stacked": "stacks of {stacked}",
    "layout": "{layout} order",
    "calibration": "calibrated",
    "receivers": "{receivers} rx",
    "tones": "{tones} tones",
    "stride": "stride {stride}",
    "spacing_khz": "{spacing_khz:g} kHz",
    "carrier_ghz": "{carrier_ghz:g} GHz",
    "delay_spread_ns": "delay spread {delay_spread_ns:g} ns",
    "indoors": "{indoors:.0%} indoors",
    "speed_kmh": "{speed_kmh:g} km/h",
    "users_without_paths": "{users_without_paths} without paths left out",
}


def fingerprint(arrays: Iterable[Array]) -> str:
    """Names a set of channels by its content, so that renaming a file changes nothing."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Described:
    """What a set of channels is, as every result states it."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    """The values that made it, defaults included, under the names of `Source`'s fields."""

    @property
    def description(self) -> str:
        """Such as `CDL-C (30 kHz, 3.5 GHz, delay spread 100 ns)`."""
        values = self.parameters
        if isinstance(values.get("layout"), list):  # too long to print
            values = values | {"layout": "listed"}
        phrases = [phrase.format(**values) for name, phrase in PHRASES.items() if name in values]
        return f"{self.name} ({', '.join(phrases)})" if phrases else self.name


@dataclass(frozen=True, kw_only=True)
class Channels(Described, ABC):
    """Clean channels on a bundle's grid. Every array field has one entry for each user."""

    site: str
    """Fingerprint of the whole set that these users come from."""
    ids: Index
    """Each user's place in that whole set."""
    positions: Real | None = None
    """[user, 3], in metres."""

    def __len__(self) -> int:
        return len(self.ids)

    def identity(self) -> str:
        """Names these very users and how they are read, so that no other run is reused."""
        return fingerprint([np.array([self.site]), self.ids])

    def take(self, index: Array | slice) -> Self:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        taken: dict[str, Any] = {
            n: v[index] for n, v in values.items() if isinstance(v, np.ndarray)
        }
        return replace(self, **taken)

    def subset(self, users: int | None, seed: int) -> Self:
        """At most `users` users, drawn at random and kept in order."""
        if users is None or users >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng([seed, 1]).permutation(len(self))[:users]))

    def batches(self, size: int = 256) -> Iterator[Self]:
        for start in range(0, len(self), size):
            yield self.take(slice(start, start + size))

    def pilots(self, grid: Grid) -> Complex:
        """[user, antenna, pilot]."""
        return self.response(grid, grid.pilot_subcarriers)

    @abstractmethod
    def response(self, grid: Grid, subcarriers: Index) -> Complex:
        """[user, antenna, subcarrier], in `3gpp` order."""

    @abstractmethod
    def wideband(self, grid: Grid) -> Complex:
        """F [user, antenna, any], with F Fᴴ proportional to the wideband spatial covariance."""


@dataclass(frozen=True, kw_only=True)
class Multipath(Channels):
    """Channels that are sums of delayed taps."""

    delays: Real
    """[user, tap], in OFDM symbols: seconds × subcarrier spacing."""
    absolute_delays: Real | None = None
    """The delays from the transmitter, where `delays` count from the first arrival."""

    def identity(self) -> str:
        # Timing does not change who the users are, so checkpoints made before it still resume.
        delays = self.delays if self.absolute_delays is None else self.absolute_delays
        return fingerprint([np.array([super().identity()]), delays])

    @abstractmethod
    def taps(self, grid: Grid) -> Complex:
        """[user, antenna, tap]."""

    def response(self, grid: Grid, subcarriers: Index) -> Complex:
        return frequency_response(self.taps(grid), self.delays, subcarriers)

    def wideband(self, grid: Grid) -> Complex:
        return wideband_factor(self.taps(grid), self.delays, grid)


@dataclass(frozen=True, kw_only=True)
class Rays(Multipath):
    """Plane waves, [user, path] each. A path that a user lacks has a gain of zero."""

    gains: Complex
    u: Real
    """Phase step from column to column, in cycles."""
    v: Real
    """Phase step from row to row, in cycles."""

    def from_first_arrival(self) -> Self:
        """Each user's delays counted from its earliest path, as a synchronised receiver sees them.

        Pilots show a delay only modulo a short period, which the time of flight can exceed.
        """
        present = self.gains != 0
        first = np.where(present, self.delays, np.inf).min(axis=1, keepdims=True)
        delays = np.where(present, self.delays - first, 0)
        absolute = self.delays if self.absolute_delays is None else self.absolute_delays
        return replace(self, delays=delays, absolute_delays=absolute)

    def taps(self, grid: Grid | Panel) -> Complex:
        return (self.gains[..., None] * steering(self.u, self.v, grid)).swapaxes(1, 2)


@dataclass(frozen=True, kw_only=True)
class Taps(Multipath):
    """Impulse responses with any response over the antennas, as stochastic models give them."""

    responses: Complex
    """[user, antenna, tap]."""

    def taps(self, grid: Grid) -> Complex:
        return self.responses
