"""The arrays in .npy, .npz, .mat and raw files, opened lazily. Nothing is unpickled."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from semcsi.errors import InputError, MalformedError, ShapeError
from semcsi.radio.types import Array

READ_ERRORS = (ValueError, OSError, EOFError, TypeError, IndexError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Variable:
    """An array in a file. `open` gives what reads a NumPy index of it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    open: Callable[[], Callable[[Any], Array]]


def list_variables(path: Path, shape: tuple[int, ...] | None) -> dict[str, Variable]:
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
