"""Users' arrays in .npy, .npz, .mat and raw files, read a batch at a time. Nothing is unpickled."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from semcsi.data.channels import Channels, fingerprint
from semcsi.errors import InputError, MalformedError, ShapeError
from semcsi.radio.grid import Grid
from semcsi.radio.layout import Layout, from_layout
from semcsi.radio.shapes import Axes, check_samples, find_axes
from semcsi.radio.types import Array, Complex, Index

READ_ERRORS = (ValueError, OSError, EOFError, TypeError, IndexError, zipfile.BadZipFile, zlib.error)
CHUNK_BYTES = 2**23


@dataclass(frozen=True)
class Variable:
    """An array in a file. `open` gives what reads a NumPy index of it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    open: Callable[[], Callable[[Any], Array]]


class ChannelFile:
    """The one array in a file that holds pilots or channels.

    Args:
        variable: which array, where several would fit.
        shape: that of a raw file of little-endian complex64 in C order.
        axes: the order of the axes, where the shape leaves it open.
    """

    def __init__(
        self,
        path: Path,
        grid: Grid,
        *,
        variable: str | None = None,
        shape: tuple[int, ...] | None = None,
        axes: str | None = None,
    ) -> None:
        self.path, self.grid = path, grid
        if not path.is_file():
            raise InputError(f"{path} is not a file")
        try:
            chosen, self.axes = self._choose(_variables(path, shape), variable, axes)
            self._read = chosen.open()
        except InputError:
            raise
        except READ_ERRORS as error:
            raise MalformedError(
                f"{path} is damaged, or not a {path.suffix} file: {error}"
            ) from error
        self._chunk = max(
            1, CHUNK_BYTES * len(self) // (math.prod(chosen.shape) * chosen.dtype.itemsize)
        )

    def _choose(
        self, variables: dict[str, Variable], name: str | None, order: str | None
    ) -> tuple[Variable, Axes]:
        listing = ", ".join(f"{n} {list(v.shape)}" for n, v in list(variables.items())[:12])
        if not variables:
            raise InputError(f"{self.path} has no plain arrays (in Octave, save with -v7)")
        if name is not None and name not in variables:
            raise InputError(f"{self.path} has no variable {name!r}; it has {listing}")
        if name is None and len(variables) != 1:
            fitting = [n for n, v in variables.items() if self._may_fit(v)]
            if len(fitting) != 1:
                raise ShapeError(
                    f"{self.path} has {len(fitting) or 'no'} arrays that could be the pilots "
                    f"({listing}); name one with --variable"
                )
            name = fitting[0]
        chosen = variables[next(iter(variables)) if name is None else name]
        return chosen, find_axes(chosen.shape, chosen.dtype, self.grid, order)

    def _may_fit(self, variable: Variable) -> bool:
        lengths, grid = set(variable.shape), self.grid
        complete = variable.dtype.kind == "c" or 2 in lengths
        return (
            complete
            and grid.antennas in lengths
            and bool(lengths & {grid.pilots, grid.subcarriers})
        )

    def __len__(self) -> int:
        return self.axes.samples

    def read(self, samples: slice | Index) -> Complex:
        """[sample, antenna, tone] in the file's layout; an index must be ascending."""
        batch = self.axes.batch
        try:
            block = self._read(... if batch is None else (slice(None),) * batch + (samples,))
        except READ_ERRORS as error:
            raise MalformedError(f"{self.path} is damaged: {error}") from error
        return self.axes.arrange(block)

    def chunks(self) -> Iterator[Complex]:
        """All samples in order, a few megabytes at a time, each one checked."""
        for start in range(0, len(self), self._chunk):
            samples = self.read(slice(start, start + self._chunk))
            check_samples(samples, first=start)
            yield samples


