"""A batch of users on a bundle's grid, and the measures of an answer for them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from semcsi.data.channels import Channels
from semcsi.evaluation import metrics
from semcsi.radio.codebook import codebook
from semcsi.radio.grid import Grid
from semcsi.radio.types import Array, Complex, Index, Real

FULL_BAND_USERS = 16  # few enough for the processor's cache


@dataclass(frozen=True)
class Answer:
    """What the gNB ends up with. A method leaves out what it does not give."""

    vectors: Complex
    """Unit precoding directions [user, antenna, subband or 1]."""
    ranking: Index | None = None
    """Beams [user, candidate], best first."""
    csi: Complex | None = None
    """On the pilots."""
    full_csi: Callable[[slice], Complex] | None = None
    """Gives the CSI of some of the users on all subcarriers."""
    timed: bool = False
    """Whether `csi` keeps the pilots' timing; otherwise NMSE is aligned in delay."""
    rank: Index | None = None


@dataclass(frozen=True, kw_only=True)
class Trial:
    """Users at one SNR. Of the methods, only the ideal beam may look at more than `noisy`."""

    grid: Grid
    snr_db: float
    noisy: Complex
    """Pilots [user, antenna, pilot]."""
    clean: Complex
    """The same without noise, of unit power."""
    gains: Real
    """[user, beam]."""
    ranks: Index
    full_band: Channels | None
    """The users, if they are also to be scored on all subcarriers."""

    def __len__(self) -> int:
        return len(self.clean)

    def measure(self, answer: Answer) -> Iterator[tuple[str, Array]]:
        if answer.ranking is not None:
            yield from self._measure_beams(answer.ranking)
        if math.isfinite(self.snr_db):
            yield "subband_se", metrics.spectral_efficiency(self.clean, answer.vectors, self.snr_db)
        yield "sgcs", metrics.sgcs(self._eigenvectors, answer.vectors)
        if answer.csi is not None:
            yield "nmse", metrics.aligned_nmse(self.clean, answer.csi, timed=answer.timed)
        if answer.rank is not None:
            yield "rank_accuracy", answer.rank == self.ranks
        if answer.full_csi:
            # A path at the wrong delay can be right on every pilot, and wrong between them.
            for users, clean in self._all_subcarriers:
                error = metrics.aligned_nmse(clean, answer.full_csi(users), timed=answer.timed)
                yield "nmse_all", error

    def _measure_beams(self, ranking: Index) -> Iterator[tuple[str, Array]]:
        hits = ranking == self.gains.argmax(axis=1)[:, None]
        for k in (1, 3, 5):
            yield f"top{k}", hits[:, :k].any(axis=1)
        loss_db = metrics.gain_loss_db(self.gains, ranking[:, 0])
        yield "within_1db", loss_db <= 1
        yield "gain_loss_db", loss_db
        if math.isfinite(self.snr_db):
            beams = codebook(self.grid)[ranking[:, 0], :, None]
            yield "beam_se", metrics.spectral_efficiency(self.clean, beams, self.snr_db)

    @cached_property
    def _eigenvectors(self) -> Complex:
        return metrics.eigenvectors(self.clean)

    @cached_property
    def _all_subcarriers(self) -> list[tuple[slice, Complex]]:
        """A few users at a time, with their clean channels."""
        if self.full_band is None:
            return []
        grid, channels = self.grid, self.full_band
        parts = (slice(n, n + FULL_BAND_USERS) for n in range(0, len(self), FULL_BAND_USERS))
        return [(part, channels.take(part).response(grid, grid.all_subcarriers)) for part in parts]
