"""Plane waves over the array and the band, and their inner products with a residual.

    wave[t, x, y] = exp(j2π (column·x + row·y + delay·t)),

with x, y and t counted from the middle. A wave is zero on tones that were not measured, so those
take no part in any fit. Real and imaginary parts lie apart, with entries in the order (tone,
column, row), so that every loop here is one long vector loop.
"""

from typing import Annotated, Protocol

import numpy as np

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.scalars import ZERO
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.formats import AXES, COLUMN, DELAY, ROW
from semcsi.reports.paths.records import Path, struct

BLOCK = 32  # signals are padded to a multiple of what one turn of a vector loop takes
# Polynomials in u² for cos(2πu) and sin(2πu)/u on |u| ≤ ½, to within 10⁻⁵.
COSINE = tuple(map(np.float32, (0.9999992, -19.73898, 64.92865, -85.27158, 58.79027, -21.07071)))
SINE = tuple(map(np.float32, (6.283054, -41.33112, 81.36544, -74.4706, 32.76815)))

# The groups of `signals`, which is float32 [group, branch, real or imaginary, entry]. The fit, a
# sum of waves, is held as the target less the residual.
POSITIONS, WAVE, GIVEN, TARGET, RESIDUAL = range(5)
GROUPS = 9  # the last four are two copies of the target and the residual
# What POSITIONS holds in the place of branches.
ON_ARRAY, IN_BAND, MEASURED = range(3)  # x and y; t, and t less its mean; 1 or 0


class Sampling(Protocol):
    """The entries that a fit is made on."""

    branches: int
    elements: int  # columns · rows
    tones: int  # of the band's, which need not be all
    measured: int  # entries of one branch
    variance: Annotated[Array, np.float64, len(AXES)]  # of their positions on each axis
    reach: Annotated[Array, np.float64, len(AXES)]  # a beam or a tap, in cycles


SAMPLING = struct(Sampling)


def new_signals(entries: int, branches: int) -> Array:
    shape = GROUPS, max(branches, MEASURED + 1), 2, entries + -entries % BLOCK
    return np.zeros(shape, np.float32)


@inlined
def load(coding: Coding, sampling: Sampling, signals: Array, given: Complex, tones: Real) -> None:
    """Take in one sample, [tone, branch, element], and where its tones lie in the band."""
    count, branches, elements = given.shape
    where, rows = signals[POSITIONS], coding.sizes[ROW]
    measured, total, squares = 0, 0.0, 0.0
    for t in range(count):
        heard = False
        for branch in range(branches):
            for element in range(elements):
                value, entry = given[t, branch, element], t * elements + element
                signals[GIVEN, branch, 0, entry] = value.real
                signals[GIVEN, branch, 1, entry] = value.imag
                heard |= (value.real != 0) | (value.imag != 0)
        for element in range(elements):
            entry = t * elements + element
            where[ON_ARRAY, 0, entry] = element // rows - (coding.sizes[COLUMN] - 1) / 2
            where[ON_ARRAY, 1, entry] = element % rows - (rows - 1) / 2
            where[IN_BAND, 0, entry], where[MEASURED, 0, entry] = tones[t], heard
        if heard:
            position = np.float64(tones[t])
            measured, total, squares = measured + 1, total + position, squares + position**2
    mean = total / measured
    for entry in range(count * elements):
        where[IN_BAND, 1, entry] = where[IN_BAND, 0, entry] - mean

    sampling.branches, sampling.elements, sampling.tones = branches, elements, count
    sampling.measured = measured * elements
    for axis in range(len(AXES)):
        size = coding.sizes[axis]
        sampling.variance[axis], sampling.reach[axis] = (size * size - 1) / 12, 1 / size
    sampling.variance[DELAY] = squares / measured - mean * mean if measured > 1 else 0.0


@inlined
def phasor(turns: np.float32) -> tuple[np.float32, np.float32]:
    """The cosine and sine of 2π·turns, in a form that vector instructions can take."""
    c0, c1, c2, c3, c4, c5 = COSINE
    s0, s1, s2, s3, s4 = SINE
    u = turns - np.rint(turns)
    v = u * u
    cosine = c0 + v * (c1 + v * (c2 + v * (c3 + v * (c4 + v * c5))))
    return cosine, u * (s0 + v * (s1 + v * (s2 + v * (s3 + v * s4))))


@kernel
def make_wave(signals: Array, path: Path) -> None:
    where, wave = signals[POSITIONS], signals[WAVE, 0]
    column, row, delay = path.coordinates[COLUMN], path.coordinates[ROW], path.coordinates[DELAY]
    for i in range(signals.shape[3]):
        on_array = column * where[ON_ARRAY, 0, i] + row * where[ON_ARRAY, 1, i]
        cosine, sine = phasor(on_array + delay * where[IN_BAND, 0, i])
        wave[0, i], wave[1, i] = where[MEASURED, 0, i] * cosine, where[MEASURED, 0, i] * sine


@kernel
def add_wave(signals: Array, branch: int, gain: complex) -> None:
    """Add gain·wave to the residual."""
    residual, wave = signals[RESIDUAL, branch], signals[WAVE, 0]
    a, b = np.float32(gain.real), np.float32(gain.imag)
    for i in range(signals.shape[3]):
        real, imag = wave[0, i], wave[1, i]
        residual[0, i] += a * real - b * imag
        residual[1, i] += a * imag + b * real


@kernel
def correlate(signals: Array, branch: int) -> complex:
    """Σ conj(wave)·residual."""
    residual, wave = signals[RESIDUAL, branch], signals[WAVE, 0]
    real = imag = ZERO
    for i in range(signals.shape[3]):
        real += wave[0, i] * residual[0, i] + wave[1, i] * residual[1, i]
        imag += wave[0, i] * residual[1, i] - wave[1, i] * residual[0, i]
    return complex(float(real), float(imag))


@kernel
def add_wave_and_find_slopes(
    signals: Array, branch: int, gain: complex
) -> tuple[float, float, float]:
    """As `add_wave`. Returns Σ p·Im(conj(gain·wave)·residual), for the positions p on each axis."""
    residual, wave, where = signals[RESIDUAL, branch], signals[WAVE, 0], signals[POSITIONS]
    a, b = np.float32(gain.real), np.float32(gain.imag)
    x = y = t = ZERO
    for i in range(signals.shape[3]):
        real, imag = a * wave[0, i] - b * wave[1, i], a * wave[1, i] + b * wave[0, i]
        across = real * residual[1, i] - imag * residual[0, i]
        x += across * where[ON_ARRAY, 0, i]
        y += across * where[ON_ARRAY, 1, i]
        t += across * where[IN_BAND, 1, i]
        residual[0, i] += real
        residual[1, i] += imag
    return float(x), float(y), float(t)
