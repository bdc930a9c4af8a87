"""Plane waves over the array and the band, and their inner products with a residual.

    wave[t, x, y] = exp(j2π (f_column·x + f_row·y + f_delay·t)),

with x, y and t counted from the middle. Real and imaginary parts lie apart, with
samples in the order (subband, column, row), so that every loop here is one long vector loop.
"""

import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.model import Path

BLOCK = 32  # signals are padded to a multiple of what one turn of a vector loop takes
ZERO = np.float32(0)
# Polynomials in u² for cos(2πu) and sin(2πu)/u on |u| ≤ ½, to within 10⁻⁵.
COSINE = tuple(map(np.float32, (0.9999992, -19.73898, 64.92865, -85.27158, 58.79027, -21.07071)))
SINE = tuple(map(np.float32, (6.283054, -41.33112, 81.36544, -74.4706, 32.76815)))


# The groups of `signals`, which is float32 [group, slot, real or imaginary, sample]. The fit, a sum
# of waves, is held as the target less the residual.
POSITIONS, WAVE, MODES, TARGET, RESIDUAL = range(5)
EXACT, BEST, GROUPS = 5, 7, 9  # two copies of the target and the residual


def new_signals(columns: int, rows: int, subbands: int, slots: int) -> Array:
    samples = columns * rows * subbands
    signals = np.zeros((GROUPS, max(slots, 2), 2, samples + -samples % BLOCK), np.float32)
    where = signals[POSITIONS, :2, :, :samples].reshape(2, 2, subbands, columns, rows)
    where[0, 0] = np.arange(columns)[:, None] - (columns - 1) / 2
    where[0, 1] = np.arange(rows) - (rows - 1) / 2
    where[1, 0] = np.arange(subbands)[:, None, None] - (subbands - 1) / 2
    where[1, 1] = 1  # and 0 in the padding
    return signals


@kernel
def make_wave(signals: Array, path: Path) -> None:
    where, wave = signals[POSITIONS], signals[WAVE, 0]
    column, row, delay = path.place[0], path.place[1], path.place[2]
    c0, c1, c2, c3, c4, c5 = COSINE
    s0, s1, s2, s3, s4 = SINE
    for i in range(signals.shape[3]):
        turns = column * where[0, 0, i] + row * where[0, 1, i] + delay * where[1, 0, i]
        u = turns - np.rint(turns)
        v = u * u
        wave[0, i] = where[1, 1, i] * (c0 + v * (c1 + v * (c2 + v * (c3 + v * (c4 + v * c5)))))
        wave[1, i] = u * (s0 + v * (s1 + v * (s2 + v * (s3 + v * s4))))


@kernel
def add_wave(signals: Array, slot: int, gain: complex) -> None:
    """Add gain·wave to the residual."""
    residual, wave = signals[RESIDUAL, slot], signals[WAVE, 0]
    a, b = np.float32(gain.real), np.float32(gain.imag)
    for i in range(signals.shape[3]):
        real, imag = wave[0, i], wave[1, i]
        residual[0, i] += a * real - b * imag
        residual[1, i] += a * imag + b * real


@kernel
def correlate(signals: Array, slot: int) -> complex:
    """Σ conj(wave)·residual."""
    residual, wave = signals[RESIDUAL, slot], signals[WAVE, 0]
    real = imag = ZERO
    for i in range(signals.shape[3]):
        real += wave[0, i] * residual[0, i] + wave[1, i] * residual[1, i]
        imag += wave[0, i] * residual[1, i] - wave[1, i] * residual[0, i]
    return complex(float(real), float(imag))


@kernel
def slopes(signals: Array, slot: int, gain: complex) -> tuple[float, float, float]:
    """Σ p·Im(conj(gain·wave)·residual), for p = x, y and t."""
    residual, wave, where = signals[RESIDUAL, slot], signals[WAVE, 0], signals[POSITIONS]
    a, b = np.float32(gain.real), np.float32(gain.imag)
    x = y = t = ZERO
    for i in range(signals.shape[3]):
        real, imag = a * wave[0, i] - b * wave[1, i], a * wave[1, i] + b * wave[0, i]
        across = real * residual[1, i] - imag * residual[0, i]
        x += across * where[0, 0, i]
        y += across * where[0, 1, i]
        t += across * where[1, 0, i]
    return float(x), float(y), float(t)


@kernel
def power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag
