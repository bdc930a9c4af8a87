"""Turning each subband's target toward the fit: the orthogonal Procrustes problem.

A subband's precoder W [port, layer] is as good as W·Q for any unitary Q, and as any multiple of W.
With B [port, mode] the subband's weighted eigenvectors, the equivalent target nearest to W is

    T = B·U,  U = polar(Bᴴ W),  and W's quality is s²/p,  s = Re tr(Tᴴ W),  p = ‖W‖².

Under the objective `sgcs` each layer is such a problem on its own, with one mode, and s²/p is its
squared cosine similarity. Under `channel` nothing may be turned.
"""

import math
from typing import Annotated, Protocol

import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.scalars import ZERO, power
from semcsi.radio.types import Array
from semcsi.reports.config import MAX_SUBBANDS
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.formats import COLUMN, DELAY, MAX_LAYERS, ROW
from semcsi.reports.paths.records import struct
from semcsi.reports.paths.waves import GIVEN, MEASURED, POSITIONS, RESIDUAL, TARGET, Sampling

TINY = 1e-24
HINT = np.float32(1e-3)  # the size of the fit before it has paths
JACOBI_SWEEPS = 3  # for three or four layers; one is exact for two


class Rotations(Protocol):
    # Bᴴ W as it is rotated, and the rotation.
    jacobi: Annotated[Array, np.complex128, (2, MAX_LAYERS, MAX_LAYERS)]
    # U [subband, mode, layer].
    unitary: Annotated[Array, np.complex64, (MAX_SUBBANDS, MAX_LAYERS, MAX_LAYERS)]


ROTATIONS = struct(Rotations)


@kernel
def jacobi_rotation(gap: float, cross: complex) -> tuple[float, complex]:
    """The cosine c and tangent t that make c·(a − conj(t)·b) orthogonal to c·(t·a + b).

    Args:
        gap: ‖b‖² − ‖a‖².
        cross: aᴴ b.
    """
    scale = 2 / (abs(gap) + math.sqrt(gap * gap + 4 * power(cross)) + TINY)
    tangent = cross * (scale if gap >= 0 else -scale)
    return 1 / math.sqrt(1 + power(tangent)), tangent


@kernel
def _polar(rotations: Rotations, t: int, first: int, end: int) -> float:
    """The polar factor of one block of Bᴴ W, by one-sided Jacobi rotations. Returns s."""
    small = rotations.jacobi
    for _ in range(1 if end - first < 3 else JACOBI_SWEEPS):
        for a in range(first, end):
            for b in range(first, a):
                gap, cross = 0.0, 0j
                for m in range(first, end):
                    gap += power(small[0, m, b]) - power(small[0, m, a])
                    cross += small[0, m, a].conjugate() * small[0, m, b]
                cosine, tangent = jacobi_rotation(gap, cross)
                for side in range(2):
                    for m in range(first, end):
                        x, y = small[side, m, a], small[side, m, b]
                        small[side, m, a] = cosine * (x - tangent.conjugate() * y)
                        small[side, m, b] = cosine * (tangent * x + y)
    total = 0.0
    for a in range(first, end):
        energy = TINY
        for m in range(first, end):
            energy += power(small[0, m, a])
        value = math.sqrt(energy)
        total += value
        for m in range(first, end):
            left = small[0, m, a] * (1 / value)
            for b in range(first, end):
                earlier = rotations.unitary[t, m, b] if a > first else 0
                rotations.unitary[t, m, b] = earlier + left * small[1, b, a].conjugate()
    return total


