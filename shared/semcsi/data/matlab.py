"""The arrays in MATLAB and HDF5 files, with those in structs, cells and groups.

They are named as MATLAB would reach them: `data.H`, `runs(2).H`, `channels{3}`.
"""

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from semcsi.data.atomic import temporary_room
from semcsi.data.variable import Reader, Variable, complex_type, joined
from semcsi.errors import MalformedError
from semcsi.radio.types import Array

Named = Iterator[tuple[str, Variable]]
COMPLEX_FIELDS = (("real", "imag"), ("re", "im"), ("r", "i"))
# Past this, reading a piece at a time would decompress each chunk many times over.
MAX_CHUNK_SPAN_BYTES = 2**25
V73_HEADER_BYTES = 512
# Text, an unused offset, the version and the byte order.
V73_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\x00\x02IM"
V73_CHUNK_BYTES = 2**20


def hdf5_variables(path: Path) -> dict[str, Variable]:
    """Of an HDF5 file, which MATLAB's v7.3 and Octave's -hdf5 are too."""
    file = h5py.File(path, "r")
    return dict(_in_hdf5(file, "", reverse=path.suffix.lower() == ".mat", seen=set()))


def mat_variables(path: Path) -> dict[str, Variable]:
    if h5py.is_hdf5(path):
        return hdf5_variables(path)
    import scipy.io

    with path.open("rb") as stream:
        try:
            content = scipy.io.loadmat(stream)  # these versions can only be read whole
        except MemoryError:
            raise
        except Exception as error:  # a damaged file fails in scipy's reader in many ways
            raise MalformedError(
                f"{path} is damaged, or not a MATLAB v5 to v7.3 file (in Octave, save with -v7)"
            ) from error
    arrays = {name: value for name, value in content.items() if not name.startswith("__")}
    return dict(found for name, value in arrays.items() for found in _in_loaded(value, name))


def _in_loaded(value: Any, name: str) -> Named:
    if not isinstance(value, np.ndarray):  # a sparse matrix
        return
    if value.dtype.names:
        for number, element in enumerate(value.ravel("F"), 1):
            owner = name if value.size == 1 else f"{name}({number})"
            for field in value.dtype.names:
                yield from _in_loaded(element[field], f"{owner}.{field}")
    elif value.dtype == object:
        for number, element in enumerate(value.ravel("F"), 1):
            yield from _in_loaded(element, f"{name}{{{number}}}")
    else:
        yield name, Variable(value.shape, value.dtype, lambda _: value.__getitem__, True)


def _in_hdf5(node: Any, name: str, *, reverse: bool, seen: set[Any]) -> Named:
    """The arrays at or below `node`.

    Args:
        reverse: whether the writer stores its axes in reverse, as MATLAB and Octave do.
        seen: the containers that were entered, since links can form a cycle.
    """
    if not isinstance(node, h5py.Dataset | h5py.Group) or node.id in seen:
        return
    octave = "OCTAVE_NEW_FORMAT" in node.attrs
    reverse = reverse or octave or "MATLAB_class" in node.attrs
    if isinstance(node, h5py.Dataset) and not h5py.check_ref_dtype(node.dtype):
        if node.shape is not None:
            yield name, _dataset_variable(node, reverse)
        return
    seen.add(node.id)
    if octave:  # it wraps each value in a group, beside its type
        children = [(name, node.get("value"))]
    elif isinstance(node, h5py.Group):
        # MATLAB keeps the content of cells under #refs#, and they are reached from their owners.
        prefix = f"{name}." if name else ""
        children = [(prefix + key, child) for key, child in node.items() if key[0] != "#"]
    else:
        owner, _, field = name.rpartition(".")
        is_cell = "MATLAB_class" in node.attrs or not owner
        children = [
            (f"{name}{{{number}}}" if is_cell else f"{owner}({number}).{field}", node.file[link])
            for number, link in enumerate(np.ravel(node[()]), 1)
            if link
        ]
    for child_name, child in children:
        yield from _in_hdf5(child, child_name, reverse=reverse, seen=seen)


def _dataset_variable(dataset: Any, reverse: bool) -> Variable:
    fields: tuple[str, ...] = dataset.dtype.names or ()
    is_record = tuple(field.lower() for field in fields) in COMPLEX_FIELDS
    step = -1 if reverse else 1

    def open_along(axis: int | None) -> Reader:
        source = dataset
        if axis is not None and dataset.compression:
            span = dataset.nbytes * dataset.chunks[::step][axis] / dataset.shape[::step][axis]
            source = _unpacked(dataset) if span > MAX_CHUNK_SPAN_BYTES else dataset

        def read(index: tuple[Any, ...]) -> Array:
            block: Array = source[index[::step]]
            block = block.T if reverse else block
            return joined(block[fields[0]], block[fields[1]]) if is_record else block

        return read

    dtype = complex_type(dataset.dtype[0]) if is_record else dataset.dtype
    return Variable(dataset.shape[::step], dtype, open_along, from_matlab=reverse)


def _unpacked(dataset: Any) -> Any:
    """An uncompressed copy, in a temporary file that goes when the copy does."""
    with temporary_room(f"to unpack {dataset.file.filename}"):
        file = h5py.File(tempfile.TemporaryFile(), "w")  # noqa: SIM115
        copy = file.create_dataset("copy", dataset.shape, dataset.dtype)
        for chunk in dataset.iter_chunks():
            copy[chunk] = dataset[chunk]
        file.flush()
    return copy


def write_v73(path: Path, name: str, parts: Iterable[Array], batch: tuple[int, ...]) -> None:
    """Write complex64 `parts`, [sample, ...] each, as one array with the axes `batch` in front.

    Such a file is HDF5 after a header, with its axes in reverse. Only one part is held at a time.
    """
    with h5py.File(path, "w", userblock_size=V73_HEADER_BYTES) as file:
        start = 0
        for part in parts:
            if not start:
                dataset = _v73_dataset(file, name, batch, part.shape[1:])
            records = part.view(dataset.dtype)
            while len(records):  # a part may span rows of the batch
                *row, column = np.unravel_index(start, batch or (1,))
                run = records[: (batch or (1,))[-1] - column]
                place = (slice(column, column + len(run)), *row[::-1]) if batch else ()
                dataset[(..., *place)] = run.T if batch else run[0].T
                start, records = start + len(run), records[len(run) :]
    with path.open("rb+") as stream:
        stream.write(V73_HEADER)


def _v73_dataset(file: Any, name: str, batch: tuple[int, ...], sample: tuple[int, ...]) -> Any:
    # In MATLAB's order the batch runs fastest, so only chunks keep a sample's entries together.
    together = max(1, V73_CHUNK_BYTES // (8 * math.prod(sample)))
    rows = [1] * (len(batch) - 1) + [min(together, length) for length in batch[-1:]]
    dataset = file.create_dataset(
        name,
        (*batch, *sample)[::-1],
        np.dtype([("real", "<f4"), ("imag", "<f4")]),
        chunks=(*rows, *sample)[::-1],
    )
    dataset.attrs["MATLAB_class"] = np.bytes_("single")
    return dataset
