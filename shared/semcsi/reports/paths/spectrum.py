"""The residual's power over a grid of directions and delays, by a DFT over each axis in turn."""

import math
from typing import NamedTuple

import numpy as np

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.scalars import ONE, ZERO
from semcsi.radio.types import Array, Real
from semcsi.reports.paths.formats import COLUMN, DELAY, ROW
from semcsi.reports.paths.records import Path
from semcsi.reports.paths.waves import RESIDUAL, Sampling, phasor

OVERSAMPLING = 1.5
WEAK_BRANCH = np.float32(0.1)  # of a branch's power counts even below the threshold
MAIN_LOBE = 1.2  # beams or taps


class Spectrum(NamedTuple):
    """Each axis's DFT matrix, and room for its results.

    All but `scores` are [real or imaginary, the axes named here as one].
    """

    delays: Array  # [tone, delay]
    by_delay: Array  # [column, row, delay]
    columns: Array  # [direction, column]
    by_column: Array  # [row, delay]
    rows: Array  # [direction, row]
    by_row: Array  # [delay]
    scores: Array  # [column direction, row direction, delay]


def new_spectrum(columns: int, rows: int, tones: int, delays: int) -> Spectrum:
    across, up = _steering(columns), _steering(rows)
    return Spectrum(
        np.empty((2, tones * delays), np.float32),
        np.empty((2, columns * rows * delays), np.float32),
        across.reshape(2, -1),
        np.empty((2, rows * delays), np.float32),
        up.reshape(2, -1),
        np.empty((2, delays), np.float32),
        np.empty((across.shape[1], up.shape[1], delays), np.float32),
    )


def _steering(size: int) -> Array:
    """[real or imaginary, direction, position], for directions from −½ or just above it."""
    count = math.ceil(OVERSAMPLING * size) if size > 1 else 1
    angles = -2 * np.pi / count * np.outer(np.arange(count) - count // 2, np.arange(size))
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


@inlined
def aim(spectrum: Spectrum, tones: Real, delays: Real, gaps: np.float32) -> None:
    """Set the delays to look at.

    Gaps among the tones make several delays look alike, so the more there are, the more the short
    ones are preferred. `gaps` is the share of the band's tones that was not measured.
    """
    count = np.uint64(len(delays))
    for t in range(len(tones)):
        tone, start = tones[t], np.uint64(t) * count
        for d in range(count):
            cosine, sine = phasor(-tone * delays[d])
            preference = ONE - (gaps + gaps) * abs(delays[d])
            spectrum.delays[0, start + d] = preference * cosine
            spectrum.delays[1, start + d] = preference * sine


@kernel
def _combine(
    out: Array, at: int, gains: Array, start: int, stride: int, source: Array, length: int
) -> None:
    """out[at + n] = Σ_i gains[start + i·stride]·source[i·length + n], for n below `length`."""
    to, count = np.uint64(at), source.shape[1] // length
    for n in range(np.uint64(length)):
        out[0, to + n] = out[1, to + n] = ZERO
    # Two terms at a time halve the loads and stores. An odd last term is paired with a zero.
    for i in range(0, count, 2):
        j = min(i + 1, count - 1)
        a, b = gains[0, start + i * stride], gains[1, start + i * stride]
        c = gains[0, start + j * stride] if j > i else ZERO
        d = gains[1, start + j * stride] if j > i else ZERO
        u, v = np.uint64(i * length), np.uint64(j * length)
        for n in range(np.uint64(length)):
            p, q, r, s = source[0, u + n], source[1, u + n], source[0, v + n], source[1, v + n]
            out[0, to + n] += a * p - b * q + c * r - d * s
            out[1, to + n] += a * q + b * p + c * s + d * r


@kernel
def scan(spectrum: Spectrum, sampling: Sampling, signals: Array, threshold: float) -> None:
    """Score each point of the grid by Σ_branch max(|gain|² − threshold, 0), in some unit."""
    scores, by_delay, by_row = spectrum.scores, spectrum.by_delay, spectrum.by_row
    across, up, delays = scores.shape
    columns, rows = spectrum.columns.shape[1] // across, spectrum.rows.shape[1] // up
    elements, floor = sampling.elements, np.float32(threshold * sampling.measured**2)
    for branch in range(sampling.branches):
        residual = signals[RESIDUAL, branch]
        for e in range(elements):
            _combine(by_delay, e * delays, residual, e, elements, spectrum.delays, delays)
        for u in range(across):
            _combine(
                spectrum.by_column, 0, spectrum.columns, u * columns, 1, by_delay, rows * delays
            )
            for v in range(up):
                _combine(by_row, 0, spectrum.rows, v * rows, 1, spectrum.by_column, delays)
                for d in range(delays):
                    energy = by_row[0, d] * by_row[0, d] + by_row[1, d] * by_row[1, d]
                    worth = max(energy - floor, WEAK_BRANCH * energy)
                    scores[u, v, d] = worth + (scores[u, v, d] if branch else ZERO)


@kernel
def take_peak(scores: Array, sampling: Sampling, delays: Real, path: Path) -> float:
    """Put the path at the highest score, which is returned, and clear the scores around it."""
    across, up, count = scores.shape
    best, column, row, delay = -ONE, 0, 0, 0
    for u in range(across):
        for v in range(up):
            for d in range(count):
                if scores[u, v, d] > best:
                    best, column, row, delay = scores[u, v, d], u, v, d
    path.coordinates[COLUMN] = (column - across // 2) / across
    path.coordinates[ROW] = (row - up // 2) / up
    path.coordinates[DELAY] = delays[delay]
    for d in range(count):
        apart = delays[d] - delays[delay]
        if abs(apart - np.rint(apart)) < MAIN_LOBE * sampling.reach[DELAY]:
            for u in range(column - 1, column + 2):
                for v in range(row - 1, row + 2):
                    scores[u % across, v % up, d] = ZERO
    return float(best)
