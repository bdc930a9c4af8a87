"""Random changes to a site's channels, so that a model cannot learn the site."""

from dataclasses import dataclass, replace

import numpy as np

from semcsi.data.channels import Channels, Multipath
from semcsi.data.clusters import random_clusters
from semcsi.radio.codebook import ramp, steering
from semcsi.radio.grid import Grid
from semcsi.radio.types import Complex, Index, Real

CLUSTER_SHARE = 0.15


@dataclass(frozen=True, kw_only=True)
class Shifted(Channels):
    """Each user of `original` turned in direction, delay and phase."""

    original: Channels
    shifts: Real
    """[user, 4] in turns: from column to column, row to row, pilot to pilot, and overall."""

    def _turn(self, values: Complex, grid: Grid) -> Complex:
        return values * steering(self.shifts[:, 0], self.shifts[:, 1], grid)[..., None]

    def response(self, grid: Grid, subcarriers: Index) -> Complex:
        delayed = ramp(self.shifts[:, 2], subcarriers / grid.pilot_spacing)
        delayed *= ramp(self.shifts[:, 3], np.ones(1))
        response = self.original.take(self.ids).response(grid, subcarriers)
        return self._turn(response, grid) * delayed[:, None]

    def wideband(self, grid: Grid) -> Complex:
        return self._turn(self.original.take(self.ids).wideband(grid), grid)


def anywhere(channels: Channels, seed: int) -> list[Channels]:
    """`channels` at random shifts and bandwidths, and some random clusters beside them."""
    rng, users = np.random.default_rng([seed, 6]), len(channels)
    if isinstance(channels, Multipath):  # stored responses have the bandwidth that they have
        channels = replace(
            channels, delays=channels.delays * 2 ** rng.uniform(-0.75, 0.75, (users, 1))
        )
    shifts = rng.random((users, 4))
    shifts[::2, 1] = 0  # at most sites the users lie a little below the horizon, as at this one
    shifted = Shifted(
        name=channels.name,
        site=channels.site,
        ids=np.arange(users),
        original=channels,
        shifts=shifts,
    )
    return [shifted, random_clusters(max(1, int(CLUSTER_SHARE * users)), seed)]