@kernel
def quality(coding: Coding, signals: Array, rotations: Rotations) -> float:
    """The fit's mean s²/p. It leaves each subband's U in `rotations`."""
    if coding.channel:
        return _channel_quality(coding, signals)
    modes, target, residual = signals[GIVEN], signals[TARGET], signals[RESIDUAL]
    sides, elements = coding.polarisations, coding.sizes[COLUMN] * coding.sizes[ROW]
    block, total = coding.layers if coding.subspace else 1, 0.0
    for t in range(coding.sizes[DELAY]):
        for first in range(0, coding.layers, block):
            energy = ZERO
            for layer in range(first, first + block):
                for m in range(first, first + block):
                    real = imag = ZERO
                    for side in range(sides):
                        branch, mode = layer * sides + side, m * sides + side
                        for n in range(np.uint64(t * elements), np.uint64((t + 1) * elements)):
                            x = target[branch, 0, n] - residual[branch, 0, n]
                            y = target[branch, 1, n] - residual[branch, 1, n]
                            real += modes[mode, 0, n] * x + modes[mode, 1, n] * y
                            imag += modes[mode, 0, n] * y - modes[mode, 1, n] * x
                            energy += x * x + y * y
                    rotations.jacobi[0, m, layer] = complex(real, imag)
                    rotations.jacobi[1, m, layer] = m == layer
            # HINT keeps a layer that has no path from scoring.
            total += _polar(rotations, t, first, first + block) ** 2 / float(energy / block + HINT)
    return float(total / coding.sizes[DELAY])


@kernel
def turn_target(coding: Coding, signals: Array, rotations: Rotations) -> None:
    """Make B·U the target, with the U that `quality` left. The fit stays as it is."""
    if coding.channel:
        return
    modes, target, residual = signals[GIVEN], signals[TARGET], signals[RESIDUAL]
    sides, elements = coding.polarisations, coding.sizes[COLUMN] * coding.sizes[ROW]
    for branch in range(coding.branches):
        layer, side = branch // sides, branch % sides
        for part in range(2):
            for n in range(signals.shape[3]):
                residual[branch, part, n] -= target[branch, part, n]
                target[branch, part, n] = 0
        for m in range(coding.layers) if coding.subspace else range(layer, layer + 1):
            mode = m * sides + side
            for t in range(coding.sizes[DELAY]):
                a, b = rotations.unitary[t, m, layer].real, rotations.unitary[t, m, layer].imag
                for n in range(np.uint64(t * elements), np.uint64((t + 1) * elements)):
                    real, imag = modes[mode, 0, n], modes[mode, 1, n]
                    target[branch, 0, n] += a * real - b * imag
                    target[branch, 1, n] += a * imag + b * real
        for part in range(2):
            for n in range(signals.shape[3]):
                residual[branch, part, n] += target[branch, part, n]


@kernel
def start_fit(coding: Coding, sampling: Sampling, signals: Array) -> None:
    """Make the fit a trace of the middle subband's modes, in every subband that was measured.

    The trace stays in the fit, and steers the layers that have no path yet. A channel is its own
    target, and needs none.
    """
    elements, measured = sampling.elements, signals[POSITIONS, MEASURED, 0]
    middle = sampling.tones // 2
    while not measured[middle * elements]:
        middle = (middle + 1) % sampling.tones
    for branch in range(coding.branches):
        for part in range(2):
            given = signals[GIVEN, branch, part]
            target, residual = signals[TARGET, branch, part], signals[RESIDUAL, branch, part]
            for start in range(0, sampling.tones * elements, elements):
                for element in range(elements):
                    entry = start + element
                    if coding.channel:
                        target[entry] = residual[entry] = given[entry]
                    else:
                        target[entry] = HINT * measured[entry] * given[middle * elements + element]
                        residual[entry] = ZERO


@kernel
def _channel_quality(coding: Coding, signals: Array) -> float:
    """One over the squared error that is left when the fit is scaled as well as it can be."""
    error = along = energy = ZERO
    for branch in range(coding.branches):
        for part in range(2):
            for entry in range(signals.shape[3]):
                residual = signals[RESIDUAL, branch, part, entry]
                fit = signals[TARGET, branch, part, entry] - residual
                error += residual * residual
                along += residual * fit
                energy += fit * fit
    return 1 / max(float(error) - along * along / (energy + TINY), TINY)
