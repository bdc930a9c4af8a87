"""The one rule by which every interface reads an array's axes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from semcsi.errors import InputError, ShapeError
from semcsi.radio.grid import Grid
from semcsi.radio.types import Array, Complex, from_pairs

DOCUMENTED = "batch,antenna,pilot"
ORDERS = (DOCUMENTED, "batch,pilot,antenna", "antenna,pilot,batch", "pilot,antenna,batch")
AS_IS = ((0, 1, 2), (None, 0, 1))  # the usual cases, which need no transposing


@dataclass(frozen=True)
class Axes:
    """Where the batch, antennas and frequencies lie in an array of some shape."""

    batch: int | None
    antenna: int
    frequency: int
    pair: int | None
    samples: int
    full_band: bool
    single: bool
    """The input was two-dimensional, so its result is not a list."""

    def arrange(self, array: Array, step: int = 1) -> Complex:
        """`array`, or some samples of it, as complex64 [batch, antenna, every step-th tone]."""
        if (
            array.dtype == np.complex64
            and step == 1
            and (self.batch, self.antenna, self.frequency) in AS_IS
            and array.ndim == self.frequency + 1
        ):
            return np.ascontiguousarray(array if self.batch == 0 else array[None])
        named = [a for a in (self.batch, self.antenna, self.frequency, self.pair) if a is not None]
        unit = [axis for axis in range(array.ndim) if axis not in named]
        view = array.transpose(unit + named)[(0,) * len(unit)]
        view = (view[None] if self.batch is None else view)[:, :, ::step]
        # What overflows becomes Inf, and is refused with the other non-finite values.
        with np.errstate(over="ignore", invalid="ignore"):
            if self.pair is None:
                return np.ascontiguousarray(view, np.complex64)
            return from_pairs(view)

    def pilots(self, array: Array, grid: Grid) -> Complex:
        """`array` as complex64 [batch, antenna, pilot]."""
        return self.arrange(array, grid.pilot_spacing if self.full_band else 1)


@lru_cache(maxsize=256)
def find_axes(
    shape: tuple[int, ...], dtype: np.dtype[Any], grid: Grid, order: str | None = None
) -> Axes:
    """Find the axes by their lengths, ignoring those of length 1.

    Args:
        order: one of `ORDERS`, to settle a shape that fits in more than one way.
    """
    got = f"pilots has shape {list(shape)}"
    if dtype.kind not in "cfi":
        raise InputError(f"pilots must be complex numbers, not {dtype}")
    if order is not None and order not in ORDERS:
        raise InputError(f"axes is {order[:40]!r}; it must be one of {' or '.join(ORDERS)}")
    if 0 in shape:
        raise ShapeError(f"{got}, which is empty")
    long = [axis for axis, length in enumerate(shape) if length != 1]
    pair = None
    if dtype.kind != "c":
        if not long or shape[long[-1]] != 2:
            raise ShapeError(f"{got} and is real; it needs a last axis of 2 (real, imaginary)")
        pair = long.pop()

    fits: dict[tuple[int | None, int, int], str] = {}
    for candidate in [order] if order else ORDERS:
        names = [name for name in candidate.split(",") if name != "batch" or len(long) == 3]
        if len(names) != len(long):
            continue
        at = dict(zip(names, long, strict=True))
        tones = shape[at["pilot"]]
        if shape[at["antenna"]] == grid.antennas and tones in (grid.pilots, grid.subcarriers):
            fits.setdefault((at.get("batch"), at["antenna"], at["pilot"]), candidate)
    if not fits:
        raise ShapeError(
            f"{got}; this model takes [{grid.antennas}, {grid.pilots}]"
            f"{f' (read as {order})' if order else ''}: {grid.antennas} antennas, one pilot every "
            f"{grid.pilot_spacing} subcarriers (or all {grid.subcarriers}), and at most one batch "
            "axis, first or last"
        )
    if len(fits) > 1 and DOCUMENTED not in fits.values():
        raise ShapeError(f"{got}, which is ambiguous; set axes to {' or '.join(fits.values())}")
    batch, antenna, frequency = next(iter(fits))
    return Axes(
        batch,
        antenna,
        frequency,
        pair,
        samples=1 if batch is None else shape[batch],
        full_band=shape[frequency] != grid.pilots,
        single=len(shape) - (pair is not None) == 2,
    )


def as_array(values: Any) -> Array:
    """A NumPy array from an array, nested lists or a CPU torch tensor."""
    try:
        # `force` lets torch resolve gradients and lazy conjugates.
        return np.asarray(values.numpy(force=True) if hasattr(values, "detach") else values)
    except (ValueError, TypeError) as error:
        raise ShapeError("pilots is not a rectangular array of numbers") from error


def check_samples(samples: Complex, first: int = 0) -> None:
    """Refuse a sample of [batch, antenna, tone] that has no beam, naming it by `first` + index."""
    for faulty, fault in (
        (~np.isfinite(samples).all(axis=(1, 2)), "has NaN, Inf or a value too large for float32"),
        (~samples.any(axis=(1, 2)), "is all zero (in float32), as for a user without paths"),
    ):
        if faulty.any():
            raise InputError(f"sample {first + faulty.argmax()} {fault}")
