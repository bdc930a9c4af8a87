"""The arrays in .npy, .npz, .mat, .h5 and raw files, opened lazily. Nothing is unpickled."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from semcsi.data.atomic import temporary_room
from semcsi.data.variable import Reader, Variable
from semcsi.errors import InputError, ShapeError
from semcsi.radio.axes import ByteOrder, Shape
from semcsi.radio.types import Array

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")
# Files that people have, and why each is not read.
UNREAD = {
    **dict.fromkeys(
        [".csv", ".tsv", ".txt", ".xls", ".xlsx"],
        "a table does not say which values are real or imaginary, or where the axes lie; "
        "save the complex array with numpy.save or MATLAB's save",
    ),
    **dict.fromkeys(
        [".pt", ".pth", ".pkl", ".pickle"],
        "it is a pickle, and opening one can run any code; "
        "save the array with numpy.save, a tensor as tensor.numpy(force=True)",
    ),
}


def list_variables(path: Path, shape: Shape | None, order: ByteOrder | None) -> dict[str, Variable]:
    """The file's arrays by name. `shape` and `order` are those of raw little-endian complex64."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES and (shape or order):
        raise InputError(f"--shape and --order are for raw files; {path} states its own")
    if suffix == ".npy":
        with path.open("rb") as stream:
            header = _npy_header(stream)
        return {"array": Variable(*header, lambda _: _mapped(partial(_map_npy, path)))}
    if suffix == ".npz":
        return _npz_variables(path)
    if suffix in SUFFIXES:
        from semcsi.data import matlab  # needs the `matlab` extra

        return matlab.mat_variables(path) if suffix == ".mat" else matlab.hdf5_variables(path)
    size, needed = path.stat().st_size, 8 * math.prod(shape or ())
    if suffix in UNREAD and not (shape and size == needed):
        raise InputError(f"{path} is not read, since {UNREAD[suffix]}")
    if shape is None:
        raise InputError(
            f"{path} is not .npy, .npz, .mat or .h5; for raw complex64, give its --shape"
        )
    if size != needed:
        doubles = "; it may hold doubles, so write it as single" if size == 2 * needed else ""
        raise ShapeError(
            f"{path} has {size} bytes; complex64 {list(shape)} takes {needed}{doubles}"
        )

    def raw() -> Any:
        return np.memmap(path, "<c8", "r", shape=shape, order=order or "C")

    return {"array": Variable(shape, np.dtype("<c8"), lambda _: _mapped(raw))}


def _mapped(mapping: Callable[[], Array]) -> Reader:
    """Maps the file anew for each read, so that what was read does not stay resident."""
    mapping()
    return lambda index: np.array(mapping()[index])


def _map_npy(path: Path) -> Array:
    mapping: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    return mapping


def _npy_header(stream: Any) -> tuple[Shape, np.dtype[Any]]:
    npy: Any = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        stream
    )
    return shape, dtype


def _npz_variables(path: Path) -> dict[str, Variable]:
    def unpack(member: str, axis: int | None) -> Reader:
        # A member cannot be mapped in place. The folder lives as long as the reader.
        with temporary_room(f"to unpack {path}"):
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