@dataclass(frozen=True, kw_only=True)
class StoredChannels(Channels):
    """A file's samples, taken as clean channels."""

    file: ChannelFile
    layout: Layout

    @classmethod
    def of(cls, file: ChannelFile, layout: Layout) -> "StoredChannels":
        site, ids = fingerprint(file.chunks()), np.arange(len(file))
        return cls(name=file.path.name, site=site, ids=ids, file=file, layout=layout)

    def wideband(self, grid: Grid) -> Complex:
        return from_layout(self.file.read(self.ids), grid, self.layout)

    def response(self, grid: Grid, subcarriers: Index) -> Complex:
        if self.file.axes.full_band:
            return self.wideband(grid).take(subcarriers, axis=2)
        if len(subcarriers) != grid.pilots:
            raise InputError(f"{self.name} has only pilots, and this needs all subcarriers")
        return self.wideband(grid)


def _variables(path: Path, shape: tuple[int, ...] | None) -> dict[str, Variable]:
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz", ".mat") and shape is not None:
        raise InputError(f"--shape is for raw files; {path} states its own")
    if suffix == ".npy":
        with path.open("rb") as stream:
            return {
                "array": Variable(*_npy_header(stream), lambda: _mapped(partial(_map_npy, path)))
            }
    if suffix == ".npz":
        return _npz_variables(path)
    if suffix == ".mat":
        return _mat_variables(path)
    if shape is None:
        raise InputError(f"{path} is not .npy, .npz or .mat; for raw complex64, give its --shape")
    if (size := path.stat().st_size) != (needed := 8 * math.prod(shape)):
        raise ShapeError(f"{path} has {size} bytes; complex64 {list(shape)} takes {needed}")
    raw = partial(np.memmap, path, "<c8", "r", shape=shape)
    return {"array": Variable(shape, np.dtype("<c8"), lambda: _mapped(raw))}


def _mapped(mapping: Callable[[], Array]) -> Callable[[Any], Array]:
    """Maps the file anew for each read, so that what was read does not stay resident."""
    mapping()
    return lambda index: np.array(mapping()[index])


def _map_npy(path: Path) -> Array:
    mapping: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    return mapping


def _npy_header(stream: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy: Any = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        stream
    )
    return shape, dtype


def _npz_variables(path: Path) -> dict[str, Variable]:
    def unpack(member: str) -> Callable[[Any], Array]:
        # A member cannot be mapped in place. The folder lives as long as the reader.
        folder = tempfile.TemporaryDirectory()
        with zipfile.ZipFile(path) as zipped, (Path(folder.name) / "array").open("wb") as copy:
            shutil.copyfileobj(zipped.open(member), copy)
        return _mapped(lambda: _map_npy(Path(folder.name) / "array"))

    with zipfile.ZipFile(path) as archive:
        return {
            name.removesuffix(".npy"): Variable(
                *_npy_header(archive.open(name)), partial(unpack, name)
            )
            for name in archive.namelist()
            if name.endswith(".npy")
        }


def _mat_variables(path: Path) -> dict[str, Variable]:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        file = h5py.File(path, "r")
        return {n: _hdf5_variable(d) for n, d in file.items() if isinstance(d, h5py.Dataset)}
    try:
        arrays = scipy.io.loadmat(path)  # these versions can only be read whole
    except (scipy.io.matlab.MatReadError, *READ_ERRORS) as error:
        raise MalformedError(
            f"{path} is damaged, or not a MATLAB v5 to v7.3 file (in Octave, save with -v7)"
        ) from error
    return {
        name: Variable(array.shape, array.dtype, partial(getattr, array, "__getitem__"))
        for name, array in arrays.items()
        if isinstance(array, np.ndarray)
    }


def _hdf5_variable(dataset: Any) -> Variable:
    """MATLAB stores the axes in reverse, and complex numbers as records."""
    is_complex = dataset.dtype.names == ("real", "imag")

    def read(index: Any) -> Array:
        block: Array = dataset[... if index is ... else (..., *index[::-1])].T
        return block["real"] + 1j * block["imag"] if is_complex else block

    return Variable(
        dataset.shape[::-1], np.dtype(complex) if is_complex else dataset.dtype, lambda: read
    )
