"""Turning each subband's target toward the fit: the orthogonal Procrustes problem.

A subband's precoder W [port, layer] is as good as W·Q for any unitary Q, and as any multiple of W.
With B [port, mode] the subband's weighted eigenvectors, the equivalent target nearest to W is

    T = B·U,  U = polar(Bᴴ W),  and W's quality is s²/p,  s = Re tr(Tᴴ W),  p = ‖W‖².

Under the objective `sgcs` each layer is such a problem on its own, with one mode, and s²/p is its
squared cosine similarity.
"""

import math
from typing import Any

import numpy as np

from semcsi.radio.compiled import kernel, record_type
from semcsi.radio.types import Array
from semcsi.reports.config import MAX_RANK
from semcsi.reports.paths.model import MAX_SIZE, Model
from semcsi.reports.paths.waves import MODES, RESIDUAL, TARGET, ZERO, power

TINY = 1e-24
HINT = np.float32(1e-3)  # the size of the fit before it has paths

TURNS = record_type(
    ("jacobi", np.complex128, (2, MAX_RANK, MAX_RANK)),  # Bᴴ W as it is rotated, and the rotation
    ("unitary", np.complex64, (MAX_SIZE, MAX_RANK, MAX_RANK)),  # U [subband, mode, layer]
)
Turns = Any  # one record of TURNS


@kernel
def _polar(turns: Turns, t: int, first: int, end: int) -> float:
    """The polar factor of one block of Bᴴ W, by one-sided Jacobi rotations. Returns s."""
    small = turns.jacobi
    for _ in range(1 if end - first < 3 else 3):
        for a in range(first, end):
            for b in range(first, a):
                gap, cross = 0.0, 0j
                for m in range(first, end):
                    gap += power(small[0, m, b]) - power(small[0, m, a])
                    cross += small[0, m, a].conjugate() * small[0, m, b]
                scale = 2 / (abs(gap) + math.sqrt(gap * gap + 4 * power(cross)) + TINY)
                tangent = cross * (scale if gap >= 0 else -scale)
                cosine = 1 / math.sqrt(1 + power(tangent))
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
                earlier = turns.unitary[t, m, b] if a > first else 0
                turns.unitary[t, m, b] = earlier + left * small[1, b, a].conjugate()
    return total


@kernel
def quality(model: Model, signals: Array, turns: Turns) -> float:
    """The fit's mean s²/p. It leaves each subband's U in `turns`."""
    modes, target, residual = signals[MODES], signals[TARGET], signals[RESIDUAL]
    sides, elements = model.polarisations, model.sizes[0] * model.sizes[1]
    block, total = model.rank if model.subspace else 1, 0.0
    for t in range(model.sizes[2]):
        for first in range(0, model.rank, block):
            energy = ZERO
            for layer in range(first, first + block):
                for m in range(first, first + block):
                    real = imag = ZERO
                    for side in range(sides):
                        slot, mode = layer * sides + side, m * sides + side
                        for n in range(np.uint64(t * elements), np.uint64((t + 1) * elements)):
                            x = target[slot, 0, n] - residual[slot, 0, n]
                            y = target[slot, 1, n] - residual[slot, 1, n]
                            real += modes[mode, 0, n] * x + modes[mode, 1, n] * y
                            imag += modes[mode, 0, n] * y - modes[mode, 1, n] * x
                            energy += x * x + y * y
                    turns.jacobi[0, m, layer] = complex(real, imag)
                    turns.jacobi[1, m, layer] = m == layer
            # HINT keeps a layer that has no path from scoring.
            total += _polar(turns, t, first, first + block) ** 2 / float(energy / block + HINT)
    return float(total / model.sizes[2])


@kernel
def turn_target(model: Model, signals: Array, turns: Turns) -> None:
    """Make B·U the target, with the U that `quality` left. The fit stays as it is."""
    modes, target, residual = signals[MODES], signals[TARGET], signals[RESIDUAL]
    sides, elements = model.polarisations, model.sizes[0] * model.sizes[1]
    for slot in range(model.slots):
        layer, side = slot // sides, slot % sides
        for part in range(2):
            for n in range(signals.shape[3]):
                residual[slot, part, n] -= target[slot, part, n]
                target[slot, part, n] = 0
        for m in range(model.rank) if model.subspace else range(layer, layer + 1):
            mode = m * sides + side
            for t in range(model.sizes[2]):
                a, b = turns.unitary[t, m, layer].real, turns.unitary[t, m, layer].imag
                for n in range(np.uint64(t * elements), np.uint64((t + 1) * elements)):
                    real, imag = modes[mode, 0, n], modes[mode, 1, n]
                    target[slot, 0, n] += a * real - b * imag
                    target[slot, 1, n] += a * imag + b * real
        for part in range(2):
            for n in range(signals.shape[3]):
                residual[slot, part, n] += target[slot, part, n]


@kernel
def start_fit(model: Model, signals: Array) -> None:
    """Make the fit a trace of the middle subband's modes, in every subband.

    The trace stays in the fit, and steers the layers that have no path yet.
    """
    elements, subbands = model.sizes[0] * model.sizes[1], model.sizes[2]
    for slot in range(model.slots):
        modes, target, residual = (
            signals[MODES, slot],
            signals[TARGET, slot],
            signals[RESIDUAL, slot],
        )
        for e in range(elements):
            n = subbands // 2 * elements + e
            for _ in range(subbands):  # on to the next subband, while this one is silent
                if modes[0, n] != 0 or modes[1, n] != 0:
                    break
                n = (n + elements) % (subbands * elements)
            for at in range(e, subbands * elements, elements):
                target[0, at], target[1, at] = HINT * modes[0, n], HINT * modes[1, n]
                residual[0, at] = residual[1, at] = 0
