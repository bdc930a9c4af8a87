"""Tables of greatest likelihood for paths that the encoder has chosen.

Products of factors are fitted by iterative scaling, and the mixture over coordinates by expectation
maximisation. Both multiply each number by how often it was seen over how often it was expected.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numba
import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array, Real
from semcsi.reports.paths.coding import Case, Coding, lay_out
from semcsi.reports.paths.contexts import weight_context, weight_rows
from semcsi.reports.paths.coordinates import edge, kernel_centre, mass_below
from semcsi.reports.paths.formats import (
    AXES,
    CHANNEL,
    DELAY,
    MASS,
    PRECODERS,
    TURN,
    Format,
)
from semcsi.reports.paths.tables import LARGEST_FACTOR, Tables

PRIOR = 1.0  # sightings that draw a factor toward 1
FIRST_DECAY = 0.75  # of the factors to start from, from one symbol to the next
# The kernels' widths to start from, in beams across the array and in taps.
FIRST_WIDTHS = {
    PRECODERS: ([0.15, 0.3, 1.0, 0.3, 1.5, 0.5], [0.3, 1.0, 0.7, 1.0, 1.5, 1.0]),
    CHANNEL: ([0.3, 1.2, 0.1, 0.7, 0.2, 1.5, 0.4, 2.0], [0.03, 0.05, 0.7, 0.2, 3.0, 0.7, 8.0, 5.0]),
}


class Shape(NamedTuple):
    """A `Case` without its tables."""

    sizes: tuple[int, ...]
    polarisations: int
    layers: int
    subspace: bool


class Observed(NamedTuple):
    """The reports of several users under one configuration."""

    shape: Shape
    paths: Array  # [path] of PATH, one report after another
    counts: Array  # [report]
    choices: Array  # [choice] of CHOICE


def first_tables(format: Format) -> Tables:
    """Flat weights, and Cauchy kernels of several widths, to start from."""
    knots = format.knots
    middles = (knots[1:] + knots[:-1]) / (2 * format.bins_per_beam)
    direction, delay = FIRST_WIDTHS[format]
    widths = np.array([direction, direction, delay])[..., None]
    return Tables(
        format,
        factors=np.tile(_whole(FIRST_DECAY ** np.arange(format.classes)), (format.factor_rows, 1)),
        weights=np.full((format.weight_rows, len(delay)), LARGEST_FACTOR),
        kernels=_whole_kernels(np.diff(knots) / (middles**2 + widths**2), format),
    )


def _whole(values: Real, axis: int | None = -1) -> Array:
    shares = values / values.max(axis, keepdims=True)
    whole: Array = np.rint(LARGEST_FACTOR * shares).astype(np.int64).clip(1)
    return whole


def _whole_kernels(mass: Real, format: Format) -> Array:
    density = format.kernel_mass * mass / mass.sum(-1, keepdims=True) / np.diff(format.knots)
    whole: Array = np.rint(density).astype(np.int64).clip(1)
    return whole


def fit_factors(tables: Tables, observed: Iterable[Observed], rounds: int = 30) -> Tables:
    records = np.concatenate([group.choices for group in observed])
    table = np.column_stack([records[name] for name in ("rows", "low", "high", "made")])
    table, repeats = np.unique(table, axis=0, return_counts=True)
    rows, (low, high, made) = table[:, :3], table.T[3:, :, None]
    symbols = np.arange(tables.format.classes)
    allowed = (low <= symbols) & (symbols <= high)
    seen = np.zeros(tables.factors.shape)
    np.add.at(seen, (rows, made), repeats[:, None])
    factors = np.ones_like(seen)
    for _ in range(rounds):
        for row in rows.T:
            odds = factors[rows].prod(1) * allowed
            odds *= (repeats / odds.sum(1))[:, None]
            expected = np.stack([np.bincount(row, of_symbol, len(seen)) for of_symbol in odds.T], 1)
            touched = np.unique(row)
            factors[touched] = ((seen + PRIOR) / (expected / factors + PRIOR))[touched]
    return replace(tables, factors=_whole(factors))


def fit_coordinates(tables: Tables, observed: list[Observed], rounds: int = 12) -> Tables:
    knots, kernels = tables.format.knots, tables.weights.shape[1]
    for _ in range(rounds):
        seen, expected = np.zeros((2, *tables.weights.shape))
        ratios = np.zeros((len(AXES), kernels, knots[-1] - knots[0]))
        for shape, paths, counts, _ in observed:
            coding = lay_out(Case(tables, *shape))
            steps = np.zeros((len(AXES), kernels, 2 * coding.bins.max() + 2))
            _expect(coding, paths, counts, seen, expected, steps)
            for axis, size in enumerate(shape.sizes):
                if size > 1:
                    bins, wrapped = tables.format.bins(size)
                    turn = steps[axis, :, : 2 * bins].cumsum(1).reshape(kernels, 2, bins).sum(1)
                    ratios[axis] += turn[:, wrapped]
        mass = tables.kernels * np.add.reduceat(ratios, knots[:-1] - knots[0], axis=-1)
        # Left and right are alike, but early and late are not.
        mass[:DELAY] += mass[:DELAY, :, ::-1]
        # The two rows of a weight move at once, so each goes half of the way.
        weights = tables.weights * np.sqrt((seen + PRIOR) / (expected + PRIOR))
        kernel_bins = _whole_kernels(mass.clip(0) + 1e-9, tables.format)
        tables = replace(tables, weights=_whole(weights, None), kernels=kernel_bins)
    return tables


@numba.njit(error_model="numpy")
def _expect(
    coding: Coding, paths: Array, counts: Array, seen: Array, expected: Array, steps: Array
) -> None:
    """The expectation step. `steps` gathers the differences of each bin's posterior over prior."""
    prior = np.empty((counts.max(), coding.kernels))
    masses = np.empty((counts.max(), coding.kernels, len(AXES)))
    start = 0
    for count in counts:
        report = paths[start : start + count]
        start += count
        for k in range(1, count):
            if coding.channel:
                report[k].context = weight_context(coding, report, k, 0)
            total, likelihood = _weigh(coding, report, k, prior, masses)
            for j in range(k):
                rows = weight_rows(coding, report, k, j)
                for c in range(coding.kernels):
                    mass = masses[j, c, 0] * masses[j, c, 1] * masses[j, c, 2]
                    posterior = prior[j, c] * mass / likelihood
                    for row in rows:
                        seen[row, c] += posterior
                        expected[row, c] += prior[j, c] / total
                    for axis in AXES:
                        low, high = _cell_about(coding, report, k, j, axis, c)
                        bins, ratio = (
                            coding.bins[axis],
                            posterior / masses[j, c, axis],
                        )
                        _add_step(steps[axis, c], low % TURN * bins, ratio)
                        _add_step(steps[axis, c], (low % TURN + high - low) * bins, -ratio)


