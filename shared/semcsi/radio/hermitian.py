"""Compiled algebra on stacks of small matrices, where LAPACK spends most of its time starting up.

The work is in double precision and in a fixed order, so no result depends on the BLAS library or
on the rest of the stack. Compiled code may not allocate, so each function is handed its arrays.
"""

import numpy as np

from semcsi.radio.compiled import entry, inlined
from semcsi.radio.scalars import power
from semcsi.radio.types import Array, Complex, Real

ROUNDING = 1e-9
"""An off-diagonal entry below this share of the trace counts as zero."""
MAX_SWEEPS = 30
"""Of the QL iteration for one eigenvalue, which takes about two."""
DEPENDENT = 1e-10
"""The share of a column's power below which what is new in it is only float32's rounding."""
INDEPENDENT = 0.1
"""The share of a stand-in's power that must be new."""
SIGN_PATTERNS = 3


@entry
def strongest_eigenpairs(
    grams: Complex, values: Real, vectors: Complex, work: Complex, real_work: Real
) -> None:
    """The largest eigenvalues of positive semi-definite matrices, and their eigenvectors.

    Args:
        grams: [matrix, n, n].
        values: the result [matrix, mode], falling. There may be more modes than n.
        vectors: the result [matrix, n, mode].
        work: complex128 [n + 2, n].
        real_work: float64 [n + 2, n].
    """
    size = grams.shape[1]
    matrix, phases, vector = work[:size], work[size], work[size + 1]
    rotations, diagonal, beside = real_work[:size], real_work[size], real_work[size + 1]
    for index in range(len(grams)):
        for row in range(size):
            for column in range(row + 1):
                matrix[row, column] = grams[index, row, column]
        _tridiagonalise(matrix, diagonal, beside, phases, vector)
        _diagonalise(diagonal, beside, rotations)
        for mode in range(min(size, values.shape[1])):
            largest = 0
            for row in range(size):
                if diagonal[row] > diagonal[largest]:
                    largest = row
            values[index, mode] = diagonal[largest]
            diagonal[largest] = -np.inf
            for row in range(size):
                vector[row] = phases[row] * rotations[largest, row]
            _reflect_back(matrix, vector)
            for row in range(size):
                vectors[index, row, mode] = vector[row]


@inlined
def _tridiagonalise(
    matrix: Complex, diagonal: Real, beside: Real, phases: Complex, image: Complex
) -> None:
    """Householder's reduction A = Q D T Dᴴ Qᴴ, with T real and D the diagonal of `phases`.

    A is given by its lower triangle. Q is the product of the reflections I − v vᴴ, whose v is left
    to the right of the diagonal, one in each row.
    """
    size = len(matrix)
    phases[0] = 1
    for step in range(size - 1):
        first, normal = step + 1, matrix[step]
        total = 0.0
        for row in range(first, size):
            normal[row] = matrix[row, step]
            total += power(normal[row])
        length, lead = np.sqrt(total), np.sqrt(power(normal[first]))
        turn = normal[first] * (1 / lead) if lead > 0 else 1 + 0j
        diagonal[step], beside[step] = matrix[step, step].real, length
        phases[first] = -phases[step] * turn
        normal[first] += turn * length
        scale = 1 / np.sqrt(length * (length + lead)) if length > 0 else 0.0
        for row in range(first, size):
            normal[row] *= scale
        _reflect_both_sides(matrix, first, normal, image)
    diagonal[size - 1], beside[size - 1] = matrix[size - 1, size - 1].real, 0.0


@inlined
def _reflect_both_sides(matrix: Complex, first: int, normal: Complex, image: Complex) -> None:
    """A ← A − v wᴴ − w vᴴ from row `first` on, with w = A v − (vᴴ A v / 2) v."""
    size = len(matrix)
    for row in range(first, size):
        total = matrix[row, row].real * normal[row]
        for column in range(first, row):
            total += matrix[row, column] * normal[column]
            image[column] += matrix[row, column].conjugate() * normal[row]
        image[row] = total
    along = 0.0
    for row in range(first, size):
        along += (normal[row].conjugate() * image[row]).real / 2
    for row in range(first, size):
        image[row] -= along * normal[row]
        for column in range(first, row + 1):
            one_side = normal[row] * image[column].conjugate()
            matrix[row, column] -= one_side + image[row] * normal[column].conjugate()


@inlined
def _reflect_back(reflections: Complex, vector: Complex) -> None:
    """x ← Q x."""
    size = len(vector)
    for step in range(size - 2, -1, -1):
        along = 0j
        for row in range(step + 1, size):
            along += reflections[step, row].conjugate() * vector[row]
        for row in range(step + 1, size):
            vector[row] -= along * reflections[step, row]


