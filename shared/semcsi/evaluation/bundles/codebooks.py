"""The 5G NR codebooks (TS 38.214 §5.2.2.2), varied to suit a bundle's grid, with exact bit counts.

The standard's arrays are dual-polarised and a bundle's is not, so there are L beams where it has
2L, and no co-phasing. Subband eigenvectors [batch, antenna, subband] go in, and unit precoding
directions [batch, antenna, subband or 1] come out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import comb
from operator import attrgetter

import numpy as np

from semcsi.evaluation.metrics import sgcs
from semcsi.radio.grid import Grid
from semcsi.radio.types import Complex
from semcsi.reports.standard import type1_codebook, type1_search
from semcsi.reports.standard.etype2_codebook import AMPLITUDES, PHASES, Codebook, precoders
from semcsi.reports.standard.etype2_search import (
    THOROUGH,
    Candidates,
    Effort,
    search,
    strongest_beams,
)
from semcsi.reports.standard.fields import width

MAX_BEAMS, MAX_DELAYS = 12, 7
QUICK = Effort(rotations=1, starts=1, rough_rounds=1, finalists=1, fine_rounds=2)
FINALISTS = 3
"""The settings that are searched thoroughly, after a quick search of all."""


def type_i_bits(grid: Grid) -> int:
    return width(len(type1_codebook.codebook_for(grid.columns, grid.rows, 1).beams))


def type_i(vectors: Complex, grid: Grid) -> Complex:
    """The one wideband beam that best matches the eigenvectors."""
    codebook = type1_codebook.codebook_for(grid.columns, grid.rows, 1)
    with_silent_polarisation = np.pad(
        _one_layer(vectors), [(0, 0), (0, 0), (0, grid.antennas), (0, 0)]
    )
    beam, _ = type1_search.search(with_silent_polarisation, codebook)
    return codebook.beams[beam, :, None]


@dataclass(frozen=True)
class ETypeIIStyle:
    """K coefficients are kept, of those of L orthogonal beams × M delay basis vectors."""

    beams: int
    delays: int
    kept: int

    def codebook(self, grid: Grid) -> Codebook:
        return Codebook(
            grid.columns,
            grid.rows,
            grid.subbands,
            layers=1,
            beams=self.beams,
            delays=self.delays,
            layer_limit=self.kept,
            windowed=False,
            polarisations=1,
            bitmap=self.kept < self.beams * self.delays,
        )

    def bits(self, grid: Grid) -> int:
        """The strongest coefficient is 1 and its delay is shifted to 0, so neither is sent."""
        codebook = self.codebook(grid)
        return (
            width(codebook.rotations)
            + width(comb(grid.antennas, self.beams))
            + width(comb(grid.subbands - 1, self.delays - 1))
            + codebook.bitmap * self.beams * self.delays
            + width(self.beams)  # which beam has the strongest coefficient
            + (self.kept - 1) * (width(len(AMPLITUDES)) + width(len(PHASES)))
        )

    def __call__(self, vectors: Complex, grid: Grid) -> Complex:
        codebook = self.codebook(grid)
        return _compress(strongest_beams(_one_layer(vectors), codebook), codebook, THOROUGH)


def best_etype_ii(
    vectors: Complex, grid: Grid, budget: int, clean: Complex | None = None
) -> ETypeIIStyle | None:
    """Of the settings that fit in `budget` bits, the one that compresses `vectors` best.

    Args:
        clean: the eigenvectors to score against, if `vectors` are noisy estimates of them.
    """
    truth = vectors if clean is None else clean
    scores = {}
    for beams, settings in groupby(_settings(grid, budget), attrgetter("beams")):
        candidates = strongest_beams(
            _one_layer(vectors), ETypeIIStyle(beams, 1, 1).codebook(grid), QUICK
        )
        for setting in settings:
            scores[setting] = sgcs(
                truth, _compress(candidates, setting.codebook(grid), QUICK)
            ).mean()
    finalists = sorted(scores, key=scores.__getitem__)[-FINALISTS:]
    return max(finalists, key=lambda each: sgcs(truth, each(vectors, grid)).mean(), default=None)


def _settings(grid: Grid, budget: int) -> Iterator[ETypeIIStyle]:
    """Each L and M with the most coefficients that fit, and with fewer, which hold less noise."""
    for beams in range(1, min(MAX_BEAMS, grid.antennas) + 1):
        for delays in range(1, min(MAX_DELAYS, grid.subbands) + 1):
            options = (ETypeIIStyle(beams, delays, kept) for kept in range(beams * delays, 0, -1))
            if full := next((option for option in options if option.bits(grid) <= budget), None):
                yield full
                # With fewer coefficients than beams or delays, a smaller L or M does as well.
                fewer = (
                    kept for kept in (full.kept // 2, full.kept // 4) if kept >= max(beams, delays)
                )
                thinned = (replace(full, kept=kept) for kept in fewer)
                yield from (each for each in thinned if each.bits(grid) <= budget)


def _one_layer(vectors: Complex) -> Complex:
    return vectors.swapaxes(1, 2)[..., None]


def _compress(candidates: Candidates, codebook: Codebook, effort: Effort) -> Complex:
    return precoders(search(candidates, codebook, effort=effort), codebook)[..., 0].swapaxes(1, 2)
