"""The residual's strongest place on an oversampled grid, by a DFT over each axis in turn."""

import math
from typing import NamedTuple

import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.model import Path
from semcsi.reports.paths.waves import BLOCK, RESIDUAL, ZERO

OVERSAMPLING = 1.5
WEAK_SLOT = np.float32(0.1)  # of a slot's power counts even below the threshold


class Grid(NamedTuple):
    """Each axis's DFT matrix, and room for its results.

    All but `scores` are [real or imaginary, the axes named here as one].
    """

    delays: Array  # [subband, delay]
    by_delay: Array  # [column, row, delay]
    columns: Array  # [direction, column]
    by_column: Array  # [row, delay]
    rows: Array  # [direction, row]
    by_row: Array  # [delay]
    scores: Array  # [column direction, row direction, delay]


def _dft(size: int, places: int) -> Array:
    """[real or imaginary, place, position], for places that start at −½ or just above it."""
    angles = -2 * np.pi / places * np.outer(np.arange(places) - places // 2, np.arange(size))
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


def new_grid(columns: int, rows: int, subbands: int) -> Grid:
    across, up = (math.ceil(OVERSAMPLING * size) if size > 1 else 1 for size in (columns, rows))
    delays = math.ceil(OVERSAMPLING * subbands / BLOCK) * BLOCK if subbands > 1 else 1
    return Grid(
        _dft(subbands, delays).swapaxes(1, 2).reshape(2, -1).copy(),
        np.empty((2, columns * rows * delays), np.float32),
        _dft(columns, across).reshape(2, -1),
        np.empty((2, rows * delays), np.float32),
        _dft(rows, up).reshape(2, -1),
        np.empty((2, delays), np.float32),
        np.empty((across, up, delays), np.float32),
    )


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
def strongest_place(grid: Grid, signals: Array, slots: int, threshold: float, path: Path) -> None:
    """Put the path where Σ_slot max(|gain|² − threshold, 0) is largest."""
    scores, by_row = grid.scores, grid.by_row
    across, up, delays = scores.shape
    columns, rows = grid.columns.shape[1] // across, grid.rows.shape[1] // up
    elements = columns * rows
    floor = np.float32(threshold * (elements * grid.delays.shape[1] / delays) ** 2)
    best = np.float32(-1)
    for slot in range(slots):
        residual = signals[RESIDUAL, slot]
        for e in range(elements):
            _combine(grid.by_delay, e * delays, residual, e, elements, grid.delays, delays)
        for u in range(across):
            _combine(grid.by_column, 0, grid.columns, u * columns, 1, grid.by_delay, rows * delays)
            for v in range(up):
                _combine(by_row, 0, grid.rows, v * rows, 1, grid.by_column, delays)
                for d in range(delays):
                    energy = by_row[0, d] * by_row[0, d] + by_row[1, d] * by_row[1, d]
                    worth = max(energy - floor, WEAK_SLOT * energy)
                    scores[u, v, d] = worth + (scores[u, v, d] if slot else ZERO)
                for d in range(delays if slot == slots - 1 else 0):
                    if scores[u, v, d] > best:
                        best = scores[u, v, d]
                        path.place[0] = (u - across // 2) / across
                        path.place[1] = (v - up // 2) / up
                        path.place[2] = (d - delays // 2) / delays
