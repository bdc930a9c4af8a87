"""A PMI's indices as plain dicts under the specification's names, such as `i11` for i₁,₁."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Index

Indices = dict[str, Any]


class Range(NamedTuple):
    """What one sample's index may be."""

    stop: int
    axes: Mapping[str, int] = {}
    """The name and length of each axis, if it is a list."""
    start: int = 0


def by_sample(batch: Mapping[str, Index]) -> list[Indices]:
    """Arrays [batch, ...] as a dict of integers and lists for each sample."""
    columns = [values.tolist() for values in batch.values()]
    return [dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)]


def by_name(samples: Sequence[Indices], ranges: Mapping[str, Range]) -> dict[str, Index]:
    """The inverse of `by_sample`, for what a user wrote."""
    for sample in samples:
        if unknown := sample.keys() - ranges.keys():
            raise InputError(
                f"unknown index {min(map(str, unknown))!r:.40}; this PMI has {', '.join(ranges)}"
            )
    return {
        name: np.stack([read_index(name, sample.get(name), allowed) for sample in samples])
        for name, allowed in ranges.items()
    }


def read_index(name: str, given: Any, allowed: Range) -> Index:
    """One sample's index as an array. One that can only be 0 may be left out."""
    shape = tuple(allowed.axes.values())
    if given is None:
        if allowed.stop > 1:
            raise InputError(f"{name} is missing")
        return np.zeros(shape, np.int64)
    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} is ragged") from None
    # MATLAB's numbers are floats, and its JSON drops axes of length 1.
    if values.dtype.kind not in "iuf" or (values != np.floor(values)).any():
        raise InputError(f"{name} must hold whole numbers, not {given!r:.40}")
    if values.squeeze().shape != tuple(length for length in shape if length != 1):
        wanted = f"[{', '.join(allowed.axes)}] = {list(shape)}" if shape else "one number"
        raise InputError(f"{name} has shape {list(values.shape)}; it must be {wanted}")
    outside = values[(values < allowed.start) | (values >= allowed.stop)]
    if outside.size:
        raise InputError(
            f"{name} {'has' if shape else 'is'} {outside[0]}, and must be from {allowed.start} to "
            f"{allowed.stop - 1}"
        )
    return values.astype(np.int64).reshape(shape)
