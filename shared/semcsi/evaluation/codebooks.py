"""Baselines in the style of the 5G NR codebooks (TS 38.214 §5.2.2.2), with exact bit counts.

The standard's arrays are dual-polarised and ours is not, so there are L beams where it has 2L, and
no co-phasing. Each function returns unit precoding directions [batch, antenna, subband or 1].
"""

from dataclasses import dataclass, replace
from math import comb

import numpy as np

from semcsi.evaluation.metrics import sgcs, unit_columns
from semcsi.radio.codebook import beam_powers, codebook
from semcsi.radio.grid import Grid
from semcsi.radio.types import Array, Complex

OVERSAMPLING = 4
AMPLITUDE_BITS, PHASE_BITS = 3, 4
MAX_BEAMS, MAX_DELAYS = 12, 7
ROTATIONS_TRIED, ALIGNMENT_BEAMS, ALIGNMENT_ROUNDS = 3, 4, 3


def _bits_for(choices: int) -> int:
    return (choices - 1).bit_length()


def _fine(grid: Grid) -> Grid:
    return replace(grid, oversampling=OVERSAMPLING)


def type_i_bits(grid: Grid) -> int:
    return _bits_for(_fine(grid).beams)


def type_i(vectors: Complex, grid: Grid) -> Complex:
    """The one wideband beam that best matches the subband eigenvectors."""
    return codebook(_fine(grid))[beam_powers(vectors, _fine(grid)).argmax(axis=1), :, None]


@dataclass(frozen=True)
class ETypeII:
    """K coefficients are kept, of those of L orthogonal beams × M delay basis vectors."""

    beams: int
    delays: int
    kept: int

    def bits(self, grid: Grid) -> int:
        """The strongest coefficient is 1 and its delay is shifted to 0, so neither is sent."""
        size = self.beams * self.delays
        return (
            _bits_for(OVERSAMPLING**2)  # rotation
            + _bits_for(comb(grid.antennas, self.beams))
            + _bits_for(comb(grid.subbands - 1, self.delays - 1))
            + (size if self.kept < size else 0)  # bitmap
            + _bits_for(self.beams)  # which beam has the strongest coefficient
            + (self.kept - 1) * (AMPLITUDE_BITS + PHASE_BITS)
        )

    def __call__(self, vectors: Complex, grid: Grid) -> Complex:
        """Compress subband eigenvectors [batch, antenna, subband]."""
        # The beams that hold the most power are not always those that compress best.
        bases = [_best_beams(vectors, grid, self.beams, place) for place in range(ROTATIONS_TRIED)]
        fits = np.stack([self.compress(vectors, basis) for basis in bases])
        best = np.argmax([sgcs(vectors, fit) for fit in fits], axis=0)
        chosen: Complex = fits[best, np.arange(len(vectors))]
        return chosen

    def compress(self, vectors: Complex, basis: Complex) -> Complex:
        """The same, with the beams [batch, L, antenna] chosen, strongest first."""
        weights = basis.conj() @ vectors
        best, best_score = np.zeros_like(weights), np.full(len(vectors), -1.0)
        # An eigenvector's phase is free, and decides how well the subbands compress. Align on
        # each of the strongest beams in turn, then on each result, and keep the best.
        for beam in range(min(self.beams, ALIGNMENT_BEAMS)):
            reference = np.eye(self.beams, 1, -beam, dtype=np.complex64)
            for _ in range(ALIGNMENT_ROUNDS):
                turn = np.angle((reference.conj() * weights).sum(axis=-2, keepdims=True))
                delays = self._quantise(np.fft.ifft(weights * np.exp(-1j * turn)))
                reference = unit_columns(np.fft.fft(delays))
                score = sgcs(weights, reference)
                better = score > best_score
                best[better], best_score[better] = reference[better], score[better]
        return basis.swapaxes(1, 2) @ best

    def _quantise(self, coefficients: Complex) -> Complex:
        """Keep M delays and K coefficients of [batch, L, delay], as the gNB would read them."""
        power = np.abs(coefficients) ** 2
        power *= _largest(power.sum(axis=1), self.delays)[:, None]
        power, flat = power.reshape(len(power), -1), coefficients.reshape(len(power), -1)
        relative = flat / np.take_along_axis(flat, power.argmax(axis=1)[:, None], axis=1)
        # The standard's amplitudes: 1, 1/√2, ... 1/(8√2).
        steps = np.rint(-2 * np.log2(np.abs(relative).clip(1e-9))).clip(0, 2**AMPLITUDE_BITS - 1)
        sector = 2 * np.pi / 2**PHASE_BITS
        sent = 2 ** (-steps / 2) * np.exp(1j * sector * np.rint(np.angle(relative) / sector))
        # With a bitmap, a coefficient that is nearer to zero than to any amplitude is left out.
        useful = np.abs(relative) > np.abs(relative - sent)
        keep = _largest(power, self.kept) & (useful | (self.kept == self.beams * self.delays))
        quantised: Complex = (sent * keep).reshape(coefficients.shape)
        return quantised


def _largest(values: Array, count: int) -> Array:
    """A mask of the `count` largest in each row."""
    mask = np.zeros(values.shape, bool)
    np.put_along_axis(mask, np.argsort(-values, axis=1)[:, :count], True, axis=1)
    return mask


def _best_beams(vectors: Complex, grid: Grid, count: int, place: int = 0) -> Complex:
    """The `count` strongest beams of the `place`-th best rotation, [batch, L, antenna]."""
    fine = _fine(grid)
    numbers = np.arange(fine.beams).reshape(grid.columns, OVERSAMPLING, grid.rows, OVERSAMPLING)
    rotations = numbers.transpose(1, 3, 0, 2).reshape(-1, grid.antennas)
    powers = beam_powers(vectors, fine)[:, rotations]
    rotation = np.sort(powers)[..., -count:].sum(axis=2).argsort()[:, -1 - place]
    order = np.argsort(-powers[np.arange(len(vectors)), rotation])[:, :count]
    beams: Complex = codebook(fine)[rotations[rotation[:, None], order]]
    return beams


def best_etype_ii(vectors: Complex, grid: Grid, budget: int) -> ETypeII | None:
    """Of the parameters that fit in `budget` bits, those that compress `vectors` best."""
    scores = {}
    for beams in range(1, min(MAX_BEAMS, grid.antennas) + 1):
        basis = _best_beams(vectors, grid, beams)
        for delays in range(1, min(MAX_DELAYS, grid.subbands) + 1):
            options = (ETypeII(beams, delays, kept) for kept in range(beams * delays, 0, -1))
            if fits := next((option for option in options if option.bits(grid) <= budget), None):
                scores[fits] = float(sgcs(vectors, fits.compress(vectors, basis)).mean())
    return max(scores, key=scores.__getitem__, default=None)
