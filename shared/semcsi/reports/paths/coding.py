"""The tables, laid out for one configuration.

All of this is in integers, so that every processor reads the same paths from the same bits.
"""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np

from semcsi.radio.axes import MAX_PORTS
from semcsi.radio.types import Array
from semcsi.reports.paths.formats import (
    AXES,
    CHANNEL,
    CLASS_STARTS,
    CLASSES,
    DELAY,
    EVEN_SHARE,
    MASS,
    MAX_BINS,
    MAX_KERNELS,
)
from semcsi.reports.paths.records import blank, struct
from semcsi.reports.paths.tables import Tables

ALL_BINS = CHANNEL.bins_per_beam * (MAX_PORTS + 1) + MAX_BINS + len(AXES)
DENSITY_BITS = 10
TWO_PI = 6434  # times 2^DENSITY_BITS
MIN_PATH_BITS = 7  # for precoders. Each branch of a channel but the first adds two.
SMALL_CASE = 1024  # entries of a branch


class Coding(Protocol):
    factors: Annotated[Array, np.int16, (CHANNEL.factor_rows, CLASSES)]
    weights: Annotated[Array, np.int64, (CHANNEL.weight_rows, MAX_KERNELS)]
    kernels: int
    delay_centres: Annotated[Array, np.int64, MAX_KERNELS]
    bins: Annotated[Array, np.int64, len(AXES)]  # in one turn
    first_bin: Annotated[Array, np.int64, len(AXES)]  # where each axis starts in `cumulative`

    sizes: Annotated[Array, np.int64, len(AXES)]  # columns, rows and tones
    polarisations: int
    layers: int  # or UE antennas
    branches: int
    subspace: int  # 1 if the layers may be mixed, as under the objective `rate`
    channel: int  # 1 for the format CHANNEL

    densities: Annotated[Array, np.int64, len(AXES)]  # cells for one step of amplitude, times 2¹⁰
    direction_bits: int  # about what the direction of a weak first path costs
    min_path_bits: int  # with fewer left, no path follows
    max_paths: int
    max_cells: int
    max_ring: int

    cumulative: Annotated[Array, np.int32, (ALL_BINS, MAX_KERNELS)]  # each kernel's mass below


CODING = struct(Coding)


class Case(NamedTuple):
    """All that the bits depend on, but for their number. The fields are those of `Coding`."""

    tables: Tables
    sizes: tuple[int, ...]
    polarisations: int
    layers: int
    subspace: bool


def working_memory[Memory](make: Callable[..., Memory], case: Case, *sizes: int) -> Memory:
    """`make(case, *sizes)`. Each thread keeps a small one, which is as dear to make as to use."""
    if math.prod(case.sizes) > SMALL_CASE:
        return make(case, *sizes)
    kept: Memory = _kept(threading.get_ident(), make, case, *sizes)
    return kept


@lru_cache(maxsize=16)
def _kept(thread: int, make: Callable[..., Any], *arguments: Any) -> Any:
    return make(*arguments)


@lru_cache(maxsize=32)  # 1.4 MB each
def lay_out(case: Case) -> Coding:
    tables, sizes, polarisations, layers, subspace = case
    format = tables.format
    coding: Coding = blank(CODING)
    coding.kernels = kernels = len(format.delay_centres)
    coding.delay_centres[:kernels] = format.delay_centres
    coding.factors[: format.factor_rows, : format.classes] = tables.factors
    coding.weights[: format.weight_rows, :kernels] = tables.weights
    start = 0
    for axis, size in enumerate(sizes):
        cumulative = _cumulative(tables, axis, size)
        coding.first_bin[axis], coding.bins[axis] = start, len(cumulative)
        coding.cumulative[start + 1 : start + 1 + len(cumulative), :kernels] = cumulative
        start += 1 + len(cumulative)

    coding.sizes[:], coding.polarisations, coding.layers = sizes, polarisations, layers
    coding.branches = branches = layers * polarisations
    coding.subspace, coding.channel = subspace, format == CHANNEL

    # Moving a wave of amplitude A by f cycles changes it by 2π·σ·A·f, where σ² = (n² − 1)/12 is
    # the variance of n positions. A cell is the f for which that is one step.
    coding.densities[:] = [math.isqrt(TWO_PI**2 * (size**2 - 1) // 12) for size in sizes]
    coding.direction_bits = math.prod(2 * size - 1 for size in sizes[:DELAY]).bit_length()
    coding.min_path_bits = min(MIN_PATH_BITS, math.prod(sizes).bit_length() + 2)
    if coding.channel:
        coding.min_path_bits += 2 * (branches - 1)
    coding.max_paths, coding.max_cells = format.max_paths, format.max_cells
    coding.max_ring = CLASS_STARTS[format.classes] - 1
    return coding


def _cumulative(tables: Tables, axis: int, size: int) -> Array:
    """[bin, kernel]: the mass up to the end of each bin, with the kernels wrapped round a turn."""
    bins, wrapped = tables.format.bins(size)
    unwrapped = np.repeat(tables.kernels[axis], np.diff(tables.format.knots), axis=1)
    mass = np.stack([np.bincount(wrapped, kernel, bins) for kernel in unwrapped], 1).astype(
        np.int64
    )
    below = (mass * bins + mass.sum(0) // EVEN_SHARE + 1).cumsum(0)
    cumulative: Array = below * MASS // below[-1]
    return cumulative
