"""Finds the one complex array that a user means in a file, and reads it a block at a time."""

import errno
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from semcsi.data.formats import list_variables
from semcsi.data.variable import Reader, Variable, complex_type, joined
from semcsi.errors import InputError, MalformedError, SemcsiError, ShapeError
from semcsi.radio.axes import ByteOrder, Shape
from semcsi.radio.types import Array

BLOCK_BYTES = 2**23
# What NumPy, zipfile and h5py raise for a file that is cut short or has wrong bytes.
READ_ERRORS = (
    *(ValueError, OSError, EOFError, TypeError, LookupError, RuntimeError, SyntaxError),
    *(TokenError, zipfile.BadZipFile, zlib.error),
)
# How the name of a real part becomes that of its imaginary part: H_real, realH, H_re, Hr.
PART_NAMES = (("real", "imag"), ("real", "imaginary"), ("re", "im"), ("r$", "i"))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a user may have to say about a file."""

    variable: str | None = None
    """Which array, where several would fit; or two, as `real,imag`."""
    shape: Shape | None = None
    """That of a raw file of little-endian complex64."""
    order: ByteOrder | None = None
    """That of a raw file's bytes: C has the last axis fastest, and F the first."""
    axes: str | None = None


class StoredArray:
    """The array of a file that `reading` names, or else the only one whose shape `may_fit`."""

    def __init__(self, path: Path, reading: Reading, may_fit: Callable[[Variable], bool]) -> None:
        self.path = path
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {fault}")
        with self._reading():
            variables = list_variables(path, reading.shape, reading.order)
        if not variables:
            raise InputError(f"{path} has no plain arrays")
        if reading.variable is None:
            self.variable = self._only_fit(variables, may_fit)
        else:
            self.variable = self._named(variables, reading.variable)
        self.shape = self.variable.shape
        self._read: Reader | None = None

    def pad_to(self, axes: int) -> Shape:
        """Give back the last axes of length 1 that MATLAB drops. Returns the new shape."""
        if self.variable.from_matlab:
            self.shape += (1,) * (axes - len(self.shape))
        return self.shape

    def read(self, index: dict[int, Any]) -> Array:
        """Some of the array, with all of its axes.

        Args:
            index: a slice for each axis that is not wanted whole, or an ascending index for one.
        """
        shape = self.variable.shape
        stored = range(len(shape))
        with self._reading():
            if self._read is None:
                cut = (axis for axis in index if axis in stored)
                self._read = self.variable.open(max(cut, key=shape.__getitem__, default=None))
            block = self._read(tuple(index.get(axis, slice(None)) for axis in stored))
        return block.reshape(block.shape + self.shape[len(shape) :])

    def blocks(self, batch_axes: Sequence[int]) -> list[dict[int, slice]]:
        """Indices for `read` of a few megabytes each, in the C order of the batch axes."""
        shape = self.shape
        size = math.prod(shape) * self.variable.dtype.itemsize
        for depth, axis in enumerate(batch_axes):
            size //= shape[axis]
            if size <= BLOCK_BYTES or axis == batch_axes[-1]:
                outer, step = batch_axes[:depth], max(1, BLOCK_BYTES // size)
                return [
                    {a: slice(i, i + 1) for a, i in zip(outer, place, strict=True)}
                    | {axis: slice(start, start + step)}
                    for place in np.ndindex(*(shape[a] for a in outer))
                    for start in range(0, shape[axis], step)
                ]
        return [{}]

    def _named(self, variables: dict[str, Variable], text: str) -> Variable:
        # A path in an HDF5 file may be written with slashes.
        names = [text] if text in variables else text.split(",", 1)
        names = [n if n in variables else n.strip(" /").replace("/", ".") for n in names]
        for name in names:
            if name not in variables:
                raise InputError(
                    f"{self.path} has no array {name!r:.60}; it has {_listed(variables)}"
                )
        parts = [variables[name] for name in names]
        if len(parts) == 2 and not _are_parts(*parts):
            raise ShapeError(
                "a real and an imaginary part must be real arrays of one shape, unlike "
                + _listed({name: variables[name] for name in names})
            )
        return _from_parts(*parts) if len(parts) == 2 else parts[0]

    def _only_fit(
        self, variables: dict[str, Variable], may_fit: Callable[[Variable], bool]
    ) -> Variable:
        whole = _with_parts_joined(variables)
        fitting = {name: variable for name, variable in whole.items() if may_fit(variable)}
        # Where none fits, the caller's check of the likeliest array says best what is wrong.
        complex_arrays = {
            n: v for n, v in whole.items() if v.dtype.kind == "c" and len(v.shape) > 1
        }
        candidates = fitting or complex_arrays or whole
        if len(candidates) > 1:
            raise ShapeError(
                f"{self.path} has {len(fitting) or 'no'} arrays of a shape that could fit "
                f"({_listed(fitting or whole)}); name one with --variable, or a real and an "
                "imaginary part with --variable REAL,IMAG"
            )
        return next(iter(candidates.values()))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except READ_ERRORS as error:
            # The system's own errors, such as a full disk, say nothing about the file's content.
            of_system = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
            if of_system or isinstance(error, SemcsiError):
                raise
            raise MalformedError(
                f"{self.path} is damaged, or not a {self.path.suffix} file: {error!s:.200}"
            ) from error


def _with_parts_joined(variables: dict[str, Variable]) -> dict[str, Variable]:
    """Arrays whose names say that they are a real and an imaginary part become one."""
    whole, names = dict(variables), {name.lower(): name for name in variables}
    for real in variables:
        for word, other in PART_NAMES:
            for at in re.finditer(word, lower := real.lower()):
                imag = names.get(lower[: at.start()] + other + lower[at.end() :], "")
                if real in whole and imag in whole and _are_parts(whole[real], whole[imag]):
                    whole[f"{real},{imag}"] = _from_parts(whole.pop(real), whole.pop(imag))
    return whole


def _are_parts(real: Variable, imag: Variable) -> bool:
    return real.shape == imag.shape and {real.dtype.kind, imag.dtype.kind} <= set("fi")


def _from_parts(real: Variable, imag: Variable) -> Variable:
    def open_along(axis: int | None) -> Reader:
        read_real, read_imag = real.open(axis), imag.open(axis)
        return lambda index: joined(read_real(index), read_imag(index))

    return replace(real, dtype=complex_type(real.dtype, imag.dtype), open=open_along)


def _listed(variables: dict[str, Variable]) -> str:
    shown = [f"{name:.40} {list(v.shape)}" for name, v in list(variables.items())[:8]]
    return ", ".join(shown) + (", ..." if len(variables) > len(shown) else "")