@kernel
def _weigh(coding: Coding, report: Array, k: int, prior: Real, masses: Real) -> tuple[float, float]:
    """Fill in each kernel's weight and its masses in path k's cells. Returns two sums of them."""
    total = likelihood = 0.0
    for j in range(k):
        first, second = weight_rows(coding, report, k, j)
        for c in range(coding.kernels):
            joint = prior[j, c] = coding.weights[first, c] * coding.weights[second, c]
            total += joint
            for axis in AXES:
                low, high = _cell_about(coding, report, k, j, axis, c)
                within = mass_below(coding, axis, c, high) - mass_below(coding, axis, c, low)
                masses[j, c, axis] = (within + 1) / MASS
                joint *= masses[j, c, axis]
            likelihood += joint
    return total, likelihood


@kernel
def _cell_about(
    coding: Coding, report: Array, k: int, j: int, axis: int, c: int
) -> tuple[int, int]:
    """The edges of path k's cell, from the centre of kernel c around path j."""
    cell, cells = report[k].cell[axis], report[k].cells[axis]
    centre = kernel_centre(coding, report, k, j, axis, c)
    return edge(cell, cells) - centre, edge(cell + 1, cells) - centre


@kernel
def _add_step(steps: Real, at: int, height: float) -> None:
    """`at` is in bins / TURN, so the step is shared between two bins."""
    whole, part = at // TURN, at % TURN / TURN
    steps[whole] += height * (1 - part)
    steps[whole + 1] += height * part
