"""Compiled loops that score a fit against the eigenvectors, and turn it into the next target.

`modes` and `fits` are [candidate, layer, i, subband]. Where a mode is zero, as in a subband that
was not measured, the target is the fit itself, which asks for no change.
"""

import numpy as np

from semcsi.radio.compiled import entry, kernel
from semcsi.radio.scalars import COMPLEX_ZERO, ONE, TINY, ZERO, power, scaled
from semcsi.radio.types import Complex, Index, Real

STEP = np.float32(1.3)
"""Over-relaxation of the gradient step; at 2 it no longer converges."""
DEPENDENT = np.float32(1e-9)
"""The power below which what is new in a vector is only rounding."""


@entry
def to_subbands(kept: Complex, delays: Index, delay_vectors: Complex, fits: Complex) -> None:
    """fits[i, t] = Σ_f kept[f, i] · delay_vectors[delays[f], t], for each candidate and layer."""
    candidates, layers, count, size = kept.shape
    subbands = fits.shape[3]
    for candidate in range(candidates):
        for layer in range(layers):
            fit = fits[candidate, layer]
            for i in range(size):
                for subband in range(subbands):
                    fit[i, subband] = 0
            for f in range(count):
                vector = delay_vectors[delays[candidate, layer, f]]
                for i in range(size):
                    value = kept[candidate, layer, f, i]
                    if value != 0:
                        for subband in range(subbands):
                            fit[i, subband] += value * vector[subband]


@entry
def aim_at_each(modes: Complex, fits: Complex, scores: Real, gains: Complex) -> None:
    """Score each layer by its SGCS, summed over the subbands.

    The gNB scales each subband, so 1 − SGCS is mean |v − g·w|² at the best gains g = wᴴv / |w|².
    The target is one gradient step on that error from w.

    Args:
        scores: the result [candidate, layer].
        gains: complex64 [subband] to work in.
    """
    candidates, layers, size, subbands = fits.shape
    for candidate in range(candidates):
        for layer in range(layers):
            mode, fit = modes[candidate, layer], fits[candidate, layer]
            score, gain_power, measured = ZERO, TINY, TINY
            for subband in range(subbands):
                norm, overlap = TINY, COMPLEX_ZERO
                for i in range(size):
                    norm += power(fit[i, subband])
                    overlap += fit[i, subband].conjugate() * mode[i, subband]
                gains[subband] = scaled(overlap, ONE / norm)
                score += power(overlap) / norm
                gain_power += power(gains[subband])
                measured += ONE if overlap != 0 else ZERO
            scores[candidate, layer] = score
            # At the size of the eigenvectors, so that the layers' coefficients can be compared.
            scale = np.sqrt(gain_power / measured)
            for subband in range(subbands):
                stay = scale - STEP / scale * power(gains[subband])
                move = scaled(gains[subband].conjugate(), STEP / scale)
                for i in range(size):
                    fit[i, subband] = scaled(fit[i, subband], stay) + move * mode[i, subband]


@entry
def aim_at_span(
    modes: Complex, weights: Real, fits: Complex, scores: Real, basis: Complex, turn: Complex
) -> None:
    """Score the layers' subspace: Σ_subband Σ_mode weight·|vᴴq|², with q the orthonormal fit.

    The target is the eigenvectors, turned by a unitary matrix toward the fit.

    Args:
        weights: their square roots, [candidate, subband, mode].
        scores: the result [candidate, layer].
        basis, turn: complex64 [layer, i] and [layer, mode] to work in.
    """
    candidates, layers, size, subbands = fits.shape
    for candidate in range(candidates):
        mode, fit = modes[candidate], fits[candidate]
        for layer in range(layers):
            scores[candidate, layer] = 0
            _to_unit_mean_power(fit[layer])
        for subband in range(subbands):
            for layer in range(layers):
                norm = ZERO
                for i in range(size):
                    basis[layer, i] = fit[layer, i, subband]
                    norm += power(basis[layer, i])
                _orthonormalise_row(basis, layer)
                for other in range(layers):
                    overlap = COMPLEX_ZERO
                    for i in range(size):
                        overlap += basis[layer, i] * mode[other, i, subband].conjugate()
                    turn[layer, other] = scaled(overlap, weights[candidate, subband, other])
                    scores[candidate, layer] += power(turn[layer, other])
                if _orthonormalise_row(turn, layer):
                    for i in range(size):
                        target = COMPLEX_ZERO
                        for other in range(layers):
                            target += turn[layer, other] * mode[other, i, subband]
                        fit[layer, i, subband] = scaled(target, np.sqrt(norm))


@kernel
def _to_unit_mean_power(fit: Complex) -> None:
    size, subbands = fit.shape
    total = TINY
    for i in range(size):
        for subband in range(subbands):
            total += power(fit[i, subband])
    scale = np.sqrt(np.float32(subbands) / total)
    for i in range(size):
        for subband in range(subbands):
            fit[i, subband] = scaled(fit[i, subband], scale)


@kernel
def _orthonormalise_row(rows: Complex, row: int) -> bool:
    """One step of Gram–Schmidt. A row that adds no direction becomes zero, and gives False."""
    size = rows.shape[1]
    for earlier in range(row):
        along = COMPLEX_ZERO
        for i in range(size):
            along += rows[earlier, i].conjugate() * rows[row, i]
        for i in range(size):
            rows[row, i] -= along * rows[earlier, i]
    new = ZERO
    for i in range(size):
        new += power(rows[row, i])
    scale = ONE / np.sqrt(new) if new > DEPENDENT else ZERO
    for i in range(size):
        rows[row, i] = scaled(rows[row, i], scale)
    return bool(new > DEPENDENT)