@inlined
def _diagonalise(diagonal: Real, beside: Real, rotations: Real) -> None:
    """The QL iteration on a real tridiagonal matrix. Each row of `rotations` is an eigenvector."""
    size = len(diagonal)
    negligible = 0.0
    for row in range(size):
        negligible += ROUNDING * abs(diagonal[row])
        for column in range(size):
            rotations[row, column] = row == column
    for top in range(size):
        for _ in range(MAX_SWEEPS):
            bottom = top
            while beside[bottom] > negligible or beside[bottom] < -negligible:
                bottom += 1
            if bottom == top:
                break
            _sweep(diagonal, beside, rotations, top, bottom)


@inlined
def _sweep(diagonal: Real, beside: Real, rotations: Real, top: int, bottom: int) -> None:
    """One QL step on rows `top` to `bottom`, with Wilkinson's shift made implicitly."""
    gap = (diagonal[top + 1] - diagonal[top]) / (2 * beside[top])
    shift = diagonal[top] - beside[top] / (gap + np.copysign(np.sqrt(gap * gap + 1), gap))
    pivot = diagonal[bottom] - shift
    sine, cosine, moved = 1.0, 1.0, 0.0
    for row in range(bottom - 1, top - 1, -1):
        bulge, rest = sine * beside[row], cosine * beside[row]
        radius = np.sqrt(bulge * bulge + pivot * pivot)
        beside[row + 1] = radius
        sine, cosine = bulge / radius, pivot / radius
        lower = diagonal[row + 1] - moved
        mixed = (diagonal[row] - lower) * sine + 2 * cosine * rest
        moved = sine * mixed
        diagonal[row + 1] = lower + moved
        pivot = cosine * mixed - rest
        above, below = rotations[row], rotations[row + 1]
        for column in range(len(above)):
            upper = above[column]
            above[column] = cosine * upper - sine * below[column]
            below[column] = sine * upper + cosine * below[column]
    diagonal[top] -= moved
    beside[top], beside[bottom] = pivot, 0.0


@entry
def orthonormalise(layers: Complex, work: Complex) -> None:
    """Gram–Schmidt in place on the columns of [matrix, port, layer], first to last.

    A column that adds no direction gets a stand-in. A matrix whose first column is zero is left.

    Args:
        work: complex128 [layer, port].
    """
    _, ports, count = layers.shape
    for matrix in layers:
        for layer in range(count):
            vector, total = work[layer], 0.0
            for port in range(ports):
                vector[port] = matrix[port, layer]
                total += power(vector[port])
            if layer == 0 and total == 0:
                break
            least, attempt = DEPENDENT * total, 0
            while True:
                new = _project_out(work[:layer], vector)
                if not new <= least:
                    break
                _stand_in(work[0], attempt, vector)
                least, attempt = INDEPENDENT, attempt + 1
            for port in range(ports):
                vector[port] *= 1 / np.sqrt(new)
                matrix[port, layer] = vector[port]


@inlined
def _project_out(basis: Complex, vector: Complex) -> float:
    """Take the orthonormal rows of `basis` out of `vector`, and return the power that is left."""
    for earlier in basis:
        along = 0j
        for port in range(len(vector)):
            along += earlier[port].conjugate() * vector[port]
        for port in range(len(vector)):
            vector[port] -= along * earlier[port]
    total = 0.0
    for port in range(len(vector)):
        total += power(vector[port])
    return total


@inlined
def _stand_in(strongest: Complex, attempt: int, vector: Complex) -> None:
    """First the strongest layer with two quarters of its ports negated, which gives its other
    polarisation and then beams beside it. After those, each port alone.
    """
    ports = len(vector)
    for port in range(ports):
        quarter = 4 * port // ports
        if attempt >= SIGN_PATTERNS:
            vector[port] = port == attempt - SIGN_PATTERNS
        elif quarter == 0 or quarter == attempt + 1:
            vector[port] = strongest[port]
        else:
            vector[port] = -strongest[port]


@entry
def mmse_errors(gains: Complex, noise_power: Real, errors: Real, work: Complex) -> None:
    """The diagonal of (I + Gᴴ G / N)⁻¹, by Gauss–Jordan elimination.

    Args:
        gains: G, [batch, tone, rx, layer].
        noise_power: N, [batch].
        errors: the result [batch, tone, layer].
        work: complex128 [layer, layer].
    """
    batch, tones, receivers, layers = gains.shape
    for sample in range(batch):
        for tone in range(tones):
            gain = gains[sample, tone]
            for row in range(layers):
                for column in range(row + 1):
                    total = 0j
                    for rx in range(receivers):
                        total += gain[rx, row].conjugate() * gain[rx, column]
                    work[row, column] = total * (1 / noise_power[sample]) + (row == column)
                    work[column, row] = work[row, column].conjugate()
            _invert(work)
            for layer in range(layers):
                errors[sample, tone, layer] = work[layer, layer].real


@entry
def invert_each(matrices: Real) -> None:
    """In place, for positive definite [matrix, n, n]."""
    for index in range(len(matrices)):
        _invert(matrices[index])


@inlined
def _invert(matrix: Array) -> None:
    """In place, for a positive definite matrix, which needs no pivoting."""
    size = len(matrix)
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot].real
        matrix[pivot, pivot] = 1
        for column in range(size):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
